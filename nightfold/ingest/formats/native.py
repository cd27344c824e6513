"""nightfold's own log: a JSON object for each message."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from nightfold.errors import InputError
from nightfold.ingest.formats.documents import read_records, records, sample
from nightfold.ingest.formats.files import File
from nightfold.ingest.formats.items import Answers, Item, Record
from nightfold.ingest.formats.times import clock
from nightfold.log import Line

FIELDS = frozenset([*Line.model_fields, "date"])
_SYNONYMS = {
    **dict.fromkeys(("timestamp", "datetime", "createdat"), "time"),
    **dict.fromkeys(("content", "message"), "text"),
    **dict.fromkeys(("conversationid", "sessionid"), "conversation"),
    "userid": "user",
    "messageid": "id",
}
_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "developer": "system", "function": "tool"}
_validate = Line.__pydantic_validator__.validate_python


@lru_cache(1000)
def _plain(key: str) -> str:
    return re.sub(r"[\W_]", "", key).lower()


def fields_of(record: Record) -> Record:
    """Under the native names, however they are spelt. A field with no value is as good as absent."""
    if record.keys() <= FIELDS and all(record.values()):
        return record
    plain = {_plain(key): value for key, value in record.items() if value is not None and value != ""}
    return {_SYNONYMS[key]: value for key, value in plain.items() if key in _SYNONYMS} | plain


def check_mapping(columns: Mapping[str, str]) -> None:
    if unknown := columns.keys() - FIELDS:
        raise InputError(f"{min(unknown)!r} is no field of the native log; they are {', '.join(sorted(FIELDS))}")


def renamed(record: Record, columns: Mapping[str, str]) -> Record:
    """With each mapped column as its field, and in the place of whatever else could be taken for that."""
    if not columns:
        return record
    rest = fields_of({name: value for name, value in record.items() if name not in columns.values()})
    own = {name: value for name, value in rest.items() if name in FIELDS and name not in columns}
    return own | {field: record[column] for field, column in columns.items() if column in record}


def names_of(keys: Any) -> set[str]:
    return set(fields_of(dict.fromkeys(keys, True)))


def role_of(name: Any) -> Any:
    return _ROLES.get(role := name.strip().lower(), role) if isinstance(name, str) else name


def stamp_of(fields: Record) -> Any:
    """The day and the time of day may be two fields."""
    time, day = fields.get("time"), fields.get("date")
    return f"{day} {time}" if day and re.match(r"\s*\d\d?:", str(time)) else time or day


def line_of(record: Record, read_time: Callable[[Any], Any]) -> Iterator[Line]:
    fields = fields_of(record)
    if stamp := stamp_of(fields):
        fields["time"] = read_time(stamp)
    if "role" in fields:
        fields["role"] = role_of(fields["role"])
    if "attachments" in fields and isinstance(fields["attachments"], list):
        fields["attachments"] = [fields_of(item) for item in fields["attachments"]]
    for name in ("id", "user", "conversation"):
        if type(fields.get(name)) is float and fields[name].is_integer():  # as data frames write whole numbers
            fields[name] = int(fields[name])
    line = _validate(fields)
    if not (line.text or line.attachments or "text" in names_of(record)):
        raise InputError("text: Field required")
    yield line


def recognises(file: File) -> bool:
    names = (names_of(record) & {"time", "date", "role", "text", "user"} for record in sample(file))
    return any(len(found) >= 3 or {"role", "text"} <= found for found in names)


def read(file: File, answers: Answers) -> Iterator[Item]:
    def stamps() -> Iterator[Any]:
        found = (record for _, record in records(replace(file)) if isinstance(record, dict))
        return (stamp_of(fields_of(renamed(record, answers.columns))) for record in found)

    read_time = clock(stamps, answers.date_order)
    return read_records(file, lambda record: line_of(renamed(record, answers.columns), read_time))
