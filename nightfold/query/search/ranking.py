"""Scores the candidates for a query, and decides which are related to it at all."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nightfold.query.search.cache import SearchIndex
from nightfold.query.search.meaning import Meanings, chance
from nightfold.query.search.query import Query, parse
from nightfold.query.search.signals import Candidates, Matches
from nightfold.query.search.terms import Floats

COVERED = 0.7  # the share of a query that a passage must hold to be related by its words alone
MIN_PASSAGE_COVERAGE, MIN_FACT_COVERAGE = (
    0.01,
    0.15,
)  # the share that the passage of each message must hold, and each fact or digest
MIN_STATIC_COSINE = 0.1  # the static cosine that will do instead for a passage
LENIENCE = 0.1  # how much further in meaning than from a question a fact may be from a request
STANDING_OUT = 6  # candidates that gain by their meaning
SECOND_LOOK, FEW = 4, 40  # messages that are encoded when words leave doubt: the leading ones, or all of a few

# On the scale of the fitted weights, where 1 makes a hit e times as likely to be the one wanted.
MEANING = 40.0
FACT, REPORTED = 1.2, 0.3  # for a fact; less when the query names a speaker, as their own words are then at hand
DIGEST, ASSISTANT, OUTDATED, STRUCK = -1.0, -1.0, -1.0, -3.0
STOCK = -2.0  # for a message of stock phrases, found only for the company it keeps
RECOUNTS = 5.0  # for a digest, when the query is only a date


@dataclass(frozen=True)
class Ranking:
    query: Query
    candidates: Candidates
    scores: Floats
    related: NDArray[np.bool_]


def rank(text: str, search_index: SearchIndex, limit: int, *, for_context: bool = False) -> Ranking:
    """`for_context` takes any text for a request, and cares only for the order of facts."""
    fact_index, transcript, encoder = search_index.fact_index, search_index.transcript, search_index.encoder
    query = parse(text, search_index, request=for_context)
    request = query.request
    matches = Matches(query, search_index)
    # Words decide as far as they single something out. Meaning, which is costly, decides what is left.
    # A request need not mention what bears on it, so its words never settle the matter.
    settled = 0 if request else matches.best_coverage * query.precision
    only_dates = bool(query.periods) and not query.terms
    gist = Meanings([query.gist], encoder) if settled < COVERED and not only_dates else None
    indexed = np.zeros((2, fact_index.size), np.float32)
    if gist:
        indexed[:, : len(fact_index.facts)] = fact_index.meanings.compare(gist)

    found = matches.candidates(indexed[1], limit)
    said, digests = found.entries < 0, found.entries >= len(fact_index.facts)
    scores = found.scores()
    scores += np.where(said | digests, DIGEST * digests, REPORTED if query.named else FACT)
    scores += STOCK * (said & transcript.stock[found.places] & (found.coverage < MIN_FACT_COVERAGE))
    scores += ASSISTANT * (said & (transcript.roles == "assistant")[transcript.speaker[found.places]])

    touched = (
        (found.passage > MIN_PASSAGE_COVERAGE)
        | (found.signals["drift"] > MIN_STATIC_COSINE)
        | (found.signals["timely"] > 0.5)
    )
    certain = touched.any() if query.named else found.passage.max(initial=0) >= COVERED
    cosines, nearness = compared = np.zeros((2, len(said)), np.float32)
    compared[:, ~said] = indexed[:, found.entries[~said]]
    if gist and query.terms and not certain and not for_context:
        leading = [n for n in np.argsort(-scores) if said[n]][: FEW if transcript.blank <= FEW else SECOND_LOOK]
        messages = search_index.messages(found.places[leading].tolist())
        texts = {n: query.excerpt(messages[found.places[n]].text, 300) for n in leading if found.places[n] in messages}
        compared[:, list(texts)] = Meanings(list(texts.values()), encoder).compare(gist)
    bar = chance(transcript.blank) - LENIENCE * request
    # Most messages have no MiniLM vector, so only what stands out among those that do gains on them.
    usual = max(bar, np.sort(nearness)[-STANDING_OUT:][0]) if len(nearness) > STANDING_OUT and not for_context else bar
    scores += MEANING * (1 - settled) ** 2 * (nearness - usual).clip(0)

    if only_dates:
        related = found.signals["timely"] == 1
        scores += RECOUNTS * digests
    else:
        near = (nearness if request else cosines) > bar
        related = near | np.where(said, touched, found.coverage > MIN_FACT_COVERAGE)
        related &= certain or near.any()
    ranking = Ranking(query, found, scores, related)
    _put_current_first(ranking, search_index, (found.coverage >= settled * 0.7) & related)
    return ranking


def _put_current_first(ranking: Ranking, search_index: SearchIndex, fitting: NDArray[np.bool_]) -> None:
    """What finds a past fact, or the message that stated it, first finds what replaced or ended it."""
    found, scores, fact_index = ranking.candidates, ranking.scores, search_index.fact_index
    rows, retold = (
        search_index.transcript.rows[found.places],
        (found.entries < 0) | (found.entries >= len(fact_index.facts)),
    )
    number = {entry: n for n, entry in enumerate(found.entries.tolist()) if entry >= 0}
    if fact_index.struck:
        scores += STRUCK * (retold & np.array([row in fact_index.struck for row in rows.tolist()], bool))
    lowered, lifted = np.zeros(len(scores), bool), scores.copy()
    for entry, n in number.items():
        if (claim := fact_index.claims.get(entry)) and fitting[n]:
            # A message may say other things too, and keeps its rank when it is found for those.
            stating = retold & (rows[:, None] == claim.rows).any(axis=1) & (found.coverage * 0.8 <= found.coverage[n])
            stating[n] = True
            lowered |= stating
            news = (found.entries < 0) & (rows[:, None] == claim.endings).any(axis=1)
            if claim.heir in number:
                news[number[claim.heir]] = True
            lifted[news] = lifted[news].clip(scores[stating].max() + OUTDATED / 2)
            ranking.related[news] = True
    scores[:] = lifted + OUTDATED * lowered
    for bridge in ranking.query.bridges:
        scores[number[bridge]] = max(scores[number[bridge]], scores.max() - 0.01)
