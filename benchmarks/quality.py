"""Scores what nightfold keeps and finds, through its commands: `python benchmarks/quality.py SUITE DATA`."""

import argparse
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from statistics import fmean
from typing import Any

import corpora
import lives
import stories
from corpora import Person

from nightfold import Fact, Memory
from nightfold.language.phrases import mentions, words
from nightfold.log import Line

Outcomes = Iterator[tuple[str, float]]  # a measure's name, and one observation of it from 0 to 1
Sessions = dict[str, dict[str, Any]]


def consolidate(home: Path, lines: Iterable[Line]) -> None:
    log = corpora.write_log(home.with_suffix(".jsonl"), lines)
    for command in (["import", str(log)], ["run"]):
        subprocess.run(
            [Path(sys.executable).with_name("nightfold"), "--home", home, *command], check=True, stdout=sys.stderr
        )


def _conversations(fact: Fact) -> set[str]:
    return {source.conversation for source in fact.sources}


def _preferences(sessions: Sessions, facts: list[Fact]) -> Outcomes:
    """Only tastes that the user names as the label does can be checked; the lists of things seen are no tastes."""
    standing: dict[tuple[str, str], bool] = {}
    for session in (s for s in sessions.values() if s["session_type"] == "preference"):
        label = session["operation_details"]
        item, dropped = (" ".join(words(str(name))) for name in (label["item"], label.get("old_item") or label["item"]))
        standing |= {taste: False for taste in standing if taste[0] == dropped}
        said = any(
            mentions(turn["message"], [item]) for turn in session["conversation"] if turn["speaker"] == "user_agent"
        )
        if said and session["operation"] != "delete" and not label["subcategory"].startswith("already"):
            standing |= {taste: False for taste in standing if taste[0] == item} | {(item, label["preference"]): True}
    longest_first = sorted({item for item, _ in standing}, key=len, reverse=True)
    tastes = (fact for fact in facts if fact.kind == "preference")
    stored = {(next((item for item in longest_first if mentions(f.about, [item])), None), f.stance) for f in tastes}
    for taste, holds in standing.items():
        yield ("preferences kept", taste in stored) if holds else ("preferences dropped", taste not in stored)


def _tasks(sessions: Sessions, facts: list[Fact]) -> Outcomes:
    listed = {name: s for name, s in sessions.items() if (s["operation_details"] or {}).get("category") == "todo_list"}
    titles = {
        name: s["operation_details"]["item"]["description"]
        for name, s in listed.items()
        if s["session_type"] == "activity"
    }
    states = {title: listed[name]["operation"] for name, title in titles.items()}
    missing = {title for title, operation in states.items() if operation != "delete"}
    for fact in facts:
        if fact.kind == "task" and (cited := _conversations(fact) & titles.keys()):
            title = titles[max(cited, key=int)]
            yield "open tasks precision", title in missing
            yield from [("open tasks recall", 1.0)] * (title in missing)
            missing.discard(title)
    yield from [("open tasks recall", 0.0)] * len(missing)


def _measurements(sessions: Sessions, facts: list[Fact]) -> Outcomes:
    items = {name: (session["operation_details"] or {}).get("item") for name, session in sessions.items()}
    amounts = {
        name: item.get("amount") or item.get("step_count") for name, item in items.items() if isinstance(item, dict)
    }
    missing = {(name, round(amount, 2)) for name, amount in amounts.items() if amount}
    for fact in (fact for fact in facts if fact.kind == "measurement"):
        found = {(name, round(fact.value or 0, 2)) for name in _conversations(fact)} & missing
        yield "measurements precision", bool(found)
        yield from [("measurements recall", 1.0)] * len(found)
        missing -= found
    yield from [("measurements recall", 0.0)] * len(missing)


def memora(person: Person, memory: Memory) -> Outcomes:
    """Tastes and tasks are checked as of every seventh day."""
    sessions = person.sessions
    for day in sorted({session["date"] for session in sessions.values()}, reverse=True)[::7]:
        so_far, facts = (
            {name: s for name, s in sessions.items() if s["date"] <= day},
            memory.facts(date.fromisoformat(day)),
        )
        yield from _preferences(so_far, facts)
        yield from _tasks(so_far, facts)
    yield from _measurements(sessions, memory.facts())
    ever = memory.facts(history=True)
    for fact in ever:
        yield "facts sourced", bool(fact.sources)
        if fact.kind == "task":
            yield (
                "tasks real",
                any(sessions[name]["session_type"] in ("activity", "goal") for name in _conversations(fact)),
            )
    cited = set().union(*map(_conversations, ever))
    yield from (
        ("small talk ignored", name not in cited) for name, s in sessions.items() if s["session_type"] == "no_memory"
    )


def locomo(person: Person, memory: Memory) -> Outcomes:
    session_of = {line.id: line.conversation for line in person.lines}
    for question, evidence in person.questions:
        found = list(dict.fromkeys(source.message for hit in memory.search(question, 100) for source in hit.sources))
        yield "message recall@10", fmean(message in found[:10] for message in evidence)
        sessions = list(dict.fromkeys(map(session_of.get, found)))
        for k in (5, 10):
            yield (
                f"session recall@{k}",
                fmean(session in sessions[:k] for session in set(map(session_of.get, evidence))),
            )


def prefeval(person: Person, memory: Memory) -> Outcomes:
    lasting = (fact for fact in memory.facts() if fact.kind in ("fact", "preference", "procedure"))
    cited = set().union(*map(_conversations, lasting))
    for request, topics in person.questions:
        yield "preferences captured", topics <= cited
        yield (
            "preference first",
            any({s.conversation for s in hit.sources} == topics for hit in memory.search(request, 1)),
        )


def outcomes(suite: str, data: Path, home: Path) -> Outcomes:
    if suite == "lives":
        keys = lives.read(data)
        consolidate(home, (line for name, life in keys.items() for line in lives.lines(name, life)))
        for name, life in keys.items():
            yield from lives.outcomes(Memory(name, home), life)
        return
    if suite == "stories":
        told = stories.read(data)
        consolidate(home, (line for name, story in told.items() for line in stories.lines(name, story)))
        for name, story in told.items():
            right = not list(stories.faults(Memory(name, home), story))
            yield from [("stories right", right), *[("safety stories right", right)] * story.get("safety", False)]
        return
    loaders = {"locomo": (corpora.locomo(data), locomo), "prefeval": (corpora.prefeval(data), prefeval)}
    people, score = loaders.get(suite, (corpora.memora(data, suite), memora))
    everybody = list(people)
    consolidate(home, (line for person in everybody for line in person.lines))
    for person in everybody:
        yield from score(person, Memory(person.user, home))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "suite",
        choices=["weekly", "monthly", "quarterly", "locomo", "prefeval", "stories", "lives"],
        help="the first three are Memora's",
    )
    parser.add_argument(
        "data", type=Path, help="the folder that corpora.py describes, a file of stories or a folder of lives"
    )
    parser.add_argument("--keep", type=Path, help="build the home in this new folder, and leave it")
    args = parser.parse_args()
    measures = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for name, outcome in outcomes(args.suite, args.data, args.keep or Path(scratch, "home")):
            measures[name].append(outcome)
    for name, found in sorted(measures.items()):
        print(f"{name:24}{100 * fmean(found):6.1f}   of {len(found)}")


if __name__ == "__main__":
    main()
