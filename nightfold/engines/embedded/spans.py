"""A passage with the network's answers for each word, and where in it claims start and end.

The network says where a claim lies. Unless it is sure that a clause starts or ends there, the claim is widened to one.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

import numpy as np

from nightfold.engines.embedded.inputs import HEADS, Word
from nightfold.engines.embedded.network import Floats, Output

Range = tuple[int, int]  # of words

MIN_INSIDE, MIN_NAMED = 0.2, 0.06  # for a word to count as part of a claim, and as naming its thing
SURE_START, SURE_OUTSIDE = 0.8, 0.97
MAX_WIDENING = 14  # words; speech without punctuation may have no nearer end of a clause
LONGEST_SCRAP = 3  # words
MAX_LEAD_IN = 3  # words such as "remember that", which a sure start leaves out
_CONJUNCTIONS = frozenset("and n but so or then also plus though since because cos cause".split())
_INTERJECTIONS = frozenset("btw lol lmao haha ugh oh ok okay uh um anyway tho".split())
_PUNCTUATION = frozenset('\n,;:.!?–—-()…"“”')
_STOPS = frozenset("\n.!?")
_SUBJECTS = frozenset("i im ive we".split())
_ANY_SUBJECTS = _SUBJECTS | frozenset("he hes she shes it its they my our".split())
_DEPENDENT = re.compile(r"(?:\w+ )?(?:which|whose|whom?)\b|(?:until|if)\b", re.I)  # a clause that needs the one before
_LACKS_VERB = re.compile(r"(?:[\w']+,? ){0,3}[\w']+, who\b[^,]*")  # "Ana, who is my dentist"
# Leaving one of these out of its clause could turn the meaning round.
_QUALIFIER = re.compile(r"n['’]t\b|\b(?:not|no|never|dont|didnt|cant|wont|if|unless|except|maybe|doubt)\b", re.I)


def runs(inside: np.ndarray, begins: np.ndarray | None = None) -> list[Range]:
    found: list[Range] = []
    for n in np.flatnonzero(inside).tolist():
        if found and found[-1][1] == n and (begins is None or not begins[n]):
            found[-1] = found[-1][0], n + 1
        else:
            found.append((n, n + 1))
    return found


def whole_words(text: str, start: int, end: int) -> tuple[int, int]:
    """Never part of a word, an address or a number."""
    while start and re.fullmatch(r"[\w$€£#@]\w|\w[-'’/.]|[-'’/.]\w|[$€£#@].", text[start - 1 : start + 1]):
        start -= 1
    after = re.match(r"(?:[\w%]|[-'’/.@](?=\w)|(?<=\d)[,:](?=\d))*", text[end - 1 :])
    return start, end + max(0, len(after[0]) - 1 if after else 0)


class TaggedPassage:
    def __init__(self, output: Output) -> None:
        self.output, self.text = output, output.shown.parts[output.shown.main].text
        self.words: list[Word] = output.shown.words[output.shown.main]
        self.chance = cache(self._chance)
        self.inside, self.named = (1 - self.chance(head)[:, 0] for head in ("extent", "about"))

    def _chance(self, head: str) -> Floats:
        return self.output.chances(head)[[word.token for word in self.words]]

    def word(self, n: int) -> str:
        return self.text[self.words[n].start : self.words[n].end].lower()

    def is_punctuation(self, n: int) -> bool:
        """Between phrases, unlike that in "4.50" or "left-handed"."""
        word, (start, end, _) = self.word(n), self.words[n]
        glued = word != "\n" and self.text[start - 1 : start].isalnum() and self.text[end : end + 1].isalnum()
        glued |= word in '"“' and bool(re.fullmatch(r"\w .\w", self.text[max(0, start - 2) : end + 1]))  # not "a bit"
        return (word in _PUNCTUATION and not glued) or "\u2600" <= word[0] <= "\u27bf" or word[0] >= "\U0001f000"

    def breaks(self, n: int) -> bool:
        if not 0 <= n < len(self.words):
            return True
        joins_subjects = n > 0 and self.word(n - 1) == "me"  # "me and Tom"
        return (self.word(n) in _CONJUNCTIONS and not joins_subjects) or self.is_punctuation(n)

    def span(self, run: Range) -> tuple[int, int]:
        return whole_words(self.text, self.words[run[0]].start, self.words[run[1] - 1].end)

    def said(self, run: Range) -> str:
        return self.text[slice(*self.span(run))]

    def without_interjections(self, run: Range) -> Range:
        """At its ends. In "the tests came back ok", one says something."""
        first, last = run
        while last - first > 2 and self.word(first) in _INTERJECTIONS:
            first, last = self.trimmed((first + 1, last))
        while last - first > 2 and self.word(last - 1) in _INTERJECTIONS - {"ok", "okay"}:
            first, last = self.trimmed((first, last - 1))
        return first, last

    def between(self, one: Range, other: Range) -> str:
        return self.text[self.span(one)[1] : self.span(other)[0]]

    def trimmed(self, run: Range) -> Range:
        first, last = run
        while last - first > 1 and self.breaks(first):
            first += 1
        while last - first > 1 and self.breaks(last - 1):
            last -= 1
        return first, last

    def best(self, chance: np.ndarray, within: Range, floor: float) -> Range | None:
        """The run of words around the likeliest one."""
        part = chance[slice(*within)]
        if not part.size or (peak := float(part.max())) < floor:
            return None
        first, last = next(run for run in runs(part >= min(0.5, peak / 2)) if run[0] <= part.argmax() < run[1])
        return within[0] + first, within[0] + last

    def whole_name(self, run: Range, ceiling: int) -> Range:
        """With the capitalised words that follow it: "Herr Vogt", not "Herr"."""
        first, last = run
        while last < ceiling and re.fullmatch(r"[A-Z][a-z]+ [A-Z][a-z]+", self.said((last - 1, last + 1))):
            last += 1
        return first, last if self.chance("who")[run[1] : last, 0].max(initial=0) < SURE_OUTSIDE else run[1]

    def things(self, claim: Range) -> list[Range]:
        return [(claim[0] + first, claim[0] + last) for first, last in runs(self.named[slice(*claim)] >= 0.5)]

    def label(self, run: Range) -> str:
        return HEADS["label"][int(self.chance("label")[slice(*run)].mean(axis=0).argmax())]

    def confidence(self, run: Range) -> float:
        """That the words are a claim, above all those that name its thing."""
        return float(np.average(self.inside[slice(*run)], weights=self.named[slice(*run)] + 0.05))


def claims_in(passage: TaggedPassage, floor: float) -> Iterator[tuple[Range, float]]:
    """Each with the network's confidence, which is at least `floor`."""
    extent = passage.chance("extent")
    pieces = _merged(passage, runs(passage.inside >= MIN_INSIDE, extent[:, 1] > extent[:, 2]))
    found = [(passage.trimmed(piece), passage.confidence(piece)) for piece in pieces]
    found = [(run, sure) for run, sure in found if sure >= floor and passage.named[slice(*run)].max() >= MIN_NAMED]
    taken = 0
    for n, ((first, last), confidence) in enumerate(found):
        ceiling = found[n + 1][0][0] if n + 1 < len(found) else len(passage.words)
        claim = _closed(passage, (_start(passage, first, taken), _end(passage, last, ceiling)), ceiling)
        if passage.inside[slice(*claim)].mean() >= MIN_INSIDE:  # one likely word does not make a clause a claim
            yield from ((passage.without_interjections(part), confidence) for part in _by_label(passage, claim))
            taken = claim[1]


