"""The commands that read one user's memory."""

import sys
from datetime import date
from pathlib import Path

import click

from nightfold import Admin, Memory
from nightfold.interfaces.cli.terminal import DayParameter, home_option, json_option, say, say_json, say_table
from nightfold.model import USER

as_of_option = click.option("--as-of", type=DayParameter(), help="Memory as it stood at the end of this day.")
history_option = click.option("--history", is_flag=True, help="Include what is no longer current.")
project_option = click.option("--project", metavar="NAME", help="Leave out what belongs to other projects.")


def _marked(text: str, project: str | None) -> str:
    return f"{text} (only in project {project})" if project else text


@click.command()
@click.argument("user")
@click.argument("query")
@click.option("--limit", default=10, show_default=True, type=click.IntRange(1))
@as_of_option
@history_option
@project_option
@click.option("--rerank/--no-rerank", default=True, help="Without the reranker it is faster, and finds less.")
@home_option
@json_option
def search(
    user: str,
    query: str,
    limit: int,
    as_of: date | None,
    history: bool,
    project: str | None,
    rerank: bool,
    admin: Admin,
    as_json: bool,
) -> None:
    """Search facts, digests and messages, by words or by meaning."""
    hits = admin.memory(user).search(query, limit, as_of, history, project, rerank)
    if as_json:
        return say_json(hits)
    for hit in hits:
        text = _marked(" ".join(hit.text.split())[:400], hit.project)
        say(f"{hit.day}  {hit.kind:7}  {'(outdated) ' if hit.outdated else ''}{text}")
        details = [hit.fact, hit.path, *(f"replaced: {text}" for text in hit.replaced)]
        details += [] if hit.outdated else [f"no longer true: {claim}" for claim in hit.past_claims]
        if found := "  ".join(filter(None, details)):
            say(f"{'':21}{found}")
    return None if hits else say("Nothing found.", error=True)


@click.command()
@click.argument("user")
@as_of_option
@history_option
@project_option
@home_option
@json_option
def facts(user: str, as_of: date | None, history: bool, project: str | None, admin: Admin, as_json: bool) -> None:
    """List facts with their ids."""
    found = admin.memory(user).facts(as_of, history, project)
    if as_json:
        return say_json(found)
    rows = [(f.id, f.since, f.kind, f"{f.status} {f.until or ''}", _marked(f.text, f.project)) for f in found]
    return say_table(["id", "since", "kind", "status", "text"], rows)


@click.command()
@click.argument("user")
@click.argument("fact_id")
@home_option
@json_option
def why(user: str, fact_id: str, admin: Admin, as_json: bool) -> None:
    """Show where a fact came from: quotes, messages, verdicts, commits and runs."""
    found = admin.memory(user).why(fact_id)
    if as_json:
        return say_json(found)
    fact = found.fact
    say(_marked(fact.text, fact.project), bold=True)
    until = f", until {fact.until}" if fact.until else ""
    say(f"{fact.id}: {fact.kind}, {fact.status}, since {fact.since}{until}, in {fact.path}")
    for item in found.evidence:
        say(f"\n{item.time:%Y-%m-%d %H:%M}  {item.effect}: {item.text}")
        say(f"  quote    “{' '.join(item.quote.split())}”, by {item.speaker or item.role}, observed by {item.engine}")
        say(
            f"  message  {item.message} in conversation {item.conversation}{f', from {item.file}' if item.file else ''}"
        )
        say(f"  commit   {item.commit[:12]}, by run {item.run}" if item.commit else "  commit   none yet")
    return None


@click.command()
@click.argument("user")
@click.argument("query", required=False)
@click.option("--query", "named_query", metavar="TEXT", help="The same as QUERY.")
@click.option("--budget", default=Memory.BUDGET, show_default=True, type=click.IntRange(0), help="In tokens.")
@click.option("--conversation", metavar="ID", help="The conversation to recap.  [default: the latest]")
@project_option
@home_option
@json_option
def context(
    user: str,
    query: str | None,
    named_query: str | None,
    budget: int,
    conversation: str | None,
    project: str | None,
    admin: Admin,
    as_json: bool,
) -> None:
    """Print the block for a system prompt. A QUERY adds the facts that bear on it."""
    block = admin.memory(user).context(query or named_query, budget, conversation, project)
    say_json({"context": block, "tokens": Memory.count_tokens(block)}) if as_json else say(block)


