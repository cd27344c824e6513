"""Consolidates many users' waiting days. One user's failure stops nobody else, and no report holds anybody's words."""

import random
import sqlite3
import traceback
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from itertools import repeat, takewhile
from threading import Event

from nightfold.consolidate.batches import batches
from nightfold.consolidate.outbox import USERS_A_FILE, Outbox
from nightfold.consolidate.scope import Scope
from nightfold.consolidate.writer import open_writer
from nightfold.edit.work_tree import touched
from nightfold.engines import Engine
from nightfold.errors import CapError, HaltError, NightfoldError, UnknownUserError
from nightfold.query.search.corpus import refresh_cache
from nightfold.storage.home import Home, User
from nightfold.storage.space import DISK_FULL, is_disk_full
from nightfold.storage.store import latest_day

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
            home.pending.flag(key, date.today())
            with (
                suppress(NightfoldError, sqlite3.DatabaseError),
                home.by_key(key).store() as store,
                store.transaction(),
            ):
                store.wait([store.now().date()])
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

    def attempt(key: str, since: date, outbox: Outbox) -> Report:
        if stop.is_set():
            return Report()
        outcome = _attempt(
            User(home, key), engine, run, Scope(max(first, since), min(last, latest_day())), today, outbox
        )
        if outcome.halted:
            stop.set()
        return outcome

    with ThreadPoolExecutor(engine.concurrency) as pool:
        each = pool.map if engine.concurrency > 1 else map
        for firsts in takewhile(lambda _: not stop.is_set(), batches(home, work)):
            keys = list(firsts)
            for chunk in (keys[start : start + USERS_A_FILE] for start in range(0, len(keys), USERS_A_FILE)):
                with Outbox(home) as outbox:
                    for outcome in each(attempt, chunk, [firsts[key] for key in chunk], repeat(outbox)):
                        report.add(outcome)
    return report


def _attempt(user: User, engine: Engine, run: str, scope: Scope, today: date | None, outbox: Outbox) -> Report:
    report, pending = Report(), user.home.pending
    try:
        with open_writer(user, run, outbox) as writer:
            report.days, report.faults = writer.days, writer.faults
            writer.consolidate(engine, scope.first, scope.last, today)
            refresh_cache(user, writer.store)
            pending.recover(user.key)
    except UnknownUserError:
        pending.clear(user.key)
    except HaltError as error:
        report.halted = str(error)
    except CapError as error:
        pending.defer(user.key, str(error))
        report.deferred = 1
    except Exception as error:
        if is_disk_full(error, user.path):
            cause = DISK_FULL
        elif isinstance(error, NightfoldError):
            cause = str(error)
        else:
            cause = "".join(traceback.format_exception(error, limit=-3))
        with suppress(OSError):  # the disk may be full
            pending.fail(user.key, error, cause.strip())
        report.failed[user.key] = pending.due(scope.first, scope.last, user.key).get(user.key, [])
    return report