def _merged(passage: TaggedPassage, pieces: list[Range]) -> list[Range]:
    """Two pieces of a sentence are one claim when one names nothing, or no new clause starts between them."""
    merged = pieces[:1]
    for piece in pieces[1:]:
        last = merged[-1]
        gap = range(last[1] - 1, piece[0] + 1)
        nameless = min(passage.named[slice(*run)].max() for run in (last, piece)) < MIN_NAMED
        if passage.span(last)[1] > passage.span(piece)[0]:
            one = True  # they share a word, such as "15.20"
        elif any(passage.is_punctuation(n) and passage.word(n) in _STOPS for n in gap):
            # "Not oak. Ash"
            settles = piece[1] - piece[0] < LONGEST_SCRAP and passage.label(last) in ("over", "decision")
            one = (nameless or settles) and len(gap) <= 3 and min(map(passage.confidence, (last, piece))) >= 0.5
        elif any(map(passage.breaks, gap)):
            one = len(gap) <= 4 and (nameless or _are_one_fact(passage, last, piece))
        else:
            differs = passage.chance("extent")[piece[0], 1] >= 0.5 and passage.label(last) != passage.label(piece)
            starts = differs or passage.word(piece[0]) in _ANY_SUBJECTS
            one = len(gap) <= 8 and (nameless or not starts)
        merged[-1:] = [(last[0], piece[1])] if one else [last, piece]
    return merged


