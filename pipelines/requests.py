"""From pending work to the run that takes it, and from a run back to its scope."""

from datetime import UTC, date, datetime
from typing import Any

import dagster as dg

from nightfold.consolidate.scope import Scope, Work, count_shards
from nightfold.pipelines.deployment import Deployment
from nightfold.pipelines.runs import CATCH_UP, CONSOLIDATE

RANGE_START, RANGE_END = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"
PARTITION = "dagster/partition"
FIRST, LAST = "nightfold/from", "nightfold/to"  # of `catch_up`, which has no partitions
USER, UNATTENDED, NIGHTLY = "nightfold/user_key", "nightfold/unattended", "nightfold/nightly"
IMPORTED = "nightfold/imported"  # whoever started the run has just read the inbox and the source
MOST_PARTITIONS = 31  # Dagster records 14 events for each day of a run's range, idle or not


def request_for(deployment: Deployment, scope: Scope, work: Work) -> dg.RunRequest:
    """The days reach to today, so that plans which have lapsed since the last message are expired too."""
    days = {day for found in work.values() for day in found}
    first, last = min(days), min(scope.last, max(datetime.now(UTC).date(), *days))
    tags = ({USER: scope.user} if scope.user else {}) | {UNATTENDED if scope.unattended else IMPORTED: "true"}
    if first >= deployment.first_day and (last - first).days < MOST_PARTITIONS:
        job, tags = CONSOLIDATE, tags | range_tags(first, last)
    else:
        job, tags = CATCH_UP, tags | {FIRST: str(first), LAST: str(last)}
    return dg.RunRequest(job_name=deployment.name(job), tags=tags, run_config=execution_for(deployment, work))


def range_tags(first: date, last: date) -> dict[str, str]:
    return {RANGE_START: str(first), RANGE_END: str(last)}


def execution_for(deployment: Deployment, work: Work) -> dict[str, Any]:
    """Little work stays in the run's own process, where the executor is nightfold's to choose."""
    settings = deployment.home.settings
    if deployment.standalone and not settings.broker and count_shards(settings, work) < 2:
        return {"execution": {"config": {"processes": 1}}}
    return {}


def scope_of(run: dg.DagsterRun) -> Scope:
    """A re-execution keeps the tags of a sensor's run, but somebody asked for it, so it tries failed users too."""
    tags = run.tags
    first, last = (tags.get(RANGE_START) or tags.get(PARTITION), tags.get(RANGE_END) or tags.get(PARTITION))
    return Scope(
        date.fromisoformat(first or tags.get(FIRST) or str(date.min)),
        date.fromisoformat(last or tags.get(LAST) or str(date.max)),
        tags.get(USER),
        UNATTENDED in tags and not run.parent_run_id,
    )
