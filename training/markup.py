"""Reads the markup of the training text, which README.md describes. Run it on files to check them."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from nightfold.engines.embedded.inputs import ASSISTANT_LABELS, HEADS

Span = tuple[int, int]

LABELS, TOPICS, VERDICTS = HEADS["label"], HEADS["topic"], HEADS["verdict"]

CLAIM = re.compile(r"\[([a-z]+)/([a-z]+)(/answer)? ([^\[\]]+)\]")
MARK = re.compile(r"(?:=([^{}<>^=]+))?(\}|>>|>)|(<<|<|\{|\^)")
PARTS = {"{": "about", "<": "person", "<<": "org", "^": "relation"}
OPENERS = {"}": "{", ">": "<", ">>": "<<"}


@dataclass
class Marked:
    """One claim. Spans count characters of the example's text."""

    label: str
    topic: str | None
    span: Span
    answer: bool = False
    parts: dict[str, Span] = field(default_factory=dict)
    referents: dict[str, str] = field(default_factory=dict)


@dataclass
class Example:
    text: str
    earlier: str = ""
    assistant: bool = False
    claims: list[Marked] = field(default_factory=list)
    weak: bool = False  # what is not marked is unknown, rather than known to be no claim


@dataclass(frozen=True)
class Pair:
    verdict: str
    earlier: tuple[str, str]
    later: tuple[str, str]


def _claim(found: re.Match[str], example: Example) -> Marked:
    label, topic, answer, body = found.groups()
    if label not in LABELS or topic not in TOPICS or (label in ASSISTANT_LABELS) != example.assistant:
        raise ValueError(f"{label}/{topic} is not a label and topic for this speaker")
    claim, start, position = Marked(label, topic, (0, 0), bool(answer)), len(example.text), 0
    opened: dict[str, int] = {}
    for mark in MARK.finditer(body):
        example.text += body[position : mark.start()]
        position, (referent, closer, opener) = mark.end(), mark.groups()
        if opener and opener not in opened:
            opened[opener] = len(example.text)
            continue
        opener = opener or OPENERS[closer]
        if opener not in opened:
            raise ValueError(f"{mark[0]} closes nothing")
        claim.parts.setdefault(PARTS[opener], (opened.pop(opener), len(example.text)))
        if referent:
            if referent.lower() not in f"{example.earlier} {example.text}".lower():
                raise ValueError(f"{referent!r} is not earlier on the line")
            claim.referents[PARTS[opener]] = referent
    example.text += body[position:]
    if opened or "about" not in claim.parts:
        raise ValueError("a claim needs one {...} and every mark closed")
    claim.span = (start, len(example.text))
    return claim


def parse_message(line: str) -> Example:
    earlier, _, marked = (
        re.sub(r"(?<=\s)>>(?=\s)", "\0", line.removeprefix("A: "), count=1).replace("\\n", "\n").rpartition(" \0 ")
    )
    example, position = Example("", earlier, line.startswith("A: ")), 0
    for found in CLAIM.finditer(marked):
        example.text += marked[position : found.start()]
        example.claims.append(_claim(found, example))
        position = found.end()
    example.text += marked[position:]
    if re.search(rf"\[({'|'.join(LABELS)})[/ ]", f"{earlier} {example.text}"):
        raise ValueError("a claim is malformed, nested or before >>")
    return example


def _labelled(text: str) -> tuple[str, str]:
    label, _, claim = text.partition(": ")
    if label not in LABELS or not claim:
        raise ValueError(f"expected 'label: claim', not {text!r}")
    return label, claim.strip()


def read(path: Path, faults: list[str]) -> Iterator[Example | Pair]:
    """The examples or pairs of one file; lines that do not parse are added to `faults`."""
    earlier = ("", "")
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if not line.strip() or line.startswith("# "):
            continue
        try:
            if path.parent.name == "messages":
                yield parse_message(line)
            elif line.startswith(" "):
                verdict, _, later = line.strip().partition(" ")
                if verdict not in VERDICTS:
                    raise ValueError(f"{verdict!r} is not a verdict")
                yield Pair(verdict, earlier, _labelled(later))
            else:
                earlier = _labelled(line)
        except ValueError as error:
            faults.append(f"{path}:{number}: {error}")


if __name__ == "__main__":
    problems: list[str] = []
    total = sum(1 for name in sys.argv[1:] for _ in read(Path(name).resolve(), problems))
    print(*problems, f"{total} good, {len(problems)} bad", sep="\n")
    sys.exit(bool(problems))
