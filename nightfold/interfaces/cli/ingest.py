"""`nightfold import`."""

import re
import sys
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from nightfold import Admin
from nightfold.errors import InputError
from nightfold.interfaces.cli.terminal import DayParameter, counted, home_option, json_option, progress, say, say_json
from nightfold.settings import checked_zone

if TYPE_CHECKING:
    from nightfold.ingest.importer import Report

FORMATS = Admin.formats()


def _zone(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    try:
        return name and checked_zone(name)
    except InputError as error:
        raise click.BadParameter(str(error)) from None


def _places(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[Path | str | IO[bytes]]:
    def place(text: str) -> Path | str | IO[bytes]:
        if text == "-":
            return sys.stdin.buffer
        if "://" in text:
            return text
        if not Path(text).exists():  # what comes before an @ may be the password of a mistyped URL
            raise click.BadParameter(f"Path {re.sub(r':.*@', ':***@', text)!r} does not exist.")
        return Path(text)

    return list(map(place, given))


def _columns(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("write it as FIELD=COLUMN, such as text=body")
    return {field: column for field, _, column in (pair.partition("=") for pair in pairs)}


@click.command("import")
@click.argument("paths", nargs=-1, metavar="[PATH | URL | -]...", callback=_places)
@click.option("--user", metavar="USER", help="Whose memory, where the log does not say.")
@click.option(
    "--format",
    "format_",
    type=click.Choice(FORMATS, case_sensitive=False),
    metavar="NAME",
    help=f"One of {', '.join(FORMATS)}.  [default: recognised by content]",
)
@click.option("--me", multiple=True, metavar="NAME", help="The speaker who is the user. Repeat it for other names.")
@click.option("--timezone", metavar="TZ", callback=_zone, help="The zone of these logs.  [default: the user's]")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read 01/02/2026, if no date settles it.")
@click.option("--day", type=DayParameter(), help="The day of logs that have no dates.")
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=COLUMN",
    callback=_columns,
    help="Where a field of the native log is, such as text=body. Repeat it.",
)
@click.option("--table", metavar="NAME", help="The table or view, for a database's URL.")
@click.option("--query", metavar="SQL", help="A SELECT, in place of --table.")
@click.option("--from", "first", type=DayParameter(), help="The first day to read from a URL.")
@click.option("--to", "last", type=DayParameter(), help="The last day to read from a URL.")
@click.option("--again", is_flag=True, help="Read a URL whole, and not only what is new.")
@click.option("--prune", is_flag=True, help="Then delete the inbox files that are wholly stored.")
@home_option
@json_option
def import_(
    paths: list[Path | str | IO[bytes] | None],
    format_: str | None,
    prune: bool,
    admin: Admin,
    as_json: bool,
    **answers: Any,
) -> None:
    """Read logs into the home: files, folders or zips, or the inbox when no path is given.

    A URL is a database's, as SQLAlchemy writes it, or s3://bucket/prefix. Only what is new there is read.
    A dash is standard input.
    """
    if prune and paths:
        raise click.UsageError("--prune works on the inbox only; leave out the paths")
    reports = []
    for path in paths or [None]:
        with progress("Importing") as show:
            reports += admin.import_logs(path, format=format_, progress=show, **answers)
    pruned = admin.prune_inbox() if prune else []
    if as_json:
        say_json({"imports": reports, "pruned": pruned})
    else:
        for report in reports:
            _show(report)
        for file in pruned:
            say(f"Deleted {file}")
        if not reports:
            say(f"Nothing new in {admin.inbox}")
        elif any(report.new or report.edited for report in reports):
            say("Next: nightfold run")
    if any(report.failed for report in reports):
        raise SystemExit(1)


def _show(report: "Report") -> None:
    if not (report.messages or report.skipped or report.failed) and isinstance(report.path, str):
        say(f"Nothing new in {report.path}")
    elif report.messages or report.skipped or not report.failed:
        say(f"{report.path} ({', '.join(report.formats) or 'no logs'})", bold=True)
        days = f", {report.first} to {report.last}" if report.first else ""
        users = f" of {report.users:,} users" if report.users > 1 else ""
        say(f"  {counted(report.messages, 'message')} in {counted(report.conversations, 'conversation')}{users}{days}")
    if report.messages:
        say(f"  {report.new:,} new, {report.edited:,} edited, {counted(report.duplicates, 'duplicate')}")
        say(f"  by role: {', '.join(f'{role} {count:,}' for role, count in report.roles.most_common())}")
    if report.zoneless:
        say(f"  no time zone is known for {counted(report.zoneless, 'message')}, so days are UTC's or as written")
        say("    to mend them: `nightfold user USER --timezone TZ`, then `nightfold rebuild USER`")
    if report.ahead:
        say(f"  {report.ahead:,} dated up to a day in the future, and taken as said a little before now")
    if report.future:
        say(f"  {report.future:,} dated further in the future, and not consolidated before their day")
    for reason, count in report.skipped.most_common():
        say(f"  skipped {reason}: {count:,}")
    for fault in report.faults:
        say(fault, error=True)
    if report.failed > len(report.faults):
        say(f"and {counted(report.failed - len(report.faults), 'more fault')}", error=True)
