"""The second step: has the engine set each day's observations beside memory as it stood then, and saves its answers.

It moves the index from day to day only to have that memory at hand, and leaves it as it was.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cache

from msgspec.structs import replace as amended

from nightfold.consolidate.days import Day, load_day
from nightfold.consolidate.meter import Job
from nightfold.engines import Engine
from nightfold.errors import AnswerError, CapError, NightfoldError
from nightfold.index.projection import Projection
from nightfold.language.phrases import words
from nightfold.model import USER, Message, Observation, Resolution
from nightfold.reconcile.people import Entity
from nightfold.reconcile.resolutions import checked, needs_resolution
from nightfold.reconcile.traits import Traits
from nightfold.reconcile.working_set import MOST_NEW, Candidate, CandidateTable, WorkingSet
from nightfold.storage.index import Index

MOST_PEOPLE, MOST_WORKSTREAMS, MOST_GUESSES = 24, 10, 10
GUESS_KEPT = timedelta(45)  # for which a workstream without a page can still be joined
MESSAGES_BEFORE = 2  # of an exchange


@dataclass
class Reconciled:
    held: dict[date, NightfoldError] = field(default_factory=dict)  # why days could not be
    revised: set[date] = field(default_factory=set)  # later days whose answers changed, and that now wait for a commit


def reconcile(job: Job, index: Index, engine: Engine, days: Collection[date], today: date) -> Reconciled:
    if not days:
        return Reconciled()
    with index.trial():
        return _Pass(job, index, engine, set(days)).run(today)


class _Pass:
    def __init__(self, job: Job, index: Index, engine: Engine, days: set[date]) -> None:
        self.job, self.store, self.index, self.engine, self.days = job, job.store, index, engine, days
        self.projection = Projection(index, job.encode)
        self.committed = index.days(after=min(days))
        self._outcome = Reconciled()
        self._candidates: CandidateTable | None = None
        self._words = cache(words)  # of people's names, which each working set looks at

    def run(self, today: date) -> Reconciled:
        held, days = self._outcome.held, sorted(self.days.union(self.committed))
        self.projection.rewind(days[0])
        for day in days:
            loaded = load_day(self.store, day, self.job.edition)
            try:
                self._reconcile_day(day, loaded, min(day, today))
            except (AnswerError, CapError) as error:
                held[day] = error
            if day != days[-1] or self.store.late:
                self._put(day, loaded, min(day, today))
        late = defaultdict(list)
        for o in self.index.observations(self.store.late):
            late[o.day].append(o)
        for day in sorted(late.keys() & self.days - held.keys(), reverse=True):
            try:
                self._catch_up(day, late[day])
            except (AnswerError, CapError) as error:
                held[day] = error
        return self._outcome

    def _put(self, day: date, loaded: Day, clock: date, without: Collection[str] = ()) -> None:
        observations = [o for o in loaded.observations() if o.id not in without]
        self.projection.put_day(day, observations, loaded.verdicts(), [])
        self.projection.fold(clock)

    def _reconcile_day(self, day: date, loaded: Day, clock: date) -> None:
        """An engine that costs nothing answers again for every day from the earliest change, so order never matters."""
        wanted = {o.id for o in loaded.unresolved} if day in self.days else set()
        if self.engine.free:
            wanted |= self.store.resolved_by(self.engine.name, loaded.resolutions, self.job.edition)
        late = not self.engine.free and bool(self.committed) and day < self.committed[-1]
        while new := [o for o in loaded.observed if o.id in wanted and needs_resolution(o)][:MOST_NEW]:
            self._put(day, loaded, clock, without=wanted)
            chosen, nearest = self._known().choose(self._rows(new), (o.id for o in new if o.kind == "forget"))
            working_set = self._working_set(
                new, chosen, nearest, [m for episode, _ in loaded.episodes for m in episode]
            )
            answers = self._ask(day, working_set)
            with self.store.transaction():
                self._save(day, answers, loaded.resolutions)
                if late:
                    self.store.late = [*self.store.late, *(o.id for o in new)]
            loaded.resolutions.update((answer.observation, answer) for answer in answers)
            wanted -= {o.id for o in new}

    def _catch_up(self, day: date, arrived: Sequence[Observation]) -> None:
        """Sets what still holds of a late day against the later statements that are nearest to it, in one request."""
        holding = [fact for fact in self.index.facts(o.id for o in arrived) if not fact.until and fact.value is None]
        later = {o.id: o for o in self.index.observations_on(*(d for d in self.committed if d > day)) if holding}
        rows = [
            (o.id, Traits.of(o), vector) for o, vector in self._with_vectors(filter(needs_resolution, later.values()))
        ]
        chosen = CandidateTable(rows).choose(self.index.traits(fact.id for fact in holding))[0][:MOST_NEW]
        answers: list[Resolution] = []
        if new := [o for o in later.values() if o.id in chosen]:
            known = [fact.id for fact in holding]
            nearest = CandidateTable(self.index.traits(known)).choose(self._rows(new))[1]
            answers = self._ask(day, self._working_set(new, known, nearest, []))
        ids, saved = {o.id for o in arrived}, self.store.resolutions(chosen, self.job.edition)
        with self.store.transaction():
            for answer in (answer for answer in answers if answer.observation in saved):
                old = saved[answer.observation]
                links = [
                    link for link in answer.links if link[0] in ids and link[1] != "amends" and link not in old.links
                ]
                self._save(later[old.observation].day, [amended(old, links=(*old.links, *links))], saved)
            self.store.late = [name for name in self.store.late if name not in ids]

    def _ask(self, day: date, working_set: WorkingSet) -> list[Resolution]:
        meter, start = self.job.meter(day), time.perf_counter()
        answers = checked(self.engine.reconcile(working_set, meter), working_set)
        self.job.stages.append(meter.row(stage="reconcile", seconds=time.perf_counter() - start))
        return answers

    def _save(self, day: date, answers: Sequence[Resolution], saved: dict[str, Resolution]) -> None:
        if changed := [answer for answer in answers if saved.get(answer.observation) != answer]:
            self.store.save_resolutions(changed, self.engine.name, self.job.edition)
            if day not in self.days:
                self.store.wait([day])
                self._outcome.revised.add(day)

    def _known(self) -> CandidateTable:
        change = self.projection.take_change()
        if self._candidates:
            self._candidates.update(change.before, self.index.traits(change.after))
        else:
            self._candidates = CandidateTable(self.index.traits())
        return self._candidates

    def _with_vectors(self, observations: Iterable[Observation]) -> list[tuple[Observation, bytes]]:
        listed = list(observations)
        vectors = self.index.vectors(o.id for o in listed)
        return [(o, vectors[o.id]) for o in listed]

    def _rows(self, new: Sequence[Observation]) -> list[Candidate]:
        return [(o.id, Traits.of(o), self.job.encode(o.text)) for o in new]

    def _working_set(
        self,
        new: Sequence[Observation],
        chosen: Sequence[str],
        nearest: dict[str, list[str]],
        messages: Sequence[Message],
    ) -> WorkingSet:
        people, facts = self.projection.people, {fact.id: fact for fact in self.index.facts(chosen)}
        known = []
        for o in self.index.observations(chosen):
            fact, entity = facts[o.id], people.of(o)
            named = entity and entity.name != o.relation
            present = {"text": fact.text, "amended": "", "happens": fact.happens, "owner": fact.owner}
            present |= {"expires": None if fact.kind == "task" else fact.expires, "weight": fact.weight}
            present |= {"workstream": fact.workstream or o.workstream, "subject": fact.subject if named else o.subject}
            known.append(amended(o, **present))
        exchanges = {o.id: _exchange(o, messages) for o in new}
        said = set(
            words(" ".join([*(f"{o.subject} {o.text}" for o in new), *(m.text for e in exchanges.values() for m in e)]))
        )
        shown = {o.subject for o in known} - {USER}

        def bearing(entity: Entity) -> tuple[bool, bool, int]:
            return said.isdisjoint(self._words(" ".join(entity.names))), entity.name not in shown, entity.closeness

        newest_first = people.named[::-1]
        entities = sorted(newest_first, key=bearing)[:MOST_PEOPLE]
        workstreams = [w.name for w in self.index.latest_workstreams(MOST_WORKSTREAMS)]
        workstreams += self.index.guessed_workstreams(new[0].day - GUESS_KEPT, MOST_GUESSES)
        vectors = self.index.vectors(chosen) | {o.id: self.job.encode(o.text) for o in new}
        return WorkingSet(new, known, nearest, exchanges, entities, workstreams, vectors)


def _exchange(o: Observation, messages: Sequence[Message]) -> list[Message]:
    source = o.sources[0]
    talk = [m for m in messages if m.conversation == source.conversation and m.role not in ("system", "tool")]
    at = next((n for n, message in enumerate(talk) if message.key == source.key), None)
    return [] if at is None else talk[max(0, at - MESSAGES_BEFORE) : at + 2]
