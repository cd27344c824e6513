"""The cross-encoder that reads a query together with a text, and scores how well the text answers it."""

import logging
from contextlib import suppress
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load

from nightfold.encoder import load_encoder, locate
from nightfold.errors import HaltError
from nightfold.transformer import Transformer, Weights, adapted

REPOSITORY, REVISION = "cross-encoder/ms-marco-MiniLM-L6-v2", "233902d25c440f23af6f7d6e94d2946bac0bee0a"
SUBFOLDER, WEIGHTS = "reranker", "model.safetensors"  # in the `encoder` folder
GRAPH = "reranker.onnx"  # written by training/graphs.py
LEARNED = "reranker.safetensors"  # written by training/reranking.py
LAYERS, ATTENTION_HEADS = [f"bert.encoder.layer.{n}" for n in range(6)], 12
WORDS, *EMBEDDINGS = [f"bert.embeddings.{name}_embeddings.weight" for name in ("word", "position", "token_type")]

Tokens = tuple[int, ...]

log = logging.getLogger(__name__)


def published(folder: Path | None) -> tuple[Weights, Any]:
    """The weights, and apart from them the word vectors: half of the file, of which a search reads few."""
    path = locate(WEIGHTS, folder / SUBFOLDER if folder else None, REPOSITORY, REVISION)
    with suppress(SafetensorError):
        file = cast(Any, safe_open(path, "numpy"))  # its methods have no types
        if "bert.pooler.dense.weight" in (names := set(file.keys()) - {WORDS, "bert.embeddings.position_ids"}):
            return {name: file.get_tensor(name) for name in sorted(names)}, file.get_slice(WORDS)
    raise HaltError(f"{path} is not {WEIGHTS} of huggingface.co/{REPOSITORY}")


class Reranker:
    def __init__(self, folder: Path | None) -> None:
        self._tokenizer = load_encoder(folder).tokenizer  # both models have BERT's vocabulary
        data, (weights, words) = files("nightfold") / "data", published(folder)
        weights = adapted(weights, load((data / LEARNED).read_bytes()))
        self._word = cache(lambda token: words[token : token + 1][0])
        self._positions, self._segments = map(weights.pop, EMBEDDINGS)
        self._transformer = Transformer(data / GRAPH, weights)

    def tokenize(self, text: str, limit: int) -> Tokens:
        """At most `limit` tokens, between the marks of a start and an end."""
        *ids, end = self._tokenizer.encode(text, padding=None).ids
        return (*ids[: limit + 1], end)

    def embed(self, query: Tokens, text: Tokens) -> NDArray[np.float32]:
        ids = [*query, *text[1:]]
        segments = self._segments.repeat([len(query), len(ids) - len(query)], axis=0)
        embeddings: NDArray[np.float32] = np.array([*map(self._word, ids)]) + self._positions[: len(ids)] + segments
        return embeddings

    def score(self, query: Tokens, text: Tokens) -> float:
        """A logit, from about -11 to 11."""
        return float(self._transformer.run(embeddings=self.embed(query, text)[None]).item())


@cache
def load_reranker(folder: Path | None = None) -> Reranker | None:
    """None when its weights cannot be had: search then goes on as with `rerank=False`."""
    try:
        return Reranker(folder)
    except HaltError as error:
        log.warning("Search finds less without its reranker: %s", error)
        return None
