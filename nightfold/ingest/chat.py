"""Takes an application's chat messages as they happen. They have no times or ids, and many are sent more than once."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from itertools import dropwhile
from typing import Any

from pydantic import BaseModel, ValidationError

from nightfold.errors import InputError
from nightfold.ingest.formats.turns import text_of
from nightfold.ingest.intake import Intake, conversation_of, key_of, whole_text, wording_of
from nightfold.language.cleaning import clean
from nightfold.log import MOST_MESSAGES, ChatMessage, Line
from nightfold.model import FORGOTTEN, Message, short_hash
from nightfold.redact import MARK
from nightfold.settings import explain
from nightfold.storage.home import User
from nightfold.storage.store import Store

LOOK_BACK = 200  # stored messages, beyond the length of a list, among which its start is looked for
RETRY_WITHIN = timedelta(minutes=10)  # the same exchange any later is said again, and not sent again
# Only its place is kept. Nothing reads it, and it may be a copy of memory that a later `forget` would not find.
TOOL_RESULT = "[tool result]"

OneMessage = str | Mapping[str, Any] | BaseModel
OneOrMoreMessages = OneMessage | Iterable[OneMessage]


@dataclass(frozen=True)
class Added:
    new: int = 0
    edited: int = 0
    duplicates: int = 0
    forgotten: int = 0  # skipped, because they were erased on request
    empty: int = 0  # skipped, because nothing was said: a tool call, an image or a system prompt
    future: int = 0  # of the new ones, those that are dated in the future

    def __add__(self, other: "Added") -> "Added":
        return Added(*(getattr(self, field.name) + getattr(other, field.name) for field in fields(self)))


@dataclass(frozen=True)
class _Turn:
    line: Line
    text: str  # as it would be stored, but for its secrets
    anonymous: bool  # it came with neither a time nor an id

    @property
    def fingerprint(self) -> str:
        return short_hash(self.line.role, wording_of(self.text), length=12)

    def matches(self, stored: Message) -> bool:
        if self.line.id:
            return self.line.id == stored.id
        altered = FORGOTTEN in stored.text or MARK.search(stored.text)
        return self.line.role == stored.role and (
            self.text == stored.text or bool(altered and stored.id.startswith(self.fingerprint))
        )


def add(user: User, messages: OneOrMoreMessages, conversation: str | None = None, project: str | None = None) -> Added:
    """All are on disk when it returns, or none. A list may repeat what was added before; a lone message is new."""
    listed = not isinstance(messages, str | Mapping | BaseModel) and isinstance(messages, Iterable)
    given: list[Any] = list(messages) if listed else [messages]
    if len(given) > MOST_MESSAGES:
        raise InputError(f"up to {MOST_MESSAGES:,} messages can be added at once")
    parsed = [_parsed(message, n, conversation, project) for n, message in enumerate(given, 1)]
    if any(message.user for message in parsed) and {message.user or user.id for message in parsed} != {user.id}:
        raise InputError("a message names another user")
    intake, skipped, threads = Intake(user), Added(), defaultdict[str, list[_Turn]](list)
    with user.store() as store, store.transaction():
        now = store.now()
        for message in parsed:
            if turn := _turn(message, now):
                threads[conversation_of(turn.line)].append(turn)
            else:
                skipped += Added(empty=1)
        for name, turns in threads.items():
            if listed and any(turn.anonymous for turn in turns):
                kept = _after_forgotten(store, name, turns)
                resent = _count_resent(kept, store.conversation_tail(name, len(kept) + LOOK_BACK), now)
                fresh = [turn for n, turn in enumerate(kept) if n >= resent or not turn.anonymous]
                skipped += Added(forgotten=len(turns) - len(kept), duplicates=len(kept) - len(fresh))
                turns = fresh
            for line in _named(store, name, turns):
                intake.hold(line, None)
        done = intake.flush(store)
    return skipped + Added(done.new, done.edited, done.duplicates, done.forgotten, future=done.ahead + done.future)


def _parsed(message: Any, number: int, conversation: str | None, project: str | None) -> ChatMessage:
    if isinstance(message, str):
        message = {"role": "user", "content": message}
    elif isinstance(message, BaseModel):
        message = message.model_dump(exclude_unset=True)
    elif not isinstance(message, Mapping):
        raise InputError(f"message {number} is a {type(message).__name__}; give a string, or a role and content")
    shared = {
        name: message.get(name) or value for name, value in (("conversation", conversation), ("project", project))
    }
    if shared["project"] and not (shared["conversation"] or message.get("time")):
        shared["conversation"] = shared["project"]  # so that two projects' turns are never read as one exchange
    try:
        return ChatMessage.model_validate({**message, **shared})
    except ValidationError as error:
        raise InputError(f"message {number}: {explain(error)}") from None


def _turn(message: ChatMessage, now: datetime) -> _Turn | None:
    """None when nothing was said. A system prompt is the application's, and is sent anew with every request."""
    if message.role == "system" and not message.time:
        return None
    own = {name: getattr(message, name) for name in Line.model_fields}
    content = TOOL_RESULT if message.role == "tool" and message.content else text_of(message.content)
    own |= {"time": message.time or now, "text": message.text or content}
    try:
        line = Line(**own)
    except ValidationError as error:
        raise InputError(explain(error)) from None
    return _Turn(line, text, not (message.time or message.id)) if (text := clean(whole_text(line))) else None


def _after_forgotten(store: Store, conversation: str, turns: list[_Turn]) -> list[_Turn]:
    """An application may go on sending a history that memory was told to erase."""
    if len(turns) == 1 or not (store.forgotten_conversations or store.forgotten_until):
        return turns

    def erased(turn: _Turn) -> bool:
        known = store.known_messages([key_of(conversation, turn.line.id or turn.fingerprint)])
        return any(message.conversation == FORGOTTEN for message in known.values())

    return list(dropwhile(erased, turns))


def _count_resent(turns: Sequence[_Turn], stored: Sequence[Message], now: datetime) -> int:
    """How many of the first turns were added before. In doubt they were not: twice is better than never."""
    starts = (n for n, message in enumerate(stored) if turns and turns[0].matches(message))
    count, end = max((_run_from(start, turns, stored) for start in starts), default=(0, 0))
    at_end = count > 0 and end == len(stored)
    if sum(turn.line.role in ("user", "contact") for turn in turns) > 1:  # a history
        return count if count > 1 or at_end else 0
    continues = len(turns) > 1 or len(stored) == 1
    return count if at_end and continues and now - stored[-1].time < RETRY_WITHIN else 0


def _run_from(start: int, turns: Sequence[_Turn], stored: Sequence[Message]) -> tuple[int, int]:
    """How many turns are found in order from there, and where they end. An abandoned reply may lie between them."""
    count, end = 0, start
    for n in range(start, len(stored)):
        if count < len(turns) and turns[count].matches(stored[n]):
            count, end = count + 1, n + 1
    return count, end


def _named(store: Store, conversation: str, turns: Sequence[_Turn]) -> Iterable[Line]:
    """An id starts with the fingerprint, by which the message is still known once some of its words are gone."""
    names = [turn.fingerprint if turn.anonymous else "" for turn in turns]
    taken = set(store.known_messages(key_of(conversation, name) for name in names))
    for turn, name in zip(turns, names, strict=True):
        key = key_of(conversation, name)
        unique = f"{name}-{uuid.uuid4().hex[:8]}" if key in taken else name
        taken.add(key)
        yield turn.line.model_copy(update={"id": unique}) if name else turn.line
