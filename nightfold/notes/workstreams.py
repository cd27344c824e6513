"""A workstream's page: its goal, people, decisions, money, dates, references and tasks."""

from collections.abc import Sequence

from nightfold.language.amounts import MONEY, find_amounts
from nightfold.model import USER, Fact, Observation
from nightfold.notes.knowledge import Notes, citation
from nightfold.notes.markdown import link
from nightfold.notes.parsing import PAST

_HEADINGS = ["", "Open tasks", "Dates", "People", "Decisions", "Money", "Details", "References", "Done", PAST]


def goal_of(facts: Sequence[Fact]) -> Fact | None:
    """The first central thing that holds of the workstream; or else what was first said of it, while that holds."""
    own = [fact for fact in facts if fact.subject == USER and fact.kind not in ("task", "measurement", "procedure")]
    central = (fact for fact in own if fact.weight == "central")
    return next((fact for fact in [*central, *own[:1]] if fact.status == "current"), None)


def _heading(fact: Fact) -> str:
    if fact.status != "current":
        return "Done" if fact.status in ("done", "expired") else PAST
    if fact.kind == "task":
        return "Open tasks"
    if fact.expires:
        return "Dates"
    if fact.kind in ("decision", "preference"):
        return "Decisions"
    if fact.topic == "money" or any(found.unit in MONEY for found in find_amounts(fact.text)):
        return "Money"
    if fact.kind == "event":
        return "Done"
    return "Dates" if fact.happens else "Details" if fact.subject == USER else "People"


def workstream_sections(
    notes: Notes, note: str, facts: Sequence[Fact], reports: Sequence[Observation]
) -> dict[str, list[str]]:
    """Of the note's first page. `reports` tell of the assistant's work on it."""
    path, goal = f"{note}.md", goal_of(facts)
    sections: dict[str, list[str]] = {heading: [] for heading in _HEADINGS}
    for fact in facts:
        sections["" if fact is goal else _heading(fact)].append(notes.bullet(fact, note, path))
    sections["References"] = [
        f"- {notes.linking(o.text, note, path)} ({citation(o.sources[:1], path)})" for o in reports
    ]
    involved = notes.named(" ; ".join(f"{fact.subject} ; {fact.text}" for fact in facts if fact.status == "current"))
    opening = [f"Finished on {closed}."] if (closed := notes.workstreams[note].closed) else []
    if involved:
        opening.append(f"With {', '.join(link(notes.title(other), f'{other}.md', path) for other in involved)}.")
    if opening:
        sections[""] += [*([""] if goal else []), " ".join(opening)]
    return sections
