"""Renders PROFILE.md and MEMORY.md from current facts, within their budgets."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from itertools import zip_longest

from msgspec import Struct

from nightfold.language.tokens import count_tokens, fit
from nightfold.language.vocabulary import ATTRIBUTES, topic_of
from nightfold.model import USER, Fact, Sentence
from nightfold.notes.layout import RepoSettings, is_temporary
from nightfold.notes.markdown import escape, link, page

LIFE, PEOPLE, TASTES, FOCUS = "Life context", "People", "Tastes", "Current focus"
AUTONOMY, STYLE = "Autonomy", "Communication style"
SECTIONS = (LIFE, PEOPLE, TASTES, AUTONOMY, STYLE, FOCUS)
PROSE_SECTIONS = (LIFE, PEOPLE, TASTES)  # rules and open work are always given in their own words
VITAL, CORRECTED, DEFINING, ORDINARY = range(4)

_UNASKED = re.compile(
    r"without (?:asking|checking|confirm|approval)|no need to (?:ask|check)|(?:not|n't)(?: need to"
    r"| have to)? ask|go ahead|feel free|\b(?:can|may) ",
    re.I,
)
_ASKS = re.compile(r"\b(?:ask|confirm|check with|approv|permission|sign.off|okay from|run it (?:by|past))", re.I)
_FORBIDS = re.compile(r"\b(?:never|not|don't|can't)\b.*\b(?:without|unless)\b", re.I)
_CHANNELS = re.compile(r"\b(slack|e-?mail|whatsapp|imessage|telegram|sms|discord|phone|voice|text)(?:s|ing)?\b", re.I)


class Entry(Struct, frozen=True, array_like=True, gc=False):
    """A line of the profile."""

    section: str
    rank: int
    text: str
    facts: tuple[str, ...]
    since: date
    expires: date | None = None


def entry_of(fact: Fact) -> Entry | None:
    """Where a fact stands in the profile while it is current. Measurements and past events have no place there."""
    text, own = fact.text, fact.subject == USER
    rank = DEFINING if own and fact.topic in ATTRIBUTES else ORDINARY
    if own and fact.kind in ("procedure", "preference") and fact.topic == "communication":
        channel = _CHANNELS.search(text)
        section, text = STYLE, f"{channel[1].capitalize()}: {text}" if channel else text
    elif fact.kind == "procedure":
        unasked = _UNASKED.search(text) and not _FORBIDS.search(text)
        section, text = AUTONOMY, ("May do unasked: " if unasked else "Ask first: " * bool(_ASKS.search(text))) + text
    elif is_temporary(fact):
        section, text = FOCUS, todo_line(fact) if fact.kind == "task" else text
    elif fact.kind in ("event", "measurement") or fact.topic == "findings":
        return None
    else:
        section = PEOPLE if not own else TASTES if fact.kind == "preference" else LIFE
    safety = fact.topic == "allergy" or (own and fact.kind != "task" and "health" in topic_of(fact.topic))
    if fact.kind == "procedure" or safety or (own and fact.topic == "diet"):
        rank = VITAL
    return Entry(section, rank, text, (fact.id,), fact.since, fact.expires)


def todo_line(fact: Fact) -> str:
    details = [f"owner: {fact.owner}"] * (fact.owner not in (None, USER)) + ["in progress"] * (
        fact.state == "in progress"
    )
    details += [f"due {fact.happens}"] * bool(fact.happens)
    return f"{fact.text} ({', '.join(details)})" if details else fact.text


def arrange(entries: Sequence[Entry], prose: Sequence[Sentence]) -> list[Entry]:
    """Most important first. `entries` come best first within each section; prose stands in for its facts."""
    by_fact = {entry.facts[0]: entry for entry in entries}
    valid = [sentence for sentence in prose if all(fact in by_fact for fact in sentence.facts)]
    told = {fact for sentence in valid for fact in sentence.facts}
    written = [
        Entry(s.section, min(DEFINING, *(e.rank for e in rests)), s.text, s.facts, max(e.since for e in rests))
        for s in valid
        for rests in [[by_fact[fact] for fact in s.facts]]
    ]
    # What is vital is given in its own words as well: prose may have smoothed it over.
    lines = [*written, *(entry for entry in entries if entry.facts[0] not in told or entry.rank == VITAL)]
    arranged = []
    for rank in range(ORDINARY + 1):
        columns = [[line for line in lines if line.rank == rank and line.section == section] for section in SECTIONS]
        arranged += [line for row in zip_longest(*columns) for line in row if line]
    return arranged


def render_profile(
    entries: Sequence[Entry], stopped: date | None, repo_settings: RepoSettings
) -> tuple[str, list[Entry]]:
    """The page, and the entries that fit on it. `stopped` is the last day on which one ceased to hold."""
    title = repo_settings.name or "Profile"
    frame = count_tokens(page("profile", "profile", date.max, title, {"": [f"Last changed {date.max}."]}))
    kept = fit(
        ((entry.section, f"- {escape(entry.text)}") for entry in entries), repo_settings.profile_tokens - frame - 12
    )
    shown = [entry for entry in entries if f"- {escape(entry.text)}" in kept.get(entry.section, ())]
    updated = max([*(entry.since for entry in shown), *filter(None, [stopped])], default=None)
    if not updated or not shown:
        return f"# {escape(title)}\n\nNothing lasting is known yet.\n", []
    sections = {"": [f"Last changed {updated}."]} | {section: kept.get(section, []) for section in SECTIONS}
    sections[STYLE].sort(key=lambda line: found[0] if (found := _CHANNELS.match(line[2:])) else "")
    return page("profile", "profile", updated, title, sections), shown


def render_index(
    entries: Sequence[Entry], notes: Mapping[str, str], latest: date | None, repo_settings: RepoSettings
) -> str:
    """`notes` maps paths to titles, fullest first."""
    head = "# Memory\n\nRead [PROFILE.md](PROFILE.md) first. [README.md](README.md) says how to find the rest.\n"
    budget = repo_settings.index_tokens - count_tokens(head) - 8
    quick = [e for e in entries if e.section != FOCUS and e.rank < ORDINARY] or [
        e for e in entries if e.section == LIFE
    ]
    kept = fit((("Quick facts", f"- {escape(entry.text)}") for entry in quick[:20]), budget * 2 // 5)
    budget -= sum(count_tokens("\n".join([heading, *lines])) for heading, lines in kept.items())
    pointers = {f"timeline/daily/{latest}.md": "Latest day"} if latest else {}
    kept |= fit((("Files", f"- {link(title, path, '')}") for path, title in {**pointers, **notes}.items()), budget)
    return head + "".join(f"\n## {heading}\n" + "\n".join(lines) + "\n" for heading, lines in kept.items())
