"""Builds the definitions for a home: to merge with those of another deployment, or to stand alone."""

import os
import warnings
from collections.abc import Sequence
from datetime import date

import dagster as dg

from nightfold.assets.conversations import conversations_asset
from nightfold.assets.memory import memory_assets
from nightfold.assets.observations import observations_asset
from nightfold.ingest.sources.source import LogSource
from nightfold.pipelines.deployment import STEP_OUTPUTS, Deployment
from nightfold.pipelines.execution import executor_for, on_this_machine
from nightfold.pipelines.jobs import catch_up_job, consolidate_job, inbox_job, nightly, source_job
from nightfold.resources import EngineResource, HomeResource, LedgerResource
from nightfold.sensors.failures import failure_sensor
from nightfold.sensors.history import history_sensor
from nightfold.sensors.logs import inbox_sensor, source_sensor
from nightfold.sensors.status import status_sensor
from nightfold.sensors.work import pending_sensor
from nightfold.storage.home import Home

__all__ = ["LogSource", "nightfold_definitions"]


def nightfold_definitions(
    home: str | os.PathLike[str] | None = None,
    *,
    key_prefix: str | Sequence[str] = "nightfold",
    source: LogSource | None = None,
    upstream: dg.AssetsDefinition | dg.AssetSpec | dg.AssetKey | dg.AssetDep | None = None,
    start: date | None = None,
) -> dg.Definitions:
    """For `Definitions.merge`. They bring no executor, and every name in them starts with the prefix or "nightfold".

    `source` is where the logs are, besides the inbox, and `upstream` is the asset that puts them there.
    `start` is the first partition; by default, the start of the earliest month imported so far.
    """
    opened, prefix = Home(home), (key_prefix,) if isinstance(key_prefix, str) else tuple(key_prefix)
    source = source or LogSource.of(opened.settings)
    return _definitions(Deployment(opened, _days(opened, start), prefix, source, _dependency(upstream)))


def standalone(home: Home) -> Deployment:
    return Deployment(home, _days(home), source=LogSource.of(home.settings), standalone=True)


def build(home: Home, executor: dg.ExecutorDefinition | None = None) -> dg.Definitions:
    """What `nightfold ui` and `nightfold run` load."""
    warnings.filterwarnings("ignore", category=dg.BetaWarning)  # Dagster warns of its own use of its beta features
    own = dg.Definitions(executor=executor or executor_for(home.settings))
    return dg.Definitions.merge(_definitions(standalone(home)), own)


def job_for(path: str, name: str, alone: bool = False) -> dg.JobDefinition:
    """What every process of a run from the command line calls to get the same job."""
    return build(Home(path), on_this_machine(1) if alone else None).resolve_job_def(name)


def _days(home: Home, start: date | None = None) -> dg.DailyPartitionsDefinition:
    """Up to tomorrow, which has begun for users east of UTC."""
    return dg.DailyPartitionsDefinition(start_date=str(start or home.pending.first_month()), end_offset=2)


def _dependency(upstream: dg.AssetsDefinition | dg.AssetSpec | dg.AssetKey | dg.AssetDep | None) -> dg.AssetDep | None:
    if upstream is None or isinstance(upstream, dg.AssetDep):
        return upstream
    spec = upstream.get_asset_spec() if isinstance(upstream, dg.AssetsDefinition) else upstream
    if isinstance(spec, dg.AssetSpec) and isinstance(spec.partitions_def, dg.TimeWindowPartitionsDefinition):
        # Theirs need not start as early, or reach to tomorrow.
        lenient = dg.TimeWindowPartitionMapping(allow_nonexistent_upstream_partitions=True)
        return dg.AssetDep(spec, partition_mapping=lenient)
    return dg.AssetDep(spec)


def _definitions(deployment: Deployment) -> dg.Definitions:
    path = deployment.home.path
    home = HomeResource(path=str(path))
    consolidate, catch_up, inbox = consolidate_job(deployment), catch_up_job(deployment), inbox_job(deployment)
    jobs = [consolidate, catch_up, inbox]
    sensors = [
        inbox_sensor(deployment, inbox),
        pending_sensor(deployment, [consolidate, catch_up]),
        status_sensor(deployment, consolidate),
        failure_sensor(deployment),
        history_sensor(deployment),
    ]
    if deployment.source:
        jobs.append(source_job(deployment, deployment.source))
        sensors.append(source_sensor(deployment, jobs[-1]))
    return dg.Definitions(
        assets=[conversations_asset(deployment), observations_asset(deployment), memory_assets(deployment)],
        jobs=jobs,
        schedules=[nightly(deployment, consolidate)],
        sensors=sensors,
        resources={
            "nightfold_home": home,
            "nightfold_engine": EngineResource(home=home),
            "nightfold_ledger": LedgerResource(home=home),
            STEP_OUTPUTS: dg.FilesystemIOManager(base_dir=str(path / "steps")),
        },
    )
