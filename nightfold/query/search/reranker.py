"""The cross-encoder that reads a query together with a text, and scores how well the text answers it."""

import logging
from functools import cache
from importlib.resources import files
from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import load_file

from nightfold.encoder import load_encoder, locate
from nightfold.errors import HaltError
from nightfold.transformer import Transformer

REPOSITORY, REVISION = "cross-encoder/ms-marco-MiniLM-L6-v2", "233902d25c440f23af6f7d6e94d2946bac0bee0a"
SUBFOLDER, WEIGHTS = "reranker", "model.safetensors"  # in the `encoder` folder
GRAPH = "reranker.onnx"  # written by training/graphs.py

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
        self._transformer = Transformer(files("nightfold") / "data" / GRAPH, weights)

    def tokenize(self, text: str, limit: int) -> Tokens:
        """At most `limit` tokens, between the marks of a start and an end."""
        *ids, end = self._tokenizer.encode(text, padding=None).ids
        return (*ids[: limit + 1], end)

    def score(self, query: Tokens, text: Tokens) -> float:
        """A logit, from about -11 to 11."""
        ids = [*query, *text[1:]]
        segments = self._segments.repeat([len(query), len(ids) - len(query)], axis=0)
        embeddings = self._words[ids] + self._positions[: len(ids)] + segments
        return float(self._transformer.run(embeddings=embeddings[None]).item())


@cache
def load_reranker(folder: Path | None = None) -> Reranker | None:
    """None when its weights cannot be had: search then goes on as with `rerank=False`."""
    try:
        return Reranker(folder)
    except HaltError as error:
        log.warning("Search finds less without its reranker: %s", error)
        return None
