"""What the network reads and what its outputs mean. Training and the engine share this, so that they cannot drift."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate

from tokenizers import CompiledTokenizer

from nightfold.language.vocabulary import ATTRIBUTES, STOP_WORDS, TOPICS

USER_LABELS = "fact like dislike decision rule keep event plan state task doing delegate measure over forget".split()
ASSISTANT_LABELS = "did promise found".split()
HEADS = {
    "extent": ["outside", "begins", "inside"],  # of a claim
    "about": ["outside", "begins", "inside"],
    "who": ["nobody", "person", "org", "relation"],
    "referent": ["nothing", "about", "person"],  # what a pronoun in a claim stands for
    "label": USER_LABELS + ASSISTANT_LABELS,
    "topic": [*(topic for topic in TOPICS if topic != "findings"), *ATTRIBUTES],
    "answer": ["no", "yes"],
    "verdict": ["unrelated", "repeats", "replaces", "ends"],  # read at the first token of a pair
}
_ENDS = list(accumulate(map(len, HEADS.values())))
COLUMNS = {head: slice(end - len(HEADS[head]), end) for head, end in zip(HEADS, _ENDS, strict=True)}

CLS, SEP = 101, 102
LONGEST, CONTEXT_WORDS, FEATURES = 192, 28, 12
SHORT = 12  # words; a message no longer than this may lean on the one before
WORD = re.compile(r"[^\W_]+|\n|\S")
_LEANS = re.compile(
    r"\W*(?:\S+\s+){0,7}?(?:it|them|him|her|he|she|they|his|there|yes|yeah|yep|no|nope|sure)\b", re.IGNORECASE
)


def leans_back(text: str) -> bool:
    return len(text.split(maxsplit=SHORT)) <= SHORT or bool(_LEANS.match(text))


@dataclass
class Input:
    ids: list[int] = field(default_factory=list)
    features: list[int] = field(default_factory=list)  # letter case, "also in the other half", and which half
    # For each half, its words: (start, end, position of the first token).
    words: tuple[list[tuple[int, int, int]], list[tuple[int, int, int]]] = field(default_factory=lambda: ([], []))


class Inputs:
    def __init__(self, tokenizer: CompiledTokenizer) -> None:
        def pieces(word: str) -> list[int]:
            return tokenizer.encode("¶" if word == "\n" else word[:40], add_special_tokens=False, padding=None).ids[:6]

        self._pieces = lru_cache(maxsize=100_000)(pieces)

    def message(self, earlier: str, text: str, assistant: bool) -> Input:
        context = list(WORD.finditer(earlier))[-CONTEXT_WORDS:]
        return self._join(["assistant" if assistant else "user", ""], [context, list(WORD.finditer(text))], set())

    def pair(self, earlier: tuple[str, str], later: tuple[str, str]) -> Input:
        """Each is a label and a statement."""
        halves = [list(WORD.finditer(text))[:60] for _, text in (earlier, later)]
        first, second = ({_stem(word[0]) for word in half if word[0].lower() not in STOP_WORDS} for half in halves)
        return self._join([earlier[0], later[0]], halves, {stem for stem in first & second if stem.isalnum()})

    def _join(self, tags: Sequence[str], halves: Sequence[Sequence[re.Match[str]]], shared: set[str]) -> Input:
        built = Input([CLS], [0])
        for half, (tag, words) in enumerate(zip(tags, halves, strict=True)):
            built.ids += (opening := self._pieces(tag))
            built.features += [6 * half] * len(opening)
            for word in words:
                pieces = self._pieces(word[0])
                if not pieces or len(built.ids) + len(pieces) > LONGEST // (2 - half) - 1:
                    continue
                case = 2 if word[0].isupper() and len(word[0]) > 1 else int(word[0][0].isupper())
                built.words[half].append((*word.span(), len(built.ids)))
                built.ids += pieces
                built.features += [6 * half + 3 * bool(shared and _stem(word[0]) in shared) + case] * len(pieces)
            built.ids.append(SEP)
            built.features.append(6 * half)
        return built


def _stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(?:ing|ed|es|e|s)$", "", word.lower())
