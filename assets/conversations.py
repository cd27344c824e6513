"""The first asset: imports the inbox, and the source's rows for its days."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import dagster as dg

from nightfold.assets import checks
from nightfold.assets.figures import report_days
from nightfold.assets.holdups import unreadable_failure
from nightfold.consolidate.run import MOST_FILES_NIGHTLY, mark_hand_edits
from nightfold.ingest import inbox
from nightfold.ingest.sources.incremental import SourceFailure, import_followed, source_failure
from nightfold.ingest.sources.source import LogSource
from nightfold.pipelines.deployment import Deployment
from nightfold.pipelines.requests import IMPORTED, NIGHTLY, UNATTENDED, scope_of
from nightfold.resources import HomeResource, LedgerResource, working_on
from nightfold.storage.home import Home

ZONE_MARGIN = timedelta(1)  # a user's day can begin or end on the source's day before or after


def conversations_asset(deployment: Deployment) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name="nightfold_import",
        outs={
            "conversations": dg.AssetOut(
                key=deployment.key("conversations"),
                dagster_type=dg.Nothing,
                is_required=False,
                group_name=deployment.name("intake"),
                kinds={"sqlite"},
                description="One row per message: validated, de-duplicated, redacted, and filed under the user's day.",
            )
        },
        deps=[deployment.upstream] if deployment.upstream else None,
        check_specs=checks.specs(deployment, ["conversations"]),
        partitions_def=deployment.days,
        backfill_policy=dg.BackfillPolicy.single_run(),
    )
    def conversations(
        context: dg.AssetExecutionContext, nightfold_home: HomeResource, nightfold_ledger: LedgerResource
    ) -> Iterator[Any]:
        home, run, failure = nightfold_home.open(), context.run, None
        with working_on(home, run.run_id):
            if NIGHTLY in run.tags:
                mark_hand_edits(home, most_files=MOST_FILES_NIGHTLY)
            # The sensors and the command import for themselves, so a source that is down holds up none of their runs.
            if not {UNATTENDED, IMPORTED} & run.tags.keys():
                failure = _import(context, home, deployment.source)
        yield from checks.results([checks.logs_readable(deployment, home)])
        if failure and failure.whole:
            raise unreadable_failure([(failure.key, failure.generic)])
        yield from report_days(context, deployment, home, nightfold_ledger.open(), ["conversations"], set())

    return conversations


def _import(context: dg.AssetExecutionContext, home: Home, source: LogSource | None) -> SourceFailure | None:
    summary, scope = inbox.import_inbox(home), scope_of(context.run)
    context.log.info(f"{summary.messages} messages came from {summary.files} inbox files")
    if not source:
        return None
    report = import_followed(home, source, scope.first - ZONE_MARGIN, scope.last + ZONE_MARGIN)
    context.log.info(f"{report.new + report.edited} of {report.messages} rows read from {source.name} are new")
    return source_failure(home) if report.failed else None
