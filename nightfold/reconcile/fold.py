"""Facts are the fold of observations and verdicts. Pure: the same values give the same facts, whenever they arrived."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Literal, cast, get_args

from nightfold.language.vocabulary import ATTRIBUTES
from nightfold.model import USER, Fact, FactStatus, Kind, Link, Observation, Relation, State, Verdict, Weight
from nightfold.reconcile.people import People

Withheld = Literal["struck", "hidden"]  # marked as never true; covered by a request to forget
Links = dict[str, list[Link]]  # from each later observation
Period = tuple[date, date | None]

KINDS = frozenset(get_args(Kind))
# The topic of a standing instruction to keep the assistant's findings, and of the findings that it keeps.
FINDINGS = "findings"
PROMISE_KEPT = timedelta(14)  # for which the assistant's promise stays open after its day, if nobody speaks of it
CLOSING = ("replaces", "ends", "completes", "outdates")
_WEIGHTS: tuple[Weight, ...] = get_args(Weight)  # the heaviest first


@dataclass(eq=False)
class _Thread:
    """A fact in the making."""

    said: list[Observation]  # the first states it, the rest repeat it
    status: FactStatus = "current"
    until: date | None = None
    closers: list[Observation] = field(default_factory=list)
    replaced: list["_Thread"] = field(default_factory=list)
    successor: "_Thread | None" = None
    resumed: "_Thread | None" = None  # the same statement, made anew or merged into another thread
    wording: Observation | None = None
    drawn_on: list["_Thread"] = field(default_factory=list)  # by its amended wording
    doubt: Observation | None = None
    round: int = 0  # where in `said` a task was last reopened

    @property
    def first(self) -> Observation:
        return self.said[0]

    @property
    def dated(self) -> Observation:
        return next((o for o in reversed(self.said[self.round :]) if o.happens or o.expires), self.said[self.round])

    @property
    def expires(self) -> date | None:
        if self.first.kind != "task":
            return self.dated.expires
        if all(o.author == "assistant" for o in self.said):
            return max(self.said[-1].day, self.dated.happens or date.min) + PROMISE_KEPT
        return None

    @property
    def text(self) -> str:
        if self.wording:
            return self.wording.text
        return self.first.amended if self.first.amended and self.drawn_on else self.first.text

    def holds_on(self, day: date) -> bool:
        return self.status == "current" and not (self.expires and self.expires <= day)

    def latest(self) -> "_Thread":
        thread = self
        while thread.resumed:
            thread = thread.resumed
        return thread

    def heir(self) -> "_Thread":
        """What stands in its place now."""
        thread, seen = self.latest(), set()
        while thread.successor and thread not in seen:
            seen.add(thread)
            thread = thread.successor.latest()
        return thread


@dataclass(frozen=True)
class Folded:
    facts: list[Fact]  # without paths, in the order they were first said
    withheld: dict[str, Withheld]  # by observation


def fold(
    observations: Sequence[Observation],
    verdicts: Iterable[Verdict],
    people: People,
    today: date,
    keeping: Sequence[Period] = (),
    hidden: Collection[str] = (),
) -> Folded:
    """`observations` are in the order they were said. `keeping` is when the assistant's findings are to be kept.

    Those that are `hidden` by a request to forget make no facts, and what they replaced stays replaced.
    """
    known = {observation.id: observation for observation in observations}
    links: Links = defaultdict(list)
    for verdict in verdicts:
        earlier, later = known.get(verdict.earlier), known.get(verdict.later)
        if earlier and later and _may_bear(later, earlier, verdict.relation, people, hidden):
            links[later.id].append((earlier.id, verdict.relation))
    for observation in observations:
        if observation.targets:
            links[observation.id] = [target for target in observation.targets if target[0] in known]

    struck = _struck(observations, links)
    withheld: dict[str, Withheld] = {name: "hidden" for name in known if name in hidden}
    withheld |= dict.fromkeys(struck, "struck")
    threads: list[_Thread] = []
    thread_of: dict[str, _Thread] = {}
    for observation in observations:
        if observation.id in struck or observation.kind == "forget":
            continue
        linked = [(thread_of[name].latest(), relation) for name, relation in links[observation.id] if name in thread_of]
        states = observation.kind in KINDS or (observation.kind == "finding" and _within(observation.day, keeping))
        states &= not (
            observation.kind == "task" and (observation.author, observation.weight) == ("assistant", "minor")
        )
        if observation.id not in hidden:  # what is said again after a request is a new fact
            linked = [(thread, relation) for thread, relation in linked if thread.first.id not in hidden]
        if own := _step(observation, [link for link in linked if link[1] not in ("amends", "doubts")], states):
            thread_of[observation.id], own.doubt = own, None
            if own.first is observation:
                threads.append(own)
                drawn_on = [name for name, relation in links[observation.id] if relation == "amends"]
                own.drawn_on = [thread_of[name] for name in drawn_on] if thread_of.keys() >= set(drawn_on) else []
        for thread, relation in linked:
            if relation == "doubts" and thread is not own and thread.holds_on(observation.day):
                thread.doubt = observation
    for thread in threads:  # a wording that retells what is hidden gives way to the one that was observed
        if any(other.latest().first.id in withheld for other in thread.drawn_on):
            thread.drawn_on = []
    shown = (thread for thread in threads if thread.said and thread.first.id not in withheld)
    return Folded([_fact(thread, people, today, withheld) for thread in shown], withheld)


def _may_bear(
    later: Observation, earlier: Observation, relation: Relation, people: People, hidden: Collection[str]
) -> bool:
    """What is said of one person never repeats or replaces what holds of another, though it may follow from it."""
    if earlier.kind == "task" or later.kind == "forget" or relation in ("completes", "outdates", "doubts", "amends"):
        return True
    unknown = later.id in hidden or earlier.id in hidden  # `people` has never heard of what is hidden
    return later.kind in KINDS and (unknown or people.of(later) is people.of(earlier))


def _within(day: date, periods: Sequence[Period]) -> bool:
    return any(since <= day and (until is None or day < until) for since, until in periods)


def _struck(observations: Sequence[Observation], links: Links) -> set[str]:
    """What a person marked as never true, with every repeat of it said before they did."""
    struck: set[str] = set()
    repeats: dict[str, set[str]] = defaultdict(set)
    for observation in observations:
        for name, relation in links[observation.id]:
            if relation == "repeats":
                repeats[name].add(observation.id)
                repeats[observation.id].add(name)
        reached = {name for name, relation in links[observation.id] if relation == "strikes"}
        while reached := reached - struck:
            struck |= reached
            reached = {other for name in reached for other in repeats[name]}
    return struck


def _step(said: Observation, linked: list[tuple[_Thread, Relation]], states: bool) -> _Thread | None:
    """Applies one observation to the threads it bears on. Returns the thread that it now belongs to, if any."""
    relations: dict[_Thread, Relation] = {}
    for thread, relation in linked:
        # A correction outranks whatever a late log put in the corrected fact's place.
        relations.setdefault(thread.heir() if said.targets and relation == "replaces" else thread, relation)
    repeated = [thread for thread, relation in relations.items() if relation == "repeats"]
    own = _join(said, repeated) if states or repeated else None
    if not own and states and not (said.retracts and (relations or said.targets)) and not _only_closes(said):
        own = _Thread([said])
        for thread in repeated:  # it held once and holds again, so what replaced it gives way
            if (heir := thread.heir()) is not thread and heir.first.topic == thread.first.topic:
                relations.setdefault(heir, "replaces")
            thread.resumed = own
    for thread, relation in relations.items():
        if relation == "rewords":
            thread.wording = said
        elif relation in CLOSING and thread.latest() is not own and thread.holds_on(said.day):
            _close(thread, said, _outcome(thread, said, relation))
            if own and thread.status == "superseded":
                thread.successor = own
                own.replaced.append(thread)
        elif relation == "replaces" and own and thread.status == "ended" and thread.closers[-1].time == said.time:
            thread.status, thread.successor = "superseded", own  # "I left Acme and joined Globex"
            own.replaced.append(thread)
    return own


def _only_closes(said: Observation) -> bool:
    return bool(said.targets) and all(relation != "replaces" for _, relation in said.targets)


def _join(said: Observation, repeated: list[_Thread]) -> _Thread | None:
    """Adds a repeat to the thread that still holds. Threads that one observation repeats are one fact."""
    live = sorted(
        (t for t in repeated if t.holds_on(said.day)), key=lambda thread: (thread.first.time, thread.first.id)
    )
    if not live and said.kind == "task":
        live = [thread for thread in repeated if thread.first.kind == "task" and thread.status != "superseded"][:1]
        for task in live:
            task.status, task.until, task.round = "current", None, len(task.said)
    if not live:
        return None
    kept, *twins = live
    for twin in twins:
        kept.said += twin.said
        kept.closers += twin.closers
        kept.replaced += twin.replaced
        twin.said, twin.resumed = [], kept
    kept.said.append(said)
    return kept


def _outcome(thread: _Thread, said: Observation, relation: Relation) -> FactStatus:
    doing = thread.first.kind == "task" or (thread.first.kind == "event" and thread.expires is not None)
    if relation == "replaces" and not (said.retracts and said.text):
        return "superseded"
    return "done" if doing and (relation == "completes" or (relation == "ends" and not said.retracts)) else "ended"


def _close(thread: _Thread, said: Observation, status: FactStatus) -> None:
    if thread.status == "current":
        thread.status, thread.until = status, said.day
        thread.closers.append(said)


def _fact(thread: _Thread, people: People, today: date, withheld: dict[str, Withheld]) -> Fact:
    first, status, until = thread.first, thread.status, thread.until
    if status == "current" and not thread.holds_on(today):
        status, until = "ended" if first.kind == "task" else "expired", thread.expires
    closers = [o for o in thread.closers if o.text and o.id not in withheld and status != "superseded"]
    drawn_on = [other.latest().first for other in thread.drawn_on if first.amended and not thread.wording]
    evidence = [*sorted([*thread.said, *closers], key=lambda o: o.time), *drawn_on]
    latest = thread.said[thread.round :]
    state: State | None = None
    if first.kind == "task" and status in ("current", "done"):
        state = "done" if status == "done" else "in progress" if any(o.started for o in latest) else "pending"
    news = (
        closers
        if status in ("done", "ended")
        else [o for o in latest if o.started and o is not first and o.id not in withheld]
    )
    entity, attribute = people.of(first), ATTRIBUTES.get(first.topic)
    return Fact(
        id=first.id,
        kind=cast(Kind, first.kind) if first.kind in KINDS else "fact",
        subject=entity.name if entity else USER,
        about=attribute.about if attribute and attribute.about and not first.retracts else first.about,
        text=thread.text,
        stance=first.stance,
        status=status,
        since=first.day,
        until=until,
        happens=thread.dated.happens,
        value=first.value,
        unit=first.unit,
        path="",
        sources=tuple(dict.fromkeys(source for o in evidence for source in o.sources)),
        topic=FINDINGS if first.kind == "finding" else first.topic,
        expires=thread.expires,
        owner=next((o.owner for o in reversed(latest) if o.owner), None) if first.kind == "task" else None,
        state=state,
        progress=news[-1].text if news else None,
        replaced=tuple(t.text for t in thread.replaced if t.first.id not in withheld),
        aliases=tuple(dict.fromkeys(alias for o in thread.said for alias in o.aliases)),
        observations=tuple(o.id for o in thread.said),
        project=first.project or None,
        workstream=next((o.workstream for o in reversed(thread.said) if o.workstream), None),
        weight=min((o.weight for o in thread.said), key=_WEIGHTS.index),
        doubt=thread.doubt.text if thread.doubt and status == "current" and thread.doubt.id not in withheld else None,
    )
