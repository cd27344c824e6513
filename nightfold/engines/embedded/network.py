"""Runs the published encoder with what the project has taught it: low-rank adapters, and heads."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load

from nightfold.engines.embedded.deberta import ATTENTION_HEADS, EARLY_LAYERS, LAYERS, Deberta, distances
from nightfold.engines.embedded.inputs import CLASSES, COLUMNS, HEADS, POINTER_WIDTH, POINTERS, Input, Inputs, Part
from nightfold.transformer import Transformer, adapted

EARLY_GRAPH, LATE_GRAPH = "reader-early.onnx", "reader-late.onnx"  # written by training/graphs.py
LEARNED = "reader.safetensors"  # written by training/train.py
MIN_EARLY_ODDS = -2.0  # the logarithm of those that the early layers give some word of being inside a claim

Floats = NDArray[np.float32]


def _softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    chances: Floats = odds / odds.sum(axis=-1, keepdims=True)
    return chances


@dataclass(frozen=True)
class Output:
    shown: Input
    scores: Floats  # a row for each token

    def chances(self, head: str) -> Floats:
        """For each token, the probability of each of the head's classes."""
        return _softmax(self.scores[:, COLUMNS[head]])

    def at(self, token: int, head: str) -> dict[str, float]:
        return dict(zip(HEADS[head], _softmax(self.scores[token, COLUMNS[head]]).tolist(), strict=True))

    def pointed(self, pointer: str, tokens: Sequence[int]) -> Floats:
        """Two rows: how likely each token is to be the first, and the last, that these point at. Token 0 is "none"."""
        vectors = self.scores[:, CLASSES:].reshape(len(self.scores), -1, 2, POINTER_WIDTH)
        products = np.einsum("qew,kew->qek", vectors[list(tokens), POINTERS.index(pointer)], vectors[:, -1])
        chances: Floats = _softmax(products).mean(axis=0)
        return chances


@lru_cache(maxsize=1)  # both halves of the network need them
def _distances(length: int) -> NDArray[np.int64]:
    return distances(length)[None, None].repeat(ATTENTION_HEADS, axis=1)


class Network:
    def __init__(self, folder: Path | None) -> None:
        data, self._deberta = files(__package__) / "data", Deberta(folder)
        self._inputs = Inputs(self._deberta.tokenizer())
        weights = adapted(self._deberta.weights(), load((data / LEARNED).read_bytes()))
        self._features = weights.pop("features")
        early = ("deberta.embeddings.", "early.", *(f"{layer}." for layer in LAYERS[:EARLY_LAYERS]))
        self._early = Transformer(data / EARLY_GRAPH, {n: w for n, w in weights.items() if n.startswith(early)})
        self._late = Transformer(data / LATE_GRAPH, {n: w for n, w in weights.items() if not n.startswith(early)})

    def run(self, parts: Sequence[Part]) -> Output:
        shown = self._inputs.of(parts)
        return self._finish(shown, self._begin(shown))

    def run_if_promising(self, parts: Sequence[Part]) -> Output | None:
        shown = self._inputs.of(parts)
        states = self._begin(shown)
        odds = states[[word.token for word in shown.words[shown.main]], -1]
        return self._finish(shown, states) if (odds >= MIN_EARLY_ODDS).any() else None

    def _begin(self, shown: Input) -> Floats:
        """Each token's state after the early layers, and then its odds of being inside a claim."""
        words, features = np.array(list(map(self._deberta.word, shown.ids))), self._features[shown.features]
        return self._early.run(words=words[None], features=features[None], distances=_distances(len(shown.ids)))

    def _finish(self, shown: Input, states: Floats) -> Output:
        return Output(shown, self._late.run(states=states[None, :, :-1], distances=_distances(len(shown.ids))))


@cache
def load_network(folder: Path | None) -> Network:
    return Network(folder)
