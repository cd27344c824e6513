"""The executor of a deployment that nightfold has to itself."""

from typing import Any

import dagster as dg

from nightfold.settings import Settings

# Steps are forked from one process that has imported these, so that start-up is paid once a run.
_PRELOADED = ["nightfold.pipelines.building"]


def on_this_machine(processes: int) -> dg.ExecutorDefinition:
    def config(chosen: dict[str, int]) -> dict[str, Any]:
        if chosen["processes"] == 1:
            return {"in_process": {}}
        forked = {"forkserver": {"preload_modules": _PRELOADED}}
        return {"multiprocess": {"max_concurrent": chosen["processes"], "start_method": forked}}

    field = dg.Field(int, default_value=processes, description="With 1, all steps stay in the run's own process.")
    return dg.multi_or_in_process_executor.configured(config, "processes", {"processes": field})


def executor_for(settings: Settings) -> dg.ExecutorDefinition:
    if not settings.broker:
        return on_this_machine(settings.shards)
    from nightfold.pipelines import cluster

    executor: dg.ExecutorDefinition = cluster.celery_executor.configured(
        lambda _: cluster.celery_config(settings), "celery", {}
    )
    return executor
