"""Writes that a crash cannot leave half done."""

import os
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from threading import RLock
from typing import Any, Self

import msgspec

AMONG = "IN (SELECT value FROM json_each(?))"  # takes a list, passed through `as_json`


def names_in(folder: Path) -> list[str]:
    with suppress(FileNotFoundError):
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))  # noqa: PTH208
    return []


def write_atomically(path: Path, content: bytes, *, replace: bool = True) -> None:
    """Without `replace`, the first of several writers wins."""
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        (os.replace if replace else os.link)(draft, path)
    except FileExistsError:
        pass
    finally:
        draft.unlink(missing_ok=True)


class Database:
    """A SQLite file with a table of JSON values. It keeps a rollback journal, as WAL does not work across hosts."""

    schema: str

    def __init__(self, path: Path | None, *, create: bool = True) -> None:
        """Without a path, it lives in memory."""
        self._turn = RLock()
        address = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}" if path else ":memory:"
        self.db = sqlite3.connect(address, uri=True, timeout=120, isolation_level=None, check_same_thread=False)
        # A spilled cache would lock readers out for the rest of a long transaction.
        self.db.executescript("PRAGMA secure_delete = ON; PRAGMA cache_spill = OFF; PRAGMA temp_store = MEMORY")
        if not self.one("PRAGMA user_version"):
            script = (files("nightfold.storage") / self.schema).read_text(encoding="utf-8")
            self.db.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = 1; COMMIT")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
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

    def rows(self, sql: str, *values: object) -> list[Any]:
        with self._turn:
            return self.db.execute(sql, values).fetchall()

    def column(self, sql: str, *values: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def one(self, sql: str, *values: object) -> Any:
        return next(iter(self.column(sql, *values)), None)

    def get(self, name: str, default: Any = None, shape: Any = Any) -> Any:
        value = self.one("SELECT value FROM meta WHERE name = ?", name)
        return default if value is None else msgspec.json.decode(value, type=shape)

    def set(self, name: str, value: object) -> None:
        self.rows("INSERT OR REPLACE INTO meta VALUES (?, ?)", name, as_json(value))


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()
