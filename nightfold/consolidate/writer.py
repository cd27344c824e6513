"""The one writer of a user's repo and index: mends what a crash left, takes in hand edits, and commits days."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from functools import partial

import git

from nightfold.consolidate import commit as landing
from nightfold.consolidate.advance import Advance, Step
from nightfold.consolidate.answers import Answers
from nightfold.edit.hand_edits import take_in, touched
from nightfold.engines import Engine
from nightfold.errors import AnswerError, CapError, EditError, NightfoldError
from nightfold.index.reindex import index_of, open_index
from nightfold.ingest.intake import request_run
from nightfold.notes.checks import faults
from nightfold.notes.layout import RepoSettings
from nightfold.redact import redact
from nightfold.storage import journal
from nightfold.storage.disk import AMONG, as_json
from nightfold.storage.home import User, require_format
from nightfold.storage.index import Index
from nightfold.storage.repo import MAIN, Repo
from nightfold.storage.store import STATED, Store

BATCH = 60  # days that land together
PATIENCE = 3  # times that a writer starts over for somebody who goes on editing


@dataclass
class Writer:
    user: User
    store: Store
    index: Index
    run: str
    days: set[date] = field(default_factory=set)  # that were consolidated
    faults: Counter[str] = field(default_factory=Counter)  # by check
    restarts: int = 0

    def consolidate(
        self, engine: Engine | None, first: date = date.min, last: date = date.max, today: date | None = None
    ) -> None:
        """Commits each waiting day in the range, and each day on which something expired. Raises what held any back.

        Without an engine it commits what needs none, and a day that lacks an answer goes on waiting.
        """
        answers = Answers(self.user, self.store, engine, self.store.edition, self.run)
        today = today or self.store.now().date()
        stamps = {day: stamp for day, stamp in self.store.waiting().items() if first <= day <= last}
        held = answers.observe(stamps)
        while self._batch(answers, stamps, held, min(last, today), today):
            pass
        if held:
            raise next((error for error in held.values() if not isinstance(error, CapError)), held[max(held)])

    def _batch(
        self, answers: Answers, stamps: dict[date, int], held: dict[date, NightfoldError], until: date, today: date
    ) -> bool:
        """Takes days off `stamps`, or adds them to `held`. Returns whether there is more to do."""
        index, store = self.index, self.store
        with index.transaction():
            advance = Advance(answers, index)
            parent = take_in(self.user, store, advance.projection)
            if parent != index.head and (stamp := store.waiting().get(now := store.now().date())):
                stamps[now] = stamp
                advance.refile()
            steps: list[Step] = []
            taken: dict[date, int] = {}
            failed = False

            def following() -> date | None:
                return min(
                    [*stamps.keys() - held.keys(), *(d for d in index.expiries()[:1] if d <= until and d not in held)],
                    default=None,
                )

            while len(taken) < BATCH and not failed and (day := following()):
                index.rows("SAVEPOINT day")
                try:
                    advance.take(day, today)
                except (AnswerError, CapError) as error:
                    index.rows("ROLLBACK TO day")
                    held[day], failed = error, True
                    continue
                index.rows("RELEASE day")
                taken[day] = stamps.pop(day, 0)
                if not following():
                    advance.brief(day)
                steps += filter(None, [advance.step(day, self.run)])
            if not taken:
                index.db.rollback()
                return failed
            if parent and steps and self.restarts < PATIENCE and touched(self.user)[0]:
                self.restarts += 1
                index.db.rollback()  # somebody edited a note meanwhile: take that in, and do these days again
                stamps |= {day: stamp for day, stamp in taken.items() if stamp}
                return True
            self._land(parent, steps, partial(self._finish, advance, taken))
        return following() is not None

    def _finish(self, advance: Advance, taken: Mapping[date, int]) -> None:
        self.store.done({day: stamp for day, stamp in taken.items() if day not in advance.answers.unanswered})
        request_run(self.user, self.store, advance.answers.unanswered - self.store.waiting().keys())
        self.store.post("stage_rows", advance.stages)
        self.days.update(taken)

    def _land(self, parent: str | None, steps: list[Step], also: Callable[[], None]) -> None:
        if not steps:
            with self.store.transaction():
                also()
            return
        written = {path: text for step in steps for path, text in step.commit.files.items()}
        if clashes := sorted(written.keys() & set(self.store.get("foreign_files", []))):
            raise EditError(
                f"nightfold did not write {', '.join(clashes)} and needs the name; move it out of {self.user.repo}"
            )
        self.index.set("head", landing.land(self.user, self.store, parent, steps, also))
        self.faults.update(check for check, _ in self.check({path: text for path, text in written.items() if text}))

    def check(self, files: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        """The checks that these files fail."""
        index = self.index
        yield from faults(
            files,
            lambda path: bool(index.one("SELECT 1 FROM files WHERE path = ?", path)),
            index.get("repo_settings", shape=RepoSettings),
        )
        for path in (path for path in files if path.startswith(journal.DAYS)):
            observations = index.observations("day = ?", str(journal.day_of(path)))
            said = {m.key: m.text for m in self.store.messages_by_key(s.key for o in observations for s in o.sources)}
            if not all(
                all(s.key in said for s in o.sources) and o.quote in said[o.sources[0].key] for o in observations
            ):
                yield "evidence_resolves", path
            remarks = [remark for digest in index.digests(journal.day_of(path)) for remark in digest.remarks]
            if any(redact(text) != text for text in [*(o.text for o in observations), *(r.text for r in remarks)]):
                yield "no_secrets", path  # every note is rendered from these texts

    def commit_statements(self) -> None:
        """Commits corrections, todos and hand edits now. It asks no engine."""
        stated = self.store.one(
            "SELECT min(day) FROM waiting WHERE day IN (SELECT day FROM observations WHERE edition = ?)", STATED
        )
        self.consolidate(None, first=date.fromisoformat(stated) if stated else self.store.now().date())

    def render_again(self, paths: Sequence[str]) -> None:
        with self.index.transaction():
            self.index.rows(f"UPDATE files SET hash = '' WHERE path {AMONG}", as_json(paths))
            self.index.rows("DELETE FROM meta WHERE name = 'repo_settings'")  # which all files depend on
        with self.store.transaction():
            request_run(self.user, self.store, [self.store.now().date()])
        self.commit_statements()

    def schedule_replay(self) -> None:
        """From here on, the next writer replaces the history if this one does not."""
        runs = dict.fromkeys(self.index.days() or self.store.days(), self.run) if self.store.get("head") else {}
        with suppress(git.GitCommandError, git.GitCommandNotFound):  # the repo may be what is broken
            runs |= {r.day: r.run for r in reversed(Repo(self.user.repo).log(MAIN)) if r.day and r.run}
        with self.store.transaction():
            self.store.set("replay", {"runs": runs, "files": self.index.column("SELECT path FROM files")})
            self.user.home.pending.mark(self.user.key, self.store.now().date())

    def replay(self) -> None:
        """Replaces the whole history with one made from the store, a commit a day, if that is scheduled."""
        if not (plan := (store := self.store).get("replay")):
            return
        answers, today = Answers(self.user, store, None, store.edition, self.run), store.now().date()
        days, steps = sorted(map(date.fromisoformat, plan["runs"])), list[Step]()
        with Index(None) as scratch:
            advance = Advance(answers, scratch)
            for day in days:
                advance.take(day, today)
                if day == days[-1]:
                    advance.brief(day)
                steps += filter(None, [advance.step(day, plan["runs"][str(day)])])
            finish = partial(request_run, self.user, store, answers.unanswered)
            scratch.set("head", landing.replace_history(self.user, store, steps, plan["files"], finish))
            scratch.db.backup(self.index.db)
        for cache in [*self.user.path.glob("search*"), *self.user.path.glob(".*.draft")]:  # a crash leaves drafts
            cache.unlink()
        store.rows("VACUUM")
        with store.transaction():
            store.rows("DELETE FROM meta WHERE name = 'replay'")
            store.bump("revision")


@contextmanager
def writing(user: User, run: str) -> Iterator[Writer]:
    with user.lock(), user.store() as store, open_index(user) as index:
        writer = Writer(user, store, index, run)
        writer.replay()
        landing.recover(user, store)
        if (head := store.get("head")) and not Repo(user.repo).exists():
            raise EditError(f"{user.repo} is gone; restore it, or have `nightfold doctor --rewrite` write it again")
        if head and (settings := user.repo / journal.SETTINGS).is_file():
            require_format(
                int(found[1]) if (found := re.search(rb'"format": *(\d+)', settings.read_bytes())) else 0, user.repo
            )
        if head and index.head != head:
            with index_of(Repo(user.repo), head, user.home.settings.encoder) as rebuilt:
                rebuilt.db.backup(index.db)
        yield writer
