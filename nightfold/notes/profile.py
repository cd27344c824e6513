"""Chooses what belongs on one page about the user. Each line is a fact's own words, or a count."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from statistics import fmean

from msgspec import Struct

from nightfold.language.stems import content_stems
from nightfold.language.vocabulary import ATTRIBUTES
from nightfold.model import USER, Fact
from nightfold.notes.entities import introduces, relation_of
from nightfold.notes.knowledge import amount
from nightfold.notes.layout import is_temporary
from nightfold.reconcile.fold import FINDINGS
from nightfold.reconcile.people import Entity
from nightfold.reconcile.safety import concerns_safety, names_danger

LIFE, PEOPLE, TASTES, FOCUS = "Life context", "People", "Tastes", "Current focus"
AUTONOMY, STYLE = "Autonomy", "Communication style"
SECTIONS = (LIFE, PEOPLE, TASTES, AUTONOMY, STYLE, FOCUS)
VITAL, DEFINING, CENTRAL, ORDINARY = range(4)

# For each section: how many lines it may have besides vital ones, and up to how many ordinary facts fill it.
LIMITS = {LIFE: (16, 7), TASTES: (8, 5), STYLE: (6, 6)}
MOST_PEOPLE, FACTS_A_PERSON, MOST_TASKS, MOST_PLANS, MOST_WORKSTREAMS, MOST_PATTERNS = 12, 3, 6, 4, 4, 3
PATTERN_DAYS, MIN_PATTERN = 30, 3  # a thing done on that many of the last days is a pattern
_DEFINING = ("name", "age", "city", "status", "job", "employer", "school", "origin")  # in the order they are told
_BUSINESS = ("work", "software", "admin", "money")  # of these, only what is central describes a person

_PART_OF_TALK = re.compile(r"“(?!(?:i|im|ive|we|my|our)\b)", re.I)  # a quotation with another subject than the user
_UNASKED = re.compile(
    r"without (?:asking|checking|confirm|approval)|no need to (?:ask|check)|(?:not|n't)(?: need to"
    r"| have to)? ask|go ahead|feel free|\b(?:can|may) ",
    re.I,
)
_ASKS = re.compile(r"\b(?:ask|confirm|check with|approv|permission|sign.off|okay from|run it (?:by|past))", re.I)
_FORBIDS = re.compile(r"\b(?:never|not|don't|can't)\b.*\b(?:without|unless)\b", re.I)


class Entry(Struct, frozen=True, array_like=True, gc=False):
    """A line of the profile."""

    section: str
    rank: int
    text: str
    facts: tuple[str, ...]
    since: date


def place_in_profile(fact: Fact, entity: Entity | None) -> tuple[str, int] | tuple[None, None]:
    """The section and rank that a fact could have while it is current."""
    central = fact.weight == "central"
    if fact.project or fact.kind == "measurement" or (fact.topic == FINDINGS and fact.kind != "procedure"):
        return None, None
    if fact.kind == "procedure":
        return STYLE if fact.topic == "communication" else AUTONOMY, VITAL
    if is_temporary(fact):
        return (None, None) if fact.weight == "minor" and fact.kind != "task" else (FOCUS, ORDINARY - central)
    vital = concerns_safety(fact) or fact.topic == "diet"
    if fact.kind == "event" or (fact.weight == "minor" and not names_danger(fact.text)):
        return None, None
    if fact.doubt and not (central or fact.topic in ATTRIBUTES or names_danger(fact.text)):
        return None, None
    if entity:
        if not (central or entity.is_close):
            return None, None
        return PEOPLE, VITAL if vital else CENTRAL if central else ORDINARY
    if fact.kind == "preference":
        repeated = len({source.day for source in fact.sources}) > 1
        return STYLE if fact.topic == "communication" else TASTES, VITAL if vital else ORDINARY - (central or repeated)
    if vital or fact.topic in _DEFINING:
        return LIFE, VITAL if vital else DEFINING
    if central or (fact.topic in ATTRIBUTES and not fact.workstream):
        return LIFE, CENTRAL
    detail = fact.workstream or fact.kind == "decision" or fact.topic in _BUSINESS
    return (None, None) if detail or _PART_OF_TALK.match(fact.text) else (LIFE, ORDINARY)


def line_of(fact: Fact) -> str:
    details = []
    if fact.kind == "task":
        details += [f"owner: {fact.owner}"] if fact.owner not in (None, USER) else []
        details += ["in progress"] if fact.state == "in progress" else []
        details += [f"due {fact.happens}"] if fact.happens else []
    if fact.doubt:
        details.append("may no longer hold")
    return f"{fact.text} ({', '.join(details)})" if details else fact.text


def entry_of(fact: Fact, entity: Entity | None = None) -> Entry | None:
    section, rank = place_in_profile(fact, entity)
    if section is None or rank is None:
        return None
    text = line_of(fact)
    if section == AUTONOMY and _UNASKED.search(text) and not _FORBIDS.search(text):
        text = f"May do unasked: {text}"
    elif section == AUTONOMY and _ASKS.search(text):
        text = f"Ask first: {text}"
    return Entry(section, rank, text, (fact.id,), fact.since)


def _told_once(facts: Iterable[Fact]) -> list[Fact]:
    """Without those whose words all stand in a fuller one of the same sense."""
    listed = list(facts)
    stems = [content_stems(fact.text) for fact in listed]

    def retold(n: int) -> bool:
        return any(
            (stems[n] < stems[k] or (stems[n] == stems[k] and k < n)) and listed[n].stance == other.stance
            for k, other in enumerate(listed)
        )

    return [fact for n, fact in enumerate(listed) if fact.kind == "procedure" or concerns_safety(fact) or not retold(n)]


def section_entries(section: str, facts: Sequence[Fact]) -> list[Entry]:
    """`facts` come best first."""
    most, filled = LIMITS.get(section, (0, 0))
    chosen: list[tuple[Fact, Entry]] = []
    for fact in _told_once(facts):
        entry, others = entry_of(fact), sum(entry.rank != VITAL for _, entry in chosen)
        if entry and (entry.rank == VITAL or others < (filled if entry.rank == ORDINARY else most)):
            chosen.append((fact, entry))

    def order(pair: tuple[Fact, Entry]) -> tuple[int, date]:
        fact, entry = pair
        return _DEFINING.index(fact.topic) if entry.rank == DEFINING else len(_DEFINING) + entry.rank, fact.since

    return [entry for _, entry in sorted(chosen, key=order)]


def person_entries(people: Sequence[tuple[Entity, Sequence[Fact]]]) -> list[Entry]:
    """One line for each central person, the household first. Each comes with all that is known of them."""
    entries = []
    for entity, facts in sorted(people, key=lambda person: person[0].closeness):
        ranks = {f.id: rank for f in facts if not f.until for s, rank in [place_in_profile(f, entity)] if s == PEOPLE}
        placed = sorted((f for f in facts if f.id in ranks), key=lambda f: (ranks[f.id], f.topic not in ATTRIBUTES))
        relation = relation_of(entity, facts)
        if not placed or relation.startswith("former "):
            continue
        news = _told_once(fact for fact in placed if not introduces(fact, entity, relation, spare=1))
        told = [
            fact
            for n, fact in enumerate(news)
            if ranks[fact.id] == VITAL
            or (n < FACTS_A_PERSON and (ranks[fact.id] == CENTRAL or (fact.kind == "fact" and entity.is_household)))
        ]
        if not told and entity.name.islower():  # "Sister." says nothing
            continue
        label = ", ".join(filter(None, [" / ".join(entity.names[:2]), relation if relation != entity.name else ""]))
        text = f"{label[0].upper()}{label[1:]}{':' if told else '.'} {' '.join(map(line_of, told))}".strip()
        rests_on = told or placed[:1]
        rank = VITAL if ranks[placed[0].id] == VITAL else DEFINING
        entries.append(Entry(PEOPLE, rank, text, tuple(f.id for f in rests_on), max(f.since for f in rests_on)))
    return [entry for n, entry in enumerate(entries) if n < MOST_PEOPLE or entry.rank == VITAL]


def focus_entries(facts: Sequence[Fact], workstreams: Mapping[str, Fact | None]) -> Iterator[Entry]:
    """`workstreams` has the names of the open ones, each with its goal."""
    goals = set()
    for name, goal in workstreams.items():
        if goal:
            goals.add(goal.id)
            named = content_stems(name) <= content_stems(goal.text)
            yield Entry(FOCUS, CENTRAL, line_of(goal) if named else f"{name}: {line_of(goal)}", (goal.id,), goal.since)
    tasks = [fact for fact in facts if fact.kind == "task"][:MOST_TASKS]
    plans = sorted(
        (fact for fact in facts if fact.kind != "task"), key=lambda f: (f.weight != "central", not f.happens, f.expires)
    )
    for fact in [*tasks, *sorted(plans[:MOST_PLANS], key=lambda plan: plan.happens or date.max)]:
        if fact.id not in goals and (entry := entry_of(fact)):
            yield entry


def pattern_entries(doings: Sequence[Fact]) -> list[Entry]:
    """What the user did or measured again and again in the last days."""
    groups = defaultdict(list)
    for fact in doings:
        if fact.subject == USER and (thing := frozenset(filter(str.isalpha, content_stems(fact.about)))):
            groups[thing, fact.unit].append(fact)
    entries = []
    for facts in sorted(groups.values(), key=len, reverse=True):
        if (days := len({fact.happens or fact.since for fact in facts})) >= MIN_PATTERN:
            about, values = facts[-1].about, [fact.value for fact in facts if fact.value is not None]
            usual = f", {amount(fmean(values), facts[0].unit)} on average" if values else ""
            text = f"{about[:1].upper()}{about[1:]}: on {days} days from {facts[0].since} to {facts[-1].since}{usual}."
            entries.append(Entry(LIFE, ORDINARY, text, (facts[-1].id,), facts[-1].since))
    return entries[:MOST_PATTERNS]
