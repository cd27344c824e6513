"""All that is searched in one view of a memory, kept for as long as it holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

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

FACT_INDEXES_KEPT = 3


@dataclass(frozen=True)
class SearchIndex:
    view: View
    encoder: Encoder
    transcript: Transcript
    fact_index: FactIndex
    relatives: Relatives
    unseen: Numbers  # the places of messages that are masked, later than `as_of`, or of another project

    def messages(self, places: Sequence[int]) -> dict[int, Message]:
        """Those that may be shown, by place."""
        found, last = _read(self.view, self.transcript, places), self.view.as_of or date.max
        shown = {n: m for n, m in found.items() if m.day <= last and self.view.in_scope(m.project)}
        return {n: m for n, m in shown.items() if not self.view.hidden.hides(m)}


class SearchCache:
    """Works out again only what a change has touched."""

    def __init__(self, user: User) -> None:
        self._user, self.encoder = user, load_encoder(user.home.settings.encoder)
        self._fact_indexes: dict[object, tuple[FactIndex, Relatives]] = {}
        self._latest: SearchIndex | None = None

    def search_index(self, view: View) -> SearchIndex:
        if self._latest and self._latest.view is view:
            return self._latest
        latest, self._latest = self._latest, None  # an update that is cut short leaves nothing half done in use
        if latest and latest.view.store is view.store and latest.transcript.corpus.revision == view.store.revision:
            corpus = latest.transcript.corpus
            transcript = Transcript(corpus) if corpus.catch_up(view.store) else latest.transcript
        else:
            corpus, self._fact_indexes = Corpus.load(self._user, view.store), {}
            corpus.catch_up(view.store)
            transcript = Transcript(corpus)
        # A new message makes a new view, but leaves facts and digests as they were.
        key = view.index.head, view.today, view.as_of, view.project, *(observation.id for observation in view.stated)
        if key not in self._fact_indexes:
            fact_index = FactIndex(view, corpus, self.encoder)
            self._fact_indexes = dict(
                [*self._fact_indexes.items(), (key, (fact_index, Relatives(view.people, fact_index)))][
                    -FACT_INDEXES_KEPT:
                ]
            )
        self._latest = SearchIndex(view, self.encoder, transcript, *self._fact_indexes[key], _unseen(view, transcript))
        return self._latest


def _read(view: View, transcript: Transcript, places: Sequence[int]) -> dict[int, Message]:
    numbers = transcript.column["seq"][list(places)].tolist()
    return {transcript.place(m.key): m for m in view.store.messages_by_seq(numbers)}


def _unseen(view: View, transcript: Transcript) -> Numbers:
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