def _are_one_fact(passage: TaggedPassage, one: Range, other: Range) -> bool:
    """A few words with no subject belong to the fact beside them: "my dentist, Dr. Roth"."""
    scraps = [run for run in (one, other) if run[1] - run[0] <= LONGEST_SCRAP and passage.word(run[0]) not in _SUBJECTS]
    labels = {passage.label(one), passage.label(other)}
    leans = bool(scraps or _LACKS_VERB.fullmatch(passage.said(passage.trimmed(one))))
    return leans and labels <= {"fact", "event", "measure"} and labels not in ({"event"}, {"measure"})


def _clause_start(passage: TaggedPassage, word: int, floor: int) -> int:
    return next(n + 1 for n in range(word - 1, floor - 2, -1) if n < floor or passage.breaks(n))


def _start(passage: TaggedPassage, first: int, floor: int) -> int:
    after_comma = first - 2 >= floor and passage.word(first - 1) == ","
    if after_comma and _DEPENDENT.match(passage.text, passage.words[first].start):
        return _clause_start(passage, first - 2, floor)
    if first + 1 < len(passage.words) and passage.word(first) == "that" and passage.word(first + 1) in _ANY_SUBJECTS:
        return first + 1
    clause = _clause_start(passage, first, floor)
    if clause == first or first - clause > MAX_WIDENING:
        return first
    if _QUALIFIER.search(passage.said((clause, first))):
        return clause
    begins, has_subject = passage.chance("extent")[first, 1], passage.word(first) in _SUBJECTS
    return (
        first
        if begins >= (0.5 if has_subject else SURE_START) and (has_subject or first - clause <= MAX_LEAD_IN)
        else clause
    )


def _end(passage: TaggedPassage, last: int, ceiling: int) -> int:
    """Past a conjunction too, where what follows it is too short to be a clause."""
    stops = [n for n in range(last, ceiling + 1) if n == ceiling or passage.breaks(n)]
    end = stops[0]
    if end - last > MAX_WIDENING:
        return last
    if end > last and passage.inside[last] <= 1 - SURE_OUTSIDE and not _QUALIFIER.search(passage.said((last, end))):
        return last
    if stops[1:] and passage.word(end) in ("and", "or") and 1 < stops[1] - end <= 3 and stops[1] <= ceiling:
        return stops[1] if stops[1] == len(passage.words) or passage.breaks(stops[1]) else end
    return end


def _closed(passage: TaggedPassage, claim: Range, ceiling: int) -> Range:
    """With the end of a bracket, a quotation or a main clause that it opens."""
    said = passage.said(claim)
    if _LACKS_VERB.fullmatch(said) and claim[1] + 1 < ceiling and passage.word(claim[1]) == ",":
        return claim[0], next((n for n in range(claim[1] + 2, ceiling) if passage.is_punctuation(n)), ceiling)
    for opener, closer in ("()", "“”", '""'):
        is_open = said.count(opener) % 2 if opener == closer else said.count(opener) > said.count(closer)
        ends = [n + 1 for n in range(claim[1], min(ceiling, claim[1] + MAX_WIDENING)) if passage.word(n) == closer]
        if is_open and ends:
            return claim[0], ends[0]
    return claim


def _by_label(passage: TaggedPassage, claim: Range) -> Iterator[Range]:
    """Cuts a claim between clauses where it goes on to another amount, or to another stance on another thing."""
    start = claim[0]
    for one, other in pairwise(passage.things(claim)):
        labels = {passage.label(one), passage.label(other)}
        differs = labels == {"measure"} or (len(labels) == 2 and labels <= {"like", "dislike", "over"})
        joints = [n for n in range(one[1], other[0]) if passage.breaks(n)]
        cut = next((n for n in joints if passage.word(n) in ("but", ";", ".")), joints[0] if joints else None)
        if differs and cut is not None and passage.said(one).lower() != passage.said(other).lower():
            yield passage.trimmed((start, cut))
            start = cut
    yield passage.trimmed((start, claim[1])) if start > claim[0] else claim
