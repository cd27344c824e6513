"""One user's memory as readers see it: the index at its commit, plus what was stated since. It writes to neither."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, tzinfo
from functools import cached_property
from threading import RLock

from nightfold.errors import UnknownFactError
from nightfold.model import DIRECT, FORGOTTEN, Fact, Message, Observation
from nightfold.notes.days import HiddenFacts
from nightfold.notes.layout import note_of
from nightfold.reconcile.fold import fold
from nightfold.reconcile.people import People, mentions_in
from nightfold.storage.disk import AMONG, as_json
from nightfold.storage.home import User, require_format
from nightfold.storage.index import Index
from nightfold.storage.store import STATED, Store

RETROACTIVE = ("strikes", "rewords")
VIEWS_KEPT = 4


@dataclass(eq=False)
class View:
    """Memory at one moment. The same object is handed out until something changes, so it can keep what is derived."""

    store: Store
    index: Index
    today: date
    as_of: date | None

    @cached_property
    def _unsettled(self) -> str:
        """The days that the index may lack. It commits a moment after the store, and not at all in a crash."""
        lagging: bool = self.store.get("head") != self.index.head
        return "(day IN (SELECT day FROM waiting)" + f" OR day >= '{self.index.clock}'" * lagging + ")"

    @cached_property
    def stated(self) -> list[Observation]:
        """Todos and corrections that have not reached git yet."""
        found = self.store.observations(f"edition = ? AND {self._unsettled}", STATED)
        known = set(self.index.column(f"SELECT id FROM observations WHERE id {AMONG}", as_json([o.id for o in found])))
        return [observation for observation in found if observation.id not in known]

    @cached_property
    def told(self) -> list[Message]:
        """What `remember` was given, and no run has made a fact of yet."""
        found = self.store.messages(f"{self._unsettled} AND conversation = ?1 AND channel = ?1 AND NOT sealed", DIRECT)
        days = as_json(list({message.day for message in found}))
        cited = {o.sources[0].key for o in [*self.index.observations(f"day {AMONG}", days), *self.stated]}
        found = [message for message in found if message.key not in cited and not self.hidden.covers(message.text)]
        return [message for message in found if message.day <= (self.as_of or date.max)]

    @cached_property
    def people(self) -> People:
        return People([*self.index.mentions(), *mentions_in(self.stated)])

    @cached_property
    def hidden(self) -> HiddenFacts:
        return self.index.hidden()

    def masked(self, text: str) -> str:
        return FORGOTTEN if self.hidden.covers(text) else text

    @cached_property
    def _restated(self) -> tuple[set[str], list[Fact]]:
        """The observations that `stated` bears on, and the facts that they make now."""
        if not self.stated:
            return set(), []
        reach = self.index.linked({name for o in self.stated for name, _ in o.targets})
        return reach, self._folded(f"id {AMONG}", as_json(reach))

    def facts_where(self, where: str, *values: object) -> list[Fact]:
        """The index's facts that meet the condition, as they stand now, and all that were stated or changed since.

        Its cost follows what it returns, not the size of the memory.
        """
        reach, restated = self._restated
        stored = [self._aged(fact) for fact in self.index.facts(where, *values) if fact.id not in reach]
        return sorted([*stored, *restated], key=lambda fact: fact.since) if restated else stored

    @cached_property
    def facts(self) -> list[Fact]:
        """Current and past, in the order they were first said."""
        return self._folded("1") if self.as_of else self.facts_where("1")

    @cached_property
    def current(self) -> list[Fact]:
        return [fact for fact in self.facts if fact.status == "current"]

    def _folded(self, where: str, *values: object) -> list[Fact]:
        index, day = self.index, self.as_of or date.max
        observations = [
            o
            for o in [*index.observations(where, *values), *self.stated]
            if o.day <= day or o.kind == "forget" or any(relation in RETROACTIVE for _, relation in o.targets)
        ]
        known = {o.id: o for o in observations}
        filed = {name: fact for fact in index.facts(where, *values) for name in fact.observations}
        folded = fold(observations, index.verdicts(known), self.people, self.as_of or self.today, index.keeping())
        return self.hidden.shown(self._placed(fact, filed.get(fact.id), known[fact.id]) for fact in folded.facts)

    def _aged(self, fact: Fact) -> Fact:
        """A plan whose day has passed is over, whether or not a run has said so yet."""
        passed = fact.status == "current" and fact.expires and fact.expires <= self.today
        return replace(fact, status="expired", until=fact.expires) if passed else fact

    def _placed(self, fact: Fact, filed: Fact | None, first: Observation) -> Fact:
        fact = replace(fact, bucket=filed.bucket if filed else None)
        note = note_of(fact, self.people.of(first))
        folder = note.rpartition("/")[0]
        return replace(fact, path=filed.path if filed and filed.path.startswith(folder) else f"{note}.md")

    def fact(self, name: str) -> Fact:
        """By its id, or that of any of its observations."""
        wanted = name.strip().lower().encode(errors="replace").decode()
        near = (
            self.facts if self.as_of else self.facts_where("id = (SELECT fact FROM observations WHERE id = ?)", wanted)
        )
        if found := next((fact for fact in near if wanted in fact.observations), None):
            return found
        reasons = {"struck": "it was marked as never true", "hidden": "the user asked to forget it"}
        reason = reasons.get(self.index.one("SELECT withheld FROM observations WHERE id = ?", wanted))
        raise UnknownFactError(f"no fact {name[:40]!r}: {reason or '`nightfold facts --history` lists the ids'}")


class Reader:
    """Keeps a user's files open, and hands out views of them."""

    _store: Store
    _index: Index

    def __init__(self, user: User) -> None:
        self.user = user
        self._turn = RLock()
        self._files: object = None
        self._version: object = None
        self._views: dict[tuple[date, date | None], View] = {}
        self._borrowed: str | None = None  # the commit of an index that this reader had to make itself
        self._zone: tzinfo | None = None
        self._paths = str(user.path / "store.sqlite"), str(user.index)

    @contextmanager
    def view(self, as_of: date | None = None) -> Iterator[View]:
        """Within the block the index stays at one commit."""
        with self._turn:
            self._open()
            with self._index.transaction(write=False):
                version = self._index.one("PRAGMA data_version"), self._store.one("PRAGMA data_version")
                if version != self._version:
                    require_format(self._index.get("repo_settings", {}).get("format", 0), self.user.repo)
                    self._version, self._views, self._zone = version, {}, self._store.zone()
                key = datetime.now(self._zone).date(), as_of.date() if isinstance(as_of, datetime) else as_of
                if key not in self._views:
                    self._views = dict(list(self._views.items())[-VIEWS_KEPT:])
                    self._views[key] = View(self._store, self._index, *key)
                yield self._views[key]

    def _open(self) -> None:
        """Opens the files again when they were replaced: after `forget --all`, a restore, or a lost index."""
        files = tuple(os.stat(path).st_ino if os.path.exists(path) else None for path in self._paths)  # noqa: PTH110, PTH116
        if files == self._files and (not self._borrowed or self._borrowed == self._store.get("head")):
            return
        self.close()
        self._store = self.user.store()
        self._index = (restored := self._restored()) or Index(self.user.index if files[1] else None, create=False)
        self._borrowed = restored.head if restored else None
        self._files, self._version = files, None

    def _restored(self) -> Index | None:
        """The index is a cache: when it is lost or damaged, a reader makes its own from the repo."""
        with suppress(sqlite3.DatabaseError), Index(self.user.index, create=False) as index:
            if index.head:
                return None
        if not (head := self._store.get("head")):
            return None
        from nightfold.index.reindex import index_of
        from nightfold.storage.repo import Repo

        return index_of(Repo(self.user.repo), head, self.user.home.settings.encoder)

    def close(self) -> None:
        with self._turn:
            if self._files:
                self._store.db.close()
                self._index.db.close()
                self._files, self._views = None, {}
