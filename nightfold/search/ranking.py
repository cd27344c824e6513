"""Scores the candidates for a query, and decides which are related to it at all."""

from dataclasses import dataclass
from math import log

import numpy as np
from numpy.typing import NDArray

from nightfold.encoder import UNIT, Encoder
from nightfold.search.holdings import Holdings
from nightfold.search.query import Query, parse
from nightfold.search.signals import Candidates, Matches
from nightfold.search.terms import Floats

COVERED = 0.7  # the share of a query that a passage must hold to be related by its words alone
TOUCHED = 0.1  # the share that each hit must hold, unless it is near in meaning
SECOND_LOOK, FEW = 6, 40  # messages that are encoded when words leave doubt: the leading ones, or all of a few

# On the scale of the fitted weights, where 1 makes a hit e times as likely to be the one wanted.
MEANING = 30.0
FACT, DIGEST, ASSISTANT, OUTDATED = 0.3, -1.0, -1.0, -3.0
RECOUNTS = 5.0  # for a digest, when the query is only a date


@dataclass(frozen=True)
class Ranking:
    query: Query
    candidates: Candidates
    scores: Floats
    related: NDArray[np.bool_]


def chance(count: int) -> float:
    """The cosine that an unrelated query rarely reaches with any of so many texts."""
    return 0.15 + 0.03 * log(count + 1)


def rank(text: str, holdings: Holdings, encoder: Encoder, limit: int, *, request: bool = False) -> Ranking:
    """A `request` need not mention what bears on it, so its words never settle the matter."""
    shelf, transcript = holdings.shelf, holdings.transcript
    query = parse(text, holdings)
    matches = Matches(query, holdings)
    # Words decide as far as they single something out. Meaning, which costs as much as all the rest, decides what is left.
    settled = 0 if request else matches.best_coverage * query.precision
    by_meaning = settled < COVERED and bool(query.terms or not query.periods)
    vector = encoder.encode(text).astype(np.float32) if by_meaning else None
    nearness = np.zeros(shelf.size, np.float32) if vector is None else shelf.nearness(vector)

    found = matches.candidates(nearness, limit)
    said, digests = found.entries < 0, found.entries >= len(shelf.facts)
    scores, meaning = found.scores(), np.zeros(len(said), np.float32)
    scores += np.where(said | digests, DIGEST * digests, FACT)
    scores += ASSISTANT * (said & (transcript.roles == "assistant")[transcript.speaker[found.places]])
    meaning[~said] = nearness[found.entries[~said]]

    certain = found.passage.max(initial=0) >= (TOUCHED if query.named else COVERED)
    if vector is not None and not certain and not request:
        leading = [n for n in np.argsort(-scores) if said[n]][: FEW if transcript.blank <= FEW else SECOND_LOOK]
        messages = holdings.messages(found.places[leading].tolist())
        for n in leading:
            if message := messages.get(found.places[n]):
                meaning[n] = encoder.encode(query.excerpt(message.text, 400)) @ vector / UNIT
    excess = (meaning - chance(transcript.blank)).clip(0)
    scores += MEANING * (1 - settled) ** 2 * excess

    if query.periods and not query.terms:
        related = found.signals["timely"] == 1
        scores += RECOUNTS * digests
    else:
        related = (np.where(said, found.passage, found.coverage) > TOUCHED) | (excess > 0)
        related &= certain or excess.any()
    ranking = Ranking(query, found, scores, related)
    _put_current_first(ranking, holdings)
    return ranking


def _put_current_first(ranking: Ranking, holdings: Holdings) -> None:
    """What finds a past fact, or the message that stated it, finds first the fact that took its place."""
    found, scores, related, shelf = ranking.candidates, ranking.scores, ranking.related, holdings.shelf
    rows, retold = holdings.transcript.rows[found.places], (found.entries < 0) | (found.entries >= len(shelf.facts))
    number = {entry: n for n, entry in enumerate(found.entries.tolist()) if entry >= 0}
    lowered = retold & np.array([row in shelf.struck for row in rows.tolist()], bool)
    for entry, n in number.items():
        if (claim := shelf.claims.get(entry)) and related[n]:
            # A message may say other things too, and keeps its rank when it is found for those.
            stating = retold & (rows[:, None] == claim.rows).any(axis=1) & (found.coverage * 0.6 <= found.coverage[n])
            stating[n] = True
            lowered |= stating
            if claim.heir in number:
                heir = number[claim.heir]
                scores[heir], related[heir] = max(scores[heir], scores[stating].max()), True
    scores[lowered] += OUTDATED
    for bridge in ranking.query.bridges:
        scores[number[bridge]] = max(scores[number[bridge]], scores.max() - 0.01)
