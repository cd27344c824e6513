"""Parquet with the native log's fields as columns, streamed by DuckDB."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from typing import Any

import duckdb
from fsspec import AbstractFileSystem

from nightfold.errors import InputError
from nightfold.ingest.formats.files import File
from nightfold.ingest.formats.items import Answers, Item, Record, guarded
from nightfold.ingest.formats.native import stamp_of
from nightfold.ingest.formats.rows import BATCH, columns_used, line_of_row, row_fields
from nightfold.ingest.formats.times import clock


class _OneFile(AbstractFileSystem):  # type: ignore[misc]
    """Gives DuckDB a file wherever it lies: on disk, in a zip or in a bucket. Its name is then no pattern."""

    protocol, cachable = "log", False

    def __init__(self, file: File, opened: ExitStack) -> None:
        super().__init__()
        self._file, self._opened = file, opened

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {"name": path, "size": self._file.size, "type": "file"}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(0, UTC)

    def _open(self, path: str, *_: Any, **__: Any) -> Any:
        return self._opened.enter_context(self._file.open())


def recognises(file: File) -> bool:
    return file.is_parquet


def _rows(file: File, answers: Answers) -> Iterator[Record]:
    # With one thread and no cache, memory holds one row group at a time.
    config: dict[str, Any] = {"autoinstall_known_extensions": False, "threads": 1, "enable_external_file_cache": False}
    try:
        with ExitStack() as opened, closing(duckdb.connect(config=config)) as connection:
            connection.register_filesystem(_OneFile(file, opened))
            table = connection.read_parquet("log://file")
            used = columns_used(table.columns, answers.columns)
            quoted = ", ".join('"{}"'.format(column.replace('"', '""')) for column in used.values())
            connection.execute(table.select(quoted).sql_query())
            while rows := connection.fetchmany(BATCH):
                yield from (row_fields(used, row) for row in rows)
    except duckdb.Error as error:
        raise InputError(f"it cannot be read as Parquet: {str(error).splitlines()[0]}") from None


def read(file: File, answers: Answers) -> Iterator[Item]:
    read_time = clock(lambda: map(stamp_of, _rows(file, answers)), answers.date_order)
    for number, fields in enumerate(_rows(file, answers), 1):
        file.line = number
        yield from guarded(number, line_of_row, fields, read_time)
