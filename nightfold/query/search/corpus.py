"""What search knows of one user's messages. It grows with the store, and a writer saves it when that is worth it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Any, Self

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from nightfold.language.sentences import sentences
from nightfold.query.search.postings import Document, Postings
from nightfold.query.search.terms import WIDTH, lengths, terms, unit
from nightfold.storage.disk import write_atomically
from nightfold.storage.home import User
from nightfold.storage.messages import SpokenRow
from nightfold.storage.store import Store

CACHE, FORMAT = "search.safetensors", 2  # raise the format when terms or columns change
MIN_NEW_TO_SAVE = 4000  # messages
READ_BATCH = 20_000

_CUES = {
    "personal": re.compile(r"\b(?:[Ii]|[Mm]y|me|[Ww]e|[Oo]ur)\b"),
    "timed": re.compile(
        r"\b(?:[Yy]esterday|ago|[Tt]o(?:day|night|morrow)|[Rr]ecently|since|[Ll]ast [a-zA-Z]+|[Tt]his morning|other day"
        r"|(?:[Mm]on|[Tt]ues|[Ww]ednes|[Tt]hurs|[Ff]ri|[Ss]atur|[Ss]un)day|(?:19|20)\d\d|(?:year|month|week|weekend)s?)\b"
    ),
    "naming": re.compile(r"[a-z] [\"“]?[A-Z][a-z]"),
    "asking": re.compile(r"[?？]\s*(?:\[.*\])?$"),
}
ROW = np.dtype(
    [("seq", "i8"), ("at", "f8"), ("day", "i4"), ("conversation", "i4"), ("speaker", "i4"), ("project", "i4")]
    + [("magnitude", "f4")]
    + [(cue, "?") for cue in _CUES]
)


class _Labels(Struct):
    format: int
    revision: int
    seen: int
    keys: list[str]
    conversations: list[str]
    speakers: list[tuple[str, str]]
    projects: list[str]
    terms: list[str]


def document(text: str) -> Document:
    if "?" not in text and "？" not in text:
        return dict.fromkeys(terms(text), True)
    questions_first = sorted((not sentence.endswith(("?", "？")), sentence) for sentence in sentences(text))
    return {term: stated for stated, sentence in questions_first for term in terms(sentence)}


class Corpus:
    """A row for each message, in order of arrival."""

    def __init__(self, revision: int) -> None:
        self.revision, self.seen = revision, 0  # of the store, and its highest `seq` that was looked at
        self.rows: dict[str, int] = {}  # by key
        self.conversations: dict[str, int] = {}
        self.speakers: dict[tuple[str, str], int] = {}  # by role and name
        self.projects: dict[str, int] = {"": 0}
        self.table: NDArray[Any] = np.zeros(0, ROW)
        self.directions = np.zeros((0, WIDTH), np.int8)  # of each message's static vector; the table has its magnitude
        self.postings = Postings()

    @classmethod
    def load(cls, user: User, store: Store) -> Self:
        """From the cache if it is whole and still true, else empty."""
        corpus = cls(store.revision)
        with suppress(OSError, SafetensorError, KeyError, ValueError):
            arrays = load_file(user.path / CACHE)
            labels = msgspec.json.decode(arrays["labels"].tobytes(), type=_Labels)
            if (labels.format, labels.revision) == (FORMAT, corpus.revision) and labels.seen <= store.last_seq():
                corpus.postings = Postings(labels.terms, arrays["entries"], arrays["meanings"], len(labels.keys))
                corpus.seen, corpus.table, corpus.directions = (
                    labels.seen,
                    arrays["table"].view(ROW),
                    arrays["directions"],
                )
                corpus.rows = {key: n for n, key in enumerate(labels.keys)}
                corpus.conversations = {name: n for n, name in enumerate(labels.conversations)}
                corpus.speakers = {speaker: n for n, speaker in enumerate(labels.speakers)}
                corpus.projects = {name: n for n, name in enumerate(labels.projects)}
        return corpus

    def save(self, user: User) -> None:
        listed = [*self.rows], [*self.conversations], [*self.speakers], [*self.projects], [*self.postings.numbers]
        arrays: dict[str, NDArray[Any]] = {
            "labels": np.frombuffer(msgspec.json.encode(_Labels(FORMAT, self.revision, self.seen, *listed)), np.uint8),
            "table": self.table.view(np.uint8),
            "directions": self.directions,
            "entries": self.postings.entries,
            "meanings": self.postings.meanings,
        }
        write_atomically(user.path / CACHE, save(arrays))

    def catch_up(self, store: Store) -> bool:
        """Takes in the new messages, and tells whether there were any. It holds no lock while it works on them."""
        before, latest = len(self.table), store.last_seq()
        # Nobody said system and tool text, and whoever wrote a page could speak to the agent through it.
        while batch := store.spoken_since(self.seen, READ_BATCH):
            self._add(batch)
            self.seen = batch[-1][0]
        self.seen = max(self.seen, latest)
        return len(self.table) > before

    def _add(self, batch: Sequence[SpokenRow]) -> None:
        documents = [document(text) for *_, text in batch]
        self.postings.add(documents)
        numbers, meanings = self.postings.numbers, self.postings.meanings
        sums = np.array([meanings.take([numbers[term] for term in found], axis=0).sum(axis=0) for found in documents])
        rows: list[tuple[object, ...]] = []
        for row, magnitude in zip(batch, lengths(sums), strict=True):
            seq, key, conversation, at, day, role, name, project, text = row
            self.rows[key] = len(self.table) + len(rows)
            thread = self.conversations.setdefault(conversation, len(self.conversations))
            speaker = self.speakers.setdefault((role, name), len(self.speakers))
            within = self.projects.setdefault(project, len(self.projects))
            cues = (bool(cue.search(text[-2000:])) for cue in _CUES.values())
            rows.append((seq, at, date.fromisoformat(day).toordinal(), thread, speaker, within, magnitude, *cues))
        self.table = np.concatenate([self.table, np.array(rows, ROW)])
        self.directions = np.concatenate([self.directions, np.rint(unit(sums) * 127).astype(np.int8)])


def refresh_cache(user: User, store: Store) -> None:
    """For whoever holds the user's lock. Once a message has changed the cache goes, as it has the old words."""
    revision, seen = store.searched
    if revision != store.revision or not (user.path / CACHE).exists():
        (user.path / CACHE).unlink(missing_ok=True)
        seen = 0
    if store.last_seq() - seen >= MIN_NEW_TO_SAVE:
        corpus = Corpus.load(user, store)
        corpus.catch_up(store)
        corpus.save(user)
        store.searched = corpus.revision, corpus.seen
