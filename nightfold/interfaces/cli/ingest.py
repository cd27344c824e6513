"""`nightfold import`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nightfold import Admin
from nightfold.errors import InputError
from nightfold.interfaces.cli.terminal import Day, counted, home_option, json_option, progress, say, say_json
from nightfold.settings import checked_zone

if TYPE_CHECKING:
    from nightfold.ingest.importer import Report

FORMATS = Admin.formats()


def _zone(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    try:
        return name and checked_zone(name)
    except InputError as error:
        raise click.BadParameter(str(error)) from None


@click.command("import")
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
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
@click.option("--day", type=Day(), help="The day of logs that have no dates.")
@click.option("--prune", is_flag=True, help="Then delete the inbox files that are wholly stored.")
@home_option
@json_option
def import_(
    paths: tuple[Path, ...], format_: str | None, prune: bool, admin: Admin, as_json: bool, **answers: Any
) -> None:
    """Read logs into the home: files, folders or zips, or the inbox when no path is given."""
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
    if report.messages or report.skipped or not report.failed:
        say(f"{report.path} ({', '.join(report.formats) or 'no logs'})", bold=True)
        days = f", {report.first} to {report.last}" if report.first else ""
        users = f" of {report.users:,} users" if report.users > 1 else ""
        say(f"  {counted(report.messages, 'message')} in {counted(report.conversations, 'conversation')}{users}{days}")
    if report.messages:
        say(f"  {report.new:,} new, {report.edited:,} edited, {counted(report.duplicates, 'duplicate')}")
        say(f"  by role: {', '.join(f'{role} {count:,}' for role, count in report.roles.most_common())}")
    for reason, count in report.skipped.most_common():
        say(f"  skipped {reason}: {count:,}")
    for fault in report.faults:
        say(fault, error=True)
    if report.failed > len(report.faults):
        say(f"and {counted(report.failed - len(report.faults), 'more fault')}", error=True)
