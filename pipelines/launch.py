"""Starts runs, the UI and workers from the command line, on the home's own Dagster instance."""

import os
import signal
import sys
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

import dagster as dg

from nightfold.assets.holdups import is_repeated
from nightfold.consolidate.scope import Scope, Work, count_shards
from nightfold.errors import InputError
from nightfold.pipelines.building import job_for, standalone
from nightfold.pipelines.requests import request_for
from nightfold.settings import Settings
from nightfold.storage.disk import write_atomically
from nightfold.storage.home import Home


def _folder(home: Home) -> Path:
    return home.path / ("dagster-postgres" if home.settings.postgres else "dagster")


def _join_cluster(settings: Settings) -> None:
    if not (find_spec("dagster_postgres") and find_spec("dagster_celery")):
        raise InputError("the `postgres` and `broker` settings need the extra: pip install 'nightfold[cluster]'")
    from nightfold.pipelines import cluster

    cluster.reach(settings)
    # postgres.yaml has Dagster look here. It installs psycopg2, and SQLAlchemy 2.1 would take another driver.
    os.environ["DAGSTER_POSTGRES_URL"] = str(settings.postgres).replace("://", "+psycopg2://", 1)


def instance_of(home: Home) -> dg.DagsterInstance:
    folder, parts = _folder(home), ["dagster.yaml"]
    if home.settings.postgres:
        _join_cluster(home.settings)
        parts.append("postgres.yaml")
    with home.lock("dagster"):  # two first runs would both create its databases
        if not (folder / "dagster.yaml").exists():
            folder.mkdir(exist_ok=True)
            shipped = b"".join((files(__package__) / "data" / part).read_bytes() for part in parts)
            write_atomically(folder / "dagster.yaml", shipped)
        return dg.DagsterInstance.from_config(str(folder))


def run(home: Home, scope: Scope, work: Work) -> tuple[str, list[str]]:
    """Returns the run's id, and why it failed if that was for the work that it was asked to do."""
    config = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    with instance_of(home) as instance:
        request = request_for(standalone(home), scope, work)
        arguments = {"path": str(home.path), "name": request.job_name, "alone": count_shards(home.settings, work) < 2}
        job = dg.build_reconstructable_job(job_for.__module__, job_for.__name__, reconstructable_kwargs=arguments)
        with dg.execute_job(job, instance, run_config=config, tags=request.tags) as result:
            failures = [event.step_failure_data for event in result.get_step_failure_events()]
            if not (failures or result.success):
                return result.run_id, ["the run was interrupted"]
            errors = [f.error for f in failures if f.error and not is_repeated(f.user_failure_data)]
            return result.run_id, [(error.cause or error).message.strip().partition(": ")[2] for error in errors]


def serve_ui(home: Home, host: str, port: int) -> NoReturn:
    """Becomes Dagster's web server and daemon."""
    instance_of(home).dispose()
    folder = _folder(home)
    workspace = (
        "load_from: [{python_module: {module_name: nightfold.pipelines.definitions, location_name: nightfold}}]\n"
    )
    write_atomically(folder / "workspace.yaml", workspace.encode())
    reached_at = f"http://{'127.0.0.1' if host == '0.0.0.0' else host}:{port}"
    own = {"DAGSTER_HOME": str(folder), "NIGHTFOLD_HOME": str(home.path), "NIGHTFOLD_DAGSTER_URL": reached_at}
    arguments = [
        "dev",
        "--workspace",
        str(folder / "workspace.yaml"),
        "--host",
        host,
        "--port",
        str(port),
        "--log-level",
        "warning",
    ]
    # A script's `&` ignores SIGINT, and Dagster would then ignore SIGTERM too.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    quiet = "ignore:Found a dagster instance configuration"  # the checkout's, which is for `dagster dev`
    os.execve(sys.executable, [sys.executable, "-P", "-W", quiet, "-m", "dagster", *arguments], os.environ | own)


def serve_steps(home: Home) -> int:
    """Works as a Celery worker until it is stopped. Returns an exit code."""
    if not home.settings.broker:
        raise InputError(f"a worker needs the `broker` and `postgres` settings, and {home.path} has no broker")
    instance_of(home).dispose()
    from nightfold.pipelines import cluster

    return cluster.work(home.settings)
