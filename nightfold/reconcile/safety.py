"""Which statements an assistant must never be without."""

from nightfold.language.vocabulary import topic_of
from nightfold.model import Fact, Observation


def concerns_safety(said: Fact | Observation) -> bool:
    """A lasting condition, allergy or treatment. An appointment or a cold is none."""
    return topic_of(said.topic) == "health" and said.kind in ("fact", "decision") and not said.expires
