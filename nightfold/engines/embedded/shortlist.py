"""Chooses the few earlier statements that the network compares a later one with.

A pair's promise is about the log odds that the later one changes or repeats the earlier. The weights are those of a
logistic regression on the pairs of the lives that are kept out of training, rounded.
"""

from collections.abc import Mapping, Sequence
from math import log1p

from nightfold.engines.embedded.likeness import Vectors, cosine, numbers, same_attribute, stems, telling
from nightfold.engines.embedded.pairs import label_of
from nightfold.language.vocabulary import topic_of
from nightfold.model import USER, Message, Observation

MOST_SHORTLISTED, MIN_PROMISE = 9, -6.0
BASE, COSINE, AGE, MOST_DAYS = -11.0, 8.0, 0.55, 30
_EARLIER = {"task": 2.0, "doing": 2.0, "plan": 1.4, "event": -3.0}
_LATER = {"over": 1.6, "event": 0.6, "found": 0.9, "task": -2.6}


def _promise(earlier: Observation, later: Observation, talk: frozenset[str], vectors: Vectors) -> float:
    old, new = label_of(earlier), label_of(later)
    signs = [
        (2.0, old == new),
        (2.0, earlier.kind == "task" and new in ("event", "did")),
        (1.3, not telling(earlier.text).isdisjoint(telling(later.text))),
        (1.2, not talk.isdisjoint(stems(earlier.about))),  # "paid it" is near to nothing, but the talk may name it
        (1.1, topic_of(earlier.topic) == topic_of(later.topic)),
        (1.1, same_attribute(earlier, later)),
        (0.8, earlier.weight == later.weight == "central"),
        (0.5, bool(numbers(earlier.text) and numbers(later.text))),
        (0.5, earlier.subject == later.subject != USER),
        (-0.7, earlier.subject != later.subject),
    ]
    age = AGE * log1p(min(abs(later.day - earlier.day).days, MOST_DAYS))
    prior = BASE + _EARLIER.get(old, 0) + _LATER.get(new, 0) + age
    return prior + COSINE * cosine(earlier, later, vectors) + sum(weight for weight, holds in signs if holds)


def promises(
    comparable: Sequence[Observation], later: Observation, exchange: Sequence[Message], vectors: Vectors
) -> dict[str, float]:
    """By the earlier one's id."""
    talk = telling(" ".join(message.text[:300] for message in exchange))
    return {o.id: _promise(o, later, talk, vectors) for o in comparable}


def shortlist(promise: Mapping[str, float]) -> list[str]:
    """The most promising first."""
    promising = (name for name in promise if promise[name] >= MIN_PROMISE)
    return sorted(promising, key=lambda name: -promise[name])[:MOST_SHORTLISTED]
