"""Lineage and metrics: Parquet files behind DuckDB views. Writers only add files, so it can be read during a run."""

import os
import sqlite3
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any

import duckdb
from filelock import FileLock, Timeout

from nightfold.errors import InputError, UnknownUserError
from nightfold.storage.database import script
from nightfold.storage.home import Home, User
from nightfold.storage.index import Index

MOST_FILES, SMALL_FILE = 48, 32 << 20
Recorded = dict[tuple[str, str], list[str]]
Values = Sequence[object] | Mapping[str, object]
TABLES = ("stage_rows", "call_rows", "commit_rows", "lineage_rows")
USAGE_GROUPS = {
    "user": 'coalesce("user", user_key)',
    "day": "day",
    "stage": "stage",
    "model": "model",
    "billed": "billed",
}
_FIGURES = ", ".join(
    f"coalesce(sum({column}), 0) AS {column}"
    for column in ("messages", "added", "replaced", "ended", "expired", "rejected", "cost", "seconds")
)
_TOTALS = f"count(*) AS users, {_FIGURES}, coalesce(sum(prompt_tokens + completion_tokens), 0) AS tokens FROM user_days"


def _connect() -> duckdb.DuckDBPyConnection:
    config: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": ""}
    connection = duckdb.connect(config=config)
    connection.execute("SET enable_progress_bar = false")
    return connection.execute(script("ledger.sql"))


