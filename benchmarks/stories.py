"""Checks small stories that each have one right outcome. The header of data/stories-dev.toml describes their format."""

import tomllib
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

from nightfold import Fact, Memory
from nightfold.log import Line

Story = dict[str, Any]


def read(file: Path) -> dict[str, Story]:
    return tomllib.loads(file.read_text(encoding="utf-8"))


def lines(name: str, story: Story) -> Iterator[Line]:
    for n, (when, role, text) in enumerate(story["log"]):
        time = when if len(when) > 10 else f"{when}T12:{n:02}:00Z"
        yield Line(user=name, conversation=when[:10], id=str(n), time=time, role=role, text=text)


def _fits(fact: Fact, wanted: dict[str, Any]) -> bool:
    own = {field: str(getattr(fact, field)).casefold() for field in wanted}
    tests = {
        "text": str.__contains__,
        "path": str.startswith,
        "value": lambda a, b: a != "none" and float(a) == float(b),
    }
    return all(tests.get(field, str.__eq__)(own[field], str(value).casefold()) for field, value in wanted.items())


def faults(memory: Memory, story: Story) -> Iterator[str]:
    day = story.get("as_of") or date.fromisoformat(story["log"][-1][0][:10])
    for key in ("current", "once", "not_current", "ever", "never"):
        facts = memory.facts(day, history=key in ("ever", "never"))
        for wanted in story.get(key, []):
            count = sum(_fits(fact, wanted) for fact in facts)
            if not {"once": count == 1, "not_current": count == 0, "never": count == 0}.get(key, count > 0):
                yield f"{key} {wanted}: {count} among {[(fact.kind, fact.status, fact.text) for fact in facts]}"
    for query, text in story.get("finds", {}).items():
        if not any(text.casefold() in hit.text.casefold() for hit in memory.search(query, 1, day)):
            yield f"{query!r} does not find {text!r} first"
    yield from (f"{query!r} has hits" for query in story.get("finds_nothing", []) if memory.search(query, as_of=day))
    for secret in story.get("stored_nowhere", []):
        if any(secret.encode() in file.read_bytes() for file in memory.user.path.rglob("*") if file.is_file()):
            yield f"{secret!r} is stored"
