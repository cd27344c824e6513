"""Reads a query: its terms and their weights, the people and the days that it names, and what it asks for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import log

import numpy as np
from numpy.typing import NDArray

from nightfold.encoder import Encoder
from nightfold.language.phrases import plain
from nightfold.language.stems import stem
from nightfold.language.vocabulary import CHATTER, RELATIONS
from nightfold.model import USER
from nightfold.query.search.cache import SearchIndex
from nightfold.query.search.periods import Period, find_periods
from nightfold.query.search.postings import Postings
from nightfold.query.search.relatives import kin_words
from nightfold.query.search.terms import LISTS, Floats, lengths, terms, unit, vectors
from nightfold.query.search.transcript import Transcript

MOST_TERMS = 16
TELLING = 16  # the length of a rare word's vector, for terms that have none
MISSPELT = 0.8
STANDS_FOR = 0.9  # the strength of a name for a relation, or of one word for it for another

_FRAMING, _RECOUNTING = frozenset(LISTS["framing"].split()), frozenset(LISTS["recounting"].split())
_CUES = {name: re.compile(rf"\b(?:{'|'.join(cues)})\b", re.IGNORECASE) for name, cues in LISTS["cues"].items()}
_PHRASED = {word: name for name, kinship in RELATIONS.items() for word in kinship.words if " " in word}
_PHRASE = re.compile(rf"\b(?:{'|'.join(_PHRASED)})\b", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Query:
    gist: str  # with typos mended, and without speakers' names, which make all facts about them seem alike
    terms: list[str]
    wordings: list[dict[str, float]]  # for each term, the words that stand for it and how well
    weights: Floats  # they sum to 1
    precision: float  # up to 1: how surely its terms, if all are found, single out one message
    meanings: Floats  # unit vectors
    speakers: NDArray[np.bool_]  # by speaker: whether the query asks about them
    named: bool  # it names one of the speakers
    subjects: list[str]  # of the facts that it asks about
    bridges: list[int]  # facts that tell who is meant
    periods: list[Period]
    request: bool  # it asks for something to be done or chosen, rather than recalled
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


def parse(text: str, search_index: SearchIndex, *, request: bool = False) -> Query:
    """`request` takes the text for one however it is worded, unless it is only small talk."""
    view, transcript = search_index.view, search_index.transcript
    indexes = transcript.corpus.postings, search_index.fact_index.postings
    text = _PHRASE.sub(lambda phrase: _PHRASED[phrase[0].lower()], text)
    recalls = bool(_CUES["recall"].search(text))
    periods, undated = find_periods(text, view.as_of or view.today, transcript.last_day, past=recalls)
    said = list(dict.fromkeys(terms(text)))
    speakers, names = _speakers(text, said, transcript)
    about = [t for t in dict.fromkeys(terms(_CUES["kind_of"].sub("", undated))) if t not in _FRAMING and t not in names]
    about = [] if periods and _RECOUNTING.issuperset(about) else about or said
    request = request or (bool(_CUES["request"].search(text)) and not recalls and not names)
    request = request and not CHATTER.issuperset(about)
    if request and not recalls:
        periods = []  # "Book a table for Friday" has nothing to do with what was said on a Friday

    meant = search_index.relatives.meant(text)
    spellings = {term: _spellings(term, indexes, search_index.encoder) for term in about}
    wordings = [
        dict.fromkeys(spellings[term], MISSPELT)
        | dict.fromkeys([*kin_words(term), *meant.names.get(term, [])], STANDS_FOR)
        | {term: 1.0}
        for term in about
    ]
    changes = {term: found[0] for term, found in spellings.items() if found} | dict.fromkeys(
        names if about != said else (), ""
    )
    counts = np.array([max(index.frequency(word) for index in indexes for word in wording) for wording in wordings])
    size, found = max(index.size for index in indexes) + 12, vectors(about)  # as if a tiny memory were a little larger
    rarity = np.log(size / (counts + 2)).clip(0.1)
    weights = (rarity * np.where(lengths(found) > 0, lengths(found), TELLING) ** 0.35).astype(np.float32)
    kept = np.sort(np.argsort(-weights, kind="stable")[:MOST_TERMS])
    return Query(
        gist=re.sub(r"\w+", lambda word: changes.get(plain(word[0]), word[0]), text),
        terms=[about[n] for n in kept],
        wordings=[wordings[n] for n in kept],
        weights=weights[kept] / weights[kept].sum(),
        precision=min(1, float(rarity.sum() + bool(names) + 2 * bool(periods)) / (1.2 * log(size))),
        meanings=unit(found[kept]),
        speakers=speakers,
        named=bool(names),
        subjects=meant.subjects or [USER] * bool((speakers & (transcript.roles == "user")).any()),
        bridges=meant.bridges,
        periods=periods,
        request=request,
        when=bool(_CUES["when"].search(text)),
        which=bool(_CUES["which"].search(text)),
    )


def _spellings(term: str, indexes: Sequence[Postings], encoder: Encoder) -> list[str]:
    """A word that memory or the encoder's vocabulary knows is no typo: "shoe" must not find "show"."""
    known = any(index.frequency(term) for index in indexes) or encoder.tokenizer.token_to_id(term) is not None
    return (
        [] if known or len(term) < 4 or not term.isalpha() else [w for index in indexes for w in index.spelt_like(term)]
    )


def _speakers(text: str, said: list[str], transcript: Transcript) -> tuple[NDArray[np.bool_], set[str]]:
    """Whose messages are asked for, and the words that say no more than that."""
    named = [term for term in said if term in transcript.called]
    speakers = np.zeros(len(transcript.roles), bool)
    if named:
        speakers[transcript.called[named[0]]] = True
    elif _CUES["mine"].search(text):
        speakers = transcript.roles == "user"
    # A sender called "Delivery" must not take that word out of queries, so a name speaks more than it is spoken of.
    frequency = transcript.corpus.postings.frequency
    return speakers, {term for term in named if transcript.spoken[transcript.called[term]].sum() > frequency(term)}
