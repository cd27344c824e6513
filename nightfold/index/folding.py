"""Folds some of an index's observations into facts, each with its place. Writers and readers both go through this."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date

from nightfold.model import Fact, Observation
from nightfold.notes.layout import Placement, note_of, workstream_note
from nightfold.notes.profile import place_in_profile
from nightfold.reconcile.fold import Withheld, fold
from nightfold.reconcile.people import People, slug
from nightfold.storage.index import Index


@dataclass(frozen=True)
class PlacedFacts:
    facts: list[Fact]  # in the order they were first said
    placements: dict[str, Placement]
    withheld: dict[str, Withheld]  # by observation


def fold_facts(
    index: Index,
    observations: Sequence[Observation],
    people: People,
    today: date,
    bucket_of: Callable[[Fact], str | None] | None = None,
) -> PlacedFacts:
    """Without `bucket_of`, a fact stays in the bucket that the index has it in."""
    known = {o.id: o for o in observations}
    folded = fold(observations, index.verdicts(known), people, today, index.keeping(), index.hidden().requested)
    workstreams = index.workstreams({slug(fact.workstream) for fact in folded.facts if fact.workstream})
    stored, stored_at = {fact.id: fact for fact in index.facts(known)}, index.placements(known)
    facts, placements = [], {}
    for fact in folded.facts:
        old, entity = stored.get(fact.id), people.of(known[fact.id])
        workstream = workstreams.get(slug(fact.workstream)) if fact.workstream else None
        fact = fact if workstream else replace(fact, workstream=None)
        fact = replace(fact, bucket=bucket_of(fact) if bucket_of else old.bucket if old else None)
        note = note_of(fact, entity, workstream)
        facts.append(replace(fact, path=old.path if old and stored_at[fact.id].note == note else f"{note}.md"))
        others = entity.note if entity else None, workstream_note(workstream) if workstream else None
        placements[fact.id] = Placement(note, *others, *place_in_profile(fact, entity))
    return PlacedFacts(facts, placements, folded.withheld)
