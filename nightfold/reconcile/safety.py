"""Which statements an assistant must never be without."""

import re

from nightfold.language.vocabulary import bundled, topic_of
from nightfold.model import Fact, Observation

_DANGER = re.compile(rf"\b(?:{'|'.join(bundled('safety-words.txt').split())})", re.IGNORECASE)


def names_danger(text: str) -> bool:
    """For what has no topic of its own, or was filed under another."""
    return bool(_DANGER.search(text))


def tells_of_health(text: str, topic: str) -> bool:
    return topic_of(topic) == "health" or names_danger(text)


def concerns_safety(said: Fact | Observation) -> bool:
    """A lasting condition, allergy or treatment. An appointment is none."""
    return said.kind in ("fact", "decision") and not said.expires and tells_of_health(said.text, said.topic)
