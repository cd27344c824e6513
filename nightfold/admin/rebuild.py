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

from nightfold.consolidate import commit as landing
from nightfold.consolidate.advance import Advance
from nightfold.consolidate.answers import Answers
from nightfold.consolidate.estimate import Estimate, Estimator
from nightfold.consolidate.run import settle
from nightfold.consolidate.writer import Writer, writing
from nightfold.engines import Engine
from nightfold.errors import HaltError, NightfoldError
from nightfold.ingest.intake import request_run
from nightfold.model import Fact
from nightfold.settings import Settings
from nightfold.storage.disk import AMONG, as_json, write_atomically
from nightfold.storage.home import Home, User
from nightfold.storage.index import Index
from nightfold.storage.pending import latest_day
from nightfold.storage.repo import Repo
from nightfold.storage.store import NEVER_READ, STATED, Store


@dataclass(frozen=True)
class Outcome:
    """How a user's current facts differ afterwards, by their text, or why they could not be rebuilt."""

    kept: int = 0
    gained: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    problem: str | None = None


class Rebuild:
    """Of these users with these settings' engine. Until it has succeeded for all, asking for it again resumes it."""

    def __init__(self, home: Home, settings: Settings, users: Sequence[User], selection: str) -> None:
        """`selection` names the choice of users, and is the same when a user has been added since."""
        self._home, self._settings = home, settings
        self._marker = home.path / f"rebuilding-{home.opaque(f'{settings.engine_name} {selection}')}"
        self._run = self._marker.read_text() if self._marker.exists() else uuid.uuid4().hex
        self.users = [user for user in users if not self._finished(user)]

    def _finished(self, user: User) -> bool:
        with suppress(sqlite3.DatabaseError), user.store() as store:
            return bool(store.get("rebuilt") == self._run)
        return False

    def estimates(self) -> Iterator[dict[date, Estimate]]:
        estimator = Estimator(self._home, self._settings)
        for user in self.users:
            with user.store() as store:
                yield estimator.days(store, _days(store), _draft_edition(store, self._settings.engine_name))

    def outcomes(self, engine: Engine, *, preview: bool = False) -> Iterator[tuple[User, Outcome]]:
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
    edition, drafter = store.get("draft", [store.edition, None])
    return int(edition) if drafter == engine else int(edition) + 1


def _days(store: Store) -> list[date]:
    return [day for day in store.days() if day <= latest_day()]


def _attempt(user: User, engine: Engine, run: str, preview: bool) -> Outcome:
    try:
        with writing(user, run) as writer, Index(None) as scratch:
            return _rebuild(writer, scratch, engine, preview)
    except HaltError:
        raise
    except (NightfoldError, sqlite3.DatabaseError, git.GitError) as error:
        return Outcome(problem=str(error))
    finally:
        settle(user.home, {user.key: user.home.pending.days_of(user.key)})


def _rebuild(writer: Writer, scratch: Index, engine: Engine, preview: bool) -> Outcome:
    user, store, index = writer.user, writer.store, writer.index
    writer.commit_statements()
    edition, today = _draft_edition(store, engine.name), store.now().date()
    with store.transaction():
        _drop_editions(store, keep=[store.edition, edition])
        store.set("draft", [edition, engine.name])
        _pin(store, index)
    stamps, days = store.waiting(), _days(store)
    answers = Answers(user, store, engine, edition, writer.run)
    for error in answers.observe(days).values():
        raise error
    advance = Advance(answers, scratch)
    with scratch.transaction():
        for day in days:
            advance.take(day, today)
        advance.projection.settle(today)
        advance.brief(today)
        before, after = _current(index.facts()), _current(scratch.facts())
        advance.projection.change.arrived |= set(index.column("SELECT id FROM observations"))
        step = advance.step(today, writer.run, f"rebuilt with {engine.name}")
    difference = Outcome(
        len(before.keys() & after), [t for t in after if t not in before], [t for t in before if t not in after]
    )
    if preview or not step:
        return difference
    writer.commit_statements()
    gone = dict.fromkeys(set(index.column("SELECT path FROM files")) - step.commit.files.keys())
    step.commit = replace(step.commit, files={**gone, **step.commit.files})

    def swap() -> None:
        corrected = _pin(store, index)  # while the engine worked
        store.set("edition", edition)
        store.set("rebuilt", writer.run)
        store.rows("DELETE FROM meta WHERE name = 'draft'")
        store.rows("UPDATE messages SET read = draft WHERE read != ?", NEVER_READ)
        _drop_editions(store, keep=[edition])
        store.done({day: stamps[day] for day in days if day in stamps})
        request_run(user, store, {*answers.unanswered, *corrected, today})
        store.post("stage_rows", advance.stages)

    scratch.set(
        "head", landing.land(user, store, Repo(user.repo).standing().head if index.head else None, [step], swap)
    )
    scratch.db.backup(index.db)
    writer.commit_statements()
    return difference


def _current(facts: list[Fact]) -> dict[str, None]:
    return dict.fromkeys(fact.text for fact in facts if fact.status == "current")


def _drop_editions(store: Store, keep: list[int]) -> None:
    for table in ("observations", "verdicts"):
        store.rows(f"DELETE FROM {table} WHERE edition NOT {AMONG}", as_json([STATED, *keep]))
    store.rows(
        f"DELETE FROM meta WHERE name LIKE 'prose %' AND name NOT {AMONG}", as_json([f"prose {n}" for n in keep])
    )


def _pin(store: Store, index: Index) -> set[date]:
    """Keeps what corrections and requests to forget point at, whatever the new engine sees. Returns its new days."""
    stated = {o.id: o for o in store.observations("edition = ?", STATED)}
    aimed = {name for o in stated.values() for name, _ in o.targets}
    aimed |= set(index.column("SELECT id FROM observations WHERE withheld IS NOT NULL"))
    where = f"edition = ? AND message IN (SELECT message FROM observations WHERE id {AMONG})"
    pinned = [
        amended(o, targets=tuple((v.earlier, v.relation) for v in index.verdicts([o.id]))) if o.kind == "forget" else o
        for o in store.observations(where, store.edition, as_json(aimed))
        if o.kind != "summary" and o.id not in stated
    ]
    store.add_observations(pinned, STATED)
    return {o.day for o in pinned}
