"""Moves an index forward by one user-day, and says what the commit for it must hold."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date

from nightfold.consolidate.answers import Answers
from nightfold.consolidate.meter import DayMeter
from nightfold.encoder import load_encoder
from nightfold.errors import AnswerError, CapError
from nightfold.index.projection import Change, Projection
from nightfold.index.render import Renderer, profile_entries
from nightfold.language.tokens import count_tokens
from nightfold.model import Fact, Sentence
from nightfold.notes.layout import RepoSettings
from nightfold.notes.profile import PROSE_SECTIONS
from nightfold.reconcile.digest import shorten
from nightfold.reconcile.neighbours import Neighbourhood
from nightfold.storage.disk import AMONG, as_json
from nightfold.storage.home import FORMAT
from nightfold.storage.index import Index
from nightfold.storage.repo import Commit

Row = dict[str, object]
LISTED = 30  # changes named in a commit message
BRIEFED, GATHERED = 30, 8  # facts behind a section of prose; the fewest new ones that call for writing it again


@dataclass
class Step:
    commit: Commit
    counts: Row  # its row of the ledger's commits
    lineage: list[Row]


@dataclass
class Advance:
    answers: Answers
    index: Index
    stages: list[Row] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.projection = Projection(self.index, load_encoder(self.answers.user.home.settings.encoder))
        self._neighbourhood: Neighbourhood | None = None
        self._begun = False
        self.refile()

    def refile(self) -> None:
        store, settings = self.answers.store, self.answers.user.home.settings
        own, budgets = store.settings, (settings.profile_tokens, settings.index_tokens)
        self.projection.file_by(RepoSettings(FORMAT, own.name, own.buckets, store.get("aliases", {}), *budgets))

    def take(self, day: date, today: date) -> None:
        """Folds the day in. If the engine fails, the caller rolls the index back and starts with a new Advance."""
        observations, digests = self.answers.day(day)
        with self.answers.meter(day).timing("judge", self.stages):
            if not self._neighbourhood and (observations or self.index.neighbour_rows("day = ?", str(day))):
                self._neighbourhood = Neighbourhood(self.index.neighbour_rows())
            changed = self.projection.put_day(day, observations, digests)
            if self._neighbourhood:
                self._judge(
                    day, self._neighbourhood.replace_day(day, self.index.neighbour_rows("day = ?", str(day)), changed)
                )
            self.projection.settle(min(day, today))

    def _judge(self, day: date, chosen: Mapping[str, Sequence[str]]) -> None:
        wanted = as_json([*chosen, *(name for found in chosen.values() for name in found)])
        known = {o.id: o for o in self.index.observations(f"id {AMONG}", wanted)}
        verdicts = self.answers.judge([(known[e], known[later]) for later, found in chosen.items() for e in found], day)
        for later, found in chosen.items():
            self.projection.put_verdicts(known[later], [(e, verdicts.get((e, later), "unrelated")) for e in found])

    def brief(self, day: date) -> None:
        """Has the engine write those sections of the profile whose facts stopped holding, or gathered news."""
        answers, name = self.answers, f"prose {self.answers.edition}"
        written = answers.store.get(name, {}, dict[str, tuple[list[str], list[Sentence]]])
        entries = profile_entries(self.index, (f for _, prose in written.values() for s in prose for f in s.facts))
        current = {entry.facts[0] for entry in entries}
        for section in PROSE_SECTIONS if answers.engine else ():
            wanted = [entry.facts[0] for entry in entries if entry.section == section][:BRIEFED]
            seen, prose = written.get(section, ([], []))
            stale = any(not current.issuperset(sentence.facts) for sentence in prose)
            enough = max(GATHERED, len(seen) * 2 // 3) if seen else GATHERED // 2
            if answers.engine and (stale or len(set(wanted) - set(seen)) >= enough):
                with suppress(AnswerError, CapError):  # the facts are listed as they are meanwhile
                    facts = self.index.facts(f"id {AMONG}", as_json(wanted))
                    written[section] = wanted, list(answers.engine.brief(section, facts, answers.meter(day)))
                    if prose or written[section][1] or answers.user.home.settings.paid:
                        answers.store.set(name, written)
        self.projection.put_prose([s for _, prose in written.values() for s in prose if current.issuperset(s.facts)])

    def step(self, day: date, run: str, title: str | None = None) -> Step | None:
        """Renders all that has changed since the last step. None when no file differs."""
        change, self.projection.change = self.projection.change, Change()
        meter, renderer = replace(self.answers.meter(day), run=run), Renderer(self.projection)
        with meter.timing("render", self.stages):
            files = renderer.publish(change)
        if not files or not (self._begun or self.index.head or self.index.days()):
            self.index.rows("DELETE FROM files WHERE ?", bool(files))  # nothing was ever said: no repo yet
            return None
        self._begun = True
        lines = list(_describe(change))
        counts = Counter(verb for verb, _ in lines)
        digests = self.index.digests(day)
        talks = [f"{len(digests)} conversation{'s' * (len(digests) > 1)}"] * bool(digests)
        subject = (
            title or ", ".join([*talks, *(f"{n} {verb}" for verb, n in sorted(counts.items()))]) or "notes updated"
        )
        body = [f"{verb.capitalize()}: {shorten(fact.text, 200)}" for verb, fact in lines if verb != "withdrawn"][
            :LISTED
        ]
        message = "\n\n".join(filter(None, [f"{day}: {subject}", "\n".join(body), f"Day: {day}\nRun: {run}\n"]))
        if profile := files.get("PROFILE.md"):
            self.index.set("profile tokens", count_tokens(profile))
        figures = {"added": counts["added"], "replaced": counts["replaced"], "expired": counts["expired"]}
        figures |= {"ended": counts["ended"] + counts["done"], "messages": sum(digest.messages for digest in digests)}
        row = meter.row(files=len(files), profile_tokens=self.index.get("profile tokens"), **figures)
        touched = {
            name
            for fact in [*filter(None, change.before.values()), *change.after.values()]
            for name in fact.observations
        }
        touched |= {
            name for fact in self.index.facts(f"id {AMONG}", as_json(renderer.moved)) for name in fact.observations
        }
        return Step(Commit(day, message, files), row, lineage_rows(meter, self.index, touched | change.arrived))


def lineage_rows(meter: DayMeter, index: Index, observations: set[str]) -> list[Row]:
    """The ledger's rows for these observations as the index has them now, or to say that they are gone."""
    sql = f"""SELECT o.id, o.day, json_extract(o.body, '$.sources[0].key'), fact, path
        FROM observations o LEFT JOIN facts ON facts.id = fact WHERE o.id {AMONG}"""
    found, opaque = index.rows(sql, as_json(observations)), meter.user.home.opaque
    files = dict(meter.store.rows(f"SELECT key, file FROM messages WHERE key {AMONG}", as_json([r[2] for r in found])))
    rows = [
        meter.row(day=day, observation=name, fact=fact, gone=False)
        | {"file_key": files.get(key), "message_key": opaque(key), "note_key": path and opaque(meter.user.key + path)}
        for name, day, key, fact, path in found
    ]
    return rows + [meter.row(observation=name, gone=True) for name in observations - {row[0] for row in found}]


def _describe(change: Change) -> Iterable[tuple[str, Fact]]:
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
