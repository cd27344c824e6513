"""Works out who is meant: one person may be "my sister", "Ana" and "Ana Reis". Similar spelling never joins two."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import cache, lru_cache
from itertools import count

from msgspec import Struct
from nicknames import NickNamer

from nightfold.language.phrases import plain, words
from nightfold.language.vocabulary import RELATIONS, Kinship
from nightfold.model import USER, Observation

LONGEST_RELATION = 6  # words
_RELATION_OF = {plain(word): name for name, kinship in RELATIONS.items() for word in kinship.words}
_KIN = {name for name, kinship in RELATIONS.items() if kinship.kin} - {"partner"}
_TITLES = frozenset("dr mr mrs ms miss prof professor sir aunt auntie uncle".split())
_FILLERS = frozenset("my our the little big older younger eldest oldest youngest new baby dear".split())


MentionKey = tuple[str, str, bool]  # name, relation, and whether it is an organisation


class Mention(Struct, frozen=True, array_like=True):
    """The first time that a name and a relation were said together. Either may be empty."""

    day: date
    name: str
    relation: str
    org: bool
    aliases: tuple[str, ...] = ()

    @property
    def key(self) -> MentionKey:
        return self.name, self.relation, self.org


@dataclass
class Entity:
    name: str  # the first one heard, so that it and the note's path stay put
    org: bool
    slug: str
    names: list[str] = field(default_factory=list)
    relations: dict[str, date] = field(default_factory=dict)  # each with the day it was first said
    said: list[str] = field(default_factory=list)  # the relations in the user's own words

    @property
    def note(self) -> str:
        return f"entities/{'orgs' if self.org else 'people'}/{self.slug}"

    @property
    def _kinships(self) -> list[Kinship]:
        return [RELATIONS[relation] for relation in self.relations if relation in RELATIONS]

    @property
    def relation(self) -> str:
        """The latest, in the most telling of the user's words for it: "husband" says more than "partner"."""
        latest = canonical(max(reversed(self.said), key=lambda said: not is_broad(canonical(said)), default=""))
        wordings = (said for said in reversed(self.said) if canonical(said) == latest)
        return max(wordings, key=lambda said: said != latest, default="")

    @property
    def is_kin(self) -> bool:
        return any(kinship.kin for kinship in self._kinships) and "partner" not in self.relations

    @property
    def closeness(self) -> int:
        """1 for the household, 2 for others who are central to most people's lives, and 3 for the rest."""
        return min((kinship.closeness for kinship in self._kinships), default=3)

    @property
    def is_household(self) -> bool:
        return self.closeness == 1

    @property
    def is_close(self) -> bool:
        return self.closeness < 3

    @property
    def aliases(self) -> list[str]:
        kindred = (word for key in self.relations if key in RELATIONS for word in RELATIONS[key].words)
        # "wife" and "boyfriend" find each other's note when searching, but neither is written for the other.
        fitting = (word for word in kindred if not _gendered(word) or _gendered(word) in map(_gendered, self.said))
        return list(dict.fromkeys([*self.names[1:], *self.said, *fitting]))


def _gendered(word: str) -> str:
    sets = ("girlfriend gf", "boyfriend bf", "wife missus", "husband hubby", "fiance fiancé", "fiancee fiancée")
    return next((found for found in sets if word.lower() in found.split()), "")


@lru_cache(maxsize=1024)
def slug(text: str) -> str:
    """In lower case and composed: macOS takes two file names that differ only in either for one."""
    folded = unicodedata.normalize("NFC", plain(unicodedata.normalize("NFKC", text)))
    return "-".join(re.findall(r"[^\W_]+", re.sub(r"['’]", "", folded)))[:48].strip("-") or "unnamed"


@lru_cache(maxsize=1024)
def canonical(relation: str) -> str:
    """ "Little sis's hubby" is "sister's partner"."""
    steps = (" ".join(w for w in words(step) if w not in _FILLERS) for step in re.split(r"['’]s\b", relation))
    return "'s ".join(_RELATION_OF.get(step, step) for step in steps if step)


