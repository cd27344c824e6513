"""Which note a fact belongs to, and how a note that has grown long is split into pages."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from msgspec import Struct

from nightfold.language.vocabulary import TOPICS, topic_of
from nightfold.model import Fact
from nightfold.notes.handwriting import Handwriting
from nightfold.reconcile.people import Entity, slug
from nightfold.reconcile.workstreams import Workstream

ONE_PAGE = 70  # a note with more facts is split
PART = 40
RECENT_PAST = 10  # past facts that stay on a note's first page

FOLDERS = {
    "fact": "knowledge/facts",
    "event": "knowledge/facts",
    "preference": "knowledge/preferences",
    "decision": "knowledge/decisions",
    "procedure": "knowledge/procedures",
    "measurement": "knowledge/logs",
}
ACTIVE, COMPLETED = "workstreams/active", "workstreams/completed"


class RepoSettings(Struct, frozen=True):
    """What the user chose about their repo. It is kept in the repo, beside the journal."""

    format: int
    name: str = ""
    buckets: dict[str, str] = {}
    aliases: dict[str, dict[str, bool]] = {}  # by note: added by hand, or removed
    profile_tokens: int = 2000
    index_tokens: int = 500
    handwriting: Handwriting = {}


def is_temporary(fact: Fact) -> bool:
    return fact.kind == "task" or fact.expires is not None


def filed_under(fact: Fact) -> str:
    return fact.bucket or topic_of(fact.topic)


class Placement(NamedTuple):
    """Where a fact stands. A note is the path of its first page, without `.md`."""

    note: str  # its home
    entity: str | None  # the note of whom it is about, which lists it too
    workstream: str | None  # the same for its workstream
    section: str | None  # of the profile, while it is current
    rank: int | None

    @property
    def notes(self) -> set[str]:
        return {note for note in (self.note, self.entity, self.workstream) if note}


def workstream_note(workstream: Workstream) -> str:
    name = f"{workstream.slug}-project" if workstream.slug in TOPICS else workstream.slug  # loose tasks have that one
    return f"{COMPLETED if workstream.closed else ACTIVE}/{name}"


def note_of(fact: Fact, entity: Entity | None, workstream: Workstream | None) -> str:
    topic = filed_under(fact)
    if is_temporary(fact):
        if workstream and fact.status == "current" and not workstream.closed:
            return workstream_note(workstream)
        return f"{ACTIVE if fact.status == 'current' else COMPLETED}/{topic}"
    if entity:
        return entity.note
    if fact.kind == "measurement":
        return f"{FOLDERS[fact.kind]}/{topic}-{slug(fact.unit or 'count')}-{fact.happens or fact.since:%Y-%m}"
    if workstream and fact.kind != "procedure":
        return workstream_note(workstream)
    return f"{FOLDERS[fact.kind]}/{topic}"


def paginate(note: str, facts: Sequence[tuple[str, str | None]]) -> dict[str, list[str]]:
    """Pages and their facts' ids, from (id, until) in the order first said.

    Parts are cut from the oldest end by count, so a new fact never moves the others.
    """
    folder, _, name = note.rpartition("/")
    parts = max(0, -(-(len(facts) - ONE_PAGE) // PART))
    past = sorted(((until, n) for n, (_, until) in enumerate(facts) if until), reverse=True)
    archived = set() if folder == COMPLETED else {n for _, n in past[RECENT_PAST:]}
    pages: dict[str, list[str]] = {f"{note}.md": []}
    for n, (fact, until) in enumerate(facts):
        part = n // PART + 1
        if n in archived:
            path = f"{folder}/archive/{name}.{part}.md"
        else:
            path = f"{note}.{part}.md" if part <= parts and (not until or folder == COMPLETED) else f"{note}.md"
        pages.setdefault(path, []).append(fact)
    return pages


def week_of(day: date) -> str:
    return f"{day:%G-W%V}"
