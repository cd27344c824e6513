"""Compares texts by meaning: by MiniLM vectors, by the topics that they lean towards, and by common sense."""

import tomllib
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from math import log

import numpy as np

from nightfold.encoder import UNIT, Encoder, stack
from nightfold.language.stems import stem
from nightfold.language.vocabulary import TOPICS, bundled
from nightfold.query.search.terms import Floats, terms

SHARPNESS = 15  # of a text's choice among the topics
TOPIC_SHARE, USUAL_OVERLAP = 0.4, 0.5
FILED_SHARE = 0.33
_COLUMNS = {topic: n for n, topic in enumerate(TOPICS)}
BEARING = 0.18  # for a text that bears on a situation that the query is in

_SITUATIONS = [
    [set(map(stem, situation[part].split())) for part in ("words", "minds")]
    for situation in tomllib.loads(bundled("situations.toml")).values()
]


def chance(count: int) -> float:
    """The cosine that an unrelated query rarely reaches with any of so many texts."""
    return 0.2 + 0.027 * log(count + 1)


@cache
def _topics(encoder: Encoder) -> Floats:
    return stack(encoder.encode(f"{topic.title}: {', '.join(topic.aliases)}").tobytes() for topic in TOPICS.values())


@lru_cache(maxsize=1 << 16)
def situations(text: str) -> tuple[int, int]:
    """A bit for each situation that the text is in, and for each that it bears on."""
    stems = set(map(stem, terms(text)))
    within = sum(1 << n for n, (words, _) in enumerate(_SITUATIONS) if not stems.isdisjoint(words))
    return within, within | sum(1 << n for n, (_, minds) in enumerate(_SITUATIONS) if not stems.isdisjoint(minds))


class Meanings:
    """Of some texts. "Pick a wine" and "I gave up alcohol" are far apart, yet share a topic and a situation."""

    def __init__(
        self, texts: Sequence[str], encoder: Encoder, vectors: Iterable[bytes] | None = None, filed: Sequence[str] = ()
    ) -> None:
        """`filed` has the topic that the engine chose for each text, which is a second opinion on its leaning."""
        self._vectors = stack((encoder.encode(text).tobytes() for text in texts) if vectors is None else vectors)
        odds = np.exp(self._vectors @ _topics(encoder).T * np.float32(SHARPNESS / UNIT))
        shares = odds / odds.sum(axis=1, keepdims=True)
        for n, topic in enumerate(filed):
            if topic in TOPICS and topic != "general":
                shares[n] *= 1 - FILED_SHARE
                shares[n, _COLUMNS[topic]] += FILED_SHARE
        self._leanings = np.sqrt(shares)
        self._within, self._bearing = np.array([*map(situations, texts)], np.int64).reshape(-1, 2).T

    def compare(self, query: "Meanings") -> Floats:
        """Two rows: each text's cosine with the query's one text, and its nearness, which counts all three."""
        cosines = self._vectors @ query._vectors[0] / np.float32(UNIT)
        topical = TOPIC_SHARE * (self._leanings @ query._leanings[0] - USUAL_OVERLAP)
        return np.array([cosines, cosines + topical + BEARING * (self._bearing & query._within[0] > 0)], np.float32)
