"""JSON of any size, read a record at a time: JSON Lines, or the items of one document."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec
from pydantic_core import from_json

from nightfold.errors import InputError
from nightfold.ingest.formats.files import LONGEST_RECORD, File
from nightfold.ingest.formats.items import UNFINISHED, Convert, Fault, Item, Record, guarded

TOO_DEEP = "the JSON is nested too deeply; up to 200 levels are read"
_CHUNK = 1 << 20
_FEW = 10  # records
_DOCUMENT = re.compile(r"\s*(?:\[\s*(?:[{\[\]]|null)|\{(?:[^\n]*(?:,\r?\n[ \t]|[\[{]\r?\n)|\s*\n))")
_WRAPPED = re.compile(r'\s*\{\s*"conversations"\s*:\s*\[')
_SPACE = re.compile(r"[\s,:]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_decoder = json.JSONDecoder(strict=False)


def is_lines(file: File) -> bool:
    return _is_lines(file.head)


@lru_cache(1)
def _is_lines(head: str) -> bool:
    return not (_DOCUMENT.match(head) or _WRAPPED.match(head))


def sample(file: File) -> list[Record]:
    """The first records, of which the last may be cut short."""
    return _sample(file.head)


def sample_more(file: File) -> bool:
    """Whether the sample could be made longer. It is, where a few long records fill it."""
    return file.head.lstrip().startswith(("{", "[")) and len(sample(file)) < _FEW and file.widen_head()


@lru_cache(1)
def _sample(head: str) -> list[Record]:
    head = _ESCAPED_SURROGATE.sub(r"\\u00", head)
    if _is_lines(head):
        found = [_partial(line) for line in head.split("\n", 200)[:200]]
    else:
        # A fault further on must not hide the format, whose reader will name it.
        value = next(filter(None, (_partial(head[: len(head) >> n]) for n in range(12))), None)
        value = value.get("conversations") if value and _WRAPPED.match(head) else value
        found = value[:200] if isinstance(value, list) else [value]
    return [record for record in found if isinstance(record, dict)]


def _partial(text: str) -> Any:
    with suppress(ValueError):
        return from_json(text, allow_partial=True)
    return None


def read_records(file: File, convert: Convert) -> Iterator[Item]:
    """What `convert` makes of each record. One that is broken becomes a fault, and the rest are read."""
    for line, record in records(file):
        file.line = line
        if isinstance(record, dict):
            yield from guarded(line, convert, record)
        else:
            yield record


def records(file: File) -> Iterator[tuple[int, Any]]:
    """Each record with its line, or a fault or skip in its place."""
    if is_lines(file):
        yield from _lines(file)
        return
    with Cursor(file) as cursor:
        if _WRAPPED.match(file.head):
            next(cursor.members())
            yield from cursor.records()
            return
        while cursor.peek():
            yield from cursor.records()


def first_fault(file: File) -> Fault | None:
    return next((record for _, record in islice(records(file), 200) if isinstance(record, Fault)), None)


def _lines(file: File) -> Iterator[tuple[int, Any]]:
    file.position = number = 0
    with file.open() as stream:
        while line := stream.readline(LONGEST_RECORD):
            number += 1
            if len(line) == LONGEST_RECORD:
                raise InputError(f"line {number} is longer than {LONGEST_RECORD:,} bytes")
            record = None if line.isspace() else parse(line, number)
            if isinstance(record, Fault) and not line.endswith(b"\n") and _is_cut_short(line):
                yield number, UNFINISHED
                return
            file.position += len(line)
            if record is not None:
                yield number, record


def parse(line: bytes, where: int) -> Record | Fault | None:
    try:
        try:
            return _object(msgspec.json.decode(line), where)
        except ValueError:  # the standard library is slower, but takes NaN and half an emoji, as loggers write them
            text = line.decode("utf-8-sig").strip()
            return _object(_whole(_decoder.decode(text)), where) if text else None
    except UnicodeError:
        return Fault(where, "not UTF-8; save the file as UTF-8")
    except RecursionError:
        return Fault(where, TOO_DEEP)
    except ValueError as error:
        return Fault(where, f"not valid JSON ({_reason(error)})")


def _reason(error: ValueError) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg.removesuffix(' at')} at column {error.colno}"
    return "a number is too long"


def _object(value: Any, where: int) -> Record | Fault:
    return value if isinstance(value, dict) else Fault(where, "not a JSON object")


def _whole(value: Any) -> Any:
    """Without the halves of characters that are left where a program cut a text short."""
    text = json.dumps(value, ensure_ascii=False)
    return json.loads(_SURROGATE.sub("", text)) if _SURROGATE.search(text) else value


def _is_cut_short(line: bytes) -> bool:
    text = line.decode("utf-8-sig", errors="ignore")
    try:
        _decoder.decode(text)
    except (ValueError, RecursionError) as error:
        return text.lstrip().startswith("{") and _ran_out(error)
    return False


def _ran_out(error: Exception) -> bool:
    """Whether more text could mend it. An error inside `false` or an escape points a few characters back."""
    return isinstance(error, json.JSONDecodeError) and (
        error.msg.startswith("Unterminated") or error.pos > len(error.doc) - 7
    )


class Cursor:
    """Steps into a document's arrays and objects, and hands whole values to the standard decoder.

    An event parser would do without this class, but could bound neither the size nor the depth of a value.
    """

    def __init__(self, file: File) -> None:
        self._file, self._opened = file, ExitStack()
        self._stream = self._opened.enter_context(file.text())
        self._text, self._at, self.line = "", 0, 1

    def __enter__(self) -> "Cursor":
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def _fill(self) -> bool:
        rest = self._text[self._at :]
        if len(rest) >= LONGEST_RECORD:
            raise InputError(f"the record at line {self.line} is longer than {LONGEST_RECORD:,} characters")
        self._text = ""
        more = self._stream.read(min(max(_CHUNK, len(rest)), LONGEST_RECORD - len(rest)))
        self._text, self._at = rest + more, 0
        self._file.position += len(more)
        return bool(more)

    def _move(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to

    def peek(self) -> str:
        """The next character that is no separator; nothing at the end of the file."""
        while True:
            self._move(space.end() if (space := _SPACE.match(self._text, self._at)) else self._at)
            if self._at < len(self._text) or not self._fill():
                return self._text[self._at : self._at + 1]

    def value(self) -> Any:
        self.peek()
        if len(self._text) - self._at < 100:  # a number that the buffer's end cuts would still decode
            self._fill()
        while True:
            try:
                value, end = _decoder.raw_decode(self._text, self._at)
            except RecursionError:
                raise InputError(f"line {self.line}: {TOO_DEEP}") from None
            except ValueError as error:
                if not _ran_out(error):
                    self._move(getattr(error, "pos", self._at))
                    raise InputError(f"line {self.line} is not valid JSON, so the rest was not read") from None
                if not self._fill():
                    raise InputError("the JSON ends too early; is the download whole?") from None
                continue
            escaped = _ESCAPED_SURROGATE.search(self._text, self._at, end)
            self._move(end)
            return _whole(value) if escaped else value

    def items(self) -> Iterator[None]:
        """Stops before each item of the array at hand. The caller reads it."""
        closer = {"[": "]", "{": "}"}.get(self.peek())
        if not closer:
            self.value()
            return
        self._at += 1
        while self.peek() != closer:
            yield
        self._at += 1

    def members(self) -> Iterator[str]:
        """Stops before each value of the object at hand. The caller reads it."""
        return (self.value() for _ in self.items())

    def records(self) -> Iterator[tuple[int, Record | Fault]]:
        """The objects of the array at hand, or the one object at hand."""
        for _ in self.items() if self.peek() == "[" else [None]:
            where = self.line
            yield where, _object(self.value(), where)
