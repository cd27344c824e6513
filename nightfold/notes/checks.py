"""What must be true of every rendered file. Each check returns the names of those it fails."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from functools import lru_cache
from typing import Any, Literal

import frontmatter
import yaml
from frontmatter.default_handlers import YAMLHandler
from pydantic import BaseModel, ConfigDict

from nightfold.language.tokens import count_tokens
from nightfold.notes.layout import RepoSettings

Check = Literal["evidence_resolves", "links_resolve", "frontmatter_validates", "budgets_hold", "no_secrets"]
_LINK = re.compile(r"\](?<!\\\])\(([^)\s]+)\)")  # a pattern that starts with a literal is found much faster
_WITHOUT_FRONTMATTER = ("README.md", "MEMORY.md", "PROFILE.md")


class Frontmatter(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: str
    type: str
    aliases: list[str] = []
    updated: date
    revision: str = ""


class _Strings(YAMLHandler):
    """Keeps a hand-typed `no` or `1:30` a string."""

    def load(self, fm: str, **_: object) -> Any:
        return yaml.load(fm, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))


def parse(text: str) -> tuple[Frontmatter, str]:
    """Raises ValueError when the frontmatter is missing or broken."""
    try:
        metadata, body = frontmatter.parse(text, handler=_Strings())
    except yaml.YAMLError:
        raise ValueError("its frontmatter is not valid YAML") from None
    if isinstance(aliases := metadata.get("aliases"), str):
        metadata["aliases"] = [alias.strip() for alias in aliases.split(",") if alias.strip()]
    return Frontmatter.model_validate(metadata), body


@lru_cache(maxsize=1 << 14)
def _resolved(folder: str, target: str) -> str:
    return posixpath.normpath(posixpath.join(folder, target))


def faults(
    files: Mapping[str, str], all_exist: Callable[[set[str]], bool], repo_settings: RepoSettings
) -> Iterator[tuple[Check, str]]:
    """A page that a person has written on is as they like it."""
    budgets = {"PROFILE.md": repo_settings.profile_tokens, "MEMORY.md": repo_settings.index_tokens}
    for path, text in files.items():
        if not path.endswith(".md") or path == "README.md" or path in repo_settings.handwriting:
            continue
        folder = posixpath.dirname(path)
        if not all_exist({_resolved(folder, target) for target in _LINK.findall(text)}):
            yield "links_resolve", path
        try:
            if text.startswith("---") or path not in _WITHOUT_FRONTMATTER:
                parse(text)
        except ValueError:
            yield "frontmatter_validates", path
        if path in budgets and count_tokens(text) > budgets[path]:
            yield "budgets_hold", path