def as_relation(text: str) -> str:
    """In lower case but for its names: "Theo's teacher", "contact at Acme"."""
    first, *rest = text.split()[:LONGEST_RELATION] or [""]
    return " ".join([first if first.endswith(("'s", "’s")) else first.lower(), *rest])


def is_relation(name: str) -> bool:
    return canonical(name) in RELATIONS


def words_for(relation: str) -> list[str]:
    kinship = RELATIONS.get(canonical(relation))
    return [relation, *(kinship.words if kinship else ())]


@cache
def nick_namer() -> NickNamer:
    return NickNamer()


def _parts(name: str) -> list[str]:
    return [word for word in words(name) if word not in _TITLES] or words(name)


def same_name(one: str, other: str) -> bool:
    """Equal, or a first name and a full name that starts with it."""
    short, long = sorted((_parts(one), _parts(other)), key=len)
    return bool(short) and long[: len(short)] == short


def _first_name(name: str) -> str:
    return "".join(_parts(name)[:1])


def _variants(name: str) -> set[str]:
    """The first names that are short for this one's, or that it is short for."""
    first = _first_name(name)
    return nick_namer().nicknames_of(first) | nick_namer().canonicals_of(first)


def is_broad(relation: str) -> bool:
    return relation in RELATIONS and RELATIONS[relation].broad


def _clash(relation: str, entity: Entity) -> bool:
    """A sister is no cousin and no colleague; a colleague may well become a friend or a partner."""
    both = [{relation, held} for held in entity.relations if relation and not (is_broad(relation) or is_broad(held))]
    return bool(both) and all(len(pair) == 2 and pair & _KIN for pair in both)


