"""Codex's rollouts. A turn is logged twice: as an event that was shown, and as an item that the model was sent."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

from nightfold.ingest.formats.documents import read_records, records, sample
from nightfold.ingest.formats.files import File
from nightfold.ingest.formats.items import BOOKKEEPING, Answers, Item, Record, Skip
from nightfold.ingest.formats.native import role_of
from nightfold.ingest.formats.turns import injections, text_of, turn
from nightfold.ingest.projects import project_root
from nightfold.model import Role

_SHOWN: dict[Any, Role] = {
    "user_message": "user",
    "UserMessage": "user",
    "agent_message": "assistant",
    "AgentMessage": "assistant",
}
_REQUEST = r"^## My request(?: for \w+)?:"  # an editor puts its own sections first; they may quote this heading
_INJECTED = injections(
    r"user_[a-z_]+ turn_aborted [a-z_-]{1,40}[_-](?:instructions|context|notification) external_codex_[a-z_]+ "
    r"recommended_plugins skill INSTRUCTIONS image",
    r"\A# AGENTS\.md instructions[^\n]*(?=\s*<INSTRUCTIONS>)",
    r"\A(?:# AGENTS\.md instructions|Another language model started to solve this problem).*",
    rf"\A\s*[#<].*{_REQUEST}",
    rf"^# (?:Context from my IDE setup|Files mentioned by the user):(?:.*{_REQUEST}|.*)",
    _REQUEST,
)


def recognises(file: File) -> bool:
    return any(
        ("payload" in record and record.get("type") in ("session_meta", "response_item", "event_msg"))
        or record.get("record_type") == "state"
        or record.keys() >= {"id", "timestamp", "instructions"}
        for record in sample(file)
    )


def _shown(record: Record) -> tuple[Role, str] | None:
    if record.get("type") != "event_msg":
        return None
    event = record["payload"]
    event = event["item"] if event.get("type") == "item_completed" else event
    role = _SHOWN.get(event.get("type"))
    return (role, text_of(event.get("message") or event.get("content") or event.get("text"))) if role else None


def _mark(role: str, text: str) -> tuple[str, int]:
    """The two copies of a turn can differ in spacing and in what was injected."""
    return role, hash("".join(_INJECTED.sub("", text).split()))


def _clones(folder: str, remote: str) -> list[str]:
    """The folders above this one that are named after the remote repo."""
    path, name = PureWindowsPath(folder), PureWindowsPath(remote).name.removesuffix(".git")
    return [str(above) for above in reversed(path.parents) if above.name == name]


class _Rollout:
    def __init__(self, file: File) -> None:
        self.session, self.time, self.delegated = "", None, False
        self.file, self.counts = file, Counter[str]()
        self.project: str | None = None
        self.roots: list[str] = []
        self.shown: set[tuple[str, int]] = set()
        for _, record in records(replace(file)):
            with suppress(AttributeError, KeyError, TypeError):  # reported when it is read
                if said := _shown(record):
                    self.shown.add(_mark(*said))
        self.shows_user = any(role == "user" for role, _ in self.shown)

    def convert(self, record: Record) -> Iterator[Item]:
        # The oldest rollouts have bare items, and only the session has a time.
        item, self.time = record.get("payload", record), record.get("timestamp") or self.time
        kind = item.get("type") or ""
        if not self.session and (record.get("type") == "session_meta" or "instructions" in record):
            self.session = item.get("id") or ""
            self.delegated = isinstance(item.get("source"), dict) and "subagent" in item["source"]
        if record.get("type") in ("session_meta", "turn_context") and isinstance(folder := item.get("cwd"), str):
            remote = (item.get("git") or {}).get("repository_url")
            if folder not in self.roots:
                self.roots += [*(_clones(folder, remote) if remote else []), folder]
            self.project = project_root(folder, self.roots)
        if said := _shown(record):
            yield from self._turn(*said)
        elif "role" in item:
            role, text = role_of(item["role"]), text_of(item["content"])
            if _mark(role, text) in self.shown:
                yield Skip("second copies of turns")
            else:
                # Where events show what the user typed, anything else in their name was injected.
                spoken = role == "assistant" or (role == "user" and not self.shows_user)
                yield from self._turn(role if spoken else "system", text)
        elif kind.endswith("_call_output"):
            yield from self._turn("tool", text_of(item.get("output")))
        elif record.get("type") == "compacted" and item.get("message"):
            yield from self._turn("system", item["message"])
        else:
            yield BOOKKEEPING

    def _turn(self, role: Role, text: str) -> Iterator[Item]:
        """Turns have no ids. The file only grows, so counting them gives the same ids each time."""
        if role == "user" and (self.delegated or not _INJECTED.sub("", text).strip()):
            role = "system"
        self.counts[role] += 1
        name, session = f"{role}-{self.counts[role]}", self.session or self.file.plain_path.stem
        fields: Record = {"conversation": session, "id": name, "time": self.time, "project": self.project}
        return turn(role, text, _INJECTED, channel="codex", **fields)


def read(file: File, answers: Answers) -> Iterator[Item]:
    return read_records(file, _Rollout(file).convert)
