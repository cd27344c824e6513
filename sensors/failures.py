"""Calls the webhook when a run fails."""

import json
import urllib.request

import dagster as dg

from nightfold.pipelines.runs import is_own
from nightfold.resources import HomeResource
from nightfold.settings import Settings


def failure_sensor(settings: Settings) -> dg.SensorDefinition:
    @dg.run_failure_sensor(
        default_status=dg.DefaultSensorStatus.RUNNING,
        minimum_interval_seconds=settings.sensor_seconds,
        monitor_all_code_locations=True,  # runs from the command line belong to none
    )
    def failed_runs(context: dg.RunFailureSensorContext, home: HomeResource) -> None:
        """Posts each failed run of this home to the `webhook` setting, if there is one. It holds no one's words."""
        opened, run = home.open(), context.dagster_run
        if not (url := opened.settings.webhook) or not is_own(run, context.instance, opened):
            return
        failing = [failure for failure in opened.pending.failures().values() if failure.attempts]
        link = f"{opened.settings.dagster_url}/runs/{run.run_id}"
        cause = opened.pending.halted() or f"{len(failing)} users are failing."
        text = f"nightfold: {run.job_name} failed. {cause} {link}"
        counts = {"failing": len(failing), "parked": sum(failure.retry_at is None for failure in failing)}
        body = json.dumps({"text": text, "job": run.job_name, "run": run.run_id, "url": link, **counts})
        urllib.request.urlopen(
            urllib.request.Request(url, body.encode(), {"Content-Type": "application/json"}), timeout=20
        ).close()

    return failed_runs
