"""Keeps Dagster's record of this home's runs true and short."""

import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import dagster as dg
from filelock import Timeout

from nightfold.pipelines.execution import run_lock
from nightfold.pipelines.runs import own_runs
from nightfold.resources import HomeResource
from nightfold.settings import Settings
from nightfold.storage.home import Home

UNDER_WAY = [dg.DagsterRunStatus[name] for name in ("NOT_STARTED", "STARTING", "STARTED", "CANCELING")]
_FINISHED = [dg.DagsterRunStatus[name] for name in ("SUCCESS", "FAILURE", "CANCELED")]
SILENCE = 120  # seconds; a living run is without its lock for a moment at each end
PRUNED_A_TICK = 20


def _killed(instance: dg.DagsterInstance, home: Home) -> Iterator[dg.DagsterRun]:
    for record in own_runs(instance, home, statuses=UNDER_WAY):
        run = record.dagster_run
        latest = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
        if time.time() - (latest[0].timestamp if latest else record.create_timestamp.timestamp()) > SILENCE:
            with suppress(Timeout), run_lock(home, run.run_id):
                yield run


def _prune(instance: dg.DagsterInstance, home: Home, days: int) -> int:
    old = own_runs(instance, home, statuses=_FINISHED, updated_before=datetime.now(UTC) - timedelta(days))
    found = [record.dagster_run.run_id for record in islice(old, PRUNED_A_TICK)]
    for run_id in found:
        shutil.rmtree(Path(instance.storage_directory()) / run_id, ignore_errors=True)  # its steps' outputs and logs
        instance.delete_run(run_id)
        for emptied in Path(instance.root_directory).glob(f"history/runs/{run_id}.db*"):  # Dagster leaves it behind
            emptied.unlink()
    return len(found)


def history_sensor(settings: Settings) -> dg.SensorDefinition:
    @dg.sensor(minimum_interval_seconds=settings.sensor_seconds, default_status=dg.DefaultSensorStatus.RUNNING)
    def run_history(context: dg.SensorEvaluationContext, home: HomeResource) -> dg.SkipReason:
        """Fails killed runs, which frees their place in the queue, and deletes those past `keep_runs_days`."""
        opened, instance = home.open(), context.instance
        failed = [
            instance.report_run_failed(run, "The run's process is gone. What it had not committed is still pending.")
            for run in _killed(instance, opened)
        ]
        deleted = _prune(instance, opened, days) if (days := opened.settings.keep_runs_days) else 0
        return dg.SkipReason(f"Found {len(failed)} killed runs, and deleted {deleted} old ones.")

    return run_history
