"""Checks weeks of one person's messages against a key. data/lives/README.md describes both."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from typing import Any

from nightfold import Fact, Memory
from nightfold.log import Line

Life = dict[str, Any]
Outcomes = Iterator[tuple[str, float]]
LONGEST_FACT = 240  # characters


def read(folder: Path) -> dict[str, Life]:
    return {file.stem: tomllib.loads(file.read_text(encoding="utf-8")) for file in sorted(folder.glob("*.toml"))}


def _rows(life: Life) -> list[list[str]]:
    return [row.split(" | ", 2) for row in life["log"].strip().splitlines()]


def lines(name: str, life: Life) -> Iterator[Line]:
    for n, (time, who, text) in enumerate(_rows(life)):
        role, _, speaker = who.removesuffix(" ~").partition(" ")
        stamp, said = f"{time.replace(' ', 'T')}:00Z", text.replace("\\n", "\n")
        yield Line(
            user=name, conversation=time[:10], id=str(n), time=stamp, role=role, speaker=speaker or None, text=said
        )


def _matching(patterns: list[str], texts: Iterable[str]) -> list[str]:
    return [text for text in texts if all(re.search(pattern, text, re.IGNORECASE) for pattern in patterns)]


def _kept(life: Life, current: list[Fact], ever: list[Fact], today: date) -> Outcomes:
    short = [fact.text for fact in current if len(fact.text) <= LONGEST_FACT]
    yield from (("known", bool(_matching(patterns, short))) for patterns in life["known"])
    holding = [f.text for f in current if f.kind not in ("event", "measurement") or (f.happens or today) > today]
    for gone in life["gone"]:
        stale = _matching(gone["all"], holding)
        yield "let go", stale == _matching([gone.get("unless", "$^")], stale)
    yield from (("never kept", not _matching(patterns, (f.text for f in ever))) for patterns in life["never"])
    quiet = {str(n) for n, (_, who, _) in enumerate(_rows(life)) if who.endswith("~")}
    cited = [{source.message for source in fact.sources} for fact in ever]
    yield from (("quiet ignored", not any(n in found and found <= quiet for found in cited)) for n in quiet)


def _tasks(life: Life, tasks: list[str]) -> Outcomes:
    yield from (("open tasks recall", bool(_matching(patterns, tasks))) for patterns in life["open"])
    allowed = life["open"] + life["optional"]
    for task in tasks:
        places = [n for n, patterns in enumerate(allowed) if _matching(patterns, [task])]
        yield "open tasks precision", bool(places and allowed.pop(places[0]))


def _notes(life: Life, repo: Path) -> Outcomes:
    profile = (repo / "PROFILE.md").read_text(encoding="utf-8").splitlines()
    yield from (("in profile", bool(_matching(patterns, profile))) for patterns in life["essential"])
    people = [page.stem for page in repo.glob("entities/people/*.md")]
    yield from (("people", bool(_matching([name], people))) for name in life["people"])
    for project in life["projects"]:
        pages = [page for page in repo.glob("workstreams/*/*.md") if _matching([project["name"]], [page.stem])]
        held = [
            sum(len(_matching([p], [page.read_text(encoding="utf-8")])) for p in project["holds"]) for page in pages
        ]
        yield "projects", max(held, default=0) / len(project["holds"])


def outcomes(memory: Memory, life: Life) -> Outcomes:
    today = date.fromisoformat(_rows(life)[-1][0][:10])
    current = memory.facts(today)
    yield from _kept(life, current, memory.facts(today, history=True), today)
    yield from _tasks(life, [fact.text for fact in current if fact.kind == "task"])
    yield from _notes(life, memory.path)
    for question, answer in life["asks"].items():
        yield "answered", bool(_matching([answer], (hit.text[:400] for hit in memory.search(question, 3, as_of=today))))
