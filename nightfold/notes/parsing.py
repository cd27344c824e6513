"""Reads a page back, however an editor or a person left it. No text makes it fail."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from nightfold.notes.markdown import unescape

PAST = "No longer true"
_FRONTMATTER = re.compile(r"\A\s*---[ \t]*\n(?P<head>(?:.*\n)*?)---[ \t]*(?:\n|\Z)")
_ENTRY = re.compile(r"\n(?=[^\s-])")
_BULLET = re.compile(r"\s*[-*+]\s+(?:\[(?P<box>[ xX])\]\s+)?(?P<until>Until \d{4}-\d\d-\d\d: )?(?P<text>.*)")
_DAY_LINK = r"\[\d{4}-\d\d-\d\d\]\([^)]*\)"
_CITED = re.compile(rf"\((?:owner: (?P<details>[^;]{{0,300}}); )?(?P<links>{_DAY_LINK}(?:, {_DAY_LINK})*)\)")
_NOTE_LINK = re.compile(r"(?<!\\)\[([^\]\[]*)\]\((?!\w+://)[^)]*\.md\)")
_WIKILINK = re.compile(r"\[\[(?:[^\]\[|]*\|)?([^\]\[|]+)\]\]")
_WEB_LINK = re.compile(r"(?<!\\)\[([^\]\[]+)\]\((\w+://[^)\s]*)\)")
_EMPHASIS = re.compile(r"(?<![\\\w])(\*\*|==|\*|`)(?=[^\s*=`])(.{1,300}?)(?<![\s\\])\1")
_HEADING = re.compile(r"#{1,6}\s")
MOST_WRAPPED = 20  # lines of one bullet


@dataclass(frozen=True)
class Bullet:
    text: str
    ticked: bool | None = None
    details: str = ""  # a task's owner and due day
    days: tuple[str, ...] = ()  # that it cites
    past: bool = False
    remark: str = ""  # what follows the citation: its project, latest news or doubt
    heading: str = field(default="", compare=False)


@dataclass(frozen=True)
class PageLine:
    """A line of the body, or a bullet with the lines that an editor wrapped it over."""

    raw: str
    bullet: Bullet | None = None
    fenced: bool = False

    @property
    def is_heading(self) -> bool:
        return not self.fenced and bool(_HEADING.match(self.raw))


@dataclass(frozen=True)
class Page:
    entries: dict[str, str]  # of the frontmatter as typed, by key
    invalid_entries: list[str]  # of the frontmatter
    title: str  # its whole line
    lines: list[PageLine]

    def value(self, key: str) -> Any:
        return _loaded(self.entries[key])[key] if key in self.entries else ""

    @property
    def aliases(self) -> set[str]:
        found = self.value("aliases")
        return {a.strip() for a in (found.split(",") if isinstance(found, str) else found) if isinstance(a, str)} - {""}


def split_frontmatter(text: str) -> tuple[str, str]:
    return (found["head"], text[found.end() :]) if (found := _FRONTMATTER.match(text)) else ("", text)


def parse_page(text: str) -> Page:
    head, body = split_frontmatter(text.removeprefix("\ufeff").replace("\r\n", "\n"))
    entries, invalid_entries = {}, []
    for entry in filter(str.strip, _ENTRY.split(head.rstrip())):
        if (key := key_of(entry)) and key not in entries:
            entries[key] = entry
        else:
            invalid_entries.append(entry)
    lines = body.strip("\n").split("\n")
    title = lines.pop(0).rstrip() if lines[0].startswith("# ") else ""
    return Page(entries, invalid_entries, title, list(_body_lines(lines)))


def key_of(entry: str) -> str:
    """Of one valid entry of a frontmatter; otherwise empty."""
    return next(iter(found)) if len(found := _loaded(entry)) == 1 else ""


def _loaded(entry: str) -> dict[str, Any]:
    import yaml  # which readers never need

    try:
        found = yaml.load(entry, Loader=yaml.BaseLoader)  # it keeps a hand-typed `no` or `1:30` a string
    except (yaml.YAMLError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def _body_lines(lines: list[str]) -> Iterator[PageLine]:
    at, heading, fenced = 0, "", False
    while at < len(lines):
        line, count = lines[at].rstrip(), 1
        if (fence := line.lstrip().startswith(("```", "~~~"))) or fenced:
            fenced ^= fence
            yield PageLine(line, fenced=True)
        elif _BULLET.fullmatch(line):
            count += _wrapped(line, lines[at + 1 : at + MOST_WRAPPED])
            raw = "\n".join(part.rstrip() for part in lines[at : at + count])
            yield PageLine(raw, read_bullet(raw, heading))
        else:
            heading = plain_text(line.lstrip("#")) if _HEADING.match(line) else heading
            yield PageLine(line)
        at += count


def _wrapped(first: str, following: list[str]) -> int:
    """A line goes on with a bullet if it is indented, or if the bullet's citation is still to come."""
    end = next((n for n, line in enumerate(following) if not line.strip() or _BULLET.match(line)), len(following))
    cited = (n for n in range(end + 1) if _CITED.search(" ".join(" ".join([first, *following[:n]]).split())))
    count = next(cited, 0)
    while count < end and following[count][0].isspace():
        count += 1
    return count


def read_bullet(line: str, heading: str = "") -> Bullet | None:
    if not (found := _BULLET.fullmatch(" ".join(line.split()))):
        return None
    text, remark, struck = found["text"], "", found["text"].startswith("~~") and found["text"].count("~~") == 2
    text = text.replace("~~", "") if struck else text
    if cited := _CITED.search(text):
        after = text[cited.end() :].strip()
        remark = after if after.startswith(("Only in: ", "Latest: ", "Doubtful, since: ")) else ""
        text = f"{text[: cited.start()]} {after.removeprefix(remark)}"
    return Bullet(
        text=plain_text(_without_markup(text)),
        ticked=found["box"] != " " if found["box"] else None,
        details=cited["details"] or "" if cited else "",
        days=tuple(re.findall(r"\[([\d-]+)\]", cited["links"])) if cited else (),
        past=struck or bool(found["until"]) or heading.lower() == PAST.lower(),
        remark=plain_text(remark),
        heading=heading,
    )


def _without_markup(text: str) -> str:
    """A fact is plain words. Any markup was typed by hand, as rendering escapes what looks like it."""
    return _WEB_LINK.sub(r"\1 (\2)", _EMPHASIS.sub(r"\2", _WIKILINK.sub(r"\1", text)))


def plain_text(text: str) -> str:
    """Without what rendering adds, and editors change: links to notes, escapes and spacing."""
    return " ".join(unescape(_NOTE_LINK.sub(r"\1", text)).split())
