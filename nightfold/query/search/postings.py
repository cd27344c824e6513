"""An inverted index in arrays, in which a term also finds its other forms, its misspellings and its near synonyms."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import OSA

from nightfold.language.stems import stem
from nightfold.query.search.terms import WIDTH, Floats, Numbers, unit, vectors

COMPARED = 12_000  # a query is compared by meaning with the commonest terms only, which bounds its cost
PREFIX_DIMENSIONS = 96  # the vectors were trained so that their first dimensions can stand for the whole
SYNONYMS, UNLIKE, SYNONYM = (
    20,
    0.28,
    0.85,
)  # how many a term has, the cosine at which they begin, the best one's strength
ORDINARY_LENGTH = 50  # terms; a longer document matches more by chance, and its matches count for less

Document = Mapping[str, bool]  # each term, and whether it is stated rather than only asked about
Likeness = dict[int, float]  # how well indexed terms, by number, stand in for one of the query's


class Found(NamedTuple):
    """Every meeting of a query's term with a document."""

    terms: Numbers
    documents: Numbers
    strengths: Floats
    stated: NDArray[np.bool_]


class Postings:
    """Documents are numbered in the order they were added, and so are terms."""

    def __init__(
        self, terms: Sequence[str] = (), entries: Numbers | None = None, meanings: Floats | None = None, size: int = 0
    ) -> None:
        self.numbers: dict[str, int] = {}
        self._forms: dict[str, list[int]] = defaultdict(list)
        self._learn(terms)
        self.entries = (
            np.zeros(0, np.int64) if entries is None else entries
        )  # sorted: term << 32 | document << 1 | stated
        self.meanings = np.zeros((0, WIDTH), np.float32) if meanings is None else meanings
        self.size = size

    def _learn(self, terms: Sequence[str]) -> None:
        for term in terms:
            self._forms[stem(term)].append(self.numbers.setdefault(term, len(self.numbers)))

    def add(self, documents: Sequence[Document]) -> None:
        numbers = self.numbers
        if new := list(dict.fromkeys(term for document in documents for term in document if term not in numbers)):
            self._learn(new)
            self.meanings = np.concatenate([self.meanings, vectors(new)])
        listed = (
            numbers[term] << 32 | n << 1 | stated
            for n, document in enumerate(documents, self.size)
            for term, stated in document.items()
        )
        added = np.sort(np.fromiter(listed, np.int64))
        self.entries = np.insert(self.entries, np.searchsorted(self.entries, added), added)
        self.size += len(documents)
        for derived in ("starts", "documents", "counts", "_frequencies", "_discounts", "_compared", "_spellings"):
            vars(self).pop(derived, None)

    @cached_property
    def starts(self) -> Numbers:
        """Where each term's entries begin, and where the last ones end."""
        return np.searchsorted(self.entries, np.arange(len(self.numbers) + 1) << 32)

    @cached_property
    def documents(self) -> Numbers:
        """Of each entry."""
        return (self.entries & 0xFFFFFFFF) >> 1

    @cached_property
    def counts(self) -> Numbers:
        """Of terms in each document."""
        return np.bincount(self.documents, minlength=self.size)

    @cached_property
    def _frequencies(self) -> list[int]:
        return list(np.diff(self.starts).tolist())

    @cached_property
    def _discounts(self) -> Floats:
        return np.array((ORDINARY_LENGTH / self.counts.clip(ORDINARY_LENGTH)) ** 0.2, np.float32)

    @cached_property
    def _compared(self) -> tuple[Numbers, Floats, Floats]:
        commonest = np.argsort(-np.diff(self.starts), kind="stable")[:COMPARED]
        pool = unit(self.meanings[commonest])
        return commonest, unit(pool[:, :PREFIX_DIMENSIONS]).T.copy(), pool

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        """By first letter, which is rarely the one mistyped."""
        found = defaultdict(list)
        for term in self.numbers:
            found[term[0]].append(term)
        return found

    def _forms_of(self, term: str) -> list[int]:
        return self._forms.get(stem(term), [])

    def holding(self, term: str) -> set[int]:
        """The documents that have it, in any form."""
        spans = (self.documents[self.starts[n] : self.starts[n + 1]] for n in self._forms_of(term))
        return {document for span in spans for document in span.tolist()}

    def frequency(self, term: str) -> int:
        return sum(self._frequencies[number] for number in self._forms_of(term))

    def spelt_like(self, term: str) -> list[str]:
        """Those one slip away, or two if the word is long or has the same letters."""
        near = process.extract(term, self._spellings.get(term[0], []), scorer=OSA.distance, score_cutoff=2)
        fewest = (found for found, slips, _ in near if slips == near[0][1])
        return [found for found in fewest if near[0][1] < 2 or len(term) > 10 or set(found) == set(term)]

    def _alike(self, meanings: Floats, wordings: Sequence[Mapping[str, float]]) -> list[Likeness]:
        compared, heads, pool = self._compared
        found = []
        for glance, meaning, wording in zip(
            unit(meanings[:, :PREFIX_DIMENSIONS]) @ heads, meanings, wordings, strict=True
        ):
            near = np.flatnonzero(glance > UNLIKE)
            cosines = pool.take(near, axis=0) @ meaning
            kept = cosines.argsort()[-SYNONYMS:]
            strengths = (cosines[kept] - UNLIKE) * (SYNONYM / (1 - UNLIKE))
            likeness = {n: s for n, s in zip(compared[near[kept]].tolist(), strengths.tolist(), strict=True) if s > 0}
            for word, strength in wording.items():
                likeness |= {n: max(strength, likeness.get(n, 0)) for n in self._forms_of(word)}
            found.append(likeness)
        return found

    def match(self, meanings: Floats, wordings: Sequence[Mapping[str, float]]) -> Found:
        """Each term of a query comes as its unit vector, and the words that are known to stand for it."""
        alike = self._alike(meanings, wordings)
        numbers = np.fromiter((number for likeness in alike for number in likeness), np.int64)
        strengths = np.fromiter((strength for likeness in alike for strength in likeness.values()), np.float32)
        asked = np.fromiter((n for n, likeness in enumerate(alike) for _ in likeness), np.int64)
        counts = self.starts[numbers + 1] - self.starts[numbers]
        entries = self.entries.take(
            np.repeat(self.starts[numbers] - counts.cumsum() + counts, counts) + np.arange(counts.sum())
        )
        documents = (entries & 0xFFFFFFFF) >> 1
        return Found(
            asked.repeat(counts),
            documents,
            strengths.repeat(counts) * self._discounts.take(documents),
            entries & 1 == 1,
        )
