"""Claude.ai's data export: `conversations.json`."""

import re
from collections.abc import Iterator
from typing import Any

from nightfold.ingest.formats.documents import read_records, sample
from nightfold.ingest.formats.files import File
from nightfold.ingest.formats.items import Answers, Item, Record, guarded, without_day
from nightfold.ingest.formats.native import role_of
from nightfold.ingest.formats.turns import abandoned, branch, injections, pasted, text_of, turn
from nightfold.log import LONGEST_TEXT

_THINKING = injections("antThinking", r"```\s*This block is not supported on your current device yet\.\s*```")
_PASTE_NAME = re.compile(r"(?:paste(?:-\d+)?\.txt)?")  # a long paste becomes an attachment, named so or not at all
_BLANK_LINES = re.compile(r"\n{3,}")


def recognises(file: File) -> bool:
    return any("chat_messages" in record for record in sample(file))


def read(file: File, answers: Answers) -> Iterator[Item]:
    return read_records(file, lambda chat: _conversation(chat, answers))


def _conversation(chat: Record, answers: Answers) -> Iterator[Item]:
    messages = {message.get("uuid") or str(n): message for n, message in enumerate(chat["chat_messages"] or ())}
    names = list(messages)
    links = {name: message.get("parent_message_uuid") for name, message in messages.items()}
    # Older exports have no links, and list one branch in order.
    if any(link in messages for link in links.values()):
        parents = {name: links[name] or before for before, name in zip([None, *names], names, strict=False)}
        inner, leaf = set(parents.values()), chat.get("current_leaf_message_uuid")
        newest = max(reversed(names), key=lambda name: (name not in inner, messages[name].get("created_at") or ""))
        names, others = branch(parents, leaf if leaf in messages else newest)
        yield from abandoned(len(others))
    times = (chat.get("created_at"), *(messages[name].get("created_at") for name in names), chat.get("updated_at"))
    time = next(filter(None, times), None)
    for name in names:
        if not (time := messages[name].get("created_at") or time or (answers.day and answers.day.isoformat())):
            yield without_day(chat.get("uuid"))
            return
        fields = {"conversation": chat.get("uuid") or names[0], "id": name, "time": time, "channel": "claude"}
        yield from guarded(None, _message, messages[name], fields)


def _message(message: Record, fields: Record) -> Iterator[Item]:
    role, blocks = role_of(message["sender"]), message.get("content") or []
    # `text` runs all blocks together, thoughts included.
    thought = any(isinstance(block, dict) and block.get("type") == "thinking" for block in blocks)
    text = text_of(blocks) or ("" if thought else text_of(message.get("text")))
    for n, attached in enumerate(message.get("attachments") or ()):
        if not (content := attached.get("extracted_content")):
            continue
        with_paste = f"{text}\n\n{pasted(content)}"
        if _PASTE_NAME.fullmatch(str(attached.get("file_name"))) and len(with_paste) <= LONGEST_TEXT:
            text = with_paste
        else:  # a document is not the user's own word
            yield from turn("tool", content, **dict[str, Any](fields, id=f"{fields['id']}:file-{n}"))
    yield from turn(role, _BLANK_LINES.sub("\n\n", _THINKING.sub("", text)) if role == "assistant" else text, **fields)
