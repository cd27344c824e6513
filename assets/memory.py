"""Memory as seven daily assets.

One graph makes them all: a user's day is a single commit, so its assets cannot be made apart. Users fan out inside it.
"""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any

import dagster as dg

from nightfold.assets import checks
from nightfold.assets.figures import daily_metadata
from nightfold.consolidate.run import NIGHTLY_SWEEP, Report, consolidate, mark_hand_edits
from nightfold.consolidate.scope import Work, count_shards, share_out
from nightfold.pipelines.events import kept_open
from nightfold.pipelines.partitions import FIRST, NIGHTLY, scope_of
from nightfold.resources import EngineResource, HomeResource, LedgerResource

# Each asset's group, kinds, upstream assets and description.
ASSETS: dict[str, tuple[str, set[str], list[str], str]] = {
    "conversations": (
        "intake",
        {"sqlite"},
        [],
        "One row per message: validated, de-duplicated, redacted, and filed under the user's local day.",
    ),
    "observations": (
        "intake",
        {"sqlite"},
        ["conversations"],
        "One typed claim per row, with its quote and source message, as the engine observed it.",
    ),
    "digests": (
        "history",
        {"markdown", "git"},
        ["conversations", "observations"],
        "One note per user, channel and day: what each conversation was about, settled and left open.",
    ),
    "timeline": (
        "history",
        {"markdown", "git"},
        ["digests", "knowledge", "workstreams"],
        "One note per user and day, week and month, with decisions, changes and open work.",
    ),
    "knowledge": (
        "memory",
        {"markdown", "git"},
        ["observations"],
        "One note per user and topic, person or organisation: reconciled facts, current and past.",
    ),
    "workstreams": (
        "memory",
        {"markdown", "git"},
        ["observations"],
        "One note per user and area of work: tasks and plans, active and completed.",
    ),
    "profile": (
        "memory",
        {"markdown", "git"},
        ["knowledge", "workstreams"],
        "PROFILE.md and MEMORY.md for each user, from current facts only, within their token budgets.",
    ),
}


@dg.op(out=dg.DynamicOut(dict), description="Shares out the users who have pending days.")
def plan(context: dg.OpExecutionContext, home: HomeResource) -> Iterator[dg.DynamicOutput[Work]]:
    opened, tags = home.open(), context.run.tags
    if NIGHTLY in tags:
        mark_hand_edits(opened, sweep=NIGHTLY_SWEEP)
    work = scope_of(tags).work(opened)
    context.log.info(f"{sum(map(len, work.values()))} days of {len(work)} users are pending")
    for n, shard in enumerate(share_out(work, count_shards(opened.settings, work))):
        yield dg.DynamicOutput(shard, str(n))


@dg.op(
    description="For each of the shard's users: observes, reconciles, renders and commits their days.",
    retry_policy=dg.RetryPolicy(max_retries=2),  # for a killed process: a user's own failure never raises
)
def fold_users(
    context: dg.OpExecutionContext, shard: dict[str, Any], home: HomeResource, engine: EngineResource
) -> Report:
    scope = scope_of(context.run.tags)
    return consolidate(home.open(), engine.load(scope.unattended), shard, context.run.run_id, scope.first, scope.last)


_OUTPUTS = [*ASSETS, *(spec.get_python_identifier() for spec in checks.SPECS)]


@dg.op(
    out={name: dg.Out(dg.Nothing, is_required=False) for name in _OUTPUTS},
    description="Reports each day's figures, and the checks.",
)
def report(
    context: dg.OpExecutionContext, reports: list[Report], home: HomeResource, ledger: LedgerResource
) -> Iterator[Any]:
    total, opened, tags = Report(), home.open(), context.run.tags
    for shard in reports:
        total.add(shard)
    if total.halted or total.days:
        opened.pending.halt(total.halted)
    if total.halted:
        raise dg.Failure(total.halted, allow_retries=False)
    days = total.days | {day for found in total.failed.values() for day in found}
    if FIRST not in tags or NIGHTLY in tags:  # these partitions were asked for by name, so idle ones are reported too
        start, end = map(date.fromisoformat, context.partition_key_range)
        days |= {start + timedelta(n) for n in range((end - start).days + 1)}
    with kept_open(context.instance):
        for day, metadata in daily_metadata(opened, ledger.open(), sorted(days), total):
            for name in ASSETS:
                yield dg.AssetMaterialization(name, partition=str(day), metadata=metadata)
    selected = {key.name for key in context.selected_asset_check_keys}
    yield from (result for result in checks.results(opened, total) if result.check_name in selected)


@dg.graph(out={name: dg.GraphOut() for name in _OUTPUTS})
def nightfold() -> dict[str, Any]:
    return dict(zip(_OUTPUTS, report(plan().map(fold_users).collect()), strict=True))


def memory_assets(days: dg.DailyPartitionsDefinition, lag: timedelta) -> dg.AssetsDefinition:
    def described(spec: dg.AssetSpec) -> dg.AssetSpec:
        group, kinds, _, description = ASSETS[spec.key.to_user_string()]
        freshness = dg.FreshnessPolicy.time_window(fail_window=lag)
        return spec.replace_attributes(
            group_name=group, kinds=kinds, description=description, freshness_policy=freshness
        )

    return dg.AssetsDefinition.from_graph(
        nightfold,
        keys_by_output_name={name: dg.AssetKey(name) for name in ASSETS},
        internal_asset_deps={name: set(map(dg.AssetKey, upstream)) for name, (_, _, upstream, _) in ASSETS.items()},
        partitions_def=days,
        backfill_policy=dg.BackfillPolicy.single_run(),
        check_specs=checks.SPECS,
        # Any selection still makes all seven. Without this, Dagster 1.13 refuses most backfills: it wrongly finds
        # that an asset with two parents was given other partitions than the rest.
        can_subset=True,
    ).map_asset_specs(described)
