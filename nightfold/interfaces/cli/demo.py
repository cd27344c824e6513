"""`demo`: consolidates a fortnight for real, then shows what came of it."""

import os
import shlex
from pathlib import Path

import click

from nightfold import Admin
from nightfold.errors import NightfoldError
from nightfold.interfaces.cli import query as queries
from nightfold.interfaces.cli.run import consolidate_with_dagster
from nightfold.interfaces.cli.terminal import say

DEFAULT = Path("~/.nightfold-demo")


def _heading(text: str) -> None:
    say(f"\n── {text} ".ljust(100, "─"), bold=True)


def _show(page: Path) -> None:
    say(page.read_text(encoding="utf-8").rpartition("---\n")[2].strip())


@click.command()
@click.option(
    "--home",
    "path",
    type=click.Path(file_okay=False, path_type=Path),
    help=f"A new folder.  [default: {DEFAULT}]",
)
@click.pass_context
def demo(ctx: click.Context, path: Path | None) -> None:
    """Consolidate a bundled, model-written fortnight in a home of its own, and show the result."""
    os.environ["NIGHTFOLD_ENGINE"] = "embedded"  # a demo never spends money
    admin = Admin.demo(path or ctx.obj or DEFAULT)
    say("Consolidating a fortnight of three users' conversations. The first run downloads 410 MB of models.")
    if problems := consolidate_with_dagster(admin).problems:
        raise NightfoldError(problems[0])
    memory = admin.memory("ada")
    moved = next(fact for fact in memory.facts() if "Bergen" in fact.text)

    _heading("One commit a day: git log")
    for change in memory.history(limit=100):
        say(f"{change.commit[:7]} {change.subject}")
    _heading("Ada moves, and the old fact is kept as past: git show")
    for patch in memory.diff(moved.path):
        say(patch.diff.strip())
    _heading("PROFILE.md")
    _show(memory.path / "PROFILE.md")
    for page in sorted(admin.memory("noor").path.glob("workstreams/*/*bathroom*.md")):
        _heading(f"Noor texts as people do, and has a project: workstreams/{page.parent.name}/{page.name}")
        _show(page)
    for query in ("Italian noodles I enjoy", "where does my gf work"):
        _heading(f'nightfold search ada "{query}"')
        ctx.invoke(queries.search, user="ada", query=query, limit=1, admin=admin)
    _heading(f"nightfold why ada {moved.id}")
    ctx.invoke(queries.why, user="ada", fact_id=moved.id, admin=admin)
    _heading("Look further")
    say(f"Ada's repo: {memory.path}")
    say(f"export NIGHTFOLD_HOME={shlex.quote(str(admin.path))}")
    say("nightfold facts ada --history    # the exam has expired; the one-time code was never stored")
    say("nightfold context ravi           # what an assistant is given each turn")
    say("nightfold ui                     # lineage and metrics in Dagster")
    say("nightfold serve                  # the memory browser and HTTP API")
