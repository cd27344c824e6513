"""Reads what a person changed in a note: bullets and aliases that were added, reworded or deleted."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from rapidfuzz import fuzz

from nightfold.model import Fact
from nightfold.notes.checks import parse
from nightfold.notes.markdown import unescape

EDITABLE = ("knowledge/", "entities/", "workstreams/")
_BULLET = re.compile(r"\s*[-*+]\s+(?:\[(?P<box>[ xX])\]\s+)?(?:Until \d{4}-\d\d-\d\d: )?(?P<text>.*)")
_CITED = re.compile(
    r"\s*\((?:owner: (?P<details>[^;]*); )?(?P<links>\[\d{4}-\d\d-\d\d\]\([^)]*\)(?:, \[[\d-]+\]\([^)]*\))*)\)"
)
_LINK = re.compile(r"(?<!\\)\[([^\]]*)\]\([^)]*\.md\)")
ALIKE = 55  # of 100: a new bullet this close to a deleted one is a rewording of it


@dataclass(frozen=True)
class Bullet:
    text: str
    ticked: bool | None = None
    details: str = ""  # a task's owner and due day
    links: str = field(default="", compare=False)


@dataclass
class Edits:
    added: list[Bullet] = field(default_factory=list)
    changed: list[tuple[Fact, Bullet, Bullet]] = field(default_factory=list)  # from, to
    deleted: list[Fact] = field(default_factory=list)
    aliases: dict[str, bool] = field(default_factory=dict)  # added, or removed


def _bullet(line: str) -> Bullet | None:
    if not (found := _BULLET.fullmatch(line.rstrip())):
        return None
    text, cited = found["text"], _CITED.search(found["text"])
    if cited:
        after = text[cited.end() :].strip()
        text = f"{text[: cited.start()]} {'' if after.startswith('Latest: ') else after}"
    ticked = found["box"] != " " if found["box"] else None
    plain = " ".join(unescape(_LINK.sub(r"\1", text)).split())
    return Bullet(plain, ticked, cited and cited["details"] or "", cited["links"] if cited else "")


def _split(body: str) -> tuple[list[Bullet], list[str]]:
    """Bullets, with any lines that an editor wrapped joined again, and all other text."""
    lines = [line for line in re.sub(r"\n[ \t]+(?![-*+]\s)(?=\S)", " ", body).splitlines() if line.strip(" \t-*+")]
    return [b for line in lines if (b := _bullet(line))], [line.strip() for line in lines if not _bullet(line)]


def read_edits(before: str, after: str, facts: Mapping[str, Fact]) -> Edits:
    """`facts` is by rendered bullet. Raises ValueError, saying why, for any other kind of change."""
    (old_head, old_body), (new_head, new_body) = parse(before), parse(after)
    (_, old_rest), (bullets, new_rest) = _split(old_body), _split(new_body)
    if (old_head.id, old_head.type) != (new_head.id, new_head.type):
        raise ValueError("its id or type was changed")
    # A heading may go with its last bullet.
    if set(new_rest) - set(old_rest) or any(not line.startswith("## ") for line in set(old_rest) - set(new_rest)):
        raise ValueError("text other than bullets and aliases was changed")
    edits = Edits(aliases={alias: alias in new_head.aliases for alias in {*old_head.aliases} ^ {*new_head.aliases}})
    gone = []
    for old, fact in ((b, fact) for line, fact in facts.items() if (b := _bullet(line))):
        same = [bullet for bullet in bullets if bullet == old]
        if twin := next(
            (bullet for bullet in same if bullet.links == old.links),
            None if old.links and all(b.links for b in same) else same[0],
        ):
            del bullets[next(n for n, bullet in enumerate(bullets) if bullet is twin)]
        else:
            gone.append((old, fact))
    for new in bullets:
        scores = [fuzz.ratio(new.text, old.text) + ALIKE * (new.links == old.links) for old, _ in gone]
        if scores and max(scores) >= ALIKE:
            old, fact = gone.pop(scores.index(max(scores)))
            edits.changed += [(fact, old, new)] * (old != new)
        else:
            edits.added.append(new)
    edits.deleted = [fact for _, fact in gone]
    return edits
