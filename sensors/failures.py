"""Calls the webhook when a run fails."""

import json
import urllib.request
from http.client import HTTPException

import dagster as dg

from nightfold.assets.holdups import REPEATED, is_repeated
from nightfold.pipelines.deployment import Deployment
from nightfold.pipelines.runs import is_own
from nightfold.resources import HomeResource

TRIES, TIMEOUT = 2, 5  # a tick takes up to five runs, and Dagster gives it a minute


def failure_sensor(deployment: Deployment) -> dg.SensorDefinition:
    @dg.run_failure_sensor(
        name=deployment.name("failed_runs"),
        default_status=dg.DefaultSensorStatus.RUNNING,
        minimum_interval_seconds=deployment.home.settings.sensor_seconds,
        monitor_all_code_locations=True,  # runs from the command line belong to none
    )
    def failed_runs(context: dg.RunFailureSensorContext, nightfold_home: HomeResource) -> None:
        """Posts each new failure of this home's runs to the `webhook` setting, without anybody's words."""
        home, run = nightfold_home.open(), context.dagster_run
        is_backfill = bool(run.asset_selection and run.asset_selection <= deployment.keys)
        if not (url := home.settings.webhook) or not (is_backfill or is_own(run, context.instance, home)):
            return
        if not (cause := _new_cause(context)):
            return
        failing = [failure for failure in home.pending.failures().values() if failure.attempts]
        link = f"{home.settings.dagster_url}/runs/{run.run_id}"
        counts = {"failing": len(failing), "parked": sum(failure.retry_at is None for failure in failing)}
        text = f"nightfold: {run.job_name} failed. {cause} {link}"
        _post(url, {"text": text, "job": run.job_name, "run": run.run_id, "url": link, **counts})

    return failed_runs


def _new_cause(context: dg.RunFailureSensorContext) -> str | None:
    """Only the failures that nightfold raises are known to hold nobody's words."""
    for event in context.get_step_failure_events():
        failure = event.step_failure_data.user_failure_data
        if not failure or REPEATED not in failure.metadata:
            return f"The step {event.step_key} ended with an unexpected error."
        return None if is_repeated(failure) else failure.description
    return "The run was stopped, or its process is gone."


def _post(url: str, body: dict[str, object]) -> None:
    for _ in range(TRIES):
        try:
            request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
            urllib.request.urlopen(request, timeout=TIMEOUT).close()
            return
        except (ValueError, HTTPException):  # its message would hold the URL, which is a secret
            cause = "it is not the URL of an HTTP server"
        except OSError as error:
            cause = str(error)
    raise dg.Failure(f"The webhook was not told of run {body['run']}: {cause}")
