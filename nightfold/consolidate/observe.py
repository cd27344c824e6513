"""The first step: has the engine read the messages that it has not, and saves each answer as it arrives."""

import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from itertools import groupby

from nightfold.consolidate.meter import Job
from nightfold.engines import Engine
from nightfold.engines.attribution import attributed
from nightfold.errors import AnswerError, CapError, NightfoldError
from nightfold.model import Episode
from nightfold.reconcile.episodes import context, cut
from nightfold.storage.store import Store


def unread_episodes(store: Store, day: date, edition: int) -> list[Episode]:
    """Each unbroken stretch of messages that this edition has not observed, with its context."""
    with store.transaction(write=False):
        read = store.read_keys(day, edition)
        grouped = (groupby(episode, lambda message: message.key in read) for episode in cut(store.messages_on(day)))
        stretches = [tuple(stretch) for groups in grouped for known, stretch in groups if not known]
        return [Episode(stretch, context(store.before(stretch[0]), stretch[0])) for stretch in stretches]


def observe(job: Job, engine: Engine, days: Iterable[date]) -> dict[date, NightfoldError]:
    """Recent days go first, in case a cap is reached. Returns why days could not be observed."""
    newest_first = sorted(days, reverse=True)
    with ThreadPoolExecutor(engine.concurrency) as pool:
        try:
            each = pool.map if engine.concurrency > 1 else map
            results = list(each(lambda day: _observe_day(job, engine, day), newest_first))
        finally:
            pool.shutdown(cancel_futures=True)
    return {day: error for day, error in zip(newest_first, results, strict=True) if error}


def main_cause(held: Mapping[date, NightfoldError]) -> NightfoldError:
    """A failure goes before a cap."""
    return next((error for error in held.values() if not isinstance(error, CapError)), held[max(held)])


def _observe_day(job: Job, engine: Engine, day: date) -> NightfoldError | None:
    store, meter, start = job.store, job.meter(day), time.perf_counter()
    episodes = unread_episodes(store, day, job.edition)
    try:
        for answer in engine.observe(episodes, meter) if episodes else ():
            reading = attributed(answer, episodes, engine.name)
            counts = {"messages": len(reading.messages), "observations": len(reading.observations)}
            counts |= {"rejected": reading.rejected, "unreadable": len(reading.unreadable)}
            with store.transaction():
                store.save_reading(reading.messages, reading.observations, reading.unreadable, job.edition)
                store.post("stage_rows", [meter.row(stage="observe", seconds=time.perf_counter() - start, **counts)])
            start = time.perf_counter()
    except (AnswerError, CapError) as error:
        return error
    return None
