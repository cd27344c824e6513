"""Makes new examples from the written ones, so that the network learns how things are said rather than which things."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from markup import Example, Marked, Pair, Span

from nightfold.language.vocabulary import TOPICS

_JOINTS = [
    " and ",
    " and ",
    ", and ",
    " but ",
    " but ",
    ", but ",
    ", ",
    ". ",
    ". Also ",
    ", also ",
    " - ",
    "; ",
    ", oh and ",
]
_ONE_VALUE = ("city", "employer", "job", "car", "phone", "computer", "address", "email", "number", "income")
_TASTES = ("like", "dislike")


def _spliced(example: Example, span: Span, text: str) -> Example:
    """With `text` in the place of the span. Marks inside the span move to its ends."""

    def move(marked: Span) -> Span:
        grown = len(text) - (span[1] - span[0])
        start = marked[0] + grown if marked[0] >= span[1] else min(marked[0], span[0])
        return start, marked[1] + grown if marked[1] >= span[1] and marked[1] > span[0] else marked[1]

    claims = [
        replace(c, span=move(c.span), parts={part: move(at) for part, at in c.parts.items()}) for c in example.claims
    ]
    return replace(example, text=example.text[: span[0]] + text + example.text[span[1] :], claims=claims)


def _joined(first: Example, joint: str, second: Example) -> Example:
    shifted = _spliced(second, (0, 0), first.text + joint)
    return replace(shifted, claims=first.claims + shifted.claims)


def _bare(example: Example, claim: Marked) -> Example:
    return _spliced(
        replace(example, text=example.text[: claim.span[1]], earlier="", claims=[claim]), (0, claim.span[0]), ""
    )


def _thing(example: Example) -> str:
    return example.text[slice(*example.claims[0].parts["about"])]


class Variation:
    def __init__(self, examples: Sequence[Example], chance: random.Random) -> None:
        self._chance = chance
        short = [e for e in examples if len(e.text) < 70 and not e.earlier and not re.search(r'["\n:]', e.text)]
        self._fillers = {who: [e for e in short if e.assistant == who] for who in (False, True)}
        claims = (_bare(e, c) for e in examples for c in e.claims if not (e.assistant or c.referents or c.answer))
        # Claims that are whole statements by themselves.
        self._whole = [
            e for e in claims if len(e.text) < 60 and re.match(r"(?:i|my|we|our|always|never)\b", e.text, re.IGNORECASE)
        ]
        self._by_topic: dict[str | None, list[Example]] = defaultdict(list)
        for example in (
            _bare(e, c) for e in examples for c in e.claims if not (e.assistant or c.referents or c.answer)
        ):
            claim = example.claims[0]
            if claim.label not in ("measure", "forget") and claim.topic in TOPICS and set(claim.parts) == {"about"}:
                self._by_topic[claim.topic].append(example)
        self._tastes = [e for e in self._whole if e.claims[0].label in _TASTES and len(e.text) < 45]
        self._by_kind: dict[tuple[str, str | None], list[Example]] = defaultdict(list)
        for example in self._whole:
            if set(example.claims[0].parts) == {"about"}:
                label = example.claims[0].label
                self._by_kind["taste" if label in _TASTES else label, example.claims[0].topic].append(example)

    def _with_another_thing(self, example: Example) -> Example:
        claim = self._chance.choice(example.claims)
        kind = "taste" if claim.label in _TASTES else claim.label if claim.topic in _ONE_VALUE[:3] else ""
        others = self._by_kind.get((kind, claim.topic))
        if not others or set(claim.parts) != {"about"} or any(c.referents or c.answer for c in example.claims):
            return example
        return _spliced(example, claim.parts["about"], _thing(self._chance.choice(others)))

    def roughened(self, example: Example) -> Example:
        chance, others = self._chance, self._fillers[example.assistant]
        if example.claims and not example.weak and chance.random() < 0.3:
            example = self._with_another_thing(example)
        other, draw = chance.choice(others), chance.random()
        if example.claims and not example.weak and not example.earlier and "\n" not in example.text and draw < 0.12:
            first, second = chance.sample([example, other], 2)
            example = _joined(first, " " if first.text[-1] in ".!?" else ". ", second)
        if not example.earlier and chance.random() < 0.25:
            example = replace(example, earlier=chance.choice(others).text)
        text, draw = example.text, chance.random()
        if draw < 0.12 and len(text.lower()) == len(text):
            text = text.lower()
        elif draw > 0.8 and not example.weak:
            text = text[0].upper()[0] + text[1:] + "." * text[-1].isalnum()
        if 0.08 < draw < 0.2 and (spots := [found.start() for found in re.finditer(r"(?<=[a-z]{2})[a-z]{2}", text)]):
            at = chance.choice(spots)
            text = text[:at] + text[at + 1] + text[at] + text[at + 2 :]
        return replace(example, text=text)

    def compounds(self, count: int) -> Iterator[Example]:
        """Claims by themselves, and two in one sentence, which the network must keep apart."""
        chance = self._chance
        for _ in range(count):
            pool = self._tastes if chance.random() < 0.3 else self._whole
            first, second, joint = chance.choice(pool), chance.choice(pool), chance.choice(_JOINTS)
            elides = all(e.text[:2] in ("I ", "i ") and e.claims[0].parts["about"][0] > 1 for e in (first, second))
            if elides and chance.random() < 0.4:
                second = _spliced(second, (0, 2), "")
            yield first if chance.random() < 0.25 else _joined(first, joint, second)

    def pairs(self, count: int) -> Iterator[Pair]:
        """Verdicts that follow from the labels: a new value of one attribute or one number."""
        chance = self._chance
        numbered = [
            e.text for e in self._whole if e.claims[0].label in ("fact", "rule") and re.search(r"\b\d{2,}", e.text)
        ]
        for _ in range(count // 2):
            old, new = chance.sample(self._by_kind["fact", chance.choice(_ONE_VALUE[:2] * 2 + _ONE_VALUE[:5])], 2)
            if _thing(old).lower() != _thing(new).lower():
                yield Pair("replaces", ("fact", old.text), ("fact", new.text))
            if (
                old.claims[0].topic in _ONE_VALUE[:2]
                and _thing(old).istitle()
                and _thing(new).istitle()
                and chance.random() < 0.5
            ):
                yield Pair(
                    "repeats",
                    ("fact", new.text),
                    ("fact", _spliced(old, old.claims[0].parts["about"], _thing(new)).text),
                )
            if chance.random() < 0.4:
                text = chance.choice(numbered)
                yield Pair(
                    "replaces",
                    ("fact", text),
                    ("fact", re.sub(r"\b\d{2,}", lambda n: str(int(n[0]) + chance.randrange(1, 60)), text, count=1)),
                )

    def strangers(self, count: int) -> Iterator[Pair]:
        """Claims from different lines on one topic, which name different things: as most real pairs do."""
        pool = [example for found in self._by_topic.values() for example in found]
        for earlier in self._chance.sample(pool, count):
            later = self._chance.choice(self._by_topic[earlier.claims[0].topic])
            if not _words(_thing(earlier)) & _words(_thing(later)):
                yield Pair("unrelated", (earlier.claims[0].label, earlier.text), (later.claims[0].label, later.text))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\b\w{4}", text.lower()))


def mirrored(pair: Pair) -> Pair | None:
    """The same two statements the other way round, where the verdict follows."""
    standing = {"fact", "like", "dislike", "rule", "decision"}
    if pair.verdict == "ends" and pair.later[0] == "over" and pair.earlier[0] in standing:
        return Pair("replaces", pair.later, pair.earlier)
    labels = {pair.earlier[0], pair.later[0]}
    if pair.verdict in ("repeats", "unrelated") and (labels <= standing | {"over"} or len(labels) == 1):
        return Pair(pair.verdict, pair.later, pair.earlier)
    return None
