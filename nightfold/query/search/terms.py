"""Turns text into the terms that are indexed, and a term into its static vector."""

import re
import tomllib
from functools import cache, lru_cache
from importlib.metadata import distribution
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import CompiledTokenizer, Tokenizer

from nightfold.language.phrases import UNSPACED, words
from nightfold.language.vocabulary import STOP_WORDS, bundled

WIDTH = 256
MAX_TERM_CHARS = 40
LISTS = tomllib.loads(bundled("search.toml"))

Floats = NDArray[np.float32]
Numbers = NDArray[np.int64]
Flags = NDArray[np.bool_]

_SKIPPED = STOP_WORDS - {"won"}
_WONT = re.compile(r"\b[Ww]on['’]t\b")
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]{{2,}}")


def terms(text: str) -> list[str]:
    """Words that carry meaning. Scripts without spaces give each character, and each pair of neighbours."""
    found = [word[:MAX_TERM_CHARS] for word in words(_WONT.sub("", text)) if word not in _SKIPPED]
    if not text.isascii():
        found += [one + other for run in _UNSPACED_RUN.findall(text) for one, other in pairwise(words(run))]
    return found


@cache
def _wordllama() -> tuple[CompiledTokenizer, NDArray[np.float16]]:
    """Read from the wheel's files: the package's own loader needs an older tokenizers."""
    locate = distribution("wordllama").locate_file
    tokenizer = Tokenizer.from_file(str(locate("wordllama/tokenizers/l2_supercat_tokenizer_config.json")))
    return tokenizer.compile(), load_file(str(locate("wordllama/weights/l2_supercat_256.safetensors")))[
        "embedding.weight"
    ]


@lru_cache(maxsize=1 << 14)
def _vector(term: str) -> Floats:
    if not (term.isascii() and term.isalpha()):
        return np.zeros(WIDTH, np.float32)  # numbers and other scripts all look alike to this model
    tokenizer, weights = _wordllama()
    total: Floats = weights[tokenizer.encode(term, add_special_tokens=False).ids].sum(axis=0, dtype=np.float32)
    return total


def vectors(found: list[str]) -> Floats:
    """A row for each term. The longer a row, the more its term tends to say."""
    return np.array([_vector(term) for term in found], np.float32).reshape(-1, WIDTH)


def lengths(rows: Floats) -> Floats:
    found: Floats = np.sqrt(np.einsum("...i,...i", rows, rows))
    return found


def unit(rows: Floats) -> Floats:
    return rows / (lengths(rows)[..., None] + np.float32(1e-9))
