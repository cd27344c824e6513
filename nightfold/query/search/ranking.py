"""Scores the candidates for a query, and decides which are related to it at all."""

import tomllib
from dataclasses import dataclass
from math import log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nightfold.language.vocabulary import bundled
from nightfold.query.search.cache import SearchIndex
from nightfold.query.search.meaning import REQUEST_MARGIN, Comparison, Meanings, chance_cosine
from nightfold.query.search.outdated import put_current_first
from nightfold.query.search.passages import Passages
from nightfold.query.search.query import Query, parse
from nightfold.query.search.reranker import Reranker
from nightfold.query.search.signals import MIN_OWN_COVERAGE, Candidates, Matches
from nightfold.query.search.terms import Flags, Floats

# A table for "fast" and one for "reranked". A score that is higher by 1 makes a hit e times as likely to be wanted.
WEIGHTS: dict[str, dict[str, float]] = tomllib.loads(bundled("ranking.toml"))
DIGEST_OF_THE_DAY = 5.0  # added to a digest's score when the query is only a date
SHORTLIST_SIMILARITY, SHORTLIST_ASSISTANT = 12.0, -3.0  # added to the fast weights in choosing what the reranker reads
SPEAKER_SIMILARITY_SHARE = 0.3  # of its weight, when a query names a speaker: all that they said is somewhat similar
ONE_WORD_SIMILARITY_SHARE = 2.0  # the reranker makes little of a single word

MIN_RERANKED_LIMIT = 100  # so that the first hits do not depend on how many are asked for
MAX_STANDING_OUT = 6  # candidates whose fast score gains by their meaning
MAX_NEIGHBOUR_DISTANCE = 2  # messages
LOWEST_LOGIT = -12.5

# Messages have no stored vectors, so the leading ones are encoded. A reader keeps the vectors, which is why all of a
# small memory is affordable.
ENCODER_TOKENS, SMALL_MEMORY_ENCODER_TOKENS, MAX_SMALL_MEMORY = 600, 4000, 300
FAST_ENCODED, MAX_TINY_MEMORY = 4, 40  # without the reranker: this many messages, or all of a tiny memory

MIN_CONCLUSIVE_COVERAGE = 0.7  # a passage that holds this much of a query is related by its words alone
MIN_PASSAGE_COVERAGE, MIN_STATIC_COSINE, MIN_TIMELINESS = 0.01, 0.1, 0.5  # a message that is returned has one of these
MIN_EVIDENCE, MAX_EVIDENCE_GAP = 3.0, 4.0  # see `_related_by_models`

Signals = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Ranking:
    query: Query
    candidates: Candidates
    signals: Signals
    scores: Floats
    related: Flags


def rank(
    text: str, search_index: SearchIndex, limit: int, reranker: Reranker | None = None, *, for_context: bool = False
) -> Ranking:
    """`for_context` takes any text for a request, and cares only for the order of facts."""
    query = parse(text, search_index, request=for_context)
    matches, fact_index, size = Matches(query, search_index), search_index.fact_index, search_index.transcript.blank
    only_dates = bool(query.periods) and not query.terms
    reranker = reranker if query.meanings.any() else None  # it reads English, not numbers or other scripts

    # Words decide as far as they single something out, and meaning decides the rest. A request need not mention what
    # bears on it, so its words never decide.
    decided = 0 if query.request else matches.best_coverage * query.precision
    needs_meaning = reranker or (decided < MIN_CONCLUSIVE_COVERAGE and not only_dates)
    meaning = Meanings.of([query.without_speakers], search_index.encoder) if needs_meaning else None
    of_entries = np.zeros((2, fact_index.size), np.float32)
    if meaning:
        of_entries[:, : len(fact_index.facts)] = fact_index.meanings.compare(meaning)

    candidates = matches.candidates(
        Comparison(*of_entries).similarity, max(limit, MIN_RERANKED_LIMIT) if reranker else limit
    )
    signals, passages = dict(candidates.signals), Passages(query, candidates, search_index)
    touched = (signals["passage"] > MIN_PASSAGE_COVERAGE) | (signals["static_cosine"] > MIN_STATIC_COSINE)
    touched |= signals["timely"] > MIN_TIMELINESS
    conclusive = touched.any() if query.names_speaker else signals["passage"].max(initial=0) >= MIN_CONCLUSIVE_COVERAGE

    compared, has_vector = np.zeros((2, len(touched)), np.float32), candidates.is_fact.copy()
    compared[:, has_vector] = of_entries[:, candidates.entries[has_vector]]
    if meaning and query.terms and not for_context and (reranker or not conclusive):
        messages = _best_first(_score(signals, "fast"), candidates.is_message)
        messages = messages if reranker or size <= MAX_TINY_MEMORY else messages[:FAST_ENCODED]
        texts = passages.to_encode(
            messages, SMALL_MEMORY_ENCODER_TOKENS if size <= MAX_SMALL_MEMORY else ENCODER_TOKENS
        )
        compared[:, list(texts)] = Meanings.of(texts.values(), search_index.encoder).compare(meaning)
        has_vector[list(texts)] = True
    cosine, similarity = compared

    # Most messages have no vector, so only what stands out among those that do gains on them.
    chance = usual = chance_cosine(size) - (REQUEST_MARGIN if query.request else 0)
    if len(similarity) > MAX_STANDING_OUT and not for_context:
        usual = max(chance, np.sort(similarity)[-MAX_STANDING_OUT])
    signals["stands_out"] = (1 - decided) ** 2 * (similarity - usual).clip(0)
    scores = _score(signals, "fast")

    if only_dates:
        related = signals["timely"] == 1
        scores[candidates.is_digest] += DIGEST_OF_THE_DAY
    else:
        near = (similarity if query.request else cosine) > chance
        fitting = near | np.where(candidates.is_message, touched, candidates.coverage > MIN_OWN_COVERAGE)
        related = fitting & (conclusive or near.any())
        if reranker and has_vector.any():
            similarity = np.where(has_vector, similarity, np.quantile(similarity[has_vector], 0.25))
            promise = scores + SHORTLIST_SIMILARITY * similarity + SHORTLIST_ASSISTANT * signals["is_assistant"]
            logits = passages.rerank(_best_first(promise, ~candidates.is_digest), reranker)
            signals |= _reranker_signals(logits, candidates, search_index)
            signals |= _weighed_by_query(query, decided, scores, candidates.coverage, similarity)
            scores = _score(signals, "reranked")
            related |= _related_by_models(query, signals, similarity, fitting, size)
    put_current_first(scores, related, query, candidates, decided, search_index)
    return Ranking(query, candidates, signals, scores, related)


