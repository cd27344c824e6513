"""`usage` and `rebuild`, and the preview of what a run would cost."""

import sys
from dataclasses import asdict
from datetime import date
from math import ceil
from typing import TYPE_CHECKING

import click

from nightfold import Admin
from nightfold.errors import InputError
from nightfold.interfaces.cli.terminal import (
    DayParameter,
    counted,
    first_of,
    home_option,
    json_option,
    progress,
    say,
    say_json,
    say_table,
)
from nightfold.settings import UNPRICED

if TYPE_CHECKING:
    from nightfold.admin.rebuild import Rebuilt
    from nightfold.consolidate.estimate import Forecast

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
@click.option("--from", "first", type=DayParameter(), help="The first day of messages to count.")
@click.option("--to", "last", type=DayParameter(), help="The last day of messages to count.")
@home_option
@json_option
def usage(
    by: list[str], user_id: str | None, first: date | None, last: date | None, admin: Admin, as_json: bool
) -> None:
    """Show calls, tokens and cost as the API reported them, failed calls included."""
    rows = admin.metrics.usage(by, first, last, user_id)
    if as_json or not rows:
        say_json(rows) if as_json else say("No calls to a paid model.")
        return
    rows.append({name: None if name in by else sum(row[name] for row in rows) for name in rows[0]} | {by[0]: "total"})
    say_table(list(rows[0]), [[*(row | {"cost": f"{row['cost']:.4f}"}).values()] for row in rows])
    say(f"\nThe home has spent {admin.metrics.spent_today():.4f} of today's cap of {admin.settings.daily_cap:g}.")


def say_forecast(forecast: "Forecast", as_json: bool) -> None:
    settings, total = forecast.settings, forecast.total
    counts = {name: round(getattr(total, name)) for name in ("calls", "prompt_tokens", "completion_tokens")}
    if as_json:
        known = {"users": forecast.users, "days": forecast.days, "engine": settings.engine_name}
        say_json(known | counts | {name: round(getattr(total, name), 6) for name in ("cost", "reasoning_cost")})
        return
    say(f"{forecast.days} user-days of {counted(forecast.users, 'user')}, with {settings.engine_name}.")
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
    caps = {"daily_cap": total.cost, "user_daily_cap": forecast.costliest_user}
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
    admin: Admin,
    as_json: bool,
) -> None:
    """Read users' messages again, with this or another engine or model. Corrections and erasures are kept.

    Readers see a user's old memory until the new one is complete. After an interruption, a cap or --preview, the same
    command goes on from the answers that were paid for.
    """
    if (user_id is not None) + bool(sample) + everybody != 1:
        raise InputError("name one user, or pass --sample N or --all")
    job = admin.rebuild(user_id, sample=sample, engine=engine, model=model)
    if job.finished:
        say(f"Resuming: {job.finished} of {job.finished + len(job.users)} users are rebuilt already.", error=True)
    if dry_run:
        return say_forecast(job.forecast(), as_json)
    with progress("Rebuilding") as show:
        outcomes = job.run(preview=preview, progress=show)
    if as_json:
        say_json([{"user": user, **asdict(outcome)} for user, outcome in outcomes.items()])
    for user, outcome in outcomes.items():
        if outcome.problem:
            say(f"Error: {user}: {outcome.problem}", error=True)
        elif not as_json:
            _tell(user, outcome, preview)
    if outcomes and not (as_json or preview) and job.settings.engine_name != admin.settings.engine_name:
        say(f"New messages are still read with {admin.settings.engine_name}; nightfold.toml chooses that.")
    sys.exit(any(outcome.problem for outcome in outcomes.values()))


def _tell(user: str, outcome: "Rebuilt", preview: bool) -> None:
    counts = f"{outcome.kept} facts the same, {len(outcome.gained)} gained, {len(outcome.lost)} lost"
    say(f"{user} {'would have' if preview else 'is rebuilt:'} {counts}", bold=True)
    for sign, texts in {"+": outcome.gained, "-": outcome.lost}.items():
        for text in first_of(texts, SHOWN, "; --json lists them"):
            say(f"  {sign} {text}")
