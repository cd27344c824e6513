"""Answers queries with hits, leaving out those that merely repeat a better one."""

from bisect import bisect
from collections.abc import Iterator
from datetime import date
from itertools import islice
from operator import neg

import numpy as np

from nightfold.errors import InputError
from nightfold.language.stems import stem
from nightfold.model import Fact, Hit, Message
from nightfold.query.recent import Said, recently_said
from nightfold.query.search.cache import SearchCache, SearchIndex
from nightfold.query.search.ranking import Ranking, rank
from nightfold.query.search.recent import bearing_on
from nightfold.query.search.terms import terms
from nightfold.query.view import View
from nightfold.reconcile.digest import shorten
from nightfold.storage.home import User

LONGEST_QUERY, READ = 100_000, 2000  # characters that a query may have, and that are searched for
LONGEST_HIT = 1200
AS_GOOD = 0.7  # a fact's hit cites those of its messages that score within this of it; a long-held fact has hundreds


class Searcher:
    """For one thread at a time, as within `Reader.view`."""

    def __init__(self, user: User) -> None:
        cache = SearchCache(user)
        self.search_index, self._encoder = cache.search_index, cache.encoder

    def search(self, view: View, query: str, limit: int = 10, history: bool = False) -> list[Hit]:
        if len(query) > LONGEST_QUERY:
            raise InputError(f"a query may have up to {LONGEST_QUERY:,} characters")
        return list(islice(_hits(self.rank(view, query, limit), self.search_index(view), limit, history), limit))

    def relevant(self, view: View, query: str, limit: int = 10) -> list[Fact]:
        """Current facts that bear on a request, whether or not it mentions them."""
        ranking, fact_index = self.rank(view, query, 6 * limit, for_context=True), self.search_index(view).fact_index
        entries = (ranking.candidates.entries[n] for n in np.argsort(-ranking.scores) if ranking.related[n])
        return [fact_index.facts[n] for n in entries if 0 <= n < len(fact_index.facts) and fact_index.current[n]][
            :limit
        ]

    def relevant_recent(self, view: View, query: str) -> list[Said]:
        """The same, of what the user has said since the last run."""
        return bearing_on(_readable(query), recently_said(view), self._encoder)

    def rank(self, view: View, query: str, limit: int, *, for_context: bool = False) -> Ranking:
        if limit < 0:
            raise InputError("the limit must not be negative")
        return rank(_readable(query), self.search_index(view), limit, for_context=for_context)


def _readable(query: str) -> str:
    return " ".join(query[:READ].encode(errors="replace").decode().split())


def _hits(ranking: Ranking, search_index: SearchIndex, limit: int, history: bool) -> Iterator[Hit]:
    fact_index, transcript, found, query = (
        search_index.fact_index,
        search_index.transcript,
        ranking.candidates,
        ranking.query,
    )
    rounded = ranking.scores.astype(float).round(3)  # so that of equals the newest leads
    order = np.lexsort((-transcript.column["at"][found.places], -rounded))
    order = order[ranking.related[order]]
    places, entries, scores = (column[order].tolist() for column in (found.places, found.entries, rounded))
    coverage = dict(zip(found.places[found.entries < 0].tolist(), found.coverage.tolist(), strict=False))  # of messages
    given: dict[int, str] = {}  # the facts so far, by the place of their message
    texts: set[tuple[str, date]] = set()
    batch, messages = limit + 4, {}
    for n, (place, entry, score) in enumerate(zip(places, entries, scores, strict=True)):
        if n % batch == 0:
            messages = search_index.messages(places[n : n + batch])
        message, outdated = messages.get(place), int(transcript.rows[place]) in fact_index.outdated
        project = message.project if message and message.project else None
        if 0 <= entry < len(fact_index.facts):
            fact, past = fact_index.facts[entry], not fact_index.current[entry]
            if history or not past:
                given[place] = f"{given.get(place, '')} {fact.text}"
                cited = {transcript.place(source.key): source for source in fact.sources}
                fitting = places[: bisect(scores, AS_GOOD - score, key=neg)]
                sources = [cited[p] for p in dict.fromkeys([place, *fitting]) if p in cited]
                yield Hit(
                    "fact",
                    fact.text,
                    fact.since,
                    score,
                    fact.path,
                    tuple(sources),
                    fact.id,
                    fact.replaced,
                    past,
                    fact.project,
                )
        elif message and (recap := fact_index.recap(entry)):
            # A digest is worth a place when it holds more of the query than the best of its messages does.
            if not query.terms or found.coverage[order[n]] > coverage.get(place, 0) + 0.1:
                text = shorten(recap.text, LONGEST_HIT)
                yield Hit(
                    "digest",
                    text,
                    message.day,
                    score,
                    recap.path,
                    (message.source,),
                    outdated=outdated,
                    project=project,
                )
        elif message and (message.text, message.day) not in texts and not _retells(given.get(place, ""), message):
            texts.add((message.text, message.day))
            speaker = "" if message.role == "user" else f"{message.speaker or message.role.capitalize()}: "
            text = speaker + query.excerpt(message.text, LONGEST_HIT)
            yield Hit("message", text, message.day, score, None, (message.source,), outdated=outdated, project=project)


def _retells(facts: str, message: Message) -> bool:
    said = set(map(stem, terms(message.text))) if len(message.text) < 2 * len(facts) else set()
    return len(said.intersection(map(stem, terms(facts)))) > 0.75 * len(said)
