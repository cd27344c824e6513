"""Reads a table or a query by day. The database counts each day's rows, so only days that changed are fetched."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from nightfold.errors import InputError
from nightfold.ingest.formats.items import Answers, Fault, Item, guarded
from nightfold.ingest.formats.native import stamp_of
from nightfold.ingest.formats.rows import BATCH, columns_used, line_of_row, plain, row_fields
from nightfold.ingest.formats.times import clock
from nightfold.ingest.sources.source import LogSource

Column = sa.ColumnElement[Any]
Select = sa.Select[*tuple[Any, ...]]
UNDATED = "None"  # the group of rows without a time


@dataclass(frozen=True)
class Group:
    """The rows of one day. Times are the column's own values, so they can be given back to the database."""

    key: str
    rows: int
    first: Any
    last: Any
    edited: Any

    @property
    def version(self) -> str:
        return f"{self.rows} {plain(self.last)} {plain(self.edited)}"


@contextmanager
def open_table(source: LogSource) -> Iterator["Table"]:
    try:
        engine = sa.create_engine(_url(source), poolclass=sa.NullPool, hide_parameters=True)
    except ImportError as error:
        remedy = "'nightfold[postgres]'" if source.scheme.startswith("postgres") else "its SQLAlchemy driver"
        raise InputError(f"the module {error.name} is missing; pip install {remedy}") from None
    except sa.exc.NoSuchModuleError:
        raise InputError(f"{source.scheme}:// is neither s3:// nor a database that SQLAlchemy knows") from None
    except InputError:
        raise
    except (sa.exc.ArgumentError, ValueError):
        raise InputError("it is not a valid URL, such as postgresql://user:password@host:5432/database") from None
    try:
        with engine.connect() as connection:  # nothing is ever committed
            yield Table(connection, source)
    except sa.exc.DataError:  # its message would hold the value
        raise InputError("the database cannot convert a value; run the query there to see which") from None
    except sa.exc.SQLAlchemyError as error:
        cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
        raise InputError(source.without_password(cause)) from None


def _url(source: LogSource) -> sa.URL:
    url = sa.make_url(source.url)
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg" if find_spec("psycopg") else "postgresql+psycopg2")
    if url.get_backend_name() == "postgresql":
        return url.update_query_dict({"connect_timeout": "30", **url.query})
    if url.get_backend_name() == "sqlite" and "uri" not in url.query and not Path(url.database or "").is_file():
        raise InputError("there is no such file")  # SQLite would make it
    return url


