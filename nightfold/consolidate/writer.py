"""The one writer of a user's repo and index. A day goes one way through it: observe, reconcile, render, commit."""

import re
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

import git

from nightfold.consolidate.checks import failed_checks, fault_of
from nightfold.consolidate.meter import Job
from nightfold.consolidate.observe import main_cause, observe
from nightfold.consolidate.outbox import Outbox
from nightfold.consolidate.reconcile import reconcile
from nightfold.consolidate.steps import Step, StepBuilder
from nightfold.edit.hand_edits import take_in
from nightfold.engines import Engine
from nightfold.errors import EditError, NightfoldError
from nightfold.index.reindex import index_of, open_index
from nightfold.notes.handwriting import lost_lines
from nightfold.storage import checkout, journal
from nightfold.storage.home import User
from nightfold.storage.index import Index
from nightfold.storage.migrations import require_format
from nightfold.storage.repo import MAIN, Repo
from nightfold.storage.store import Replay, Store

DAYS_A_BATCH = 60  # that are committed together
MOST_RESTARTS = 3  # for somebody who goes on editing


@dataclass
class Writer:
    user: User
    store: Store
    index: Index
    run: str
    days: set[date] = field(default_factory=set)  # that were consolidated

    def job(self, edition: int | None = None) -> Job:
        return Job(self.user, self.store, self.run, edition or self.store.edition)

    def consolidate(
        self,
        engine: Engine | None,
        first: date = date.min,
        last: date = date.max,
        today: date | None = None,
        without: Collection[date] = (),
    ) -> None:
        """Commits each waiting day in the range, and each day on which something expired. Raises what held any back.

        Without an engine it commits what needs none, and a day that lacks an answer goes on waiting.
        """
        store, job, today = self.store, self.job(), today or self.store.now().date()
        held: dict[date, NightfoldError] = {}
        for restarts in range(MOST_RESTARTS + 1):
            parent = take_in(self.user, store, self.index)
            edited = [store.now().date()] if parent != (head := self.index.head) else []
            if restarts and not edited:
                break
            waiting = [(day, stamp) for day, stamp in store.waiting().items() if day not in without]
            stamps = {
                day: stamp for day, stamp in waiting if (first <= day <= last or day in edited) and day not in held
            }
            if engine:
                held |= observe(job, engine, stamps)
                reconciled = reconcile(job, self.index, engine, stamps.keys() - held.keys(), today)
                held |= reconciled.held
                stamps |= {day: stamp for day, stamp in store.waiting().items() if day in reconciled.revised}
            stamps = {day: stamp for day, stamp in stamps.items() if day not in held}
            self._commit(job, parent, stamps, min(last, today), today)
            if self.index.head == head:  # otherwise it looks again, for notes that were saved meanwhile
                break
        if held:
            raise main_cause(held)

    def _commit(self, job: Job, parent: str | None, stamps: dict[date, int], until: date, today: date) -> None:
        index, store = self.index, self.store

        def following() -> date | None:
            expiry = index.next_expiry()
            return min([*stamps, *([expiry] if expiry and expiry <= until else [])], default=None)

        builder: StepBuilder | None = None
        while following():
            with index.transaction():
                builder = builder or StepBuilder(job, index)
                steps, taken = list[Step](), dict[date, int]()
                while len(taken) < DAYS_A_BATCH and (day := following()):
                    builder.take(day, today)
                    if (step := builder.step(day, self.run)) and (fault := fault_of(step, store, index)):
                        index.roll_back()  # the days before it are made again, and committed
                        self._commit(job, parent, taken, min(until, day - timedelta(1)), today)
                        raise fault
                    taken[day] = stamps.pop(day, 0)
                    steps += filter(None, [step])
                ids = checkout.stage(self.user, parent, [step.commit for step in steps]) if steps else []
                with store.transaction():
                    self.record(job, steps, ids, index)
                    self._record_unchanged(job, taken, steps)
                    store.done({day: stamp for day, stamp in taken.items() if day not in builder.incomplete})
                    store.wait(builder.incomplete - store.waiting().keys())
                self.days.update(taken)
                if ids:
                    checkout.check_out(self.user, store, parent, ids[-1])
                    index.head = parent = ids[-1]

    def record(self, job: Job, steps: Sequence[Step], ids: Sequence[str], index: Index) -> None:
        """Makes staged commits count. Call inside a transaction of the store, with the index that they came from."""
        store = self.store
        store.epoch = epoch = store.epoch or time.time_ns()
        placed = [(step, {"commit": commit, "epoch": epoch}) for step, commit in zip(steps, ids, strict=True)]
        store.post("commit_rows", [step.counts | place for step, place in placed])
        store.post("lineage_rows", [row | place for step, place in placed for row in step.lineage])
        store.post("stage_rows", job.stages)
        job.stages.clear()
        if ids:
            store.head = ids[-1]
        expiry = index.next_expiry()
        store.next_expiry = datetime.combine(expiry, datetime.min.time(), store.zone()) if expiry else None

    def _record_unchanged(self, job: Job, days: Iterable[date], steps: Sequence[Step]) -> None:
        """The ledger counts the messages of a day that made no commit too."""
        unchanged = set(days) - {step.commit.day for step in steps}
        self.store.post("commit_rows", [job.meter(day).day_row(epoch=self.store.epoch) for day in unchanged])

    def check(self, files: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        return failed_checks(files, self.store, self.index)

    def commit_statements(self) -> None:
        """Commits corrections, todos and hand edits now. It asks no engine."""
        self.consolidate(None, first=min(self.store.waiting_statements(), default=self.store.now().date()))

    def render_again(self, paths: Sequence[str]) -> None:
        with self.index.transaction():
            self.index.outdate_files(paths)
        with self.store.transaction():
            self.store.wait([self.store.now().date()])
        self.commit_statements()

    def schedule_replay(self) -> None:
        """From here on, the next writer replaces the history if this one does not."""
        runs = dict.fromkeys(self.index.days() or self.store.days(), self.run) if self.store.head else {}
        with suppress(git.GitCommandError, git.GitCommandNotFound):  # the repo may be what is broken
            runs |= {r.day: r.run for r in reversed(Repo(self.user.repo).log(MAIN)) if r.day and r.run}
        with self.store.transaction():
            self.store.replay = Replay(runs, self.index.paths(), self.index.hashes())
            self.user.home.pending.flag(self.user.key, self.store.now().date())

    def replay(self) -> None:
        """Replaces the whole history with one made from the store, a commit a day, if that is scheduled."""
        if not (plan := (store := self.store).replay):
            return
        job, today, steps = self.job(), store.now().date(), list[Step]()
        with suppress(sqlite3.DatabaseError):  # the index may be what is broken
            job.vectors.update(self.index.vectors_by_text())
        with Index(None) as scratch:
            builder = StepBuilder(job, scratch)
            for day, run in sorted(plan.runs.items()):
                builder.take(day, today)
                steps += filter(None, [builder.step(day, run)])
            self._mark_lost_lines(
                plan.files, {path: text for step in steps for path, text in step.commit.files.items()}
            )
            stale = {path: plan.hashes.get(path, "") for path in plan.files}
            ids = checkout.replace_history(self.user, [step.commit for step in steps], stale)
            job.stages.clear()  # the days' work was counted when it was first done
            with store.transaction():
                store.head, store.epoch = None, time.time_ns()
                self._record_unchanged(job, [*store.days(), today], steps)  # the new epoch needs at least one row
                self.record(job, steps, ids, scratch)
                store.wait(builder.incomplete)
            scratch.head = store.head
            scratch.copy_to(self.index)
        for cache in [*self.user.path.glob("search*"), *self.user.path.glob(".*.draft")]:  # a crash leaves drafts
            cache.unlink()
        store.vacuum()
        with store.transaction():
            del store.replay
            store.revision += 1

    def _mark_lost_lines(self, paths: Sequence[str], pages: Mapping[str, str | None]) -> None:
        """So that a page which was open in an editor does not bring back what was forgotten."""
        with suppress(git.GitCommandError, git.GitCommandNotFound, OSError):  # the repo may be what is broken
            old = Repo(self.user.repo).read_all(self.store.head or MAIN, "*.md")
            self.store.forgotten_lines |= {
                mark for path in old.keys() & paths for mark in lost_lines(old[path].decode(), pages.get(path) or "")
            }


@contextmanager
def open_writer(user: User, run: str, outbox: Outbox | None = None) -> Iterator[Writer]:
    """Takes the user's lock, and mends what a crash left. Work on many users can share one `outbox`."""
    with nullcontext(outbox) if outbox else Outbox(user.home) as outbox:
        outbox.add(user.key)
        with user.lock(), user.store() as store, open_index(user) as index:
            writer = Writer(user, store, index, run)
            writer.replay()
            checkout.recover(user, store)
            if (head := store.head) and not Repo(user.repo).exists():
                raise EditError(f"{user.repo} is gone; restore it, or have `nightfold doctor --rewrite` write it again")
            if head and (settings := user.repo / journal.SETTINGS).is_file():
                found = re.search(rb'"format": *(\d+)', settings.read_bytes())
                require_format(int(found[1]) if found else 0, user.repo)
            if head and index.head != head:
                with index_of(Repo(user.repo), head, user.home.settings.encoder, store.foreign_files) as rebuilt:
                    rebuilt.copy_to(index)
            yield writer
