"""Turns a ranking into hits, leaving out those that merely repeat a better one."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial
from operator import neg

import numpy as np

from nightfold.language.sentences import shorten
from nightfold.language.stems import stem
from nightfold.model import Fact, Hit, Message, Source
from nightfold.query.search.cache import SearchIndex
from nightfold.query.search.ranking import Ranking
from nightfold.query.search.terms import terms
from nightfold.query.search.transcript import Transcript

MAX_HIT_CHARS = 1200
MAX_SOURCE_GAP = 0.7  # a fact's hit cites its messages that score within this of it; a long-held fact has hundreds
MIN_DIGEST_GAIN = 0.1  # how much more of the query a digest must hold than the best of its messages
MIN_REPEATED_SHARE = 0.75  # of a message's terms that its facts hold, for it to add nothing to them


def hits(ranking: Ranking, search_index: SearchIndex, limit: int, history: bool) -> Iterator[Hit]:
    """Best first. Messages are read for about `limit` hits at a time."""
    fact_index, transcript = search_index.fact_index, search_index.transcript
    candidates, query = ranking.candidates, ranking.query
    rounded = ranking.scores.astype(float).round(3)  # so that of equals the newest leads
    order = np.lexsort((-transcript.column["at"][candidates.places], -rounded))
    order = order[ranking.related[order]]
    places, entries, scores = (column[order].tolist() for column in (candidates.places, candidates.entries, rounded))
    of_messages = (column[candidates.is_message].tolist() for column in (candidates.places, candidates.coverage))
    message_coverage = dict(zip(*of_messages, strict=True))
    facts_given: dict[int, str] = {}  # their texts, by the place of their message
    messages_given: set[tuple[str, date]] = set()
    batch, messages = limit + 4, {}
    for n, (place, entry, score) in enumerate(zip(places, entries, scores, strict=True)):
        if n % batch == 0:
            messages = search_index.messages(places[n : n + batch])
        if fact := fact_index.fact(entry):
            past = not fact_index.current[entry]
            if history or not past:
                facts_given[place] = f"{facts_given.get(place, '')} {fact.text}"
                sources = _sources(
                    fact, [place, *places[: bisect(scores, MAX_SOURCE_GAP - score, key=neg)]], transcript
                )
                yield Hit(
                    "fact", fact.text, fact.since, score, fact.path, sources, fact.id, fact.replaced, past, fact.project
                )
            continue
        if not (message := messages.get(place)):
            continue
        row, project = int(transcript.rows[place]), message.project or None
        past_claims = tuple(dict.fromkeys(fact_index.past_claims.get(row, ())))
        said = partial(Hit, day=message.day, score=score, sources=(message.source,), project=project)
        said = partial(said, outdated=row in fact_index.outdated, past_claims=past_claims)
        if recap := fact_index.recap(entry):
            if not query.terms or candidates.coverage[order[n]] > message_coverage.get(place, 0) + MIN_DIGEST_GAIN:
                text = shorten(recap.text, MAX_HIT_CHARS)
                yield said("digest", text, path=recap.path)
        elif (message.text, message.day) not in messages_given and not _repeats(message, facts_given.get(place, "")):
            messages_given.add((message.text, message.day))
            speaker = "" if message.role == "user" else f"{message.speaker or message.role.capitalize()}: "
            text = speaker + query.excerpt(message.text, MAX_HIT_CHARS)
            yield said("message", text, path=None)


def _sources(fact: Fact, places: Sequence[int], transcript: Transcript) -> tuple[Source, ...]:
    """Those of the fact's sources that are at these places, in their order."""
    cited = {transcript.place(source.key): source for source in fact.sources}
    return tuple(cited[place] for place in dict.fromkeys(places) if place in cited)


def _repeats(message: Message, facts: str) -> bool:
    said = set(map(stem, terms(message.text))) if len(message.text) < 2 * len(facts) else set()
    return len(said.intersection(map(stem, terms(facts)))) > MIN_REPEATED_SHARE * len(said)
