"""A user's source of truth: messages, the engine's answers, what people stated, settings, and the work that waits."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Any

from msgspec import Struct

from nightfold.language.phrases import Phrase
from nightfold.notes.handwriting import Handwriting
from nightfold.settings import UserSettings
from nightfold.storage.answers import STATED, AnswerStore
from nightfold.storage.database import Stored, as_json
from nightfold.storage.messages import NEVER_READ
from nightfold.storage.migrations import FORMAT, require_format, upgrade_store

Aliases = dict[str, dict[str, bool]]  # by note: added by hand, or removed


class Replay(Struct):
    """The plan for making a repo's history anew."""

    runs: dict[date, str]  # of each day's commit
    files: list[str]  # that the old history left in the work tree
    hashes: dict[str, str] = {}  # of those: a file that differs has been edited since


class EditReport(Struct, frozen=True):
    """What was done with a file that somebody changed."""

    day: date
    path: str
    outcome: str


def latest_day() -> date:
    """Today, where it is latest on Earth."""
    return (datetime.now(UTC) + timedelta(hours=14)).date()


class Store(AnswerStore):
    schema, version = "store.sql", FORMAT

    head = Stored[str | None](str | None, None)  # the commit that the user's memory is at
    epoch = Stored[int](int, 0)  # tells one git history from the next in the ledger
    replay = Stored[Replay | None](Replay | None, None)
    next_expiry = Stored[datetime | None](datetime | None, None)  # the user's midnight on which a fact next expires
    aliases = Stored[Aliases](Aliases, {})
    handwriting = Stored[Handwriting](Handwriting, {})
    edit_reports = Stored[list[EditReport]](list[EditReport], [])  # the latest
    foreign_files = Stored[list[str]](list[str], [])  # in the repo, and not nightfold's
    forgotten = Stored[list[Phrase]](list[Phrase], [])
    forgotten_conversations = Stored[dict[str, float]](dict[str, float], {})  # by hash: up to when
    forgotten_messages = Stored[dict[int, list[str]]](dict[int, list[str]], {})  # marks, by their second
    forgotten_lines = Stored[set[str]](set[str], set())  # marks of those that pages lost: an editor may have one open
    forgotten_until = Stored[float](float, 0)  # all that was said up to then
    project_owners = Stored[dict[str, str]](dict[str, str], {})  # hashes: of a project's name, and of its folder
    searched = Stored[tuple[int | None, int]](tuple[int | None, int], (None, 0))  # the search cache's revision and seq
    _settings = Stored[dict[str, Any]](dict[str, Any], {})
    _stamp = Stored[int](int, 0)

    def __init__(self, path: Path, flag: Callable[[date], None], *, create: bool = True) -> None:
        """`flag` tells the home that this user has work for a day."""
        super().__init__(path, create=create)
        self._flag = flag
        require_format(self.found_version, path)
        if self.found_version < FORMAT:
            with self.transaction():
                if upgrade_store(self, path.parent) and self.head:
                    self.wait([self.now().date()])  # for the repo to follow

    @property
    def settings(self) -> UserSettings:
        return UserSettings.model_validate(self._settings)

    @settings.setter
    def settings(self, settings: UserSettings) -> None:
        self._settings = settings.model_dump(mode="json")

    def zone(self) -> tzinfo:
        """The user's time zone, else the offset of their latest message."""
        latest = self.latest_message()
        return self.settings.zone_at(datetime.now(UTC)) or (latest.time.tzinfo if latest else None) or UTC

    def now(self) -> datetime:
        return datetime.now(self.zone())

    # Work that waits

    def wait(self, days: Iterable[date]) -> None:
        """Call inside the transaction that changes the days: the home's flag then exists before the change does."""
        if listed := list(days):
            self._stamp = stamp = self._stamp + 1
            sql = "INSERT INTO waiting VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET stamp = excluded.stamp"
            self.db.executemany(sql, [(str(day), stamp, time.time()) for day in listed])
            for day in {min(listed), *(day for day in listed if day > latest_day())}:
                self._flag(day)

    def waiting(self) -> dict[date, int]:
        """The days whose messages or edits are not in git yet, each with a stamp that rises whenever it changes."""
        found = self.rows("SELECT day, stamp FROM waiting ORDER BY day")
        return {date.fromisoformat(day): stamp for day, stamp in found}

    def waiting_statements(self) -> list[date]:
        """The waiting days on which a person stated something."""
        sql = (
            "SELECT day FROM waiting WHERE EXISTS (SELECT 1 FROM observations WHERE day = waiting.day AND edition = ?)"
        )
        return list(map(date.fromisoformat, self.column(sql, STATED)))

    def unread_days(self) -> list[date]:
        """The waiting days with messages that the engine has not observed."""
        sql = """SELECT day FROM waiting
            WHERE EXISTS (SELECT 1 FROM messages WHERE day = waiting.day AND read NOT IN (?, ?)) ORDER BY day"""
        return list(map(date.fromisoformat, self.column(sql, self.edition, NEVER_READ)))

    def due(self) -> dict[date, float]:
        """The days that a run would take now, oldest first, each with the time since which it has waited."""
        found = self.rows("SELECT day, since FROM waiting WHERE day <= ?", str(latest_day()))
        due = {date.fromisoformat(day): since for day, since in found}
        if (expiry := self.next_expiry) and expiry <= datetime.now(UTC):
            due.setdefault(expiry.date(), expiry.timestamp())
        return dict(sorted(due.items()))

    def done(self, stamps: Mapping[date, int]) -> None:
        """A day that grew meanwhile has a newer stamp, and goes on waiting."""
        self.db.executemany("DELETE FROM waiting WHERE day = ? AND stamp = ?", [(str(d), s) for d, s in stamps.items()])

    # Ledger rows, which are saved with the work that they describe

    def post(self, table: str, rows: Sequence[object]) -> None:
        if rows:
            self.rows("INSERT INTO outbox (ledger, body) VALUES (?, ?)", table, as_json(rows))

    def outbox(self) -> list[tuple[int, str, str]]:
        """Each posting's number, table and JSON array."""
        return self.rows("SELECT n, ledger, body FROM outbox ORDER BY n")

    def has_outbox(self) -> bool:
        return bool(self.one("SELECT 1 FROM outbox LIMIT 1"))

    def clear_outbox(self, last: int) -> None:
        self.rows("DELETE FROM outbox WHERE n <= ?", last)
