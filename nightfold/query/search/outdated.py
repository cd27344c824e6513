"""Orders what holds now above what no longer does, and above the talk that it came from."""

import numpy as np

from nightfold.query.search.cache import SearchIndex
from nightfold.query.search.query import Query
from nightfold.query.search.signals import Candidates
from nightfold.query.search.terms import Flags, Floats

OUTDATED_PENALTY, STRUCK_PENALTY = 1.0, 3.0
REPEAT_PENALTY = 1.5  # for the second of a message and its fact
JUST_ABOVE = 0.01
MIN_PAST_FACT_SHARE = 0.7  # of the best match of the query's words, for a past fact to be what is asked about
MIN_FACT_SHARE = 0.8  # of its message's match, for a fact to be what that message was found for


def put_current_first(
    scores: Floats, related: Flags, query: Query, candidates: Candidates, best_match: float, search_index: SearchIndex
) -> None:
    """Changes `scores` and `related`."""
    fact_index, rows = search_index.fact_index, search_index.transcript.rows[candidates.places]
    numbers = {entry: n for n, entry in enumerate(candidates.entries.tolist()) if entry >= 0}
    if fact_index.struck:
        scores[~candidates.is_fact & np.isin(rows, list(fact_index.struck))] -= STRUCK_PENALTY

    # What finds a past fact, or the message that stated it, first finds what replaced or ended it.
    lowered, raised = np.zeros(len(scores), bool), scores.copy()
    for entry, n in numbers.items():
        past, coverage = fact_index.past.get(entry), candidates.coverage
        if past and related[n] and coverage[n] >= MIN_PAST_FACT_SHARE * best_match:
            # A message may say other things too, and keeps its rank when it is found for those.
            stating = (rows[:, None] == past.stated).any(axis=1) & (MIN_FACT_SHARE * coverage <= coverage[n])
            stating &= ~candidates.is_fact
            stating[n] = True
            lowered |= stating
            news = candidates.is_message & (rows[:, None] == past.ended).any(axis=1)
            if past.successor in numbers:
                news[numbers[past.successor]] = True
            raised[news] = raised[news].clip(scores[stating].max() - OUTDATED_PENALTY / 2)
            related[news] = True
    scores[:] = np.where(lowered, raised - OUTDATED_PENALTY, raised)

    current = [n for entry, n in numbers.items() if candidates.is_fact[n] and fact_index.current[entry] and related[n]]
    _put_facts_above_their_messages(scores, sorted(current, key=lambda n: -scores[n]), candidates)
    for entry in query.linking_facts:
        scores[numbers[entry]] = max(scores[numbers[entry]], scores.max() - JUST_ABOVE)


def _put_facts_above_their_messages(scores: Floats, facts: list[int], candidates: Candidates) -> None:
    """The two say much the same, so the second makes way for other hits. `facts` are in order, best first."""
    places, coverage = candidates.places.tolist(), candidates.coverage
    messages = {places[n]: n for n in np.flatnonzero(candidates.is_message).tolist()}
    for fact in facts:
        if (message := messages.pop(places[fact], None)) is None:
            continue
        if coverage[fact] >= MIN_FACT_SHARE * coverage[message]:
            scores[fact] = max(scores[fact], scores[message] + JUST_ABOVE)
        scores[message if scores[fact] > scores[message] else fact] -= REPEAT_PENALTY
