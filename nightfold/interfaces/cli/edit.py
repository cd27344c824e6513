"""The commands that change one user's memory or settings."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nightfold import Admin
from nightfold.errors import InputError
from nightfold.interfaces.cli.terminal import first_of, home_option, json_option, say, say_json

if TYPE_CHECKING:
    from nightfold import Erasure, Receipt

SHOWN = 20


@click.command()
@click.argument("user")
@click.argument("text")
@click.option("--project", metavar="NAME", help="The project in which alone it holds.")
@home_option
@json_option
def remember(user: str, text: str, project: str | None, admin: Admin, as_json: bool) -> None:
    """Tell memory something, as the user. It shows in context and search at once, and reaches git with the next run."""
    source = admin.memory(user, create=True).remember(text, project)
    say_json(source) if as_json else say("Remembered. The next run commits it.")


@click.command()
@click.argument("user")
@click.argument("fact_id")
@click.argument("text", required=False)
@home_option
@json_option
def correct(user: str, fact_id: str, text: str | None, admin: Admin, as_json: bool) -> None:
    """Replace a fact with TEXT, or without TEXT mark it as never true. It is committed at once."""
    fact = admin.memory(user).correct(fact_id, text)
    if as_json:
        say_json(fact)
    elif fact:
        past = f" It is {fact.status}, and stays so: only its wording changed."
        say(f"{fact.id}  {fact.text}  ({fact.path}){'' if fact.status == 'current' else past}")
    else:
        say(f"{fact_id} is marked as never true.")


def _agreed(yes: bool) -> bool:
    try:
        if yes or click.confirm("Erase this for good?", err=True):
            return True
    except click.Abort:
        raise InputError("nothing was erased: answer the question, or pass --yes") from None
    raise InputError("nothing was erased")


@click.command()
@click.argument("user")
@click.option("--fact", "facts", multiple=True, metavar="ID", help="A fact, with the words that stated it.")
@click.option("--text", "phrases", multiple=True, metavar="PHRASE", help="A phrase, and every fact that holds it.")
@click.option("--conversation", "conversations", multiple=True, metavar="ID", help="A whole conversation.")
@click.option("--requested", is_flag=True, help="What the user asked, in conversations, to have forgotten.")
@click.option("--all", "everything", is_flag=True, help="The user: memory, messages, settings and tokens.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@home_option
@json_option
def forget(
    user: str,
    facts: tuple[str, ...],
    phrases: tuple[str, ...],
    conversations: tuple[str, ...],
    requested: bool,
    everything: bool,
    yes: bool,
    admin: Admin,
    as_json: bool,
) -> None:
    """Erase something for good, from all notes, messages, indexes and git history."""
    if everything == bool(facts or phrases or conversations or requested):
        raise click.UsageError("choose --all, or any of --fact, --text, --conversation and --requested")

    def confirm(erasure: "Erasure") -> bool:
        for title, lines in (("statements", erasure.statements), ("messages, in whole or in part", erasure.passages)):
            say(f"{len(lines)} {title}{':' if lines else ''}", error=as_json, bold=True)
            for line in first_of(lines, SHOWN):
                say(f"  {' '.join(line.split())[:200]}", error=as_json)
        return _agreed(yes or (requested and not erasure.messages))

    def confirm_all(receipt: "Receipt") -> bool:
        say(f"All of {receipt.user}: {receipt.messages} messages, their repo, settings and tokens.", error=as_json)
        return _agreed(yes)

    memory = admin.memory(user)
    done: Erasure | Receipt
    if everything:
        done = receipt = memory.forget_all(confirm=confirm_all)
        held = f"{receipt.messages} messages and {receipt.observations} observations"
        summary = f"Receipt: erased {receipt.user}, with {held}, at {receipt.erased_at.isoformat()}."
    else:
        done = erasure = memory.forget(facts, phrases, conversations, requested=requested, confirm=confirm)
        erased = f"Erased from {erasure.messages} messages, and from all of git's history."
        summary = erased if erasure.messages or erasure.statements else "Nothing stored matches."
    if as_json:
        return say_json(done)
    say(summary)
    return say("\n  ".join(["Out of reach:", *done.out_of_reach]))


@click.command("user")
@click.argument("user", required=False)
@click.option("--name")
@click.option("--email")
@click.option("--timezone", metavar="TZ", help="Such as Europe/Oslo. A change applies from now on.")
@click.option(
    "--bucket", "buckets", multiple=True, metavar="KEY=DESCRIPTION", help="A topic of the user's own. KEY= removes it."
)
@click.option("--me", multiple=True, metavar="NAME", help="The user's name in chat exports.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="For exports whose dates read both ways.")
@click.option(
    "--csv",
    "table",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Columns: user, name, email, timezone.",
)
@home_option
@json_option
def user_command(
    user: str | None,
    buckets: tuple[str, ...],
    me: tuple[str, ...],
    table: Path | None,
    admin: Admin,
    as_json: bool,
    **plain: Any,
) -> None:
    """Show or change a user's settings, or many users' from a CSV file."""
    if (user is None) == (table is None):
        raise click.UsageError("name a user, or pass --csv")
    if table:
        results = admin.configure_from_csv(table)
        faults = list(filter(None, results))
        count = len(results) - len(faults)
        say_json({"users": count, "faults": faults}) if as_json else say(f"Set {count} users.")
        for fault in faults:
            say(f"Error: {fault}", error=True)
        sys.exit(bool(faults))
    assert user is not None
    if any("=" not in bucket for bucket in buckets):
        raise click.UsageError("a bucket is written KEY=DESCRIPTION")
    if buckets or me or any(value is not None for value in plain.values()):
        described = {
            key.strip().lower(): about.strip() or None for key, _, about in (b.partition("=") for b in buckets)
        }
        admin.configure(user, buckets=described, me=me or None, **plain)
    memory = admin.memory(user)
    own = memory.settings()
    shown = {
        "user": user,
        "timezone": own.timezone,
        **own.model_dump(exclude={"zones"}),
        "key": admin.key_of(user),
        "repo": str(memory.path),
    }
    if as_json:
        return say_json(shown)
    for name, value in shown.items():
        listed = [f"{key}={about}" for key, about in value.items()] if isinstance(value, dict) else value
        if listed:
            say(f"{name:11}{listed if isinstance(listed, str) else '; '.join(listed)}")
    return None
