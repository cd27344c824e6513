"""ChatGPT's data export: `conversations.json`, or `conversations-000.json` and so on."""

import re
from collections.abc import Iterator

from nightfold.ingest.formats.documents import read_records, sample
from nightfold.ingest.formats.files import File
from nightfold.ingest.formats.items import NO_SPEECH, Answers, Item, Record, Skip, guarded, without_day
from nightfold.ingest.formats.native import role_of
from nightfold.ingest.formats.turns import abandoned, branch, text_of, turn
from nightfold.log import Carried

_CITATION = re.compile(
    r" ?(?:【[^【】]{0,200}†[^【】]{0,200}】|\ue200(?:file)?cite[^\ue200\ue201]*\ue201)|[\ue203-\ue206]"
)
_ENTITY = re.compile(r'\ue200entity\ue202\["[^"]*", ?"([^"]*)"[^\ue200\ue201]*\ue201|\ue200[^\ue200\ue201]*\ue201')
_CONTEXT = "user_profile", "user_instructions", "model_set_context"


def recognises(file: File) -> bool:
    return any(
        isinstance(nodes := record.get("mapping"), dict)
        and ("current_node" in record or any(isinstance(node, dict) and "message" in node for node in nodes.values()))
        for record in sample(file)
    )


def read(file: File, answers: Answers) -> Iterator[Item]:
    return read_records(file, lambda chat: _conversation(chat, answers))


def _conversation(chat: Record, answers: Answers) -> Iterator[Item]:
    if chat.get("is_do_not_remember"):
        yield Skip("conversations marked as not to be remembered")
        return
    nodes = {name: node for name, node in chat["mapping"].items() if isinstance(node, dict)}
    messages = {name: node["message"] for name, node in nodes.items() if node.get("message")}
    times = {name: message.get("create_time") for name, message in messages.items() if isinstance(message, dict)}
    above = {child: name for name, node in nodes.items() for child in node.get("children") or ()}
    parents = {name: node.get("parent") or above.get(name) for name, node in nodes.items()}
    if (leaf := chat.get("current_node")) not in nodes:
        inner = set(parents.values())
        ends = {name: times.get(name) or times.get(parents[name]) or 0 for name in nodes if name not in inner}
        leaf = max(reversed(ends), key=ends.__getitem__, default=None)
    path, others = branch(parents, leaf)
    yield from abandoned(len(others & messages.keys()))
    time = chat.get("create_time") or next(filter(None, map(times.get, path)), None) or chat.get("update_time")
    for name in filter(messages.__contains__, path):
        conversation = chat.get("conversation_id") or chat.get("id") or path[0]
        if not (time := times.get(name) or time or (answers.day and answers.day.isoformat())):
            yield without_day(conversation)
            return
        fields = {"conversation": conversation, "id": name, "time": time, "channel": "chatgpt"}
        yield from guarded(None, _message, messages[name], fields)


def _message(message: Record, fields: Record) -> Iterator[Item]:
    role, content, marks = (
        role_of(message["author"]["role"]),
        message.get("content") or {},
        message.get("metadata") or {},
    )
    kind = content.get("content_type") or "text"
    text = text_of(content.get("parts") or content.get("text") or content.get("result"))
    if kind.endswith("_context"):
        role, text = "system", text_of([content.get(name) for name in _CONTEXT])
    elif role == "assistant":
        if kind in ("thoughts", "reasoning_recap") or (message.get("recipient") or "all") != "all":
            yield NO_SPEECH
            return
        text = _ENTITY.sub(lambda found: found[1] or "", _CITATION.sub("", text))
    hidden = marks.get("is_visually_hidden_from_conversation") or marks.get("is_user_system_message")
    if role not in ("user", "assistant", "tool") or (hidden and role != "tool"):
        role = "system"
    yield from turn(role, text, kind=Carried, **fields)
