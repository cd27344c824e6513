"""The published encoder that the engine's network adapts: DeBERTa-v3-xsmall, as trained to tell entailment."""

from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from tokenizers import CompiledTokenizer, Tokenizer

from nightfold.encoder import locate
from nightfold.errors import HaltError
from nightfold.transformer import Weights

REPOSITORY, REVISION = "cross-encoder/nli-deberta-v3-xsmall", "a150876415327c80daeff35ca6f68f5ed8cf5c24"
SUBFOLDER, WEIGHTS, TOKENIZER = "reader", "model.safetensors", "tokenizer.json"  # in the `encoder` folder
WORDS = "deberta.embeddings.word_embeddings.weight"
WIDTH, ATTENTION_HEADS, EPSILON = 384, 6, 1e-7
ATTENTION_SCALE = (3 * WIDTH // ATTENTION_HEADS) ** -0.5
LAYERS = [f"deberta.encoder.layer.{n}" for n in range(9)]  # of twelve: the last three only serve entailment
EARLY_LAYERS = 3  # after these, a passage that plainly holds no claim is read no further
# Those of a layer that share their input, and so one adapter.
LINEARS = (
    ("attention.self.query_proj", "attention.self.key_proj", "attention.self.value_proj"),
    ("attention.output.dense",),
    ("intermediate.dense",),
    ("output.dense",),
)
REACH = 48  # tokens that are further apart than this all count as equally far


def distances(tokens: int) -> NDArray[np.int64]:
    """From each token to each other, counted from -REACH."""
    places = np.arange(tokens, dtype=np.int64)
    return np.asarray((places - places[:, None]).clip(-REACH, REACH) + REACH, np.int64)


class Deberta:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder / SUBFOLDER if folder else None
        path = locate(WEIGHTS, self._folder, REPOSITORY, REVISION)
        try:
            self.file = cast(Any, safe_open(path, "numpy"))  # its methods have no types
            words = self.file.get_slice(WORDS)
        except SafetensorError:
            raise HaltError(f"{path} is not {WEIGHTS} of huggingface.co/{REPOSITORY}") from None
        # Two thirds of the file are word vectors, of which a run needs few.
        self.word = lru_cache(maxsize=20_000)(lambda token: words[token : token + 1][0])

    def tokenizer(self) -> CompiledTokenizer:
        return Tokenizer.from_file(str(locate(TOKENIZER, self._folder, REPOSITORY, REVISION))).compile()

    def weights(self) -> Weights:
        """Of the layers. Each also gets what its queries and its keys are multiplied by to attend to a distance."""
        read, wanted = self.file.get_tensor, ("deberta.embeddings.LayerNorm", *(f"{layer}." for layer in LAYERS))
        weights = {name: read(name) for name in self.file.keys() if name.startswith(wanted)}  # noqa: SIM118
        table = read("deberta.encoder.rel_embeddings.weight")
        table = table[len(table) // 2 - REACH : len(table) // 2 + REACH + 1]
        table = (table - table.mean(axis=1, keepdims=True)) / np.sqrt(table.var(axis=1, keepdims=True) + EPSILON)
        table = table * read("deberta.encoder.LayerNorm.weight") + read("deberta.encoder.LayerNorm.bias")
        for layer in LAYERS:
            query, key = (f"{layer}.{name}" for name in LINEARS[0][:2])
            for name, other, rows in ((query, key, table[::-1]), (key, query, table)):
                vectors = weights[f"{other}.weight"] @ rows.T + weights[f"{other}.bias"][:, None]
                weights[f"{name}.distances"] = vectors.reshape(ATTENTION_HEADS, -1, len(rows)) * ATTENTION_SCALE
        return weights
