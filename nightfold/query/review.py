"""Finds the current facts that are worth asking the user about."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from nightfold.language.phrases import words
from nightfold.language.vocabulary import ATTRIBUTES, STOP_WORDS
from nightfold.model import Fact
from nightfold.notes.knowledge import last_word
from nightfold.query.view import View

QUIET_TASK, QUIET_FACT = 30, 365  # days without a word
_FOR_LIFE = ("name", "birthday", "origin", "language", "allergy")


@dataclass(frozen=True)
class Doubt:
    kind: Literal["conflict", "doubtful", "overdue", "stale"]
    reason: str
    facts: list[Fact]


def review(view: View) -> list[Doubt]:
    """Conflicts first."""
    doubts = list(_conflicts(view.current))
    doubts += [Doubt("doubtful", f"may no longer hold, since: {f.doubt}", [f]) for f in view.current if f.doubt]
    for fact in sorted(view.current, key=last_word):
        quiet = (view.today - last_word(fact)).days
        changeable = fact.kind == "fact" and fact.topic in ATTRIBUTES and fact.topic not in _FOR_LIFE
        if fact.kind == "task" and fact.happens:
            if fact.happens < view.today:
                doubts.append(Doubt("overdue", f"was due on {fact.happens}", [fact]))
        elif (fact.kind == "task" and quiet > QUIET_TASK) or (changeable and quiet > QUIET_FACT):
            doubts.append(Doubt("stale", f"not mentioned since {last_word(fact)}", [fact]))
    return doubts


def _conflicts(facts: Sequence[Fact]) -> Iterator[Doubt]:
    values, tastes = defaultdict(list), defaultdict(list)
    for fact in facts:
        if fact.kind == "fact" and not fact.expires and fact.topic in ATTRIBUTES and ATTRIBUTES[fact.topic].about:
            values[fact.subject, ATTRIBUTES[fact.topic].about].append(fact)
        if fact.stance and (thing := frozenset(words(fact.about)) - STOP_WORDS):
            tastes[fact.subject, thing].append(fact)
    for (_, attribute), found in values.items():
        if len({fact.text for fact in found}) > 1:
            yield Doubt("conflict", f"more than one {attribute} is current", found)
    for found in tastes.values():
        if len({fact.stance for fact in found}) > 1:
            yield Doubt("conflict", "both liked and disliked", found)
