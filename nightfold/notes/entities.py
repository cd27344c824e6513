"""A person's or an organisation's page, which opens with who they are to the user."""

from collections.abc import Sequence

from nightfold.language.stems import content_stems
from nightfold.model import Fact
from nightfold.notes.knowledge import Notes
from nightfold.notes.markdown import escape, link
from nightfold.reconcile.people import Entity, words_for

MOST_OTHER_WORDS = 3  # in a fact that says who somebody is, and little more


def introduces(fact: Fact, entity: Entity, relation: str, spare: int = 0) -> bool:
    """Whether the fact gives the relation, with at most `spare` words besides it and the names."""
    rest = content_stems(fact.text) - content_stems(" ".join(entity.names))
    wordings = filter(None, map(content_stems, words_for(relation)))
    return any(wording <= rest and len(rest - wording) <= spare for wording in wordings)


def relation_of(entity: Entity, facts: Sequence[Fact]) -> str:
    """As the user last put it, with "former" once the fact that said so has ended."""
    if not (relation := entity.relation):
        return ""
    stating = [fact for fact in facts if introduces(fact, entity, relation, MOST_OTHER_WORDS)]
    ended = max((fact.until for fact in stating if fact.until and fact.status == "ended"), default=None)
    over = ended and not any(fact.since >= ended and not fact.until for fact in stating)
    return f"former {relation}" if over and not entity.is_kin else relation


def entity_sections(notes: Notes, note: str, facts: Sequence[Fact], workstreams: Sequence[str]) -> dict[str, list[str]]:
    """Of the note's first page. `workstreams` are the notes of those in which the entity has a part."""
    entity, path = notes.entities[note], f"{note}.md"
    opening = []
    if relation := relation_of(entity, facts):
        opening.append(escape(f"{relation}." if relation[0].isupper() else f"The user's {relation}."))
    if entity.names[1:]:
        opening.append(f"Also called {escape(', '.join(entity.names[1:]))}.")
    if workstreams:
        opening.append(f"Part of {', '.join(link(notes.title(w), f'{w}.md', path) for w in workstreams)}.")
    sections = notes.sections(note, path, facts)
    if opening:
        sections[""] = [" ".join(opening), *([""] if sections[""] else []), *sections[""]]
    return sections
