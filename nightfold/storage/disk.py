"""Writes that a crash cannot leave half done."""

import os
import uuid
from contextlib import suppress
from pathlib import Path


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
