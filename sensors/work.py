"""Starts runs for new inbox files and pending user-days."""

import json
import threading
import time
import urllib.request
from contextlib import suppress
from datetime import date
from typing import Any

import dagster as dg

from nightfold.consolidate.scope import backlog, unattended
from nightfold.ingest import inbox
from nightfold.model import short_hash
from nightfold.pipelines.partitions import UNATTENDED, tags_of
from nightfold.pipelines.runs import CONSOLIDATE, IMPORT_INBOX, own_runs
from nightfold.resources import HomeResource
from nightfold.sensors.history import UNDER_WAY
from nightfold.settings import Settings
from nightfold.storage.home import Home

PAUSE = 300  # seconds after a run that failed as a whole, so that a lasting fault is not relaunched on every tick
_STUCK = dg.SkipReason("The last run failed and left this work as it was; it is tried again in a few minutes.")


def _busy(context: dg.SensorEvaluationContext, home: Home, job: str, tags: dict[str, str]) -> bool:
    unfinished = [dg.DagsterRunStatus.QUEUED, *UNDER_WAY]
    return any(own_runs(context.instance, home, job_name=job, tags=tags, statuses=unfinished))


def inbox_sensor(job: dg.JobDefinition, settings: Settings) -> dg.SensorDefinition:
    @dg.sensor(
        job=job,
        minimum_interval_seconds=settings.sensor_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def new_files(context: dg.SensorEvaluationContext, home: HomeResource) -> dg.RunRequest | dg.SkipReason:
        """Imports files that are new or changed in the inbox. One that failed waits until it or the settings change."""
        opened = home.open()
        if _busy(context, opened, IMPORT_INBOX, {}):
            return dg.SkipReason("An import is running.")
        if not (files := inbox.waiting(opened)):
            return dg.SkipReason("Nothing new in the inbox.")
        return _STUCK if _stuck(context, opened, IMPORT_INBOX, files) else dg.RunRequest()

    return new_files


def pending_sensor(job: Any, settings: Settings, first_day: date) -> dg.SensorDefinition:
    @dg.sensor(job=job, minimum_interval_seconds=settings.sensor_seconds, default_status=dg.DefaultSensorStatus.RUNNING)
    def pending_days(context: dg.SensorEvaluationContext, home: HomeResource) -> dg.RunRequest | dg.SkipReason:
        """Consolidates pending user-days, and retries failed users when their back-off is over."""
        opened = home.open()
        if opened.pending.first_year() < first_day.year:
            threading.Timer(2, _reload, [opened.settings.dagster_url]).start()
        if reason := opened.pending.halted():
            return dg.SkipReason(f"{reason} Once that is mended, `nightfold run` starts the engine again.")
        if _busy(context, opened, CONSOLIDATE, {UNATTENDED: "true"}):
            return dg.SkipReason("A run is under way.")
        scope, work = unattended(opened)
        waited = (seconds for key, seconds in opened.pending.waited().items() if key in work)
        if not any(seconds >= opened.settings.gather_seconds * opened.settings.paid for seconds in waited):
            old = backlog(opened, opened.pending.due())
            return dg.SkipReason(f"{old} old user-days wait for a backfill." if old else "Nothing is pending.")
        if _stuck(context, opened, CONSOLIDATE, [work, opened.pending.failures()]):
            return _STUCK
        return dg.RunRequest(tags=tags_of(scope, work, first_day))

    return pending_days


def _stuck(context: dg.SensorEvaluationContext, home: Home, job: str, work: object) -> bool:
    """Whether the last run failed a moment ago and left this very work. If not, notes that it is being launched."""
    signature = short_hash(work)
    failed = next(own_runs(context.instance, home, job_name=job, statuses=[dg.DagsterRunStatus.FAILURE]), None)
    if failed and time.time() - (failed.end_time or 0) < PAUSE and signature == context.cursor:
        return True
    context.update_cursor(signature)
    return False


def _reload(url: str) -> None:
    """Has the web server load the definitions again, which extends the partitions back to the new first year."""
    body = json.dumps(
        {"query": 'mutation { reloadRepositoryLocation(repositoryLocationName: "nightfold") { __typename } }'}
    )
    request = urllib.request.Request(f"{url}/graphql", body.encode(), {"Content-Type": "application/json"})
    with suppress(OSError):
        urllib.request.urlopen(request, timeout=60).close()
