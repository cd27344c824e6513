"""Renders a week or a month as its few main events."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import NamedTuple

from nightfold.language.sentences import shorten
from nightfold.model import Fact
from nightfold.notes.days import importance
from nightfold.notes.markdown import daily_path, escape, link, page

EVENTS_A_WEEK, EVENTS_A_MONTH, MOST_OPEN = 7, 12, 5
EVENTS_A_DAY = 3  # so that the day on which the user introduced themselves does not fill the page
LONGEST_EVENT = 200


class _Event(NamedTuple):
    day: date
    importance: float
    text: str


def _events(facts: Sequence[Fact], first: date, last: date) -> Iterator[_Event]:
    began = {fact.text for fact in facts if fact.since >= first}
    for fact in facts:
        if fact.since >= first and fact.kind != "task":
            if fact.replaced:
                yield _Event(fact.since, importance(fact) + 1, f"{fact.text} Before: {fact.replaced[0]}")
            elif not (fact.status == "superseded" and fact.until and fact.until <= last):  # its successor tells of it
                yield _Event(fact.since, importance(fact), fact.text)
        if fact.until and fact.until <= last and fact.status in ("done", "ended") and fact.progress not in began:
            label = "Done" if fact.status == "done" else "Ended"
            yield _Event(fact.until, importance(fact) + 0.5, f"{label}: {fact.text}")


def _main(events: Sequence[_Event], count: int) -> list[_Event]:
    """The most important, in the order they happened."""
    taken: dict[date, int] = {}
    turns = {}
    for n in sorted(range(len(events)), key=lambda n: -events[n].importance):
        taken[events[n].day] = taken.get(events[n].day, 0) + 1
        turns[n] = taken[events[n].day] > EVENTS_A_DAY
    chosen = sorted(turns, key=turns.__getitem__)[:count]
    return [events[n] for n in sorted(chosen, key=lambda n: (events[n].day, n))]


def render_period(path: str, first: date, last: date, facts: Sequence[Fact], titles: Mapping[date, str]) -> str | None:
    """`facts` began or stopped in the period. `titles` says what happened on each of its days."""
    weekly, events = "/weekly/" in path, list(_events(facts, first, last))
    left_open = [f for f in facts if f.kind == "task" and f.since >= first and not (f.until and f.until <= last)]
    if not titles and not events:
        return None
    chosen = {
        "Main events": _main(
            [e for e in events if e.importance >= 1] or events, EVENTS_A_WEEK if weekly else EVENTS_A_MONTH
        ),
        "Left open": _main([_Event(task.since, importance(task), task.text) for task in left_open], MOST_OPEN),
    }
    sections = {
        heading: [f"- {event.day}: {escape(shorten(event.text, LONGEST_EVENT))}" for event in found]
        for heading, found in chosen.items()
    }
    if weekly:
        sections["Days"] = [f"- {link(str(day), daily_path(day), path)}: {escape(t)}" for day, t in titles.items()]
    elif titles:
        sections["Days"] = [" · ".join(link(str(day.day), daily_path(day), path) for day in titles)]
    name = path.rpartition("/")[2].removesuffix(".md")
    title = f"Week {name}: {first} to {last}" if weekly else f"{first:%B %Y}"
    updated = max([*titles, *(event.day for event in events)])
    return page(f"{'week' if weekly else 'month'}-{name}", "timeline", updated, title, sections)
