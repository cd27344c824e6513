"""Turns a marked message into what the network is shown and what it should answer."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np
from markup import Example, Marked, Span
from numpy.typing import NDArray

from nightfold.engines.embedded.inputs import AFTER, CLASSES, COLUMNS, HEADS, POINTERS, Input, Inputs
from nightfold.engines.embedded.passages import passages
from nightfold.model import Message

SOME_TIME = datetime(2026, 3, 4, tzinfo=UTC)
_ASIDE = re.compile(r"; |, (?:so|which|and I)\b| – ")
_SENTENCE = re.compile(r"(?:[^.!?]|[.!?](?=\S))+")
_MAYBE = re.compile(r"prefer|more into|drawn to|rather|need to|have to|goal")  # in a weakly labelled turn


@dataclass
class Lesson:
    shown: Input
    # For each token, the classes that would be right. A head with none marked is not taught there.
    right: NDArray[np.bool_]
    offset: int = 0  # of the passage in its message
    # A token, one of POINTERS, and the first and the last tokens that would be right.
    pointers: list[tuple[int, int, list[int], list[int]]] = field(default_factory=list)

    @classmethod
    def blank(cls, shown: Input, offset: int = 0) -> "Lesson":
        return cls(shown, np.zeros((len(shown.ids), CLASSES), bool), offset)

    def teach(self, head: str, tokens: Sequence[int], *classes: str) -> None:
        self.right[list(tokens), COLUMNS[head]] = [name in classes for name in HEADS[head]]

    def tokens(self, span: Span) -> list[int]:
        start, end = span[0] - self.offset, span[1] - self.offset
        return [word.token for word in self.shown.words[self.shown.main] if word.start < end and word.end > start]

    def teach_span(self, head: str, span: Span) -> None:
        self.teach(head, self.tokens(span), "inside")
        self.teach(head, self.tokens(span)[:1], "begins")

    def teach_pointer(self, pointer: str, tokens: Sequence[int], meant: str) -> None:
        """At any place where the words are shown, or else at nothing."""
        places = []
        for part, words in zip(self.shown.parts, self.shown.words, strict=True):
            for found in re.finditer(rf"(?<!\w){re.escape(meant)}", part.text, re.I) if meant else ():
                inside = [word.token for word in words if word.start < found.end() and word.end > found.start()]
                places += [inside] if inside and part.segment != AFTER else []
        firsts, lasts = [place[0] for place in places] or [0], [place[-1] for place in places] or [0]
        self.pointers += [(token, POINTERS.index(pointer), firsts, lasts) for token in tokens[:3]]


def as_message(example: Example, time: datetime = SOME_TIME) -> Message:
    role = "assistant" if example.assistant else "contact" if example.contact else "user"
    return Message(str(example.line), str(time.date()), "", time, role, example.text, example.contact)


def message_lessons(inputs: Inputs, example: Example) -> Iterator[Lesson]:
    before = example.before or ([Example(example.earlier, assistant=not example.assistant)] if example.earlier else [])
    for passage in passages(as_message(example), [as_message(other) for other in before]):
        lesson = Lesson.blank(inputs.of(passage.parts), passage.start)
        whole = lesson.tokens((0, len(example.text)))
        for head in ("extent", "about", "who"):
            lesson.teach(head, whole, HEADS[head][0])
        # Single lines do not mark what was pasted, and those without a claim may hold some.
        if example.before is not None or example.pasted or example.weak:
            lesson.teach("voice", whole, "own")
        for span in example.pasted:
            lesson.teach("voice", lesson.tokens(span), "pasted")
        for found in _SENTENCE.finditer(example.text) if example.weak else ():
            claimed = any(claim.span[0] < found.end() and found.start() < claim.span[1] for claim in example.claims)
            if _MAYBE.search(found[0]) and not claimed:
                lesson.teach("extent", lesson.tokens(found.span()))
                lesson.teach("about", lesson.tokens(found.span()))
        for claim in (claim for claim in example.claims if lesson.tokens(claim.span)):
            (_teach_weakly if example.weak else _teach)(lesson, claim, example)
        yield lesson


def _teach(lesson: Lesson, claim: Marked, example: Example) -> None:
    inside, about = lesson.tokens(claim.span), lesson.tokens(claim.parts["about"])
    lesson.teach_span("extent", claim.span)
    lesson.teach_span("about", claim.parts["about"])
    for part in sorted(claim.parts.keys() - {"about"}):
        lesson.teach("who", lesson.tokens(claim.parts[part]), part)
    lesson.teach("label", inside, claim.label)
    lesson.teach("topic", inside, claim.topic or "")
    lesson.teach("answer", inside, "yes" if claim.answer else "no")
    lesson.teach("vague", inside, "no")
    for span, meant in [*claim.vague, *((claim.parts[part], meant) for part, meant in claim.referents.items())]:
        lesson.teach("vague", lesson.tokens(span), "yes")
        lesson.teach_pointer("means", lesson.tokens(span), meant)
    if not example.pasted:
        lesson.teach("voice", inside, "own")
    if claim.label == "forget":
        lesson.teach("covers", inside, claim.covers)
    if claim.weight:
        lesson.teach("weight", inside, claim.weight)
        lesson.teach("project", inside, "opens" if claim.opens else "continues" if claim.project else "none")
    if not claim.may_lean and (claim.weight or not (claim.answer or example.earlier)):
        lesson.teach_pointer("regards", about[: 3 if claim.regarding else 1], claim.regarding)
    if claim.project:
        lesson.teach_pointer("project", about, re.sub(r"(?i)^(?:the|my|our|an?) ", "", claim.project))


def _teach_weakly(lesson: Lesson, claim: Marked, example: Example) -> None:
    inside, about = lesson.tokens(claim.span), lesson.tokens(claim.parts["about"])
    lesson.teach_span("extent", claim.span)
    aside = _ASIDE.search(example.text, claim.parts["about"][1], claim.span[1])
    if aside and not re.search(r"\d|\bbut\b", example.text[aside.start() : claim.span[1]]):
        lesson.teach("extent", lesson.tokens((aside.start(), claim.span[1])), "inside", "outside")
    alone = sum(other.span == claim.span for other in example.claims) == 1
    lesson.teach("label", inside if alone else about, *claim.label.split("|"))
    lesson.teach("topic", inside, claim.topic or "")
    lesson.teach("answer", inside, "no")
    lesson.teach("vague", about, "no")
    lesson.teach("project", about, "none")
    if claim.label == "fact":  # of a goal only the number is known, and that does not name it
        lesson.teach("about", inside)
        return
    at = inside.index(about[0]) if about and about[0] in inside else 0
    lesson.teach("about", inside[max(0, at - 1) : at], "outside", "begins")
    lesson.teach("about", inside[at + len(about) : at + len(about) + 1], "outside", "inside")
    lesson.teach("about", about, "inside")
    lesson.teach("about", about[:1], "begins", "inside")
