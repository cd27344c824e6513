"""Runs a transformer from its published weights: the project ships a graph of its operators, and these fill it."""

from collections.abc import Mapping
from importlib.resources.abc import Traversable
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from nightfold.encoder import session_options

SCALE = ".scale"  # ends the name of a quantised matrix's scales
MAX_LEVEL = 64  # seven bits: eight overflow on processors without VNNI

Weights = dict[str, NDArray[Any]]


def adapted(published: Weights, learned: Weights) -> Weights:
    """With what was learned in place of what was published, and each low-rank adapter added to its matrix."""
    weights = published | {name: array.astype(np.float32) for name, array in learned.items()}
    for name in (name.removesuffix(".up") for name in learned if name.endswith(".up")):
        weights[f"{name}.weight"] = weights[f"{name}.weight"] + weights.pop(f"{name}.up") @ weights.pop(f"{name}.down")
    return weights


def _quantised(weights: Mapping[str, NDArray[Any]]) -> Weights:
    """Each matrix as whole numbers, with a scale for each output."""
    found = dict(weights)
    for name, matrix in weights.items():
        if matrix.ndim == 2:
            scale = found[name + SCALE] = np.abs(matrix).max(axis=1) / np.float32(MAX_LEVEL)
            found[name] = np.rint(matrix / scale[:, None]).astype(np.int8).T.copy()
    return found


class Transformer:
    def __init__(self, graph: Traversable, weights: Mapping[str, NDArray[Any]]) -> None:
        """`graph` was written by training/graphs.py."""
        self._supplied = {name: onnxruntime.OrtValue.ortvalue_from_numpy(w) for name, w in _quantised(weights).items()}
        options = session_options()
        options.add_external_initializers(list(self._supplied), list(self._supplied.values()))
        # The fused SkipLayerNormalization is far slower on a CPU than the two operators that it stands for.
        self._session = onnxruntime.InferenceSession(
            graph.read_bytes(), options, disabled_optimizers=["SkipLayerNormFusion"]
        )

    def run(self, **inputs: NDArray[Any]) -> NDArray[np.float32]:
        """One text a call: in a batch, the answer would depend on the other texts."""
        output: NDArray[np.float32] = self._session.run(None, inputs)[0][0]
        return output
