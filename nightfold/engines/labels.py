"""The labels that both engines give claims, and what a label and a date come to."""

from datetime import date, timedelta

from nightfold.language.dates import BEGINNING, ENDS, STARTS, When
from nightfold.language.durations import find_duration
from nightfold.language.tense import is_weekly
from nightfold.model import Aside, Kind
from nightfold.reconcile.safety import tells_of_health

# How long something passing is held when no day is named.
UNDATED = {"plan": timedelta(120), "state": timedelta(14)}
KINDS: dict[str, Kind | Aside] = {
    **dict.fromkeys(["fact", "over", "state"], "fact"),
    **dict.fromkeys(["like", "dislike"], "preference"),
    **dict.fromkeys(["rule", "keep"], "procedure"),
    **dict.fromkeys(["event", "plan", "booked"], "event"),
    **dict.fromkeys(["task", "doing", "delegate", "promise"], "task"),
    "decision": "decision",
    "measure": "measurement",
    "forget": "forget",
    "did": "work",
    "found": "finding",
}


def timed(label: str, when: When | None, today: date, text: str, topic: str) -> tuple[str, date | None, date | None]:
    """The label as its date settles it, the day it happens, and the day it expires. `text` is the statement."""
    if when and KINDS[label] == "task" and when.preposition == "since":
        when = None  # it says how long the task has waited, not when it is due
    if when and label in ("event", "plan") and not when.first <= today <= when.last:
        label = "plan" if when.first > today else "event"
    if label == "over" and (pause := find_duration(text)) and pause.from_now:
        label = "state"  # what is paused has not ended
    happens = today if label == "measure" else None
    if when and KINDS[label] == "task":
        due = (
            max(today, when.first - timedelta(1)) if when.preposition == "before" and when.grain != "day" else when.last
        )
        happens = due if label != "doing" or when.first > today else None
    elif when and label not in ("over", "state", "like", "dislike") and (when.grain != "year" or label == "plan"):
        happens = when.first
    safety = topic == "diet" or tells_of_health(text, topic)
    if last := _stated_end(label, when, today, text, safety):
        return label, happens, last + timedelta(1)
    if label not in UNDATED:
        return label, happens, None
    if safety or (not when and is_weekly(text)):
        return "fact", happens, None
    return label, happens, max(today, when.first if when else today) + UNDATED[label] + timedelta(1)


def _stated_end(label: str, when: When | None, today: date, text: str, safety: bool) -> date | None:
    """The last day on which it holds, if its words give one."""
    if when and when.preposition in ENDS and when.last >= today and label in UNDATED:
        return when.last
    if duration := find_duration(text):
        dated = label == "state" or (label == "plan" and when)
        if dated or (duration.from_now and label in ("plan", "fact", "rule", "decision")):
            start = today if not when else when.first if when.last >= today >= when.first else when.last
            return max(today, start + duration.length)
    if not when or label not in UNDATED or when.last < today + timedelta(label == "state"):
        return None
    if label == "plan":
        return None if safety and _begins(when, text) else when.last
    if safety:  # "on crutches this week" gives an end, and "pregnant, scan on Friday" does not
        return when.last if when.first <= today and not _begins(when, text) else None
    return None if _begins(when, text) else when.last


def _begins(when: When, text: str) -> bool:
    return when.preposition in STARTS or bool(BEGINNING.search(text))
