"""What search knows of one user's facts and digests, kept up with their commits."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

import numpy as np

from nightfold.encoder import Encoder
from nightfold.language.vocabulary import ATTRIBUTES, TOPICS, topic_of
from nightfold.model import USER, Digest, Fact, Source
from nightfold.notes.days import Recap
from nightfold.query.search.corpus import Corpus
from nightfold.query.search.meaning import Meanings
from nightfold.query.search.postings import Document, Postings
from nightfold.query.search.terms import LISTS, Numbers, terms
from nightfold.query.view import View
from nightfold.storage.store import Aliases

OUTDATED = ("superseded", "ended", "done")


@dataclass(frozen=True)
class PastFact:
    stated: list[int]  # the rows of the messages that stated it
    ended: list[int]  # and of those that ended it
    successor: int | None  # the entry of the current fact that stands in its place


class FactIndex:
    """Entries are numbered: the facts, then the digests. Whatever is hidden is left out.

    A commit changes few of them, so `update` reads and indexes only those that it has not seen as they are now.
    """

    def __init__(self, corpus: Corpus, encoder: Encoder) -> None:
        self._corpus, self._encoder = corpus, encoder
        self._aliases: Aliases = {}
        self._vectors: list[bytes] = []  # of the facts
        self._observation_rows: dict[str, int] = {}
        self.facts: list[Fact] = []
        self.recaps: list[Recap] = []
        self.postings = Postings()

    def update(self, view: View, *, digests: bool) -> None:
        facts, recaps = view.facts, _recaps(view, self._corpus) if digests else []
        before: list[Fact | Recap] = [*self.facts, *self.recaps]
        after: list[Fact | Recap] = [*facts, *recaps]
        aliases = view.index.repo_settings.aliases
        known = {_key(item): n for n, item in enumerate(before)} if aliases == self._aliases else {}
        numbers, new = [], list[Fact | Recap]()
        for item in after:
            n = known.get(_key(item))
            if n is None or (before[n] is not item and before[n] != item):
                n = len(before) + len(new)
                new.append(item)
            numbers.append(n)
        self.postings.add(
            [_fact_document(item, aliases) if isinstance(item, Fact) else _recap_document(item) for item in new]
        )
        self.postings.select(numbers)

        stored = view.index.vectors(item.id for item in new if isinstance(item, Fact))
        self._vectors = [
            self._vectors[n] if n < len(before) else stored.get(fact.id) or self._encoder.encode(fact.text).tobytes()
            for fact, n in zip(facts, numbers, strict=False)
        ]
        self.meanings = Meanings(self._vectors, self._encoder, [fact.topic for fact in facts])
        self.facts, self.recaps, self._aliases, self.size = facts, recaps, aliases, len(numbers)

        days = [*(fact.happens or fact.since for fact in facts), *(recap.digest.source.day for recap in recaps)]
        self.day: Numbers = np.array([day.toordinal() for day in days], np.int64)
        self.current = np.array([fact.status == "current" for fact in facts] + [True] * len(recaps), bool)
        self.past = self._past_facts(view)
        struck = [*view.index.observations_withheld("struck"), *view.index.observations(_struck_since(view))]
        self.struck = {self._row(o.sources[0]) for o in struck} - {-1}  # the rows of messages that were never true
        self.past_claims: dict[int, list[str]] = defaultdict(list)  # by the row of the message that made them
        for o in struck:
            self.past_claims[self._row(o.sources[0])].append(o.text)
        for n, past in self.past.items():
            holds_again = past.successor is not None and facts[past.successor].text == facts[n].text
            for row in () if holds_again else past.stated:
                self.past_claims[row].append(facts[n].text)
        self.outdated = self.past_claims.keys() - self._rows_that_hold(view)

    def _rows_that_hold(self, view: View) -> set[int]:
        """Of the messages with a past claim, those that state a current fact too."""
        near = (f for f in view.current if any(self._row(source) in self.past_claims for source in f.sources))
        ids = {name for fact in near for name in fact.observations}
        return {self._row(o.sources[0]) for o in [*view.index.observations(ids), *view.stated] if o.id in ids}

    def _past_facts(self, view: View) -> dict[int, PastFact]:
        facts, rows = {n: f for n, f in enumerate(self.facts) if f.status in OUTDATED}, self._observation_rows
        unread = view.index.observations(o for fact in facts.values() for o in fact.observations if o not in rows)
        rows |= {o.id: self._row(o.sources[0]) for o in [*unread, *view.stated]}
        replacements = {(text, fact.since): n for n, fact in enumerate(self.facts) for text in fact.replaced}
        past: dict[int, PastFact] = {}
        for n, fact in reversed(facts.items()):
            successor = replacements.get((fact.text, fact.until or date.max))
            if successor is not None and not self.current[successor]:
                successor = past[successor].successor if successor in past else None
            stated = [rows[name] for name in fact.observations if rows.get(name, -1) >= 0]
            ended = {self._row(source) for source in fact.sources if source.day == fact.until}
            past[n] = PastFact(stated, [*ended.difference(stated, [-1])], successor)
        return past

    def _row(self, source: Source) -> int:
        return self._corpus.rows.get(source.key, -1)

    def rows(self, entry: int) -> list[int]:
        """Of the messages that an entry rests on; of a digest, the first."""
        recap = self.recap(entry)
        return [*map(self._row, [recap.digest.source] if recap else self.facts[entry].sources)]

    def fact(self, entry: int) -> Fact | None:
        return self.facts[entry] if 0 <= entry < len(self.facts) else None

    def recap(self, entry: int) -> Recap | None:
        return self.recaps[entry - len(self.facts)] if entry >= len(self.facts) else None

    def subject(self, entry: int) -> str | None:
        return fact.subject if (fact := self.fact(entry)) else None


def _key(item: Fact | Recap) -> str:
    return item.id if isinstance(item, Fact) else item.digest.source.key


def _recaps(view: View, corpus: Corpus) -> list[Recap]:
    days = [day for day in view.index.days() if day <= (view.as_of or date.max)]
    recaps = [recap for day in days for recap in view.index.recaps(day, view.hidden) if recap.lines]
    return _in_project(view, recaps, corpus) if view.project else recaps


def _in_project(view: View, recaps: list[Recap], corpus: Corpus) -> list[Recap]:
    """Without those of episodes in which anything was said in another project."""
    outside = np.array([not view.in_scope(name) for name in corpus.projects])
    others = corpus.table[outside[corpus.table["project"]]]
    times = defaultdict(list)
    for conversation, at in zip(others["conversation"].tolist(), others["at"].tolist(), strict=True):
        times[conversation].append(at)

    def is_mixed(digest: Digest) -> bool:
        start, end = digest.start.timestamp(), digest.end.timestamp()
        return any(start <= at <= end for at in times[corpus.conversations.get(digest.source.conversation)])

    return [recap for recap in recaps if not is_mixed(recap.digest)]


def _struck_since(view: View) -> list[str]:
    return [name for o in view.stated for name, relation in o.targets if relation == "strikes"]


def _fact_document(fact: Fact, added: Aliases) -> Document:
    """The aliases of its topic and kind count as not stated: they fit many facts, and this one only perhaps."""
    topic, attribute = TOPICS.get(topic_of(fact.topic)), ATTRIBUTES.get(fact.topic)
    by_hand = added.get(fact.path.partition(".")[0], {})
    shared = [alias for alias in ([topic.title, *topic.aliases] if topic else []) if by_hand.get(alias, True)]
    shared.append(LISTS["aliases"].get(fact.stance or fact.kind, ""))
    own = [
        fact.text,
        fact.about,
        fact.bucket or "",
        fact.workstream or "",
        fact.progress or "",
        *fact.aliases,
        *filter(by_hand.get, by_hand),
    ]
    own += [*(attribute.aliases if attribute else ()), "" if fact.subject == USER else fact.subject]
    return dict.fromkeys(terms(" ".join(shared)), False) | dict.fromkeys(terms(" ".join(own)), True)


def _recap_document(recap: Recap) -> Document:
    """Without the facts that it lists, which are found by themselves."""
    told = (line for label, lines in recap.lines.items() if label not in ("Learned", "Settled") for line in lines)
    return dict.fromkeys(terms(" ".join([*recap.keywords, *told])), True)
