"""Reads users' messages again with another engine or model, beside their live memory, and swaps in one commit each."""

import sqlite3
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date

import git
from msgspec.structs import replace as amended

from nightfold.admin.zones import apply_zone
from nightfold.consolidate.checks import fault_of
from nightfold.consolidate.estimate import Estimate, Estimator, Forecast
from nightfold.consolidate.observe import observe
from nightfold.consolidate.reconcile import reconcile
from nightfold.consolidate.steps import StepBuilder
from nightfold.consolidate.writer import Writer, open_writer
from nightfold.engines import Engine, load_engine
from nightfold.errors import HaltError, NightfoldError
from nightfold.model import Fact, Progress
from nightfold.settings import Settings
from nightfold.storage import checkout
from nightfold.storage.answers import STATED
from nightfold.storage.disk import write_atomically
from nightfold.storage.home import Home, User
from nightfold.storage.index import Index
from nightfold.storage.repo import Repo
from nightfold.storage.store import Store, latest_day


@dataclass(frozen=True)
class Rebuilt:
    """How a user's current facts differ afterwards, by their text, or why they could not be rebuilt."""

    kept: int = 0
    gained: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    problem: str | None = None


class Rebuild:
    """Of these users with these settings' engine. Until it has succeeded for all, asking for it again resumes it."""

    def __init__(self, home: Home, settings: Settings, users: Sequence[User], selection: str) -> None:
        """`selection` names the choice of users, and is the same when a user has been added since."""
        self._home, self.settings = home, settings
        self._marker = home.path / f"rebuilding-{home.opaque(f'{settings.engine_name} {selection}')}"
        self._run = self._marker.read_text() if self._marker.exists() else uuid.uuid4().hex
        self.users = [user for user in users if not self._finished(user)]
        self.finished = len(users) - len(self.users)  # before an interruption

    def _finished(self, user: User) -> bool:
        with suppress(sqlite3.DatabaseError), user.store() as store:
            return store.rebuilt == self._run
        return False

    def forecast(self) -> Forecast:
        """No model is called."""
        return Forecast.of(self.settings, self._estimates())

    def run(self, *, preview: bool = False, progress: Progress = lambda done, total: None) -> dict[str, Rebuilt]:
        """By user id. A preview calls the model, and changes no fact."""
        found = {}
        for user, outcome in self.outcomes(load_engine(self.settings), preview=preview):
            found[user.id] = outcome
            progress(len(found), len(self.users))
        return found

    def _estimates(self) -> Iterator[dict[date, Estimate]]:
        estimator = Estimator(self._home, self.settings)
        for user in self.users:
            with user.store() as store:
                yield estimator.days(store, _days(store), _draft_edition(store, self.settings.engine_name))

    def outcomes(self, engine: Engine, *, preview: bool = False) -> Iterator[tuple[User, Rebuilt]]:
        """Answers are saved as they arrive, so what was stopped, or previewed, is not paid for again."""
        if self.users and not preview:
            write_atomically(self._marker, self._run.encode())
        failed, pool = False, ThreadPoolExecutor(engine.concurrency)
        try:
            attempts = pool.map(lambda user: _attempt(user, engine, self._run, preview), self.users)
            for user, outcome in zip(self.users, attempts, strict=True):
                failed |= bool(outcome.problem)
                yield user, outcome
        finally:
            pool.shutdown(cancel_futures=True)
        if not (failed or preview):
            self._marker.unlink(missing_ok=True)


def _draft_edition(store: Store, engine: str) -> int:
    """The edition that a rebuild with this engine fills: that of an unfinished or previewed one, else a new one."""
    edition, drafter = store.draft or (store.edition, None)
    return edition if drafter == engine else edition + 1


def _days(store: Store) -> list[date]:
    return [day for day in store.days() if day <= latest_day()]


def _attempt(user: User, engine: Engine, run: str, preview: bool) -> Rebuilt:
    try:
        with open_writer(user, run) as writer, Index(None) as scratch:
            return _rebuild(writer, scratch, engine, preview)
    except HaltError:
        raise
    except (NightfoldError, sqlite3.DatabaseError, git.GitError) as error:
        return Rebuilt(problem=str(error))


def _rebuild(writer: Writer, scratch: Index, engine: Engine, preview: bool) -> Rebuilt:
    user, store, index = writer.user, writer.store, writer.index
    writer.commit_statements()
    rezoned = set() if preview else apply_zone(store)
    edition, today = _draft_edition(store, engine.name), store.now().date()
    with store.transaction():
        store.keep_editions(store.edition, edition)
        store.draft = edition, engine.name
        _pin(store, index)
    job, stamps, days = writer.job(edition), store.waiting(), _days(store)
    for error in (observe(job, engine, days) or reconcile(job, scratch, engine, days, today).held).values():
        raise error
    with scratch.transaction():
        builder = StepBuilder(job, scratch)
        builder.totals = index.totals()
        for day in days:
            builder.take(day, today)
        builder.projection.fold(today)
        before, after = _current(index.facts()), _current(scratch.facts())
        step = builder.step(today, writer.run, f"rebuilt with {engine.name}", index.observation_ids())
    difference = Rebuilt(
        len(before.keys() & after), [t for t in after if t not in before], [t for t in before if t not in after]
    )
    if preview or not step:
        return difference
    if fault := fault_of(step, store, scratch):
        raise fault

    writer.commit_statements()
    gone = dict.fromkeys(set(index.paths()) - step.commit.files.keys())
    parent = Repo(user.repo).status().head if index.head else None
    (head,) = ids = checkout.stage(user, parent, [replace(step.commit, files={**gone, **step.commit.files})])
    with store.transaction():
        corrected = _pin(store, index)  # while the engine worked
        store.adopt_draft(edition, writer.run)
        writer.record(job, [step], ids, scratch)
        store.done({day: stamps[day] for day in {*days, *rezoned} if day in stamps})
        store.wait({*builder.incomplete, *corrected, today})
    checkout.check_out(user, store, parent, head)
    scratch.head = head
    scratch.copy_to(index)
    writer.commit_statements()
    return difference


def _current(facts: list[Fact]) -> dict[str, None]:
    return dict.fromkeys(fact.text for fact in facts if fact.status == "current")


def _pin(store: Store, index: Index) -> set[date]:
    """Keeps what corrections and requests to forget point at, whatever the new engine sees. Returns its new days."""
    stated = {o.id: o for o in store.observations(STATED)}
    aimed = {name for o in stated.values() for name, _ in o.targets}
    aimed |= {o.id for o in index.observations_withheld("struck", "hidden")}
    pinned = [
        amended(o, targets=tuple((v.earlier, v.relation) for v in index.verdicts([o.id]))) if o.kind == "forget" else o
        for o in store.observations_beside(aimed)
        if o.kind != "summary" and o.id not in stated
    ]
    store.add_observations(pinned, STATED)
    return {o.day for o in pinned}
