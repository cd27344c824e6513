"""All that is searched in one view of a memory, kept for as long as it holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from nightfold.encoder import Encoder, load_encoder
from nightfold.model import Message
from nightfold.reading import View
from nightfold.search.corpus import Corpus
from nightfold.search.relatives import Relatives
from nightfold.search.shelf import Shelf
from nightfold.search.terms import Numbers, terms
from nightfold.search.transcript import Transcript
from nightfold.storage.disk import AMONG, as_json
from nightfold.storage.home import User

SHELVES_KEPT = 3


@dataclass(frozen=True)
class Holdings:
    view: View
    encoder: Encoder
    transcript: Transcript
    shelf: Shelf
    relatives: Relatives
    unseen: Numbers  # the places of messages that are veiled, or later than `as_of`

    def messages(self, places: Sequence[int]) -> dict[int, Message]:
        """Those that may be shown, by place."""
        found, last = _read(self.view, self.transcript, places), self.view.as_of or date.max
        return {n: m for n, m in found.items() if m.day <= last and not self.view.veil.covers(m.text, m.key)}


class Keeper:
    """Works out again only what a change has touched."""

    def __init__(self, user: User) -> None:
        self._user, self._encoder = user, load_encoder(user.home.settings.encoder)
        self._shelves: dict[object, tuple[Shelf, Relatives]] = {}
        self._latest: Holdings | None = None

    def holdings(self, view: View) -> Holdings:
        if self._latest and self._latest.view is view:
            return self._latest
        latest, self._latest = self._latest, None  # an update that is cut short leaves nothing half done in use
        if (
            latest
            and latest.view.store is view.store
            and latest.transcript.corpus.revision == view.store.get("revision", 0)
        ):
            corpus = latest.transcript.corpus
            transcript = Transcript(corpus) if corpus.catch_up(view.store) else latest.transcript
        else:
            corpus, self._shelves = Corpus.load(self._user, view.store), {}
            corpus.catch_up(view.store)
            transcript = Transcript(corpus)
        # A new message makes a new view, but leaves facts and digests as they were.
        key = view.index.head, view.today, view.as_of, *(observation.id for observation in view.stated)
        if key not in self._shelves:
            shelf = Shelf(view, corpus, self._encoder)
            self._shelves = dict(
                [*self._shelves.items(), (key, (shelf, Relatives(view.people, shelf)))][-SHELVES_KEPT:]
            )
        self._latest = Holdings(view, self._encoder, transcript, *self._shelves[key], _unseen(view, transcript))
        return self._latest


def _read(view: View, transcript: Transcript, places: Sequence[int]) -> dict[int, Message]:
    numbers = as_json(transcript.column["seq"][list(places)].tolist())
    return {transcript.place(m.key): m for m in view.store.messages(f"seq {AMONG}", numbers, order="seq")}


def _unseen(view: View, transcript: Transcript) -> Numbers:
    postings, veil = transcript.corpus.postings, view.veil
    rarest = (min(found, key=postings.frequency) for phrase in veil.phrases if (found := terms(phrase)))
    suspects = _read(
        view, transcript, [int(transcript.places[row]) for term in rarest for row in postings.holding(term)]
    )
    veiled = [*map(transcript.place, veil.messages), *(n for n, m in suspects.items() if veil.covers(m.text))]
    later = np.flatnonzero(transcript.day > (view.as_of or date.max).toordinal())
    return np.append(later, np.array(veiled, np.int64))
