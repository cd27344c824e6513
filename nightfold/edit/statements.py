"""What people tell memory directly: things to remember, todos and corrections. Each enters as a message."""

import uuid
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Any

from msgspec.structs import replace

from nightfold.errors import InputError
from nightfold.language.amounts import find_amounts
from nightfold.language.cleaning import clean, project_named
from nightfold.language.voice import Voice, restate
from nightfold.model import DIRECT, PERSON, USER, Fact, Message, Observation, Relation, observation_id, short_hash
from nightfold.redact import MARK, redact
from nightfold.storage.answers import STATED
from nightfold.storage.home import User
from nightfold.storage.messages import NEVER_READ
from nightfold.storage.projects import project_name
from nightfold.storage.store import Store

LONGEST = 4000
_INHERITED_FIELDS = (
    "kind about topic subject relation org stance happens expires value unit owner project workstream weight".split()
)


def _enter(store: Store, text: str, name: str | None, read: int, time: datetime, project: str = "") -> Message:
    """`name` makes it safe to repeat."""
    text = redact(clean(text))
    if not text or len(text) > LONGEST:
        raise InputError(f"the text must have between 1 and {LONGEST} characters")
    name = name or uuid.uuid4().hex[:12]
    message = Message(short_hash(DIRECT, name), DIRECT, name, time, "user", text, channel=DIRECT, project=project)
    if known := store.messages_by_key([message.key]):
        return known[0]
    store.insert([message], read=read, zoneless={} if store.settings.zones else {message.key: time})
    store.wait([message.day])
    return message


def is_entered(store: Store, name: str) -> bool:
    return bool(store.messages_by_key([short_hash(DIRECT, name)]))


def _claimed(store: Store, project: str | None) -> str:
    return project_name(store, project_named(project), claim=True)


def remember(user: User, text: str, project: str | None = None) -> Message:
    """The engine types and reconciles it with the next run; whatever the engine makes of it, it is kept."""
    if MARK.search(redact(text)):
        raise InputError("that holds a secret, and secrets are never stored; say it again without")
    with user.store() as store, store.transaction():
        return _enter(store, text, None, 0, store.now(), _claimed(store, project))


def _moment(store: Store, targets: Sequence[tuple[str, Relation]]) -> datetime:
    """Now, or just after what a statement bears on: a log's clock may be ahead, and the fold goes by time."""
    said = store.observations_by_id(name for name, _ in targets)
    return max([store.now(), *(o.time + timedelta(milliseconds=1) for o in said)], key=lambda t: (t.date(), t))


def state(
    store: Store, said: str, like: Observation | None = None, name: str | None = None, **fields: Any
) -> Observation:
    """Stores a message with the observation that it means, which no engine is asked about. `like` lends the rest."""
    with store.transaction():
        time, project = _moment(store, fields.get("targets", ())), fields.get("project", like.project if like else "")
        message = _enter(store, said, name, NEVER_READ, time, project)
        text = redact(restate(message.text, Voice()))
        own = Observation(
            observation_id(message, message.text), message.time, (message.source,), message.text, PERSON, "fact", text
        )
        if like:
            own = replace(own, **{field: getattr(like, field) for field in _INHERITED_FIELDS})
        own = replace(own, **({"about": own.about or " ".join(text.rstrip(".").split()[:8])} | fields))
        store.add_observations([own], STATED)
    return own


def _links_to(fact: Fact, relation: Relation) -> tuple[tuple[str, Relation], ...]:
    return tuple((name, relation) for name in fact.observations)


def strike(store: Store, observations: Sequence[str], name: str | None = None) -> Observation:
    targets = tuple((observation, "strikes") for observation in observations)
    return state(store, "A statement was marked as never true.", name=name, retracts=True, targets=targets)


def confirm(store: Store, fact: Fact) -> Observation:
    said, targets = f"Still true: {fact.text}"[:LONGEST], _links_to(fact, "repeats")
    return state(store, said, about=fact.about, weight=fact.weight, project=fact.project or "", targets=targets)


def end(store: Store, fact: Fact, name: str | None = None) -> Observation:
    said = f"No longer true: {fact.text}"[:LONGEST]
    return state(store, said, name=name, retracts=True, about=fact.about, targets=_links_to(fact, "ends"))


def request_forgetting(store: Store, facts: Sequence[Fact]) -> Observation:
    targets = tuple(target for fact in facts for target in _links_to(fact, "ends"))
    return state(store, "An agent asked for facts to be forgotten.", kind="forget", about="", targets=targets)


def correct(
    store: Store, fact: Fact, first: Observation, said: str, name: str | None = None, **fields: Any
) -> Observation:
    """`first` is the fact's first observation. A past fact is reworded, and stays past."""
    if fact.status != "current":
        return state(store, said, name=name, retracts=True, targets=_links_to(fact, "rewords"))
    if fact.kind == "measurement":
        if not (amounts := find_amounts(said)):
            raise InputError(f"{fact.id} is a measurement, so its correction needs an amount")
        fields |= {"value": amounts[0].value, "unit": amounts[0].unit or fact.unit, "happens": fact.happens}
    like = replace(first, happens=fact.happens, expires=fact.expires, owner=fact.owner)
    return state(store, said, like, name, targets=_links_to(fact, "replaces"), **fields)


def owner_named(name: str) -> str:
    return redact(clean(name))[:200] or USER


def add_todo(
    user: User, title: str, owner: str = USER, due: date | None = None, project: str | None = None
) -> Observation:
    with user.store() as store, store.transaction():
        return state(store, title, kind="task", owner=owner_named(owner), happens=due, project=_claimed(store, project))


def move_todo(store: Store, task: Fact, to: str, note: str = "", name: str | None = None) -> Observation:
    """`to` is the task's new state."""
    verb = {"pending": "Reopened", "in progress": "Started", "done": "Done"}[to]
    said = note or f"{verb}: {task.text}"
    if to == "done":
        return state(store, said, name=name, kind="event", about=task.about, targets=_links_to(task, "completes"))
    return state(store, said, name=name, kind="task", started=to == "in progress", targets=_links_to(task, "repeats"))
