"""Checks what an engine proposes for an observation, and applies what is left. A model proposes; this decides."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from nightfold.language.phrases import words
from nightfold.language.stems import content_stems
from nightfold.model import PERSON, USER, Link, Observation, Relation, Resolution
from nightfold.reconcile.fold import CLOSING, KINDS
from nightfold.reconcile.people import Entity, as_relation, canonical, is_relation, same_name, slug
from nightfold.reconcile.safety import concerns_safety
from nightfold.reconcile.working_set import WorkingSet
from nightfold.redact import redact

LONGEST_NAME, LONGEST_WORDING = 60, 600


def needs_resolution(o: Observation) -> bool:
    return bool(o.text) and not o.targets and o.kind != "summary"


def resolved(o: Observation, resolution: Resolution | None) -> Observation:
    """The observation as the journal keeps it."""
    if not resolution:
        return o
    if resolution.subject == USER:
        o = replace(o, subject=USER, relation="", nicknames=(), org=False)
    elif resolution.subject:
        called = [o.subject] if o.subject not in (USER, "", resolution.subject, f"{resolution.subject}s") else []
        owner = resolution.subject if o.owner and o.owner in (o.subject, o.relation) and o.owner != USER else o.owner
        o = replace(o, subject=resolution.subject, nicknames=(*o.nicknames, *called), owner=owner)
    return replace(
        o,
        relation=resolution.relation or o.relation,
        org=o.org or resolution.org,
        amended=resolution.amended,
        workstream=resolution.workstream or o.workstream,
        closes=resolution.closes,
        weight="central" if (o.engine, o.weight) == (PERSON, "central") else resolution.weight,
    )


def checked(proposals: Iterable[Resolution], working_set: WorkingSet) -> list[Resolution]:
    """One for each new observation, whatever the engine left out."""
    proposed, earlier = {r.observation: r for r in proposals}, {o.id: o for o in working_set.known}
    kept = []
    for o in working_set.new:
        proposal = proposed.get(o.id) or Resolution(o.id)
        resolution = _with_subject(o, proposal, working_set)
        links = tuple(dict.fromkeys(_links(resolved(o, resolution), proposal.links, earlier, working_set.people)))
        amends = any(relation == "amends" for _, relation in links) and _is_text(proposal.amended, LONGEST_WORDING)
        # What takes a fact's place takes over its workstream and its weight.
        heirs_of = [earlier[name] for name, relation in links if relation in ("repeats", "replaces", "completes")]
        workstream = proposal.workstream if _is_text(proposal.workstream, LONGEST_NAME) else ""
        workstream = workstream or next((other.workstream for other in heirs_of if other.workstream), "")
        central = any(other.weight == "central" and other.kind == o.kind for other in heirs_of)
        resolution = replace(
            resolution,
            links=tuple(link for link in links if amends or link[1] != "amends"),
            amended=proposal.amended if amends else "",
            workstream=next((name for name in working_set.workstreams if slug(name) == slug(workstream)), workstream),
            closes=proposal.closes and bool(workstream) and o.author == "user",
            weight="central" if central else proposal.weight,
        )
        if o.kind == "forget":
            resolution = Resolution(o.id, links, subject=resolution.subject)
        kept.append(resolution)
        earlier[o.id] = resolved(o, resolution)
    return kept


def _is_text(text: str, longest: int) -> bool:
    return bool(words(text)) and len(text) <= longest and text.isprintable() and redact(text) == text


def _called(name: str, people: Iterable[Entity]) -> Entity | None:
    return next((entity for entity in people if any(same_name(name, known) for known in entity.names)), None)


def _with_subject(o: Observation, proposal: Resolution, working_set: WorkingSet) -> Resolution:
    """A name must be one that memory knows or that was said. Nobody else's words become the user's."""
    name, unchanged = proposal.subject, Resolution(o.id)
    if not name or o.kind == "procedure" or (name == USER and o.author != "user"):
        return unchanged
    if name == USER:
        return Resolution(o.id, subject=USER)
    said = " ".join(f"{m.speaker} {m.text}" for new in working_set.new for m in working_set.exchanges.get(new.id, ()))
    entity = _called(name, working_set.people)
    if not _is_text(name, LONGEST_NAME) or not (entity or set(words(name)) <= set(words(said))):
        return unchanged
    if is_relation(name) and not entity:
        return unchanged
    relation = (
        as_relation(proposal.relation) if _is_text(proposal.relation, LONGEST_NAME) and o.author == "user" else ""
    )
    return Resolution(o.id, subject=name, relation=relation, org=bool(entity and entity.org))


def _same_subject(one: Observation, other: Observation, people: Iterable[Entity]) -> bool:
    if USER in (one.subject, other.subject):
        return one.subject == other.subject
    if not (one.subject and other.subject):
        entity = _called(one.subject or other.subject, people)
        known = {canonical((other if one.subject else one).relation)}
        return canonical(one.relation) == canonical(other.relation) or bool(entity and known & entity.relations.keys())
    entity = _called(one.subject, people)
    return same_name(one.subject, other.subject) or bool(entity and _called(other.subject, [entity]))


def _links(
    o: Observation, proposed: Iterable[Link], earlier: Mapping[str, Observation], people: Iterable[Entity]
) -> Iterator[Link]:
    for name, relation in proposed:
        if not (target := earlier.get(name)) or target.kind == "forget" or relation in ("strikes", "rewords"):
            continue
        if o.kind == "forget":
            yield name, "ends"
        elif allowed := _allowed(o, target, relation, _same_subject(o, target, people)):
            yield name, allowed


def _allowed(o: Observation, target: Observation, relation: Relation, same_subject: bool) -> Relation | None:
    """The relation as far as the evidence bears it out."""
    in_hand = target.kind == "task" or bool(target.expires)
    if relation == "amends":
        return relation
    if relation == "completes" and not in_hand:
        relation = "ends"  # a wish that came true
    if target.project != o.project and (o.project and (target.project or target.kind == "procedure")):
        return None  # a rule in one repo says nothing of another's, or of those that hold everywhere
    if o.author != "user" and not (in_hand or (same_subject and target.subject != USER)):
        return None  # only the user changes what lasts about them, or about a third person
    if o.kind not in KINDS and relation != "completes" and not (relation == "repeats" and target.kind == "task"):
        return None  # the assistant's work and findings only finish things
    if relation == "repeats":
        differs = (o.stance and target.stance and o.stance != target.stance) or o.retracts != target.retracts
        return None if differs or not (same_subject or target.kind == "task") else relation
    if relation == "completes":
        return relation
    if relation in CLOSING and concerns_safety(target):
        names_it = content_stems(target.about) & content_stems(f"{o.text} {o.about}")
        return relation if same_subject and relation != "outdates" and names_it else "doubts"
    if relation in ("replaces", "ends") and not same_subject and target.kind != "task":
        return "outdates"
    # To the fold, a task that is ended by anything but a retraction is done.
    return "outdates" if relation == "ends" and in_hand and not o.retracts else relation
