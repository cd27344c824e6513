"""Chooses the bounded part of memory that a day's observations are reconciled against."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from nightfold.encoder import UNIT, stack
from nightfold.language.vocabulary import ATTRIBUTES, topic_of
from nightfold.model import USER, Message, Observation
from nightfold.reconcile.people import Entity
from nightfold.reconcile.traits import AMOUNT, IN_HAND, STANDING, Traits

MOST_NEW = 30  # observations in one working set
BASE_SIZE = 36  # known facts, and one more for each new observation
MOST_IN_HAND = MOST_STANDING = 14  # of those, the places kept for each of these two groups
MOST_NEAREST = 12  # candidates ranked for each new observation
MOST_FORGET_TARGETS = 20
# What is added to the cosine of two statements.
SAME_ATTRIBUTE, SAME_PERSON, SAME_TOPIC, SHARED_WORD = 0.5, 0.25, 0.15, 0.3
MAX_WORD_FREQUENCY = 30  # a word that more facts hold tells nothing
MIN_NEAREST_SCORE = 0.3

Scores = NDArray[np.float64]


@dataclass(frozen=True)
class WorkingSet:
    """What an engine is shown. A measurement `replaces` an earlier one that it corrects, and `repeats` one retold."""

    new: Sequence[Observation]  # in the order they were said
    known: Sequence[
        Observation
    ]  # facts, oldest first, each as its first observation with its present wording and dates
    nearest: Mapping[str, Sequence[str]]  # for each new id, those of known and earlier new ones, the likeliest first
    exchanges: Mapping[str, Sequence[Message]]  # for each new id, its message with those just before and the reply
    people: Sequence[Entity]
    workstreams: Sequence[str]  # the names of open ones
    vectors: Mapping[str, bytes]  # the sentence encoder's, for each new and known id


Candidate = tuple[str, Traits, bytes]  # with the statement's id and vector
_COLUMNS = np.dtype(
    [(name, "i4") for name in ("live", "day", "current", "group", "subject", "topic", "area", "project")]
)


class CandidateTable:
    """Statements as arrays, which follow the fold from day to day. The same statements give the same choice."""

    def __init__(self, rows: Sequence[Candidate]) -> None:
        self._ids: list[str] = []
        self._row_of: dict[str, int] = {}
        self._stems: dict[str, tuple[str, ...]] = {}
        self._holders: dict[str, set[int]] = defaultdict(set)  # by stem
        self._codes: dict[str, int] = {"": 0, USER: 0, "general": 0}  # these are alike to nothing
        self._table, self._vectors = np.zeros(0, _COLUMNS), stack([])
        self.update([], rows)

    def _coded(self, traits: Traits) -> tuple[int, ...]:
        attribute = traits.topic if traits.topic in ATTRIBUTES else ""
        names = traits.subject, attribute, topic_of(traits.topic), traits.project
        return (
            1,
            traits.day,
            traits.current,
            traits.group,
            *(self._codes.setdefault(n, len(self._codes)) for n in names),
        )

    def update(self, gone: Iterable[str], rows: Sequence[Candidate]) -> None:
        for name in [*gone, *(row[0] for row in rows)]:
            if (n := self._row_of.pop(name, None)) is not None:
                self._table["live"][n] = 0
                for stem in self._stems.pop(name):
                    self._holders[stem].discard(n)
        start, end = len(self._ids), len(self._ids) + len(rows)
        if end > len(self._table):  # room to grow, so that a long backfill does not copy everything each day
            self._table = np.resize(self._table, end * 3 // 2)
            self._vectors = np.resize(self._vectors, (end * 3 // 2, self._vectors.shape[1]))
        self._table[start:end] = np.array([self._coded(traits) for _, traits, _ in rows], _COLUMNS)
        self._vectors[start:end] = stack(vector for *_, vector in rows)
        for n, (name, traits, _) in enumerate(rows, start):
            self._ids.append(name)
            self._row_of[name], self._stems[name] = n, traits.stems
            for stem in traits.stems:
                self._holders[stem].add(n)

    def _scores(self, traits: Traits, vector: bytes, *, forgets: bool) -> Scores:
        """How likely each statement is to be changed by this one; -inf for those that cannot be."""
        table, own = self._table[: len(self._ids)], np.array(self._coded(traits), _COLUMNS)
        # Not `@`, whose threads cost more than they save on a busy machine.
        scores = np.einsum("ij,j->i", self._vectors[: len(table)], stack([vector])[0]).astype(np.float64) / UNIT
        for column, bonus in (("topic", SAME_ATTRIBUTE), ("subject", SAME_PERSON), ("area", SAME_TOPIC)):
            if own[column]:
                scores += bonus * (table[column] == own[column])
        for stem in traits.stems:
            if 0 < len(holders := self._holders.get(stem, ())) <= MAX_WORD_FREQUENCY:
                scores[list(holders)] += SHARED_WORD / len(holders) ** 0.5
        possible = table["live"] > 0
        if not forgets:
            possible &= (table["current"] > 0) & ((table["group"] != AMOUNT) | (table["day"] == traits.day))
            possible &= (table["project"] == 0) | (own["project"] == 0) | (table["project"] == own["project"])
            if traits.group == AMOUNT:
                possible &= (table["group"] == AMOUNT) | (table["group"] == IN_HAND)
        return np.where(possible, scores, -np.inf)

    def _best(self, scores: Scores, count: int, floor: float = -np.inf) -> list[str]:
        cut = np.partition(scores, -count)[-count] if len(scores) > count else -np.inf
        found, days = np.flatnonzero((scores >= cut) & (scores > floor)).tolist(), self._table["day"]
        return [self._ids[n] for n in sorted(found, key=lambda n: (-scores[n], -days[n], self._ids[n]))[:count]]

    def choose(self, new: Sequence[Candidate], requests: Iterable[str] = ()) -> tuple[list[str], dict[str, list[str]]]:
        """The ids of the known statements to show, and the nearest to each new one. `requests` ask to forget."""
        forgetting, known = set(requests), len(self._ids)
        best, ranked = np.full(known, -np.inf), {}
        for name, traits, vector in new:
            scores = self._scores(traits, vector, forgets=name in forgetting)
            count = MOST_FORGET_TARGETS if name in forgetting else MOST_NEAREST
            ranked[name] = self._best(scores, count, -np.inf if name in forgetting else MIN_NEAREST_SCORE)
            best = np.maximum(best, scores[:known])
            self.update([], [(name, traits, vector)])
        fresh, group = [row[0] for row in new], self._table["group"][:known]
        self.update(fresh, [])
        del self._ids[known:]  # their rows are free again

        def nearest(places: slice) -> list[str]:
            return [name for row in zip_longest(*(found[places] for found in ranked.values())) for name in row if name]

        wanted = [
            *(name for request in sorted(forgetting) for name in ranked[request]),
            *nearest(slice(2)),
            *self._best(np.where(group == IN_HAND, best, -np.inf), MOST_IN_HAND),
            *self._best(np.where(group == STANDING, best, -np.inf), MOST_STANDING),
            *nearest(slice(2, None)),
            *self._best(np.where(group == AMOUNT, -np.inf, best), BASE_SIZE),
        ]
        chosen = [name for name in dict.fromkeys(wanted) if name not in ranked][: BASE_SIZE + len(new)]
        shown = {*chosen, *fresh}
        return chosen, {name: [other for other in found if other in shown] for name, found in ranked.items()}
