"""An engine observes messages, and reconciles its observations with what is known. It proposes; code decides."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from nightfold.model import Call, Episode, Message, Observation, Resolution
from nightfold.reconcile.working_set import WorkingSet
from nightfold.settings import Settings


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
    free: bool  # it costs nothing, and the same question always gets the same answer

    def observe(self, episodes: Sequence[Episode], meter: Meter) -> Iterator[Reading]:
        """Covers every message of one user-day's episodes, or raises AnswerError."""

    def reconcile(self, working_set: WorkingSet, meter: Meter) -> Iterable[Resolution]:
        """Raises AnswerError without a usable answer. An observation that it leaves out bears on nothing."""


def load_engine(settings: Settings, unattended: bool = False) -> Engine:
    if settings.engine == "openai":
        from nightfold.engines.openai.engine import OpenAIEngine

        return OpenAIEngine(settings, unattended)
    from nightfold.engines.embedded.engine import EmbeddedEngine

    return EmbeddedEngine(settings)
