"""Starts runs and the UI from the command line, on the home's own Dagster instance."""

import os
import sys
from importlib.resources import files
from typing import NoReturn

import dagster as dg
from filelock import FileLock

from nightfold.pipelines.building import job_for
from nightfold.pipelines.jobs import run_config
from nightfold.pipelines.partitions import tags_of
from nightfold.scope import Scope, Work
from nightfold.storage.disk import write_atomically
from nightfold.storage.home import Home


def instance_of(home: Home) -> dg.DagsterInstance:
    folder = home.path / "dagster"
    with FileLock(home.path / "locks" / "dagster"):  # two first runs would both create its databases
        if not (folder / "dagster.yaml").exists():
            folder.mkdir(exist_ok=True)
            write_atomically(folder / "dagster.yaml", (files(__package__) / "data" / "dagster.yaml").read_bytes())
        return dg.DagsterInstance.from_config(str(folder))


def run(home: Home, scope: Scope, work: Work) -> tuple[str, list[str]]:
    """Returns the run's id, and why it failed if it did."""
    job = dg.build_reconstructable_job(job_for.__module__, job_for.__name__, reconstructable_args=(str(home.path),))
    config = run_config(home.settings, work) | {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    with (
        instance_of(home) as instance,
        dg.execute_job(job, instance, run_config=config, tags=tags_of(scope, work)) as result,
    ):
        errors = [event.step_failure_data.error for event in result.get_step_failure_events()]
        causes = [(error.cause or error).message.strip().partition(": ")[2] for error in errors if error]
        return result.run_id, causes or ["the run was interrupted"] * (not result.success)


def serve_ui(home: Home, host: str, port: int) -> NoReturn:
    """Becomes Dagster's web server and daemon."""
    instance_of(home).dispose()
    folder = home.path / "dagster"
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
    os.execve(sys.executable, [sys.executable, "-P", "-m", "dagster", *arguments], os.environ | own)
