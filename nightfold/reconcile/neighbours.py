"""Chooses which earlier observations a new one is judged against.

The choice looks only at observations, never at what the fold made of them, so it is the same in any order of arrival.
"""

from collections.abc import Iterable, Sequence
from datetime import date

import numpy as np
from msgspec import Struct

from nightfold.encoder import UNIT, stack
from nightfold.language.phrases import words
from nightfold.language.vocabulary import ATTRIBUTES, STOP_WORDS
from nightfold.model import USER, Observation
from nightfold.reconcile.people import canonical

FLOOR = 0.36 * UNIT
NEAREST, RECENT, NAMESAKES = 3, 2, 2
RECENT_DAYS = 21

# Which families of earlier statement each family of later one can bear on.
_STANDING = ["fact", "preference", "decision", "procedure"]
_BEARS_ON = {
    "fact": [*_STANDING, "plan", "task"],
    "preference": ["preference", "fact", "procedure"],
    "decision": [*_STANDING, "plan", "task"],
    "procedure": ["procedure", "preference"],
    "event": ["event", "plan", "task", "fact"],
    "plan": ["plan", "task"],
    "task": ["task"],
    "retraction": [*_STANDING, "plan", "task"],
    "work": ["task"],
    "finding": ["task"],
    "forget": [*_STANDING, "event", "plan", "task", "measurement", "finding"],
    "measurement": [],
    "summary": [],
}
_FAMILIES = list(_BEARS_ON)
_ALLOWED = np.array(
    [
        [earlier in bears or (earlier == "retraction" and "fact" in bears) for earlier in _FAMILIES]
        for bears in _BEARS_ON.values()
    ]
)
_TASK, _FORGET = _FAMILIES.index("task"), _FAMILIES.index("forget")


class Traits(Struct, frozen=True, array_like=True, gc=False):
    """What the choice needs to know of an observation, besides its vector and its place in time."""

    family: int
    message: str
    person: str  # "user", a name's first word, or "" for somebody known only by relation
    relation: str
    thing: str
    attribute: str
    text: str
    judged: bool

    @classmethod
    def of(cls, o: Observation) -> "Traits":
        family = "retraction" if o.retracts else "plan" if o.kind == "event" and o.expires else o.kind
        if not o.text or (o.targets and o.retracts):
            family = "summary"  # wordless, or only a person's verdict: nothing to compare
        thing = " ".join(sorted({word.removesuffix("s") for word in words(o.about) if word not in STOP_WORDS}))
        person = USER if o.subject == USER else "".join(words(o.subject)[:1]).title()
        attribute = o.topic if o.topic in ATTRIBUTES else ""
        key, text = o.sources[0].key, o.text.casefold()
        return cls(_FAMILIES.index(family), key, person, canonical(o.relation), thing, attribute, text, not o.targets)


Row = tuple[str, date, int, Traits, bytes]  # id, day, position in the day, traits, vector


class Neighbourhood:
    """All of one user's observations, as arrays."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._codes: dict[str, int] = {"": 0, USER: 1}
        self.ids: list[str] = []
        self._traits: list[Traits] = []
        self._vectors, self._table = stack([]), np.zeros((0, 9), np.int64)
        self._add(rows)

    def _add(self, rows: Sequence[Row]) -> None:
        def code(text: str) -> int:
            return self._codes.setdefault(text, len(self._codes))

        table = [
            (
                1,
                day.toordinal(),
                position,
                t.family,
                *map(code, (t.message, t.person, t.relation, t.thing, t.attribute)),
            )
            for _, day, position, t, _ in rows
        ]
        start, end = len(self.ids), len(self.ids) + len(rows)
        if end > len(self._table):  # room to grow, so that a long backfill does not copy everything each day
            self._table = np.resize(self._table, (end * 3 // 2, 9))
            self._vectors = np.resize(self._vectors, (end * 3 // 2, self._vectors.shape[1]))
        self._table[start:end] = np.array(table).reshape(-1, 9)
        self._vectors[start:end] = stack(row[4] for row in rows)
        self.ids += [row[0] for row in rows]
        self._traits += [row[3] for row in rows]

    def replace_day(self, day: date, rows: Sequence[Row], changed: Iterable[str]) -> dict[str, list[str]]:
        """Puts `rows` in the day's place. Returns the neighbours, nearest first, of all whose choice may differ now."""
        live, days = self._table[: len(self.ids), :2].T
        gone, later = np.flatnonzero(live & (days == day.toordinal())), np.flatnonzero(live & (days > day.toordinal()))
        self._table[gone, 0] = 0
        self._add(rows)
        added, wanted = np.arange(len(self.ids) - len(rows), len(self.ids)), set(changed)
        moved = [n for n in [*gone, *added] if self.ids[n] in wanted]
        near = (self._vectors[later] @ self._vectors[moved].T >= FLOOR).any(axis=1)
        near |= self._table[later, 3] == _FORGET
        for column in self._table[:, 7:].T:
            near |= np.isin(column[later], column[moved]) & (column[later] > 0)
        return {self.ids[n]: self._choose(n) for n in [*added, *later[near]]}

    def _choose(self, n: int) -> list[str]:
        live, day, position, family, message, person, relation, thing, attribute = self._table[: len(self.ids)].T
        if not self._traits[n].judged or not _ALLOWED[family[n]].any():
            return []
        order = (day << 24) + position
        others = (person != 1) & (person[n] != 1)
        same = (person == person[n]) | others & (
            (person == 0) | (person[n] == 0) | (relation == relation[n]) & (relation > 0)
        )
        possible = (live > 0) & (order < order[n]) & (message != message[n]) & _ALLOWED[family[n]][family]
        found = np.flatnonzero(possible & (same | (family == _TASK) | (family[n] == _FORGET)))
        scores = (self._vectors[: len(self.ids)] @ self._vectors[n])[found]
        namesake = (thing[found] == thing[n]) & (thing[n] > 0)
        alike = (attribute[found] > 0) & ((attribute[found] == attribute[n]) | (family[n] == _FORGET))
        ranked = np.lexsort((-order[found], -scores))
        close, newest = ranked[scores[ranked] >= FLOOR], np.argsort(-order[found])
        reach = 10 if family[n] == _FORGET else 1
        chosen = {
            *self._distinct(found, newest[namesake[newest]], NAMESAKES * reach),
            *self._distinct(found, newest[alike[newest]], NAMESAKES * reach),
        }
        # Tasks have places of their own, or earlier reports of finishing a recurring one would crowd out the open one.
        tasks = family[found[close]] == _TASK
        for group in (close[tasks], close[~tasks]):
            chosen.update(self._distinct(found, group, NEAREST * reach))
            chosen.update(self._distinct(found, group[day[found[group]] >= day[n] - RECENT_DAYS], RECENT))
        return [self.ids[found[k]] for k in sorted(chosen, key=lambda k: (-scores[k], -order[found[k]]))]

    def _distinct(self, found: np.ndarray, ranked: np.ndarray, count: int) -> list[int]:
        """The first few, and of identical statements only the first."""
        picked: dict[tuple[str, str], int] = {}
        for k in ranked:
            if len(picked) == count:
                break
            traits = self._traits[found[k]]
            picked.setdefault((traits.person, traits.text), int(k))
        return list(picked.values())
