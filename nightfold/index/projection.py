"""Keeps the index's facts equal to the fold of its journal, folding again only what a change can reach."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from nightfold.encoder import UNIT, Encoder, stack
from nightfold.language.phrases import mentions
from nightfold.model import PERSON, Digest, Fact, Observation, Relation, Sentence
from nightfold.notes.layout import RepoSettings, note_of
from nightfold.notes.profile import entry_of
from nightfold.reconcile.fold import FINDINGS, fold
from nightfold.reconcile.people import People
from nightfold.storage.disk import AMONG, as_json
from nightfold.storage.index import Index

BUCKET_FLOOR = 0.45 * UNIT


@dataclass
class Change:
    """What differs since the last commit."""

    days: set[date] = field(default_factory=set)
    arrived: set[str] = field(default_factory=set)  # observations that came, went or changed
    before: dict[str, Fact | None] = field(default_factory=dict)  # of each changed fact
    after: dict[str, Fact] = field(default_factory=dict)
    notes: set[str] = field(default_factory=set)
    everything: bool = False  # something that all files depend on


class Projection:
    def __init__(self, index: Index, encoder: Encoder) -> None:
        self.index, self._encoder = index, encoder
        self.change = Change()
        self._unfolded: set[str] = set()
        self.repo_settings: RepoSettings = index.get("repo_settings", RepoSettings(0), RepoSettings)
        self._mentions = index.mentions()
        self.people = People(self._mentions)

    def file_by(self, repo_settings: RepoSettings) -> None:
        if repo_settings != self.repo_settings:
            self.repo_settings, self.change.everything = repo_settings, True
            self.index.set("repo_settings", repo_settings)
            self._unfolded |= set(self.index.column("SELECT id FROM observations"))

    def put_prose(self, prose: Sequence[Sentence]) -> None:
        self.index.set("prose", prose)

    def put_day(self, day: date, observations: Sequence[Observation], digests: Sequence[Digest]) -> set[str]:
        """Returns the observations that came, went or changed."""
        known = {o.id: o for o in self.index.observations("day = ?", str(day))}
        fresh = [o for o in observations if known.get(o.id) != o]
        changed = {o.id for o in fresh} | (known.keys() - {o.id for o in observations})
        self._unfolded |= self.index.linked(changed)
        self.change.arrived |= changed
        self.change.days.add(day)
        self.index.put_day(day, observations, {o.id: self._encoder.encode(o.text).tobytes() for o in fresh}, digests)
        self.index.rows(
            """UPDATE facts SET position = (SELECT position FROM observations WHERE id = facts.id)
            WHERE since = ?1 AND id IN (SELECT id FROM observations WHERE day = ?1)""",
            str(day),
        )
        return changed

    def put_verdicts(self, later: Observation, links: Sequence[tuple[str, Relation]]) -> None:
        links = [link for link in links if link[1] != "unrelated"]
        known = [(verdict.earlier, verdict.relation) for verdict in self.index.verdicts([later.id])]
        if links != known and not later.targets:
            self.index.put_links(later.id, links)
            self._unfolded |= {later.id, *(earlier for earlier, _ in known)}
            self.change.days.add(later.day)

    def settle(self, clock: date) -> None:
        """Folds. Who is who, and when findings are kept, bear on facts that no verdict links: those follow."""
        index, seeds, self._unfolded = self.index, self._unfolded, set()
        index.set("clock", max(clock, index.clock))
        seeds |= set(
            index.column(
                "SELECT id FROM facts WHERE expires IS NOT NULL AND until IS NULL AND expires <= ?", str(index.clock)
            )
        )
        hidden, keeping = index.hidden(), index.keeping()
        own = index.one(f"SELECT count(*) FROM observations WHERE id {AMONG} AND mention IS NULL", as_json(list(seeds)))
        if own < len(seeds):  # some are about other people, or are gone and may have been
            seeds |= self._meet()
        self._refold(seeds)
        if index.keeping() != keeping:
            self._refold(index.column("SELECT id FROM observations WHERE kind = 'finding'"))
        if index.hidden() != hidden:
            self._refold(index.column("SELECT id FROM observations"))
            self.change.everything = True

    def _meet(self) -> set[str]:
        """Learns who is who. Returns the observations that may now be about somebody else."""
        if (found := self.index.mentions()) == self._mentions:
            return set()
        self._mentions, before, self.people = found, self.people, People(found)
        self.change.notes |= {entity.note for entity in self.people.entities if entity not in before.entities}
        return set(self.index.column("SELECT id FROM observations WHERE mention IS NOT NULL"))

    def _refold(self, seeds: Iterable[str]) -> None:
        index = self.index
        reach = as_json(list(index.linked(set(seeds))))
        observations = index.observations(f"id {AMONG}", reach)
        known = {o.id: o for o in observations}
        folded = fold(observations, index.verdicts(known), self.people, index.clock, index.keeping())
        before = {fact.id: fact for fact in index.facts(f"id {AMONG}", reach)}
        notes = dict(index.rows(f"SELECT id, note FROM facts WHERE id {AMONG}", reach))
        mark = "UPDATE observations SET {0} = ?1 WHERE id = ?2 AND {0} IS NOT ?1"
        index.db.executemany(mark.format("withheld"), [(folded.withheld.get(name), name) for name in known])
        shown = index.hidden().shown(folded.facts)
        fact_of = {name: fact.id for fact in shown for name in fact.observations}
        index.db.executemany(mark.format("fact"), [(fact_of.get(name), name) for name in known])
        for fact in self._bucketed(shown):
            old, note = before.pop(fact.id, None), note_of(fact, self.people.of(known[fact.id]))
            fact = replace(fact, path=old.path if old and notes[fact.id] == note else f"{note}.md")
            if fact != old or notes[fact.id] != note:
                self._put(fact, note, known[fact.id])
                self.change.before.setdefault(fact.id, old)
                self.change.after[fact.id] = fact
                self.change.notes |= {note, notes.get(fact.id, note)}
        for name, old in before.items():
            index.rows("DELETE FROM facts WHERE id = ?", name)
            self.change.before.setdefault(name, old)
            self.change.after.pop(name, None)
            self.change.notes.add(notes[name])

    def _put(self, fact: Fact, note: str, first: Observation) -> None:
        entry = entry_of(fact)
        corrects = bool(entry and (first.engine == PERSON or (fact.replaced and fact.kind != "preference")))
        sql = """INSERT OR REPLACE INTO facts
            VALUES (?1, ?2, ?3, ?4, (SELECT position FROM observations WHERE id = ?1), ?5, ?6, ?7, ?8, ?9, ?10, ?11)"""
        days = [day and str(day) for day in (fact.since, fact.until, fact.expires)]
        placed = (entry.section, entry.rank, corrects, as_json(entry)) if entry else (None, None, False, None)
        self.index.rows(sql, fact.id, note, fact.path, *days, *placed, as_json(fact))

    def _bucketed(self, facts: Sequence[Fact]) -> Iterable[Fact]:
        """A fact that names, or is close to, a part of a bucket's description is filed in that bucket."""
        parts = defaultdict(list)
        for key, description in sorted(self.repo_settings.buckets.items()):
            parts[key] = [key, description, *filter(str.strip, re.split(r"[,;:]| and ", description))]
        vectors = {key: stack(self._encoder.encode(part).tobytes() for part in found) for key, found in parts.items()}
        for fact in facts:
            if parts and not (fact.kind == "procedure" and fact.topic == FINDINGS):
                own = stack([self.index.one("SELECT vector FROM observations WHERE id = ?", fact.id)])[0]
                score, key = max((UNIT * mentions(fact.text, parts[k]) + (vectors[k] @ own).max(), k) for k in parts)
                fact = replace(fact, bucket=key) if score >= BUCKET_FLOOR else fact
            yield fact
