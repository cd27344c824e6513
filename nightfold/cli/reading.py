"""The commands that read one user's memory."""

from datetime import date

import click

from nightfold.cli.terminal import Day, home_option, json_option, say, say_json, say_table
from nightfold.memory import Memory
from nightfold.storage.home import Home

as_of_option = click.option("--as-of", type=Day(), help="Memory as it stood at the end of this day.")
history_option = click.option("--history", is_flag=True, help="Include what is no longer current.")


@click.command()
@click.argument("user")
@click.argument("query")
@click.option("--limit", default=10, show_default=True, type=click.IntRange(1))
@as_of_option
@history_option
@home_option
@json_option
def search(user: str, query: str, limit: int, as_of: date | None, history: bool, home: Home, as_json: bool) -> None:
    """Search facts, digests and messages, by words or by meaning."""
    hits = Memory(user, home).search(query, limit, as_of, history)
    if as_json:
        return say_json(hits)
    for hit in hits:
        say(f"{hit.day}  {hit.kind:7}  {'(outdated) ' * hit.outdated}{' '.join(hit.text.split())[:400]}")
        details = [hit.fact, hit.path, *(f"replaced: {text}" for text in hit.replaced)]
        if found := "  ".join(filter(None, details)):
            say(f"{'':21}{found}")
    return None if hits else say("Nothing found.", error=True)


@click.command()
@click.argument("user")
@as_of_option
@history_option
@home_option
@json_option
def facts(user: str, as_of: date | None, history: bool, home: Home, as_json: bool) -> None:
    """List facts with their ids."""
    found = Memory(user, home).facts(as_of, history)
    if as_json:
        return say_json(found)
    rows = [(f.id, f.since, f.kind, f"{f.status} {f.until or ''}", f.text) for f in found]
    return say_table(["id", "since", "kind", "status", "text"], rows)


@click.command()
@click.argument("user")
@click.argument("fact_id")
@home_option
@json_option
def why(user: str, fact_id: str, home: Home, as_json: bool) -> None:
    """Show where a fact came from: quotes, messages, verdicts, commits and runs."""
    found = Memory(user, home).why(fact_id)
    if as_json:
        return say_json(found)
    fact = found.fact
    say(fact.text, bold=True)
    say(
        f"{fact.id}: {fact.kind}, {fact.status}, since {fact.since}{f', until {fact.until}' * bool(fact.until)}, in {fact.path}"
    )
    for item in found.evidence:
        say(f"\n{item.time:%Y-%m-%d %H:%M}  {item.effect}: {item.text}")
        say(f"  quote    “{' '.join(item.quote.split())}”, by {item.speaker or item.role}, observed by {item.engine}")
        say(f"  message  {item.message} in conversation {item.conversation}{f', from {item.file}' * bool(item.file)}")
        say(f"  commit   {item.commit[:12]}, by run {item.run}" if item.commit else "  commit   none yet")
    return None
