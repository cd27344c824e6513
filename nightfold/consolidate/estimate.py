"""What reading messages would cost, worked out without asking the model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from math import sqrt

from nightfold.consolidate.observe import unread_episodes
from nightfold.engines.openai.prompts import Prompt
from nightfold.engines.openai.transcript import Talk, pack, prompt_for
from nightfold.reconcile.working_set import BASE_SIZE
from nightfold.settings import Settings
from nightfold.storage.home import Home
from nightfold.storage.ledger import Ledger
from nightfold.storage.store import Store

# What is to be observed is known. The rest follows from the claims, which grow with the root of what people wrote.
CLAIMS_PER_ROOT_CHAR = 0.15
# Tokens sent and received.
TITLE, CLAIM, RECONCILED, KNOWN_FACT = (0, 14), (0, 24), (26, 6), (18, 0)
REASONING_TOKENS = 500  # for each call: a guess, for a model that reasons and is not yet known
MIN_CALLS = 20  # calls in the ledger from which the model's own length of answer is used


@dataclass(frozen=True)
class Estimate:
    calls: float = 0
    prompt_tokens: float = 0
    completion_tokens: float = 0
    cost: float = 0
    reasoning_cost: float = 0  # that may come on top
    held: float = 0  # the most that one request sets aside under the caps

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(
            self.calls + other.calls,
            self.prompt_tokens + other.prompt_tokens,
            self.completion_tokens + other.completion_tokens,
            self.cost + other.cost,
            self.reasoning_cost + other.reasoning_cost,
            max(self.held, other.held),
        )


@dataclass(frozen=True)
class Forecast:
    """For many users."""

    settings: Settings
    users: int
    days: int
    total: Estimate
    costliest_user: float

    @classmethod
    def of(cls, settings: Settings, users: Iterable[dict[date, Estimate]]) -> "Forecast":
        listed = list(users)
        each = [sum(days.values(), Estimate()) for days in listed]
        costliest = max((estimate.cost for estimate in each), default=0)
        return cls(settings, len(listed), sum(map(len, listed)), sum(each, Estimate()), costliest)


def _tokens(prompt: Prompt) -> float:
    """Bytes, since a letter outside ASCII takes more of a token."""
    return len(prompt.whole.encode()) / 4


@dataclass
class Estimator:
    home: Home
    settings: Settings

    @cached_property
    def _verbosity(self) -> float | None:
        return Ledger(self.home).verbosity(self.settings.model, MIN_CALLS)

    def days(self, store: Store, days: Iterable[date], edition: int) -> dict[date, Estimate]:
        """For the messages that this edition has not read."""
        if not self.settings.paid:
            return dict.fromkeys(days, Estimate())
        known = min(BASE_SIZE, store.count_observations())
        found = {}
        for day in sorted(days):
            found[day], claims = self._day(pack(unread_episodes(store, day, edition)), known)
            known = min(BASE_SIZE, known + round(claims))
        return found

    def _day(self, requests: Iterable[Sequence[Talk]], known: int) -> tuple[Estimate, float]:
        """With the number of claims."""
        asked = [talks for batch in requests if (talks := [talk for talk in batch if talk.shown])]
        prompts = [prompt_for(talks) for talks in asked]
        said = [[line for talk in talks for line in talk.shown if line.message.role != "assistant"] for talks in asked]
        claims = sum(CLAIMS_PER_ROOT_CHAR * sqrt(sum(len(line.text) for line in lines)) for lines in said)
        reconcilings = min(1, claims)
        parts = [
            (sum(map(len, asked)), TITLE),
            (claims, CLAIM),
            (claims, RECONCILED),
            (reconcilings * known, KNOWN_FACT),
        ]
        sent, received = (sum(count * tokens[side] for count, tokens in parts) for side in (0, 1))
        sent += sum(map(_tokens, prompts)) + reconcilings * _tokens(Prompt("reconcile", ""))
        calls, price = len(prompts) + reconcilings, self.settings.price
        thought = calls * REASONING_TOKENS if self.settings.effort else 0
        if calls and self._verbosity is not None:
            received, thought = sent * self._verbosity, 0
        held = max((price.of(*prompt.most_tokens) for prompt in prompts), default=0)
        return Estimate(calls, sent, received, price.of(sent, received), price.of(0, thought), held), claims
