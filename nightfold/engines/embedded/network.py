"""Runs the published encoder with what the project has taught it: low-rank adapters, and heads."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load

from nightfold.encoder import load_encoder
from nightfold.engines.embedded.deberta import ATTENTION_HEADS, LAYERS, LINEARS, Deberta, distances
from nightfold.engines.embedded.inputs import CLASSES, COLUMNS, HEADS, POINTER_WIDTH, POINTERS, Input, Inputs, Part
from nightfold.transformer import Transformer, Weights

GRAPH, LEARNED = "reader.onnx", "reader.safetensors"  # written by training/graphs.py and training/train.py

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


def _adapted(published: Weights, learned: Weights) -> Weights:
    weights = published | {name: array.astype(np.float32) for name, array in learned.items()}
    for names in ([f"{layer}.{name}" for name in group] for layer in LAYERS for group in LINEARS):
        down = weights.pop(f"{names[0]}.down")
        for name in names:
            weights[f"{name}.weight"] = weights[f"{name}.weight"] + weights.pop(f"{name}.up") @ down
    return weights


class Network:
    def __init__(self, folder: Path | None) -> None:
        data, self._deberta = files(__package__) / "data", Deberta(folder)
        self.encode = load_encoder(folder).encode
        self._inputs = Inputs(self._deberta.tokenizer())
        weights = _adapted(self._deberta.weights(), load((data / LEARNED).read_bytes()))
        self._features = weights.pop("features")
        self._transformer = Transformer(data / GRAPH, weights)

    def run(self, parts: Sequence[Part]) -> Output:
        shown = self._inputs.of(parts)
        scores = self._transformer.run(
            words=np.array([list(map(self._deberta.word, shown.ids))]),
            features=self._features[shown.features][None],
            distances=distances(len(shown.ids))[None, None].repeat(ATTENTION_HEADS, axis=1),
        )
        return Output(shown, scores)


@cache
def load_network(folder: Path | None) -> Network:
    return Network(folder)
