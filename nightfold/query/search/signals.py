"""Measures how messages, facts and digests bear on a query: roughly for all, then closely for the most promising.

A fact or digest is judged by its own words in the place of its message, so one set of weights serves all.
"""

import tomllib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nightfold.language.vocabulary import bundled
from nightfold.query.search.cache import SearchIndex
from nightfold.query.search.periods import timeliness
from nightfold.query.search.query import Query
from nightfold.query.search.terms import Floats, Numbers, lengths, unit
from nightfold.query.search.transcript import BEFORE, OFFSETS

WEIGHTS: dict[str, float] = tomllib.loads(bundled("ranking.toml"))
MESSAGES, ENTRIES = 150, 15  # that are measured closely, and more as more hits are wanted
LOOSE = 0.75  # the strength of a match with an alias of a fact's topic

# How much a message's neighbours count, from the earliest to the latest.
_FADING = (0.85 ** np.abs(OFFSETS)).astype(np.float32)[:, None]
_SPREAD = np.array([0.15, 0.15, 0.25, 0.25, 0.5, 0.6, 1, 0.3, 0.2, 0.1, 0.1], np.float32)
_BLEND = np.array([0.3, 0.7, 1, 0.5, 0.3], np.float32)[:, None]


@dataclass(frozen=True)
class Candidates:
    """Messages first, then entries of the fact index."""

    places: Numbers  # in the transcript
    entries: Numbers  # in the fact index, or -1 for a message
    coverage: Floats  # the share of the query that its own words hold
    passage: Floats  # the same, with the messages around it
    signals: dict[str, NDArray[Any]]

    def scores(self) -> Floats:
        table = np.array([self.signals[name] for name in WEIGHTS], np.float32)
        found: Floats = np.fromiter(WEIGHTS.values(), np.float32) @ table
        return found


