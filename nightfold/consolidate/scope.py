"""Which pending user-days a run takes, and how they are shared out."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from nightfold.settings import Settings
from nightfold.storage.home import Home

Work = dict[str, list[date]]  # pending days by user key

RECENT_DAYS = 3  # what is older counts as backlog
SMALLEST_SHARD = 20  # user-days; fewer are done sooner than another process could start


@dataclass(frozen=True)
class Scope:
    first: date = date.min
    last: date = date.max
    user: str | None = None  # a key
    unattended: bool = False  # started by a sensor or the schedule, which leave failed users and a backlog alone

    def work(self, home: Home, run: str | None = None) -> Work:
        """A user whom `run` has failed to observe is still its work, for the sake of their other days."""
        if not self.unattended:
            return home.pending.due(self.first, self.last, self.user)
        resting = home.pending.resting(run)
        due = {key: days for key, days in home.pending.due(key=self.user).items() if key not in resting}
        first = max(self.first, recent()) if backlog(home, due) else self.first
        within = {key: [day for day in days if first <= day <= self.last] for key, days in due.items()}
        return {} if home.pending.halted() else {key: days for key, days in within.items() if days}

    def left(self, home: Home) -> Work:
        """After a run: what still waits in its days, apart from messages that only came while it worked."""
        due, failures = home.pending.due(self.first, self.last), home.pending.failures()
        taken = {} if home.pending.halted() or not due else self.work(home)
        return {key: days for key, days in due.items() if key in failures or days != taken.get(key)}


def recent() -> date:
    return datetime.now(UTC).date() - timedelta(RECENT_DAYS)


def backlog(home: Home, work: Mapping[str, list[date]]) -> int:
    """How many old user-days wait for an explicit backfill, because a paid engine would have to read them."""
    first = recent()
    old = sum(day < first for days in work.values() for day in days)
    return old if home.settings.paid and old > home.settings.backlog else 0


def count_shards(settings: Settings, work: Work) -> int:
    return max(1, min(settings.shards, len(work), sum(map(len, work.values())) // SMALLEST_SHARD))


def share_out(work: Work, shards: int) -> list[Work]:
    """Whole users, the busiest first, each to the shard with the fewest days so far."""
    shares: list[Work] = [{} for _ in range(min(shards, len(work)))]
    loads = [0] * len(shares)
    for key in sorted(work, key=lambda key: (-len(work[key]), key)):
        lightest = loads.index(min(loads))
        shares[lightest][key] = work[key]
        loads[lightest] += len(work[key])
    return shares
