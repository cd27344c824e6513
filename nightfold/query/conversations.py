"""Reads conversations as they were said, consolidated or not, without what the user asked to have forgotten."""

from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from nightfold.errors import InputError, UnknownMessageError
from nightfold.language.phrases import Span, word_spans
from nightfold.language.stems import content_stems
from nightfold.model import FORGOTTEN, NAME_FIELDS, Message
from nightfold.query.view import View


@dataclass(frozen=True)
class Conversation:
    name: str
    messages: int
    first: datetime
    last: Message


@dataclass(frozen=True)
class ConversationPage:
    name: str
    messages: list[Message]  # in the order they were said
    skip: int  # how many came before these
    total: int


def conversations(view: View, limit: int, skip: int) -> list[Conversation]:
    _check_range(limit, skip)
    found = view.store.conversation_ends(limit, skip)
    return [Conversation((shown := _shown(view, last)).conversation, n, first, shown) for n, first, last in found]


def conversation_page(view: View, key: str, limit: int, skip: int | None) -> ConversationPage:
    _check_range(limit, skip or 0)
    store = view.store
    message = next(iter(store.messages_by_key([key])), None)
    if not message or message.conversation == FORGOTTEN:  # erased conversations all have that name
        raise UnknownMessageError("there is no such message, or it was forgotten")
    position, total = store.position_of(message)
    if skip is None:
        skip = max(0, min(position - limit // 2, total - limit))
    messages = [_shown(view, found) for found in store.conversation_part(message.conversation, limit, skip)]
    return ConversationPage(view.hidden.masked(message.conversation, message.time), messages, skip, total)


def _check_range(limit: int, skip: int) -> None:
    if min(limit, skip) < 0:
        raise InputError("limit and skip must not be negative")


def _shown(view: View, message: Message) -> Message:
    hidden = view.hidden
    names = {key: hidden.masked(name, message.time) for key in NAME_FIELDS if (name := getattr(message, key))}
    return replace(message, text=FORGOTTEN if hidden.hides(message) else message.text, **names)


def matching_words(text: str, query: str) -> list[Span]:
    """Where the text has the query's words, in any of their forms."""
    wanted = content_stems(query)
    return [(start, end) for start, end in word_spans(text) if wanted & content_stems(text[start:end])]
