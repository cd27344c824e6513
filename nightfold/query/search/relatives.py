"""Works out whom a query means by a name, a relation, or a chain such as "my sister's husband"."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from nightfold.language.phrases import words
from nightfold.language.stems import stem
from nightfold.language.vocabulary import RELATIONS
from nightfold.query.search.fact_index import FactIndex
from nightfold.query.search.terms import LISTS, terms
from nightfold.reconcile.people import Entity, People, canonical

_POSSESSED = re.compile(r"(\w+)['’]s (?=(\w+))")
_GROUPS: dict[str, list[str]] = {stem(word): relations for word, relations in LISTS["groups"].items()}
_LINKING_WORDS = {"partner": ("married", "dating", "engaged")}


@dataclass
class Referents:
    names: dict[str, list[str]] = field(default_factory=dict)  # the first names that each term stands for
    subjects: list[str] = field(default_factory=list)  # those asked about: the husband, and not the sister
    linking_facts: list[int] = field(default_factory=list)  # those that lead from the sister to the husband


class Relatives:
    def __init__(self, people: People, fact_index: FactIndex) -> None:
        self._fact_index = fact_index
        self._called: dict[str, list[Entity]] = defaultdict(list)
        self._related: dict[str, list[Entity]] = defaultdict(list)
        for entity in people.named:
            for first in dict.fromkeys(word for name in entity.names for word in terms(name)[:1]):
                self._called[first].append(entity)
        self._described = {name: f"my {e.said[-1]} {e.name}" for e in people.named if e.said for name in e.names}
        for entity in people.entities:
            for relation in entity.relations:
                self._related[relation].append(entity)

    def described(self, name: str) -> str | None:
        """As in "my sister Ana". None for somebody whose relation is unknown."""
        return self._described.get(name)

    def referents(self, text: str) -> Referents:
        owners = {"".join(words(owned)): "".join(words(owner)) for owner, owned in _POSSESSED.findall(text)}
        found, asked = Referents(), dict[str, list[Entity]]()
        for term in terms(text) if self._called or self._related else ():
            relation, owner = canonical(term), owners.get(term)
            kinship = RELATIONS.get(relation)
            if owner and kinship:
                known = asked.pop(owner, [])
                chains = dict.fromkeys(f"{canonical(word)}'s {relation}" for word in [owner, *_known_as(known)])
                linked = dict(self._linked(known, relation))
                entities = [entity for chain in chains for entity in self._related.get(chain, [])] or [*linked.values()]
                found.linking_facts += linked
            elif kinship and kinship.many:
                entities = []
            elif kinship and kinship.one:
                entities = sorted(self._related.get(relation, []), key=lambda entity: entity.relations[relation])[-1:]
            else:
                entities = [entity for name in _relations(term) for entity in self._related.get(name, [])]
                entities = entities or self._called.get(term, [])
            asked[term] = entities
            found.names[term] = [word for entity in entities for word in terms(entity.name)[:1]]
            if owner and kinship and entities:
                found.names[owner] = found.names[term]  # the two words together are one name
        found.subjects = [entity.name for entities in asked.values() for entity in entities]
        return found

    def _linked(self, owners: list[Entity], relation: str) -> Iterator[tuple[int, Entity]]:
        """Current facts that name an owner, the relation and one other person, each with that person."""
        fact_index = self._fact_index

        def holding(said: Iterable[str]) -> set[int]:
            return {entry for word in said for entry in fact_index.postings.holding(word)}

        of_owner = holding(word for said in _known_as(owners) for word in terms(said)[:1])
        for n in sorted(of_owner & holding(RELATIONS[relation].words + _LINKING_WORDS.get(relation, ()))):
            if n < len(fact_index.facts) and fact_index.current[n]:
                named = (entity for term in terms(fact_index.facts[n].text) for entity in self._called.get(term, []))
                others = {entity.slug: entity for entity in named if not entity.org and entity not in owners}
                if len(others) == 1:
                    yield n, others.popitem()[1]


def _relations(term: str) -> list[str]:
    return _GROUPS.get(stem(term)) or [canonical(term)]


def kin_words(term: str) -> list[str]:
    """The single words for the relations that a term names."""
    return [word for name in _relations(term) if name in RELATIONS for word in RELATIONS[name].words if " " not in word]


def _known_as(entities: list[Entity]) -> list[str]:
    return [word for entity in entities for word in [*entity.names, *entity.relations]]
