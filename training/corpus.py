"""All that the network learns from, and how much of each kind goes into a round of training."""

import random
import re
from collections.abc import Sequence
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

HERE = Path(__file__).resolve().parent
HELD_OUT = 30  # one life or conversation in so many is kept out, and each round is scored on those
MOST_PASSAGES = 2  # of one message in one round
T = TypeVar("T")


def _messages(lives: Sequence[Life]) -> list[Example]:
    return [example for life in lives for conversation in life.conversations for example in conversation.messages]


def _is_rare(claim: Marked) -> bool:
    """It teaches what few claims do."""
    borrows = claim.referents or claim.vague or claim.regarding or claim.answer
    return bool(borrows or claim.opens or claim.label in ("forget", "keep"))


def _split(items: list[T]) -> tuple[list[T], list[T]]:
    return [item for n, item in enumerate(items) if n % HELD_OUT], items[::HELD_OUT]


class Corpus:
    def __init__(self, data: Path) -> None:
        self.chance, faults = random.Random(0), list[str]()
        found = [item for path in sorted(HERE.glob("text/*/*.txt")) for item in markup.read(path, faults)]
        if faults:
            raise SystemExit("\n".join(faults))
        self.lines = [item for item in found if isinstance(item, Example)]
        self.pairs = [item for item in found if isinstance(item, Pair)]
        lives, unseen_lives = _split([item for item in found if isinstance(item, Life)])
        chats, unseen_chats = _split(list(public.read(data / "unlabelled")))
        self.talk, self.real = _messages(lives), [example for chat in chats for example in chat]
        self.said = [said for life in lives for said in replay(life)]
        self.unseen = [*_messages(unseen_lives), *(example for chat in unseen_chats for example in chat)]
        self.unseen_said = [said for life in unseen_lives for said in replay(life)]
        self.memora_claims, self.memora_blanks, self.memora_pairs = memora.read(data / "memora", self.chance)
        self.variation = Variation(self.lines, [*self.talk, *self.real], self.chance)

    def _some(self, items: Sequence[T], share: float) -> list[T]:
        return self.chance.sample(items, int(len(items) * share))

    def _examples(self) -> list[Example]:
        sample, blanks = self.chance.sample, [e for e in self.memora_blanks if len(e.text) < 260]
        amounts = [e for e in self.memora_claims if e.claims[0].label == "measure"]
        rare = [e for e in [*self.lines, *self.talk, *self.real] if any(map(_is_rare, e.claims))]
        return [
            *(e for e in self.talk if e.claims or not e.assistant or self.chance.random() < 0.25),
            *self._some(self.real, 0.5),
            *self._some(self.lines, 0.5),
            *self._some(rare, 0.7),
            *self.variation.compounds(1000),
            *self.variation.pastes(500),
            *self.variation.forgettings(300),
            *sample([e for e in self.memora_claims if e.claims[0].label != "measure"], 1300),
            *sample(amounts, 200),
            *sample([e for e in blanks if not e.assistant and re.search(r"\b(?:I|[Mm]y|[Ww]e)\b", e.text)], 1100),
            *sample(blanks, 300),
        ]

    def _pairs(self) -> list[Pair]:
        written = [(self.chance.random() < 0.25 and mirrored(pair)) or pair for pair in self._some(self.pairs, 0.6)]
        made = [*self.variation.pairs(400), *self.variation.strangers(600)]
        return [*written, *made, *self.chance.sample(self.memora_pairs, 1100)]

    def lessons(self, inputs: Inputs, examples: Sequence[Example], said: Sequence[Said]) -> list[Lesson]:
        lessons = [lesson for claim in said for lesson in life_lessons(inputs, claim, said, self.chance)]
        for example in examples:
            found = list(message_lessons(inputs, example))
            lessons += self.chance.sample(found, min(len(found), MOST_PASSAGES))
        return lessons

    def round(self, inputs: Inputs) -> list[Lesson]:
        examples = [self.variation.roughened(example) for example in self._examples()]
        return self.lessons(inputs, examples, self.said) + [pair_lesson(inputs, pair) for pair in self._pairs()]
