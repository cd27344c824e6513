"""A word-pair model that passes over what is plainly no claim, so that the network reads fewer messages."""

import gzip
import json
import re
from importlib.resources import files
from importlib.resources.abc import Traversable
from itertools import pairwise, repeat

FILE = "screen.json.gz"
_WORD = re.compile(r"[a-z']+|0+|[?$]|[^\W\d_]+")
_DIGITS = str.maketrans("123456789’", "000000000'")
_NAME = re.compile(r"(?<=\w )[A-Z]\w+")


def words_of(sentence: str) -> list[str]:
    return _WORD.findall(sentence.lower().translate(_DIGITS))


def features(sentence: str) -> set[str]:
    words = words_of(sentence)
    return {*words, *map(" ".join, pairwise(["^", *words]))}


class Screen:
    def __init__(self, folder: Traversable | None = None) -> None:
        saved = json.loads(gzip.decompress(((folder or files(__package__) / "data") / FILE).read_bytes()))
        self._weights: dict[str, dict[str, int]] = saved["weights"]
        self._floors: dict[str, int] = saved["floors"]
        self._english = frozenset(saved["english"])

    def passes(self, sentence: str, speaker: str) -> bool:
        """`speaker` is "user" or "assistant"."""
        return sum(map(self._weights[speaker].get, features(sentence), repeat(0))) >= self._floors[speaker]

    def foreign(self, text: str) -> bool:
        """Whether too few of its words, names aside, are English for the network's answer to mean anything."""
        words = [word for word in words_of(_NAME.sub("", text[:400])) if len(word) > 1 and word[0].isalpha()]
        strange = [word for word in words if word not in self._english]
        other_script = sum(len(word) for word in strange if word[0] > "\u024f")
        return other_script * 2 > sum(map(len, words)) or (len(words) >= 4 and len(strange) > 0.65 * len(words))
