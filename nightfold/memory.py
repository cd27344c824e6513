"""The read API. The command line, MCP and HTTP are faces on it."""

import os
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from nightfold.model import Fact, Hit
from nightfold.provenance import Provenance, explain
from nightfold.reading import Reading
from nightfold.storage.home import Home

if TYPE_CHECKING:
    from nightfold.search.searcher import Searcher


class Memory:
    """One user's memory. It is safe to keep and to share between threads, and it sees each new commit."""

    def __init__(self, user: str, home: Home | str | os.PathLike[str] | None = None) -> None:
        self.user = (home if isinstance(home, Home) else Home(home)).user(user)
        self.reading = Reading(self.user)

    @property
    def path(self) -> Path:
        """The user's git work tree."""
        return self.user.repo

    def facts(self, as_of: date | None = None, history: bool = False) -> list[Fact]:
        """What holds now, or held at the end of `as_of`. `history` adds what no longer does."""
        with self.reading.view(as_of) as view:
            return list(view.facts if history else view.current)

    def fact(self, fact_id: str) -> Fact:
        with self.reading.view() as view:
            return view.fact(fact_id)

    def why(self, fact_id: str) -> Provenance:
        """A fact's messages, the verdicts on them, and the commits and runs that recorded them."""
        with self.reading.view() as view:
            return explain(self.user, view, fact_id)

    def search(self, query: str, limit: int = 10, as_of: date | None = None, history: bool = False) -> list[Hit]:
        """Facts, digests and messages, best first; nothing when the query is unrelated to all that is stored."""
        with self.reading.view(as_of) as view:
            return self._searcher.search(view, query, limit, history)

    @cached_property
    def _searcher(self) -> "Searcher":
        from nightfold.search.searcher import Searcher

        return Searcher(self.user)

    def close(self) -> None:
        self.reading.close()
