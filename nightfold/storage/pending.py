"""Finds the work that waits across a home, without opening an idle user's store.

Which days wait is recorded in each user's store. A flag, `pending/<day>/<key>`, only says to look there from that day.
"""

import sqlite3
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING

import msgspec

from nightfold.errors import CheckError, FormatError, UnknownUserError
from nightfold.storage.disk import names_in, write_atomically
from nightfold.storage.store import Store, latest_day

if TYPE_CHECKING:
    from nightfold.storage.home import Home

NOW = date.min  # where a flag goes whose day has come
_UNREADABLE = UnknownUserError, sqlite3.DatabaseError, FormatError


class Failure(msgspec.Struct, frozen=True):
    """It is kept in the user's folder, since its cause may hold their words."""

    attempts: int  # 0 for a user who only waits for a spending cap to lift
    error: str  # the name of its class, which may be shown anywhere
    cause: str
    retry_at: float | None  # None once parked
    checks: tuple[str, ...] = ()  # that stopped their commit
    observing: str | None = None  # the run, if it failed in its separate step of observing


class Pending:
    def __init__(self, home: "Home") -> None:
        self._home, self._flags, self._months = home, home.path / "pending", home.path / "months"
        self._halted = home.path / "halted"

    def flag(self, key: str, day: date) -> None:
        if day <= latest_day() and not (month := self._months / str(day.replace(day=1))).exists():
            self._months.mkdir(exist_ok=True)
            month.touch()
        folder = self._flags / str(day if day > latest_day() else NOW)
        while not (folder / key).exists():
            with suppress(FileNotFoundError):  # another process may remove the day's folder as soon as it is empty
                folder.mkdir(parents=True, exist_ok=True)
                (folder / key).touch()

    def clear(self, key: str, last: date = date.max) -> None:
        for day in self._flag_days(last):
            (self._flags / day / key).unlink(missing_ok=True)
            with suppress(OSError):
                (self._flags / day).rmdir()

    def refresh(self, key: str, store: Store) -> None:
        """Makes a user's flags agree with their store. Call inside a transaction of it, so that no import is missed."""
        days = [*store.waiting(), *([expiry.date()] if (expiry := store.next_expiry) else [])]
        if days:
            self.flag(key, min(days))
        if not ((days and min(days) <= latest_day()) or self._is_unfinished(key, store)):
            self.clear(key, latest_day())

    def _is_unfinished(self, key: str, store: Store) -> bool:
        return bool(store.has_outbox() or store.replay or self.failure(key))

    def _flag_days(self, last: date) -> list[str]:
        return [day for day in names_in(self._flags) if day <= str(last)]

    def flagged(self, key: str | None = None) -> list[str]:
        days = self._flag_days(latest_day())
        if key:
            return [key] if any((self._flags / day / key).exists() for day in days) else []
        return sorted({found for day in days for found in names_in(self._flags / day)})

    def _waits(self, key: str | None) -> Iterator[tuple[str, dict[date, float]]]:
        for found in self.flagged(key):
            unknown = {datetime.now(UTC).date(): time.time()}  # no day is known to wait, and yet a run must look
            try:
                with self._home.by_key(found).store() as store:
                    yield found, store.due() or (unknown if self._is_unfinished(found, store) else {})
            except UnknownUserError:
                self.clear(found)
            except (sqlite3.DatabaseError, FormatError):
                yield found, unknown

    def due(self, first: date = date.min, last: date = date.max, key: str | None = None) -> dict[str, list[date]]:
        """The waiting days of each user, oldest first."""
        found = {user: [day for day in days if first <= day <= last] for user, days in self._waits(key)}
        return {user: days for user, days in found.items() if days}

    def days_of(self, key: str) -> list[date]:
        return self.due(key=key).get(key, [])

    def unobserved(self, work: Mapping[str, list[date]]) -> dict[str, list[date]]:
        """Those of the days that have messages which the engine has not read, as far as a user's store can tell."""
        found = dict(work)
        for key, days in work.items():
            with suppress(*_UNREADABLE), self._home.by_key(key).store() as store:
                found[key] = sorted(set(days).intersection(store.unread_days()))
        return {key: days for key, days in found.items() if days}

    def message_counts(self, first: date, last: date) -> dict[str, dict[date, int]]:
        """By day, for the users with work: the ledger does not know of all their messages yet."""
        counts = {}
        for key in self.flagged():
            with suppress(*_UNREADABLE), self._home.by_key(key).store() as store:
                counts[key] = store.count_by_day(first, last)
        return counts

    def waited(self) -> dict[str, float]:
        """For each user with work, the seconds that their longest-waiting day has waited."""
        return {key: max(0, time.time() - min(days.values())) for key, days in self._waits(None) if days}

    def first_month(self) -> date:
        """The first day of the earliest month that has had work, or else of yesterday's."""
        years = (f"{year}-01-01" for year in names_in(self._home.path / "years"))  # as 0.1.0 marked them
        latest = (datetime.now(UTC).date() - timedelta(1)).replace(day=1)
        return min([latest, *map(date.fromisoformat, [*years, *names_in(self._months)])])

    def failures(self) -> dict[str, Failure]:
        return {key: failure for key in self.flagged() if (failure := self.failure(key))}

    def failure(self, key: str) -> Failure | None:
        with suppress(FileNotFoundError):
            return msgspec.json.decode(self._home.by_key(key).failure.read_bytes(), type=Failure)
        return None

    def fail(self, key: str, error: Exception, cause: str, observing: str | None = None) -> None:
        """Each retry waits four times as long as the last; after the `attempts` setting the user is parked."""
        settings, tried = self._home.settings, 1 + (earlier.attempts if (earlier := self.failure(key)) else 0)
        retry_at = time.time() + settings.retry_seconds * 4 ** (tried - 1) if tried < settings.attempts else None
        checks = tuple(error.checks) if isinstance(error, CheckError) else ()
        self._record(key, Failure(tried, type(error).__name__, cause, retry_at, checks, observing))

    def defer(self, key: str, cause: str, observing: str | None = None) -> None:
        """A spending cap is no failure. The user rests until the caps start afresh, at midnight UTC."""
        self._record(key, Failure(0, "CapError", cause, (time.time() // 86400 + 1) * 86400, observing=observing))

    def _record(self, key: str, failure: Failure) -> None:
        write_atomically(self._home.by_key(key).failure, msgspec.json.encode(failure))

    def clear_failure(self, key: str) -> None:
        self._home.by_key(key).failure.unlink(missing_ok=True)

    def resting(self, run: str | None = None) -> set[str]:
        """Users whom sensors and the schedule leave alone: parked, or waiting for a retry since before this run."""
        now, earlier = time.time(), {key: f for key, f in self.failures().items() if not run or f.observing != run}
        return {key for key, failure in earlier.items() if failure.retry_at is None or failure.retry_at > now}

    def halt(self, reason: str | None) -> None:
        """While the engine is halted, only `nightfold run` or a backfill tries it again."""
        if reason:
            write_atomically(self._halted, reason.encode())
        else:
            self._halted.unlink(missing_ok=True)

    def halted(self) -> str | None:
        with suppress(FileNotFoundError):
            return self._halted.read_text(encoding="utf-8")
        return None
