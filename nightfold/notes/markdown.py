"""The pieces that every note is made of. Users' text passes through `escape`, and so stays text."""

import json
import posixpath
import re
from collections.abc import Iterable, Mapping
from datetime import date
from functools import lru_cache

from nightfold.reconcile.people import slug

_SPECIAL = re.compile(
    r"""[\\`*\[\]<>|] | (?<![^\W_])_ | _(?![^\W_]) | &(?=\#?\w+;) | ~(?=~) | =(?==) | %(?=%)
    | (?<!\S)\#(?=\S*[^\W\d]) | ^[-+\#] | (?<=^\d)[.)](?=\s) | (?<=^\d\d)[.)](?=\s)""",
    re.VERBOSE,
)
_BARE = re.compile(r"[^\W\d_][\w -]*(?<! )")
_YAML_WORDS = frozenset("y n yes no on off true false null".split())


@lru_cache(maxsize=8192)
def escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", " ".join(text.split()))


def unescape(text: str) -> str:
    return re.sub(r"\\([^\w\s]|_)", r"\1", text)


@lru_cache(maxsize=8192)
def _relative(target: str, folder: str) -> str:
    return posixpath.relpath(f"/{target}", f"/{folder}")


def link(label: str, target: str, page: str) -> str:
    """`target` and `page` are paths from the repo's root."""
    return f"[{escape(label)}]({_relative(target, page.rpartition('/')[0])})"


@lru_cache(maxsize=8192)
def digest_path(channel: str, day: date) -> str:
    return f"comms/{slug(channel)}/{day}.md"


def daily_path(day: date) -> str:
    return f"timeline/daily/{day}.md"


@lru_cache(maxsize=8192)
def _scalar(text: str) -> str:
    text = " ".join(text.split())
    bare = _BARE.fullmatch(text) and text.lower() not in _YAML_WORDS
    return text if bare else json.dumps("".join(filter(str.isprintable, text)), ensure_ascii=False)


def page(
    name: str, kind: str, updated: date, title: str, sections: Mapping[str, Iterable[str]], aliases: Iterable[str] = ()
) -> str:
    """A note. A section's key is its heading, or "" for what comes first; an empty section is left out."""
    listed = ", ".join(map(_scalar, dict.fromkeys(aliases)))
    head = [f"id: {_scalar(name)}", f"type: {kind}"]
    if listed:
        head.append(f"aliases: [{listed}]")
    head.append(f"updated: {updated}")
    blocks = ["\n".join(["---", *head, "---", f"# {escape(title)}"])]
    for heading, content in sections.items():
        if lines := list(content):
            blocks.append("\n".join([f"## {heading}", *lines] if heading else lines))
    return "\n\n".join(blocks) + "\n"
