"""`run`, `ui` and `worker`: the commands that load Dagster."""

import threading
from datetime import date

import click

from nightfold.consolidate.scope import Scope, Work
from nightfold.errors import InputError
from nightfold.interfaces.cli.spending import preview
from nightfold.interfaces.cli.terminal import Day, home_option, json_option, progress, say, say_json
from nightfold.storage.home import Home, User

MOST_POLLED = 100  # users whose stores the progress bar looks into; of more, it counts those who are finished


def _count(work: Work) -> int:
    return sum(map(len, work.values()))


def consolidate_pending(home: Home, scope: Scope, work: Work) -> tuple[str, list[str]]:
    from nightfold.pipelines import launch

    finished = threading.Event()
    with progress("Consolidating", _count(work)) as show:

        def watch() -> None:
            while not finished.wait(0.5 + len(work) / 1000):
                flagged = set(home.pending.flagged())
                left = scope.work(home) if len(work) < MOST_POLLED else {k: d for k, d in work.items() if k in flagged}
                show(_count(work) - _count(left))

        threading.Thread(target=watch, daemon=True).start()
        try:
            return launch.run(home, scope, work)
        finally:
            finished.set()


@click.command()
@click.option("--from", "first", type=Day(), help="The first day to take.")
@click.option("--to", "last", type=Day(), help="The last day to take.")
@click.option("--user", "user_id", help="Only this user, by id or key.")
@click.option("--dry-run", is_flag=True, help="Say what would be done and what it would cost.")
@home_option
@json_option
def run(first: date | None, last: date | None, user_id: str | None, dry_run: bool, home: Home, as_json: bool) -> None:
    """Consolidate whatever is pending, today included, as a Dagster run.

    New inbox files are imported first. Failed and parked users are tried again.
    """
    from nightfold.consolidate.run import mark_hand_edits
    from nightfold.ingest import inbox

    if first and last and first > last:
        raise InputError(f"--from {first} is after --to {last}")
    problems = []
    if not dry_run and inbox.waiting(home) and (failed := inbox.import_inbox(home).failed):
        problems.append(f"{failed} inbox files could not be read in full; `nightfold status` names them")
    key = user_id and home.find(user_id).key
    scope = Scope(first or date.min, last or date.max, key)
    if not dry_run:
        mark_hand_edits(home, [key] if key else None)
    work = scope.work(home)
    if dry_run:
        return preview(home, work, as_json)
    run_id, causes = consolidate_pending(home, scope, work) if work else (None, [])
    left = scope.work(home)
    reasons = {}
    for user in (User(home, key) for key in left if home.pending.failure(key)):
        from nightfold.admin.status import user_status

        reasons[user.id] = user_status(user, []).cause
    problems += [f"{user}: {cause}" for user, cause in reasons.items()] or causes
    done = sum(len(set(days) - set(left.get(key, ()))) for key, days in work.items())
    if as_json:
        say_json({"run": run_id, "users": len(work), "days": done, "pending": _count(left), "problems": problems})
    elif not work:
        say("Nothing is pending.")
    else:
        users = f"{len(work)} user{'s' * (len(work) > 1)}"
        say(f"Consolidated {done} of {_count(work)} user-days for {users}, in run {run_id}.")
    for problem in problems:
        say(f"Error: {problem}", error=True)
    raise SystemExit(bool(problems))


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Dagster's UI has no login: keep it private.")
@click.option("--port", default=3000, show_default=True)
@home_option
def ui(host: str, port: int, home: Home) -> None:
    """Start the Dagster UI and daemon, with the schedule and sensors on."""
    from nightfold.pipelines import launch

    home.create()
    say(f"Dagster is starting at http://{host}:{port} and watches {home.inbox}. Ctrl-C stops it.")
    launch.serve_ui(home, host, port)


@click.command()
@home_option
def worker(home: Home) -> None:
    """Take steps of runs from the broker, as one of several machines that share this home."""
    from nightfold.pipelines import launch

    raise SystemExit(launch.serve_steps(home))
