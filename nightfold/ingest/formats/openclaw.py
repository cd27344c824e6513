"""OpenClaw's transcripts: JSON Lines for each session, or the same lines in SQLite."""

import re
from collections.abc import Iterator

from nightfold.ingest.formats.documents import parse, read_records, sample
from nightfold.ingest.formats.files import File
from nightfold.ingest.formats.items import BOOKKEEPING, Answers, Item, Record, guarded
from nightfold.ingest.formats.native import role_of
from nightfold.ingest.formats.turns import injections, text_of, turn
from nightfold.log import Carried
from nightfold.model import Role

_INJECTED = injections(
    r"[\w-]{0,40}(?:memor(?:y|ies)|recall)[\w-]{0,40} [\w-]{1,40}[-_]context system-reminder",
    r"^[^\n]{0,80}\(untrusted[^\n)]{0,80}\):\s*```json.*?(?:```|\Z)",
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
_IN_GROUP = re.compile(r'"is_group_chat": true')
_SENDER = re.compile(r'^  "(?:sender|sender_id|name|username)": "([^"\n]*)"', re.MULTILINE)
_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant", "toolresult": "tool", "tool": "tool"}


def recognises(file: File) -> bool:
    return "transcript_events" in file.tables or any(
        (record.get("type") == "session" and "id" in record)
        or (record.get("type") == "message" and isinstance(record.get("message"), dict))
        for record in sample(file)
    )


def read(file: File, answers: Answers) -> Iterator[Item]:
    session = file.path.name.partition(".jsonl")[0]

    def convert(record: Record) -> Iterator[Item]:
        nonlocal session
        if record.get("type") == "session":
            session = record.get("id") or session
        return _record(record, session, None, answers)

    return _database(file, answers) if file.is_database else read_records(file, convert)


def _database(file: File, answers: Answers) -> Iterator[Item]:
    sql = "SELECT session_id, CAST(event_json AS BLOB), created_at FROM transcript_events ORDER BY session_id, seq"
    with file.database() as db:
        for row, (session, line, created) in enumerate(db.execute(sql), 1):
            record = parse(line or b"null", row) or BOOKKEEPING
            yield from (
                guarded(row, _record, record, session, created, answers) if isinstance(record, dict) else [record]
            )


def _record(record: Record, session: str, created: object, answers: Answers) -> Iterator[Item]:
    message = record["message"] if record.get("type") == "message" or isinstance(record.get("message"), dict) else {}
    time = record.get("timestamp") or message.get("timestamp") or created
    fields: Record = {"conversation": session, "id": record.get("id"), "time": time, "channel": "openclaw"}
    if not message:
        text = text_of(record.get("summary") or record.get("content"))
        yield from turn("system", text, kind=Carried, **fields) if text else [BOOKKEEPING]
        return
    role, text = (
        _ROLES.get(role_of(message["role"]), "system"),
        text_of(message.get("content") or message.get("output")),
    )
    if role == "assistant":
        text = _ROUTING.sub("", text)
        role = "system" if _SILENT.fullmatch(text) else role
    elif role == "user":
        text = _ENVELOPE.sub("", text)
        relayed = (message.get("provenance") or {}).get("kind") in ("inter_session", "internal_system")
        if relayed or _PROMPTED.search(_INJECTED.sub("", text).strip()):
            role = "system"
        elif _IN_GROUP.search(text):  # where anybody's words arrive as the user's
            names = _SENDER.findall(text)
            role, fields["speaker"] = answers.role_of(*names), next((n for n in names[1:] + names), None)
    yield from turn(role, text, _INJECTED, Carried, **fields)
