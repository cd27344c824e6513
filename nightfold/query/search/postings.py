"""An inverted index in arrays, in which a term also finds its other forms, its misspellings and its near synonyms."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from nightfold.language.stems import stem
from nightfold.query.search.terms import WIDTH, Flags, Floats, Numbers, unit, vectors

MAX_COMPARED_TERMS = 12_000  # a query is compared by meaning with the commonest terms only, which bounds its cost
PREFIX_DIMENSIONS = 96  # the vectors were trained so that their first dimensions can stand for the whole
MAX_SYNONYMS, MIN_SYNONYM_COSINE, MAX_SYNONYM_STRENGTH = 20, 0.28, 0.85
ORDINARY_LENGTH = 50  # terms; a longer document matches more by chance, and its matches count for less

Document = Mapping[str, bool]  # each term, and whether it is stated rather than only asked about
Strengths = dict[int, float]  # how well indexed terms, by number, stand in for one of the query's


class TermMatches(NamedTuple):
    """An item for each pair of a query's term and a document that holds it, or a word that stands for it."""

    terms: Numbers
    documents: Numbers
    strengths: Floats
    stated: Flags


class Postings:
    """Documents are numbered in the order they were added, and so are terms."""

    def __init__(
        self, terms: Sequence[str] = (), entries: Numbers | None = None, meanings: Floats | None = None, size: int = 0
    ) -> None:
        self.numbers: dict[str, int] = {}
        self._forms: dict[str, list[int]] = defaultdict(list)
        self._number(terms)
        # Sorted. Each is term << 32 | document << 1 | stated.
        self.entries = np.zeros(0, np.int64) if entries is None else entries
        self.meanings = np.zeros((0, WIDTH), np.float32) if meanings is None else meanings
        self._prefixes, self.size = _prefixes(self.meanings), size

    def _number(self, terms: Sequence[str]) -> None:
        for term in terms:
            self._forms[stem(term)].append(self.numbers.setdefault(term, len(self.numbers)))

    def add(self, documents: Sequence[Document]) -> None:
        numbers = self.numbers
        if new := list(dict.fromkeys(term for document in documents for term in document if term not in numbers)):
            self._number(new)
            self.meanings = np.concatenate([self.meanings, meanings := vectors(new)])
            self._prefixes = np.concatenate([self._prefixes, _prefixes(meanings)])
        listed = (
            numbers[term] << 32 | n << 1 | stated
            for n, document in enumerate(documents, self.size)
            for term, stated in document.items()
        )
        added = np.sort(np.fromiter(listed, np.int64))
        self.entries = np.insert(self.entries, np.searchsorted(self.entries, added), added)
        self.size += len(documents)
        self._drop_derived()

    def select(self, documents: Sequence[int]) -> None:
        """Keeps these documents alone, numbered in this order."""
        numbers = np.full(self.size, -1)
        numbers[list(documents)] = np.arange(len(documents))
        moved = numbers[self.documents]
        self.entries = np.sort((self.entries & ~0xFFFFFFFE | moved << 1)[moved >= 0])
        self.size = len(documents)
        self._drop_derived()

    def _drop_derived(self) -> None:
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
    def _compared(self) -> tuple[Numbers, Floats]:
        """The terms that may be synonyms, and their prefixes."""
        frequencies = np.diff(self.starts)
        if len(frequencies) <= MAX_COMPARED_TERMS and frequencies.all():
            return np.arange(len(frequencies)), self._prefixes
        commonest = np.argsort(-frequencies, kind="stable")[: min(MAX_COMPARED_TERMS, np.count_nonzero(frequencies))]
        return commonest, self._prefixes.take(commonest, axis=0)

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        """By first letter, which is rarely the one mistyped."""
        found = defaultdict(list)
        for term in compress(self.numbers, self._frequencies):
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

    def _stand_ins(self, meanings: Floats, wordings: Sequence[Mapping[str, float]]) -> list[Strengths]:
        compared, prefixes = self._compared
        found = []
        for rough, meaning, wording in zip(_prefixes(meanings) @ prefixes.T, meanings, wordings, strict=True):
            near = compared[rough > MIN_SYNONYM_COSINE]
            cosines = unit(self.meanings.take(near, axis=0)) @ meaning
            kept = cosines.argsort()[-MAX_SYNONYMS:]
            strengths = (cosines[kept] - MIN_SYNONYM_COSINE) * (MAX_SYNONYM_STRENGTH / (1 - MIN_SYNONYM_COSINE))
            matched = {n: s for n, s in zip(near[kept].tolist(), strengths.tolist(), strict=True) if s > 0}
            for word, strength in wording.items():
                matched |= {n: max(strength, matched.get(n, 0)) for n in self._forms_of(word)}
            found.append(matched)
        return found

    def match(self, meanings: Floats, wordings: Sequence[Mapping[str, float]]) -> TermMatches:
        """Each term of a query comes as its unit vector, and the words that are known to stand for it."""
        stand_ins = self._stand_ins(meanings, wordings)
        numbers = np.fromiter((number for matched in stand_ins for number in matched), np.int64)
        strengths = np.fromiter((strength for matched in stand_ins for strength in matched.values()), np.float32)
        asked = np.fromiter((n for n, matched in enumerate(stand_ins) for _ in matched), np.int64)
        counts = self.starts[numbers + 1] - self.starts[numbers]
        entries = self.entries.take(
            np.repeat(self.starts[numbers] - counts.cumsum() + counts, counts) + np.arange(counts.sum())
        )
        documents = (entries & 0xFFFFFFFF) >> 1
        return TermMatches(
            asked.repeat(counts),
            documents,
            strengths.repeat(counts) * self._discounts.take(documents),
            entries & 1 == 1,
        )


def _prefixes(meanings: Floats) -> Floats:
    return unit(meanings[:, :PREFIX_DIMENSIONS])
