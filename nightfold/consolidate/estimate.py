"""What reading messages would cost, worked out without asking the model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from math import sqrt

from nightfold.consolidate.answers import unread_episodes
from nightfold.engines.openai.prompts import Prompt
from nightfold.engines.openai.transcript import Talk, pack, prompt_for
from nightfold.settings import Settings
from nightfold.storage.home import Home
from nightfold.storage.ledger import Ledger
from nightfold.storage.store import Store

# What is to be observed is known. The rest follows from the claims, which grow with the root of what people wrote.
CLAIMS = 0.15  # for the root of a request's characters
CLAIMS_A_JUDGING, CLAIMS_A_PROFILE = 3, 20
# Tokens sent and received.
SUMMARY, CLAIM, JUDGED, PROFILED = (0, 25), (0, 65), (45, 5), (400, 150)
THOUGHT = 500  # tokens a call: a guess, for a model that reasons and is not yet known
KNOWN = 20  # calls in the ledger from which the model's own length of answer is used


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


def _tokens(prompt: Prompt) -> float:
    """Bytes, since a letter outside ASCII takes more of a token."""
    return len(prompt.whole.encode()) / 4


@dataclass
class Estimator:
    home: Home
    settings: Settings

    @cached_property
    def _verbosity(self) -> float | None:
        sql = f"""SELECT sum(completion_tokens) / sum(prompt_tokens) AS ratio FROM call_rows
            WHERE model = ? AND prompt_tokens > 0 HAVING count(*) >= {KNOWN}"""
        return next((row["ratio"] for row in Ledger(self.home).query(sql, [self.settings.model])), None)

    def days(self, store: Store, days: Iterable[date], edition: int) -> dict[date, Estimate]:
        """For the messages that this edition has not read."""
        if not self.settings.paid:
            return dict.fromkeys(days, Estimate())
        first = store.one("SELECT min(day) FROM messages")
        return {day: self._day(pack(unread_episodes(store, day, edition)), str(day) == first) for day in days}

    def _day(self, requests: Iterable[Sequence[Talk]], first: bool) -> Estimate:
        asked = [talks for batch in requests if (talks := [talk for talk in batch if talk.shown])]
        prompts = [prompt_for(talks) for talks in asked]
        said = [[line for talk in talks for line in talk.shown if line.message.role != "assistant"] for talks in asked]
        claims = sum(CLAIMS * sqrt(sum(len(line.text) for line in lines)) for lines in said)
        judged = claims * (sum(map(len, asked)) > 1 or not first)  # one conversation has nothing to be compared with
        judgings, profiles = min(1, judged / CLAIMS_A_JUDGING), claims / CLAIMS_A_PROFILE
        parts = [(sum(map(len, asked)), SUMMARY), (claims, CLAIM), (judged, JUDGED), (profiles, PROFILED)]
        sent, received = (sum(count * tokens[side] for count, tokens in parts) for side in (0, 1))
        sent += sum(map(_tokens, prompts)) + judgings * _tokens(Prompt("judge", ""))
        calls, price = len(prompts) + judgings + profiles, self.settings.price
        thought = calls * THOUGHT * bool(self.settings.effort)
        if calls and self._verbosity is not None:
            received, thought = sent * self._verbosity, 0
        held = max((price.of(*prompt.most_tokens) for prompt in prompts), default=0)
        return Estimate(calls, sent, received, price.of(sent, received), price.of(0, thought), held)
