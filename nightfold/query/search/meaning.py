"""Compares texts by meaning: by their MiniLM vectors, and by the topics that those lean towards."""

from collections.abc import Iterable, Sequence
from functools import cache
from math import log
from typing import NamedTuple, Self

import numpy as np

from nightfold.encoder import UNIT, Encoder, stack
from nightfold.language.vocabulary import ATTRIBUTES, TOPICS, topic_of
from nightfold.query.search.terms import Floats

TOPIC_SHARPNESS = 15  # of the softmax that turns a text's cosines with the topics into shares
TOPIC_WEIGHT, USUAL_TOPIC_OVERLAP = 0.4, 0.5
FILED_TOPIC_SHARE = 0.33  # that goes to the topic which the engine chose
REQUEST_MARGIN = 0.1  # how much less similar a text may be to a request than to a question


class Comparison(NamedTuple):
    """Of each of some texts with a query."""

    cosine: Floats
    similarity: Floats  # the cosine, raised or lowered by how far their topics overlap


def chance_cosine(count: int) -> float:
    """The cosine that an unrelated query rarely reaches with any of so many texts."""
    return 0.2 + 0.027 * log(count + 1)


@cache
def _topic_vectors(encoder: Encoder) -> Floats:
    return stack(encoder.encode(f"{topic.title}: {', '.join(topic.aliases)}").tobytes() for topic in TOPICS.values())


@cache
def _filed_under(name: str) -> Floats:
    """Two rows over the topics: the one that a fact is filed under, and others that share an alias with its attribute.

    By the second, an allergy bears on dining as well as on health.
    """
    aliases, own = set(ATTRIBUTES[name].aliases if name in ATTRIBUTES else ()), topic_of(name)
    others = [key != own and not aliases.isdisjoint(topic.aliases) for key, topic in TOPICS.items()]
    return np.array([[key == own != "general" for key in TOPICS], others], np.float32)


class Meanings:
    """Of some texts. "Pick a wine" and "I gave up alcohol" have a low cosine, yet lean towards one topic."""

    def __init__(self, vectors: Iterable[bytes], encoder: Encoder, topics: Sequence[str] = ()) -> None:
        """`topics` has the topic or attribute that the engine chose for each text, if they are facts."""
        self._vectors = stack(vectors)
        odds = np.exp(self._vectors @ _topic_vectors(encoder).T * np.float32(TOPIC_SHARPNESS / UNIT))
        shares = odds / odds.sum(axis=1, keepdims=True)
        if topics:
            own, others = np.array([*map(_filed_under, topics)]).transpose(1, 0, 2)
            shares += FILED_TOPIC_SHARE * (own - own.sum(axis=1, keepdims=True) * shares)
            shares = np.maximum(shares, others)
        self._topics = np.sqrt(shares)

    @classmethod
    def of(cls, texts: Iterable[str], encoder: Encoder) -> Self:
        return cls((encoder.encode(text).tobytes() for text in texts), encoder)

    def compare(self, query: "Meanings") -> Comparison:
        cosine = self._vectors @ query._vectors[0] / np.float32(UNIT)
        overlap = (self._topics @ query._topics[0]).clip(max=1)
        return Comparison(cosine, cosine + TOPIC_WEIGHT * (overlap - USUAL_TOPIC_OVERLAP))
