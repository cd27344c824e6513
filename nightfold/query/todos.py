"""Tasks, as agents and people list them."""

from dataclasses import dataclass
from datetime import date

from nightfold.model import USER, Fact
from nightfold.query.view import View


@dataclass(frozen=True)
class Todo:
    id: str
    title: str
    owner: str  # "user", "assistant" or a name
    state: str  # pending, in progress, done or dropped
    due: date | None
    overdue: bool
    since: date
    until: date | None
    progress: str | None  # the latest word on it
    path: str
    project: str | None

    @classmethod
    def of(cls, task: Fact, today: date) -> "Todo":
        overdue = task.status == "current" and (task.happens or date.max) < today
        owner, state = task.owner or USER, task.state or "dropped"
        return cls(
            task.id,
            task.text,
            owner,
            state,
            task.happens,
            overdue,
            task.since,
            task.until,
            task.progress,
            task.path,
            task.project,
        )


def urgency(fact: Fact, today: date) -> tuple[bool, int]:
    """What is under way comes first, then whatever is due, or was said, nearest to today."""
    return fact.state != "in progress", min(abs((day - today).days) for day in (fact.since, fact.happens or fact.since))


def todos(view: View, history: bool = False) -> list[Todo]:
    tasks = [
        fact for fact in (view.facts if history else view.updated(view.index.facts_in_hand())) if fact.kind == "task"
    ]
    open_tasks = sorted((task for task in tasks if not task.until), key=lambda task: urgency(task, view.today))
    closed = [task for task in reversed(tasks) if history and task.until and task.status != "superseded"]
    return [Todo.of(task, view.today) for task in [*open_tasks, *closed]]
