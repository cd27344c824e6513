"""Reads a query: its terms and their weights, the people and the days that it names, and what it asks for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import log

import numpy as np

from nightfold.encoder import Encoder
from nightfold.language.phrases import plain
from nightfold.language.sentences import sentences
from nightfold.language.stems import stem
from nightfold.language.vocabulary import CHATTER, RELATIONS
from nightfold.model import USER
from nightfold.query.search.cache import SearchIndex
from nightfold.query.search.periods import DaySpan, find_periods
from nightfold.query.search.postings import Postings
from nightfold.query.search.relatives import kin_words
from nightfold.query.search.terms import LISTS, Flags, Floats, lengths, terms, unit, vectors
from nightfold.query.search.transcript import Transcript

MAX_TERMS = 16
RARE_VECTOR_LENGTH = 16  # that of a rare word's vector, assumed for terms that have none
TYPO_STRENGTH = 0.8
RELATION_STRENGTH = 0.9  # of a person's name in the place of their relation, or of another word for that relation

_FRAMING, _RECOUNTING = frozenset(LISTS["framing"].split()), frozenset(LISTS["recounting"].split())
_CUES = {name: re.compile(rf"\b(?:{'|'.join(cues)})\b", re.IGNORECASE) for name, cues in LISTS["cues"].items()}
_PHRASED = {word: name for name, kinship in RELATIONS.items() for word in kinship.words if " " in word}
_PHRASE = re.compile(rf"\b(?:{'|'.join(_PHRASED)})\b", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Query:
    question: str  # with typos mended, and a name after each relation that memory knows: "my sister Ana"
    without_speakers: str  # with typos mended. A speaker's name would make all facts about them seem alike.
    terms: list[str]
    wordings: list[dict[str, float]]  # for each term, the words that stand for it and how well
    weights: Floats  # they sum to 1
    precision: float  # up to 1: how surely its terms, if all are found, single out one message
    meanings: Floats  # unit vectors
    speakers: Flags  # by speaker: whether the query asks about them
    names_speaker: bool
    subjects: list[str]  # of the facts that it asks about
    linking_facts: list[int]  # those that tell who is meant
    periods: list[DaySpan]
    request: bool  # it asks for something to be done or chosen, rather than recalled
    about_user: bool  # it is in the first person
    about_now: bool  # it asks how things stand, rather than what happened
    asks_when: bool
    asks_name: bool
    asks_assistant: bool  # it asks what the assistant said

    def excerpt(self, text: str, limit: int) -> str:
        """Of a long text, the part that holds most of the query: its opening if that will do, or from a match on."""
        if len(text) <= limit:
            return text
        bounds = _piece_bounds(text, limit // 2)
        wanted = [set(map(stem, wording)) for wording in self.wordings]
        pieces = (set(map(stem, terms(text[start:end]))) for start, end in pairwise(bounds))
        held = [[False] * len(wanted), *([not said.isdisjoint(stems) for stems in wanted] for said in pieces)]
        so_far, ends = np.cumsum(held, axis=0), np.searchsorted(bounds, np.add(bounds[:-1], limit), "right") - 1
        coverage = (so_far[ends] > so_far[:-1]) @ self.weights
        start = 0 if coverage[0] == coverage.max() else bounds[np.flatnonzero(coverage == coverage.max())[-1]]
        return f"{'…' if start else ''}{text[start : start + limit]}{'…' if start + limit < len(text) else ''}"


def _piece_bounds(text: str, longest: int) -> list[int]:
    """From 0 to its length: where its sentences start, and where the long ones are cut."""
    starts, end = {0}, 0
    for sentence in sentences(text):
        start = text.index(sentence, end)
        end = start + len(sentence)
        starts.update(range(start, end, longest))
    return [*sorted(starts), len(text)]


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

    referents = search_index.relatives.referents(text)
    spellings = {term: _spellings(term, indexes, search_index.encoder) for term in about}
    wordings = [
        dict.fromkeys(spellings[term], TYPO_STRENGTH)
        | dict.fromkeys([*kin_words(term), *referents.names.get(term, [])], RELATION_STRENGTH)
        | {term: 1.0}
        for term in about
    ]
    # The models are shown memory's own word where the query has a typo, or another word for a relation.
    known = {
        term: [w for w in wording if any(index.frequency(w) for index in indexes)]
        for term, wording in zip(about, wordings, strict=True)
    }
    mended = {
        t: words[0]
        for t, words in known.items()
        if words and t not in words and words[0] not in referents.names.get(t, ())
    }
    changes = mended | dict.fromkeys(names if about != said else (), "")

    def spelt_out(word: str) -> str:
        term = plain(word)
        return " ".join([mended.get(term, word), *(name for name in referents.names.get(term, []) if name not in said)])

    counts = np.array([max(index.frequency(word) for index in indexes for word in wording) for wording in wordings])
    size, found = max(index.size for index in indexes) + 12, vectors(about)  # as if a tiny memory were a little larger
    rarity = np.log(size / (counts + 2)).clip(0.1)
    weights = (rarity * np.where(lengths(found) > 0, lengths(found), RARE_VECTOR_LENGTH) ** 0.35).astype(np.float32)
    kept = np.sort(np.argsort(-weights, kind="stable")[:MAX_TERMS])
    return Query(
        question=re.sub(r"\w+", lambda word: spelt_out(word[0]), text),
        without_speakers=re.sub(r"\w+", lambda word: changes.get(plain(word[0]), word[0]), text),
        terms=[about[n] for n in kept],
        wordings=[wordings[n] for n in kept],
        weights=weights[kept] / weights[kept].sum(),
        precision=min(1, float(rarity.sum() + bool(names) + 2 * bool(periods)) / (1.2 * log(size))),
        meanings=unit(found[kept]),
        speakers=speakers,
        names_speaker=bool(names),
        subjects=referents.subjects or ([USER] if (speakers & (transcript.roles == "user")).any() else []),
        linking_facts=referents.linking_facts,
        periods=periods,
        request=request,
        about_user=bool(_CUES["mine"].search(text)),
        about_now=not (recalls or request or periods or names),
        asks_when=bool(_CUES["when"].search(text)),
        asks_name=bool(_CUES["which"].search(text)),
        asks_assistant=bool(_CUES["yours"].search(text)),
    )


def _spellings(term: str, indexes: Sequence[Postings], encoder: Encoder) -> list[str]:
    """A word that memory or the encoder's vocabulary knows is no typo: "shoe" must not find "show"."""
    known = any(index.frequency(term) for index in indexes) or encoder.tokenizer.token_to_id(term) is not None
    return (
        [] if known or len(term) < 4 or not term.isalpha() else [w for index in indexes for w in index.spelt_like(term)]
    )


def _speakers(text: str, said: list[str], transcript: Transcript) -> tuple[Flags, set[str]]:
    """Whose messages are asked for, and the words that say no more than that."""
    named = [term for term in said if term in transcript.speakers_called]
    speakers = np.zeros(len(transcript.roles), bool)
    if named:
        speakers[transcript.speakers_called[named[0]]] = True
    elif _CUES["mine"].search(text):
        speakers = transcript.roles == "user"
    # A sender called "Delivery" must not take that word out of queries: a name is on more messages than it is in.
    frequency = transcript.corpus.postings.frequency
    return speakers, {
        term for term in named if transcript.message_counts[transcript.speakers_called[term]].sum() > frequency(term)
    }
