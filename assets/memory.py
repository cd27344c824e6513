"""The five assets that share a user's commit for the day, and so cannot be made apart."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from nightfold.assets import checks
from nightfold.assets.figures import materializations, report_days
from nightfold.assets.holdups import raise_if_held
from nightfold.assets.users import fold_users, plan_commits, total_of
from nightfold.consolidate.run import RunReport
from nightfold.pipelines.deployment import COMMITTED, Deployment
from nightfold.pipelines.requests import scope_of
from nightfold.resources import EngineResource, HomeResource, LedgerResource

# Each asset's group, parent and description. With two parents, Dagster 1.13 would refuse backfills: it wrongly finds
# that such an asset was given other partitions than the rest.
_ASSETS: dict[str, tuple[str, str, str]] = {
    "digests": (
        "history",
        "knowledge",
        "One note per user, channel and day: what each conversation was about, settled and left open.",
    ),
    "timeline": (
        "history",
        "digests",
        "One note per user and day, week and month, with decisions, changes and open work.",
    ),
    "knowledge": (
        "memory",
        "observations",
        "One note per user and topic, person or organisation: reconciled facts, current and past.",
    ),
    "workstreams": (
        "memory",
        "knowledge",
        "One note per user and area of work: tasks and plans, active and completed.",
    ),
    "profile": (
        "memory",
        "workstreams",
        "PROFILE.md and MEMORY.md for each user, from current facts only, within their token budgets.",
    ),
}


@dg.op(
    name="nightfold_begin",
    out=dg.Out(dg.Nothing),
    description="Lets the commits go ahead when one user has left a day of `observations` open.",
)
def begin() -> None:
    """Dagster skips a step whose one input was not made, but runs it if it fans in from any that was."""


def memory_assets(deployment: Deployment) -> dg.AssetsDefinition:
    specs = checks.specs(deployment, COMMITTED)
    outputs = [*COMMITTED, *(spec.get_python_identifier() for spec in specs)]

    @dg.op(
        out={name: dg.Out(dg.Nothing, is_required=False) for name in outputs},
        description="Reports each day that nobody waits on, and the checks. Fails if somebody does.",
    )
    def nightfold_report_memory(
        context: dg.AssetExecutionContext,
        reports: list[RunReport],
        nightfold_home: HomeResource,
        nightfold_engine: EngineResource,
        nightfold_ledger: LedgerResource,
    ) -> Iterator[Any]:
        home, ledger, op = nightfold_home.open(), nightfold_ledger.open(), context.op_execution_context
        total = total_of(op, reports, home, nightfold_engine)
        left = scope_of(context.run).left(home)
        observed = total.observed.difference(*home.pending.unobserved(left).values())
        yield from materializations(deployment, home, ledger, {"observations": sorted(observed)})
        yield from report_days(context, deployment, home, ledger, COMMITTED, set().union(*left.values()))
        yield from checks.results(checks.of_memory(deployment, home))
        raise_if_held(op, home, left, total)

    @dg.graph(ins={"observations": dg.GraphIn()}, out={name: dg.GraphOut() for name in outputs})
    def nightfold_commit(observations: Any) -> dict[str, Any]:
        shards = plan_commits(after=[begin(), observations])
        return dict(zip(outputs, nightfold_report_memory(shards.map(fold_users).collect()), strict=True))

    def described(spec: dg.AssetSpec) -> dg.AssetSpec:
        group, _, description = _ASSETS[spec.key.path[-1]]
        return spec.replace_attributes(
            group_name=deployment.name(group), kinds={"markdown", "git"}, description=description
        )

    return dg.AssetsDefinition.from_graph(
        nightfold_commit,
        keys_by_input_name={"observations": deployment.key("observations")},
        keys_by_output_name={name: deployment.key(name) for name in COMMITTED},
        internal_asset_deps={name: {deployment.key(parent)} for name, (_, parent, _) in _ASSETS.items()},
        partitions_def=deployment.days,
        backfill_policy=dg.BackfillPolicy.single_run(),
        check_specs=specs,
    ).map_asset_specs(described)
