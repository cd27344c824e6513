"""An engine observes messages and judges pairs of observations. It proposes; the fold decides."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from nightfold.model import Call, Episode, Fact, Message, Observation, Relation, Sentence
from nightfold.settings import Settings

Pair = tuple[Observation, Observation]  # earlier, later
Verdicts = dict[tuple[str, str], Relation]  # by the pair's ids


@dataclass(frozen=True)
class Reading:
    """The answer for some of one day's messages. It is saved as soon as it is yielded."""

    messages: Sequence[Message]
    observations: Sequence[Observation]
    rejected: int = 0  # claims that a guard turned down
    unreadable: Sequence[str] = ()  # the keys of messages in a language that the engine does not know


class Meter(Protocol):
    """Stands between a paid engine and its model, for one user-day."""

    def allow(self, stage: str, cost: float) -> None:
        """Called before each request with its estimated cost. Raises CapError when it may not be made."""

    def cancel(self) -> None:
        """Called when an allowed request is not made after all."""

    def record(self, call: Call) -> None:
        """Called after each allowed request, failed ones included."""


class Engine(Protocol):
    name: str
    concurrency: int  # how many users or days it can usefully work on at once

    def observe(self, episodes: Sequence[Episode], meter: Meter) -> Iterator[Reading]:
        """Covers every message of one user-day's episodes, or raises AnswerError."""

    def judge(self, pairs: Sequence[Pair], meter: Meter) -> Iterator[Verdicts]:
        """Covers every pair, or raises AnswerError."""

    def brief(self, section: str, facts: Sequence[Fact], meter: Meter) -> Sequence[Sentence]:
        """A section of the profile as prose. An engine that writes none returns nothing, and the facts are listed."""


def load_engine(settings: Settings, unattended: bool = False) -> Engine:
    if settings.engine == "openai":
        from nightfold.engines.openai.engine import OpenAIEngine

        return OpenAIEngine(settings, unattended)
    from nightfold.engines.embedded.engine import EmbeddedEngine

    return EmbeddedEngine(settings)
