"""Consolidates many users' waiting days. One user's failure stops nobody else, and no report holds anybody's words."""

import random
import sqlite3
import traceback
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from itertools import takewhile
from threading import Event

from nightfold.consolidate.batches import batches
from nightfold.consolidate.writer import writing
from nightfold.edit.hand_edits import touched
from nightfold.engines import Engine
from nightfold.errors import CapError, HaltError, NightfoldError, UnknownUserError
from nightfold.query.search.corpus import refresh_cache
from nightfold.storage.home import Home, User
from nightfold.storage.index import Index
from nightfold.storage.ledger import Ledger
from nightfold.storage.pending import latest_day
from nightfold.storage.store import Store

USERS_A_FILE = 400  # users whose rows go into one file of the ledger
SWEEP, NIGHTLY_SWEEP = 20_000, 20_000_000  # files looked at for hand edits


@dataclass
class Report:
    days: set[date] = field(default_factory=set)
    failed: dict[str, list[date]] = field(default_factory=dict)  # by user key: the days that still wait
    deferred: int = 0  # users held back by a spending cap
    faults: Counter[str] = field(default_factory=Counter)  # by check
    halted: str | None = None

    def add(self, other: "Report") -> None:
        self.days |= other.days
        self.failed |= other.failed
        self.deferred += other.deferred
        self.faults += other.faults
        self.halted = self.halted or other.halted


def mark_hand_edits(home: Home, keys: Sequence[str] | None = None, *, sweep: int = SWEEP) -> None:
    """Makes users whose repos were touched pending. In a large home each run looks at another share of them."""
    home.empty_bin()
    names, looked = list(keys or home.keys()), 0
    start = random.randrange(len(names) or 1)
    for key in names[start:] + names[:start]:
        edited, count = touched(User(home, key))
        if edited:
            home.pending.mark(key, datetime.now(UTC).date())
        if (looked := looked + count) > sweep:
            break


def consolidate(
    home: Home,
    engine: Engine,
    work: dict[str, list[date]],
    run: str,
    first: date = date.min,
    last: date = date.max,
    today: date | None = None,
) -> Report:
    """`work` has the pending days of each user key. `today` defaults to each user's own."""
    report, stop = Report(), Event()

    def attempt(key: str, since: date) -> Report:
        if stop.is_set():
            return Report()
        outcome = _attempt(User(home, key), engine, run, max(first, since), min(last, latest_day()), today)
        if outcome.halted:
            stop.set()
        return outcome

    with ThreadPoolExecutor(engine.concurrency) as pool:
        for firsts in takewhile(lambda _: not stop.is_set(), batches(home, work)):
            keys = list(firsts)
            for start in range(0, len(keys), USERS_A_FILE):
                chunk = keys[start : start + USERS_A_FILE]
                starts = [firsts[key] for key in chunk]
                outcomes, marked = (pool.map if engine.concurrency > 1 else map)(attempt, chunk, starts), {}
                for key, outcome in zip(chunk, outcomes, strict=True):
                    report.add(outcome)
                    marked[key] = [*outcome.days.union(work[key])]  # a hand edit adds the user's own today
                settle(home, marked, keep=chunk if stop.is_set() else report.failed)
    return report


def _attempt(user: User, engine: Engine, run: str, first: date, last: date, today: date | None) -> Report:
    report, home = Report(), user.home
    try:
        with writing(user, run) as writer:
            report.days, report.faults = writer.days, writer.faults
            writer.consolidate(engine, first, last, today)
            refresh_cache(user, writer.store)
            if home.pending.failure(user.key):
                writer.store.rows("DELETE FROM meta WHERE name = 'failure'")
                home.pending.recover(user.key)
    except UnknownUserError:
        home.pending.clear(user.key)
    except HaltError as error:
        report.halted = str(error)
    except Exception as error:
        cause = (
            str(error) if isinstance(error, NightfoldError) else "".join(traceback.format_exception(error, limit=-3))
        )
        with suppress(Exception), user.store() as store:  # the disk may be full, or the store itself broken
            store.set("failure", cause.strip())
        if isinstance(error, CapError):
            home.pending.defer(user.key)
            report.deferred = 1
        else:
            report.failed[user.key] = home.pending.due(first, last, user.key).get(user.key, [])
            with suppress(OSError):
                home.pending.fail(user.key, error, home.settings.attempts, home.settings.retry_seconds)
    return report


def settle(home: Home, marked: dict[str, list[date]], keep: Iterable[str] = ()) -> None:
    """Moves the users' ledger rows out of their outboxes, and only then clears the markers of days that are done."""
    rows, posted, kept = defaultdict(list), {}, set(keep)
    for key in marked:
        with suppress(UnknownUserError, sqlite3.DatabaseError), User(home, key).store() as store:
            found = store.rows("SELECT n, ledger, body FROM outbox ORDER BY n")
            posted[key] = found[-1][0] if found else 0
            for _, table, body in found:
                rows[table].append(body)
    Ledger(home).append(rows)
    for key, last_row in posted.items():
        user = User(home, key)
        with suppress(UnknownUserError), user.store() as store, store.transaction():
            store.rows("DELETE FROM outbox WHERE n <= ?", last_row)
            if key not in kept or not store.waiting().keys().isdisjoint(marked[key]):  # a failed user keeps a marker
                _mark(user, store, marked[key])


def _mark(user: User, store: Store, marked: Iterable[date]) -> None:
    """Runs inside a transaction of the store, as imports do, so that no marker of theirs is lost."""
    waiting = store.waiting()
    user.home.pending.clear(user.key, (day for day in marked if day not in waiting))
    with suppress(sqlite3.DatabaseError), Index(user.index, create=False) as index:  # there may be none yet
        for day in index.expiries()[:1]:
            user.home.pending.mark(user.key, day, due=datetime.combine(day, time.min, store.zone()))
