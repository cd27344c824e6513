"""Turns what the signals say into hits: what is related at all, what is outdated, and what merely repeats another hit."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import islice
from math import log

import numpy as np
from numpy.typing import NDArray

from nightfold.digest import sentences, shorten
from nightfold.encoder import UNIT, Encoder, load_encoder
from nightfold.errors import InputError
from nightfold.model import Fact, Hit, Message
from nightfold.reading import View
from nightfold.search.corpus import Corpus
from nightfold.search.query import Query, parse
from nightfold.search.shelf import Shelf
from nightfold.search.signals import Candidates, measure
from nightfold.search.terms import Floats, Numbers, stem, terms
from nightfold.search.transcript import Transcript
from nightfold.storage.disk import AMONG, as_json
from nightfold.storage.home import User

LONGEST_QUERY, READ = 100_000, 2000  # characters that a query may have, and that are searched for
LONGEST_HIT = 1200

COVERED = 0.7  # the share of a query that a passage must hold to be related by its words alone
SECOND_LOOK, FEW = 6, 40  # messages that are encoded when none does: the leading ones, or all of a few
MEANING = 30.0
FACT, DIGEST, ASSISTANT, OUTDATED = 0.3, -1.0, -1.0, -3.0


def chance(count: int) -> float:
    """The cosine that an unrelated query rarely reaches with any of so many texts."""
    return 0.15 + 0.03 * log(count + 1)


@dataclass(frozen=True)
class Holdings:
    """All that is searched in one view."""

    view: View
    transcript: Transcript
    shelf: Shelf
    unseen: Numbers  # places of messages that are veiled, or later than `as_of`

    def messages(self, places: list[int]) -> dict[int, Message]:
        found = self.view.store.messages(
            f"seq {AMONG}", as_json(self.transcript.column["seq"][places].tolist()), order="seq"
        )
        return {self.transcript.place(m.key): m for m in found if not self.view.veil.covers(m.text, m.key)}


@dataclass(frozen=True)
class Ranking:
    query: Query
    candidates: Candidates
    scores: Floats
    related: NDArray[np.bool_]


class Searcher:
    """Keeps what it has worked out for as long as it holds. The caller lets one thread in at a time."""

    def __init__(self, user: User) -> None:
        self._user = user
        self._store: object = None
        self._transcript = Transcript(Corpus(-1))
        self._shelves: dict[object, Shelf] = {}
        self._latest: Holdings | None = None

    @property
    def _encoder(self) -> Encoder:
        return load_encoder(self._user.home.settings.encoder)

    def search(self, view: View, query: str, limit: int = 10, history: bool = False) -> list[Hit]:
        ranking = self.rank(view, query, limit)
        return list(islice(_hits(self.holdings(view), ranking, limit, history), limit))

    def relevant(self, view: View, query: str, limit: int = 10) -> list[Fact]:
        """Current facts that bear on a request, whether or not it mentions them."""
        ranking, shelf = self.rank(view, query[:LONGEST_QUERY], 4 * limit), self.holdings(view).shelf
        entries = ranking.candidates.entries[[n for n in np.argsort(-ranking.scores) if ranking.related[n]]]
        return [shelf.facts[n] for n in entries if 0 <= n < len(shelf.facts) and shelf.current[n]][:limit]

    def rank(self, view: View, text: str, limit: int) -> Ranking:
        if limit < 0:
            raise InputError("the limit must not be negative")
        if len(text) > LONGEST_QUERY:
            raise InputError(f"a query may have up to {LONGEST_QUERY:,} characters")
        text = text[:READ].encode(errors="replace").decode().strip()
        holdings = self.holdings(view)
        transcript, shelf = holdings.transcript, holdings.shelf
        query = parse(text, transcript, shelf, view.people, view.as_of or view.today)
        vector = self._encoder.encode(text).astype(np.float32)
        cosines, topical = shelf.nearness(vector)
        found = measure(query, transcript, shelf, holdings.unseen, cosines + topical, limit)
        scores, entries = found.scores, found.entries
        said, facts = entries < 0, (entries >= 0) & (entries < len(shelf.facts))
        scores += np.where(
            said,
            ASSISTANT * (transcript.roles == "assistant")[transcript.speaker[found.places]],
            np.where(facts, FACT, DIGEST),
        )

        # Words decide as far as they account for the query, and meaning decides the rest.
        covered = float(found.passage.max(initial=0))
        meaning = np.zeros(len(scores), np.float32)
        meaning[facts] = (cosines + topical)[entries[facts]]
        certain = covered >= (0.15 if query.named else COVERED)
        if query.terms and not certain:
            leading = [n for n in np.argsort(-scores) if said[n]][: FEW if transcript.blank <= FEW else SECOND_LOOK]
            messages = holdings.messages(found.places[leading].tolist())
            for n in leading:
                if message := messages.get(found.places[n]):
                    meaning[n] = self._encoder.encode(_excerpt(message.text, query, 400)) @ vector / UNIT
        excess = (meaning - chance(transcript.blank)).clip(0)
        scores += MEANING * (1 - covered) ** 2 * excess

        if not query.terms and query.periods:
            related = found.signals["timely"] == 1
            scores[~said & ~facts] += 3
        elif certain or excess.any():
            related = (np.where(said, found.passage, found.coverage) > 0.1) | (excess > 0)
        else:
            related = np.zeros(len(scores), bool)
        _put_current_first(found, scores, related, holdings, query)
        return Ranking(query, found, scores, related)

    def holdings(self, view: View) -> Holdings:
        if self._latest and self._latest.view is view:
            return self._latest
        corpus = self._transcript.corpus
        if view.store is not self._store or view.store.get("revision", 0) != corpus.revision:
            corpus, self._store, self._shelves = Corpus.load(self._user, view.store), view.store, {}
        if corpus.catch_up(view.store) or corpus is not self._transcript.corpus:
            self._transcript = Transcript(corpus)
        # A new message makes a new view, but leaves facts and digests as they were.
        key = view.index.head, view.today, view.as_of, *(observation.id for observation in view.stated)
        shelf = self._shelves.pop(key, None) or Shelf(view, corpus, self._encoder)
        self._shelves = dict(list(self._shelves.items())[-2:]) | {key: shelf}
        self._latest = Holdings(view, self._transcript, shelf, _unseen(view, self._transcript))
        return self._latest


def _unseen(view: View, transcript: Transcript) -> Numbers:
    postings, veil = transcript.corpus.postings, view.veil
    suspects: set[int] = set()
    for phrase in veil.phrases:
        holding = [
            set(postings.holding(postings.numbers[t]).tolist()) if t in postings.numbers else set()
            for t in terms(phrase)
        ]
        suspects |= set.intersection(*holding) if holding else set()
    rows = view.store.rows(
        f"SELECT key, text FROM messages WHERE seq {AMONG}",
        as_json(transcript.corpus.table["seq"][list(suspects)].tolist()),
    )
    veiled = [transcript.place(key) for key in veil.messages.union(key for key, text in rows if veil.covers(text))]
    return np.append(np.flatnonzero(transcript.day > (view.as_of or date.max).toordinal()), veiled).astype(np.int64)


def _put_current_first(
    found: Candidates, scores: Floats, related: NDArray[np.bool_], holdings: Holdings, query: Query
) -> None:
    """What finds a past fact, or the message that stated it, finds the fact that took its place first."""
    shelf, rows = holdings.shelf, holdings.transcript.rows[found.places]
    number = {entry: n for n, entry in enumerate(found.entries.tolist()) if entry >= 0}
    lowered = np.isin(rows, list(shelf.struck)) & (found.entries < 0) if shelf.struck else np.zeros(len(rows), bool)
    for entry, n in number.items():
        if (claim := shelf.claims.get(entry)) and related[n]:
            # A message may say other things too, and stays in its place when it is found for those.
            stating = (rows[:, None] == claim.rows).any(axis=1) & (found.coverage * 0.6 <= found.coverage[n])
            stating &= (found.entries < 0) | (found.entries >= len(shelf.facts))
            stating[n] = True
            lowered |= stating
            if claim.heir in number:
                heir = number[claim.heir]
                scores[heir], related[heir] = max(scores[heir], scores[stating].max()), True
    scores[lowered] += OUTDATED
    for bridge in query.bridges:
        if bridge in number:
            scores[number[bridge]] = max(scores[number[bridge]], scores.max() - 0.01)


def _hits(holdings: Holdings, ranking: Ranking, limit: int, history: bool) -> Iterator[Hit]:
    shelf, transcript, found = holdings.shelf, holdings.transcript, ranking.candidates
    order = np.lexsort((-transcript.column["at"][found.places], -ranking.scores.round(3)))
    order = order[ranking.related[order]]
    places, entries, scores = (column[order].tolist() for column in (found.places, found.entries, ranking.scores))
    standing = {place: n for n, place in reversed(list(enumerate(places)))}
    own = dict(zip(found.places[found.entries < 0].tolist(), found.coverage.tolist(), strict=False))
    shown: dict[int, str] = {}  # the facts given so far, by the place of their message
    texts: set[tuple[str, date]] = set()
    messages: dict[int, Message] = {}
    for n, (place, entry, score) in enumerate(zip(places, entries, scores, strict=True)):
        if n % (limit + 4) == 0:
            messages = holdings.messages(places[n : n + limit + 4])
        message, outdated = messages.get(place), int(transcript.rows[place]) in shelf.outdated
        if 0 <= entry < len(shelf.facts):
            fact = shelf.facts[entry]
            if history or shelf.current[entry]:
                shown[place] = f"{shown.get(place, '')} {fact.text}"
                sources = sorted(
                    fact.sources, key=lambda source: standing.get(transcript.place(source.key), len(places))
                )
                yield Hit(
                    "fact",
                    fact.text,
                    fact.since,
                    score,
                    fact.path,
                    tuple(sources),
                    fact.id,
                    fact.replaced,
                    not shelf.current[entry],
                )
        elif not message:
            continue
        elif entry >= 0:
            recap = shelf.recaps[entry - len(shelf.facts)]
            if not ranking.query.terms or found.coverage[order[n]] > own.get(place, 0) + 0.1:
                yield Hit(
                    "digest",
                    shorten(recap.text, LONGEST_HIT),
                    message.day,
                    score,
                    recap.path,
                    (message.source,),
                    outdated=outdated,
                )
        elif (message.text, message.day) not in texts and not (place in shown and _retells(shown[place], message.text)):
            texts.add((message.text, message.day))
            speaker = "" if message.role == "user" else f"{message.speaker or message.role.capitalize()}: "
            text = speaker + _excerpt(message.text, ranking.query, LONGEST_HIT)
            yield Hit("message", text, message.day, score, None, (message.source,), outdated=outdated)


def _retells(facts: str, message: str) -> bool:
    return len(message) < 2 * len(facts) and set(map(stem, terms(message))) <= set(map(stem, terms(facts)))


def _excerpt(text: str, query: Query, limit: int) -> str:
    """Of a long message, the part that holds most of the query."""
    if len(text) <= limit:
        return text
    wanted = [(weight, set(map(stem, wording))) for weight, wording in zip(query.weights, query.wordings, strict=True)]

    def worth(start: int) -> float:
        said = set(map(stem, terms(text[start : start + limit * 3 // 4])))
        return float(sum(weight for weight, stems in wanted if stems & said))

    start = max(range(0, len(text), limit // 2), key=worth)
    return "…" * (start > 0) + text[start : start + limit] + "…" * (start + limit < len(text))
