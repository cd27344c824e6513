"""The small sentence encoder, MiniLM, which is downloaded once or read from the folder named in the settings."""

import os
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from nightfold.errors import HaltError

REPOSITORY, REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
MODEL, TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
WIDTH = 384
# Vectors are whole numbers, so their products are exact and the same on every run. This is one's product with itself.
UNIT = 300.0**2

Vectors = NDArray[np.int8]


def locate(name: str, folder: Path | None, repository: str = REPOSITORY, revision: str = REVISION) -> Path:
    if folder:
        if not (folder / name).is_file():
            raise HaltError(f"the encoder folder {folder} has no {name}; copy it from huggingface.co/{repository}")
        return folder / name
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub.constants

    # The cache's documented layout. Asking the library would load its HTTP client, in every command that searches.
    model = Path(huggingface_hub.constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")
    if (cached := model / "snapshots" / revision / name).is_file():
        return cached
    try:
        return Path(huggingface_hub.hf_hub_download(repository, name, revision=revision))
    except Exception as error:
        raise HaltError(
            f"could not download {name} from huggingface.co/{repository} ({type(error).__name__}). "
            "Without a network, put the models in a folder and name it in the `encoder` setting (docs/running.md)."
        ) from None


def session_options() -> onnxruntime.SessionOptions:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # users run side by side instead
    options.log_severity_level = 3
    return options


class Encoder:
    def __init__(self, folder: Path | None) -> None:
        self.model = locate(MODEL, folder)
        self.tokenizer = Tokenizer.from_file(str(locate(TOKENIZER, folder))).compile()
        self._session = onnxruntime.InferenceSession(self.model, session_options())
        self.encode = lru_cache(maxsize=4096)(self._encode)

    def _encode(self, text: str) -> Vectors:
        """One text a call: in a batch, the quantised model's answer depends on the other texts."""
        ids = np.array([self.tokenizer.encode(text[:2000], padding=None).ids])
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = self._session.run(None, feed)[0][0].mean(axis=0)
        vector: Vectors = np.rint(mean * (UNIT**0.5 / np.linalg.norm(mean))).clip(-127, 127).astype(np.int8)
        return vector


@cache
def load_encoder(folder: Path | None = None) -> Encoder:
    return Encoder(folder)


def stack(vectors: Iterable[bytes]) -> NDArray[np.float32]:
    """Stored vectors as a matrix. A row's product with a vector, over UNIT, is their cosine."""
    return np.frombuffer(b"".join(vectors), np.int8).reshape(-1, WIDTH).astype(np.float32)
