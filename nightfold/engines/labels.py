"""The labels that both engines give claims, and what a label and a date come to."""

from datetime import date, timedelta

from nightfold.language.dates import When
from nightfold.model import Aside, Kind

# How long something passing is held when no day is named.
UNDATED = {"plan": timedelta(120), "state": timedelta(14)}
KINDS: dict[str, Kind | Aside] = {
    **dict.fromkeys(["fact", "over", "state"], "fact"),
    **dict.fromkeys(["like", "dislike"], "preference"),
    **dict.fromkeys(["rule", "keep"], "procedure"),
    **dict.fromkeys(["event", "plan"], "event"),
    **dict.fromkeys(["task", "doing", "delegate", "promise"], "task"),
    "decision": "decision",
    "measure": "measurement",
    "forget": "forget",
    "did": "work",
    "found": "finding",
}


def timed(label: str, when: When | None, today: date) -> tuple[str, date | None, date | None]:
    """The label as its date settles it, the day it happens, and the day it expires."""
    if when and label in ("event", "plan") and not when.first <= today <= when.last:
        label = "plan" if when.first > today else "event"
    happens = today if label == "measure" else None
    if when and KINDS[label] == "task":
        happens = when.last if label != "doing" or when.first > today else None
    elif when and label not in ("over", "state", "like", "dislike") and (when.grain != "year" or label == "plan"):
        happens = when.first
    if label not in UNDATED:
        return label, happens, None
    last = when.last if when and when.last >= today + timedelta(label == "state") else today + UNDATED[label]
    return label, happens, last + timedelta(1)