@click.command()
@click.argument("user")
@history_option
@project_option
@home_option
@json_option
def todos(user: str, history: bool, project: str | None, admin: Admin, as_json: bool) -> None:
    """List open todos, the most pressing first."""
    found = admin.memory(user).todos(history, project)
    if as_json:
        return say_json(found)
    rows = [
        (t.id, t.owner, t.state, f"{t.due or ''}{' overdue' if t.overdue else ''}", _marked(t.title, t.project))
        for t in found
    ]
    return say_table(["id", "owner", "state", "due", "title"], rows) if found else say("No todos.", error=True)


@click.command()
@click.argument("user")
@click.argument("label", default="")
@click.option("--from", "first", type=DayParameter(), help="The period's first day.")
@click.option("--to", "last", type=DayParameter(), help="Its last day.")
@click.option("--daily", is_flag=True, help="Show each day's total.")
@home_option
@json_option
def tally(
    user: str, label: str, first: date | None, last: date | None, daily: bool, admin: Admin, as_json: bool
) -> None:
    """Add up measurements, each unit apart. A LABEL may name the period: "coffee in June"."""
    found = admin.memory(user).tally(label, first, last)
    if as_json:
        return say_json(found)
    for t in found:
        name = " ".join(filter(None, ["" if t.subject == USER else t.subject, t.label]))
        total = f"{t.format(t.total)}, from {t.days[0].day} to {t.days[-1].day}"
        say(f"{name}: {total}" if name else total, bold=True)
        each, daily_average = t.format(t.average, unit=False), t.format(t.daily_average, unit=False)
        say(f"  {t.count} measured, {each} on average; on {len(t.days)} days, {daily_average} a day")
        for day in t.days if daily else ():
            say(f"  {day.day}  {t.format(day.total)}")
    return None if found else say("No measurements match.", error=True)


@click.command("history")
@click.argument("user")
@click.argument("path", default="")
@click.option("--limit", default=20, show_default=True, type=click.IntRange(1))
@click.option("--diff", "with_diff", is_flag=True, help="Show what each commit changed.")
@home_option
@json_option
def history_command(user: str, path: str, limit: int, with_diff: bool, admin: Admin, as_json: bool) -> None:
    """List the commits that changed a note, a folder or anything, newest first."""
    memory = admin.memory(user)
    found = [(c, memory.diff(path, c.commit) if with_diff else []) for c in memory.history(path, limit)]
    if as_json:
        return say_json([vars(change) | ({"patches": patches} if with_diff else {}) for change, patches in found])
    for change, patches in found:
        say(f"{change.commit[:12]}  {change.subject}", bold=True)
        # A commit's details are of the whole day, so they would mislead beside one note.
        for text in [patch.diff for patch in patches] or [f"  {line}" for line in change.details if not path]:
            say(text)
    return None if found else say("No commits yet.", error=True)


@click.command()
@click.argument("user")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--budget", default=Memory.BUDGET, show_default=True, type=click.IntRange(100), help="Tokens for MEMORY.md."
)
@home_option
@json_option
def export(user: str, folder: Path, budget: int, admin: Admin, as_json: bool) -> None:
    """Write MEMORY.md and memory/YYYY-MM-DD.md into DIR. A file that somebody else wrote or edited is left alone."""
    done = admin.memory(user).export(folder, budget)
    counts = f"{len(done.written)} written, {done.unchanged} unchanged, {len(done.removed)} removed"
    say_json(done) if as_json else say(f"{folder}: {counts}.")
    for name in done.kept:
        say(
            f"Error: {folder / name} is not as nightfold wrote it for this user, so it stays; move it aside", error=True
        )
    sys.exit(bool(done.kept))
