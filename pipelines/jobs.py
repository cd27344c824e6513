"""The two jobs, and the nightly schedule."""

from datetime import timedelta
from typing import Any

import dagster as dg

from nightfold.consolidate.scope import unattended
from nightfold.ingest import inbox
from nightfold.pipelines.partitions import NIGHTLY, tags_of
from nightfold.pipelines.runs import CONSOLIDATE, IMPORT_INBOX, home_tag
from nightfold.resources import HomeResource
from nightfold.settings import Settings
from nightfold.storage.home import Home


def consolidate_job(home: Home) -> Any:
    return dg.define_asset_job(
        CONSOLIDATE,
        description="Turns pending user-days into commits. Days that are done cost nothing.",
        run_tags=home_tag(home),
    )


@dg.op(description="Stores the messages of new and changed inbox files, which makes their days pending.")
def read_inbox(context: dg.OpExecutionContext, home: HomeResource) -> None:
    summary = inbox.import_inbox(home.open())
    context.add_output_metadata({"files": summary.files, "messages": summary.messages, "failed": summary.failed})
    if summary.failed:
        message = f"{summary.failed} inbox files could not be read in full; `nightfold status` names them."
        raise dg.Failure(message, metadata={f"file {key}": cause for key, cause in summary.problems[:20]})


def import_job(home: Home) -> dg.JobDefinition:
    @dg.job(name=IMPORT_INBOX, description="Imports the inbox.", run_tags=home_tag(home))
    def job() -> None:
        read_inbox()

    return job


def nightly(job: Any, settings: Settings) -> dg.ScheduleDefinition:
    @dg.schedule(
        name="nightly",
        job=job,
        cron_schedule=settings.schedule,
        default_status=dg.DefaultScheduleStatus.RUNNING,
        description="Takes in hand edits, expires plans, and consolidates whatever the sensor has not.",
    )
    def schedule(context: dg.ScheduleEvaluationContext, home: HomeResource) -> dg.RunRequest | dg.SkipReason:
        opened = home.open()
        if reason := opened.pending.halted():
            return dg.SkipReason(reason)
        scope, _ = unattended(opened)
        yesterday = context.scheduled_execution_time.date() - timedelta(1)
        return dg.RunRequest(tags=tags_of(scope, {"": [yesterday]}) | {NIGHTLY: "true"})

    return schedule
