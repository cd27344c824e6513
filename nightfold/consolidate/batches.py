"""Orders a run's work so that, if a cap stops it, the most recent days are the ones that were committed."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from nightfold.consolidate.estimate import Estimate, Estimator
from nightfold.consolidate.meter import READING_SHARE
from nightfold.consolidate.scope import Work
from nightfold.errors import NightfoldError
from nightfold.storage.home import Home, User
from nightfold.storage.spending import HOME, Spending

COST_MARGIN = 2  # a day may cost this many times its estimate


def estimates(home: Home, work: Work) -> dict[str, dict[date, Estimate]]:
    estimator, found = Estimator(home, home.settings), {}
    for key, days in work.items():
        found[key] = dict.fromkeys(days or [date.min], Estimate())
        with suppress(NightfoldError, sqlite3.DatabaseError), User(home, key).store() as store:  # a run reports these
            found[key] |= estimator.days(store, days, store.edition)
    return found


def batches(home: Home, work: Work) -> Iterator[dict[str, date]]:
    """Users, the most recently active first, each with the first day to take. Run one before asking for the next.

    Work that surely fits the caps is one batch.
    """
    if not home.settings.paid:
        yield dict.fromkeys(sorted(work, key=lambda key: work[key][-1:], reverse=True), date.min)
        return
    left = estimates(home, work)
    while left:
        firsts = _affordable(home, left)
        if not firsts:  # whether the newest day fits after all is for the caps to say
            newest = max(max(days) for days in left.values())
            firsts = {key: newest for key, days in left.items() if newest in days}
        for key, first in firsts.items():
            left[key] = {day: estimate for day, estimate in left[key].items() if day < first}
        yield {key: first if left[key] else date.min for key, first in firsts.items()}
        left = {key: days for key, days in left.items() if days and not (key in firsts and home.pending.failure(key))}


def _affordable(home: Home, left: dict[str, dict[date, Estimate]]) -> dict[str, date]:
    with Spending(home) as spending:
        room = {key: max(0, spending.room(key, READING_SHARE)) for key in [HOME, *left]}
    firsts = {}
    for day, key in sorted(((day, key) for key, days in left.items() for day in days), reverse=True):
        estimate = left[key][day]
        cost = COST_MARGIN * (estimate.cost + estimate.reasoning_cost)
        if room[key] < cost + estimate.held:
            room[key] = -1  # nor may the user's older days go before this one
        elif room[HOME] < cost + estimate.held:
            break
        else:
            firsts[key] = day
            for who in (HOME, key):
                room[who] -= cost
    return firsts
