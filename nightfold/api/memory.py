"""The read API. The command line, MCP and HTTP are faces on it."""

import os
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from nightfold.model import Fact, Hit
from nightfold.query.context import BUDGET, RELEVANT, compose
from nightfold.query.notes import Change, Match, NoteReader, Patch
from nightfold.query.provenance import Provenance, explain
from nightfold.query.review import Doubt, review
from nightfold.query.tally import Tally, tally
from nightfold.query.todos import Todo, todos
from nightfold.query.view import Reader
from nightfold.storage.home import Home

if TYPE_CHECKING:
    from nightfold.query.search.searcher import Searcher


class Memory:
    """One user's memory. It is safe to keep and to share between threads, and it sees each new commit."""

    def __init__(self, user: str, home: Home | str | os.PathLike[str] | None = None) -> None:
        self.user = (home if isinstance(home, Home) else Home(home)).user(user)
        self.reader = Reader(self.user)

    @property
    def path(self) -> Path:
        """The user's git work tree."""
        return self.user.repo

    def facts(self, as_of: date | None = None, history: bool = False) -> list[Fact]:
        """What holds now, or held at the end of `as_of`. `history` adds what no longer does."""
        with self.reader.view(as_of) as view:
            return list(view.facts if history else view.current)

    def fact(self, fact_id: str) -> Fact:
        with self.reader.view() as view:
            return view.fact(fact_id)

    def why(self, fact_id: str) -> Provenance:
        """A fact's messages, the verdicts on them, and the commits and runs that recorded them."""
        with self.reader.view() as view:
            return explain(self.user, view, fact_id)

    def search(self, query: str, limit: int = 10, as_of: date | None = None, history: bool = False) -> list[Hit]:
        """Facts, digests and messages, best first; nothing when the query is unrelated to all that is stored."""
        with self.reader.view(as_of) as view:
            return self._searcher.search(view, query, limit, history)

    def context(self, query: str | None = None, budget: int = BUDGET, conversation: str | None = None) -> str:
        """A block for a system prompt, of at most `budget` tokens. It recaps the named or latest conversation."""
        with self.reader.view() as view:
            relevant = self._searcher.relevant(view, query, RELEVANT) if query and query.strip() else []
            return compose(view, budget, conversation, relevant)

    def todos(self, history: bool = False) -> list[Todo]:
        """Open tasks, the most pressing first. `history` adds those that were done or dropped."""
        with self.reader.view() as view:
            return todos(view, history)

    def tally(self, label: str = "", first: date | None = None, last: date | None = None) -> list[Tally]:
        """Adds measurements up, a tally for each unit. The label may name the period: "coffee in June"."""
        with self.reader.view() as view:
            return tally(view, label, first, last)

    def review(self) -> list[Doubt]:
        """Facts worth asking the user about: those that conflict, are overdue or have gone stale."""
        with self.reader.view() as view:
            return review(view)

    def buckets(self) -> dict[str, str]:
        """The user's own topics, with their descriptions."""
        with self.reader.view() as view:
            own = view.store.settings.buckets
            return {key: view.masked(about) for key, about in own.items() if not view.hidden.covers(key)}

    def notes(self, folder: str = "") -> list[str]:
        """The paths of the notes in a folder and all below it."""
        with self.reader.view() as view:
            return NoteReader(self.user, view).paths(folder)

    def read(self, path: str, commit: str | None = None) -> str:
        """A note as it is, or as it was at a commit."""
        with self.reader.view() as view:
            return NoteReader(self.user, view).read(path, commit)

    def grep(self, pattern: str, folder: str = "", limit: int = 50) -> list[Match]:
        """The lines of notes that match a regular expression, whatever their case."""
        with self.reader.view() as view:
            return NoteReader(self.user, view).grep(pattern, folder, limit)

    def history(
        self, path: str = "", limit: int = 20, day: date | None = None, commit: str | None = None
    ) -> list[Change]:
        """The commits that changed a note, a folder or anything, newest first: of one `day`, or up to a `commit`."""
        with self.reader.view() as view:
            return NoteReader(self.user, view).history(path, limit, day, commit)

    def diff(self, path: str = "", commit: str | None = None, since: str | None = None) -> list[Patch]:
        """What a commit changed, by default the last to touch `path`. With `since`, all changes after that commit."""
        with self.reader.view() as view:
            return NoteReader(self.user, view).diff(path, commit, since)

    @cached_property
    def _searcher(self) -> "Searcher":
        from nightfold.query.search.searcher import Searcher

        return Searcher(self.user)

    def close(self) -> None:
        self.reader.close()
