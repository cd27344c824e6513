"""What the network reads and what its outputs mean. Training and the engine share this, so that they cannot drift."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from tokenizers import CompiledTokenizer

from nightfold.language.stems import content_stems, stem
from nightfold.language.vocabulary import ATTRIBUTES, TOPICS

USER_LABELS = "fact like dislike decision rule keep event plan state task doing delegate measure over forget".split()
ASSISTANT_LABELS = "did promise found booked".split()
HEADS = {
    "extent": ["outside", "begins", "inside"],  # of a claim
    "about": ["outside", "begins", "inside"],
    "who": ["nobody", "person", "org", "relation"],
    "voice": ["own", "pasted"],
    "vague": ["no", "yes"],  # a pronoun, a bare answer or another phrase that stands for other words
    "label": USER_LABELS + ASSISTANT_LABELS,
    "topic": [*(topic for topic in TOPICS if topic != "findings"), *ATTRIBUTES],
    "answer": ["no", "yes"],
    "weight": ["ordinary", "central", "minor"],
    "project": ["none", "continues", "opens"],
    "covers": ["facts", "topic", "person", "everything"],
    # These are read at the first token of each earlier statement or project that a later statement is shown with.
    "verdict": ["unrelated", "repeats", "replaces", "ends", "completes", "outdates", "doubts"],
    "supplies": ["nothing", "name", "detail"],  # that the later one needs to stand alone
    "belongs": ["no", "yes", "closes"],
}
_ENDS = list(accumulate(map(len, HEADS.values())))
COLUMNS = {head: slice(end - len(HEADS[head]), end) for head, end in zip(HEADS, _ENDS, strict=True)}
CLASSES = _ENDS[-1]
# A word can point at other words: at what it means, at what its claim regards, and at the name of its claim's project.
# After its classes, a token has a query for each of these and then a key, each for a first word and for a last.
POINTERS, POINTER_WIDTH = ["means", "regards", "project"], 24
OUTPUTS = CLASSES + (len(POINTERS) + 1) * 2 * POINTER_WIDTH
EARLY_WIDTH = 128  # of the head that reads the early layers

CLS, SEP = 1, 2
BEFORE, MAIN, AFTER = range(3)  # the segments of an input
FEATURES = 6
MOST_PIECES = 4  # of one word
_GLUE = "§"  # a piece that merges with nothing, so that what follows it is read as having no space before it
WORD = re.compile(r"[^\W_]+|\n|\S")


class Part(NamedTuple):
    """A stretch of text that the network is shown."""

    segment: int
    tag: str  # who said it, or what kind of statement it is
    text: str
    back: int = 0  # how many messages before the one that is being read


class Word(NamedTuple):
    start: int
    end: int
    token: int  # its first


@dataclass
class Input:
    parts: Sequence[Part]
    ids: list[int] = field(default_factory=lambda: [CLS])
    features: list[int] = field(default_factory=lambda: [0])  # segment, and "also in another segment"
    words: list[list[Word]] = field(default_factory=list)  # of each part
    starts: list[int] = field(default_factory=list)  # each part's first token

    @property
    def main(self) -> int:
        return next(n for n, part in enumerate(self.parts) if part.segment == MAIN)


class Inputs:
    def __init__(self, tokenizer: CompiledTokenizer) -> None:
        def pieces(word: str, glued: bool = False) -> list[int]:
            text = "¶" if word == "\n" else word[:40]
            ids = tokenizer.encode(_GLUE + text if glued else text, add_special_tokens=False, padding=None).ids
            return ids[glued : glued + MOST_PIECES]

        self._pieces = lru_cache(maxsize=100_000)(pieces)

    def of(self, parts: Sequence[Part]) -> Input:
        built, shared = Input(parts), _shared_stems(parts)
        for part in parts:
            built.starts.append(len(built.ids))
            built.ids += [SEP, *(piece for word in part.tag.split() for piece in self._pieces(word))]
            built.features += [2 * part.segment] * (len(built.ids) - len(built.features))
            built.words.append([])
            for word in WORD.finditer(part.text):
                pieces = self._pieces(word[0], bool(part.text[word.start() - 1 : word.start()].strip()))
                if pieces:
                    built.words[-1].append(Word(*word.span(), len(built.ids)))
                    built.ids += pieces
                    built.features += [2 * part.segment + (stem(word[0].lower()) in shared)] * len(pieces)
        return built


def _shared_stems(parts: Sequence[Part]) -> frozenset[str]:
    before, rest = (
        content_stems(" ".join(part.text for part in parts if (part.segment == BEFORE) == first))
        for first in (True, False)
    )
    return before & rest
