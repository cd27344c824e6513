"""A text with the network's answers for each word, and where in it claims start and end.

The network says roughly where a claim lies. Its ends are then moved to the clause's, so that none stops mid-phrase.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from nightfold.engines.embedded.inputs import HEADS
from nightfold.engines.embedded.network import Odds, chances

Range = tuple[int, int]  # of words

CLAIMED, INSIDE, NAMED = 0.5, 0.35, 0.25
REACH = 12  # words by which a claim may be extended
_JOINTS = frozenset("and but so or then also plus though".split())
_TAILS = frozenset("btw lol lmao haha tbh fyi please pls thanks thx ok okay anyway".split())
_BREAKS = frozenset("\n,;:.!?–—-()")
_OPENERS = frozenset(
    "that given since because as cos cause bc remember note forget know honestly actually now yeah yes omg oh".split()
)
_SELF = frozenset("i im ive my we our".split())
_CONDITION = re.compile(
    r",? (?:except|unless|only (?:if|when)|as long as|because|but (?:not|only|never)|other than)\b", re.IGNORECASE
)
_CONDITIONAL = ("rule", "decision", "like", "dislike")
_COMPARISON = re.compile(r"\b(?:than|over|instead of)\b")


def runs(inside: np.ndarray, begins: np.ndarray | None = None) -> list[Range]:
    found: list[Range] = []
    for n in np.flatnonzero(inside).tolist():
        if found and found[-1][1] == n and (begins is None or not begins[n]):
            found[-1] = found[-1][0], n + 1
        else:
            found.append((n, n + 1))
    return found


class Marked:
    def __init__(self, text: str, words: list[tuple[int, int, int]], odds: Odds) -> None:
        self.text, self.words, self.odds = text, words, odds[[token for *_, token in words]]

    def chance(self, head: str) -> Odds:
        return chances(self.odds, head)

    def word(self, n: int) -> str:
        return self.text[self.words[n][0] : self.words[n][1]].lower()

    def breaks(self, n: int) -> bool:
        """Punctuation between phrases, unlike that in "4.50" or "left-handed"; or a joining word."""
        if not 0 <= n < len(self.words):
            return True
        word, (start, end, _) = self.word(n), self.words[n]
        glued = word != "\n" and self.text[start - 1 : start].isalnum() and self.text[end : end + 1].isalnum()
        return word in _JOINTS or word in _TAILS or (word in _BREAKS and not glued) or ord(word[0]) >= 0x2600

    def span(self, run: Range) -> tuple[int, int]:
        """Never part of a word, an address or a number."""
        start, end = self.words[run[0]][0], self.words[run[1] - 1][1]
        while start and re.fullmatch(r"[\w$€£#@]\w|\w[-'’/.]|[-'’/.]\w|[$€£#@].", self.text[start - 1 : start + 1]):
            start -= 1
        after = re.match(r"(?:[\w%]|[-'’/.@](?=\w)|(?<=\d)[,:](?=\d))*", self.text[end - 1 :])
        return start, end + max(0, len(after[0]) - 1 if after else 0)

    def said(self, run: Range) -> str:
        return self.text[slice(*self.span(run))]

    def between(self, one: Range, other: Range) -> str:
        return self.text[self.span(one)[1] : self.span(other)[0]]

    def trimmed(self, run: Range) -> Range:
        first, last = run
        while last - first > 1 and self.breaks(first):
            first += 1
        while last - first > 1 and self.breaks(last - 1) and self.word(last - 1) != ")":
            last -= 1
        return first, last

    def best(self, chance: np.ndarray, within: Range, floor: float) -> tuple[float, Range] | None:
        part = chance[slice(*within)]
        if not part.size or (peak := float(part.max())) < floor:
            return None
        first, last = next(run for run in runs(part >= min(0.5, peak / 2)) if run[0] <= part.argmax() < run[1])
        return peak, (within[0] + first, within[0] + last)

    def things(self, claim: Range) -> list[Range]:
        named = self.chance("about")[slice(*claim), 0] <= 0.5
        return [(claim[0] + first, claim[0] + last) for first, last in runs(named)]

    def label(self, run: Range) -> str:
        return HEADS["label"][int(self.chance("label")[slice(*run)].mean(axis=0).argmax())]

    def compares(self, one: Range, other: Range) -> bool:
        return bool(_COMPARISON.search(self.between(one, other)))


def claims_in(marked: Marked) -> Iterator[Range]:
    extent = marked.chance("extent")
    if (inside := 1 - extent[:, 0]).max() < CLAIMED:
        return
    named = 1 - marked.chance("about")[:, 0]
    pieces = _merged(marked, runs(inside >= INSIDE, extent[:, 1] > extent[:, 2]), named)
    sure = [
        marked.trimmed(piece)
        for piece in pieces
        if named[slice(*piece)].max() >= NAMED
        and np.average(inside[slice(*piece)], weights=named[slice(*piece)] + 0.05) >= CLAIMED
    ]
    for n, claim in enumerate(sure):
        floor, ceiling = sure[n - 1][1] if n else 0, sure[n + 1][0] if n + 1 < len(sure) else len(marked.words)
        sure[n] = _start(marked, claim[0], floor), _end(marked, claim[1], ceiling)
        yield from _by_label(marked, sure[n])


def _merged(marked: Marked, pieces: list[Range], named: np.ndarray) -> list[Range]:
    """Two pieces are one claim when one names nothing, or nothing divides them and they say the same kind of thing."""
    merged = pieces[:1]
    for piece in pieces[1:]:
        last = merged[-1]
        gap = range(last[1] - 1, piece[0] + 1)
        nameless = min(named[slice(*last)].max(), named[slice(*piece)].max()) < NAMED
        if any(marked.breaks(n) and marked.word(n) in ".!?\n" for n in gap):
            one = False
        elif (
            _CONDITION.match(marked.text, marked.words[marked.trimmed(last)[1] - 1][1])
            and marked.label(last) in _CONDITIONAL
        ):
            one = len(gap) <= 6
        elif any(map(marked.breaks, gap)) or marked.word(piece[0]) in _SELF - {"my", "our"}:
            one = nameless and len(gap) <= 4
        else:
            one = len(gap) <= 6 and (nameless or len(gap) > 2 or marked.label(last) == marked.label(piece) != "measure")
        merged[-1:] = [(last[0], piece[1])] if one else [last, piece]
    return merged


def _start(marked: Marked, first: int, floor: int) -> int:
    if (
        first - 2 >= floor
        and marked.word(first) in ("i", "we")
        and marked.word(first - 2) in ("a", "the", "this")
        and not marked.breaks(first - 1)
    ):
        return _start(marked, first - 2, floor)  # "a picture I took": the claim is about the picture
    if marked.word(first) in _SELF - {"my", "our"} or marked.chance("answer")[first, 1] > 0.5:
        return first
    for n in range(first - 1, max(floor, first - REACH) - 2, -1):
        if n < floor or marked.breaks(n) or marked.word(n) in _OPENERS:
            return n + 1
        if marked.word(first) in _SELF or marked.chance("who")[first, 0] < 0.5:
            break  # it has its subject
        if marked.word(n) in _SELF:
            return n
    return first


def _end(marked: Marked, last: int, ceiling: int) -> int:
    """A clause without punctuation, as in a voice transcript, has no end to go to."""
    while last < ceiling:
        if condition := _CONDITION.match(marked.text, marked.words[last - 1][1]):
            start = next((n for n in range(last, ceiling) if marked.words[n][0] >= condition.end()), ceiling)
            stop = next(
                (n for n in range(start, ceiling) if marked.breaks(n) and marked.word(n) not in ("and", "or")), ceiling
            )
            return stop if stop > start else last
        stop = next(
            (n for n in range(last, min(ceiling, last + REACH) + 1) if n == len(marked.words) or marked.breaks(n)), last
        )
        if (
            stop == last
            or (stop == len(marked.words) and stop - last > 2)
            or (stop < len(marked.words) and marked.word(stop) == "?" and stop - last > 2)
        ):
            break
        last = stop
    return last


def _by_label(marked: Marked, claim: Range) -> Iterator[Range]:
    """Cuts a claim where it goes on to say something else of another thing."""
    start = claim[0]
    for one, other in pairwise(marked.things(claim)):
        labels, gap = {marked.label(one), marked.label(other)}, range(one[1], other[0])
        joints = [n for n in gap if marked.breaks(n)]
        differs = len(labels) == 2 or labels == {"measure"}
        differs &= not _CONDITION.search(marked.between(one, other))
        if gap and differs and (joints or labels == {"like", "dislike"}) and not marked.compares(one, other):
            yield marked.trimmed((start, cut := joints[0] if joints else gap[0]))
            start = cut
    yield marked.trimmed((start, claim[1]))
