"""Joins the labels in labels/ to the public text that they were made for. README.md describes both."""

import json
import lzma
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from markup import NEARBY, Example, Marked

LABELS = Path(__file__).resolve().parent / "labels"
SOURCES = ("laps-movie", "laps-recipe", "personachat", "requests")
SILENCE = "__SILENCE__"  # PersonaChat's stand-in for a turn that nobody took


def load(folder: Path, source: str) -> Any:
    return json.loads(lzma.decompress((folder / f"{source}.json.xz").read_bytes()))


def messages(source: str, data: Any, at: list[int]) -> list[Example]:
    """One conversation, unlabelled."""
    item = data[at[0]]
    if source == "requests":
        return [Example(item)]
    if source == "personachat":
        return [Example(text, contact="B" if n else "") for turn in item["dialogue"] for n, text in enumerate(turn)]
    return [Example(turn["message"], assistant=turn["role"] != "User") for turn in item["sessions"][at[1]]["dialogue"]]


def _claim(saved: dict[str, Any], said: list[Example]) -> Marked:
    def copied(place: list[int]) -> str:
        return said[place[0]].text[place[1] : place[2]]

    return Marked(
        saved["label"],
        saved["topic"],
        tuple(saved["span"]),
        saved.get("answer", False),
        parts={part: tuple(span) for part, span in saved["parts"].items()},
        referents={part: copied(place) for part, place in saved.get("referents", {}).items()},
        vague=[(tuple(span), copied(place)) for span, place in saved.get("vague", [])],
        weight=saved["weight"],
        regarding=copied(saved["regarding"]) if "regarding" in saved else "",
    )


def _conversation(source: str, data: Any, saved: dict[str, Any]) -> list[Example]:
    said = messages(source, data, saved["at"])
    for claim in saved.get("claims", []):
        said[claim["message"]].claims.append(_claim(claim, said))
    for number, start, end in saved.get("pasted", []):
        said[number].pasted.append((start, end))
    labelled = {said[number].text for number in saved.get("only", range(len(said)))}
    said = [example for example in said if example.text.strip() not in ("", SILENCE)]
    placed = [replace(example, before=said[max(0, n - NEARBY) : n]) for n, example in enumerate(said)]
    return [example for example in placed if not example.assistant and example.text in labelled]


def read(folder: Path) -> Iterator[list[Example]]:
    for source in SOURCES:
        data = load(folder, source)
        for line in (LABELS / f"{source}.jsonl").read_text(encoding="utf-8").splitlines():
            yield _conversation(source, data, json.loads(line))
