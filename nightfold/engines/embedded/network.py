"""Runs the learned graph, whose frozen weights are read from the downloaded encoder."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from nightfold.encoder import MODEL, REPOSITORY, REVISION, load_encoder, session_options
from nightfold.engines.embedded.inputs import CLASSES, COLUMNS, POINTER_WIDTH, POINTERS, Input, Inputs, Part
from nightfold.errors import HaltError

FILE = "reader.onnx"
ENCODER_FILE = "encoder.onnx"  # the graph's name for the file that it borrows weights from
ENCODER_SHA256 = "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"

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

    def pointed(self, pointer: str, tokens: Sequence[int]) -> Floats:
        """Two rows: how likely each token is to be the first, and the last, that these point at. Token 0 is "none"."""
        vectors = self.scores[:, CLASSES:].reshape(len(self.scores), -1, 2, POINTER_WIDTH)
        products = np.einsum("qew,kew->qek", vectors[list(tokens), POINTERS.index(pointer)], vectors[:, -1])
        chances: Floats = _softmax(products).mean(axis=0)
        return chances


class Network:
    def __init__(self, folder: Path | None) -> None:
        encoder = load_encoder(folder)
        self.encode = encoder.encode
        self._inputs, self._borrowed = Inputs(encoder.tokenizer), encoder.model.read_bytes()
        if hashlib.sha256(self._borrowed).hexdigest() != ENCODER_SHA256:
            raise HaltError(f"{encoder.model} is not {MODEL} of huggingface.co/{REPOSITORY} at {REVISION}")
        options = session_options()
        options.add_external_initializers_from_files_in_memory([ENCODER_FILE], [self._borrowed], [len(self._borrowed)])
        graph = (files(__package__) / "data" / FILE).read_bytes()
        # The fused SkipLayerNormalization is far slower on a CPU than the two operators that it stands for.
        self._session = onnxruntime.InferenceSession(graph, options, disabled_optimizers=["SkipLayerNormFusion"])

    def run(self, parts: Sequence[Part]) -> Output:
        shown = self._inputs.of(parts)
        feed = {"ids": [shown.ids], "features": [shown.features], "positions": [range(len(shown.ids))]}
        return Output(shown, self._session.run(None, {name: np.array(v) for name, v in feed.items()})[0][0])


@cache
def load_network(folder: Path | None) -> Network:
    return Network(folder)
