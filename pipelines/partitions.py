"""Days as partitions, and a run's scope as its tags."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta

import dagster as dg

from nightfold.consolidate.scope import Scope, Work
from nightfold.storage.home import Home

RANGE_START, RANGE_END = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"
PARTITION = "dagster/partition"
FIRST, LAST, USER, UNATTENDED = "nightfold/from", "nightfold/to", "nightfold/user_key", "nightfold/unattended"
NIGHTLY = "nightfold/nightly"
LONGEST_STRETCH = 31


def days_of(home: Home) -> dg.DailyPartitionsDefinition:
    """From the earliest imported year to tomorrow, which has begun for users east of UTC."""
    year = min(home.pending.first_year(), (datetime.now(UTC) - timedelta(1)).year)
    return dg.DailyPartitionsDefinition(start_date=f"{year}-01-01", end_offset=2)


def tags_of(scope: Scope, work: Work, floor: date = date.min) -> dict[str, str]:
    """Dagster takes one unbroken range, and spends time on each of its days, idle or not.

    So the range is the latest stretch of pending days, and tags give the whole scope. Every day worked on is reported.
    """
    days = {day for found in work.values() for day in found if day >= floor}
    start = end = max(days, default=datetime.now(UTC).date())
    while start - timedelta(1) in days and (end - start).days < LONGEST_STRETCH - 1:
        start -= timedelta(1)
    tags = {RANGE_START: str(start), RANGE_END: str(end), FIRST: str(scope.first), LAST: str(scope.last)}
    return tags | ({USER: scope.user} if scope.user else {}) | ({UNATTENDED: "true"} if scope.unattended else {})


def scope_of(tags: Mapping[str, str]) -> Scope:
    """A run from the UI has no tags of ours, and takes exactly its partitions."""
    first = tags.get(FIRST) or tags.get(RANGE_START) or tags[PARTITION]
    last = tags.get(LAST) or tags.get(RANGE_END) or tags[PARTITION]
    return Scope(date.fromisoformat(first), date.fromisoformat(last), tags.get(USER), UNATTENDED in tags)
