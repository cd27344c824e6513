"""Reads claims out of the network's word-by-word answers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from nightfold.engines.embedded.inputs import ASSISTANT_LABELS, HEADS
from nightfold.engines.embedded.network import Network, Odds, chances
from nightfold.vocabulary import topic_of

CLAIMED = 0.5
LONGEST_ABOUT = 8
_LABELS, _TOPICS = HEADS["label"], HEADS["topic"]
_BY_ASSISTANT = np.isin(_LABELS, ASSISTANT_LABELS)
_PRONOUN = re.compile(
    r"it|its|that|this|them|those|these|they|their|he|she|hes|shes|him|her|his|there|one", re.IGNORECASE
)
_BARE_ANSWER = re.compile(
    r"(?P<yes>y(?:es|eah?|ep|up|a)|sure|ok(?:ay)?|correct|right|exactly|definitely|absolutely|indeed|please)|n(?:o|ope|ah)",
    re.IGNORECASE,
)
_LOOSE = re.compile(r"and|but|so|or|then|also|plus|though|btw|lol|\n|[,;:.!?–—-]", re.IGNORECASE)

_AND = re.compile(r",? (?:and|or|&) |, ")
_LISTED = ("like", "dislike", "over")
_LEAD_IN = re.compile(
    r"(?:(?:since|because|as(?= (?:i|my|we)\b)|given that|honestly|actually|anyway|well|oh|tbh|fyi|for the record|by the way|speaking of [^,]+,"
    r"|(?:please )?(?:remember|note)(?: that|(?= (?:i|my|we|our)\b))|that(?= (?:i|my|we|our)\b)|(?:now|lately|recently),?(?= (?:i|we)\b))[,:]? +)*",
    re.IGNORECASE,
)
_NAME_BEFORE, _NAME_AFTER = (
    re.compile(r"(?:\b(?!(?:I|My|Our|The|And|But|So|Also)\b)[A-Z][a-z]+ )?$"),
    re.compile(r"(?: [A-Z][a-z]+\b)*"),
)
SURE_ATTRIBUTE = 0.5

Range = tuple[int, int]  # of words


@dataclass(frozen=True)
class Tagged:
    start: int
    quote: str
    label: str
    topic: str
    about: str
    wording: str = ""  # when it is not all of the quote
    pronoun: str = ""  # the word in the quote that stands for `about`
    person: str = ""
    person_pronoun: str = ""
    relation: str = ""
    org: bool = False
    answer: bool = False
    yes: bool | None = None  # for an answer that is only a yes or a no
    leans_back: bool = False  # something in it was resolved from the message before

    @property
    def unresolved(self) -> bool:
        return not self.about or bool(self.person_pronoun and not (self.person or self.relation))


def _runs(inside: np.ndarray, begins: np.ndarray | None = None) -> list[Range]:
    runs: list[Range] = []
    for n in map(int, np.flatnonzero(inside)):
        if runs and runs[-1][1] == n and (begins is None or not begins[n]):
            runs[-1] = runs[-1][0], n + 1
        else:
            runs.append((n, n + 1))
    return runs


class _Half:
    """One of the two texts that the network was shown, with its answers for each word."""

    def __init__(self, text: str, words: list[tuple[int, int, int]], odds: Odds) -> None:
        self.text, self.words, self.odds = text, words, odds[[token for *_, token in words]]

    def span(self, run: Range) -> tuple[int, int]:
        """Never part of a word, an address or a number."""
        start, end = self.words[run[0]][0], self.words[run[1] - 1][1]
        before = re.search(r"(?:[\w$€£#@]|[-'’/.,:](?=\w))*$", self.text[max(0, start - 80) : start + 1])
        after = re.match(r"(?:[\w%]|[-'’/.@](?=\w)|(?<=\d)[,:](?=\d))*", self.text[end - 1 :])
        return start - max(0, len(before[0]) - 1 if before else 0), end + max(0, len(after[0]) - 1 if after else 0)

    def said(self, run: Range) -> str:
        return self.text[slice(*self.span(run))]

    def name(self, run: Range) -> str:
        """With the rest of the name, if only part was marked."""
        start, end = self.span(run)
        before, after = _NAME_BEFORE.search(self.text[:start]), _NAME_AFTER.match(self.text[end:])
        opens = before and re.search(r"(?:^|[.!?] )$", self.text[: before.start()])  # any word has a capital there
        whole = before and after and self.text[start].isupper() and not _PRONOUN.fullmatch(self.text[start:end])
        return (
            f"{'' if opens else before[0]}{self.text[start:end]}{after[0]}"
            if whole and before and after
            else self.text[start:end]
        )

    def trimmed(self, run: Range) -> Range:
        first, last = run
        while last - first > 1 and _LOOSE.fullmatch(self.text[slice(*self.words[first][:2])]):
            first += 1
        while last - first > 1 and _LOOSE.fullmatch(self.text[slice(*self.words[last - 1][:2])]):
            last -= 1
        return first, last

    def best(self, chance: np.ndarray, within: Range, floor: float) -> tuple[float, Range] | None:
        part = chance[slice(*within)]
        if not part.size or (peak := float(part.max())) < floor:
            return None
        first, last = next(run for run in _runs(part >= min(0.5, peak / 2)) if run[0] <= part.argmax() < run[1])
        return peak, (within[0] + first, within[0] + last)


def tag(network: Network, earlier: str, text: str, *, assistant: bool = False) -> Iterator[Tagged]:
    shown = network.inputs.message(earlier, text, assistant)
    if not shown.words[1]:
        return
    odds = network.run(shown)
    half = _Half(text, shown.words[1], odds)
    extent = chances(half.odds, "extent")
    if (inside := 1 - extent[:, 0]).max() < CLAIMED:
        return
    context, about = _Half(earlier, shown.words[0], odds), chances(half.odds, "about")
    named = 1 - about[:, 0]
    for whole in _claims(half, inside, extent[:, 1] > extent[:, 2], named):
        for claim in _by_stance(half, whole, named):
            surest = half.best(named, claim, 0)
            assert surest
            first, items = _read(half, context, claim, surest[1], assistant), _things(named, claim)
            between = [half.text[half.span(a)[1] : half.span(b)[0]] for a, b in pairwise(items)]
            if first.label not in _LISTED or first.answer or not between or not all(map(_AND.fullmatch, between)):
                yield first
                continue
            # "I love jazz and techno" is two tastes, and either can change without the other.
            head, tail = (
                half.text[first.start : half.span(items[0])[0]],
                half.text[half.span(items[-1])[1] : half.span(claim)[1]],
            )
            for item in items:
                yield replace(
                    _read(half, context, claim, item, assistant),
                    label=first.label,
                    wording=head + half.said(item) + tail,
                )


def _things(named: np.ndarray, claim: Range) -> list[Range]:
    return [(claim[0] + first, claim[0] + last) for first, last in _runs(named[slice(*claim)] >= 0.5)]


def _by_stance(half: _Half, claim: Range, named: np.ndarray) -> Iterator[Range]:
    """Cuts a claim where it goes on to say something else of another thing."""
    start, labels = claim[0], chances(half.odds, "label")
    for one, other in pairwise(_things(named, claim)):
        said = [_LABELS[labels[slice(*thing)].mean(axis=0).argmax()] for thing in (one, other)]
        gap = range(one[1], other[0])
        joints = [n for n in gap if _LOOSE.fullmatch(half.text[slice(*half.words[n][:2])])]
        if gap and (said[0] != said[1] or said[0] == "measure") and (joints or {*said} == {"like", "dislike"}):
            cut = joints[0] if joints else gap[0]
            yield half.trimmed((start, cut))
            start = cut
    yield half.trimmed((start, claim[1]))


def _claims(half: _Half, inside: np.ndarray, begins: np.ndarray, named: np.ndarray) -> list[Range]:
    """A piece that names nothing belongs to the claim beside it, or is none."""
    claims: list[Range] = []
    loose: Range | None = None
    for first, last in _runs(inside >= 0.35, begins & (inside >= 0.35)):
        if named[first:last].max() >= 0.25:
            start = loose[0] if loose and first - loose[1] <= 1 and _joined(half, loose[1], first) else first
            claims, loose = [*claims, (start, last)], None
        elif claims and first - claims[-1][1] <= 1 and _joined(half, claims[-1][1], first):
            claims[-1] = claims[-1][0], last
        else:
            loose = first, last
    return [
        half.trimmed(c) for c in claims if np.average(inside[slice(*c)], weights=named[slice(*c)] + 0.05) >= CLAIMED
    ]


def _joined(half: _Half, end: int, start: int) -> bool:
    return not re.search(r"[.!?\n]", half.text[half.words[end - 1][0] : half.words[start][0]])


def _read(half: _Half, context: _Half, claim: Range, thing: Range, assistant: bool) -> Tagged:
    def decided(head: str) -> np.ndarray:
        chance = chances(half.odds, head)
        return (2 * chance[slice(*thing)].mean(axis=0) + chance[slice(*claim)].mean(axis=0)) / 3  # type: ignore[no-any-return]

    def referent(column: int, before: int) -> tuple[str, bool]:
        places = ((half, (0, before)), (context, (0, len(context.words))))
        found = [
            (best, where)
            for where, within in places
            if (best := where.best(chances(where.odds, "referent")[:, column], within, 0.12))
        ]
        best, where = max(found, key=lambda option: option[0][0], default=(None, half))
        return (where.said(where.trimmed(best[1])), where is context) if best else ("", False)

    who = chances(half.odds, "who")
    person, org, relation = (half.best(who[:, column], claim, 0.5) for column in (1, 2, 3))
    name = half.name(found[1]) if (found := person or org) else ""
    name, about = re.sub(r"['’](?:s|ll|d|ve|re)$", "", name), half.said(half.trimmed(thing))
    answer, bare = bool(decided("answer").argmax()), _BARE_ANSWER.fullmatch(about)
    pronoun, person_pronoun, back, also_back = "", "", False, False
    if _PRONOUN.fullmatch(word := re.sub(r"['’]s$", "", about)) or bare:
        pronoun, (about, back) = word, referent(1, thing[0])
    if found and _PRONOUN.fullmatch(name):
        person_pronoun, (name, also_back) = name, referent(2, found[1][0])
    labels, topics = decided("label") * (assistant == _BY_ASSISTANT), decided("topic")
    topic, quote = _TOPICS[int(topics.argmax())], half.said(claim)
    lead_in = len(found_lead[0]) if (found_lead := _LEAD_IN.match(quote)) and found_lead[0] != quote else 0
    return Tagged(
        start=half.span(claim)[0] + lead_in,
        quote=quote[lead_in:],
        label=_LABELS[int(labels.argmax())],
        topic=topic if topics.max() >= SURE_ATTRIBUTE else topic_of(topic),
        about=" ".join(about.split()[:LONGEST_ABOUT]).strip("\"'“”‘’"),
        pronoun=pronoun,
        person=name,
        person_pronoun=person_pronoun,
        relation=re.sub(r"['’]s$", "", half.said(relation[1])).lower() if relation else "",
        org=bool(org and not person),
        answer=answer or bool(bare),
        yes=bool(bare["yes"]) if bare else None,
        leans_back=back or also_back or answer,
    )
