"""Which user-days wait and which users have failed, as marker files: looking costs nothing for an idle user."""

import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import msgspec

from nightfold.storage.disk import names_in, write_atomically


class Failure(msgspec.Struct, frozen=True):
    """The cause in words is in the user's store."""

    attempts: int  # 0 for a user who only waits for a spending cap to lift
    error: str  # the name of its class
    retry_at: float | None  # None once parked


def latest_day() -> date:
    """Today, where it is latest on Earth."""
    return (datetime.now(UTC) + timedelta(hours=14)).date()


class Pending:
    def __init__(self, home: Path) -> None:
        self._days, self._failed, self._years = home / "pending", home / "failed", home / "years"
        self._halted = home / "halted"

    def mark(self, key: str, day: date, due: datetime | None = None) -> None:
        """A marker is empty, or holds the moment from which it counts: the user's midnight, for an expiry."""
        marker = self._days / day.isoformat() / key
        if due and marker.exists():
            return
        self._years.mkdir(exist_ok=True)
        (self._years / str(day.year)).touch()
        while True:
            with suppress(FileNotFoundError):  # another process may remove the day's folder as soon as it is empty
                marker.parent.mkdir(parents=True, exist_ok=True)
                if due or not marker.exists() or marker.stat().st_size:
                    marker.write_text(str(due.timestamp()) if due else "")
                return

    def clear(self, key: str, days: Iterable[date] | None = None) -> None:
        for day in names_in(self._days) if days is None else map(str, days):
            (self._days / day / key).unlink(missing_ok=True)
            with suppress(OSError):
                (self._days / day).rmdir()

    def due(self, first: date = date.min, last: date = date.max, key: str | None = None) -> dict[str, list[date]]:
        """The waiting days of each user, oldest first."""
        waiting, latest = defaultdict(list), latest_day()
        for day in map(date.fromisoformat, names_in(self._days)):
            if first <= day <= min(last, latest):
                for found in [key] if key else names_in(self._days / str(day)):
                    if self.waited(found, day) >= 0:
                        waiting[found].append(day)
        return dict(waiting)

    def days_of(self, key: str) -> list[date]:
        return self.due(key=key).get(key, [])

    def waited(self, key: str, day: date) -> float:
        """Seconds since a marker began to count; negative if it does not count yet or is gone."""
        marker = self._days / str(day) / key
        try:
            status = marker.stat()
            due = float(marker.read_text() or 0) if status.st_size else 0
        except FileNotFoundError:
            return -1
        return time.time() - max(due, min(status.st_mtime, time.time()))

    def first_year(self) -> int:
        return min([datetime.now(UTC).year, *map(int, names_in(self._years))])

    def failures(self) -> dict[str, Failure]:
        return {key: failure for key in names_in(self._failed) if (failure := self.failure(key))}

    def failure(self, key: str) -> Failure | None:
        with suppress(FileNotFoundError):
            return msgspec.json.decode((self._failed / key).read_bytes(), type=Failure)
        return None

    def fail(self, key: str, error: Exception, attempts: int, retry_seconds: int) -> None:
        """Each retry waits four times as long as the last; after `attempts` the user is parked."""
        tried = 1 + (earlier.attempts if (earlier := self.failure(key)) else 0)
        retry_at = time.time() + retry_seconds * 4 ** (tried - 1) if tried < attempts else None
        self._failed.mkdir(exist_ok=True)
        write_atomically(self._failed / key, msgspec.json.encode(Failure(tried, type(error).__name__, retry_at)))

    def defer(self, key: str) -> None:
        """A spending cap is no failure. The user rests until the caps start afresh, at midnight UTC."""
        self._failed.mkdir(exist_ok=True)
        midnight = (time.time() // 86400 + 1) * 86400
        write_atomically(self._failed / key, msgspec.json.encode(Failure(0, "CapError", midnight)))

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

    def recover(self, key: str) -> None:
        (self._failed / key).unlink(missing_ok=True)

    def resting(self) -> set[str]:
        """Users whom sensors and the schedule leave alone: parked, or waiting for their next retry."""
        now = time.time()
        return {key for key, failure in self.failures().items() if failure.retry_at is None or failure.retry_at > now}