class Matches:
    """How well every message and entry holds each term of a query. A row a term."""

    def __init__(self, query: Query, search_index: SearchIndex) -> None:
        self.query, self.transcript, self.fact_index, self._unseen = (
            query,
            search_index.transcript,
            search_index.fact_index,
            search_index.unseen,
        )
        found = self.transcript.corpus.postings.match(query.meanings, query.wordings)
        places, width = self.transcript.places.take(found.documents), self.transcript.blank + 1
        self._said = _table(found.terms, places, found.strengths, (len(query.terms), width))
        self._said[:, self._unseen] = 0
        terms, places, strengths = found.terms[~found.stated], places[~found.stated], found.strengths[~found.stated]
        self._asked = np.zeros(width, np.float32)  # the share of the query that each message only asks about
        np.add.at(self._asked, places, query.weights[terms] * strengths * (strengths == self._said[terms, places]))

        found = self.fact_index.postings.match(query.meanings, query.wordings)
        strengths = np.where(found.stated, found.strengths, LOOSE * found.strengths)
        self._indexed = _table(found.terms, found.documents, strengths, (len(query.terms), self.fact_index.size))
        self._coverage, self._fact_coverage = query.weights @ self._said, query.weights @ self._indexed
        self.best_coverage = float(max(self._coverage.max(), self._fact_coverage.max(initial=0)))

    def candidates(self, nearness: Floats, limit: int) -> Candidates:
        """`nearness` is that of each entry's meaning to the query's."""
        query, transcript, fact_index, weights = self.query, self.transcript, self.fact_index, self.query.weights
        rough = self._rough()
        messages, chosen = _best(rough, MESSAGES + limit), self._promising(nearness, ENTRIES + limit // 2)
        places = np.append(messages, np.array([self._anchor(entry, rough) for entry in chosen], np.int64))
        entries = np.append(np.full(len(messages), -1), np.array(chosen, np.int64))

        own = np.concatenate(
            [self._said.take(messages, axis=1), self._indexed.take(entries[len(messages) :], axis=1)], axis=1
        )
        windows, column = transcript.windows(places), transcript.column
        around = self._said.take(windows, axis=1)  # term, offset, candidate
        earlier, speakers = around[:, BEFORE - 2 : BEFORE].max(axis=1), transcript.speaker[windows]
        # People send a reply as several messages, so what it answers may lie a few back.
        answered = np.full(len(places), transcript.blank)
        for offset in range(BEFORE - 3, BEFORE):
            answered = np.where(speakers[offset] != speakers[BEFORE], windows[offset], answered)

        wanted, timely = query.speakers[speakers[BEFORE]], timeliness(transcript.day[places], query.periods)
        wanted[len(messages) :] |= np.array([fact_index.subjects[entry] in query.subjects for entry in chosen], bool)
        timely[len(messages) :] = np.maximum(timely[len(messages) :], timeliness(fact_index.day[chosen], query.periods))
        coverage, passage = weights @ own, weights @ np.maximum(own, (around * _FADING).max(axis=1))
        in_session = np.maximum.reduceat(self._coverage, transcript.sessions)[transcript.session[places]]
        signals = {
            "lead_up": weights @ np.maximum(own, earlier),
            "passage": passage,
            "session": np.maximum(in_session, coverage),
            "brings_up": weights @ (own - earlier).clip(0),
            "answers": self._asked[answered].clip(max=1),
            "drift": self._drift(windows[BEFORE - 2 : BEFORE + 3]),
            "speaker": wanted,
            "of_themselves": wanted & column["personal"][places],
            "timely": timely,
            "tells_when": column["timed"][places] & query.when,
            "dated": column["timed"][places] & bool(query.periods),
            "tells_which": column["naming"][places] & query.which,
            "novelty": transcript.novelty[places],
            "length": transcript.length[places],
            "asking": column["asking"][places],
        }
        return Candidates(places, entries, coverage, passage, signals)

    def _rough(self) -> Floats:
        query, transcript = self.query, self.transcript
        rough: Floats = np.convolve(self._coverage, _SPREAD[::-1])[OFFSETS[-1] : -BEFORE]
        rough += 0.05
        rough *= 1 + 0.1 * transcript.length
        if query.speakers.any():
            rough *= np.where(query.speakers, np.float32(1.4), np.float32(1)).take(transcript.speaker)
        if query.periods:
            rough *= (1 + 4 * timeliness(transcript.day[transcript.sessions], query.periods)).take(transcript.session)
        rough[self._unseen] = rough[transcript.blank] = 0
        return rough

    def _promising(self, nearness: Floats, count: int) -> list[int]:
        """With the current fact for each past one."""
        promise = self._fact_coverage + nearness
        if self.query.periods:
            promise += (promise + 0.2) * timeliness(self.fact_index.day, self.query.periods)
        chosen = [*_best(promise, count).tolist(), *self.query.bridges]
        heirs = (self.fact_index.claims[entry].heir for entry in chosen if entry in self.fact_index.claims)
        return list(dict.fromkeys([*chosen, *(heir for heir in heirs if heir is not None)]))

    def _anchor(self, entry: int, rough: Floats) -> int:
        """Of the messages that an entry rests on, the one that fits the query best."""
        rows, recap = self.fact_index.rows[entry], self.fact_index.recap(entry)
        if len(rows) == 1 and not recap:
            return int(self.transcript.places[rows[0]])
        places = self.transcript.places[rows]
        if recap:
            places = np.arange(places[0], places[0] + recap.digest.messages).clip(max=self.transcript.blank)
            places = places[self.transcript.session[places] == self.transcript.session[places[0]]]
        return int(places[rough[places].argmax()])

    def _drift(self, windows: Numbers) -> Floats:
        """The cosine of the query with each short passage, by static vectors."""
        transcript = self.transcript
        if not transcript.blank:
            return np.zeros(windows.shape[1], np.float32)
        directions = transcript.corpus.directions.take(transcript.rows[windows.T], axis=0).astype(np.float32)
        passages = ((_BLEND * transcript.column["magnitude"][windows]).T[:, None] @ directions)[:, 0]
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
    return np.append(above, np.flatnonzero(scores == floor)[::-1][: (count - len(above)) * (floor > 0)])