def _score(signals: Signals, table: str) -> Floats:
    """By those of the table's signals that have been measured."""
    weights = {name: weight for name, weight in WEIGHTS[table].items() if name in signals}
    scores: Floats = np.fromiter(weights.values(), np.float32) @ np.array([*map(signals.get, weights)], np.float32)
    return scores


def _best_first(scores: Floats, among: Flags) -> list[int]:
    order = np.argsort(-scores, kind="stable")
    return list(order[among[order]].tolist())


def _reranker_signals(logits: dict[int, float], candidates: Candidates, search_index: SearchIndex) -> Signals:
    """A candidate that the reranker did not read counts as the worst of those that it did."""
    read = list(logits)
    # The model was trained on web passages and gives most chat a low logit, so small differences there count most.
    found = np.log(np.array(list(logits.values()), np.float32).clip(LOWEST_LOGIT + 1) - LOWEST_LOGIT)
    worst = found.min() if read else 0
    own = np.full(len(candidates.places), worst, np.float32)
    own[read] = found

    sessions = search_index.transcript.session[candidates.places]
    in_session, distance = sessions[:, None] == sessions[read], candidates.places[:, None] - candidates.places[read]
    replied_to = candidates.replies_to[:, None] == candidates.places[read]

    def best(among: Flags) -> Floats:
        return np.array(np.where(in_session & among, found, worst).max(axis=1, initial=worst))

    return {
        "reranker": own,
        "reranker_nearby": best(np.abs(distance) <= MAX_NEIGHBOUR_DISTANCE),
        "reranker_session": best(in_session),
        "reranker_question": best(replied_to & candidates.signals["is_question"][read]),
    }


def _weighed_by_query(query: Query, decided: float, fast: Floats, coverage: Floats, similarity: Floats) -> Signals:
    """The fast weights were fitted to questions that name a speaker, and are trusted for those alone."""
    share = (
        SPEAKER_SIMILARITY_SHARE if query.names_speaker else ONE_WORD_SIMILARITY_SHARE if len(query.terms) == 1 else 1
    )
    return {
        "fast_score": fast * query.names_speaker,
        "exact": decided * coverage,
        "similarity": (1 - decided) * similarity * share,
    }


def _related_by_models(query: Query, signals: Signals, similarity: Floats, fitting: Flags, size: int) -> Flags:
    """Signs that are each too weak may add up to a query that memory has something on. Its best candidates then count.

    The factors were chosen on the related and unrelated queries of benchmarks/ranking.py.
    """
    reranker, similarity, passage = 2 * signals["reranker"], 9 * similarity, 3 * signals["passage"]
    by_chance = 0.85 * log(max(size, 150))  # in a smaller memory, `chance_cosine` is lenient enough
    # A question about the user is seldom beyond a memory of some size, so there it gets the benefit of the doubt.
    personal = (2 if size > MAX_TINY_MEMORY else 1) if query.about_user else 0
    total = reranker.max() + similarity.max() + passage.max() + personal - by_chance
    own = reranker + similarity
    found: Flags = (fitting | (own >= own.max() - MAX_EVIDENCE_GAP)) & (total > MIN_EVIDENCE)
    return found
