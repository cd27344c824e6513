"""The one way in which forms of a word are matched."""

from functools import lru_cache

import Stemmer  # type: ignore[import-not-found]

from nightfold.language.phrases import words
from nightfold.language.vocabulary import STOP_WORDS, bundled

# Forms that a stemmer cannot trace, each after its plain form.
_PLAIN_FORM = {form: forms.split()[0] for forms in bundled("word-forms.txt").split(",") for form in forms.split()}


@lru_cache(maxsize=1 << 16)
def stem(word: str) -> str:
    # A stemmer cannot be shared between threads, and costs little to make.
    return str(Stemmer.Stemmer("english", 0).stemWord(_PLAIN_FORM.get(word, word)))


@lru_cache(maxsize=1 << 12)
def content_stems(text: str) -> frozenset[str]:
    """Of the words that carry meaning."""
    return frozenset(stem(word) for word in words(text) if word not in STOP_WORDS and word != "user")
