"""Keeps what Dagster shows true between runs: idle days, work done outside them, failed days and the checks."""

import json
from collections.abc import Collection
from datetime import date, timedelta
from typing import Any

import dagster as dg

from nightfold.assets import checks
from nightfold.assets.figures import Figures, materializations
from nightfold.model import short_hash
from nightfold.pipelines.deployment import ASSETS, Deployment
from nightfold.pipelines.requests import MOST_PARTITIONS, UNATTENDED, execution_for, range_tags
from nightfold.pipelines.runs import CATCH_UP, FINISHED, own_runs
from nightfold.resources import HomeResource, LedgerResource
from nightfold.sensors.launching import under_way
from nightfold.storage.home import Home
from nightfold.storage.ledger import Ledger

DAYS_A_TICK = 400  # reported, or compared with the ledger
MATERIALIZED, FAILED, IN_PROGRESS = "MATERIALIZED", "FAILED", "IN_PROGRESS"
Statuses = dict[str, dict[date, str | None]]  # by asset


def status_sensor(deployment: Deployment, job: Any) -> dg.SensorDefinition:
    @dg.sensor(
        name=deployment.name("asset_status"),
        job=job,
        minimum_interval_seconds=deployment.home.settings.sensor_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def asset_status(
        context: dg.SensorEvaluationContext, nightfold_home: HomeResource, nightfold_ledger: LedgerResource
    ) -> dg.SensorResult:
        """Reports the finished days that no run has, marks those that failed, and updates the checks."""
        home, ledger, instance = nightfold_home.open(), nightfold_ledger.open(), context.instance
        seen = {"checks": "", "days": "", "ledger": 0, "unverified": []} | json.loads(context.cursor or "{}")
        last_run = next((record.dagster_run.run_id for record in own_runs(instance, home, statuses=FINISHED)), None)
        evaluations = checks.evaluate(deployment, home)
        changed, due, keys = ledger.last_change(), home.pending.due(), deployment.days.get_partition_keys()
        stopped = due.keys() if home.pending.halted() else home.pending.resting() & due.keys()
        waiting, failed = set[date]().union(*due.values()), set[date]().union(*(due[key] for key in stopped))
        now: dict[str, Any] = {
            "checks": short_hash(last_run, [found.description for found in evaluations]),
            "days": short_hash(last_run, changed, sorted(waiting), sorted(failed), len(keys)),
            "ledger": changed,
        }
        events: list[Any] = [] if now["checks"] == seen["checks"] else [*evaluations]
        requests, reported = [], 0
        if now["days"] != seen["days"]:
            statuses = _statuses(deployment, instance, keys)
            unverified = {*map(date.fromisoformat, seen["unverified"]), *ledger.days_changed(seen["ledger"])}
            done = [day for day, status in statuses["profile"].items() if day not in waiting and status != IN_PROGRESS]
            doubtful = [
                day for day in done if day in unverified or any(s[day] != MATERIALIZED for s in statuses.values())
            ]
            taken, rest = doubtful[-DAYS_A_TICK:], doubtful[:-DAYS_A_TICK]
            outdated = _outdated(deployment, instance, home, ledger, statuses, taken)
            events += materializations(deployment, home, ledger, outdated)
            reported = len(set[date]().union(*outdated.values()))
            unmarked = {day for day in failed if statuses["profile"].get(day, FAILED) not in (FAILED, IN_PROGRESS)}
            if unmarked and not under_way(context, home, [job.name, deployment.name(CATCH_UP)]):
                requests.append(_marking(deployment, unmarked))
            if rest or unmarked:
                now |= {"days": "", "unverified": [str(day) for day in rest if day in unverified]}
        told = f"Reported {reported} days." if reported else "The assets show how the home stands."
        return dg.SensorResult(requests, None if requests else told, json.dumps(now), asset_events=events)

    return asset_status


def _statuses(deployment: Deployment, instance: dg.DagsterInstance, keys: Collection[str]) -> Statuses:
    statuses = {}
    for asset in ASSETS:
        found = instance.get_status_by_partition(deployment.key(asset), list(keys), deployment.days) or {}
        statuses[asset] = {
            date.fromisoformat(key): status.value if (status := found.get(key)) else None for key in keys
        }
    return statuses


def _outdated(
    deployment: Deployment,
    instance: dg.DagsterInstance,
    home: Home,
    ledger: Ledger,
    statuses: Statuses,
    days: list[date],
) -> dict[str, list[date]]:
    """For each asset, the days that it shows as missing or failed, or with other figures than the ledger's."""
    if not days:
        return {}
    figures = Figures(home, ledger, days, ASSETS)

    def is_outdated(asset: str, day: date) -> bool:
        if (status := statuses[asset][day]) != MATERIALIZED:
            return status != IN_PROGRESS
        latest = dg.AssetRecordsFilter(deployment.key(asset), asset_partitions=[str(day)])
        events = [record.asset_materialization for record in instance.fetch_materializations(latest, 1).records]
        shown = {name: entry.value for event in events if event for name, entry in event.metadata.items()}
        return any(shown.get(name) != number for name, number in figures.numbers(asset, day).items())

    # An asset's page opens on its latest materialization, which should be a day with something to show.
    active = figures.active_days()
    return {
        asset: [day for day in sorted(days, key=active.__contains__) if is_outdated(asset, day)] for asset in ASSETS
    }


def _marking(deployment: Deployment, days: Collection[date]) -> dg.RunRequest:
    """Only a failed run can mark a day as failed. This one leaves the users who rest alone, and so it fails."""
    first = min(day for day in days if day > max(days) - timedelta(MOST_PARTITIONS))
    return dg.RunRequest(
        tags=range_tags(first, max(days)) | {UNATTENDED: "true"}, run_config=execution_for(deployment, {})
    )
