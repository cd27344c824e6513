"""Reads what a person changed in a note: bullets and aliases that were added, reworded or deleted."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from rapidfuzz import fuzz

from nightfold.model import Fact
from nightfold.notes.checks import parse
from nightfold.notes.markdown import unescape

EDITABLE = ("knowledge/", "entities/", "workstreams/")
_BULLET = re.compile(r"\s*[-*+]\s+(?:\[(?P<box>[ xX])\]\s+)?(?P<until>Until \d{4}-\d\d-\d\d: )?(?P<text>.*)")
_CITED = re.compile(
    r"\s*\((?:owner: (?P<details>[^;]*); )?(?P<links>\[\d{4}-\d\d-\d\d\]\([^)]*\)(?:, \[[\d-]+\]\([^)]*\))*)\)"
)
_LINK = re.compile(r"(?<!\\)\[([^\]]*)\]\([^)]*\.md\)")
# A line goes on the one before if it is indented, or if a bullet's dated link is still to come.
_WRAP = re.compile(r"\n(?![ \t]*[-*+]\s)(?:[ \t]+(?=\S)|(?=(?:.+\n(?![ \t]*[-*+]\s)){0,20}.*\[\d{4}-\d\d-\d\d\]\())")
ALIKE = 55  # of 100: a new bullet this close to a deleted one is a rewording of it


@dataclass(frozen=True)
class Bullet:
    text: str
    ticked: bool | None = None
    details: str = ""  # a task's owner and due day
    links: str = field(default="", compare=False)
    derived: tuple[str, ...] = field(default=(), compare=False)  # its heading, last day and latest news


@dataclass
class Edits:
    added: list[Bullet] = field(default_factory=list)
    changed: list[tuple[Fact, Bullet, Bullet]] = field(default_factory=list)  # from, to
    deleted: list[Fact] = field(default_factory=list)
    aliases: dict[str, bool] = field(default_factory=dict)  # added, or removed


def _bullet(line: str, heading: str = "") -> Bullet | None:
    if not (found := _BULLET.fullmatch(line.rstrip())):
        return None
    text, cited, latest = found["text"], _CITED.search(found["text"]), ""
    if cited:
        after = text[cited.end() :].strip()
        latest = after if after.startswith(("Only in: ", "Latest: ", "Doubtful, since: ")) else ""
        text = f"{text[: cited.start()]} {after.removeprefix(latest)}"
    ticked = found["box"] != " " if found["box"] else None
    details, links = (cited["details"] or "", cited["links"]) if cited else ("", "")
    return Bullet(_plain(text), ticked, details, links, (heading, found["until"] or "", _plain(latest)))


def _plain(text: str) -> str:
    return " ".join(unescape(_LINK.sub(r"\1", text)).split())


def _split(body: str) -> tuple[list[Bullet], list[str]]:
    """Bullets, with any lines that an editor wrapped joined again, and all other text."""
    bullets, rest = [], [""]
    for line in _WRAP.sub(" ", body).splitlines():
        if bullet := _bullet(line, rest[-1]):
            bullets.append(bullet)
        elif line.strip(" \t-*+"):
            rest.append(_plain(line))
    return [bullet for bullet in bullets if bullet.text], rest


def read_edits(before: str, after: str, facts: Iterable[tuple[str, Fact]]) -> Edits:
    """`facts` come with their rendered bullets. Raises ValueError, saying why, for any other kind of change."""
    (old_head, old_body), (new_head, new_body) = parse(before), parse(after)
    (old_bullets, old_rest), (bullets, new_rest) = _split(old_body), _split(new_body)
    if (old_head.id, old_head.type) != (new_head.id, new_head.type):
        raise ValueError("its id or type was changed")
    # A heading may go with its last bullet.
    if set(new_rest) - set(old_rest) or any(not line.startswith("## ") for line in set(old_rest) - set(new_rest)):
        raise ValueError("text other than bullets and aliases was changed")
    edits = Edits(aliases={alias: alias in new_head.aliases for alias in {*old_head.aliases} ^ {*new_head.aliases}})
    gone = []
    for old, fact in ((b, fact) for line, fact in facts if (b := _bullet(line))):
        same = [n for n, new in enumerate(bullets) if new == old and new.links in (old.links, "")]
        if not same:
            gone.append((old, fact))
        elif bullets.pop(same[0]).derived not in [bullet.derived for bullet in old_bullets if bullet == old]:
            raise ValueError("a bullet's heading, `Until` or `Latest` was changed; reword, tick or delete it instead")
    for new in bullets:
        scores = [fuzz.ratio(new.text, old.text) + ALIKE * (new.links == old.links) for old, _ in gone]
        if scores and max(scores) >= ALIKE:
            old, fact = gone.pop(scores.index(max(scores)))
            edits.changed += [(fact, old, new)] * (old != new)
        else:
            edits.added.append(new)
    edits.deleted = [fact for _, fact in gone]
    return edits
