"""Consolidates many users' waiting days. One user's failure stops nobody else, and no report holds anybody's words."""

import random
import sqlite3
import traceback
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from itertools import islice, repeat, takewhile
from threading import Event

from nightfold.consolidate.batches import batches
from nightfold.consolidate.meter import Job
from nightfold.consolidate.observe import main_cause, observe
from nightfold.consolidate.outbox import USERS_A_FILE, Outbox
from nightfold.consolidate.scope import Scope, Work
from nightfold.consolidate.writer import open_writer
from nightfold.edit.work_tree import touched
from nightfold.engines import Engine
from nightfold.errors import CapError, HaltError, NightfoldError, UnknownUserError
from nightfold.query.search.corpus import refresh_cache
from nightfold.storage.home import Home, User
from nightfold.storage.space import DISK_FULL, is_disk_full
from nightfold.storage.store import latest_day

MOST_FILES, MOST_FILES_NIGHTLY = 20_000, 20_000_000  # files looked at for hand edits


@dataclass
class RunReport:
    run: str = ""
    days: set[date] = field(default_factory=set)  # that were consolidated
    observed: set[date] = field(default_factory=set)  # whose messages the engine was given
    failed: dict[str, list[date]] = field(default_factory=dict)  # by user key: the days that still wait
    deferred: int = 0  # users held back by a spending cap
    halted: str | None = None

    def add(self, other: "RunReport") -> None:
        self.days |= other.days
        self.failed |= other.failed
        self.deferred += other.deferred
        self.observed |= other.observed
        self.halted = self.halted or other.halted

    def record_halt(self, home: Home) -> None:
        """Work that was done shows that an earlier halt is over."""
        if self.halted or self.days or self.observed:
            home.pending.halt(self.halted)


Task = Callable[[User, Scope, Outbox, RunReport], None]


def mark_hand_edits(home: Home, keys: Sequence[str] | None = None, *, most_files: int = MOST_FILES) -> None:
    """Makes users whose repos were touched pending. In a large home each run looks at another share of them."""
    home.delete_erased()
    names, looked = list(keys or home.keys()), 0
    start = random.randrange(len(names) or 1)
    for key in names[start:] + names[:start]:
        edited, count = touched(User(home, key))
        if edited:
            home.pending.flag(key, date.today())
            with (
                suppress(NightfoldError, sqlite3.DatabaseError),
                home.by_key(key).store() as store,
                store.transaction(),
            ):
                store.wait([store.now().date()])
        if (looked := looked + count) > most_files:
            break


def consolidate(
    home: Home,
    engine: Engine,
    work: Work,
    run: str,
    first: date = date.min,
    last: date = date.max,
    today: date | None = None,
) -> RunReport:
    """`work` has the pending days of each user key. `today` defaults to each user's own."""

    def commit(user: User, scope: Scope, outbox: Outbox, report: RunReport) -> None:
        failure = home.pending.failure(user.key)
        tried = bool(failure and failure.observing == run)  # what failed a moment ago is not paid for again
        with open_writer(user, run, outbox) as writer:
            unread = {day for day in writer.store.unread_days() if scope.first <= day <= scope.last}
            report.days, report.observed = writer.days, set() if tried else unread
            writer.consolidate(engine, scope.first, scope.last, today, without=unread if tried else ())
            refresh_cache(user, writer.store)
            if not tried:
                home.pending.clear_failure(user.key)

    return _for_each_user(home, engine, batches(home, work), Scope(first, last), commit, run)


def observe_only(home: Home, engine: Engine, work: Work, run: str, *, committing: bool) -> RunReport:
    """Has the engine read the days' messages, and commits nothing.

    When `committing` follows, it stops where a cap might leave too little to commit what was read.
    """

    def read(user: User, scope: Scope, outbox: Outbox, report: RunReport) -> None:
        outbox.add(user.key)
        with user.lock(), user.store() as store:
            days = {day for day in work[user.key] if day >= scope.first}.intersection(store.unread_days())
            held = observe(Job(user, store, run, store.edition), engine, days)
        report.observed = days - held.keys()
        if held:
            raise main_cause(held)

    return _for_each_user(
        home, engine, islice(batches(home, work), 1 if committing else None), Scope(), read, run, observing=True
    )


def _for_each_user(
    home: Home,
    engine: Engine,
    rounds: Iterable[dict[str, date]],
    scope: Scope,
    task: Task,
    run: str,
    *,
    observing: bool = False,
) -> RunReport:
    report, stop = RunReport(run), Event()

    def attempt(key: str, since: date, outbox: Outbox) -> RunReport:
        if stop.is_set():
            return RunReport()
        own = Scope(max(scope.first, since), min(scope.last, latest_day()))
        outcome = _attempt(User(home, key), task, own, outbox, run if observing else None)
        if outcome.halted:
            stop.set()
        return outcome

    with ThreadPoolExecutor(engine.concurrency) as pool:
        each = pool.map if engine.concurrency > 1 else map
        for firsts in takewhile(lambda _: not stop.is_set(), rounds):
            keys = list(firsts)
            for chunk in (keys[start : start + USERS_A_FILE] for start in range(0, len(keys), USERS_A_FILE)):
                with Outbox(home) as outbox:
                    for outcome in each(attempt, chunk, [firsts[key] for key in chunk], repeat(outbox)):
                        report.add(outcome)
    return report


def _attempt(user: User, task: Task, scope: Scope, outbox: Outbox, observing: str | None) -> RunReport:
    report, pending = RunReport(), user.home.pending
    try:
        task(user, scope, outbox, report)
    except UnknownUserError:
        pending.clear(user.key)
    except HaltError as error:
        report.halted = str(error)
    except CapError as error:
        pending.defer(user.key, str(error), observing)
        report.deferred = 1
    except Exception as error:
        if is_disk_full(error, user.path):
            cause = DISK_FULL
        elif isinstance(error, NightfoldError):
            cause = str(error)
        else:
            cause = "".join(traceback.format_exception(error, limit=-3))
        with suppress(OSError):  # the disk may be full
            pending.fail(user.key, error, cause.strip(), observing)
        report.failed[user.key] = pending.due(scope.first, scope.last, user.key).get(user.key, [])
    return report
