"""Reads a query: its terms and their weights, the people and the days that it names, and what it asks for."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from math import log

import numpy as np
from numpy.typing import NDArray

from nightfold.dates import MONTH, find_days
from nightfold.model import USER
from nightfold.people import Entity, People, canonical
from nightfold.phrases import words
from nightfold.search.holdings import Holdings
from nightfold.search.postings import MISSPELT
from nightfold.search.shelf import Shelf
from nightfold.search.terms import LISTS, Floats, lengths, stem, terms, unit, vectors
from nightfold.search.transcript import Transcript
from nightfold.vocabulary import RELATIONS

MOST_TERMS = 16
STANDS_FOR = 0.9  # the strength of a name for a relation, or of one word for it for another

_FRAMING, _RECOUNTING = frozenset(LISTS["framing"].split()), frozenset(LISTS["recounting"].split())
_MONTH = re.compile(rf"\b{MONTH}\b", re.IGNORECASE)
# A statement dates things with "in"; a query may say "as of June 2024", "June 2024 trip" or just "2024".
_BARE_MONTH = re.compile(
    rf"(?<!\d )(?<!\d\w\w )(?<!\d\w\w of )\b(?:in |during )?({MONTH}),? (?=(?:19|20)\d\d\b)", re.IGNORECASE
)
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_WHEN = re.compile(r"\b(?:^when|how long|(?:which|what) (?:year|month|week|day|date))\b", re.IGNORECASE)
_WHICH = re.compile(
    r"\b(?:^where|^which|^who|names?|called|cit(?:y|ies)|countr(?:y|ies)|states?|places?|titles?)\b", re.IGNORECASE
)
_KIND_OF = re.compile(r"\b(?:kind|type|sort)s? of\b", re.IGNORECASE)
_POSSESSED = re.compile(r"(\w+)['’]s (?=(\w+))")
_MINE = frozenset(("i", "my", "me", "mine"))
_TIES = {"partner": ("married", "dating", "engaged")}


@dataclass(frozen=True)
class Query:
    terms: list[str]
    wordings: list[dict[str, float]]  # for each term, the words that stand for it and how well
    weights: Floats  # they sum to 1
    precision: float  # up to 1: how surely its terms, if all are found, single out one message
    meanings: Floats  # unit vectors
    speakers: NDArray[np.bool_]  # by speaker: whether the query asks about them
    named: bool  # it names one of the speakers
    subjects: list[str]  # of the facts that it asks about
    bridges: list[int]  # facts that tell who is meant
    periods: list[tuple[int, int]]  # first and last days, as ordinals
    when: bool
    which: bool  # it asks for a name


    def excerpt(self, text: str, limit: int) -> str:
        """Of a long text, the part that holds most of the query."""
        if len(text) <= limit:
            return text
        wanted = [set(map(stem, wording)) for wording in self.wordings]

        def worth(start: int) -> float:
            said = set(map(stem, terms(text[start : start + limit * 3 // 4])))
            return float(self.weights[[not said.isdisjoint(stems) for stems in wanted]].sum())

        start = max(range(0, len(text), limit // 2), key=worth)
        return "…" * (start > 0) + text[start : start + limit] + "…" * (start + limit < len(text))


def parse(text: str, holdings: Holdings) -> Query:
    view, transcript, shelf = holdings.view, holdings.transcript, holdings.shelf
    indexes = transcript.corpus.postings, shelf.postings

    def frequency(term: str) -> int:
        return max(postings.frequency(term) for postings in indexes)

    periods, undated = _periods(text, view.as_of or view.today, transcript.last_day)
    said = list(dict.fromkeys(terms(_KIND_OF.sub("", text))))
    spellings = {term: [] if frequency(term) else [w for p in indexes for w in p.spelt_like(term)] for term in said}
    speakers, names = _speakers(text, said, transcript)
    # "2024" in "my 2024 tax return" is a word as well as a date.
    dating = set(said) - set(terms(undated))
    about = [term for term in said if term not in _FRAMING and term not in names and term not in dating]
    if periods and _RECOUNTING.issuperset(about):
        about = []
    elif about:
        about += [
            term
            for term in said
            if term in dating and _YEAR.fullmatch(term) and frequency(term) and _is_label(term, text)
        ]
    else:
        about = said

    wordings = {term: dict.fromkeys(spellings[term], MISSPELT) | {term: 1.0} for term in about}
    meant, bridges = _relatives(text, view.people, shelf)
    for term, wording in wordings.items():
        kinship = RELATIONS.get(canonical(term))
        others = [word for word in (kinship.words if kinship else ()) if " " not in word]
        others += [word for entity in meant.get(term, []) for word in terms(entity.names[0])[:1]]
        wording |= {word: STANDS_FOR for word in others if word not in wording}

    found = vectors(about)
    counts = np.array([max(map(frequency, wordings[term])) for term in about])
    telling = np.where(lengths(found) > 0, lengths(found), 16) ** 0.35
    size = max(postings.size for postings in indexes) + 12
    rarity = np.log(size / (counts + 2)).clip(0.1)
    weights = (rarity * telling).astype(np.float32)
    kept = np.sort(np.argsort(-weights, kind="stable")[:MOST_TERMS])
    owners = {owner.lower() for owner, owned in _POSSESSED.findall(text) if owned.lower() in meant}
    subjects = [entity.name for term, entities in meant.items() if term not in owners for entity in entities]
    return Query(
        terms=[about[n] for n in kept],
        wordings=[wordings[about[n]] for n in kept],
        weights=weights[kept] / weights[kept].sum(),
        precision=min(1, float(rarity.sum() + bool(names) + 2 * bool(periods)) / (1.2 * log(size))),
        meanings=unit(found[kept]),
        speakers=speakers,
        named=bool(names),
        subjects=subjects or [USER] * bool((speakers & (transcript.roles == "user")).any()),
        bridges=bridges,
        periods=periods,
        when=bool(_WHEN.search(text)),
        which=bool(_WHICH.search(text)),
    )


def _is_label(year: str, text: str) -> bool:
    return bool(re.search(rf"{year} \w", text)) and not re.search(
        rf"\b(?:in|of|{MONTH}|\d+),? {year}", text, re.IGNORECASE
    )


def _periods(text: str, today: date, last_day: int) -> tuple[list[tuple[int, int]], str]:
    """The days that a query names, and the query without them. "In June" is the last June that memory knows."""
    text = _BARE_MONTH.sub(r"in \1 ", re.sub(r",(?=\d{4})", ", ", text))
    if _MONTH.search(text) and 0 < last_day < today.toordinal():
        today = date.fromordinal(last_day)
    periods = []
    for when in reversed(find_days(text, today, future=False)):
        periods.append((when.first.toordinal(), when.last.toordinal()))
        text = f"{text[: when.span[0]]} {text[when.span[1] :]}"
    years = [(date(int(y), 1, 1).toordinal(), date(int(y), 12, 31).toordinal()) for y in _YEAR.findall(text)]
    return (periods or years)[:4], _YEAR.sub("", text)


def _speakers(text: str, said: list[str], transcript: Transcript) -> tuple[NDArray[np.bool_], set[str]]:
    """Whose messages are asked for, and the words that say no more than that."""
    named = [term for term in said if term in transcript.called]
    speakers = np.zeros(len(transcript.roles), bool)
    if named:
        speakers[transcript.called[named[0]]] = True
    elif not _MINE.isdisjoint(words(text)):
        speakers = transcript.roles == "user"
    # A sender called "Delivery" must not take that word out of queries: a name is one who speaks more than is spoken of.
    frequency = transcript.corpus.postings.frequency
    return speakers, {term for term in named if transcript.spoken[transcript.called[term]].sum() > frequency(term)}


def _relatives(text: str, people: People, shelf: Shelf) -> tuple[dict[str, list[Entity]], list[int]]:
    """Who each name or relation in the query is, and the facts that say so of "my sister's husband"."""
    owners = {"".join(words(owned)): "".join(words(owner)) for owner, owned in _POSSESSED.findall(text)}
    meant: dict[str, list[Entity]] = {}
    bridges: list[int] = []
    for term in dict.fromkeys(terms(text)) if people.entities else ():
        relation, owner = canonical(term), owners.get(term)
        if owner and relation in RELATIONS:
            chains = {f"{canonical(said)}'s {relation}" for said in [owner, *_known_as(meant.get(owner, []))]}
            tied = dict(_tied(meant.get(owner, []), relation, people, shelf))
            found = [entity for entity in people.entities if not chains.isdisjoint(entity.relations)] or [
                *tied.values()
            ]
            bridges += tied
        else:
            found = [
                entity for entity in people.entities if relation in entity.relations or term in _first_names(entity)
            ]
            if relation in RELATIONS and RELATIONS[relation].one:
                found = sorted(found, key=lambda entity: entity.relations.get(relation, date.min))[-1:]
        if found and not (relation in RELATIONS and RELATIONS[relation].many):
            meant[term] = found
    return meant, bridges


def _first_names(entity: Entity) -> list[str]:
    return [word for name in entity.names if name[:1].isupper() for word in words(name)[:1]]


def _known_as(entities: list[Entity]) -> list[str]:
    return [word for entity in entities for word in [*entity.names, *entity.relations]]


def _tied(owners: list[Entity], relation: str, people: People, shelf: Shelf) -> Iterator[tuple[int, Entity]]:
    """Current facts that name an owner, the relation and one other person, each with that person."""

    def holding(said: Iterable[str]) -> set[int]:
        return {entry for word in said for entry in shelf.postings.holding(word)}

    about_owner = holding([word for said in _known_as(owners) for word in terms(said)[:1]])
    for n in sorted(about_owner & holding(RELATIONS[relation].words + _TIES.get(relation, ()))):
        if n < len(shelf.facts) and shelf.current[n]:
            said = set(words(shelf.facts[n].text))
            others = [
                e for e in people.entities if not e.org and e not in owners and said.intersection(_first_names(e))
            ]
            if len(others) == 1:
                yield n, others[0]
