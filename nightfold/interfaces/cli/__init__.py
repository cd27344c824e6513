"""The command line. Each command's module is loaded only when it is called, so that reading starts fast."""

import gc
import os
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from nightfold.api.failures import cause_of
from nightfold.interfaces.cli.terminal import harmless

MODULES = {
    "demo": ["demo"],
    "run": ["run", "ui", "worker"],
    "ingest": ["import"],
    "query": ["search", "context", "facts", "todos", "tally", "why", "history", "export"],
    "serve": ["mcp", "serve", "token"],
    "hooks": ["hooks"],
    "edit": ["remember", "correct", "forget", "user"],
    "spending": ["usage", "rebuild"],
    "admin": ["status", "sql", "doctor"],
}
_MODULE_OF = {command: module for module, commands in MODULES.items() for command in commands}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULE_OF)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = import_module(f"{__name__}.{_MODULE_OF[cmd_name]}") if cmd_name in _MODULE_OF else None
        found = (item for item in vars(module).values() if isinstance(item, click.Command)) if module else ()
        return next((command for command in found if command.name == cmd_name), None)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, click.ClickException):
            raise
        except Exception as error:
            if not (cause := cause_of(error, ctx.meta.get("home"))):
                raise
            raise click.ClickException(harmless(cause)) from None


def start() -> None:
    """The program's entry. Loading modules makes little garbage, and ending needs no search for any."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start a thread a core, and each spins at first
    gc.set_threshold(50_000)
    try:
        main()
    finally:
        gc.freeze()


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option("--home", type=click.Path(file_okay=False, path_type=Path), help="The folder that holds all state.")
@click.version_option(package_name="nightfold")
@click.pass_context
def main(ctx: click.Context, home: Path | None) -> None:
    """Long-term memory for AI assistants: conversation logs in, git-tracked Markdown out."""
    ctx.obj = home
