"""Writes memory as a two-layer workspace, MEMORY.md and memory/YYYY-MM-DD.md, for agents that load those files."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from nightfold.errors import InputError
from nightfold.ingest.formats.files import EXPORT_MARK
from nightfold.model import short_hash
from nightfold.notes.markdown import escape
from nightfold.query.context import BUDGET, sections
from nightfold.query.view import Reader, View
from nightfold.storage.disk import write_atomically


@dataclass
class Exported:
    written: list[str] = field(default_factory=list)
    unchanged: int = 0
    removed: list[str] = field(default_factory=list)  # days of an earlier export that have since been forgotten
    kept: list[str] = field(default_factory=list)  # somebody else wrote or edited them, so they lack what is new


def export(reader: Reader, folder: Path, budget: int = BUDGET) -> Exported:
    if folder.resolve().is_relative_to((reader.user.home.path / "users").resolve()):
        raise InputError(f"{folder} is among the users' own folders; export to somewhere else")
    with reader.view() as view:
        texts = dict(_pages(view, budget))
    (folder / "memory").mkdir(parents=True, exist_ok=True)
    earlier = [f"memory/{file.name}" for file in folder.glob("memory/????-??-??.md")]
    result, owner = Exported(), reader.user.key
    for name in dict.fromkeys([*texts, *earlier]):
        file, new = folder / name, name in texts and _signed(texts[name], owner)
        old = file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""
        ours = not file.is_symlink() and (not file.exists() or old == _signed(old.split("\n", 2)[-1], owner))
        if not ours:
            if new or old.startswith(EXPORT_MARK):
                result.kept.append(name)
        elif not new:
            file.unlink()
            result.removed.append(name)
        elif new == old:
            result.unchanged += 1
        else:
            write_atomically(file, new.encode())
            result.written.append(name)
    return result


def _signed(text: str, owner: str) -> str:
    """The checksum tells a file as it was exported from one that was edited since, or exported for another user."""
    return f"{EXPORT_MARK}\n<!-- checksum {short_hash(owner, text)} -->\n{text}"


def _pages(view: View, budget: int) -> Iterator[tuple[str, str]]:
    stable, changing = sections(view, budget)
    lines = [f"- {escape(line[2:])}" if line.startswith("- ") else line for line in [*stable, *changing]]
    yield "MEMORY.md", "\n".join(["# Memory", *lines, ""])
    for day in view.index.days():
        lines = []
        for recap in view.index.recaps(day, view.hidden):
            heading = f"{view.hidden.masked(recap.digest.source.channel, recap.digest.start)}: {recap.title}"
            lines += ["", f"## {recap.digest.start:%H:%M} {escape(heading)}"]
            told = [f"{label}: {line}" for label, found in recap.lines.items() for line in found]
            lines += [f"- {escape(line)}" for line in told]
        if lines:
            yield f"memory/{day}.md", "\n".join([f"# {day:%A} {day}", *lines, ""])
