"""The public data sets as lines of the native log. Their labels stay beside the lines, and never reach the product.

The data folder holds what each benchmark needs of these:

    memora/PERIOD/PERSONA.tar.xz   a persona's folder of geniesinc/Memora (Apache-2.0): weekly, monthly, quarterly
    locomo/locomo.json             locomo10.json of snap-research/locomo (CC BY-NC 4.0)
    prefeval/TOPIC.json            the explicit preferences of amazon-science/PrefEval (CC BY-NC 4.0)
"""

import json
import re
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from nightfold.log import Line


@dataclass
class Person:
    user: str
    lines: list[Line]
    questions: list[tuple[str, set[str]]] = field(default_factory=list)  # each with the ids of its evidence
    sessions: dict[str, dict[str, Any]] = field(default_factory=dict)  # Memora's labels, by conversation
    facts: dict[str, list[str]] = field(default_factory=dict)  # what is labelled as worth keeping, by conversation


def write_log(path: Path, lines: Iterable[Line]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(line.model_dump_json(exclude_defaults=True) + "\n" for line in lines)
    return path


def _files(folder: Path, pattern: str) -> list[Path]:
    if not (found := sorted(folder.glob(pattern))):
        raise SystemExit(f"{folder} has no {pattern}; benchmarks/corpora.py says what belongs there")
    return found


def memora(data: Path, period: str) -> Iterator[Person]:
    """Memora gives only dates, so a day's sessions follow each other from eight in the morning."""
    for archive in _files(data / "memora" / period, "*.tar.xz"):
        with tarfile.open(archive) as tar:
            found = [json.load(file) for m in tar if "/conversations/" in m.name and (file := tar.extractfile(m))]
        person = Person(archive.name.removesuffix(".tar.xz"), [])
        for day, sessions in groupby(sorted(found, key=itemgetter("date", "session_id")), itemgetter("date")):
            for n, session in enumerate(sessions):
                start = datetime.fromisoformat(f"{day}T08:00Z") + timedelta(minutes=10 * n)
                person.sessions[name := str(session["session_id"])] = session
                person.facts[name] = [turn["message"] for turn in session["conversation"] if turn.get("share_memory")]
                person.lines += [
                    Line(
                        user=person.user,
                        conversation=name,
                        id=f"{name}.{k}",
                        time=start + timedelta(seconds=k),
                        role="user" if turn["speaker"] == "user_agent" else "assistant",
                        text=turn["message"],
                    )
                    for k, turn in enumerate(session["conversation"])
                ]
        yield person


def locomo(data: Path) -> Iterator[Person]:
    """The first speaker is the user. Questions that cite no message are left out."""
    for sample in json.loads(_files(data / "locomo", "locomo.json")[0].read_bytes()):
        chat, person = sample["conversation"], Person(sample["sample_id"], [])
        for name in filter(re.compile(r"session_\d+").fullmatch, chat):
            start = datetime.strptime(chat[f"{name}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
            noted = sample["observation"].get(f"{name}_observation", {})
            person.facts[name] = [text for own in noted.values() for text, _ in own]
            person.lines += [
                Line(
                    user=person.user,
                    conversation=name,
                    id=turn["dia_id"],
                    time=start + timedelta(seconds=k),
                    role="user" if turn["speaker"] == chat["speaker_a"] else "contact",
                    speaker=turn["speaker"],
                    text=turn["text"] + (f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""),
                )
                for k, turn in enumerate(chat[name])
            ]
        known = {line.id for line in person.lines}
        for qa in sample["qa"]:
            if evidence := {name for name in re.findall(r"D\d+:\d+", " ".join(qa["evidence"])) if name in known}:
                person.questions.append((qa["question"], evidence))
        yield person


def prefeval(data: Path) -> Iterator[Person]:
    """Each person takes one preference from every topic, and states them on days that follow each other."""
    topics = {file.stem: json.loads(file.read_bytes()) for file in _files(data / "prefeval", "*.json")}
    for n, items in enumerate(zip(*topics.values(), strict=False)):
        person = Person(f"prefeval-{n}", [])
        for k, (topic, item) in enumerate(zip(topics, items, strict=True)):
            time = datetime(2025, 3, 1, 12, tzinfo=UTC) + timedelta(k)
            person.lines.append(
                Line(user=person.user, conversation=topic, id=topic, time=time, role="user", text=item["preference"])
            )
            person.questions.append((item["question"], {topic}))
        yield person
