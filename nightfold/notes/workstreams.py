"""A workstream's page: its goal, people, decisions, money, dates, references and tasks."""

from collections.abc import Sequence
from itertools import chain

from nightfold.language.amounts import MONEY, find_amounts
from nightfold.language.stems import content_stems
from nightfold.model import USER, Fact, Observation
from nightfold.notes.knowledge import Notes, citation
from nightfold.notes.markdown import link
from nightfold.notes.parsing import PAST

_HEADINGS = ["", "Open tasks", "Dates", "People", "Decisions", "Money", "Details", "References", "Done", PAST]


def goal_of(facts: Sequence[Fact]) -> Fact | None:
    """Of what holds: the user's first central statement, or else what opened the workstream, or first names it."""
    stated = [fact for fact in facts if fact.kind not in ("task", "measurement", "procedure")]
    stated = [fact for fact in stated if fact.kind != "event" or fact.expires or fact.weight == "central"]
    central = (fact for fact in stated if fact.weight == "central" and fact.subject == USER)
    naming = (
        fact for fact in stated if content_stems(fact.workstream or "") <= content_stems(fact.text.partition(" [")[0])
    )
    return next((fact for fact in chain(central, stated[:1], naming) if fact.status == "current"), None)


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
