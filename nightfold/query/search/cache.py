"""All that is searched in one view of a memory, kept for as long as it holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np

from nightfold.encoder import Encoder, load_encoder
from nightfold.model import Message
from nightfold.query.search.corpus import Corpus
from nightfold.query.search.fact_index import FactIndex
from nightfold.query.search.relatives import Relatives
from nightfold.query.search.terms import Numbers, terms
from nightfold.query.search.transcript import Transcript
from nightfold.query.view import View
from nightfold.storage.home import User

MAX_FACT_INDEXES = 4


@dataclass(frozen=True)
class SearchIndex:
    view: View
    encoder: Encoder
    transcript: Transcript
    fact_index: FactIndex
    relatives: Relatives
    excluded: Numbers  # the places of messages that are masked, later than `as_of`, or of another project

    def messages(self, places: Sequence[int]) -> dict[int, Message]:
        """Those that may be shown, by place."""
        found, last = _read(self.view, self.transcript, places), self.view.as_of or date.max
        shown = {n: m for n, m in found.items() if m.day <= last and self.view.in_scope(m.project)}
        return {n: m for n, m in shown.items() if not self.view.hidden.hides(m)}


class _IndexedFacts(NamedTuple):
    version: object
    fact_index: FactIndex
    relatives: Relatives


class SearchCache:
    """Works out again only what a change has touched. An update that is cut short leaves nothing half done in use."""

    def __init__(self, user: User) -> None:
        self._user, self.encoder = user, load_encoder(user.home.settings.encoder)
        self._facts: dict[object, _IndexedFacts] = {}  # by scope, the one used last at the end
        self._latest: SearchIndex | None = None

    def search_index(self, view: View, *, digests: bool = True) -> SearchIndex:
        """Every commit has all digests read again, so a caller that wants only facts does without them."""
        latest, self._latest = self._latest, None
        if latest and latest.view is view:
            transcript, excluded = latest.transcript, latest.excluded
        else:
            transcript = self._transcript(view, latest)
            excluded = _excluded(view, transcript)
        _, fact_index, relatives = self._indexed_facts(view, transcript.corpus, digests)
        self._latest = SearchIndex(view, self.encoder, transcript, fact_index, relatives, excluded)
        return self._latest

    def _transcript(self, view: View, latest: SearchIndex | None) -> Transcript:
        if latest and latest.view.store is view.store and latest.transcript.corpus.revision == view.store.revision:
            corpus = latest.transcript.corpus
            return Transcript(corpus) if corpus.catch_up(view.store) else latest.transcript
        corpus, self._facts = Corpus.load(self._user, view.store), {}
        corpus.catch_up(view.store)
        return Transcript(corpus)

    def _indexed_facts(self, view: View, corpus: Corpus, digests: bool) -> _IndexedFacts:
        # A new message makes a new view, but leaves facts and digests as they were.
        scope, version = (view.as_of, view.project, digests), (view.index.head, view.today, [o.id for o in view.stated])
        indexed = self._facts.pop(scope, None)
        if not indexed or indexed.version != version:
            fact_index = indexed.fact_index if indexed else FactIndex(corpus, self.encoder)
            fact_index.update(view, digests=digests)
            indexed = _IndexedFacts(version, fact_index, Relatives(view.people, fact_index))
        self._facts = dict([*self._facts.items(), (scope, indexed)][-MAX_FACT_INDEXES:])
        return indexed


def _read(view: View, transcript: Transcript, places: Sequence[int]) -> dict[int, Message]:
    numbers = transcript.column["seq"][list(places)].tolist()
    return {transcript.place(m.key): m for m in view.store.messages_by_seq(numbers)}


def _excluded(view: View, transcript: Transcript) -> Numbers:
    postings, hidden = transcript.corpus.postings, view.hidden
    phrases = (phrase for request in hidden.requests for phrase in request.terms)
    rarest = (min(found, key=postings.frequency) for phrase in phrases if (found := terms(phrase)))
    suspects = _read(
        view, transcript, [int(transcript.places[row]) for term in rarest for row in postings.holding(term)]
    )
    masked = [*map(transcript.place, hidden.messages), *(n for n, m in suspects.items() if hidden.hides(m))]
    wiped = max((r.time.timestamp() for r in hidden.requests if r.covers == "everything"), default=-np.inf)
    outside = (transcript.day > (view.as_of or date.max).toordinal()) | (transcript.column["at"] < wiped)
    outside |= np.array([not view.in_scope(name) for name in transcript.corpus.projects])[transcript.column["project"]]
    return np.append(np.flatnonzero(outside), np.array(masked, np.int64))
