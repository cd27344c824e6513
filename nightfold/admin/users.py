"""Changes users' own settings."""

import csv
import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypedDict, Unpack

from pydantic import ValidationError

from nightfold.errors import InputError
from nightfold.language.cleaning import clean
from nightfold.language.phrases import plain
from nightfold.redact import redact
from nightfold.settings import DateOrder, UserSettings, explain
from nightfold.storage.home import Home, User

_COLUMNS = {
    "user": "user",
    "userid": "user",
    "id": "user",
    "name": "name",
    "email": "email",
    "timezone": "timezone",
    "tz": "timezone",
}


class Changes(TypedDict, total=False):
    """What is None or left out stays as it is, but a bucket that is None is removed."""

    name: str | None
    email: str | None
    timezone: str | None
    buckets: Mapping[str, str | None] | None
    me: Sequence[str] | None
    date_order: DateOrder | None


def _changed(own: UserSettings, changes: Changes) -> UserSettings:
    plain = {name: v for name, v in changes.items() if v is not None and name not in ("timezone", "buckets")}
    values = own.model_dump() | {n: " ".join(clean(v).split()) if isinstance(v, str) else v for n, v in plain.items()}
    if (timezone := changes.get("timezone")) and timezone != own.timezone:
        values["zones"] = [*own.zones, (datetime.now(UTC), timezone)]
    buckets = {**own.buckets, **(changes.get("buckets") or {})}
    values["buckets"] = {key: redact(clean(about)) for key, about in buckets.items() if about is not None}
    try:
        return UserSettings.model_validate(values)
    except ValidationError as error:
        raise InputError(re.sub(r"zones\.\d+\.1", "timezone", explain(error))) from None


def configure(home: Home, user_id: str, **changes: Unpack[Changes]) -> UserSettings:
    """Creates the user if need be."""
    _changed(UserSettings(), changes)  # a bad value must not leave a new user behind
    user = home.user(user_id, create=True)
    with user.store() as store, store.transaction():
        before = store.settings
        store.settings = after = _changed(before, changes)
        if store.head and (before.name, before.buckets) != (after.name, after.buckets):
            store.wait([store.now().date()])
    return after


def configure_from_csv(home: Home, file: Path) -> Iterator[str | None]:
    """Yields None for each row that was applied, and the fault of each that was not. An empty cell changes nothing."""
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines(keepends=True)
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8; save it as 'CSV UTF-8'") from None
    for start, line in enumerate(lines[:20]):
        for delimiter in ",;\t":
            header = [
                _COLUMNS.get(re.sub(r"[\W_]", "", cell).lower())
                for cell in next(csv.reader([line], delimiter=delimiter), [])
            ]
            if "user" in header and len({*header} - {None}) > 1:
                return _apply(home, file, header, csv.reader(lines[start + 1 :], delimiter=delimiter), start + 1)
    raise InputError(f"{file} needs a header with `user` and any of name, email and timezone")


def _apply(home: Home, file: Path, header: list[str | None], rows: Any, offset: int) -> Iterator[str | None]:
    # A line of one cell, such as a footer or a code fence, is no row of the table.
    for row in (row for row in rows if len(row) > 1 and any(map(str.strip, row))):
        cells: dict[str, Any] = {
            column: cell.strip() or None for column, cell in zip(header, row, strict=False) if column
        }
        try:
            if any(map(str.strip, row[len(header) :])):
                raise InputError("more cells than the header has; put quotes around a name with a comma")
            configure(home, cells.pop("user", None) or "", **cells)
            yield None
        except InputError as error:
            yield f"{file}:{offset + rows.line_num}: {error}"


def matches(user: User, text: str) -> bool:
    """Whatever the case and accents."""
    wanted = plain(text.strip())
    if wanted in plain(user.id) or wanted == user.key:
        return True
    with suppress(sqlite3.DatabaseError), user.store() as store:  # `status` reports damage
        return wanted in plain(f"{store.settings.name}\n{store.settings.email}")
    return False
