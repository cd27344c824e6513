"""How two statements, or a project and a statement, are shown to the network."""

import re
from collections.abc import Sequence

from nightfold.engines.embedded.inputs import AFTER, BEFORE, MAIN, Part
from nightfold.engines.embedded.passages import first_words
from nightfold.language.stems import content_stems
from nightfold.model import USER, Observation

STATEMENT_WORDS, REPLY_WORDS, PROJECT_WORDS = 56, 12, 32
DAY = re.compile(r" ?\[?(?:\b(?:on|in) )?(?:the week(?:end)? of )?\b\d{1,2} [A-Z][a-z]+ \d{4}\b\]?")
_LABELS = {"procedure": "rule", "work": "did", "finding": "found", "measurement": "measure"}
_STANDING = ("fact", "like", "dislike", "decision", "rule", "over")
_PENDING = ("plan", "task", "doing")
# The labels of the earlier statements on which each label of a later one can bear.
BEARS_ON = {
    **dict.fromkeys(["fact", "decision", "over"], (*_STANDING, *_PENDING)),
    **dict.fromkeys(["like", "dislike", "rule"], _STANDING),
    **dict.fromkeys(["event", "plan"], ("fact", "decision", "event", *_PENDING)),
    **dict.fromkeys(["task", "doing", "did", "found"], _PENDING),
    "measure": ("measure", *_PENDING),
    "forget": (*_STANDING, *_PENDING, "event", "measure", "found"),
}


def label_of(o: Observation) -> str:
    marks = {"over": o.retracts, "doing": o.started, "plan": o.expires}
    return next((label for label, marked in marks.items() if marked), o.stance or _LABELS.get(o.kind, o.kind))


def _statement(segment: int, o: Observation) -> Part:
    """Without worked-out days: code compares those."""
    text = DAY.sub("", o.text).replace("“", "").replace("”", "").removesuffix(".")
    return Part(segment, label_of(o), first_words(text, STATEMENT_WORDS))


def pair(earlier: Observation, later: Observation, reply: str = "") -> list[Part]:
    """`reply` is the assistant's to the later one: "Marked as paid" shows what it was taken to mean."""
    parts = [_statement(BEFORE, earlier), _statement(MAIN, later)]
    return [*parts, Part(AFTER, "", first_words(reply, REPLY_WORDS))] if reply else parts


def project_pair(name: str, members: Sequence[Observation], later: Observation) -> list[Part]:
    """A project is shown as what its statements name: those that share a word with the later one, then the newest."""
    stems, newest = content_stems(later.text), sorted(members, key=lambda o: o.time, reverse=True)
    named = [text for o in newest for text in (o.about, o.subject) if text and text != USER]
    named.sort(key=lambda text: stems.isdisjoint(content_stems(text)))
    under_way = any(
        o.day == later.day and o.sources[0].conversation == later.sources[0].conversation for o in newest[:1]
    )
    text = first_words(f"{name}: {', '.join(dict.fromkeys(named))}", PROJECT_WORDS)
    return [Part(BEFORE, "current project" if under_way else "project", text), _statement(MAIN, later)]
