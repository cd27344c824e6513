"""`nightfold import`."""

from datetime import date
from pathlib import Path

import click
from pydantic import TypeAdapter, ValidationError

from nightfold.ingest import inbox
from nightfold.ingest.formats.catalogue import FORMATS
from nightfold.ingest.formats.files import on_disk
from nightfold.ingest.formats.items import Answers, DateOrder
from nightfold.ingest.importer import Report, import_path
from nightfold.interfaces.cli.terminal import Day, home_option, json_option, progress, say, say_json
from nightfold.settings import Zone, explain
from nightfold.storage.home import Home


def _zone(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    try:
        return name and TypeAdapter[str](Zone).validate_python(name)
    except ValidationError as error:
        raise click.BadParameter(explain(error)) from None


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
    paths: tuple[Path, ...],
    user: str | None,
    format_: str | None,
    me: tuple[str, ...],
    timezone: str | None,
    date_order: DateOrder | None,
    day: date | None,
    prune: bool,
    home: Home,
    as_json: bool,
) -> None:
    """Read logs into the home: files, folders or zips, or the inbox when no path is given."""
    if prune and paths:
        raise click.UsageError("--prune works on the inbox only; leave out the paths")
    answers = Answers(user and user.strip(), format_, me, timezone, date_order, day)
    reports = []
    for path in paths or [home.inbox]:
        size = sum(file.stat().st_size for file in on_disk(path) if file.is_file())
        with progress("Importing", size) as advance:
            outcomes = [import_path(home, path, answers, advance)] if paths else inbox.take_all(home, answers, advance)
        reports += [outcome.report for outcome in outcomes]
    if not paths:
        fresh = {report.path for report in reports}
        standing = [(path, cause) for path, cause in inbox.failures(home) if path not in fresh]
        reports += [Report(path, failed=1, faults=[f"{path}: {cause}"]) for path, cause in standing]
    pruned = inbox.prune(home) if prune else []
    if as_json:
        say_json({"imports": reports, "pruned": pruned})
    else:
        for report in reports:
            _show(report)
        for file in pruned:
            say(f"Deleted {file}")
        if not reports:
            say(f"Nothing new in {home.inbox}")
        elif any(report.new or report.edited for report in reports):
            say("Next: nightfold run")
    if any(report.failed for report in reports):
        raise SystemExit(1)


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _show(report: Report) -> None:
    if report.messages or report.skipped or not report.failed:
        say(f"{report.path} ({', '.join(report.formats) or 'no logs'})", bold=True)
        days = f", {report.first} to {report.last}" if report.first else ""
        users = f" of {report.users:,} users" if report.users > 1 else ""
        say(f"  {_some(report.messages, 'message')} in {_some(report.conversations, 'conversation')}{users}{days}")
    if report.messages:
        say(f"  {report.new:,} new, {report.edited:,} edited, {_some(report.duplicates, 'duplicate')}")
        say(f"  by role: {', '.join(f'{role} {count:,}' for role, count in report.roles.most_common())}")
    for reason, count in report.skipped.most_common():
        say(f"  skipped {reason}: {count:,}")
    for fault in report.faults:
        say(fault, error=True)
    if report.failed > len(report.faults):
        say(f"and {_some(report.failed - len(report.faults), 'more fault')}", error=True)
