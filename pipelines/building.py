"""Builds the definitions for a home."""

import warnings
from datetime import timedelta

import dagster as dg

from nightfold.assets.memory import memory_assets
from nightfold.pipelines.execution import executor
from nightfold.pipelines.jobs import consolidate_job, import_job, nightly
from nightfold.pipelines.partitions import days_of
from nightfold.pipelines.runs import CONSOLIDATE
from nightfold.resources import EngineResource, HomeResource, LedgerResource
from nightfold.sensors.failures import failure_sensor
from nightfold.sensors.history import history_sensor
from nightfold.sensors.work import inbox_sensor, pending_sensor
from nightfold.storage.home import Home


def build(home: Home) -> dg.Definitions:
    warnings.filterwarnings("ignore", category=dg.BetaWarning)  # Dagster warns of its own use of its beta features
    settings, days, folder = home.settings, days_of(home), HomeResource(path=str(home.path))
    job, importing = consolidate_job(home), import_job(home)
    return dg.Definitions(
        assets=[memory_assets(days, timedelta(hours=settings.lag_hours))],
        jobs=[job, importing],
        schedules=[nightly(job, settings)],
        sensors=[
            inbox_sensor(importing, settings),
            pending_sensor(job, settings, days.start.date()),
            failure_sensor(settings),
            history_sensor(settings),
        ],
        resources={"home": folder, "engine": EngineResource(home=folder), "ledger": LedgerResource(home=folder)},
        executor=executor(home),
    )


def job_for(path: str) -> dg.JobDefinition:
    """What other processes of a run call to get the same job."""
    return build(Home(path)).resolve_job_def(CONSOLIDATE)
