"""The ops that fan a run's users out over its executor. Users are no partitions: days by users would be too many."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

import dagster as dg

from nightfold.consolidate.run import RunReport, consolidate, observe_only
from nightfold.consolidate.scope import Work, count_shards, share_out
from nightfold.pipelines.deployment import STEP_OUTPUTS
from nightfold.pipelines.requests import scope_of
from nightfold.resources import EngineResource, HomeResource, working_on
from nightfold.storage.home import Home

AFTER = {"after": dg.In(dg.Nothing)}
SHARDS = dg.DynamicOut(dict, io_manager_key=STEP_OUTPUTS)
REPORT = dg.Out(RunReport, io_manager_key=STEP_OUTPUTS)
IF_KILLED = dg.RetryPolicy(max_retries=2)  # a user's own failure never raises


def shards(context: dg.OpExecutionContext, home: Home, work: Work) -> Iterator[dg.DynamicOutput[Work]]:
    context.log.info(f"{sum(map(len, work.values()))} days of {len(work)} users are pending")
    for n, shard in enumerate(share_out(work, count_shards(home.settings, work))):
        yield dg.DynamicOutput(shard, str(n))


def uncommitted(context: dg.OpExecutionContext, home: Home) -> Work:
    return scope_of(context.run).work(home, context.run_id)


def unobserved(context: dg.OpExecutionContext, home: Home) -> Work:
    return home.pending.unobserved(uncommitted(context, home))


def commit(context: dg.OpExecutionContext, home: Home, engine: EngineResource, work: Work) -> RunReport:
    scope = scope_of(context.run)
    # Before the days that it was given may lie a backlog, which only a person lets through.
    first = min((days[0] for days in work.values()), default=date.min) if scope.unattended else scope.first
    with working_on(home, context.run_id):
        return consolidate(home, engine.load(scope.unattended), work, context.run_id, first, scope.last)


def observe(context: dg.OpExecutionContext, home: Home, engine: EngineResource, work: Work) -> RunReport:
    loaded = engine.load(scope_of(context.run).unattended)
    with working_on(home, context.run_id):
        return observe_only(home, loaded, work, context.run_id, committing=commits_follow(context))


def commits_follow(context: dg.OpExecutionContext) -> bool:
    selection = context.run.asset_selection
    return not selection or any(key.path[-1] == "profile" for key in selection)


@dg.op(name="nightfold_plan_commits", ins=AFTER, out=SHARDS, description="Shares out the users who have pending days.")
def plan_commits(context: dg.OpExecutionContext, nightfold_home: HomeResource) -> Iterator[dg.DynamicOutput[Work]]:
    with working_on(home := nightfold_home.open(), context.run_id):
        yield from shards(context, home, uncommitted(context, home))


@dg.op(
    name="nightfold_plan_observing", ins=AFTER, out=SHARDS, description="Shares out the users who have unread messages."
)
def plan_observing(context: dg.OpExecutionContext, nightfold_home: HomeResource) -> Iterator[dg.DynamicOutput[Work]]:
    with working_on(home := nightfold_home.open(), context.run_id):
        yield from shards(context, home, unobserved(context, home))


@dg.op(
    name="nightfold_fold_users",
    out=REPORT,
    retry_policy=IF_KILLED,
    description="Reconciles, renders, checks and commits each user's days.",
)
def fold_users(
    context: dg.OpExecutionContext,
    shard: dict[str, Any],
    nightfold_home: HomeResource,
    nightfold_engine: EngineResource,
) -> RunReport:
    return commit(context, nightfold_home.open(), nightfold_engine, shard)


@dg.op(
    name="nightfold_observe_users",
    out=REPORT,
    retry_policy=IF_KILLED,
    description="Has the engine read each user's new messages.",
)
def observe_users(
    context: dg.OpExecutionContext,
    shard: dict[str, Any],
    nightfold_home: HomeResource,
    nightfold_engine: EngineResource,
) -> RunReport:
    return observe(context, nightfold_home.open(), nightfold_engine, shard)


def total_of(
    context: dg.OpExecutionContext,
    reports: Sequence[RunReport],
    home: Home,
    engine: EngineResource,
    *,
    observing: bool = False,
) -> RunReport:
    """Adds the shards up. "From failure" repeats only the step that does so, which must then try the users again."""
    total = RunReport()
    if context.run.parent_run_id and {report.run for report in reports} != {context.run_id}:
        task, work = (observe, unobserved) if observing else (commit, uncommitted)
        reports = [task(context, home, engine, work(context, home))]
    for report in reports:
        total.add(report)
    total.record_halt(home)
    return total
