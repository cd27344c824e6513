"""Answers a query with hits, and a request with what bears on it."""

from itertools import islice

import numpy as np

from nightfold.errors import InputError
from nightfold.model import Fact, Hit
from nightfold.query.recent import Said, recently_said
from nightfold.query.search.blas import single_threaded
from nightfold.query.search.cache import SearchCache
from nightfold.query.search.hits import hits
from nightfold.query.search.ranking import Ranking, rank
from nightfold.query.search.recent import bearing_on
from nightfold.query.search.reranker import load_reranker
from nightfold.query.view import View
from nightfold.storage.home import User

MAX_QUERY_CHARS, MAX_SEARCHED_CHARS = 100_000, 2000


class Searcher:
    """For one thread at a time, as within `Reader.view`."""

    def __init__(self, user: User) -> None:
        cache, self._models = SearchCache(user), user.home.settings.encoder
        self.search_index, self._encoder = cache.search_index, cache.encoder

    @single_threaded()
    def search(self, view: View, query: str, limit: int = 10, history: bool = False, rerank: bool = True) -> list[Hit]:
        if len(query) > MAX_QUERY_CHARS:
            raise InputError(f"a query may have up to {MAX_QUERY_CHARS:,} characters")
        if limit < 0:
            raise InputError("the limit must not be negative")
        return list(islice(hits(self.rank(view, query, limit, rerank), self.search_index(view), limit, history), limit))

    def rank(self, view: View, query: str, limit: int, rerank: bool) -> Ranking:
        return rank(_readable(query), self.search_index(view), limit, load_reranker(self._models) if rerank else None)

    @single_threaded()
    def relevant(self, view: View, query: str, limit: int = 10) -> list[Fact]:
        """Current facts that bear on a request, whether or not it mentions them."""
        search_index = self.search_index(view, digests=False)
        ranking, fact_index = rank(_readable(query), search_index, 6 * limit, for_context=True), search_index.fact_index
        order = np.argsort(-ranking.scores)
        entries = ranking.candidates.entries[order[(ranking.related & ranking.candidates.is_fact)[order]]]
        return [fact_index.facts[entry] for entry in entries if fact_index.current[entry]][:limit]

    @single_threaded()
    def relevant_recent(self, view: View, query: str) -> list[Said]:
        """The same, of what the user has said since the last run."""
        return bearing_on(_readable(query), recently_said(view), self._encoder)


def _readable(query: str) -> str:
    return " ".join(query[:MAX_SEARCHED_CHARS].encode(errors="replace").decode().split())
