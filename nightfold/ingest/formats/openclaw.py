"""OpenClaw's transcripts: JSON Lines for each session, or the same lines in SQLite."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

from nightfold.ingest.formats.documents import parse, read_records, sample
from nightfold.ingest.formats.files import File, zstd_record
from nightfold.ingest.formats.items import BOOKKEEPING, Answers, Item, Record, guarded
from nightfold.ingest.formats.native import role_of
from nightfold.ingest.formats.turns import injections, text_of, turn
from nightfold.log import Carried
from nightfold.model import Role

_MARK = r"(?:\(untrusted[^\n)]{0,80}\):|⟦openclaw:ctx⟧)"  # ends the heading of what the gateway adds
_INJECTED = injections(
    r"[\w-]{0,40}(?:memor(?:y|ies)|recall)[\w-]{0,40} [\w-]{1,40}[-_]context system-reminder",
    rf"^[^\n]{{0,200}}{_MARK}\s*```json.*?(?:```$|\Z)",
    rf"^[^\n]{{0,200}}{_MARK}[^\S\n]*$.*?(?:\n\n|\Z)",
    r"^OpenClaw (?:assembled|runtime) context for this turn:(?:.*^Current user request:$|.*)",
    r"<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>.*?(?:<<<END_OPENCLAW_INTERNAL_CONTEXT>>>|\Z)",
    r"^System(?: \(untrusted\))?: \[[^\n]*",
    r"^(?:\[(?:message_id:|media attached|Queued messages)|To send an image back,|(?:---\n)?Queued #\d)[^\n]*",
    r"^\[Chat messages since your last reply.*?(?:^\[Current message[^\n]*|\Z)",
    r"^Untrusted context \(metadata[^\n]*",
)
# The gateway's stamp before the user's words, as in "[Telegram Ada id:7 2026-02-14 18:49 GMT+1] ".
_ENVELOPE = re.compile(r"^\[[^\]\n]{0,200}\d{4}-\d\d-\d\d[ T]\d\d:\d\d[^\]\n]{0,40}\] ?", re.MULTILINE)
_PROMPTED = re.compile(
    r"^(?:Read HEARTBEAT\.md|HEARTBEAT$|\[OpenClaw heartbeat|\[cron:|\[Subagent |\[System Message\]|\[Inter-session"
    r"|A new session was started via|Pre-compaction memory flush|A scheduled reminder has been triggered"
    r"|An async command you ran earlier|OpenClaw runtime context)|\breply (?:with )?HEARTBEAT_OK",
    re.MULTILINE,
)
_SILENT = re.compile(r"\W*(?:HEARTBEAT_OK|NO_REPLY)\W*")
_ROUTING = re.compile(r"\[\[\s*(?:reply_to[^\]\n]{0,80}|audio_as_voice)\]\]|</?final>")
_DETAILS = re.compile(rf"^(Conversation info|Sender):? {_MARK}\s*```json(.*?)(?:```$|\Z)", re.MULTILINE | re.DOTALL)
_NAMES = "senderName", "name", "sender", "senderUsername", "username", "label", "senderId", "id", "sender_id", "e164"
_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant", "toolresult": "tool", "tool": "tool"}


def recognises(file: File) -> bool:
    return "transcript_events" in file.tables or any(
        (record.get("type") == "session" and "id" in record)
        or (record.get("type") == "message" and isinstance(record.get("message"), dict))
        for record in sample(file)
    )


def read(file: File, answers: Answers) -> Iterator[Item]:
    if file.is_database:
        return _database(file, answers)
    return read_records(file, _Session(file.path.name.partition(".jsonl")[0], answers).convert)


def _database(file: File, answers: Answers) -> Iterator[Item]:
    sql = "SELECT CAST(event_json AS BLOB) AS line, * FROM transcript_events ORDER BY session_id, seq"
    with file.database() as db:
        for name, rows in groupby(enumerate(map(dict, db.execute(sql)), 1), lambda pair: pair[1]["session_id"]):
            session = _Session(name, answers)
            for number, row in rows:
                yield from guarded(number, _row, row, number, session)


def _row(row: Record, number: int, session: "_Session") -> Iterator[Item]:
    """A long event is stored compressed, in a column of its own."""
    line = row["line"] or (zstd_record(row["event_zstd"]) if row.get("event_zstd") else b"null")
    record = parse(line, number) or BOOKKEEPING
    yield from session.convert(record, row["created_at"]) if isinstance(record, dict) else [record]


def _details(text: str) -> Record:
    """What the gateway says of the chat and the sender. Only its first word counts: a sender can type such a block."""
    blocks: dict[str, Record] = {}
    for heading, block in _DETAILS.findall(text):
        with suppress(ValueError):
            blocks.setdefault(heading, json.loads(block))
    chat = blocks.get("Conversation info", {})
    return chat | (chat["sender"] if isinstance(chat.get("sender"), dict) else blocks.get("Sender", {}))


class _Session:
    def __init__(self, name: str, answers: Answers) -> None:
        self.name, self.answers = name, answers
        self.shared = False  # others speak in it
        self.owner_ids: set[str] = set()

    def convert(self, record: Record, created: object = None) -> Iterator[Item]:
        if record.get("type") == "session":
            self.name = record.get("id") or self.name
        is_message = record.get("type") == "message" or isinstance(record.get("message"), dict)
        message = record["message"] if is_message else {}
        time = record.get("timestamp") or message.get("timestamp") or created
        fields: Record = {"conversation": self.name, "id": record.get("id"), "time": time, "channel": "openclaw"}
        if not message:
            text = text_of(record.get("summary") or record.get("content"))
            yield from turn("system", text, kind=Carried, **fields) if text else [BOOKKEEPING]
            return
        role = _ROLES.get(role_of(message["role"]), "system")
        text = text_of(message.get("content") or message.get("output"))
        if role == "assistant":
            text = _ROUTING.sub("", text)
            role = "system" if _SILENT.fullmatch(text) else role
        elif role == "user":
            text = _ENVELOPE.sub("", text)
            relayed = (message.get("provenance") or {}).get("kind") in ("inter_session", "internal_system")
            if relayed or _PROMPTED.search(_INJECTED.sub("", text).strip()):
                role = "system"
            else:
                role, fields["speaker"] = self._sender(message.get("__openclaw") or {}, _details(text))
        yield from turn(role, text, _INJECTED, Carried, **fields)

    def _sender(self, recorded: Record, details: Record) -> tuple[Role, str | None]:
        """Anybody's words arrive as the user's. What is recorded beside a message outranks what its text says."""
        sender = recorded if recorded.keys() & _NAMES else details
        names = [str(sender[key]) for key in _NAMES if isinstance(sender.get(key), str | int) and sender[key]]
        ids = {str(sender[key]) for key in ("senderId", "id", "sender_id") if sender.get(key)}
        is_owner, in_group = recorded.get("senderIsOwner"), bool(details.get("is_group_chat"))
        self.shared |= in_group or is_owner is False
        if is_owner:
            self.owner_ids |= ids
        elif is_owner is False or (not ids & self.owner_ids and (in_group or (self.shared and names))):
            return self.answers.role_of(*names), next(iter(names), None)
        return "user", None
