"""Turns examples and pairs into what the network is shown and what it should answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markup import Example, Marked, Pair, Span
from numpy.typing import NDArray

from nightfold.engines.embedded.inputs import COLUMNS, HEADS, Input, Inputs, leans_back
from nightfold.engines.embedded.judging import compared
from nightfold.language.voice import Voice, restate

_ASIDE = re.compile(r"; |, (?:so|which|and I)\b| – ")
_SENTENCE = re.compile(r"(?:[^.!?]|[.!?](?=\S))+")
_MAYBE = re.compile(
    r"prefer|more into|drawn to|rather|need to|have to|goal"
)  # a weakly labelled turn may hold another claim


@dataclass
class Lesson:
    shown: Input
    # For each token, the classes that would be right. A head with none marked is not taught there.
    right: NDArray[np.bool_]

    @classmethod
    def blank(cls, shown: Input) -> "Lesson":
        return cls(shown, np.zeros((len(shown.ids), COLUMNS["verdict"].stop), bool))

    def teach(self, head: str, tokens: Sequence[int], *classes: str) -> None:
        self.right[list(tokens), COLUMNS[head]] = [name in classes for name in HEADS[head]]

    def tokens(self, span: Span, half: int = 1) -> list[int]:
        return [token for start, end, token in self.shown.words[half] if start < span[1] and end > span[0]]

    def teach_span(self, head: str, span: Span) -> None:
        self.teach(head, self.tokens(span), "inside")
        self.teach(head, self.tokens(span)[:1], "begins")


def message_lesson(inputs: Inputs, example: Example) -> Lesson:
    earlier = (
        example.earlier if leans_back(example.text) or any(c.answer or c.referents for c in example.claims) else ""
    )
    lesson = Lesson.blank(inputs.message(earlier, example.text, example.assistant))
    whole = (0, len(example.text))
    for head in ("extent", "about", "who"):
        lesson.teach(head, lesson.tokens(whole), HEADS[head][0])
    for found in _SENTENCE.finditer(example.text) if example.weak else ():
        if _MAYBE.search(found[0]) and not any(
            claim.span[0] < found.end() and found.start() < claim.span[1] for claim in example.claims
        ):
            lesson.teach("extent", lesson.tokens(found.span()))
            lesson.teach("about", lesson.tokens(found.span()))
    if example.claims and not example.weak:
        lesson.teach("referent", [*lesson.tokens(whole), *lesson.tokens((0, len(earlier)), 0)], "nothing")
    for claim in example.claims:
        _teach_weakly(lesson, claim, example) if example.weak else _teach(lesson, claim)
        for part, words in claim.referents.items():
            for half, text in ((1, example.text[: claim.parts[part][0]]), (0, earlier)):
                if (at := text.lower().rfind(words.lower())) >= 0:
                    lesson.teach(
                        "referent", lesson.tokens((at, at + len(words)), half), "about" if part == "about" else "person"
                    )
                    break
    return lesson


def _teach(lesson: Lesson, claim: Marked) -> None:
    lesson.teach_span("extent", claim.span)
    lesson.teach_span("about", claim.parts["about"])
    for part in claim.parts.keys() - {"about"}:
        lesson.teach("who", lesson.tokens(claim.parts[part]), part)
    lesson.teach("label", lesson.tokens(claim.span), claim.label)
    lesson.teach("topic", lesson.tokens(claim.span), claim.topic or "")
    lesson.teach("answer", lesson.tokens(claim.span), "yes" if claim.answer else "no")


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
    if claim.label == "fact":  # of a goal only the number is known, and that does not name it
        lesson.teach("about", inside)
        return
    at = inside.index(about[0]) if about and about[0] in inside else 0
    lesson.teach("about", inside[max(0, at - 1) : at], "outside", "begins")
    lesson.teach("about", inside[at + len(about) : at + len(about) + 1], "outside", "inside")
    lesson.teach("about", about, "inside")
    lesson.teach("about", about[:1], "begins", "inside")


def pair_lesson(inputs: Inputs, pair: Pair) -> Lesson:
    sides = [
        compared(label, restate(text, Voice(instruction=label in ("rule", "keep"))))
        for label, text in (pair.earlier, pair.later)
    ]
    lesson = Lesson.blank(inputs.pair(*sides))
    lesson.teach("verdict", [0], pair.verdict)
    return lesson
