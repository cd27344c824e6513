"""Where a run's steps execute. Each run decides as it starts, so a backfill from the UI needs no config."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg
from filelock import FileLock

from nightfold.consolidate.scope import count_shards
from nightfold.pipelines.partitions import PARTITION, RANGE_START, scope_of
from nightfold.pipelines.runs import home_tag
from nightfold.storage.home import Home

# Steps are forked from one process that has imported these, so that start-up is paid once a run.
_PRELOADED = ["nightfold.pipelines.building"]


@contextmanager
def run_lock(home: Home, run_id: str) -> Iterator[None]:
    """Held for as long as the run's process lives, on whichever machine: a free one tells that the run was killed."""
    with FileLock(file := home.path / "locks" / "runs" / run_id, timeout=0):
        try:
            yield
        finally:
            file.unlink(missing_ok=True)


def _place(home: Home, run: dg.DagsterRun) -> tuple[dg.ExecutorDefinition, dict[str, Any]]:
    settings, partitioned = home.settings, {PARTITION, RANGE_START} & run.tags.keys()
    if not partitioned or count_shards(settings, scope_of(run.tags).work(home)) < 2:
        return dg.in_process_executor, {}
    if settings.broker:
        from nightfold.pipelines import cluster

        return cluster.celery_executor, cluster.celery_config(settings)
    forked = {"forkserver": {"preload_modules": _PRELOADED}}
    return dg.multiprocess_executor, {"max_concurrent": settings.shards, "start_method": forked}


class _Fitting(dg.Executor):
    """Dagster makes an executor before it shows it the run, so this one stands in for the one that will do the work."""

    def __init__(self, home: Home, context: dg.InitExecutorContext) -> None:
        self._home, self._context = home, context
        self._chosen = self._make(dg.in_process_executor, {})

    def _make(self, definition: dg.ExecutorDefinition, config: dict[str, Any]) -> dg.Executor:
        assert definition.executor_creation_fn
        job, instance, retried = self._context.job, self._context.instance, {"retries": {"enabled": dict[str, Any]()}}
        return definition.executor_creation_fn(dg.InitExecutorContext(job, definition, config | retried, instance))

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        with run_lock(self._home, plan_context.run_id):
            # A backfill from the UI runs Dagster's own job, which takes no tags of ours.
            plan_context.instance.add_run_tags(plan_context.run_id, home_tag(self._home))
            self._chosen = self._make(*_place(self._home, plan_context.dagster_run))
            yield from self._chosen.execute(plan_context, execution_plan)

    @property
    def retries(self) -> Any:
        return self._chosen.retries

    def __getattr__(self, name: str) -> Any:
        return getattr(self._chosen, name)


def executor(home: Home) -> dg.ExecutorDefinition:
    @dg.executor(requirements=dg.multiple_process_executor_requirements())
    def fitting(context: dg.InitExecutorContext) -> dg.Executor:
        """Little work stays in the run's process. More goes to the cores or, with a broker, to the workers."""
        return _Fitting(Home(home.path), context)

    return fitting
