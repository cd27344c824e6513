"""What code can see that two statements have in common: words, numbers and meaning."""

import re

from nightfold.encoder import UNIT, Encoder
from nightfold.engines.embedded.pairs import DAY
from nightfold.language.stems import content_stems
from nightfold.language.vocabulary import ATTRIBUTES, CALENDAR, CHATTER
from nightfold.model import Observation

MIN_COSINE = 0.4
UNTELLING = content_stems(" ".join([*CHATTER, "asked", "need", "im", "ive"]))
_CALENDAR = content_stems(" ".join(f"{name} {name[:3]}" for name in CALENDAR))
_CENTURY = re.compile(r"\b19(?=\d0s)")  # the 1990s are the 90s


def numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+", DAY.sub("", text).replace(",", "")))


def stems(text: str) -> frozenset[str]:
    return content_stems(_CENTURY.sub("", DAY.sub("", text)))


def telling(text: str) -> frozenset[str]:
    """The stems that could say what a statement is about."""
    return frozenset(stem for stem in stems(text) - UNTELLING - _CALENDAR if not stem[0].isdigit())


def same_attribute(earlier: Observation, later: Observation) -> bool:
    has_one_value = later.topic in ATTRIBUTES and bool(ATTRIBUTES[later.topic].about)
    same_person = (earlier.subject, earlier.relation) == (later.subject, later.relation)
    return has_one_value and same_person and earlier.topic == later.topic


def are_near(encoder: Encoder, earlier: Observation, later: Observation) -> bool:
    people = content_stems(" ".join(f"{o.subject} {o.relation}" for o in (earlier, later)))
    if telling(earlier.text) & telling(later.text) - people or same_attribute(earlier, later):
        return True
    one, other = (encoder.encode(o.text).astype(float) for o in (earlier, later))
    return bool(one @ other >= MIN_COSINE * UNIT)
