"""What search knows of one user's facts and digests, at one commit."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cache, lru_cache

import numpy as np

from nightfold.encoder import UNIT, Encoder, stack
from nightfold.model import USER, Fact
from nightfold.notes.days import Recap
from nightfold.reading import View
from nightfold.search.corpus import Corpus
from nightfold.search.postings import Document, Postings
from nightfold.search.terms import Floats, Numbers, terms
from nightfold.storage.disk import AMONG, as_json
from nightfold.vocabulary import ATTRIBUTES, TOPICS, topic_of

OUTDATED = ("superseded", "ended", "done")
TOPIC_SHARE = 0.3  # how much a query's nearness to a fact's topic adds to its nearness to the fact

_terms = lru_cache(maxsize=1 << 16)(terms)  # a new commit changes few of the texts


@dataclass(frozen=True)
class Claim:
    """Where a past fact was stated, and the current fact that stands in its place."""

    rows: list[int]
    heir: int | None


class Shelf:
    """Entries are numbered: the facts, then the digests. Whatever the veil covers is left out."""

    def __init__(self, view: View, corpus: Corpus, encoder: Encoder) -> None:
        veil, last = view.veil, view.as_of or date.max
        self.facts = [
            replace(fact, replaced=tuple(t for t in fact.replaced if not veil.covers(t))) if veil.phrases else fact
            for fact in view.facts
            if not veil.covers(fact.text)
        ]
        recaps = (recap for day in view.index.days() if day <= last for recap in view.index.recaps(day, veil))
        self.recaps = [recap for recap in recaps if recap.lines and not veil.covers(recap.text)]
        self.size = len(self.facts) + len(self.recaps)

        self.postings = Postings()
        added = view.index.get("filing", {}).get("aliases", {})
        self.postings.add([*(_fact_document(fact, added) for fact in self.facts), *map(_recap_document, self.recaps)])
        # The rows of the messages that each entry rests on; of a digest, the first.
        cited = [*(fact.sources for fact in self.facts), *((recap.digest.source,) for recap in self.recaps)]
        self.rows = [[corpus.rows.get(source.key, -1) for source in sources] for sources in cited]
        days = [*(fact.happens or fact.since for fact in self.facts), *(r.digest.source.day for r in self.recaps)]
        self.day: Numbers = np.array([day.toordinal() for day in days], np.int64)
        self.current = np.array([fact.status == "current" for fact in self.facts] + [True] * len(self.recaps), bool)
        self.subjects = [fact.subject for fact in self.facts] + [""] * len(self.recaps)

        self._vectors = _fact_vectors(view, self.facts, encoder)
        self._topics, keys = _topic_vectors(encoder) if self.facts else stack([]), list(TOPICS)
        filed = (topic_of(fact.topic) for fact in self.facts)
        self._topic = np.array([keys.index(topic if topic in TOPICS else "general") for topic in filed], np.int64)

        self.claims = self._claims(view, corpus)
        struck = view.index.observations("withheld = 'struck'")
        struck += view.index.observations(f"id {AMONG}", as_json(_struck_since(view)))
        self.struck = {corpus.rows.get(o.sources[0].key, -1) for o in struck} - {-1}
        self.outdated = self.struck.union(*(claim.rows for claim in self.claims.values()))

    def _claims(self, view: View, corpus: Corpus) -> dict[int, Claim]:
        past = {n: fact for n, fact in enumerate(self.facts) if fact.status in OUTDATED}
        said = view.index.observations(f"id {AMONG}", as_json([o for fact in past.values() for o in fact.observations]))
        row = {o.id: corpus.rows.get(o.sources[0].key, -1) for o in [*said, *view.stated]}
        successors = {(text, fact.since): n for n, fact in enumerate(self.facts) for text in fact.replaced}
        heirs: dict[int, int | None] = {}
        for n, fact in reversed(past.items()):
            successor = successors.get((fact.text, fact.until or date.max))
            heirs[n] = successor if successor is None or self.current[successor] else heirs.get(successor)
        return {
            n: Claim([row[o] for o in fact.observations if row.get(o, -1) >= 0], heirs[n]) for n, fact in past.items()
        }

    def recap(self, entry: int) -> Recap | None:
        return self.recaps[entry - len(self.facts)] if entry >= len(self.facts) else None

    def nearness(self, vector: Floats) -> Floats:
        """The cosine of a query with each fact, and a share of that with its topic. Digests have none."""
        found = np.zeros(self.size, np.float32)
        if self.facts:
            topics = self._topics @ vector
            found[: len(self.facts)] = self._vectors @ vector + TOPIC_SHARE * (topics - topics.mean())[self._topic]
        return found / np.float32(UNIT)


def _struck_since(view: View) -> list[str]:
    return [name for o in view.stated for name, relation in o.targets if relation == "strikes"]


def _fact_document(fact: Fact, added: dict[str, dict[str, bool]]) -> Document:
    """The aliases of its topic are not stated: they fit the whole note, and this fact only perhaps."""
    topic, attribute = TOPICS.get(topic_of(fact.topic)), ATTRIBUTES.get(fact.topic)
    by_hand = added.get(fact.path.partition(".")[0], {})
    loose = [alias for alias in ([topic.title, *topic.aliases] if topic else []) if by_hand.get(alias, True)]
    own = [fact.text, fact.about, fact.bucket or "", fact.progress or "", *fact.aliases, *filter(by_hand.get, by_hand)]
    own += [*(attribute.aliases if attribute else ()), "" if fact.subject == USER else fact.subject]
    return dict.fromkeys(_terms(" ".join(loose)), False) | dict.fromkeys(_terms(" ".join(own)), True)


def _recap_document(recap: Recap) -> Document:
    """Without the facts that it lists, which are found by themselves."""
    told = (line for label, lines in recap.lines.items() if label not in ("Learned", "Settled") for line in lines)
    return dict.fromkeys(_terms(" ".join([*recap.digest.keywords * (recap.title != "Conversation"), *told])), True)


def _fact_vectors(view: View, facts: list[Fact], encoder: Encoder) -> Floats:
    known = dict(
        view.index.rows(f"SELECT id, vector FROM observations WHERE id {AMONG}", as_json([f.id for f in facts]))
    )
    return stack(known.get(fact.id) or encoder.encode(fact.text).tobytes() for fact in facts)


@cache
def _topic_vectors(encoder: Encoder) -> Floats:
    return stack(encoder.encode(f"{topic.title}: {', '.join(topic.aliases)}").tobytes() for topic in TOPICS.values())
