"""The cross-encoder that reads a query together with a text, and scores how well the text answers it."""

import logging
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file

from nightfold.encoder import load_encoder, locate, session_options
from nightfold.errors import HaltError

REPOSITORY, REVISION = "cross-encoder/ms-marco-MiniLM-L6-v2", "233902d25c440f23af6f7d6e94d2946bac0bee0a"
SUBFOLDER, WEIGHTS = "reranker", "model.safetensors"  # in the `encoder` folder
GRAPH = "reranker.onnx"  # written by training/reranker_graph.py
SCALE = ".scale"  # ends the name of a quantised matrix's scales
MAX_LEVEL = 64  # seven bits: eight overflow on processors without VNNI

Tokens = tuple[int, ...]

log = logging.getLogger(__name__)


class Reranker:
    def __init__(self, folder: Path | None) -> None:
        self._tokenizer = load_encoder(folder).tokenizer  # both models have BERT's vocabulary
        path = locate(WEIGHTS, folder / SUBFOLDER if folder else None, REPOSITORY, REVISION)
        try:
            weights = load_file(path)
            self._words, self._positions, self._segments = (
                weights.pop(f"bert.embeddings.{name}_embeddings.weight") for name in ("word", "position", "token_type")
            )
        except (SafetensorError, KeyError):
            raise HaltError(f"{path} is not {WEIGHTS} of huggingface.co/{REPOSITORY}") from None
        weights.pop("bert.embeddings.position_ids", None)
        supplied = {name: onnxruntime.OrtValue.ortvalue_from_numpy(w) for name, w in _quantised(weights).items()}
        options = session_options()
        options.add_external_initializers(list(supplied), list(supplied.values()))
        graph = (files("nightfold") / "data" / GRAPH).read_bytes()
        # The fused SkipLayerNormalization is far slower on a CPU than the two operators that it stands for.
        self._session = onnxruntime.InferenceSession(graph, options, disabled_optimizers=["SkipLayerNormFusion"])

    def tokenize(self, text: str, limit: int) -> Tokens:
        """At most `limit` tokens, between the marks of a start and an end."""
        *ids, end = self._tokenizer.encode(text, padding=None).ids
        return (*ids[: limit + 1], end)

    def score(self, query: Tokens, text: Tokens) -> float:
        """A logit, from about -11 to 11. One pair a call: in a batch, the answer would depend on the other pairs."""
        ids = [*query, *text[1:]]
        segments = self._segments.repeat([len(query), len(ids) - len(query)], axis=0)
        embeddings = self._words[ids] + self._positions[: len(ids)] + segments
        return float(self._session.run(None, {"embeddings": embeddings[None]})[0].item())


def _quantised(weights: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """Each matrix as whole numbers, with a scale for each output."""
    found = dict(weights)
    for name, matrix in weights.items():
        if matrix.ndim == 2:
            scale = found[name + SCALE] = np.abs(matrix).max(axis=1) / np.float32(MAX_LEVEL)
            found[name] = np.rint(matrix / scale[:, None]).astype(np.int8).T.copy()
    return found


@cache
def load_reranker(folder: Path | None = None) -> Reranker | None:
    """None when its weights cannot be had: search then goes on as with `rerank=False`."""
    try:
        return Reranker(folder)
    except HaltError as error:
        log.warning("Search finds less without its reranker: %s", error)
        return None