class Ledger:
    def __init__(self, home: Home) -> None:
        self._home, self.path = home, home.path / "ledger"

    def append(self, batches: Mapping[str, Sequence[str]]) -> None:
        """Adds rows, given for each table as JSON arrays."""
        if not batches:
            return
        with closing(_connect()) as connection:
            for table, arrays in batches.items():
                shape = ", ".join(
                    f'"{name}": "{kind}"' for name, kind, *_ in connection.sql(f"DESCRIBE {table}").fetchall()
                )
                rows = "[" + ",".join(array[1:-1] for array in arrays) + "]"
                query = f"SELECT unnest(from_json(?, '[{{{shape}}}]'), recursive := true)"
                self._write(connection.sql(query, params=[rows]), table)
                self._compact(connection, table)

    def _write(self, rows: duckdb.DuckDBPyRelation, table: str) -> None:
        draft = self.path / table / f"{uuid.uuid4().hex}.draft"
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            rows.write_parquet(str(draft), compression="zstd")
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            draft.replace(draft.with_suffix(".parquet"))
        finally:
            draft.unlink(missing_ok=True)

    def _files(self, table: str) -> list[Path]:
        return sorted((self.path / table).glob("*.parquet"))

    def _compact(self, connection: duckdb.DuckDBPyConnection, table: str) -> None:
        with suppress(Timeout), FileLock(self._home.path / "locks" / "ledger", timeout=0):
            small = [file for file in self._files(table) if file.stat().st_size < SMALL_FILE]
            if len(small) > MOST_FILES:
                self._write(
                    connection.read_parquet(list(map(str, small)), union_by_name=True).distinct().order("day"), table
                )
                for file in small:
                    file.unlink()

    def set_aside_damaged(self) -> list[Path]:
        damaged = []
        with closing(_connect()) as connection:
            for file in (file for table in TABLES for file in self._files(table)):
                try:
                    connection.execute("SELECT count(DISTINCT id) FROM read_parquet(?)", [str(file)])
                except duckdb.Error:
                    damaged += [file.rename(file.with_suffix(".damaged"))] if file.exists() else []
        return damaged

    def verbosity(self, model: str, min_calls: int) -> float | None:
        """The model's tokens of answer for each of prompt, once it has been called that often."""
        sql = """SELECT sum(completion_tokens) / sum(prompt_tokens) AS ratio FROM call_rows
            WHERE model = ? AND prompt_tokens > 0 HAVING count(*) >= ?"""
        return next((row["ratio"] for row in self.query(sql, [model, min_calls])), None)

    def recorded(self) -> Recorded:
        """For each user's key, their "commit" ids, and each "observation" id with its fact's."""
        sql = """SELECT user_key, 'commit' AS what, list("commit") AS found FROM commits GROUP BY user_key
            UNION ALL SELECT user_key, 'observation', list(observation || ' ' || coalesce(fact, ''))
            FROM lineage GROUP BY user_key"""
        return {(row["user_key"], row["what"]): sorted(row["found"]) for row in self.query(sql)}

    def usage(self, by: Sequence[str], first: date, last: date, key: str | None) -> list[dict[str, Any]]:
        """Calls, tokens and cost, grouped by some of USAGE_GROUPS."""
        groups = ", ".join(f'{USAGE_GROUPS[name]} AS "{name}"' for name in dict.fromkeys(by))
        sql = f"""SELECT {groups}, count(*) AS calls, count(*) FILTER (NOT ok) AS failed,
            sum(prompt_tokens)::BIGINT AS prompt_tokens, sum(cached_tokens)::BIGINT AS cached_tokens,
            sum(completion_tokens)::BIGINT AS completion_tokens, round(sum(cost), 6) AS cost
            FROM (SELECT *, timezone('UTC', "at")::DATE AS billed FROM calls)
            WHERE day BETWEEN ? AND ? AND user_key = coalesce(?, user_key) GROUP BY ALL ORDER BY ALL"""
        return self.query(sql, [first, last, key])

    def latest_totals(self, days: int) -> list[dict[str, Any]]:
        return self.query(f"SELECT day, {_TOTALS} GROUP BY day ORDER BY day DESC LIMIT ?", [days])

    def totals_by_user(self, day: date, count: int) -> list[dict[str, Any]]:
        """The day's total, and then the costliest users."""
        sql = f"""SELECT user_key, any_value("user") AS name, {_TOTALS} WHERE day = ? GROUP BY ROLLUP (user_key)
            ORDER BY user_key IS NOT NULL, cost DESC, seconds DESC LIMIT ?"""
        return self.query(sql, [day, count + 1])

    def day_figures(self, first: date, last: date, costliest: int) -> dict[date, dict[str, Any]]:
        """All users' totals for each day with work, over all runs, and that many of the day's costliest users."""
        values = {"first": first, "last": last, "costliest": costliest}
        return {row["day"]: row for row in self.query(script("day_figures.sql"), values)}

    def stored_messages(self, first: date, last: date, without: Sequence[str]) -> dict[date, int]:
        """How many each day had when it was last consolidated, leaving out the users with these keys."""
        sql = """SELECT day, sum(stored) FROM (
            SELECT day, arg_max(stored, "at") AS stored FROM current_commit_rows
            WHERE day BETWEEN ? AND ? AND user_key NOT IN (SELECT unnest(?::TEXT[])) GROUP BY user_key, day
        ) WHERE stored > 0 GROUP BY day"""
        return dict(self.table(sql, [first, last, without])[1])

    def last_change(self) -> int:
        """The time of its newest file, in nanoseconds."""
        return max(self._times().values(), default=0)

    def days_changed(self, since: int) -> set[date]:
        """Those with rows in files newer than that, and those whose commits a new epoch in them has replaced."""
        if not (fresh := [str(file) for file, time in self._times().items() if time > since]):
            return set()
        sql = """WITH fresh AS (
                FROM commit_rows WHERE false UNION ALL BY NAME FROM read_parquet(?, union_by_name = true)
            )
            SELECT day FROM fresh UNION SELECT day FROM commit_rows AS old
            JOIN (SELECT user_key, max(epoch) AS epoch FROM fresh GROUP BY ALL) AS new USING (user_key)
            WHERE old.epoch < new.epoch"""
        return {day for (day,) in self.table(sql, [fresh])[1]}

    def _times(self) -> dict[Path, int]:
        times = {}
        for file in (file for table in TABLES if table != "lineage_rows" for file in self._files(table)):
            with suppress(FileNotFoundError):  # compacted meanwhile
                times[file] = file.stat().st_mtime_ns
        return times

    def views(self) -> tuple[list[str], list[tuple[Any, ...]]]:
        return self.table("SELECT view_name AS view, comment FROM duckdb_views() WHERE comment IS NOT NULL")

    def query(self, sql: str, values: Values = ()) -> list[dict[str, Any]]:
        columns, rows = self.table(sql, values)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def table(self, sql: str, values: Values = ()) -> tuple[list[str], list[tuple[Any, ...]]]:
        while True:
            listed = {table: self._files(table) for table in TABLES}
            try:
                with closing(self._open(listed)) as connection:
                    if not (result := connection.execute(sql, values)):
                        raise InputError("the query is empty")
                    return [column[0] for column in result.description or ()], result.fetchall()
            except duckdb.Error as error:
                if all(file.exists() for found in listed.values() for file in found):  # else compacted meanwhile
                    raise InputError(f"the query failed: {error}") from None

    def _open(self, listed: Mapping[str, Sequence[Path]]) -> duckdb.DuckDBPyConnection:
        connection = _connect()
        for table, found in listed.items():
            if found:
                # Older files lack some columns, which the empty table supplies.
                connection.read_parquet(list(map(str, found)), union_by_name=True).create_view(f"{table}_found")
                connection.execute(f"ALTER TABLE {table} RENAME TO {table}_empty")
                connection.execute(f"CREATE VIEW {table} AS FROM {table}_empty UNION ALL BY NAME FROM {table}_found")
        for name, (function, types) in _lookups(self._home).items():
            connection.create_function(name, function, types, "TEXT", null_handling="special")  # type: ignore[call-overload]
        connection.execute(script("views.sql"))
        connection.execute("SET allowed_directories = ?", [[str(self.path)]])
        return connection.execute("SET enable_external_access = false; SET lock_configuration = true")


def _lookups(home: Home) -> dict[str, tuple[Callable[..., str | None], list[str]]]:
    """From opaque keys back to words, for as long as the user's folder has them."""

    @lru_cache(maxsize=64)
    def names(key: str) -> dict[object, Any]:
        user, found = User(home, key), dict[object, Any]()
        with suppress(UnknownUserError, sqlite3.DatabaseError), user.store() as store:  # `status` reports damage
            found.update(store.file_names().items())
            cited = store.cited_messages()
            found |= {home.opaque(key): {"conversation": chat, "id": name} for key, chat, name in cited}
            with Index(user.index, create=False) as index:
                found |= {home.opaque(key + path): path for path in index.paths()}
        return found

    @lru_cache(maxsize=65536)
    def user_id(key: str) -> str | None:
        return user.id if (user := User(home, key)).exists() else None

    return {
        "user_id": (lambda key: user_id(key), ["TEXT"]),
        "file_name": (lambda key, number: names(key).get(number), ["TEXT", "INT"]),
        "note_path": (lambda key, note: names(key).get(note), ["TEXT", "TEXT"]),
        "message_name": (lambda key, message, part: names(key).get(message, {}).get(part), ["TEXT"] * 3),
    }