class Table:
    def __init__(self, connection: sa.Connection, source: LogSource) -> None:
        self._connection = connection
        if source.query:
            query = sa.text(source.query.strip().rstrip(";").replace(":", r"\:") + "\n")  # past a last comment
            self._rows: sa.FromClause = query.columns().subquery("logs")
        else:
            schema, _, name = str(source.table).rpartition(".")
            self._rows = sa.table(name, schema=schema or None)
        names = connection.execute(self._select(sa.text("*")).where(sa.false())).keys()
        used = columns_used(list(names), source.columns)
        self._fields: dict[str, Column] = {field: sa.column(name) for field, name in used.items()}
        self.names_users = "user" in used
        self._time = self._fields["date"] if "date" in used else self._fields["time"]
        self._day, self._start_of = _calendar(self._time, self._sample(self._time))
        # Messages of one moment keep the order of a serial id.
        self._order = [self._fields[name] for name in ("date", "time") if name in used]
        if "id" in used and isinstance(self._sample(self._fields["id"]), int):
            self._order.append(self._fields["id"])

    def _select(self, *columns: Any) -> Select:
        return sa.select(*columns).select_from(self._rows)

    def _sample(self, column: Column) -> Any:
        return self._connection.scalar(self._select(column).where(column.is_not(None)).limit(1))

    def groups(self, first: date, last: date) -> list[Group]:
        """In order of time."""
        edited = self._fields.get("edited", self._time)
        rows = self._select(self._day.label("day"), self._time.label("said"), edited.label("edited"))
        if self._start_of and first > date.min:
            rows = rows.where(self._time >= self._start_of(first))
        if self._start_of and last < date.max:
            rows = rows.where(self._time < self._start_of(last + timedelta(1)))
        day, said, edited = rows.subquery().c
        figures = sa.select(day, sa.func.count(), sa.func.min(said), sa.func.max(said), sa.func.max(edited))
        found = self._connection.execute(figures.group_by(day).order_by(sa.func.min(said)))
        return [Group(str(key), *rest) for key, *rest in found]

    def changed(self, groups: Sequence[Group], versions: Mapping[str, str]) -> Iterator[Column]:
        """Conditions that select what is new since those versions. Days in a row are fetched in one query."""

        def state(group: Group) -> str:
            known = versions.get(group.key)
            return "read" if known == group.version else "changed" if known or group.key == UNDATED else "new"

        for how, alike in groupby(groups, state):
            days = list(alike)
            if how == "new":
                yield self._time.between(days[0].first, days[-1].last)
            elif how == "changed":
                yield from (self._rest_of(group, versions.get(group.key, "")) for group in days)

    def _rest_of(self, group: Group, version: str) -> Column:
        """Only the day's end, if the rows before it are still as they were read; else the whole day."""
        if group.key == UNDATED:
            return self._time.is_(None)
        day = self._time.between(group.first, group.last)
        count = int(version.partition(" ")[0])
        last = self._connection.scalar(
            self._select(self._time).where(day).order_by(self._time).offset(count - 1).limit(1)
        )
        if last is not None:
            figures = self._select(sa.func.count(), sa.func.max(self._fields.get("edited", self._time)))
            rows, edited = self._connection.execute(figures.where(self._time.between(group.first, last))).one()
            if Group(group.key, rows, group.first, last, edited).version == version:
                return sa.and_(day, self._time > last)
        return day

    def items(self, where: Column, answers: Answers) -> Iterator[tuple[str, Item]]:
        """Each with its group's key. A fault names its row by id, or else by time."""
        names = [name for name in ("date", "time") if name in self._fields]
        stamps = self._select(*(self._fields[name] for name in names))
        read_time = clock(
            lambda: (stamp_of(row_fields(names, row)) for row in self._stream(stamps)), answers.date_order
        )
        labelled = [column.label(f"field_{field}") for field, column in self._fields.items()]
        for key, *row in self._stream(self._select(self._day, *labelled).where(where).order_by(*self._order)):
            fields = row_fields(self._fields, row)
            for item in guarded(None, line_of_row, fields, read_time):
                if isinstance(item, Fault):
                    item = Fault(None, f"row {fields.get('id') or stamp_of(fields)}: {item.cause}")
                yield str(key), item

    def _stream(self, query: Select) -> Iterator[Sequence[Any]]:
        with self._connection.execute(query, execution_options={"yield_per": BATCH}) as rows:
            yield from rows


def _calendar(time: Column, sample: Any) -> tuple[Column, Callable[[date], Any] | None]:
    """What groups the column by day, and its value at the start of a day where that can be told."""
    if isinstance(sample, date):
        year, month, day = (sa.cast(sa.extract(part, time), sa.Integer) for part in ("year", "month", "day"))
        return year * 10000 + month * 100 + day, lambda day: day
    if isinstance(sample, str) or sample is None:
        is_iso = re.match(r"\d{4}-\d\d-\d\d", sample or "")
        return sa.func.substr(sa.cast(time, sa.String), 1, 10), str if is_iso else None
    with suppress(TypeError):
        unit = next((1000**n for n in range(3) if sample < 10**11 * 1000**n), 1000**3)  # seconds to nanoseconds
        midnight = datetime.min.time()
        return (
            sa.cast(sa.cast(time, sa.BigInteger) // (86400 * unit), sa.Integer),
            lambda day: int(datetime.combine(day, midnight, UTC).timestamp()) * unit,
        )
    raise InputError("its time column holds neither timestamps, numbers nor text")
