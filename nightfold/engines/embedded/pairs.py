"""How two statements, or a project and a statement, are shown to the network."""

import re
from collections.abc import Sequence

from nightfold.engines.embedded.inputs import AFTER, BEFORE, MAIN, Part
from nightfold.engines.embedded.passages import first_words, last_words
from nightfold.language.stems import content_stems
from nightfold.model import USER, Observation

STATEMENT_WORDS, LEAD_IN_WORDS, REPLY_WORDS, PROJECT_WORDS = 48, 14, 12, 22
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


def _words(o: Observation) -> str:
    """Without worked-out days: code compares those."""
    return first_words(DAY.sub("", o.text).replace("“", "").replace("”", "").removesuffix("."), STATEMENT_WORDS)


def in_one_talk(one: Observation, other: Observation) -> bool:
    return one.day == other.day and one.sources[0].conversation == other.sources[0].conversation


def later_parts(later: Observation, before: str = "", message: str = "", reply: str = "") -> list[Part]:
    """With the words that led up to it, in its `message` or else in the one `before`, and the assistant's reply.

    "Marked as paid" shows what it was taken to mean.
    """
    own = message.partition(later.quote)[0].strip() if later.quote and later.quote in message else ""
    parts = [
        Part(AFTER, "above" if own else "after", last_words(own or before, LEAD_IN_WORDS)),
        Part(MAIN, label_of(later), _words(later)),
        Part(AFTER, "reply", first_words(reply, REPLY_WORDS)),
    ]
    return [part for part in parts if part.text or part.segment == MAIN]


def earlier_part(earlier: Observation, later: Observation) -> Part:
    return Part(BEFORE, f"{'recent ' if in_one_talk(earlier, later) else ''}{label_of(earlier)}", _words(earlier))


def project_part(name: str, members: Sequence[Observation], later: Observation) -> Part:
    """A project is shown as what its statements name: those that share a word with the later one, then the newest."""
    stems, newest = content_stems(later.text), sorted(members, key=lambda o: o.time, reverse=True)
    named = [text for o in [*newest[-1:], *newest] for text in (o.about, o.subject) if text and text != USER]
    named.sort(key=lambda text: stems.isdisjoint(content_stems(text)))
    text = first_words(f"{name}: {', '.join(dict.fromkeys(named))}", PROJECT_WORDS)
    return Part(BEFORE, "recent project" if newest and in_one_talk(newest[0], later) else "project", text)
