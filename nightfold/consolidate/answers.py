"""Asks the engine what the store has no answer for yet, and saves each answer as it arrives."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date
from itertools import groupby

from nightfold.consolidate.meter import DayMeter
from nightfold.engines import Engine, Pair, Verdicts
from nightfold.engines.evidence import vetted
from nightfold.errors import AnswerError, CapError, NightfoldError
from nightfold.language.phrases import words
from nightfold.language.vocabulary import STOP_WORDS
from nightfold.model import Digest, Episode, Message, Observation
from nightfold.reconcile.digest import digest
from nightfold.reconcile.episodes import context, cut
from nightfold.storage.home import User
from nightfold.storage.store import STATED, Store


def unread_episodes(store: Store, day: date, edition: int) -> list[Episode]:
    """Each unbroken stretch of messages that this edition has not observed, with its context."""
    with store.transaction(write=False):
        read = store.read_keys(day, edition)
        grouped = (groupby(episode, lambda message: message.key in read) for episode in cut(store.messages_on(day)))
        stretches = [tuple(stretch) for groups in grouped for known, stretch in groups if not known]
        return [Episode(stretch, context(store.before(stretch[0]), stretch[0])) for stretch in stretches]


@dataclass
class Answers:
    """Without an engine, only what is saved is used, and `unanswered` gathers the days that lack something."""

    user: User
    store: Store
    engine: Engine | None
    edition: int
    run: str
    unanswered: set[date] = field(default_factory=set)

    def meter(self, day: date) -> DayMeter:
        return DayMeter(self.user, self.store, self.run, day)

    def observe(self, days: Iterable[date]) -> dict[date, NightfoldError]:
        """Recent days go first, in case a cap is reached. Returns why days could not be observed."""
        if not self.engine:
            return {}
        newest_first = sorted(days, reverse=True)
        with ThreadPoolExecutor(self.engine.concurrency) as pool:
            try:
                results = list((pool.map if self.engine.concurrency > 1 else map)(self._observe, newest_first))
            finally:
                pool.shutdown(cancel_futures=True)
        return {day: error for day, error in zip(newest_first, results, strict=True) if error}

    def _observe(self, day: date) -> NightfoldError | None:
        assert self.engine
        meter, start = self.meter(day), time.perf_counter()
        episodes = unread_episodes(self.store, day, self.edition)
        try:
            for answer in self.engine.observe(episodes, meter) if episodes else ():
                reading = vetted(answer, self.engine.name)
                counts = {"messages": len(reading.messages), "observations": len(reading.observations)}
                counts |= {"rejected": reading.rejected, "unreadable": len(reading.unreadable)}
                with self.store.transaction():
                    self.store.save_reading(reading.messages, reading.observations, reading.unreadable, self.edition)
                    self.store.post(
                        "stage_rows", [meter.row(stage="observe", seconds=time.perf_counter() - start, **counts)]
                    )
                start = time.perf_counter()
        except (AnswerError, CapError) as error:
            return error
        return None

    def judge(self, pairs: Sequence[Pair], day: date) -> Verdicts:
        verdicts = self.store.verdicts({later.id for _, later in pairs}, self.edition)
        if missing := [pair for pair in pairs if (pair[0].id, pair[1].id) not in verdicts]:
            if not self.engine:
                self.unanswered |= {later.day for _, later in missing}
            for answer in self.engine.judge(missing, self.meter(day)) if self.engine else ():
                with self.store.transaction():
                    self.store.save_verdicts(answer, self.edition)
                verdicts |= answer
        return verdicts

    def day(self, day: date) -> tuple[list[Observation], list[Digest]]:
        """The day's observations in the order they were said, and its digests."""
        with self.store.transaction(write=False):
            messages, read = self.store.messages_on(day), self.store.read_keys(day, self.edition)
            stated = self.store.observations("day = ? AND edition = ?", str(day), STATED)
            observed = self.store.observations("day = ? AND edition = ?", str(day), self.edition)
        if len(read) < len(messages):
            self.unanswered.add(day)
            cited = {observation.sources[0].key for observation in observed}
            messages = [message for message in messages if message.key in read or message.key in cited]
        found: dict[str, list[Observation]] = defaultdict(list)
        said = {message.key: message.text for message in messages} if stated else {}
        for observation in [*stated, *(o for o in observed if not any(_restates(o, kept, said) for kept in stated))]:
            found[observation.sources[0].key].append(observation)
        kept: dict[str, Observation] = {}
        digests: list[Digest] = []
        for episode in cut(messages):
            observations = _of_episode(episode, found)
            kept |= {observation.id: observation for observation in observations}
            digests += filter(None, [digest(episode, observations)])
        return [o for message in messages for o in found.get(message.key, ()) if o.id in kept], digests


def _restates(observed: Observation, stated: Observation, said: Mapping[str, str]) -> bool:
    """A rebuild keeps the observations that corrections point at, and the new engine's twin gives way."""
    if observed.sources[0].key != (key := stated.sources[0].key) or observed.kind == "summary" or not stated.quote:
        return False
    new, old = (said.get(key, "").find(o.quote) for o in (observed, stated))
    return min(new, old) >= 0 and new < old + len(stated.quote) and old < new + len(observed.quote)


def _for_different_things(one: Observation, other: Observation) -> bool:
    def thing(o: Observation) -> set[str]:
        return {word for word in words(o.about) if word.isalpha()} - STOP_WORDS - {*words(o.unit or ""), "today"}

    return all(thing(a) and thing(a).isdisjoint(words(b.text)) for a, b in ((one, other), (other, one)))


def _of_episode(episode: Sequence[Message], found: Mapping[str, Sequence[Observation]]) -> list[Observation]:
    """An amount that comes up again in the same conversation is one amount, and must not be counted twice."""
    kept: dict[object, Observation] = {}
    for message in episode:
        for o in found.get(message.key, ()):
            if o.quote in message.text:
                measured = o.kind == "measurement" and not o.targets
                twin = kept.get(key := (o.subject, o.value, o.unit, o.happens) if measured else o.id)
                if not twin or _for_different_things(twin, o):
                    kept[o.id if twin else key] = o
    return list(kept.values())
