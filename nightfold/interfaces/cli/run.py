"""`run`, `ui` and `worker`: the commands that load Dagster."""

from datetime import date
from typing import Any

import click

from nightfold import Admin, RunResult
from nightfold.interfaces.cli.spending import say_forecast
from nightfold.interfaces.cli.terminal import DayParameter, counted, home_option, json_option, progress, say, say_json


def _launch(*arguments: Any) -> tuple[str, list[str]]:
    """Dagster takes seconds to load, so not before there is work for it."""
    from nightfold.pipelines import launch

    return launch.run(*arguments)


def consolidate_with_dagster(
    admin: Admin, first: date | None = None, last: date | None = None, user: str | None = None
) -> RunResult:
    with progress("Consolidating") as show:
        return admin.consolidate(first, last, user, launch=_launch, progress=show)


@click.command()
@click.option("--from", "first", type=DayParameter(), help="The first day to take.")
@click.option("--to", "last", type=DayParameter(), help="The last day to take.")
@click.option("--user", "user_id", help="Only this user, by id or key.")
@click.option("--dry-run", is_flag=True, help="Say what would be done and what it would cost.")
@home_option
@json_option
def run(first: date | None, last: date | None, user_id: str | None, dry_run: bool, admin: Admin, as_json: bool) -> None:
    """Consolidate whatever is pending, today included, as a Dagster run.

    New inbox files are imported first. Failed and parked users are tried again.
    """
    if dry_run:
        say_forecast(admin.forecast(first, last, user_id), as_json)
        if waiting := admin.inbox_waiting():
            say(f"Not counted: {waiting} inbox files, which a run imports first.", error=True)
        return
    done = consolidate_with_dagster(admin, first, last, user_id)
    if as_json:
        say_json(done)
    elif not done.run:
        say("Nothing is pending.")
    else:
        days = f"{done.days} of {done.days + done.pending} user-days"
        say(f"Consolidated {days} for {counted(done.users, 'user')}, in run {done.run}.")
    for problem in done.problems:
        say(f"Error: {problem}", error=True)
    raise SystemExit(bool(done.problems))


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Dagster's UI has no login: keep it private.")
@click.option("--port", default=3000, show_default=True)
@home_option
def ui(host: str, port: int, admin: Admin) -> None:
    """Start the Dagster UI and daemon, with the schedule and sensors on."""
    from nightfold.pipelines import launch

    admin.create()
    say(f"Dagster is starting at http://{host}:{port} and watches {admin.inbox}. Ctrl-C stops it.")
    launch.serve_ui(admin.home, host, port)


@click.command()
@home_option
def worker(admin: Admin) -> None:
    """Take steps of runs from the broker, as one of several machines that share this home."""
    from nightfold.pipelines import launch

    raise SystemExit(launch.serve_steps(admin.home))
