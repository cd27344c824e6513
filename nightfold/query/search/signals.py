"""Measures how messages, facts and digests bear on a query: roughly for all, then closely for the most promising.

A fact or digest is judged by its own words in the place of its message, so one set of weights serves all.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nightfold.model import USER
from nightfold.query.search.cache import SearchIndex
from nightfold.query.search.periods import timeliness
from nightfold.query.search.query import Query
from nightfold.query.search.terms import Flags, Floats, Numbers, lengths, unit
from nightfold.query.search.transcript import BEFORE, OFFSETS

MESSAGE_CANDIDATES, ENTRY_CANDIDATES = 150, 15  # and more as more hits are wanted
TOPIC_ALIAS_STRENGTH = 0.75  # of a match with an alias of a fact's topic
MIN_OWN_COVERAGE = 0.15  # the share of a query that a text's own words must hold to count as a match
MAX_REPLY_DISTANCE = 3  # people send a reply as several messages, so what it answers may lie a few back
NAMED_SPEAKER_FACT_SHARE = 0.25  # of a fact's advantage that is left when a speaker's own words are asked for

# How much a message's neighbours count, from the earliest to the latest.
_PASSAGE_WEIGHTS = (0.85 ** np.abs(OFFSETS)).astype(np.float32)[:, None]
_ROUGH_WEIGHTS = np.array([0.15, 0.15, 0.25, 0.25, 0.5, 0.6, 1, 0.3, 0.2, 0.1, 0.1], np.float32)
_STATIC_WEIGHTS = np.array([0.3, 0.7, 1, 0.5, 0.3], np.float32)[:, None]


@dataclass(frozen=True)
class Candidates:
    """Messages first, then entries of the fact index."""

    places: Numbers  # in the transcript
    entries: Numbers  # in the fact index, or -1 for a message
    replies_to: Numbers  # the place of the last message before it by somebody else, if that is near
    is_message: Flags
    is_fact: Flags
    is_digest: Flags
    coverage: Floats  # the share of the query that its own words hold
    signals: dict[str, NDArray[Any]]  # docs/search.md says what each one measures


class Matches:
    """How well every message and entry holds each term of a query. A row a term."""

    def __init__(self, query: Query, search_index: SearchIndex) -> None:
        self.query, self._excluded = query, search_index.excluded
        self.transcript, self.fact_index = search_index.transcript, search_index.fact_index
        found = self.transcript.corpus.postings.match(query.meanings, query.wordings)
        places, width = self.transcript.places.take(found.documents), self.transcript.blank + 1
        self._said = _table(found.terms, places, found.strengths, (len(query.terms), width))
        self._said[:, self._excluded] = 0
        terms, places, strengths = found.terms[~found.stated], places[~found.stated], found.strengths[~found.stated]
        self._asked = np.zeros(width, np.float32)  # the share of the query that each message only asks about
        np.add.at(self._asked, places, query.weights[terms] * strengths * (strengths == self._said[terms, places]))

        found = self.fact_index.postings.match(query.meanings, query.wordings)
        strengths = np.where(found.stated, found.strengths, TOPIC_ALIAS_STRENGTH * found.strengths)
        self._indexed = _table(found.terms, found.documents, strengths, (len(query.terms), self.fact_index.size))
        self._coverage, self._fact_coverage = query.weights @ self._said, query.weights @ self._indexed
        self.best_coverage = float(max(self._coverage.max(), self._fact_coverage.max(initial=0)))

    def candidates(self, similarity: Floats, limit: int) -> Candidates:
        """`similarity` is that of each entry's meaning to the query's."""
        query, transcript, fact_index, weights = self.query, self.transcript, self.fact_index, self.query.weights
        rough = self._rough()
        messages, chosen = (
            _best(rough, MESSAGE_CANDIDATES + limit),
            self._promising(similarity, ENTRY_CANDIDATES + limit // 2),
        )
        places = np.append(messages, np.array([self._anchor(entry, rough) for entry in chosen], np.int64))
        entries = np.append(np.full(len(messages), -1), np.array(chosen, np.int64))

        own = np.concatenate(
            [self._said.take(messages, axis=1), self._indexed.take(entries[len(messages) :], axis=1)], axis=1
        )
        windows, column = transcript.windows(places), transcript.column
        around = self._said.take(windows, axis=1)  # term, offset, candidate
        earlier, speakers = around[:, BEFORE - 2 : BEFORE].max(axis=1), transcript.speaker[windows]
        replies_to = np.full(len(places), transcript.blank)
        for offset in range(BEFORE - MAX_REPLY_DISTANCE, BEFORE):
            replies_to = np.where(speakers[offset] != speakers[BEFORE], windows[offset], replies_to)

        wanted, timely = query.speakers[speakers[BEFORE]], timeliness(transcript.day[places], query.periods)
        subjects = [None] * len(messages) + [fact_index.subject(entry) for entry in chosen]
        people = [] if query.names_speaker else [subject for subject in query.subjects if subject != USER]
        wanted |= np.array([subject in query.subjects for subject in subjects], bool)
        timely[len(messages) :] = np.maximum(timely[len(messages) :], timeliness(fact_index.day[chosen], query.periods))
        coverage, passage = weights @ own, weights @ np.maximum(own, (around * _PASSAGE_WEIGHTS).max(axis=1))
        is_message, is_digest = entries < 0, entries >= len(fact_index.facts)
        is_fact = ~is_message & ~is_digest
        signals = {
            "lead_up": weights @ np.maximum(own, earlier),
            "passage": passage,
            "answers": self._asked[replies_to].clip(max=1),
            "static_cosine": self._static_cosine(windows[BEFORE - 2 : BEFORE + 3]),
            "speaker": wanted,
            "of_themselves": wanted & column["personal"][places],
            "person": np.array([subject in people for subject in subjects], bool),
            "timely": timely,
            "tells_when": column["timed"][places] & query.asks_when,
            "tells_which": column["naming"][places] & query.asks_name,
            "novelty": transcript.novelty[places],
            "recent": transcript.recency[places] * query.about_now,
            "is_question": column["asking"][places],
            "is_fact": is_fact * (NAMED_SPEAKER_FACT_SHARE if query.names_speaker else 1),
            "is_digest": is_digest,
            "is_assistant": is_message
            & (transcript.roles == "assistant")[speakers[BEFORE]]
            & (not query.asks_assistant),
            "is_small_talk": is_message & transcript.small_talk[places] & (coverage < MIN_OWN_COVERAGE),
        }
        return Candidates(places, entries, replies_to, is_message, is_fact, is_digest, coverage, signals)

    def _rough(self) -> Floats:
        """A cheap score for every message."""
        query, transcript = self.query, self.transcript
        rough: Floats = np.convolve(self._coverage, _ROUGH_WEIGHTS[::-1])[OFFSETS[-1] : -BEFORE]
        rough += 0.05
        rough *= 1 + 0.1 * transcript.length
        if query.speakers.any():
            rough *= np.where(query.speakers, np.float32(1.4), np.float32(1)).take(transcript.speaker)
        if query.periods:
            rough *= (1 + 4 * timeliness(transcript.day[transcript.sessions], query.periods)).take(transcript.session)
        rough[self._excluded] = rough[transcript.blank] = 0
        return rough

    def _promising(self, similarity: Floats, count: int) -> list[int]:
        """The entries to measure closely, with the current fact for each past one."""
        promise = self._fact_coverage + similarity
        if self.query.periods:
            promise += (promise + 0.2) * timeliness(self.fact_index.day, self.query.periods)
        chosen = [*_best(promise, count).tolist(), *self.query.linking_facts]
        successors = (self.fact_index.past[entry].successor for entry in chosen if entry in self.fact_index.past)
        return list(dict.fromkeys([*chosen, *(entry for entry in successors if entry is not None)]))

    def _anchor(self, entry: int, rough: Floats) -> int:
        """Of the messages that an entry rests on, the one that fits the query best."""
        rows, recap = self.fact_index.rows(entry), self.fact_index.recap(entry)
        if len(rows) == 1 and not recap:
            return int(self.transcript.places[rows[0]])
        places = self.transcript.places[rows]
        if recap:
            places = np.arange(places[0], places[0] + recap.digest.messages).clip(max=self.transcript.blank)
            places = places[self.transcript.session[places] == self.transcript.session[places[0]]]
        return int(places[rough[places].argmax()])

    def _static_cosine(self, windows: Numbers) -> Floats:
        """The cosine of the query with each short passage, by static vectors."""
        transcript = self.transcript
        if not transcript.blank:
            return np.zeros(windows.shape[1], np.float32)
        directions = transcript.corpus.directions.take(transcript.rows[windows.T], axis=0).astype(np.float32)
        passages = ((_STATIC_WEIGHTS * transcript.column["magnitude"][windows]).T[:, None] @ directions)[:, 0]
        found: Floats = passages @ unit(self.query.weights @ self.query.meanings) / (lengths(passages) + 1e-6)
        return found


def _table(terms: Numbers, columns: Numbers, strengths: Floats, shape: tuple[int, int]) -> Floats:
    """The strongest match of each term in each column."""
    table = np.zeros(shape, np.float32)
    np.maximum.at(table.reshape(-1), terms * shape[1] + columns, strengths)
    return table


def _best(scores: Floats, count: int) -> Numbers:
    """Where the highest scores above zero are, in no order."""
    # Selecting is slow among many equal scores, and nothing below the best of a sample can be among the best of all.
    sample = scores[:: max(1, len(scores) // (20 * count))]
    floor = max(float(np.sort(sample)[-count]), 0) if len(sample) > count else 0
    above = np.flatnonzero(scores > floor)
    if len(above) > count:
        return above[np.argpartition(scores[above], -count)[-count:]]
    return np.append(above, np.flatnonzero(scores == floor)[::-1][: count - len(above)]) if floor > 0 else above
