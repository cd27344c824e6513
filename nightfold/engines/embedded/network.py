"""Runs the learned graph, whose frozen weights are read from the downloaded encoder."""

import hashlib
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from nightfold.encoder import MODEL, REPOSITORY, REVISION, load_encoder, session_options
from nightfold.engines.embedded.inputs import COLUMNS, Input, Inputs
from nightfold.errors import HaltError

FILE = "reader.onnx"
ENCODER_FILE = "encoder.onnx"  # the graph's name for the file that it borrows weights from
ENCODER_SHA256 = "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"

Odds = NDArray[np.float32]


class Network:
    def __init__(self, folder: Path | None) -> None:
        encoder = load_encoder(folder)
        self.inputs, self._borrowed = Inputs(encoder.tokenizer), encoder.model.read_bytes()
        if hashlib.sha256(self._borrowed).hexdigest() != ENCODER_SHA256:
            raise HaltError(f"{encoder.model} is not {MODEL} of huggingface.co/{REPOSITORY} at {REVISION}")
        options = session_options()
        options.add_external_initializers_from_files_in_memory([ENCODER_FILE], [self._borrowed], [len(self._borrowed)])
        graph = (files(__package__) / "data" / FILE).read_bytes()
        # The fused SkipLayerNormalization is far slower on a CPU than the two operators that it stands for.
        self._session = onnxruntime.InferenceSession(graph, options, disabled_optimizers=["SkipLayerNormFusion"])

    def run(self, shown: Input) -> Odds:
        """For each token, the exponent of each class's score; `chances` turns a head's into probabilities."""
        feed = {"ids": [shown.ids], "features": [shown.features], "positions": [range(len(shown.ids))]}
        odds: Odds = np.exp(self._session.run(None, {name: np.array(v) for name, v in feed.items()})[0][0])
        return odds


def chances(odds: Odds, head: str) -> Odds:
    part = odds[..., COLUMNS[head]]
    return part / part.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]


@cache
def load_network(folder: Path | None) -> Network:
    return Network(folder)
