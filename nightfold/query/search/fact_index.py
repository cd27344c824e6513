"""What search knows of one user's facts and digests, at one commit."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

import numpy as np

from nightfold.encoder import Encoder
from nightfold.language.vocabulary import ATTRIBUTES, TOPICS, topic_of
from nightfold.model import USER, Digest, Fact
from nightfold.notes.days import Recap
from nightfold.query.search.corpus import Corpus
from nightfold.query.search.meaning import Meanings
from nightfold.query.search.postings import Document, Postings
from nightfold.query.search.terms import LISTS, Numbers, terms
from nightfold.query.view import View

OUTDATED = ("superseded", "ended", "done")

_terms = lru_cache(maxsize=1 << 16)(terms)  # a new commit changes few of the texts


@dataclass(frozen=True)
class PastFact:
    """Where a past fact was stated and where it was ended, as rows, and the current fact that stands in its place."""

    rows: list[int]
    endings: list[int]
    heir: int | None


class FactIndex:
    """Entries are numbered: the facts, then the digests. Whatever is hidden is left out."""

    def __init__(self, view: View, corpus: Corpus, encoder: Encoder) -> None:
        hidden, last = view.hidden, view.as_of or date.max
        self.facts = view.facts
        recaps = (recap for day in view.index.days() if day <= last for recap in view.index.recaps(day, hidden))
        self.recaps = [recap for recap in recaps if recap.lines]
        if view.project:
            self.recaps = _in_project(view, self.recaps, corpus)
        self.size = len(self.facts) + len(self.recaps)

        self.postings = Postings()
        added = view.index.repo_settings.aliases
        self.postings.add([*(_fact_document(fact, added) for fact in self.facts), *map(_recap_document, self.recaps)])
        # The rows of the messages that each entry rests on; of a digest, the first.
        cited = [*(fact.sources for fact in self.facts), *((recap.digest.source,) for recap in self.recaps)]
        self.rows = [[corpus.rows.get(source.key, -1) for source in sources] for sources in cited]
        days = [*(fact.happens or fact.since for fact in self.facts), *(r.digest.source.day for r in self.recaps)]
        self.day: Numbers = np.array([day.toordinal() for day in days], np.int64)
        self.current = np.array([fact.status == "current" for fact in self.facts] + [True] * len(self.recaps), bool)
        self.subjects = [fact.subject for fact in self.facts] + [""] * len(self.recaps)

        self.meanings = _meanings(view, self.facts, encoder)

        self.claims = self._claims(view, corpus)
        struck = view.index.observations_withheld("struck")
        struck += view.index.observations(_struck_since(view))
        self.struck = {corpus.rows.get(o.sources[0].key, -1) for o in struck} - {-1}
        self.outdated = self.struck.union(*(claim.rows for claim in self.claims.values()))

    def _claims(self, view: View, corpus: Corpus) -> dict[int, PastFact]:
        past = {n: fact for n, fact in enumerate(self.facts) if fact.status in OUTDATED}
        said = view.index.observations(o for fact in past.values() for o in fact.observations)
        row = {o.id: corpus.rows.get(o.sources[0].key, -1) for o in [*said, *view.stated]}
        successors = {(text, fact.since): n for n, fact in enumerate(self.facts) for text in fact.replaced}
        heirs: dict[int, int | None] = {}
        for n, fact in reversed(past.items()):
            successor = successors.get((fact.text, fact.until or date.max))
            heirs[n] = successor if successor is None or self.current[successor] else heirs.get(successor)
        claims = {}
        for n, fact in past.items():
            stated = [row[name] for name in fact.observations if row.get(name, -1) >= 0]
            endings = {corpus.rows.get(source.key, -1) for source in fact.sources if source.day == fact.until}
            claims[n] = PastFact(stated, [*endings.difference(stated, [-1])], heirs[n])
        return claims

    def recap(self, entry: int) -> Recap | None:
        return self.recaps[entry - len(self.facts)] if entry >= len(self.facts) else None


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


def _fact_document(fact: Fact, added: dict[str, dict[str, bool]]) -> Document:
    """The aliases of its topic and kind count as not stated: they fit many facts, and this one only perhaps."""
    topic, attribute = TOPICS.get(topic_of(fact.topic)), ATTRIBUTES.get(fact.topic)
    by_hand = added.get(fact.path.partition(".")[0], {})
    loose = [alias for alias in ([topic.title, *topic.aliases] if topic else []) if by_hand.get(alias, True)]
    loose.append(LISTS["aliases"].get(fact.stance or fact.kind, ""))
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
    return dict.fromkeys(_terms(" ".join(loose)), False) | dict.fromkeys(_terms(" ".join(own)), True)


def _recap_document(recap: Recap) -> Document:
    """Without the facts that it lists, which are found by themselves."""
    told = (line for label, lines in recap.lines.items() if label not in ("Learned", "Settled") for line in lines)
    return dict.fromkeys(_terms(" ".join([*recap.keywords, *told])), True)


def _meanings(view: View, facts: list[Fact], encoder: Encoder) -> Meanings:
    known = view.index.vectors(fact.id for fact in facts)
    vectors = (known.get(fact.id) or encoder.encode(fact.text).tobytes() for fact in facts)
    return Meanings([fact.text for fact in facts], encoder, vectors, [topic_of(fact.topic) for fact in facts])
