"""Rebuilds a user's index from the journal in their repo, which is all that it takes."""

import sqlite3
from collections.abc import Collection
from datetime import date
from pathlib import Path

import msgspec

from nightfold.encoder import load_encoder
from nightfold.index.projection import Projection
from nightfold.index.render import LEFT_OVER, Renderer
from nightfold.notes.layout import RepoSettings
from nightfold.storage import journal
from nightfold.storage.home import User
from nightfold.storage.index import Index, StaleIndexError
from nightfold.storage.migrations import FORMAT, require_format
from nightfold.storage.repo import Repo


def index_of(repo: Repo, commit: str, encoder: Path | None = None, foreign: Collection[str] = ()) -> Index:
    """An index in memory of the commit. Its `files` are what the journal renders to, and the commit should hold.

    For a commit of an earlier format, it has the next one write every file anew, and delete the rest unless `foreign`.
    """
    files = repo.read_all(commit, f"{journal.FOLDER}*")
    require_format(found := msgspec.json.decode(files[journal.SETTINGS])["format"], repo.path)
    index = Index(None)
    projection = Projection(index, lambda text: load_encoder(encoder).encode(text).tobytes())
    with index.transaction():
        projection.configure(msgspec.json.decode(files[journal.SETTINGS], type=RepoSettings))
        for path in sorted(path for path in files if path.startswith(journal.DAYS)):
            projection.put_day(journal.day_of(path), *journal.read(files[path]))
        projection.fold(max((revision.day for revision in repo.log(commit) if revision.day), default=date.min))
        Renderer(projection).render(projection.take_change())
        index.head = commit
        if found < FORMAT:
            paths, rendered = repo.paths(commit), set(index.paths())
            index.drop_files(rendered.difference(paths))
            index.put_files(LEFT_OVER, dict.fromkeys(set(paths) - rendered - set(foreign), ""))
            index.outdate_files(rendered)
    return index


def open_index(user: User) -> Index:
    """For whoever holds the user's lock. A damaged or stale index is dropped: it is only a cache."""
    try:
        return Index(user.index)
    except sqlite3.DatabaseError as error:
        if not isinstance(error, StaleIndexError) and error.sqlite_errorname not in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
            raise
        user.index.unlink()
        return Index(user.index)
