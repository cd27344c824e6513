"""Telegram Desktop's JSON export, of one chat or of the whole account."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from nightfold.ingest.formats.documents import Cursor, sample
from nightfold.ingest.formats.files import File
from nightfold.ingest.formats.items import WORDLESS, Answers, Item, Record, Skip, guarded
from nightfold.ingest.formats.turns import pasted
from nightfold.log import Line

_BOXES = {"checked": "[x] ", "unchecked": "[ ] "}
_QUOTES = "blockquote", "quote", "embed_post"


def recognises(file: File) -> bool:
    return any(
        "personal_information" in record
        or "Telegram" in str(record.get("about"))
        or (isinstance(record.get("chats"), dict) and "list" in record["chats"])
        or (isinstance(record.get("messages"), list) and any(map(_is_message, record["messages"])))
        for record in sample(file)
    )


def _is_message(item: object) -> bool:
    return isinstance(item, dict) and "role" not in item and bool(item.keys() & {"date", "date_unixtime"})


def read(file: File, answers: Answers) -> Iterator[Item]:
    # Telegram names a chat before its messages, but a file that was saved again may not. So the names are read first.
    with Cursor(replace(file)) as cursor:
        account: Record = {}
        for _ in _walk(cursor, chats := [account]):
            pass
    if owner := (account.get("personal_information") or {}).get("user_id"):
        answers = replace(answers, me=(*answers.me, f"user{owner}", str(owner)))
    with Cursor(file) as cursor:
        for chat, line, message in _walk(cursor, [{}]):
            yield from (
                guarded(line, _message, message, chats[chat], answers) if isinstance(message, dict) else [message]
            )


def _walk(cursor: Cursor, chats: list[Record]) -> Iterator[tuple[int, int, Record | Item]]:
    """Each message, with its chat's place in `chats` and its line. Fills in the last of `chats`, and adds to them."""
    place = len(chats) - 1
    for key in cursor.members():
        if key == "messages":
            yield from ((place, line, message) for line, message in cursor.records())
        elif key in ("chats", "left_chats") and not place:
            for inner in cursor.members():
                for _ in cursor.items() if inner == "list" else ():
                    chats.append({})
                    yield from _walk(cursor, chats)
                if inner != "list":
                    cursor.value()
        elif key in ("id", "name", "type", "personal_information"):
            chats[place][key] = cursor.value()
        else:
            cursor.value()


def _inline(text: Any) -> str:
    """A string, a run of them, or a span such as bold or a link around either."""
    if isinstance(text, list):
        return "".join(map(_inline, text))
    if isinstance(text, dict):
        inside = _inline(text.get("text") or text.get("source"))
        return pasted(inside) if text.get("type") in _QUOTES else inside
    return "" if text is None else str(text)


def _block(block: Record | None) -> str:
    """A rich message, or one of the paragraphs, lists, tables and quotations that it nests."""
    if not block or block.get("type") == "thinking":
        return ""
    lines = [
        *(_inline(block.get(key)) for key in ("title", "text", "formula")),
        *map(_block, [block.get("block"), *(block.get("blocks") or ())]),
        *(
            f"- {_BOXES.get(item.get('task_state'), '')}{text}"
            for item in block.get("items") or ()
            if (text := _block(item))
        ),
        *(" | ".join(map(_inline, row["cells"])) for row in block.get("rows") or ()),
        _inline(block.get("caption")),
    ]
    text = "\n".join(filter(None, lines))
    return pasted(text) if block.get("type") in _QUOTES else text


def _message(message: Record, chat: Record, answers: Answers) -> Iterator[Item]:
    if message.get("type") == "service":
        yield Skip("service notices")
        return
    if not (text := _block(message.get("rich_message")) or _inline(message.get("text"))).strip():
        yield WORDLESS
        return
    speaker, sender = message.get("from"), message.get("from_id")
    role = "user" if chat.get("type") == "saved_messages" else answers.role_of(speaker, sender)
    if "forwarded_from" in message:  # somebody else's words
        speaker, role = message["forwarded_from"], answers.role_of(message["forwarded_from"])
    yield Line(
        time=message.get("date_unixtime") or message["date"],
        role=role,
        text=text,
        conversation=f"telegram-{chat.get('id') or chat.get('name') or 'chat'}",
        id=message.get("id"),
        speaker=speaker or (None if "forwarded_from" in message else sender),
        channel="telegram",
        edited=message.get("edited_unixtime") or message.get("edited"),
    )
