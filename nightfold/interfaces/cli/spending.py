"""`usage` and `rebuild`, and the preview of what a run would cost."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from datetime import date
from math import ceil
from typing import TYPE_CHECKING

import click

from nightfold.consolidate.scope import Work
from nightfold.errors import InputError
from nightfold.interfaces.cli.terminal import Day, home_option, json_option, progress, say, say_json, say_table
from nightfold.settings import UNPRICED, Settings
from nightfold.storage.home import Home, User

if TYPE_CHECKING:
    from nightfold.admin.rebuild import Outcome
    from nightfold.consolidate.estimate import Estimate

SHOWN = 20  # changed facts of each user
GROUPS = ["user", "day", "stage", "model", "billed"]


@click.command()
@click.option(
    "--by",
    multiple=True,
    type=click.Choice(GROUPS),
    default=["user", "day", "stage", "model"],
    show_default=True,
    help="Repeat for several. `day` is the day of the messages, `billed` the UTC day of the call.",
)
@click.option("--user", "user_id", help="Only this user.")
@click.option("--from", "first", type=Day(), help="The first day of messages to count.")
@click.option("--to", "last", type=Day(), help="The last day of messages to count.")
@home_option
@json_option
def usage(by: list[str], user_id: str | None, first: date | None, last: date | None, home: Home, as_json: bool) -> None:
    """Show calls, tokens and cost as the API reported them, failed calls included."""
    from nightfold.storage.ledger import Ledger
    from nightfold.storage.spending import Spending

    rows = Ledger(home).usage(by, first or date.min, last or date.max, home.user(user_id).key if user_id else None)
    if as_json or not rows:
        say_json(rows) if as_json else say("No calls to a paid model.")
        return
    rows.append({name: None if name in by else sum(row[name] for row in rows) for name in rows[0]} | {by[0]: "total"})
    say_table(list(rows[0]), [[*(row | {"cost": f"{row['cost']:.4f}"}).values()] for row in rows])
    with Spending(home) as spending:
        say(f"\nThe home has spent {spending.spent():.4f} of today's cap of {home.settings.daily_cap:g}.")


def preview(home: Home, work: Work, as_json: bool) -> None:
    from nightfold.consolidate.batches import estimates
    from nightfold.ingest import inbox

    _forecast(home.settings, list(estimates(home, work).values()), as_json)
    if waiting := len(inbox.waiting(home)):
        say(f"Not counted: {waiting} inbox files, which a run imports first.", error=True)


def _forecast(settings: Settings, users: Sequence[dict[date, "Estimate"]], as_json: bool) -> None:
    from nightfold.consolidate.estimate import Estimate

    each = [sum(days.values(), Estimate()) for days in users]
    total, days = sum(each, Estimate()), sum(map(len, users))
    counts = {name: round(getattr(total, name)) for name in ("calls", "prompt_tokens", "completion_tokens")}
    if as_json:
        known = {"users": len(users), "days": days, "engine": settings.engine_name}
        say_json(known | counts | {name: round(getattr(total, name), 6) for name in ("cost", "reasoning_cost")})
        return
    say(f"{days} user-days of {len(users)} user{'s' * (len(users) != 1)}, with {settings.engine_name}.")
    if not total.calls:
        say("They cost nothing.")
        return
    say(
        f"About {', '.join(f'{n:,} ' + name.replace('_', ' ') for name, n in counts.items())}: {total.cost:.4f} in all."
    )
    if total.reasoning_cost:
        say(f"The model's reasoning comes on top: perhaps {total.reasoning_cost:.4f}, until its first calls tell.")
    if settings.price is UNPRICED:
        say(f"The price is a high guess, as `prices` has no entry for {settings.model!r}.")
    caps = {"daily_cap": total.cost, "user_daily_cap": max(estimate.cost for estimate in each)}
    for name, cost in caps.items():
        if cost > (cap := getattr(settings, name)):
            spread = f"spreads it over {ceil(cost / cap)} days or more, recent messages first" if cap else "allows none"
            say(f"`{name}` is {cap:g}, which {spread}.")


@click.command()
@click.argument("user_id", metavar="[USER]", required=False)
@click.option("--sample", type=click.IntRange(1), metavar="N", help="N arbitrary users, the same ones each time.")
@click.option("--all", "everybody", is_flag=True, help="Every user.")
@click.option("--engine", type=click.Choice(["embedded", "openai"]), help="[default: the home's]")
@click.option("--model", help="[default: the home's]")
@click.option("--dry-run", is_flag=True, help="Only estimate the cost. No model is called.")
@click.option("--preview", is_flag=True, help="Call the model and list the facts that would change, but change none.")
@home_option
@json_option
def rebuild(
    user_id: str | None,
    sample: int | None,
    everybody: bool,
    engine: str | None,
    model: str | None,
    dry_run: bool,
    preview: bool,
    home: Home,
    as_json: bool,
) -> None:
    """Read users' messages again, with this or another engine or model. Corrections and erasures are kept.

    Readers see a user's old memory until the new one is complete. After an interruption, a cap or --preview, the same
    command goes on from the answers that were paid for.
    """
    from nightfold.admin.rebuild import Rebuild
    from nightfold.engines import load_engine

    if (user_id is not None) + bool(sample) + everybody != 1:
        raise InputError("name one user, or pass --sample N or --all")
    chosen = {"engine": engine or home.settings.engine, "model": model or home.settings.model}
    settings = home.settings.model_copy(update=chosen)
    if model and not settings.paid:
        raise InputError("the embedded engine takes no --model; add --engine openai")
    users = [home.user(user_id)] if user_id is not None else list(home.users())[:sample]  # keys are in no order
    job = Rebuild(home, settings, users, f"{user_id} {sample}")
    if finished := len(users) - len(job.users):
        say(f"Resuming: {finished} of {len(users)} users are rebuilt already.", error=True)
    if dry_run:
        return _forecast(settings, list(job.estimates()), as_json)
    outcomes: dict[User, Outcome] = {}
    with progress("Rebuilding", len(job.users)) as show:
        for user, outcome in job.outcomes(load_engine(settings), preview=preview):
            outcomes[user] = outcome
            show(len(outcomes))
    if as_json:
        say_json([{"user": user.id, **asdict(outcome)} for user, outcome in outcomes.items()])
    for user, outcome in outcomes.items():
        if outcome.problem:
            say(f"Error: {user.id}: {outcome.problem}", error=True)
        elif not as_json:
            _tell(user, outcome, preview)
    if users and not (as_json or preview) and settings.engine_name != home.settings.engine_name:
        say(f"New messages are still read with {home.settings.engine_name}; nightfold.toml chooses that.")
    sys.exit(any(outcome.problem for outcome in outcomes.values()))


def _tell(user: User, outcome: "Outcome", preview: bool) -> None:
    counts = f"{outcome.kept} facts the same, {len(outcome.gained)} gained, {len(outcome.lost)} lost"
    say(f"{user.id} {'would have' if preview else 'is rebuilt:'} {counts}", bold=True)
    for sign, texts in {"+": outcome.gained, "-": outcome.lost}.items():
        for text in texts[:SHOWN] + [f"and {len(texts) - SHOWN} more; --json lists them"] * (len(texts) > SHOWN):
            say(f"  {sign} {text}")
