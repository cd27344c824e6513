"""Keeps Dagster's record of this home's runs true and short."""

import shutil
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice

import dagster as dg

from nightfold.pipelines.deployment import Deployment
from nightfold.pipelines.runs import FINISHED, UNDER_WAY, is_private, own_runs
from nightfold.resources import HomeResource, is_worked_on
from nightfold.storage.home import Home

SILENCE = 120  # seconds; between its steps a living run holds no lock
PRUNED_A_TICK = 20
_STEP_ENDS = {dg.DagsterEventType[name] for name in ("STEP_SUCCESS", "STEP_FAILURE", "STEP_SKIPPED")}


def _killed(instance: dg.DagsterInstance, home: Home) -> Iterator[dg.DagsterRun]:
    may_queue_steps = home.settings.broker or not is_private(instance, home)
    for record in own_runs(instance, home, statuses=UNDER_WAY):
        run = record.dagster_run
        latest = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
        silent = time.time() - (latest[0].timestamp if latest else record.create_timestamp.timestamp()) > SILENCE
        if silent and not is_worked_on(home, run.run_id) and not (may_queue_steps and _awaits_step(instance, run)):
            yield run


def _awaits_step(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    """Whether its executor has handed out a step that has not ended, and may be waiting for a worker."""
    found = instance.get_records_for_run(
        run.run_id, of_type={dg.DagsterEventType.ENGINE_EVENT, dg.DagsterEventType.STEP_WORKER_STARTING, *_STEP_ENDS}
    )
    events = [record.event_log_entry for record in found.records if record.event_log_entry.step_key]
    return bool({e.step_key for e in events} - {e.step_key for e in events if e.dagster_event_type in _STEP_ENDS})


def _prune(instance: dg.DagsterInstance, home: Home, days: int) -> int:
    old = own_runs(instance, home, statuses=FINISHED, updated_before=datetime.now(UTC) - timedelta(days))
    found = [record.dagster_run.run_id for record in islice(old, PRUNED_A_TICK)]
    for run_id in found:
        shutil.rmtree(home.path / "steps" / run_id, ignore_errors=True)
        instance.compute_log_manager.delete_logs(prefix=[run_id])
        instance.delete_run(run_id)
    return len(found)


def history_sensor(deployment: Deployment) -> dg.SensorDefinition:
    @dg.sensor(
        name=deployment.name("run_history"),
        minimum_interval_seconds=deployment.home.settings.sensor_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def run_history(context: dg.SensorEvaluationContext, nightfold_home: HomeResource) -> dg.SkipReason:
        """Fails killed runs, which frees their place in the queue, and deletes those past `keep_runs_days`."""
        home, instance = nightfold_home.open(), context.instance
        failed = [
            instance.report_run_failed(run, "The run's process is gone. What it had not committed is still pending.")
            for run in _killed(instance, home)
        ]
        deleted = _prune(instance, home, days) if (days := home.settings.keep_runs_days) else 0
        return dg.SkipReason(f"Found {len(failed)} killed runs, and deleted {deleted} old ones.")

    return run_history
