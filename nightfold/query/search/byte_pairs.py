"""Splits a word into WordLlama's tokens. Compiling its tokenizer would take longer than a whole search."""

from itertools import pairwise
from pathlib import Path

import msgspec
from msgspec import Struct

WORD_START = "▁"


class _Model(Struct):
    vocab: dict[str, int]
    merges: list[str]  # two tokens with a space between them, in the order they apply


class _TokenizerFile(Struct):
    model: _Model


class BytePairs:
    def __init__(self, file: Path) -> None:
        model = msgspec.json.decode(file.read_bytes(), type=_TokenizerFile).model
        self._ids, self._ranks = model.vocab, {merge: rank for rank, merge in enumerate(model.merges)}

    def ids(self, word: str) -> list[int]:
        """For a word of ASCII letters."""
        tokens, never = [WORD_START, *word], len(self._ranks)
        while ranks := [self._ranks.get(f"{left} {right}", never) for left, right in pairwise(tokens)]:
            if (best := min(ranks)) == never:
                break
            at = ranks.index(best)
            tokens[at : at + 2] = [tokens[at] + tokens[at + 1]]
        return [self._ids[token] for token in tokens]
