"""An agent's memory workspace: lasting facts in `MEMORY.md`, and its daily logs in `memory/YYYY-MM-DD.md`."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time

from markdown_it import MarkdownIt

from nightfold.errors import InputError
from nightfold.ingest.formats.files import EXPORT_MARK, File
from nightfold.ingest.formats.items import OWN, Answers, Item, Record, day_in, guarded, undated
from nightfold.ingest.formats.turns import turn
from nightfold.model import DIRECT, Role, short_hash
from nightfold.redact import redact

LARGEST = 5_000_000
_FRONTMATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)
_CLOCK = re.compile(r"\W{0,3}([01]?\d|2[0-3]):([0-5]\d)\b(?:\s?([ap])\.?m\b)?", re.IGNORECASE)
_EMPHASIS = re.compile(r"\*\*|<!--.*?(?:-->|\Z)")
# Headings that only sort facts. Any other may be what its bullets are about.
_SORTING = re.compile(
    r"\W*(?:(?:about|active|and|context|core|current|decisions?|facts|family|general|human|important|info|key|learned"
    r"|lessons|log|long|md|me|memor(?:y|ies)|misc|my|notes|people|personal|preferences|profile|projects|rules|term|the"
    r"|user|work|\d)\W*)*",
    re.IGNORECASE,
)


def _is_daily(file: File) -> bool:
    return file.path.suffix == ".md" and file.path.parent.name.lower() == "memory" and bool(day_in(file.path.name))


def recognises(file: File) -> bool:
    return file.path.name.lower() == "memory.md" or _is_daily(file)


def read(file: File, answers: Answers) -> Iterator[Item]:
    if file.size > LARGEST:
        raise InputError(f"a note may have up to {LARGEST:,} bytes")
    source = "".join(file.lines()).replace("\xa0", " ")
    beside = file.names_under(".nightfold")
    in_repo = (beside or (file.path.parent / ".nightfold").is_dir()) and "home.json" not in beside
    if in_repo or EXPORT_MARK in source:
        yield OWN
    elif _is_daily(file):
        yield from _daily(source, file.path.name, undated(file.path.name, Answers()))
    else:
        # It tells how things stood when the workspace was last written to.
        latest = max(filter(None, map(day_in, file.names_under("memory"))), default=None)
        for number, heading, text in _entries(source):
            day = day_in(heading) or undated(file.path.name, answers, latest)
            text = text if _SORTING.fullmatch(heading[:80]) else f"{heading}: {text}"
            fields = {"conversation": "MEMORY.md", "time": day.isoformat(), "channel": DIRECT}
            yield from guarded(number, _entry, "user", text, fields)


def _daily(source: str, name: str, day: date) -> Iterator[Item]:
    """The agent wrote these, so they are its word and not the user's."""
    at = time()
    for number, heading, text in _entries(source):
        if clock := _CLOCK.match(text) or _CLOCK.search(heading):
            hour = int(clock[1]) % 12 + 12 * (clock[3].lower() == "p") if clock[3] else int(clock[1])
            at = time(hour, int(clock[2]))
        text = text if _SORTING.fullmatch(heading[:80]) else f"{heading}: {text}"
        fields = {"conversation": f"memory/{name}", "time": datetime.combine(day, at), "channel": "workspace"}
        yield from guarded(number, _entry, "assistant", text, fields)


def _entry(role: Role, text: str, fields: Record) -> Iterator[Item]:
    """Named by its words, so it is known again wherever in the file it moves."""
    return turn(role, text, id=short_hash(redact(text), length=12), **fields)


def _entries(source: str) -> Iterator[tuple[int | None, str, str]]:
    """Each bullet, paragraph and table row, with its line and heading. A nested bullet follows its parents' words."""
    source = _FRONTMATTER.sub(lambda found: "\n" * found[0].count("\n"), source)
    tokens = MarkdownIt().enable("table").disable("inline").parse(source)
    heading, parents, cells = "", dict[int, str](), list[str]()
    for n, token in enumerate(tokens):
        text = " ".join(_EMPHASIS.sub("", token.content).split())
        if token.type == "tr_close" and cells:
            yield None, heading, ": ".join(filter(None, [cells[0], ", ".join(filter(None, cells[1:]))]))
            cells = []
        elif token.type != "inline":
            continue
        elif (opener := tokens[n - 1].type) == "heading_open":
            heading, parents = text, {}
        elif opener == "td_open":
            cells.append(text)
        elif opener == "paragraph_open" and text:
            parents = {level: words for level, words in parents.items() if level < token.level}
            said = ": ".join([*parents.values(), text])
            leads = tokens[n + 2 : n + 3] and tokens[n + 2].type.endswith("list_open")
            is_label = leads and (text.endswith(":") or (token.level > 1 and len(text.split()) <= 3))
            if is_label:
                parents[token.level] = text.rstrip(":")
            else:
                yield (token.map or [0])[0] + 1, heading, said
