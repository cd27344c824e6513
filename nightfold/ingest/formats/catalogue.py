"""The formats by name, and which of them a file has."""

from collections.abc import Collection, Iterator, Mapping
from importlib import import_module
from typing import Protocol, cast

from nightfold.ingest.formats.documents import sample, sample_more
from nightfold.ingest.formats.files import File
from nightfold.ingest.formats.items import Answers, Item

# In the order in which they are tried: those with the most telling marks first.
_MODULES = {
    "parquet": "parquet",
    "workspace": "workspace",
    "claude-code": "claude_code",
    "codex": "codex",
    "openclaw": "openclaw",
    "chatgpt": "chatgpt",
    "claude-ai": "claude_ai",
    "openai-chat": "openai_chat",
    "telegram": "telegram",
    "slack": "slack",
    "native": "native",
    "imessage": "imessage",
    "whatsapp": "whatsapp",
    "csv": "table",
}
FORMATS = sorted(_MODULES)
WITHOUT_OWNER = {"whatsapp", "telegram", "slack"}  # may not say which speaker the memory is of


class Format(Protocol):
    def recognises(self, file: File) -> bool: ...

    def read(self, file: File, answers: Answers) -> Iterator[Item]: ...


def reader(name: str) -> Format:
    return cast(Format, import_module(f"{__package__}.{_MODULES[name]}"))


def format_of(file: File, among: Collection[str] = _MODULES) -> str | None:
    if file.is_parquet:  # told apart here, since its reader takes long to load
        return "parquet" if "parquet" in among else None
    if file.is_binary and not file.is_database:
        return None
    while not (
        found := next((name for name in among if name != "parquet" and reader(name).recognises(file)), None)
    ) and sample_more(file):
        pass
    return found


def mapped_format_of(file: File, columns: Mapping[str, str]) -> str | None:
    """Of a log with columns of its own, which has no marks to be recognised by but their names."""
    if file.is_parquet:
        return "parquet"
    if not any(column in file.head for column in columns.values()):
        return format_of(file)
    return "native" if sample(file) else "csv"