class People:
    def __init__(self, mentions: Iterable[Mention] = ()) -> None:
        self._known: dict[str, Entity] = {}  # by note, in the order they were first heard of
        self._arrival: dict[int, int] = {}  # by the entity's identity, as in the next two
        self._by_first_name: dict[str, dict[int, Entity]] = defaultdict(dict)
        self._by_relation: dict[str, dict[int, Entity]] = defaultdict(dict)  # of those who have a name
        self._retired: list[Entity] = []  # kept, so that no other entity takes their identity
        self._named: dict[MentionKey, Entity] = {}
        self._mentioned: dict[int, list[MentionKey]] = defaultdict(list)  # the reverse of that
        self._nameless: list[Mention] = []
        self._unnamed: dict[str, Entity] = {}
        self.extend(mentions)

    @property
    def entities(self) -> list[Entity]:
        return list(self._known.values())

    @property
    def named(self) -> list[Entity]:
        return self.entities[: len(self._known) - len(self._unnamed)]

    def extend(self, mentions: Iterable[Mention]) -> set[MentionKey]:
        """With mentions that are new, and later than all before. Returns all those whose entity may differ now."""
        before = dict(self._unnamed)
        self._retired += (self._known.pop(entity.note) for entity in before.values())
        met, relations = [], set[str]()
        for mention in mentions:
            if mention.name:
                met.append(self._meet(mention))
            else:
                self._nameless.append(mention)
                relations.add(canonical(mention.relation))
        self._unnamed = {}
        for mention in self._nameless:
            relation = canonical(mention.relation)
            if not self.holder(relation, mention.day) and relation not in self._unnamed:
                self._unnamed[relation] = self._add(mention.relation or "someone", mention.org)
                self._unnamed[relation].relations[relation] = mention.day
        relations.update(*(entity.relations for entity in met))
        relations.update(relation for relation, entity in before.items() if entity != self._unnamed.get(relation))
        nameless = (m.key for m in self._nameless if canonical(m.relation) in relations)
        return {*nameless, *(key for entity in met for key in self._mentioned[id(entity)])}

    def _add(self, name: str, org: bool) -> Entity:
        candidates = (Entity(name, org, slug(name) if n == 1 else f"{slug(name)}_{n}", [name]) for n in count(1))
        entity = next(candidate for candidate in candidates if candidate.note not in self._known)
        self._known[entity.note], self._arrival[id(entity)] = entity, len(self._arrival)
        return entity

    def _with_first_name(self, first_names: Iterable[str], mention: Mention) -> list[Entity]:
        """Those who could be meant, in the order they were first heard of."""
        found = {key: entity for first in first_names for key, entity in self._by_first_name.get(first, {}).items()}
        relation, ordered = canonical(mention.relation), sorted(found, key=self._arrival.__getitem__)
        return [e for key in ordered if (e := found[key]).org == mention.org and not _clash(relation, e)]

    def _meet(self, mention: Mention) -> Entity:
        name, relation = mention.name, canonical(mention.relation)
        called = [name, *mention.aliases]
        namesakes = self._with_first_name(map(_first_name, called), mention)
        fitting = [e for e in namesakes if any(_answers_to(e, one) for one in called)]
        if not fitting and relation in self._by_relation:
            fitting = [e for e in self._with_first_name(_variants(name), mention) if relation in e.relations]
        fitting.sort(key=lambda e: (not _answers_to(e, name), relation not in e.relations))
        entity = fitting[0] if fitting else None
        entity = self._named[mention.key] = entity or self._add(name, mention.org)
        self._mentioned[id(entity)].append(mention.key)
        for twin in [
            e for e in fitting if e is not entity and _is_called(e, mention.aliases) and _answers_to(entity, name)
        ]:
            self._merge(twin, entity)
        entity.names = list({plain(known): known for known in [name, *mention.aliases, *entity.names][::-1]}.values())
        entity.names.sort(key=lambda known: plain(known) != plain(entity.name))
        if relation:
            entity.relations.setdefault(relation, mention.day)
            entity.said.append(mention.relation)
        for listed in self._listings(entity):
            listed[id(entity)] = entity
        return entity

    def _listings(self, entity: Entity) -> list[dict[int, Entity]]:
        by_name = (self._by_first_name[_first_name(name)] for name in entity.names)
        return [*by_name, *(self._by_relation[relation] for relation in entity.relations)]

    def _merge(self, twin: Entity, entity: Entity) -> None:
        """Two who were known apart turn out to be one."""
        self._retired.append(self._known.pop(twin.note))
        for listed in self._listings(twin):
            listed.pop(id(twin), None)
        self._named |= dict.fromkeys(moved := self._mentioned.pop(id(twin)), entity)
        self._mentioned[id(entity)] += moved
        entity.names, entity.said = [*entity.names, *twin.names], [*twin.said, *entity.said]
        entity.relations = twin.relations | entity.relations

    def holder(self, relation: str, day: date) -> Entity | None:
        """Who "my sister" is on this day, if it can only be one named person."""
        kinship, found = RELATIONS.get(relation), self._by_relation.get(relation)
        if not found or (kinship and kinship.many):
            return None
        if kinship and kinship.one:
            holders = [found[key] for key in sorted(found, key=self._arrival.__getitem__)]
            return max(
                (e for e in holders if e.relations[relation] <= day),
                key=lambda e: e.relations[relation],
                default=holders[0],
            )
        return next(iter(found.values())) if len(found) == 1 else None

    def of(self, observation: Observation) -> Entity | None:
        """None for the user."""
        if observation.subject == USER:
            return None
        if observation.subject:
            return self._named[observation.subject, observation.relation, observation.org]
        relation = canonical(observation.relation)
        return self.holder(relation, observation.day) or self._unnamed[relation]

    def is_unnamed(self, entity: Entity) -> bool:
        return any(entity is other for other in self._unnamed.values())


def _is_called(entity: Entity, names: Iterable[str]) -> bool:
    return any(_parts(name) == _parts(known) for name in names for known in entity.names)


def _answers_to(entity: Entity, name: str) -> bool:
    """ "Ana Lima" is not an Ana who is already known as "Ana Reis"."""
    fullest = max(entity.names, key=lambda known: len(_parts(known)))
    return _is_called(entity, [name]) or same_name(name, fullest)


def mentions_in(observations: Iterable[Observation]) -> list[Mention]:
    first: dict[MentionKey, Mention] = {}
    for o in observations:
        if o.subject != USER:
            known = first.get((o.subject, o.relation, o.org)) or Mention(o.day, o.subject, o.relation, o.org)
            names = tuple(dict.fromkeys([*known.aliases, *o.nicknames]))
            first[o.subject, o.relation, o.org] = Mention(known.day, o.subject, o.relation, o.org, names)
    return list(first.values())
