"""A run that somebody asks for: import the inbox, look for hand edits, consolidate, and say how it went."""

import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from nightfold.consolidate.run import consolidate, mark_hand_edits
from nightfold.consolidate.scope import Scope, Work
from nightfold.engines import load_engine
from nightfold.ingest import inbox
from nightfold.ingest.sources.incremental import import_followed
from nightfold.ingest.sources.source import LogSource
from nightfold.model import Progress
from nightfold.storage.home import Home

MOST_POLLED = 100  # users whose stores are looked into for progress; of more, those who are finished are counted

Launcher = Callable[[Home, Scope, Work], tuple[str, list[str]]]  # returns the run's id, and why it failed if it did


@dataclass(frozen=True)
class RunResult:
    run: str | None  # its id, unless nothing was pending
    users: int
    days: int  # user-days that were consolidated
    pending: int  # those that still wait
    problems: list[str]


def in_process(home: Home, scope: Scope, work: Work) -> tuple[str, list[str]]:
    """Without Dagster."""
    run_id = uuid.uuid4().hex
    report = consolidate(home, load_engine(home.settings), work, run_id, scope.first, scope.last)
    report.record_halt(home)
    return run_id, [report.halted] if report.halted else []


def import_inbox(home: Home) -> list[str]:
    """Returns the problems."""
    if inbox.waiting(home) and (failed := inbox.import_inbox(home).failed):
        return [f"{failed} inbox files could not be read in full; `nightfold status` names them"]
    return []


def import_source(home: Home) -> list[str]:
    """From the `source` setting, if there is one. Returns the problems."""
    return import_followed(home, source).faults[:5] if (source := LogSource.of(home.settings)) else []


def run(home: Home, scope: Scope, launch: Launcher = in_process, progress: Progress | None = None) -> RunResult:
    mark_hand_edits(home, [scope.user] if scope.user else None)
    if not (work := scope.work(home)):
        return RunResult(None, 0, 0, 0, [])
    with _reporting(home, scope, work, progress) if progress else nullcontext():
        run_id, causes = launch(home, scope, work)
    left = scope.work(home)
    failures = [f"{home.by_key(key).id}: {failure.cause}" for key in left if (failure := home.pending.failure(key))]
    done = sum(len(set(days) - set(left.get(key, ()))) for key, days in work.items())
    return RunResult(run_id, len(work), done, _count(left), failures or causes)


def _count(work: Work) -> int:
    return sum(map(len, work.values()))


@contextmanager
def _reporting(home: Home, scope: Scope, work: Work, progress: Progress) -> Iterator[None]:
    """The work may be done in other processes, so this watches what is left of it."""
    finished, total = threading.Event(), _count(work)

    def watch() -> None:
        while not finished.wait(0.5 + len(work) / 1000):
            flagged = set(home.pending.flagged())
            left = scope.work(home) if len(work) < MOST_POLLED else {k: d for k, d in work.items() if k in flagged}
            progress(total - _count(left), total)

    progress(0, total)
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
