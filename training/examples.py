"""Turns examples and pairs into what the network is shown and what it should answer, roughened as real typing is."""

import random
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from markup import Example, Marked, Pair, Span
from numpy.typing import NDArray

from nightfold.engines.embedded.inputs import COLUMNS, HEADS, Input, Inputs, leans_back
from nightfold.engines.embedded.judging import compared
from nightfold.voice import Voice, restate

_NEUTRAL = re.compile(
    r"(?:^|(?<=[.!?] ))(?:(?:Speaking of|By the way|That reminds me|On a different note)[^,.]*,|[^.!?]*\?)"
)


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
    for span in [found.span() for found in _NEUTRAL.finditer(example.text)] if example.weak else [whole]:
        for head in ("extent", "about", "who"):
            lesson.teach(head, lesson.tokens(span), HEADS[head][0])
    if example.claims and not example.weak:
        lesson.teach("referent", [*lesson.tokens(whole), *lesson.tokens((0, len(earlier)), 0)], "nothing")
    for claim in example.claims:
        (_teach_weakly if example.weak else _teach)(lesson, claim)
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


def _teach_weakly(lesson: Lesson, claim: Marked) -> None:
    inside, about = lesson.tokens(claim.span), lesson.tokens(claim.parts["about"])
    lesson.teach("extent", inside, "inside")
    lesson.teach("extent", inside[:1], "begins", "inside")
    lesson.teach("who", inside, "nobody")
    lesson.teach("label", about, *claim.label.split("|"))
    lesson.teach("topic", about, claim.topic or "")
    if claim.label != "fact":  # of a goal only the number is known, and that does not name it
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


def _shifted(example: Example, by: int) -> list[Marked]:
    def move(span: Span) -> Span:
        return span[0] + by, span[1] + by

    return [
        replace(c, span=move(c.span), parts={part: move(at) for part, at in c.parts.items()}) for c in example.claims
    ]


def roughened(example: Example, others: Sequence[Example], chance: random.Random) -> Example:
    """`others` are short examples by the same kind of speaker, to put before or after it."""
    other, draw = chance.choice(others), chance.random()
    alone = not example.weak and not example.earlier and "\n" not in example.text
    if example.claims and alone and draw < 0.2:
        first, second = (example, other) if draw < 0.1 else (other, example)
        text = first.text + (" " if first.text[-1] in ".!?" else ". ")
        example = replace(example, text=text + second.text, claims=first.claims + _shifted(second, len(text)))
    elif len(example.claims) == 1 and alone and draw < 0.32 and _stands_alone(example):
        (claim,), (start, end) = example.claims, example.claims[0].span
        text = example.text[start].upper() + example.text[start + 1 : end]
        example = replace(example, text=text + ".", claims=_shifted(example, -claim.span[0]))
    if not example.earlier and chance.random() < 0.3:
        example = replace(example, earlier=chance.choice(others).text)
    text, draw = example.text, chance.random()
    if draw < 0.12 and len(text.lower()) == len(text):
        text = text.lower()
    if 0.08 < draw < 0.2 and (spots := [found.start() for found in re.finditer(r"(?<=[a-z]{2})[a-z]{2}", text)]):
        at = chance.choice(spots)
        text = text[:at] + text[at + 1] + text[at] + text[at + 2 :]
    return replace(example, text=text)


def _stands_alone(example: Example) -> bool:
    claim = example.claims[0]
    return not claim.referents and bool(re.match(r"(?:i|my|we|our)\b", example.text[claim.span[0] :], re.IGNORECASE))


def mirrored(pair: Pair) -> Pair | None:
    """The same two statements the other way round, where the verdict follows."""
    standing = {"fact", "like", "dislike", "rule", "decision"}
    if pair.verdict == "ends" and pair.later[0] == "over" and pair.earlier[0] in standing:
        return Pair("replaces", pair.later, pair.earlier)
    labels = {pair.earlier[0], pair.later[0]}
    if pair.verdict in ("repeats", "unrelated") and (labels <= standing | {"over"} or len(labels) == 1):
        return Pair(pair.verdict, pair.later, pair.earlier)
    return None
