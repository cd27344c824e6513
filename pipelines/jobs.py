"""The jobs, and the nightly schedule."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import dagster as dg

from nightfold.assets import checks
from nightfold.assets.figures import materializations
from nightfold.assets.holdups import raise_if_held, unreadable_failure
from nightfold.assets.users import fold_users, plan_commits, total_of
from nightfold.consolidate.run import RunReport
from nightfold.consolidate.scope import Scope
from nightfold.ingest import inbox
from nightfold.ingest.sources.incremental import import_followed, source_failure
from nightfold.ingest.sources.source import LogSource
from nightfold.pipelines.deployment import ASSETS, Deployment
from nightfold.pipelines.requests import MOST_PARTITIONS, NIGHTLY, UNATTENDED, execution_for, range_tags, scope_of
from nightfold.pipelines.runs import CATCH_UP, CONSOLIDATE, IMPORT_INBOX, IMPORT_SOURCE, home_tag
from nightfold.resources import EngineResource, HomeResource, LedgerResource, working_on
from nightfold.storage.store import latest_day

_NOTHING = dg.Out(dg.Nothing, is_required=False)


def consolidate_job(deployment: Deployment) -> Any:
    return dg.define_asset_job(
        deployment.name(CONSOLIDATE),
        dg.AssetSelection.assets(*deployment.keys),
        description="Turns the pending user-days of its partitions into commits. Days that are done cost nothing.",
        run_tags=home_tag(deployment.home),
    )


def catch_up_job(deployment: Deployment) -> dg.JobDefinition:
    @dg.op(
        out=_NOTHING, description="Reports the latest days and the checks. The sensor `asset_status` reports the rest."
    )
    def nightfold_report_latest(
        context: dg.OpExecutionContext,
        reports: list[RunReport],
        nightfold_home: HomeResource,
        nightfold_engine: EngineResource,
        nightfold_ledger: LedgerResource,
    ) -> Iterator[Any]:
        home = nightfold_home.open()
        total = total_of(context, reports, home, nightfold_engine)
        left = scope_of(context.run).left(home)
        done = total.days.difference(*left.values())
        days = sorted(day for day in done if day >= deployment.first_day)[-MOST_PARTITIONS:]
        yield from materializations(deployment, home, nightfold_ledger.open(), dict.fromkeys(ASSETS, days))
        yield from checks.evaluate(deployment, home)
        raise_if_held(context, home, left, total)

    @dg.job(
        name=deployment.name(CATCH_UP),
        description="Consolidates a long history without spending time on its idle days.",
        run_tags=home_tag(deployment.home),
    )
    def job() -> None:
        nightfold_report_latest(plan_commits().map(fold_users).collect())

    return job


def inbox_job(deployment: Deployment) -> dg.JobDefinition:
    @dg.op(
        out=_NOTHING, description="Stores the messages of new and changed inbox files, which makes their days pending."
    )
    def nightfold_read_inbox(context: dg.OpExecutionContext, nightfold_home: HomeResource) -> Iterator[Any]:
        with working_on(home := nightfold_home.open(), context.run_id):
            summary = inbox.import_inbox(home)
        yield checks.logs_readable(deployment, home)
        if summary.failed:
            raise unreadable_failure(summary.problems)
        yield dg.Output(None, metadata={"files": summary.files, "messages": summary.messages})

    return _import_job(deployment, IMPORT_INBOX, nightfold_read_inbox)


def source_job(deployment: Deployment, source: LogSource) -> dg.JobDefinition:
    @dg.op(out=_NOTHING, description=f"Stores what is new in {source.name}, which makes its days pending.")
    def nightfold_read_source(context: dg.OpExecutionContext, nightfold_home: HomeResource) -> Iterator[Any]:
        earlier = source_failure(home := nightfold_home.open())
        with working_on(home, context.run_id):
            report = import_followed(home, source)
        yield checks.logs_readable(deployment, home)
        if failure := source_failure(home):
            raise unreadable_failure([(failure.key, failure.generic)], repeated=failure == earlier)
        yield dg.Output(None, metadata={"rows_read": report.messages, "messages": report.new + report.edited})

    return _import_job(deployment, IMPORT_SOURCE, nightfold_read_source)


def _import_job(deployment: Deployment, name: str, read: dg.OpDefinition) -> dg.JobDefinition:
    @dg.job(
        name=deployment.name(name),
        description=read.description,
        run_tags=home_tag(deployment.home),
        executor_def=dg.in_process_executor if deployment.standalone else None,
    )
    def job() -> None:
        read()

    return job


def nightly(deployment: Deployment, job: Any) -> dg.ScheduleDefinition:
    @dg.schedule(
        name=deployment.name("nightly"),
        job=job,
        cron_schedule=deployment.home.settings.schedule,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Takes in hand edits, expires plans, and consolidates whatever the sensor has not.",
    )
    def schedule(context: dg.ScheduleEvaluationContext, nightfold_home: HomeResource) -> dg.RunRequest | dg.SkipReason:
        home = nightfold_home.open()
        if reason := home.pending.halted():
            return dg.SkipReason(reason)
        work = Scope(deployment.first_day, unattended=True).work(home)
        yesterday = max(deployment.first_day, context.scheduled_execution_time.date() - timedelta(1))
        first = min([yesterday, *(days[0] for days in work.values())])
        tags = range_tags(first, latest_day()) | {UNATTENDED: "true", NIGHTLY: "true"}
        return dg.RunRequest(tags=tags, run_config=execution_for(deployment, work))

    return schedule
