"""The second asset: what the engine finds in the messages, blind to memory."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from nightfold.assets.figures import report_days
from nightfold.assets.holdups import raise_if_held
from nightfold.assets.users import commits_follow, observe_users, plan_observing, total_of, unobserved
from nightfold.consolidate.run import RunReport
from nightfold.pipelines.deployment import Deployment
from nightfold.pipelines.requests import scope_of
from nightfold.resources import EngineResource, HomeResource, LedgerResource


def observations_asset(deployment: Deployment) -> dg.AssetsDefinition:
    @dg.op(
        out={"observations": dg.Out(dg.Nothing, is_required=False)},
        description="Reports each day whose messages are all observed.",
    )
    def nightfold_report_observations(
        context: dg.AssetExecutionContext,
        reports: list[RunReport],
        nightfold_home: HomeResource,
        nightfold_engine: EngineResource,
        nightfold_ledger: LedgerResource,
    ) -> Iterator[Any]:
        home, op = nightfold_home.open(), context.op_execution_context
        total = total_of(op, reports, home, nightfold_engine, observing=True)
        left = home.pending.unobserved(scope_of(context.run).left(home))
        later = unobserved(op, home) if home.settings.paid else {}  # left for the commits, to fit a cap
        open_days = {day for days in [*left.values(), *later.values()] for day in days}
        yield from report_days(context, deployment, home, nightfold_ledger.open(), ["observations"], open_days)
        if total.halted or not commits_follow(op):  # else everybody else is committed first, and that step fails
            raise_if_held(op, home, left, total)

    @dg.graph(ins={"conversations": dg.GraphIn()}, out={"observations": dg.GraphOut()})
    def nightfold_observe(conversations: Any) -> Any:
        return nightfold_report_observations(plan_observing(after=conversations).map(observe_users).collect())

    return dg.AssetsDefinition.from_graph(
        nightfold_observe,
        keys_by_input_name={"conversations": deployment.key("conversations")},
        keys_by_output_name={"observations": deployment.key("observations")},
        partitions_def=deployment.days,
        backfill_policy=dg.BackfillPolicy.single_run(),
    ).map_asset_specs(
        lambda spec: spec.replace_attributes(
            group_name=deployment.name("intake"),
            kinds={"sqlite"},
            description="One typed claim per row, with its quote and source message, as the engine observed it.",
        )
    )
