"""What is pending or failed, and why."""

import sqlite3
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

from nightfold.consolidate.scope import backlog
from nightfold.ingest import inbox
from nightfold.ingest.sources.incremental import source_failure
from nightfold.model import FORGOTTEN
from nightfold.query.view import View
from nightfold.storage.home import Home, User
from nightfold.storage.index import Index
from nightfold.storage.store import EditReport

EDITS_LISTED = timedelta(7)


@dataclass(frozen=True)
class Request:
    """A user asked in a conversation for something to be forgotten. It is hidden, and not yet erased."""

    id: str
    day: date
    age_days: int
    text: str
    facts: int  # that it found
    messages: int  # besides its own and the reply to it
    overdue: bool


@dataclass
class UserStatus:
    user: str
    key: str
    messages: int = 0
    facts: int = 0
    last_day: date | None = None
    pending: list[date] = field(default_factory=list)
    state: str = "ok"  # or pending, overdue (a request to forget), capped, failing, parked
    cause: str | None = None
    attempts: int = 0
    retry_at: datetime | None = None
    not_understood: int = 0  # messages in a language that the engine does not know
    future: int = 0  # messages that are dated in the future, and wait for their day
    forget_requests: list[Request] = field(default_factory=list)
    edits: list[EditReport] = field(default_factory=list)  # by hand, of the last days
    foreign_files: list[str] = field(default_factory=list)  # in the repo, and not nightfold's
    name: str = ""
    email: str = ""

    @property
    def needs_attention(self) -> bool:
        return self.state not in ("ok", "pending") or bool(self.forget_requests)


@dataclass(frozen=True)
class Status:
    home: str
    engine: str
    users: list[UserStatus]
    inbox_waiting: int
    inbox_failures: dict[str, str]
    source_failure: str | None
    backlog: int
    lag_hours: float
    halted: str | None
    problems: list[str]


def lag_hours(home: Home) -> float:
    """How long the longest-waiting user-day has waited."""
    return max(home.pending.waited().values(), default=0) / 3600


def user_status(user: User, pending: list[date]) -> UserStatus:
    found = UserStatus(user.id, user.key, pending=pending, state="pending" if pending else "ok")
    if failure := user.home.pending.failure(user.key):
        found.state = "capped" if not failure.attempts else "failing" if failure.retry_at else "parked"
        found.attempts, found.cause = failure.attempts, failure.cause
        found.retry_at = datetime.fromtimestamp(round(failure.retry_at), UTC) if failure.retry_at else None
    try:
        with user.store() as store:
            found.messages, found.not_understood = store.count_messages(), store.count_unreadable()
            found.name, found.email = store.settings.name, store.settings.email
            found.future = store.count_ahead()
            found.foreign_files = store.foreign_files
            found.edits = [edit for edit in store.edit_reports if date.today() - edit.day <= EDITS_LISTED]
    except sqlite3.DatabaseError as error:
        found.state, found.cause = "parked", f"their store cannot be read ({error}); restore it from a backup"
    with suppress(sqlite3.DatabaseError), Index(user.index, create=False) as index:
        found.facts, found.last_day = index.count_current(), index.latest_day()
        found.forget_requests = _requests(user, index) if index.forget_requests else []
    if not found.cause and any(request.overdue for request in found.forget_requests):
        found.state = "overdue"
    return found


def _requests(user: User, index: Index) -> list[Request]:
    today, limit, listed = datetime.now(UTC).date(), user.home.settings.forget_days, []
    with user.store() as store:
        hidden = View(store, index, today, None).hidden
        # One that was erased is listed again only when a late log has brought more of its topic.
        standing = [request for request in hidden.requests if request.quote or request.facts]
        messages = store.messages() if standing else []
    for request in standing:
        own, day = hidden.by([request.id]), request.time.date()
        count = sum(m.time <= request.time and m.key != request.message and own.hides(m) for m in messages)
        age = max(0, (today - day).days)
        listed.append(Request(request.id, day, age, request.quote or FORGOTTEN, request.facts, count, age > limit))
    return listed


def status(home: Home, user: User | None = None) -> Status:
    due = home.pending.due(key=user.key if user else None)
    users = sorted(
        (user_status(one, due.get(one.key, [])) for one in ([user] if user else home.users())), key=lambda s: s.user
    )
    failed, halted, lag = (
        {str(path): f"{cause} (key {home.opaque(str(path))})" for path, cause in inbox.failures(home)},
        home.pending.halted(),
        lag_hours(home),
    )
    source = f"{unread.cause} (key {unread.key})" if (unread := source_failure(home)) else None
    failing = sum(found.state in ("failing", "parked") for found in users)
    overdue = sum(request.overdue for found in users for request in found.forget_requests)
    problems = {
        f"the engine is halted: {halted}": halted,
        f"{failing} of {len(users)} users failed": failing,
        f"{len(failed)} inbox files could not be read in full": failed,
        "the source could not be read in full": source,
        f"requests to forget that have waited for over {home.settings.forget_days} days: {overdue}": overdue,
        f"work has waited for {lag:.0f} hours": lag > home.settings.lag_hours,
    }
    waiting, listed = len(inbox.waiting(home)), [problem for problem, present in problems.items() if present]
    return Status(
        str(home.path),
        home.settings.engine,
        users,
        waiting,
        failed,
        source,
        backlog(home, due),
        round(lag, 2),
        halted,
        listed,
    )
