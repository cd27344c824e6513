"""CSV with the native log's fields as columns."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice

from nightfold.errors import InputError
from nightfold.ingest.formats.files import LONGEST_RECORD, File
from nightfold.ingest.formats.items import Answers, Fault, Item, Record, guarded
from nightfold.ingest.formats.native import fields_of, line_of, names_of, renamed, stamp_of
from nightfold.ingest.formats.times import clock


def _fields_named(names: Iterable[str], columns: Mapping[str, str]) -> set[str]:
    return names_of(renamed({name.strip(' "'): True for name in names}, columns))


def _header(file: File, columns: Mapping[str, str]) -> tuple[int, str] | None:
    """How many lines stand above the header, and its delimiter."""
    for above, line in enumerate(file.head.replace("\r\n", "\n").replace("\r", "\n").split("\n", 30)[:30]):
        for delimiter in ",;\t|":
            names = _fields_named(line[:5000].split(delimiter), columns)
            if len(names & {"time", "date", "role", "text"}) >= 2 and not line.lstrip().startswith(("{", "[")):
                return above, delimiter
    return None


def recognises(file: File) -> bool:
    return _header(file, {}) is not None


def _rows(file: File, columns: Mapping[str, str]) -> Iterator[tuple[int, Record | Fault]]:
    if not (header := _header(file, columns)):
        raise InputError("no header row with the columns time, role and text was found")
    above, delimiter = header
    csv.field_size_limit(LONGEST_RECORD)
    rows = csv.reader(islice(file.lines(), above, None), delimiter=delimiter, skipinitialspace=True, strict=True)
    names = [name.strip() for name in next(rows)]
    if unknown := [column for column in columns.values() if column not in names]:
        raise InputError(f"the header has no column {unknown[0]!r}")
    found = _fields_named(names, columns)
    if missing := {"time", "role", "text"} - found - ({"time"} if "date" in found else set()):
        raise InputError(f"the header has no column {' or '.join(sorted(missing))}")
    if repeated := {name for name in names if name and names.count(name) > 1}:
        raise InputError(f"the header has the column {min(repeated)} twice")
    width = max(n for n, name in enumerate(names, 1) if name)
    while True:
        number = above + rows.line_num + 1
        try:
            cells = [cell.strip() for cell in next(rows)]
        except StopIteration:
            return
        except csv.Error as error:
            yield (
                number,
                Fault(number, f"a quotation mark is out of place, up to line {above + rows.line_num} ({error})"),
            )
            continue
        if any(cells[width:]):
            yield number, Fault(number, f"more cells than columns; put text that holds {delimiter!r} in quotes")
        elif any(cells) and cells != names:
            yield number, renamed(dict(zip(names, cells + [""] * width, strict=False)), columns)


def read(file: File, answers: Answers) -> Iterator[Item]:
    def convert(row: Record) -> Iterator[Item]:
        fields = {"text": ""} | fields_of(row)
        for name in fields.keys() & {"id", "user", "conversation"}:  # as spreadsheets write whole numbers
            fields[name] = re.sub(r"^(\d+)\.0$", r"\1", fields[name])
        if "attachments" in fields:
            fields["attachments"] = json.loads(fields["attachments"])
        return line_of(fields, read_time)

    read_time = clock(
        lambda: (stamp_of(fields_of(row)) for _, row in _rows(replace(file), answers.columns) if isinstance(row, dict)),
        answers.date_order,
    )
    for line, row in _rows(file, answers.columns):
        file.line = line
        yield from guarded(line, convert, row) if isinstance(row, dict) else [row]
