"""Starts imports: of new inbox files, and of what is new in the source."""

import time

import dagster as dg

from nightfold.assets.holdups import describe_unreadable
from nightfold.ingest import inbox
from nightfold.pipelines.deployment import Deployment
from nightfold.pipelines.runs import own_runs
from nightfold.resources import HomeResource
from nightfold.sensors.launching import STUCK, is_stuck, under_way


def inbox_sensor(deployment: Deployment, job: dg.JobDefinition) -> dg.SensorDefinition:
    @dg.sensor(
        name=deployment.name("new_files"),
        job=job,
        minimum_interval_seconds=deployment.home.settings.sensor_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def new_files(context: dg.SensorEvaluationContext, nightfold_home: HomeResource) -> dg.RunRequest | dg.SkipReason:
        """Imports files that are new or changed in the inbox. One that failed waits until it or the settings change."""
        home = nightfold_home.open()
        if busy := under_way(context, home, [job.name]):
            return busy
        if not (files := inbox.waiting(home)):
            failed = inbox.generic_failures(home)
            return dg.SkipReason(describe_unreadable(failed) if failed else "Nothing new in the inbox.")
        return STUCK if is_stuck(context, home, job.name, files) else dg.RunRequest()

    return new_files


def source_sensor(deployment: Deployment, job: dg.JobDefinition) -> dg.SensorDefinition:
    @dg.sensor(
        name=deployment.name("new_rows"),
        job=job,
        minimum_interval_seconds=deployment.home.settings.sensor_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def new_rows(context: dg.SensorEvaluationContext, nightfold_home: HomeResource) -> dg.RunRequest | dg.SkipReason:
        """Reads the source after each materialization of its asset or, if it has none, every `source_seconds`.

        An import that failed is tried again after that time too.
        """
        home, instance = nightfold_home.open(), context.instance
        if busy := under_way(context, home, [job.name]):
            return busy
        last = next(own_runs(instance, home, job_name=job.name), None)
        is_time = not last or time.time() - last.create_timestamp.timestamp() >= home.settings.source_seconds
        if not (upstream := deployment.upstream):
            return dg.RunRequest() if is_time else dg.SkipReason("The source was read a short while ago.")
        latest = instance.get_latest_materialization_event(upstream.asset_key)
        if latest and (
            str(latest.timestamp) != context.cursor or (is_time and last and not last.dagster_run.is_success)
        ):
            context.update_cursor(str(latest.timestamp))
            return dg.RunRequest()
        return dg.SkipReason(f"Waiting for {upstream.asset_key.to_user_string()} to be materialized.")

    return new_rows
