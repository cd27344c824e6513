"""A corpus laid out as it was said: conversation by conversation, in order of time, with who answered whom."""

from collections import defaultdict

import numpy as np

from nightfold.language.vocabulary import CHATTER
from nightfold.query.search.corpus import Corpus
from nightfold.query.search.postings import ORDINARY_LENGTH
from nightfold.query.search.terms import Flags, Floats, Numbers, terms
from nightfold.reconcile.episodes import REACH

BEFORE, AFTER = 6, 4  # messages around one that are its window; a subject is named first and told of afterwards
MAX_RARE_SHARE = 0.01  # of messages that a rare word is in
OFFSETS = np.arange(-BEFORE, AFTER + 1)


class Transcript:
    """Its arrays go by place. The last place is blank, and stands for any message that is missing or out of reach."""

    def __init__(self, corpus: Corpus) -> None:
        table, postings = corpus.table, corpus.postings
        self.corpus, self.blank = corpus, len(table)
        order = np.lexsort((table["at"], table["conversation"]))
        self.places: Numbers = np.append(np.argsort(order), self.blank)  # by row; row -1 is the blank
        self.rows: Numbers = np.append(order, 0)
        self.column = {
            name: np.append(table[name][order], table.dtype[name].type(0)) for name in table.dtype.names or ()
        }
        self.day, self.speaker = self.column["day"], self.column["speaker"]
        self.speaker[self.blank] = len(corpus.speakers)
        self.last_day = int(self.day.max())

        def changes(name: str, by: float = 0) -> Flags:
            return np.abs(np.diff(self.column[name], prepend=-np.inf)) > by

        self._exchange = (changes("conversation") | changes("at", REACH.total_seconds())).cumsum()
        opens = changes("conversation") | changes("day")
        self.sessions, self.session = np.flatnonzero(opens), opens.cumsum() - 1  # a conversation's messages of one day
        self.length = _damped(np.append(postings.counts[order], 0), ORDINARY_LENGTH)

        by_time = np.argsort(table["at"], kind="stable")
        self.recency = np.append(
            np.argsort(by_time)[order] / max(1, self.blank), 0
        )  # from 0 for the first message to 1
        earliest = np.minimum.reduceat(np.argsort(by_time)[postings.documents], postings.starts[:-1])
        # What brings new words into a memory tends to be news.
        self.novelty = _damped(np.bincount(self.places[by_time[earliest]], minlength=self.blank + 1), 12)

        frequencies = np.diff(postings.starts)
        rare = frequencies <= max(5, self.blank * MAX_RARE_SHARE)
        rare[[postings.numbers[term] for term in CHATTER if term in postings.numbers]] = False
        self.small_talk = np.ones(self.blank + 1, bool)  # it has only chatter and this memory's common words
        self.small_talk[self.places[postings.documents[rare.repeat(frequencies)]]] = False

        self.roles = np.array([role for role, _ in corpus.speakers] + [""])
        self.message_counts = np.bincount(self.speaker)
        self.speakers_called: dict[str, list[int]] = defaultdict(list)  # speakers, by each word of their names
        for (_, name), speaker in corpus.speakers.items():
            for term in terms(name):
                self.speakers_called[term].append(speaker)

    def place(self, key: str) -> int:
        return int(self.places[self.corpus.rows.get(key, -1)])

    def windows(self, places: Numbers) -> Numbers:
        """A row for each of OFFSETS, with the place that lies so far from each of `places`."""
        around = (OFFSETS[:, None] + places).clip(-1, self.blank)
        return np.where((self._exchange[around] == self._exchange[places]) & (around >= 0), around, self.blank)


def _damped(counts: Numbers, most: int) -> Floats:
    return np.array(np.log1p(counts.clip(0, most)), np.float32)
