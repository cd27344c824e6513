"""Makes new examples from the written ones, so that the network learns how things are said rather than which things."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from markup import Example, Marked, Pair, Span

from nightfold.language.stems import content_stems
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
# What stands before and after a statement: to have it forgotten, and where it only sounds so.
_FORGETTING = (
    "forget that |", "Forget that |", "please forget that |", "Please forget |", "can you forget that |?",
    "forget I said |", "Forget that I told you |", "pls forget i mentioned |", "I want you to forget that |",
    "Erase the fact that |", "delete from your memory that |", "Don't remember that |", "stop remembering that |",
    "Could you please remove the note that |?", "you can forget that |, it's private", "Don't keep on record that |",
)  # fmt: skip
_NOT_FORGETTING = (
    "don't forget that |", "Don't forget |", "forget it, |", "Forget that, |", "I keep forgetting to say that |",
    "did you forget that |?", "never forget that |", "before I forget, |", "I forgot to mention |",
)  # fmt: skip
_ONE_VALUE = ("city", "employer", "job", "car", "phone", "computer", "address", "email", "number", "income")
_TASTES = ("like", "dislike")


def _spliced(example: Example, span: Span, text: str) -> Example:
    """With `text` in the place of the span. Marks inside the span move to its ends."""

    def move(marked: Span) -> Span:
        grown = len(text) - (span[1] - span[0])
        start = marked[0] + grown if marked[0] >= span[1] else min(marked[0], span[0])
        return start, marked[1] + grown if marked[1] >= span[1] and marked[1] > span[0] else marked[1]

    claims = [
        replace(
            c,
            span=move(c.span),
            parts={part: move(at) for part, at in c.parts.items()},
            vague=[(move(at), meant) for at, meant in c.vague],
        )
        for c in example.claims
    ]
    spliced = example.text[: span[0]] + text + example.text[span[1] :]
    return replace(example, text=spliced, claims=claims, pasted=[move(at) for at in example.pasted])


def _joined(first: Example, joint: str, second: Example) -> Example:
    shifted = _spliced(second, (0, 0), first.text + joint)
    return replace(shifted, claims=first.claims + shifted.claims, pasted=first.pasted + shifted.pasted)


def _bare(example: Example, claim: Marked) -> Example:
    return _spliced(
        replace(example, text=example.text[: claim.span[1]], earlier="", claims=[claim]), (0, claim.span[0]), ""
    )


def _thing(example: Example) -> str:
    return example.text[slice(*example.claims[0].parts["about"])]


def _leans(example: Example) -> bool:
    """Whether its marks may depend on the messages before it."""
    borrows = any(c.referents or c.vague or c.regarding or c.answer for c in example.claims)
    among_people = any(other.contact for other in [example, *(example.before or [])])
    return borrows or among_people or example.assistant or bool(example.pasted) or not example.claims


def _frames_a_paste(example: Example) -> bool:
    """It has one pasted stretch, which holds no claim and is announced by words of the user's own."""
    if len(example.pasted) != 1 or example.assistant:
        return False
    start, end = example.pasted[0]
    set_off = example.text[:start].rstrip(" ").endswith(("\n", ":", '"')) or example.text[end:].startswith("\n")
    outside = len(example.text) - (end - start)
    return set_off and 5 < outside < 250 and not any(c.span[0] < end and start < c.span[1] for c in example.claims)


class Variation:
    def __init__(self, examples: Sequence[Example], talk: Sequence[Example], chance: random.Random) -> None:
        """`examples` are single lines, and `talk` is from whole conversations."""
        self._chance = chance
        self._settings = [
            e.before for e in talk if e.before and e.before[-1].assistant and "?" not in e.before[-1].text
        ]
        self._speech = [e.text for e in examples if e.claims and not (e.assistant or e.earlier or "\n" in e.text)]
        self._frames = [e for e in talk if _frames_a_paste(e)]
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
        alone = example.before is None and not example.weak
        if example.claims and alone and chance.random() < 0.3:
            example = self._with_another_thing(example)
        other, draw = chance.choice(others), chance.random()
        if example.claims and alone and not example.earlier and "\n" not in example.text and draw < 0.12:
            first, second = chance.sample([example, other], 2)
            example = _joined(first, " " if first.text[-1] in ".!?" else ". ", second)
        if alone and example.claims and not (example.earlier or example.assistant) and chance.random() < 0.25:
            example = replace(example, before=chance.choice(self._settings))
        elif example.before and not _leans(example) and chance.random() < 0.3:
            example = replace(example, before=[])
        text, draw = example.text, chance.random()
        if draw < 0.12 and len(text.lower()) == len(text):
            text = text.lower()
        elif draw > 0.8 and not example.weak:
            text = text[0].upper()[0] + text[1:] + ("." if text[-1].isalnum() else "")
        if 0.08 < draw < 0.2 and (spots := [found.start() for found in re.finditer(r"(?<=[a-z]{2})[a-z]{2}", text)]):
            at = chance.choice(spots)
            text = text[:at] + text[at + 1] + text[at] + text[at + 2 :]
        return replace(example, text=text)

    def pastes(self, count: int) -> Iterator[Example]:
        """People's own statements, put where a written message had pasted text: only the frame says whose they are."""
        chance = self._chance
        for frame in chance.choices(self._frames, k=count):
            start, end = frame.pasted[0]
            kept = re.split(r"(?<=[.!?\n]) *", frame.text[start:end])[: chance.randrange(3)]
            said = [
                text if text[-1] in ".!?" else f"{text}." for text in chance.sample(self._speech, chance.randint(1, 3))
            ]
            example = _spliced(frame, (start, end), " ".join([*kept, *(text[0].upper() + text[1:] for text in said)]))
            yield _joined(chance.choice(self._whole), ". ", example) if start and chance.random() < 0.25 else example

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

    def forgettings(self, count: int) -> Iterator[Example]:
        """A statement inside a request to forget it is no claim of its own."""
        statements = [e for e in self._whole if e.claims[0].label in ("fact", *_TASTES)]
        for example in self._chance.choices(statements, k=count):
            frame = self._chance.choice(_FORGETTING + _NOT_FORGETTING)
            before, after = frame.split("|")
            framed = _spliced(example, (0, 0), before)
            if frame in _FORGETTING:
                framed.claims = [replace(framed.claims[0], label="forget", span=(0, len(framed.text)))]
            yield replace(framed, text=framed.text + after)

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
            if chance.random() < 0.3:
                one, other = (example.text for example in chance.sample(self._whole, 2))
                request = chance.choice(_FORGETTING).replace("|", one)
                yield from (
                    Pair("ends", ("fact", one), ("forget", request)),
                    Pair("unrelated", ("fact", other), ("forget", request)),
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
            if not content_stems(_thing(earlier)) & content_stems(_thing(later)):
                yield Pair("unrelated", (earlier.claims[0].label, earlier.text), (later.claims[0].label, later.text))


def mirrored(pair: Pair) -> Pair | None:
    """The same two statements the other way round, where the verdict follows."""
    standing = {"fact", "like", "dislike", "rule", "decision"}
    if pair.verdict == "ends" and pair.later[0] == "over" and pair.earlier[0] in standing:
        return Pair("replaces", pair.later, pair.earlier)
    labels = {pair.earlier[0], pair.later[0]}
    if pair.verdict in ("repeats", "unrelated") and (labels <= standing | {"over"} or len(labels) == 1):
        return Pair(pair.verdict, pair.later, pair.earlier)
    return None
