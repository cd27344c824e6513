"""Cuts a day's messages into episodes."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from nightfold.model import Message

SILENCE = timedelta(minutes=45)
CONTEXT = 4  # earlier messages that an engine is shown
REACH = timedelta(hours=24)  # how long a question waits for its answer


def cut(messages: Iterable[Message]) -> list[list[Message]]:
    """Runs of one conversation with no long silence, in order of their start. `messages` come in order of time."""
    runs: list[list[Message]] = []
    latest: dict[tuple[str, str], list[Message]] = {}
    for message in messages:
        thread = message.conversation, message.channel
        if thread not in latest or message.time - latest[thread][-1].time > SILENCE:
            latest[thread] = []
            runs.append(latest[thread])
        latest[thread].append(message)
    return runs


def context(before: Sequence[Message], message: Message) -> tuple[Message, ...]:
    """Those of the messages just before that bear on this one: back to a silence, which only a question outlasts."""
    kept = [message]
    for earlier in reversed(before[-CONTEXT:]):
        gap = kept[-1].time - earlier.time
        if gap > (REACH if len(kept) == 1 and asks(earlier) else SILENCE):
            break
        kept.append(earlier)
    return tuple(kept[:0:-1])


def asks(message: Message) -> bool:
    return any(mark in message.text[-80:] for mark in "?？")
