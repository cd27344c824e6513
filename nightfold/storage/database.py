"""What the SQLite files share: transactions, queries, and typed values kept by name."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from threading import RLock
from typing import Any, Generic, Self, TypeVar

import msgspec

AMONG = "IN (SELECT value FROM json_each(?))"  # takes a list, passed through `as_json`
T = TypeVar("T")


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def script(name: str) -> str:
    return (files("nightfold.storage") / name).read_text(encoding="utf-8")


class Database:
    """A SQLite file. It keeps a rollback journal, as WAL does not work across hosts."""

    schema: str
    version = 1  # of the schema

    def __init__(self, path: Path | None, *, create: bool = True) -> None:
        """Without a path, it lives in memory."""
        self._turn = RLock()
        address = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}" if path else ":memory:"
        self.db = sqlite3.connect(address, uri=True, timeout=120, isolation_level=None, check_same_thread=False)
        # A spilled cache would lock readers out for the rest of a long transaction.
        self.db.executescript("PRAGMA secure_delete = ON; PRAGMA cache_spill = OFF; PRAGMA temp_store = MEMORY")
        self.found_version: int = self.one("PRAGMA user_version")
        if not self.found_version:
            self.db.executescript(
                f"BEGIN IMMEDIATE; {script(self.schema)}; PRAGMA user_version = {self.version}; COMMIT"
            )
            self.found_version = self.version

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.db.close()

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[None]:
        """All or nothing; a reading one sees a single state throughout. An inner one joins the outer."""
        with self._turn:
            if self.db.in_transaction:
                yield
                return
            self.db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            with self.db:
                yield

    @contextmanager
    def trial(self) -> Iterator[None]:
        """A transaction that is always rolled back."""
        with self.transaction():
            yield
            self.roll_back()

    def roll_back(self) -> None:
        self.db.rollback()

    def rows(self, sql: str, *values: object) -> list[Any]:
        with self._turn:
            return self.db.execute(sql, values).fetchall()

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def one(self, sql: str, *values: object) -> Any:
        return next(iter(self.column(sql, *values)), None)

    def data_version(self) -> int:
        """It changes whenever another connection commits."""
        return int(self.one("PRAGMA data_version"))

    def is_sound(self) -> bool:
        return bool(self.one("PRAGMA quick_check") == "ok")

    def copy_to(self, other: "Database") -> None:
        self.db.backup(other.db)

    def vacuum(self) -> None:
        self.rows("VACUUM")


class Stored(Generic[T]):
    """An attribute of a Database that is kept as JSON in its `meta` table. Deleting it brings the default back."""

    def __init__(self, shape: Any, default: T) -> None:
        self._decode, self._default = msgspec.json.Decoder(shape).decode, as_json(default)

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name.strip("_").replace("_", " ")

    def __get__(self, database: Database, _: type) -> T:
        value: T = self._decode(database.one("SELECT value FROM meta WHERE name = ?", self._name) or self._default)
        return value

    def __set__(self, database: Database, value: T) -> None:
        database.rows("INSERT OR REPLACE INTO meta VALUES (?, ?)", self._name, as_json(value))

    def __delete__(self, database: Database) -> None:
        database.rows("DELETE FROM meta WHERE name = ?", self._name)
