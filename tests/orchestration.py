"""Does in this process what Dagster's daemon and UI would, on the home's own instance."""

from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

import dagster as dg

from nightfold.pipelines.building import build, standalone
from nightfold.pipelines.deployment import ASSETS
from nightfold.pipelines.launch import instance_of
from nightfold.pipelines.requests import range_tags
from nightfold.storage.home import Home

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def ago(days):
    return str(datetime.now(UTC).date() - timedelta(days))


def _opened(home, instance):
    return nullcontext(instance) if instance else instance_of(home)


def tick(home, sensor, cursor=None, instance=None, definitions=None):
    definitions = definitions or build(Home(home.path))
    sensor = definitions.resolve_sensor_def(sensor)
    resources = {key: definitions.resources[key] for key in sensor.required_resource_keys}
    with _opened(home, instance) as instance:
        with dg.build_sensor_context(instance, cursor, definitions=definitions, resources=resources) as context:
            result = sensor.evaluate_tick(context)
        for event in result.asset_events:
            instance.report_runless_asset_event(event)
    return result


def launch(home, request):
    job = build(Home(home.path)).resolve_job_def(request.job_name or "consolidate")
    with instance_of(home) as instance:
        return job.execute_in_process(QUIET, instance, tags=request.tags, raise_on_error=False)


def materialize(home, first, last=None, assets=ASSETS):
    """As a backfill does."""
    job, keys = build(Home(home.path)).resolve_implicit_global_asset_job_def(), list(map(dg.AssetKey, assets))
    with instance_of(home) as instance:
        tags = range_tags(first, last or first)
        return job.execute_in_process(QUIET, instance, tags=tags, asset_selection=keys, raise_on_error=False)


def failure_of(result):
    (event,) = result.get_step_failure_events()
    return event.step_failure_data.user_failure_data.description


def notify(home, run_id, instance=None):
    """Shows the sensor `failed_runs` this run."""
    definitions = build(Home(home.path))
    with _opened(home, instance) as instance:
        (entry,) = instance.all_logs(run_id, dg.DagsterEventType.RUN_FAILURE)
        run = instance.get_run_by_id(run_id)
        context = dg.build_run_status_sensor_context("failed_runs", entry.dagster_event, instance, run)
        resource = definitions.resources["nightfold_home"]
        definitions.resolve_sensor_def("failed_runs")(context.for_run_failure(), nightfold_home=resource)


def figures(home, day, assets=ASSETS):
    """Of the latest materializations of that day."""
    shown = {}
    with instance_of(home) as instance:
        for asset in assets:
            latest = dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=[day])
            (record,) = instance.fetch_materializations(latest, 1).records
            shown |= {name: entry.value for name, entry in record.asset_materialization.metadata.items()}
    return shown


def statuses(home, asset="profile", days=None):
    """Of these days, or else of all."""
    partitions = standalone(home).days
    days = days or partitions.get_partition_keys()
    with instance_of(home) as instance:
        found = instance.get_status_by_partition(dg.AssetKey(asset), days, partitions) or {}
    return [found[day].value if found.get(day) else "MISSING" for day in days]


def checks(home):
    """The latest evaluation of each."""
    keys = [key for assets in build(home).assets for key in assets.check_keys]
    with instance_of(home) as instance:
        records = {key.name: instance.get_latest_asset_check_evaluation_record(key) for key in keys}
    return {name: record.evaluation for name, record in records.items() if record and record.evaluation}


def red(home):
    return {name: evaluation.description for name, evaluation in checks(home).items() if not evaluation.passed}
