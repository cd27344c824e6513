"""What all commands share: the --home and --json options, and printing that keeps users' text harmless."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

if TYPE_CHECKING:
    from nightfold import Admin
    from nightfold.model import Progress

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    """Control characters are spelt out, so that no text can drive the terminal."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def say(text: str = "", *, error: bool = False, bold: bool = False) -> None:
    click.secho(harmless(text), err=error, bold=bold or None)


def say_json(value: object) -> None:
    say(msgspec.json.format(msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode(value)).decode())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_of(lines: Sequence[str], count: int, hint: str = "") -> list[str]:
    """With a last line that says how many more there are."""
    return [*lines[:count], f"and {len(lines) - count} more{hint}"] if len(lines) > count else list(lines)


def say_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [["" if cell is None else " ".join(harmless(str(cell)).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(columns, *cells, strict=True)]
    for n, row in enumerate([columns, *cells]):
        say("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip(), bold=not n)


@contextmanager
def progress(title: str) -> Iterator["Progress"]:
    """A bar on standard error, when that is a terminal."""
    from rich.console import Console
    from rich.progress import Progress as Bar

    console = Console(stderr=True)
    with Bar(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _admin(ctx: click.Context, _: click.Parameter, path: Path | None) -> "Admin":
    from nightfold import Admin

    admin = Admin(path or ctx.obj)
    ctx.meta["home"] = admin.path
    return admin


class DayParameter(click.DateTime):
    name = "day"

    def __init__(self) -> None:
        super().__init__(["%Y-%m-%d"])

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return "YYYY-MM-DD"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> date:  # type: ignore[override]
        parsed: datetime = super().convert(value, param, ctx)
        return parsed.date()


home_option = click.option(
    "--home",
    "admin",
    type=click.Path(file_okay=False, path_type=Path),
    callback=_admin,
    help="The folder that holds all state.  [default: $NIGHTFOLD_HOME, else ~/.nightfold]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
