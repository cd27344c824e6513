"""Starts runs for pending user-days."""

import json
import threading
import urllib.request
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import dagster as dg

from nightfold.assets.holdups import describe
from nightfold.consolidate.scope import Scope, backlog
from nightfold.pipelines.deployment import Deployment
from nightfold.pipelines.requests import UNATTENDED, request_for
from nightfold.pipelines.runs import LOCATION
from nightfold.resources import HomeResource
from nightfold.sensors.launching import STUCK, is_stuck, under_way
from nightfold.storage.ledger import Ledger


def pending_sensor(deployment: Deployment, jobs: Sequence[Any]) -> dg.SensorDefinition:
    @dg.sensor(
        name=deployment.name("pending_days"),
        jobs=jobs,
        minimum_interval_seconds=deployment.home.settings.sensor_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def pending_days(
        context: dg.SensorEvaluationContext, nightfold_home: HomeResource
    ) -> dg.RunRequest | dg.SkipReason:
        """Consolidates pending user-days, and retries failed users when their back-off is over."""
        home, scope = nightfold_home.open(), Scope(unattended=True)
        pending, settings = home.pending, home.settings
        if deployment.standalone and pending.first_month() < deployment.first_day:
            threading.Timer(2, _reload, [settings.dagster_url]).start()
        if reason := pending.halted():
            return dg.SkipReason(f"{reason} Once that is mended, `nightfold run` starts the engine again.")
        if busy := under_way(context, home, [job.name for job in jobs], **{UNATTENDED: "true"}):
            return busy
        work, failures = scope.work(home), pending.failures()
        gathering = settings.gather_seconds if settings.paid else 0
        if not any(seconds >= gathering for key, seconds in pending.waited().items() if key in work):
            old = backlog(home, pending.due())
            reasons = [
                describe(failures),
                f"{old} old user-days wait for a backfill." if old else "",
                f"{len(work)} users' messages are gathered for up to {gathering} seconds." if work else "",
            ]
            return dg.SkipReason(" ".join(filter(None, reasons)) or "Nothing is pending.")
        request = request_for(deployment, scope, work)
        # The ledger changes with every commit, which tells new work on the same days from the old.
        state = [work, failures, Ledger(home).last_change()]
        return STUCK if is_stuck(context, home, str(request.job_name), state) else request

    return pending_days


def _reload(url: str) -> None:
    """Has the web server load the definitions again, which extends the partitions back to the new first month."""
    query = f'mutation {{ reloadRepositoryLocation(repositoryLocationName: "{LOCATION}") {{ __typename }} }}'
    body = json.dumps({"query": query}).encode()
    request = urllib.request.Request(f"{url}/graphql", body, {"Content-Type": "application/json"})
    with suppress(OSError):
        urllib.request.urlopen(request, timeout=60).close()
