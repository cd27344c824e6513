"""Tells a full disk from other failures, whichever library met it."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

DISK_FULL = "the disk is full. Free some space and run the command again; what was stored before is intact"
_NO_ROOM = os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "database or disk is full"
_VAGUE = "disk I/O error", "unable to open database file"  # SQLite's words when it cannot make its side files
_LITTLE = 10_000_000  # bytes; a failed write gives back what it took


def is_disk_full(error: BaseException, folder: Path | None) -> bool:
    """Git, DuckDB and Dagster pass on the system's words, and not its error number."""
    said = "\n".join(map(str, _causes(error)))
    if any(words in said for words in _NO_ROOM):
        return True
    with suppress(OSError):
        return bool(folder and any(words in said for words in _VAGUE) and shutil.disk_usage(folder).free < _LITTLE)
    return False


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
