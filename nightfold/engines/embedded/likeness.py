"""What code can see that two statements have in common: words, numbers and meaning."""

import re
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from nightfold.encoder import UNIT
from nightfold.engines.embedded.pairs import DAY
from nightfold.language.stems import content_stems
from nightfold.language.vocabulary import ATTRIBUTES, CALENDAR, CHATTER
from nightfold.model import Observation

MIN_COSINE = 0.4
UNTELLING = content_stems(" ".join([*CHATTER, "asked", "need", "im", "ive"]))
_CALENDAR = content_stems(" ".join(f"{name} {name[:3]}" for name in CALENDAR))
_CENTURY = re.compile(r"\b19(?=\d0s)")  # the 1990s are the 90s

Vectors = Mapping[str, NDArray[np.float32]]  # by observation


@lru_cache(maxsize=4096)
def numbers(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\d+", DAY.sub("", text).replace(",", "")))


@lru_cache(maxsize=4096)
def stems(text: str) -> frozenset[str]:
    return content_stems(_CENTURY.sub("", DAY.sub("", text)))


@lru_cache(maxsize=4096)
def telling(text: str) -> frozenset[str]:
    """The stems that could say what a statement is about."""
    return frozenset(stem for stem in stems(text) - UNTELLING - _CALENDAR if not stem[0].isdigit())


def same_attribute(earlier: Observation, later: Observation) -> bool:
    has_one_value = later.topic in ATTRIBUTES and bool(ATTRIBUTES[later.topic].about)
    same_person = (earlier.subject, earlier.relation) == (later.subject, later.relation)
    return has_one_value and same_person and earlier.topic == later.topic


def cosine(earlier: Observation, later: Observation, vectors: Vectors) -> float:
    return float(vectors[earlier.id] @ vectors[later.id]) / UNIT


def are_near(earlier: Observation, later: Observation, vectors: Vectors) -> bool:
    people = content_stems(" ".join(f"{o.subject} {o.relation}" for o in (earlier, later)))
    shared = telling(earlier.text) & telling(later.text) - people
    return bool(shared) or same_attribute(earlier, later) or cosine(earlier, later, vectors) >= MIN_COSINE
