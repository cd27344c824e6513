"""OpenAI's chat format: `{"messages": [...]}` for each conversation, often with no time, user or id."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from nightfold.ingest.formats.documents import read_records, records, sample
from nightfold.ingest.formats.files import File
from nightfold.ingest.formats.items import Answers, Item, Record, day_in, guarded, undated, without_day
from nightfold.ingest.formats.native import fields_of, role_of, stamp_of
from nightfold.ingest.formats.times import clock
from nightfold.ingest.formats.turns import text_of, turn
from nightfold.model import short_hash
from nightfold.redact import redact


def _messages(record: Record) -> list[Record]:
    found = fields_of(record).get("messages")
    return [fields_of(item) for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def recognises(file: File) -> bool:
    return any("role" in message for record in sample(file) for message in _messages(record))


def _stamp(fields: Record) -> Any:
    return stamp_of(fields) or fields.get("created")


def read(file: File, answers: Answers) -> Iterator[Item]:
    def stamps() -> Iterator[Any]:
        for _, record in records(replace(file)):
            yield from map(_stamp, [fields_of(record), *_messages(record)] if isinstance(record, dict) else [])

    def convert(record: Record) -> Iterator[Item]:
        chat = fields_of(record)
        messages = [fields_of(message) for message in chat["messages"]]
        stamp = next(filter(None, map(_stamp, [chat, *messages])), None)
        if not (time := read_time(stamp) if stamp else day and day.isoformat()):
            yield without_day()
            return
        # An id hashes all that was said up to it, so a log of requests that each repeat the history adds it once.
        # Secrets stay out of the hash, or they could be found from it by trial.
        names, name, earlier = [], "", ""
        for message in messages:
            earlier = redact(text_of(message.get("text")), earlier)
            names.append(name := short_hash(name, role_of(message.get("role")), earlier, length=12))
        opening = next((n for n, m in zip(names, messages, strict=True) if role_of(m.get("role")) == "user"), name)
        conversation = chat.get("conversation") or chat.get("id") or short_hash(time, opening, length=12)
        shared = {"user": chat.get("user"), "conversation": conversation, "channel": chat.get("channel")}
        for name, message in zip(names, messages, strict=True):
            time = read_time(_stamp(message)) or time
            yield from guarded(None, _message, message, shared | {"id": message.get("id", name), "time": time})

    day = answers.day or day_in(file.path.name)
    if not day and not any(stamps()):
        day = undated(file.path.name, answers)  # asks once for the whole file
    read_time = clock(stamps, answers.date_order)
    return read_records(file, convert)


def _message(message: Record, fields: Record) -> Iterator[Item]:
    return turn(role_of(message["role"]), text_of(message.get("text")), speaker=message.get("name"), **fields)
