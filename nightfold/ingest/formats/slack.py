"""Slack's export: a folder for each channel with a file for each day, beside `users.json`."""

import html
import re
from collections.abc import Iterator

from nightfold.ingest.formats.documents import read_records, records, sample
from nightfold.ingest.formats.files import File
from nightfold.ingest.formats.items import WORDLESS, Answers, Item, Record, Skip
from nightfold.log import Carried

_MARKUP = re.compile(r"<([@#!]?)([^<>|\s]+)(?:\|([^<>]*))?>")
_SPOKEN = None, "thread_broadcast", "reply_broadcast", "file_share", "me_message", "bot_message", "file_comment"


def recognises(file: File) -> bool:
    return any(
        record.get("type") == "message" and record.keys() & {"ts", "subtype", "user"} and "role" not in record
        for record in sample(file)
    )


_directories: dict[tuple[object, ...], dict[str, Record]] = {}


def _people(file: File) -> dict[str, Record]:
    """Read once for the thousands of files of an export."""
    if not (users := file.near("../users.json")):
        return {}
    key = users.path, users.size, hash(users.head)
    if key not in _directories:
        _directories.clear()
        _directories[key] = {user.get("id", ""): user for _, user in records(users) if isinstance(user, dict)}
    return _directories[key]


def _names(person: Record) -> list[str]:
    """The one to show comes first."""
    known = person | (person.get("profile") or {})
    return [known[key] for key in ("real_name", "display_name", "name", "email") if known.get(key)]


def read(file: File, answers: Answers) -> Iterator[Item]:
    people = _people(file)

    def plain(found: re.Match[str]) -> str:
        sign, target, label = found.groups()
        if sign:
            return sign.replace("!", "@") + (label or [*_names(people.get(target, {})), target][0]).lstrip("@")
        target = target.removeprefix("mailto:")
        return f"{label} ({target})" if label and label not in target else target

    def convert(record: Record) -> Iterator[Item]:
        changed = record.get("subtype") == "message_changed"
        message = record.get("message", record) if changed else record
        if message.get("subtype") not in (*_SPOKEN, "message_changed"):
            yield Skip("service notices")
            return
        if not (text := html.unescape(_MARKUP.sub(plain, message.get("text") or ""))):
            yield WORDLESS
            return
        sender = message.get("user") or ""
        person = people.get(sender, {})
        names = [
            *_names(person),
            *_names(message.get("user_profile") or {}),
            *filter(None, [message.get("username"), sender]),
        ]
        bot = (
            person.get("is_bot")
            or message.get("bot_id")
            or message.get("subtype") == "bot_message"
            or sender == "USLACKBOT"
        )
        name = (record.get("original") or message)["ts"]
        thread = message.get("thread_ts")
        yield Carried(
            time=name,
            role="tool" if bot else answers.role_of(*names),
            text=text,
            conversation=file.path.parent.name + (f"/{thread}" if thread else ""),
            id=name,
            speaker=next(iter(names), None),
            channel="slack",
            edited=record["ts"] if changed else (message.get("edited") or {}).get("ts"),
        )

    return read_records(file, convert)
