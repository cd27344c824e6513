"""`nightfold import`."""

from collections import defaultdict
from pathlib import Path

import click
from pydantic import ValidationError

from nightfold.cli.terminal import home_option, json_option, say, say_json
from nightfold.intake import Intake
from nightfold.log import Line
from nightfold.settings import explain
from nightfold.storage.home import Home


@click.command("import")
@click.argument("paths", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--user", help="Whose memory, where the log does not say.")
@home_option
@json_option
def import_(paths: tuple[Path, ...], user: str | None, home: Home, as_json: bool) -> None:
    """Read logs into the home."""
    faults, new = [], 0
    for path in paths:
        users = defaultdict(list)
        with path.open(encoding="utf-8-sig") as file:
            for number, text in enumerate(file, 1):
                try:
                    if text.strip():
                        line = Line.model_validate_json(text)
                        users[line.user or user or ""].append(line)
                except ValidationError as error:
                    faults.append(f"{path}:{number}: {explain(error)}")
        for name, lines in users.items():
            new += Intake(home.user(name, create=True), str(path)).add(lines).new
    say_json({"new": new, "faults": faults}) if as_json else say("\n".join([f"{new} new messages", *faults]))
    if faults:
        raise SystemExit(1)
