"""The third step: moves an index forward by one user-day, and says what the commit for it must hold."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date

from nightfold.consolidate.days import load_day
from nightfold.consolidate.meter import DayMeter, Job
from nightfold.index.projection import Projection, Uncommitted
from nightfold.index.render import Renderer
from nightfold.language.sentences import shorten
from nightfold.language.tokens import count_tokens
from nightfold.model import Fact
from nightfold.notes.layout import RepoSettings
from nightfold.storage.index import Index
from nightfold.storage.migrations import FORMAT
from nightfold.storage.repo import Commit

LedgerRow = dict[str, object]
MOST_LISTED = 30  # changes named in a commit message


@dataclass
class Step:
    commit: Commit
    counts: LedgerRow  # its row of the ledger's commits
    lineage: list[LedgerRow]
    arrived: set[str]  # the observations that came or changed


class StepBuilder:
    """It asks no engine. `incomplete` gathers the days that still lack an answer."""

    def __init__(self, job: Job, index: Index) -> None:
        self._job, self._index, self.projection = job, index, Projection(index, job.encode)
        self._renderer = Renderer(self.projection)
        self.incomplete: set[date] = set()
        self.totals = index.totals()  # at the commit before the next step's
        handwriting = job.store.handwriting
        self._begun = bool(index.head or handwriting)
        own, settings = job.store.settings, job.user.home.settings
        budgets = settings.profile_tokens, settings.index_tokens
        self.projection.configure(RepoSettings(FORMAT, own.name, own.buckets, job.store.aliases, *budgets, handwriting))

    def take(self, day: date, today: date) -> None:
        loaded = load_day(self._job.store, day, self._job.edition)
        if loaded.unread or loaded.unresolved:
            self.incomplete.add(day)
        self.projection.put_day(day, loaded.observations(), loaded.verdicts(), loaded.digests())
        self.projection.fold(min(day, today))

    def step(self, day: date, run: str, title: str | None = None, touched: Iterable[str] = ()) -> Step | None:
        """Renders all that has changed since the last step. None when no file differs.

        The lineage of `touched` observations is recorded again, besides that of those which changed.
        """
        index, meter, start = self._index, replace(self._job.meter(day), run=run), time.perf_counter()
        self._begun = self._begun or bool(index.days())
        if not self._begun:  # nothing was ever said, so there is no repo yet
            del index.repo_settings
            return None
        change, renderer = self.projection.take_change(), self._renderer
        files = renderer.render(change)
        self._job.stages.append(meter.row(stage="render", seconds=time.perf_counter() - start))
        if not files:
            return None
        lines, digests = list(_describe(change)), index.digests(day)
        counts = Counter(verb for verb, _ in lines)
        talks = ["1 conversation"] if len(digests) == 1 else [f"{len(digests)} conversations"] if digests else []
        subject = title or ", ".join([*talks, *(f"{n} {verb}" for verb, n in sorted(counts.items()))])
        body = [f"{verb.capitalize()}: {shorten(fact.text, 200)}" for verb, fact in lines if verb != "withdrawn"]
        parts = f"{day}: {subject or 'notes updated'}", "\n".join(body[:MOST_LISTED]), f"Day: {day}\nRun: {run}\n"

        if profile := files.get("PROFILE.md"):
            index.profile_tokens = count_tokens(profile)
        figures = {"added": counts["added"], "replaced": counts["replaced"], "expired": counts["expired"]}
        figures |= {"ended": counts["ended"] + counts["done"], "messages": sum(digest.messages for digest in digests)}
        tasks = Counter(verb for verb, fact in lines if fact.kind == "task")
        before, self.totals = self.totals, index.totals()
        figures |= {name: total - before[name] for name, total in self.totals.items()}
        figures |= {"tasks_opened": tasks["added"], "tasks_done": tasks["done"], "conversations": len(digests)}
        figures |= {"timeline_files": sum(path.startswith("timeline/") for path in files)}
        row = meter.day_row(files=len(files), profile_tokens=index.profile_tokens, **figures)
        facts = [*filter(None, change.before.values()), *change.after.values(), *index.facts(renderer.moved)]
        observations = change.arrived.union(touched, *(fact.observations for fact in facts))
        commit = Commit(day, "\n\n".join(filter(None, parts)), files)
        return Step(commit, row, lineage_rows(meter, index, observations), change.arrived)


def lineage_rows(meter: DayMeter, index: Index, observations: set[str]) -> list[LedgerRow]:
    """The ledger's rows for these observations as the index has them now, or to say that they are gone."""
    found, opaque = index.lineage(observations), meter.user.home.opaque
    files = meter.store.file_numbers(row[2] for row in found)
    rows = [
        meter.row(day=day, observation=name, fact=fact, gone=False)
        | {"file_key": files.get(key), "message_key": opaque(key), "note_key": path and opaque(meter.user.key + path)}
        for name, day, key, fact, path in found
    ]
    return rows + [meter.row(observation=name, gone=True) for name in observations - {row[0] for row in found}]


def _describe(change: Uncommitted) -> Iterable[tuple[str, Fact]]:
    verbs = {"superseded": "replaced", "current": "reopened"}
    for name, old in change.before.items():
        new = change.after.get(name)
        if old and not new:
            yield "withdrawn", old
        if new and not old:
            yield "added", new
        if new and new.status != (old.status if old else "current"):
            yield verbs.get(new.status, new.status), new
        elif new and old and len(new.observations) > len(old.observations):
            yield "confirmed", new
        elif new and old and new.doubt and not old.doubt:
            yield "doubted", new
