"""The Messages database of macOS and iOS: `chat.db`."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from typedstream.stream import InvalidTypedStreamError, TypedStreamReader  # type: ignore[import-untyped]

from nightfold.errors import InputError
from nightfold.ingest.formats.files import File
from nightfold.ingest.formats.items import WORDLESS, Answers, Item, Record, Skip, guarded
from nightfold.log import Line

_EPOCH = datetime(2001, 1, 1, tzinfo=UTC)
_BIN = "chat_recoverable_message_join"  # "Recently Deleted"
_MESSAGES = """SELECT message.ROWID AS number, message.*, handle.id AS sender, min(chat_id) AS chat FROM message
    LEFT JOIN handle ON handle.ROWID = handle_id LEFT JOIN chat_message_join ON message_id = message.ROWID
    GROUP BY message.ROWID ORDER BY message.ROWID"""


def recognises(file: File) -> bool:
    return file.tables >= {"message", "handle"}


def read(file: File, answers: Answers) -> Iterator[Item]:
    with file.database() as db:
        rows = db.execute("SELECT ROWID AS number, * FROM chat") if "chat" in file.tables else ()
        chats = {chat["number"]: chat.get("chat_identifier") or chat.get("guid") for chat in map(dict, rows)}
        deleted = {number for (number,) in db.execute(f"SELECT message_id FROM {_BIN}")} if _BIN in file.tables else ()
        for row in map(dict, db.execute(_MESSAGES)):
            if row["number"] in deleted:
                yield Skip("recently deleted messages")
                continue
            yield from guarded(row["number"], _message, row, chats.get(row["chat"]) or row["chat"] or row["sender"])


def _time(count: int) -> datetime:
    return _EPOCH + (timedelta(microseconds=count // 1000) if count > 1e11 else timedelta(seconds=count))


def _body(archived: bytes) -> str:
    """The first string in an archived NSAttributedString is its text."""
    try:
        return next(event for event in TypedStreamReader.from_data(archived) if isinstance(event, bytes)).decode()
    except (InvalidTypedStreamError, StopIteration):
        raise InputError("attributedBody cannot be read") from None


def _message(row: Record, chat: object) -> Iterator[Item]:
    if row.get("associated_message_type") or row.get("item_type"):
        yield Skip("tapbacks and service notices")
        return
    text = row["text"] or (_body(row["attributedBody"]) if row.get("attributedBody") else "")
    if not (text := text.replace("\ufffc", "").strip()):  # that mark stands where an attachment was
        yield WORDLESS
        return
    yield Line(
        time=_time(row["date"]),
        role="user" if row["is_from_me"] else "contact",
        text=text,
        conversation=chat and str(chat),
        id=row["guid"],
        speaker=None if row["is_from_me"] else row["sender"],
        channel="imessage",
        edited=_time(row["date_edited"]) if row.get("date_edited") else None,
    )
