"""Rebuilds a user's index from the journal in their repo, which is all that it takes."""

import sqlite3
from collections import defaultdict
from datetime import date
from pathlib import Path

import msgspec

from nightfold.encoder import load_encoder
from nightfold.index.projection import Projection
from nightfold.index.render import Renderer
from nightfold.model import Sentence
from nightfold.notes.layout import RepoSettings
from nightfold.storage import journal
from nightfold.storage.home import User, require_format
from nightfold.storage.index import Index
from nightfold.storage.repo import Repo


def index_of(repo: Repo, commit: str, encoder: Path | None = None) -> Index:
    """An index in memory of the commit. Its `files` are what the journal renders to, and the commit should hold."""
    files = repo.read(commit, [path for path in repo.paths(commit) if path.startswith(journal.FOLDER)])
    require_format(msgspec.json.decode(files[journal.SETTINGS])["format"], repo.path)
    index = Index(None)
    projection = Projection(index, load_encoder(encoder))
    with index.transaction():
        projection.file_by(msgspec.json.decode(files[journal.SETTINGS], type=RepoSettings))
        projection.put_prose(msgspec.json.decode(files.get(journal.PROSE, b"[]"), type=list[Sentence]))
        for path in sorted(path for path in files if path.startswith(journal.DAYS)):
            observations, verdicts, digests = journal.read(files[path])
            projection.put_day(journal.day_of(path), observations, digests)
            links = defaultdict(list)
            for verdict in verdicts:
                links[verdict.later].append((verdict.earlier, verdict.relation))
            for observation in observations:
                projection.put_verdicts(observation, links[observation.id])
        projection.settle(max((revision.day for revision in repo.log(commit) if revision.day), default=date.min))
        Renderer(projection).publish(projection.change)
        index.set("head", commit)
    return index


def open_index(user: User) -> Index:
    """For whoever holds the user's lock. A damaged index is dropped: it is only a cache."""
    try:
        return Index(user.index)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname not in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
            raise
        user.index.unlink()
        return Index(user.index)
