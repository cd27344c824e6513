"""One user's memory as readers see it: the index at its commit, plus what was stated since. It writes to neither."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, tzinfo
from functools import cached_property
from threading import RLock

from nightfold.errors import UnknownFactError
from nightfold.index.folding import fold_facts
from nightfold.language.cleaning import project_named
from nightfold.model import Fact, Message, Observation
from nightfold.reconcile.hidden import HiddenFacts
from nightfold.reconcile.people import People, mentions_in
from nightfold.storage.answers import STATED
from nightfold.storage.home import User
from nightfold.storage.index import Index
from nightfold.storage.migrations import require_format
from nightfold.storage.projects import project_name
from nightfold.storage.store import Store

RETROACTIVE = ("strikes", "rewords")
VIEWS_KEPT = 4
MOST_UNCONSOLIDATED = 500  # messages that context looks through; search finds all


@dataclass(eq=False)
class View:
    """Memory at one moment. The same object is handed out until something changes, so it can keep what is derived."""

    store: Store
    index: Index
    today: date
    as_of: date | None
    project: str | None = None  # with one, it leaves out what belongs to any other

    def in_scope(self, project: str | None) -> bool:
        """Whether it shows what was said, or holds only, in that project."""
        return not (project and self.project) or project == self.project

    @cached_property
    def _uncommitted_days(self) -> list[date]:
        """The days that the index may lack. It commits a moment after the store, and not at all in a crash."""
        lagging = self.store.head != self.index.head
        return (
            [*self.store.waiting(), *(day for day in self.store.days() if day >= self.index.clock)]
            if lagging
            else [*self.store.waiting()]
        )

    @cached_property
    def stated(self) -> list[Observation]:
        """Todos and corrections that have not reached git yet."""
        found = self.store.observations_on(self._uncommitted_days, STATED)
        known = self.index.vectors(o.id for o in found)
        return [observation for observation in found if observation.id not in known]

    @cached_property
    def told(self) -> list[Message]:
        """What `remember` was given, and no run has made a fact of yet."""
        found = self.store.direct_messages(self._uncommitted_days)
        cited = {o.sources[0].key for o in [*self.index.observations_on(*{m.day for m in found}), *self.stated]}
        found = [message for message in found if message.key not in cited and not self.hidden.hides(message)]
        return [m for m in found if m.day <= (self.as_of or date.max) and self.in_scope(m.project)]

    @cached_property
    def unconsolidated(self) -> list[Message]:
        """The latest of what the user said in conversations that no commit has taken in yet, newest first."""
        found = self.store.latest_from_user(self._uncommitted_days, MOST_UNCONSOLIDATED)
        read, digested = set[str](), defaultdict(list)
        for day in {message.day for message in found}:
            for digest in (digests := self.index.digests(day)):
                digested[digest.source.conversation].append(digest)
            if digests:
                read |= self.store.read_keys(day, self.store.edition)
        return [
            m
            for m in found
            if not (m.key in read and any(d.start <= m.time <= d.end for d in digested[m.conversation]))
            and self.in_scope(m.project)
            and not self.hidden.hides(m)
        ]

    @cached_property
    def people(self) -> People:
        return People([*self.index.mentions(), *mentions_in(self.stated)])

    @cached_property
    def hidden(self) -> HiddenFacts:
        hidden, store = self.index.hidden(), self.store
        replies = {request.id: frozenset(store.replies_to(request.messages)) for request in hidden.requests}
        later = {request.id: frozenset(store.simultaneous_after(request.message)) for request in hidden.requests}
        return replace(hidden, replies=replies, later=later)

    @cached_property
    def _restated(self) -> tuple[set[str], list[Fact]]:
        """The observations that `stated` bears on, and the facts that they make now."""
        if not self.stated:
            return set(), []
        reach = self.index.linked({name for o in self.stated for name, _ in o.targets})
        return reach, self._folded(reach)

    def updated(self, stored: Iterable[Fact]) -> list[Fact]:
        """These facts of the index as they stand now, and all that were stated or changed since its commit."""
        reach, restated = self._restated
        kept = [self._aged(fact) for fact in stored if fact.id not in reach and self.in_scope(fact.project)]
        return sorted([*kept, *restated], key=lambda fact: fact.since) if restated else kept

    @cached_property
    def facts(self) -> list[Fact]:
        """Current and past, in the order they were first said."""
        return self._folded(None) if self.as_of else self.updated(self.index.facts())

    @cached_property
    def current(self) -> list[Fact]:
        return [fact for fact in self.facts if fact.status == "current"]

    def _folded(self, ids: Iterable[str] | None) -> list[Fact]:
        day = self.as_of or date.max
        observations = [
            o
            for o in [*self.index.observations(ids), *self.stated]
            if o.day <= day or any(relation in RETROACTIVE for _, relation in o.targets)
        ]
        folded = fold_facts(self.index, observations, self.people, self.as_of or self.today)
        return [fact for fact in folded.facts if self.in_scope(fact.project)]

    def _aged(self, fact: Fact) -> Fact:
        """A plan whose day has passed is over, whether or not a run has said so yet."""
        if fact.status != "current" or not fact.expires or fact.expires > self.today:
            return fact
        return replace(fact, status="ended" if fact.kind == "task" else "expired", until=fact.expires, state=None)

    def fact(self, name: str) -> Fact:
        """By its id, or that of any of its observations."""
        wanted = name.strip().lower().encode(errors="replace").decode()
        near = self.facts if self.as_of else self.updated(self.index.facts_of([wanted]))
        if found := next((fact for fact in near if wanted in fact.observations), None):
            return found
        reasons = {"struck": "it was marked as never true", "hidden": "the user asked to forget it"}
        reason = reasons.get(self.index.withheld([wanted]).get(wanted, ""))
        raise UnknownFactError(f"no fact {name[:40]!r}: {reason or '`nightfold facts --history` lists the ids'}")


class Reader:
    """Keeps a user's files open, and hands out views of them."""

    _store: Store
    _index: Index

    def __init__(self, user: User) -> None:
        self.user = user
        self._turn = RLock()
        self._files: tuple[int | None, ...] | None = None
        self._version: object = None
        self._views: dict[tuple[date, date | None, str | None], View] = {}
        self._borrowed: str | None = None  # the commit of an index that this reader had to make itself
        self._zone: tzinfo | None = None
        self._paths = str(user.path / "store.sqlite"), str(user.index)

    @contextmanager
    def view(self, as_of: date | None = None, project: str | None = None) -> Iterator[View]:
        """Within the block the index stays at one commit."""
        with self._turn:
            self._open()
            with self._index.transaction(write=False):
                version = self._index.data_version(), self._store.data_version()
                if version != self._version:
                    require_format(self._index.repo_settings.format, self.user.repo)
                    self._version, self._views, self._zone = version, {}, self._store.zone()
                day = as_of.date() if isinstance(as_of, datetime) else as_of
                key = datetime.now(self._zone).date(), day, project_name(self._store, project_named(project)) or None
                if key not in self._views:
                    self._views = dict(list(self._views.items())[-VIEWS_KEPT:])
                    self._views[key] = View(self._store, self._index, *key)
                yield self._views[key]

    def _open(self) -> None:
        """Opens the files again when they were replaced: after `forget --all`, a restore, or a lost index."""
        files = tuple(os.stat(path).st_ino if os.path.exists(path) else None for path in self._paths)  # noqa: PTH110, PTH116
        if files == self._files and (not self._borrowed or self._borrowed == self._store.head):
            return
        if self._files and self._files[0] == files[0]:
            self._index.close()  # the store stays open, and with it what search has read of it
        else:
            self.close()
            self._store = self.user.store()
        self._files = None
        self._index = (restored := self._restored()) or self._own_index() or Index(None)
        self._borrowed = restored.head if restored else None
        self._files, self._version = files, None

    def _own_index(self) -> Index | None:
        with suppress(sqlite3.DatabaseError):
            return Index(self.user.index, create=False)
        return None

    def _restored(self) -> Index | None:
        """The index is a cache: when it is lost, damaged or stale, a reader makes its own from the repo."""
        with suppress(sqlite3.DatabaseError), Index(self.user.index, create=False) as index:
            if index.head:
                return None
        if not (head := self._store.head):
            return None
        from nightfold.index.reindex import index_of
        from nightfold.storage.repo import Repo

        return index_of(Repo(self.user.repo), head, self.user.home.settings.encoder)

    def close(self) -> None:
        with self._turn:
            if self._files:
                self._store.close()
                self._index.close()
                self._files, self._views = None, {}
