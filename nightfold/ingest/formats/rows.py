"""Rows with typed columns, as databases and Parquet hold them."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from nightfold.errors import InputError
from nightfold.ingest.formats.items import Record
from nightfold.ingest.formats.native import FIELDS, fields_of, line_of, renamed
from nightfold.log import Line

BATCH = 2000  # rows fetched at once


def columns_used(columns: Collection[str], mapping: Mapping[str, str]) -> dict[str, str]:
    """The column of each native field that has one. No other column is read."""
    listed = f"its columns are {', '.join(columns)}"
    if unknown := [column for column in mapping.values() if column not in columns]:
        raise InputError(f"it has no column {unknown[0]!r}; {listed}")
    found = fields_of(renamed({column: column for column in columns}, mapping))
    used = {field: column for field, column in found.items() if field in FIELDS}
    if missing := {"role", "text", *([] if "date" in used else ["time"])} - used.keys():
        example = f"--column {min(missing)}=NAME"
        raise InputError(f"it has no column for {' or '.join(sorted(missing))}; name one, as in {example} ({listed})")
    return used


def plain(value: Any) -> Any:
    """As JSON would hold it. A column of instants keeps no offset, so they are given in UTC."""
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).isoformat()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes | memoryview):
        return bytes(value)
    return str(value) if isinstance(value, UUID | Decimal) else value


def row_fields(names: Iterable[str], row: Iterable[Any]) -> Record:
    return {name: plain(value) for name, value in zip(names, row, strict=True)}


def line_of_row(fields: Record, read_time: Callable[[Any], Any]) -> Iterator[Line]:
    if isinstance(attachments := fields.get("attachments"), str) and attachments:
        fields["attachments"] = json.loads(attachments)
    return line_of({name: value for name, value in fields.items() if value is not None or name == "text"}, read_time)
