"""All that the network learns from, and how much of each kind goes into a round of training."""

import random
import re
import zlib
from collections.abc import Sequence
from itertools import filterfalse
from pathlib import Path
from typing import TypeVar

import markup
import memora
import public
from comparisons import Said, life_lessons, pair_lesson, replay
from markup import Example, Life, Marked, Pair
from variation import Variation, mirrored

from examples import Lesson, message_lessons
from nightfold.engines.embedded.inputs import Inputs
from nightfold.engines.embedded.references import SELF

HERE = Path(__file__).resolve().parent
LONG = 50  # claims in a life
# One in so many is kept out. Each round is scored on those.
KEPT_OUT_LONG, KEPT_OUT_OTHER = 9, 30
# The share of each kind of text that a round learns from. Of long lives it takes all that is not the assistant's.
SHORT_LIVES, REAL, LINES, RARE, PAIRS = 0.3, 0.6, 0.45, 0.3, 0.4
UNLINKED = 0.45  # of the claims that bear on no other, those that are compared
MOST_PASSAGES = 2  # of one message in one round
T = TypeVar("T")


def _is_long(life: Life) -> bool:
    return sum(len(message.claims) for message in life.messages) >= LONG


def read_text() -> list[Example | Pair | Life]:
    faults: list[str] = []
    found = [item for path in sorted(HERE.glob("text/*/*.txt")) for item in markup.read(path, faults)]
    if faults:
        raise SystemExit("\n".join(faults))
    return found


def is_kept_out(life: Life) -> bool:
    """By its name, so that new text does not change which are."""
    return not zlib.crc32(life.name.encode()) % (KEPT_OUT_LONG if _is_long(life) else KEPT_OUT_OTHER)


def _doubt_fragments(life: Life) -> None:
    """The short lives often leave unmarked what a claim without a subject regards."""
    for message in life.messages:
        for claim in message.claims:
            has_subject = SELF.search(message.text[slice(*claim.span)]) or set(claim.parts) != {"about"}
            claim.may_lean = not (claim.regarding or has_subject or claim.label == "rule")


def _is_rare(claim: Marked) -> bool:
    """It teaches what few claims do."""
    borrows = claim.referents or claim.vague or claim.regarding or claim.answer
    return bool(borrows or claim.opens or claim.label in ("forget", "keep"))


class Corpus:
    def __init__(self, data: Path) -> None:
        self.chance, found = random.Random(0), read_text()
        self.lines = [item for item in found if isinstance(item, Example)]
        self.pairs = [item for item in found if isinstance(item, Pair)]
        lives, chats = [item for item in found if isinstance(item, Life)], list(public.read(data / "unlabelled"))
        self.kept_out, taught = [*filter(is_kept_out, lives)], [*filterfalse(is_kept_out, lives)]
        long, short = [*filter(_is_long, taught)], [*filterfalse(_is_long, taught)]
        for life in short:
            _doubt_fragments(life)
        self.long_talk, self.short_talk = ([e for life in some for e in life.messages] for some in (long, short))
        self.long_said, self.short_said = ([s for life in some for s in replay(life)] for some in (long, short))
        self.talk = [*self.long_talk, *self.short_talk]
        self.real = [example for n, chat in enumerate(chats) if n % KEPT_OUT_OTHER for example in chat]
        self._unseen_chats = chats[::KEPT_OUT_OTHER]
        self.memora_claims, self.memora_blanks, self.memora_pairs = memora.read(data / "memora", self.chance)
        self.variation = Variation(self.lines, [*self.talk, *self.real], self.chance)

    def _some(self, items: Sequence[T], share: float) -> list[T]:
        return self.chance.sample(items, int(len(items) * share))

    def _examples(self) -> list[Example]:
        sample, blanks = self.chance.sample, [e for e in self.memora_blanks if len(e.text) < 260]
        amounts = [e for e in self.memora_claims if e.claims[0].label == "measure"]
        rare = [e for e in [*self.lines, *self.short_talk, *self.real] if any(map(_is_rare, e.claims))]
        talk = [*self.long_talk, *self._some(self.short_talk, SHORT_LIVES)]
        return [
            *(e for e in talk if e.claims or not e.assistant or self.chance.random() < 0.25),
            *self._some(self.real, REAL),
            *self._some(self.lines, LINES),
            *self._some(rare, RARE),
            *self.variation.compounds(700),
            *self.variation.pastes(400),
            *self.variation.forgettings(300),
            *sample([e for e in self.memora_claims if e.claims[0].label != "measure"], 1600),
            *sample(amounts, 200),
            *sample([e for e in blanks if not e.assistant and re.search(r"\b(?:I|[Mm]y|[Ww]e)\b", e.text)], 800),
            *sample(blanks, 300),
        ]

    def _pairs(self) -> list[Pair]:
        written = [(self.chance.random() < 0.25 and mirrored(pair)) or pair for pair in self._some(self.pairs, PAIRS)]
        made = [*self.variation.pairs(400), *self.variation.strangers(600)]
        return [*written, *made, *self.chance.sample(self.memora_pairs, 1200)]

    def _lessons(self, inputs: Inputs, examples: Sequence[Example], said: Sequence[Said]) -> list[Lesson]:
        compared = [claim for claim in said if claim.linked or claim.marked.closes or self.chance.random() < UNLINKED]
        lessons = [lesson for claim in compared for lesson in life_lessons(inputs, claim, said, self.chance)]
        for example in examples:
            found = list(message_lessons(inputs, example))
            lessons += self.chance.sample(found, min(len(found), MOST_PASSAGES))
        return lessons

    def unseen(self, inputs: Inputs) -> list[Lesson]:
        examples = [e for talk in [*(life.messages for life in self.kept_out), *self._unseen_chats] for e in talk]
        return self._lessons(inputs, examples, [said for life in self.kept_out for said in replay(life)])

    def round(self, inputs: Inputs, number: int) -> list[Lesson]:
        self.chance.seed(number)
        examples = [self.variation.roughened(example) for example in self._examples()]
        said = [*self.long_said, *self._some(self.short_said, SHORT_LIVES)]
        return self._lessons(inputs, examples, said) + [pair_lesson(inputs, pair) for pair in self._pairs()]
