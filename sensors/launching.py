"""What keeps a sensor from launching a run too soon."""

import time
from collections.abc import Collection

import dagster as dg

from nightfold.model import short_hash
from nightfold.pipelines.runs import FINISHED, UNFINISHED, own_runs
from nightfold.storage.home import Home

PAUSE = 300  # seconds after a run that failed as a whole, so that a lasting fault is not relaunched on every tick
STUCK = dg.SkipReason("The last run failed and left this work as it was; it is tried again in a few minutes.")


def under_way(
    context: dg.SensorEvaluationContext, home: Home, jobs: Collection[str], **tags: str
) -> dg.SkipReason | None:
    runs = (record.dagster_run for record in own_runs(context.instance, home, tags=tags, statuses=UNFINISHED))
    return next((dg.SkipReason(f"Run {run.run_id[:8]} is under way.") for run in runs if run.job_name in jobs), None)


def is_stuck(context: dg.SensorEvaluationContext, home: Home, job: str, work: object) -> bool:
    """Whether the last run failed a moment ago and left this very work. If not, notes that it is being launched."""
    signature = short_hash(work)
    last = next(own_runs(context.instance, home, job_name=job, statuses=FINISHED), None)
    if (
        last
        and last.dagster_run.is_failure
        and time.time() - (last.end_time or 0) < PAUSE
        and signature == context.cursor
    ):
        return True
    context.update_cursor(signature)
    return False
