"""Keeps the index's facts equal to the fold of its journal, folding again only what a change can reach."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date

from nightfold.encoder import UNIT, stack
from nightfold.index.folding import fold_facts
from nightfold.language.phrases import mentions, words
from nightfold.model import USER, Digest, Fact, Link, Observation, Verdict
from nightfold.notes.layout import RepoSettings, workstream_note
from nightfold.reconcile.fold import FINDINGS
from nightfold.reconcile.people import People, mentions_in, slug
from nightfold.reconcile.requests import forget_request
from nightfold.storage.index import Index

MIN_BUCKET_SCORE = 0.45 * UNIT

Encode = Callable[[str], bytes]


@dataclass
class Uncommitted:
    """What differs since the last commit."""

    days: set[date] = field(default_factory=set)
    arrived: set[str] = field(default_factory=set)  # observations that came, went or changed
    before: dict[str, Fact | None] = field(default_factory=dict)  # of each changed fact
    after: dict[str, Fact] = field(default_factory=dict)
    notes: set[str] = field(default_factory=set)
    everything: bool = False  # something that all files depend on


class Projection:
    def __init__(self, index: Index, encode: Encode) -> None:
        self.index, self._encode = index, encode
        self.repo_settings, self._change = index.repo_settings, Uncommitted()
        self._mentions = {mention.key: mention for mention in index.mentions()}
        self.people = People(self._mentions.values())
        self._latest_others: list[Observation] = []  # about others, and said after all that `people` has heard of
        self._by_word: dict[str, set[str]] | None = None  # facts; made when it is first needed
        self._unfolded: set[str] = set()
        self._workstreams: set[str] = set()  # whose observations changed
        self._others_changed = False
        self._first_changed = date.max  # requests to forget from that day on may take in something else now

    def facts_naming(self, name: str) -> set[str]:
        """The ids of all facts that hold the name, and of some that do not."""
        if self._by_word is None:
            self._by_word = defaultdict(set)
            for fact_id, text in self.index.fact_wordings():
                self._list(fact_id, text)
        return min((self._by_word[word] for word in words(name)), key=len, default=set())

    def _list(self, fact_id: str, text: str) -> None:
        if self._by_word is not None:
            for word in words(text):
                self._by_word[word].add(fact_id)

    def take_change(self) -> Uncommitted:
        change, self._change = self._change, Uncommitted()
        return change

    def configure(self, repo_settings: RepoSettings) -> None:
        if repo_settings != self.repo_settings:
            self.index.repo_settings = self.repo_settings = repo_settings
            self._change.everything = True
            self._unfolded.update(self.index.observation_ids())

    def put_day(
        self, day: date, observations: Sequence[Observation], verdicts: Iterable[Verdict], digests: Sequence[Digest]
    ) -> None:
        index, known = self.index, {o.id: o for o in self.index.observations_on(day)}
        fresh = [o for o in observations if known.get(o.id) != o]
        changed = {o.id for o in fresh} | (known.keys() - {o.id for o in observations})
        moved = [*fresh, *(o for o in known.values() if o.id in changed)]
        if others := [o for o in moved if o.subject != USER]:
            in_order = [o for o in observations if o.subject != USER]
            appended = in_order[-len(others) :] == others and not index.tells_of_others_after(day)
            self._others_changed |= not appended or bool(self._latest_others)
            self._latest_others = others
        self._workstreams.update(slug(o.workstream) for o in moved if o.workstream)
        self._unfolded |= index.linked(changed)
        self._change.arrived |= changed
        self._change.days.add(day)
        self._first_changed = min(self._first_changed, day)
        index.put_day(day, observations, {o.id: self._encode(o.amended or o.text) for o in fresh}, digests)

        stored, wanted = _by_later(index.verdicts(o.id for o in observations)), _by_later(verdicts)
        for o in observations:
            if (links := list(o.targets) or wanted[o.id]) != stored[o.id]:
                index.put_links(o.id, links)
                self._unfolded |= {o.id, *(earlier for earlier, _ in stored[o.id])}

    def rewind(self, day: date) -> None:
        """To memory as it stood at the end of that day. A request to forget that was withdrawn stays so."""
        days = self.index.days(after=day)
        requests = set(self.index.observation_ids("forget") if days else ())
        for later in days:
            withdrawals = [o for o in self.index.observations_on(later) if requests.intersection(dict(o.targets))]
            self.put_day(later, withdrawals, [], [])
        self._unfolded.update(self.index.stopped_after(day))
        self.index.clock = min(day, self.index.clock)

    def fold(self, clock: date) -> None:
        """Who is who, workstreams, kept findings and what is hidden also bear on facts that no verdict links."""
        index, seeds, self._unfolded = self.index, self._unfolded, set()
        index.clock = clock = max(clock, index.clock)
        hidden, keeping = index.hidden(), index.keeping()
        if self._update_requests():
            seeds.update(index.observation_ids())
        self._refold([*seeds, *index.expiring(clock), *self._meet(), *self._update_workstreams()])
        if index.keeping() != keeping:
            self._refold(index.observation_ids("finding"))
        if index.hidden() != hidden:
            self._workstreams.update(slug(o.workstream) for o in index.observations() if o.workstream)
            self._update_workstreams()
            self._refold(index.observation_ids())
            self._change.everything = True

    def _update_requests(self) -> bool:
        """Tells whether they differ now."""
        index, first, self._first_changed = self.index, self._first_changed, date.max
        before, asking = index.forget_requests, index.standing_requests()
        known = {request.id: request for request in before if request.time.date() < first}
        if stale := [o for o in asking if o.id not in known]:
            observations = [o for o in index.observations() if o.day <= stale[-1].day]
            verdicts = index.verdicts(o.id for o in observations)
            known |= {o.id: forget_request(o, observations, verdicts) for o in stale}
        if (after := tuple(known[o.id] for o in asking)) == before:
            return False
        index.forget_requests, self._others_changed = after, True
        return True

    def _meet(self) -> list[str]:
        """Learns who is who. Returns the observations that may now be about somebody else."""
        changed, latest = self._others_changed, mentions_in(self._latest_others)
        hidden = self.index.hidden().requested if latest else ()
        changed |= any(o.id in hidden for o in self._latest_others)
        changed |= any(not set(m.aliases) <= set(self._mentions.get(m.key, m).aliases) for m in latest)
        self._others_changed, self._latest_others = False, []
        if not changed:  # the usual case, which costs no more when memory knows many people
            new = {mention.key: mention for mention in latest if mention.key not in self._mentions}
            self._mentions |= new
            reached = self.index.ids_about(self.people.extend(new.values())) if new else []
            self._change.notes.update(
                e.note for o in self.index.observations(reached) if o.id not in hidden and (e := self.people.of(o))
            )
            return reached
        if (found := self.index.mentions()) == list(self._mentions.values()):
            return []
        before, self.people = {e.note: e for e in self.people.entities}, People(found)
        self._mentions = {mention.key: mention for mention in found}
        self._change.notes |= {entity.note for entity in self.people.entities if entity != before.get(entity.note)}
        return self.index.ids_about_others()

    def _update_workstreams(self) -> list[str]:
        """Returns the observations of those that opened, closed or were renamed."""
        index, slugs, self._workstreams = self.index, self._workstreams, set()
        before = {w.slug: (w.name, w.closed) for w in index.workstreams(slugs).values()}
        for name in slugs:
            index.update_workstream(name)
        found = index.workstreams(slugs).values()
        self._change.notes.update(map(workstream_note, found))
        after = {w.slug: (w.name, w.closed) for w in found}
        return [name for key in slugs if before.get(key) != after.get(key) for name in index.ids_in_workstream(key)]

    def _refold(self, seeds: Sequence[str]) -> None:
        if not seeds:
            return
        index, change, reach = self.index, self._change, self.index.linked(set(seeds))
        before, was_at = {fact.id: fact for fact in index.facts(reach)}, index.placements(reach)
        folded = fold_facts(index, index.observations(reach), self.people, index.clock, self._bucket_of)
        index.mark(reach, {name: fact.id for fact in folded.facts for name in fact.observations}, folded.withheld)
        for fact in folded.facts:
            old, placement = before.pop(fact.id, None), folded.placements[fact.id]
            if fact != old or placement != was_at[fact.id]:
                index.put_fact(fact, placement)
                self._list(fact.id, f"{fact.subject} {fact.text}")
                change.before.setdefault(fact.id, old)
                change.after[fact.id] = fact
                change.notes |= placement.notes | was_at.get(fact.id, placement).notes
        for name, old in before.items():
            index.drop_fact(name)
            change.before.setdefault(name, old)
            change.after.pop(name, None)
            change.notes |= was_at[name].notes

    def _bucket_of(self, fact: Fact) -> str | None:
        """A fact that names, or is close to, a part of a bucket's description is filed in that bucket."""
        if not self.repo_settings.buckets or (fact.kind == "procedure" and fact.topic == FINDINGS):
            return None
        own, scores = stack(self.index.vectors([fact.id]).values())[0], []
        for key, description in self.repo_settings.buckets.items():
            parts = [key, description, *filter(str.strip, re.split(r"[,;:]| and ", description))]
            scores.append((UNIT * mentions(fact.text, parts) + (stack(map(self._encode, parts)) @ own).max(), key))
        score, key = max(scores)
        return key if score >= MIN_BUCKET_SCORE else None


def _by_later(verdicts: Iterable[Verdict]) -> dict[str, list[Link]]:
    links = defaultdict(list)
    for verdict in verdicts:
        links[verdict.later].append((verdict.earlier, verdict.relation))
    return links
