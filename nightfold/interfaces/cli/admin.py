"""`status`, `sql` and `doctor`."""

import csv
import io
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from nightfold import Admin
from nightfold.interfaces.cli.terminal import counted, home_option, json_option, say, say_json, say_table

if TYPE_CHECKING:
    from nightfold.admin.status import UserStatus

ROWS = 50  # users listed; those who need attention come first


def _remarks(user: "UserStatus") -> Iterator[str]:
    if user.cause:
        again = f"next try {user.retry_at:%Y-%m-%d %H:%M} UTC" if user.retry_at else "no more tries"
        yield f"is {user.state} ({again}; `nightfold run --user {user.key}` tries now): {user.cause}"
    if user.not_understood:
        yield f"has {user.not_understood} of {user.messages} messages that were not understood; they are searchable"
    if user.future:
        yield f"has {user.future} messages dated in the future; they are searchable, and wait for their day"
    for request in user.forget_requests:
        asked = f"asked {request.age_days} days ago: “{request.text}” ({request.id})"
        if request.facts or request.messages:
            found = f"It found {counted(request.facts, 'fact')} and {counted(request.messages, 'message')}"
            yield f"{asked}. {found}, now hidden; `forget --requested` erases, and `correct` with this id withdraws"
        else:
            yield f"{asked}. It found nothing; `search` for what is meant, or close it with `forget --requested`"
    for edit in user.edits:
        yield f"changed {edit.path} on {edit.day}: {edit.outcome}"
    for path in user.foreign_files:
        yield f"has {path} in their repo, which is not nightfold's; it is left alone"


@click.command()
@click.option("--user", "user_id", help="Only this user, by id or key.")
@click.option(
    "--check", is_flag=True, help="Exit 1 if anything has failed, or work or a request to forget has waited too long."
)
@home_option
@json_option
def status(user_id: str | None, check: bool, admin: Admin, as_json: bool) -> None:
    """Show what is pending or failed, and why."""
    found = admin.status(user_id)
    if as_json:
        say_json(found)
        sys.exit(check and bool(found.problems))
    say(f"{found.home}: {len(found.users)} users, engine {found.engine}")
    listed = sorted(found.users, key=lambda user: (user.state == "ok", user.state == "pending"))
    if listed:
        rows = [(u.user, u.state, len(u.pending), u.last_day, u.messages, u.facts, u.key) for u in listed[:ROWS]]
        say_table(["user", "state", "pending days", "last day", "messages", "facts", "key"], rows)
    if len(listed) > ROWS:
        say(f"and {len(listed) - ROWS} more; --json lists them all")
    for user in listed:
        for remark in _remarks(user):
            say(f"{user.user} {remark}")
    for path, cause in found.inbox_failures.items():
        say(f"inbox: {path}: {cause}")
    if found.source_failure:
        say(f"source: {found.source_failure}")
    if found.inbox_waiting:
        say(f"{found.inbox_waiting} inbox files wait to be imported")
    if found.backlog:
        say(f"{found.backlog} old user-days wait for a backfill; `nightfold run --dry-run` gives the cost")
    for problem in found.problems:
        say(f"Problem: {problem}", bold=True)
    sys.exit(check and bool(found.problems))


@click.command()
@click.argument("query", required=False)
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@home_option
@json_option
def sql(query: str | None, as_csv: bool, admin: Admin, as_json: bool) -> None:
    """Query lineage and metrics with DuckDB. Without a QUERY, list the views."""
    columns, rows = admin.metrics.sql(query)
    if as_json:
        say_json([dict(zip(columns, row, strict=True)) for row in rows])
    elif as_csv:
        # A spreadsheet would run a cell that starts like a formula.
        inert = [
            [f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell for cell in row]
            for row in rows
        ]
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows([columns, *inert])
        say(text.getvalue().removesuffix("\n"))
    else:
        say_table(columns, [[round(cell, 6) if isinstance(cell, float) else cell for cell in row] for row in rows])


@click.command()
@click.option("--user", "user_id", help="Only this user, by id or key.")
@click.option(
    "--rewrite", is_flag=True, help="Write a missing or damaged repo again from the store. Commit ids change."
)
@home_option
@json_option
def doctor(user_id: str | None, rewrite: bool, admin: Admin, as_json: bool) -> None:
    """Check stores, repos, indexes and the ledger against each other, and make again whatever is derived."""
    findings = admin.doctor(user_id, rewrite=rewrite)
    if as_json:
        say_json(findings)
    for finding in findings if not as_json else ():
        say(f"{'Note' if finding.mended else 'Problem'}: {finding.user or 'home'}: {finding.problem}")
    if not findings and not as_json:
        say("All is in order.")
    sys.exit(any(not finding.mended for finding in findings))
