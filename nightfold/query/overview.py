"""Who and what a user's life is about: the people and the workstreams that have a page."""

from dataclasses import dataclass
from datetime import date

from nightfold.index.render import facts_shown, notes_of
from nightfold.notes.entities import relation_of
from nightfold.notes.workstreams import goal_of
from nightfold.query.view import View


@dataclass(frozen=True)
class Person:
    name: str
    relation: str  # to the user, or ""
    path: str


@dataclass(frozen=True)
class WorkstreamSummary:
    name: str
    goal: str | None
    open_tasks: int
    active: date  # the last day on which something was said of it
    path: str


def people(view: View) -> list[Person]:
    notes, found = notes_of(view.index, view.people), []
    for note, entity in sorted(notes.entities.items(), key=lambda item: (item[1].closeness, item[0])):
        if not entity.org:
            relation = relation_of(entity, facts_shown(view.index, note, path := f"{note}.md"))
            found.append(Person(notes.title(note), relation, path))
    return found


def workstreams(view: View) -> list[WorkstreamSummary]:
    notes, found = notes_of(view.index, view.people), []
    for note, workstream in notes.workstreams.items():
        if not workstream.closed and view.index.owner_of(path := f"{note}.md"):
            shown = facts_shown(view.index, note, path)
            goal, ids = goal_of(shown), {fact.id for fact in shown}
            tasks = sum(f.id in ids and f.kind == "task" and f.status == "current" for f in view.updated(shown))
            found.append(
                WorkstreamSummary(notes.title(note), goal.text if goal else None, tasks, workstream.active, path)
            )
    return sorted(found, key=lambda summary: summary.active, reverse=True)
