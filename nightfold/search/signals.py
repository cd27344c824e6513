"""Measures how messages, facts and digests bear on a query.

A fact or digest is judged by its own words, in the place of the message that it rests on, so one set of weights serves all.
"""

import tomllib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nightfold.search.query import Query
from nightfold.search.shelf import Shelf
from nightfold.search.terms import Floats, Numbers, unit
from nightfold.search.transcript import BEFORE, OFFSETS, Transcript
from nightfold.vocabulary import bundled

WEIGHTS: dict[str, float] = tomllib.loads(bundled("ranking.toml"))
MESSAGES, ENTRIES = 120, 24  # that get past the rough ranking, unless more hits are wanted
LOOSE = 0.6  # the strength of a match with an alias of a fact's topic
TOLD_WITHIN = 12  # days after which something that happened has mostly been told

_FADING = (0.85 ** np.abs(OFFSETS)).astype(np.float32)[:, None]
_CLOSE = slice(BEFORE - 2, BEFORE + 3)
_BLEND = np.array([0.3, 0.7, 1, 0.5, 0.3], np.float32)[:, None]
_SPREAD = np.array([0.15, 0.25, 1, 0.5, 0.35], np.float32)


@dataclass(frozen=True)
class Candidates:
    """Messages first, then entries of the shelf."""

    places: Numbers  # in the transcript
    entries: Numbers  # on the shelf, or -1 for a message
    coverage: Floats  # the share of the query that its own words hold
    passage: Floats  # the same, with the messages around it
    signals: dict[str, NDArray[np.generic]]

    @property
    def scores(self) -> Floats:
        found: Floats = np.fromiter(WEIGHTS.values(), np.float32) @ np.array(
            [self.signals[name] for name in WEIGHTS], np.float32
        )
        return found


def best(scores: Floats, count: int) -> Numbers:
    """Where the highest scores above zero are, in no order."""
    found = np.flatnonzero(scores > 0)
    return found if len(found) <= count else found[np.argpartition(scores[found], -count)[-count:]]


def timeliness(days: Numbers, periods: list[tuple[int, int]]) -> Floats:
    """1 within a period. It falls slowly after it, as things are told later, and quickly before."""
    found = np.zeros(days.shape, np.float32)
    for first, last in periods:
        away = np.maximum((first - days) * 2, days - last).clip(0).astype(np.float32)
        found = np.maximum(found, np.exp(away / -TOLD_WITHIN))
    return found


def measure(
    query: Query, transcript: Transcript, shelf: Shelf, unseen: Numbers, nearness: Floats, limit: int
) -> Candidates:
    """`unseen` are the places of messages that must play no part. `nearness` is of each entry's meaning to the query's."""
    postings, weights = transcript.corpus.postings, query.weights
    held, asked = postings.match(
        postings.alike(query.meanings, query.wordings), transcript.places, transcript.blank + 1
    )
    held[:, unseen] = asked[:, unseen] = 0
    coverage = weights @ held
    rough = np.convolve(coverage, _SPREAD)[2:-2]
    if query.speakers.any():
        rough *= np.where(query.speakers, np.float32(1.4), np.float32(1))[transcript.speaker]
    if query.periods:
        timely = timeliness(transcript.day[transcript.sittings], query.periods)[transcript.sitting]
        rough += timely * (rough + 0.1 + 0.002 * transcript.count.clip(0, 50))
    rough += np.float32(1e-6 * (transcript.blank <= MESSAGES))  # a small memory is weighed whole
    rough[unseen] = rough[transcript.blank] = 0
    messages = best(rough, max(MESSAGES, limit))

    own, loose = shelf.postings.match(
        shelf.postings.alike(query.meanings, query.wordings), np.arange(shelf.size), shelf.size + 1
    )
    own = np.where(own > loose, own, LOOSE * own)[:, :-1]
    promise = (weights @ own + nearness) * (1 + timeliness(shelf.day, query.periods)) + 0.1 * timeliness(
        shelf.day, query.periods
    )
    promise[query.bridges] += 1
    chosen = best(promise, max(ENTRIES, limit // 2)).tolist()
    heirs = (shelf.claims[n].heir for n in chosen if n in shelf.claims)
    chosen = list(dict.fromkeys([*chosen, *(heir for heir in heirs if heir is not None)]))
    anchors = np.array([_anchor(n, transcript, shelf, rough) for n in chosen], np.int64)

    places, entries = np.append(messages, anchors), np.append(np.full(len(messages), -1), chosen).astype(np.int64)
    own = np.concatenate([held[:, messages], own[:, chosen]], axis=1)
    windows = transcript.windows(places)
    around = held[:, windows]  # term, offset, candidate
    speakers, column = transcript.speaker[windows], transcript.column
    speaker, earlier = speakers[BEFORE], around[:, BEFORE - 2 : BEFORE].max(axis=1)
    # People send a reply as several messages, so what it answers may lie a few back.
    answered = np.full(len(places), transcript.blank)
    for back in (3, 2, 1):
        answered = np.where(speakers[BEFORE - back] != speaker, windows[BEFORE - back], answered)

    wanted = query.speakers[speaker]
    if query.subjects:
        wanted[len(messages) :] |= np.array(
            [n < len(shelf.facts) and shelf.facts[n].subject in query.subjects for n in chosen], bool
        )
    timely = timeliness(transcript.day[places], query.periods)
    timely[len(messages) :] = np.maximum(timely[len(messages) :], timeliness(shelf.day[chosen], query.periods))
    passage = weights @ np.maximum(own, (around * _FADING).max(axis=1))
    signals = {
        "coverage": weights @ own,
        "lead_up": weights @ np.maximum(own, earlier),
        "passage": passage,
        "brings_up": weights @ (own - earlier).clip(0),
        "answers": weights @ asked[:, answered],
        "sitting": np.maximum(
            np.maximum.reduceat(coverage, transcript.sittings)[transcript.sitting[places]], weights @ own
        ),
        "drift": _drift(query, transcript, windows[_CLOSE]),
        "speaker": wanted,
        "of_themselves": wanted & column["personal"][places],
        "timely": timely,
        "tells_when": column["timed"][places] & query.when,
        "dated": column["timed"][places] & bool(query.periods),
        "tells_which": column["naming"][places] & query.which,
        "novelty": np.log1p(transcript.novelty[places].clip(0, 12)),
        "asking": column["asking"][places],
    }
    return Candidates(places, entries, weights @ own, passage, signals)


def _anchor(entry: int, transcript: Transcript, shelf: Shelf, rough: Floats) -> int:
    """Of the messages that an entry rests on, the one that fits the query best."""
    places = transcript.places[shelf.rows[entry]]
    if entry >= len(shelf.facts):
        places = transcript.sitting_of(places[0])
        places = places[places >= transcript.places[shelf.rows[entry][0]]][
            : shelf.recaps[entry - len(shelf.facts)].digest.messages
        ]
    return int(places[rough[places].argmax()])


def _drift(query: Query, transcript: Transcript, windows: Numbers) -> Floats:
    """The cosine of the query with each short passage, by static vectors."""
    if not transcript.blank:
        return np.zeros(windows.shape[1], np.float32)
    places, inverse = np.unique(windows, return_inverse=True)
    cosines = (
        transcript.corpus.directions[transcript.rows[places]].astype(np.float32)
        @ unit(query.weights @ query.meanings)
        / 127
    )
    shares = _BLEND * transcript.column["length"][windows]
    found: Floats = (cosines[inverse.reshape(windows.shape)] * shares).sum(axis=0) / (
        np.sqrt((shares**2).sum(axis=0)) + 1e-6
    )
    return found
