"""Tells the failures that are a user's or an operator's to act on from bugs."""

import sqlite3
from pathlib import Path

from nightfold.errors import NightfoldError
from nightfold.storage.space import DISK_FULL, is_disk_full


def cause_of(error: Exception, home: Path | None) -> str | None:
    """In a line. None for a bug."""
    if is_disk_full(error, home):
        return DISK_FULL
    if isinstance(error, NightfoldError | OSError | sqlite3.OperationalError):
        return str(error) or type(error).__name__
    if isinstance(error, UnicodeEncodeError):
        return f"an argument is not valid text here: {error}"
    if isinstance(error, sqlite3.DatabaseError) or type(error).__module__ == "git.exc":  # slow to import
        return f"{error}; `nightfold doctor` names what is damaged"
    return None
