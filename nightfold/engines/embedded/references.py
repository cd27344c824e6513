"""Finds what a pronoun or a vague phrase stands for, and whom a description names."""

import re
from collections.abc import Callable
from typing import NamedTuple

from nightfold.engines.embedded.inputs import AFTER
from nightfold.engines.embedded.spans import Range, TaggedPassage, whole_words
from nightfold.engines.embedded.wording import Claim
from nightfold.language.stems import content_stems
from nightfold.reconcile.people import is_relation

LONGEST_NAME, LONGEST_PERSON = 8, 4  # words
_THIRD_PERSON = re.compile(r"(?:s?hes?|him|his|her|they|them|their)\b", re.IGNORECASE)
SINGULAR = re.compile(r"\b(?:s?hes?|him|his|her)\b(?:['’]s)?", re.IGNORECASE)
PRONOUN = re.compile(rf"{_THIRD_PERSON.pattern}|(?:i|we|its?|that|this|those|these|there|one)\b", re.IGNORECASE)
SELF = re.compile(r"\b(?:i|im|ive|my|me|we|our|us)\b", re.IGNORECASE)
POSSESSIVE = re.compile(r"['’](?:s|ll|d|ve|re)$")
_DESCRIBED = re.compile(r"(?:my|our|your|a|the) (?P<relation>[a-z' -]*[a-z])(?: (?P<name>(?-i:[A-Z]).*))?", re.I)
_MINE = re.compile(r"\b(?:my|our) ((?:\w+[ -]){0,2}\w+),? $", re.IGNORECASE)


class Copied(NamedTuple):
    text: str
    back: int  # how many messages before
    chance: float
    relation: str = ""  # of a person, where it stood before their name

    @property
    def gloss(self) -> str:
        return f"my {self.relation} {self.text}" if self.relation else self.text


Antecedent = Callable[[], Copied | None]  # whom the speaker last told of


def relation_ending(text: str) -> str:
    """ "ex", of the words before a name that end with "my ex"."""
    found = _MINE.search(text[-40:])
    return found[1].lower() if found and is_relation(found[1]) else ""


def relation_opening(text: str) -> str:
    """ "friend", of a clause whose subject is "my friend" alone."""
    found = re.match(r"(?:my|our|an?) (\w+) (?!and\b|n\b|&)", text, re.IGNORECASE)
    return found[1] if found and is_relation(found[1]) and not SELF.search(text, found.end()) else ""


def as_title(text: str) -> str:
    """A name ends where its phrase does."""
    return re.split(r"[,;:(]\s| [-–—(]", text)[0]


def as_person(text: str) -> str:
    """ "Ana", of "Ana's party". Empty for what is too long to name or describe somebody."""
    text = as_title(text)
    owner, *owned = re.split(r"['’]s (?=(.+))", text, maxsplit=1)
    text = owner if owned and not is_relation(owned[0]) else text
    return text if len(text.split()) <= LONGEST_PERSON else ""


def pointed(
    passage: TaggedPassage,
    pointer: str,
    run: Range,
    floor: float,
    avoid: Range = (0, 0),
    cut: Callable[[str], str] = str,
) -> Copied | None:
    """The words that those of the run point at, as `cut` leaves them."""
    shown = passage.output.shown
    firsts, lasts = passage.output.pointed(pointer, [word.token for word in passage.words[slice(*run)][:3]])
    avoided, found = {word.token for word in passage.words[slice(*avoid)]}, dict[str, Copied]()
    for part, words in zip(shown.parts, shown.words, strict=True):
        for n, word in enumerate(words if part.segment != AFTER else ()):
            if firsts[word.token] >= 0.02 and word.token not in avoided:
                last = max(words[n : n + LONGEST_NAME + 2], key=lambda other: lasts[other.token])
                start, end = whole_words(part.text, word.start, last.end)
                text, own = cut(part.text[start:end]), part.tag == "me" or not part.back
                earlier = found[text.lower()].chance if text.lower() in found else 0  # the same words, said twice
                relation = relation_ending(part.text[:start]) if own else ""
                found[text.lower()] = Copied(text, part.back, earlier + float(firsts[word.token]), relation)
    usable = (
        c
        for c in found.values()
        if c.chance >= floor and content_stems(c.text) and not re.search(r"[\n?!]|\. ", c.text[4:])
    )
    return max(usable, key=lambda copied: copied.chance, default=None)


def short_name(name: str) -> str:
    name = name.strip("\"'“”‘’* ")
    found = list(re.finditer(r"\w+", name))
    return name[: found[LONGEST_NAME - 1].end()] if len(found) > LONGEST_NAME else name


def name_and_relation(name: str, relation: str) -> tuple[str, str]:
    name, relation = POSSESSIVE.sub("", name), POSSESSIVE.sub("", relation).lower()
    if described := _DESCRIBED.fullmatch(name):
        first, _, rest = described["relation"].rpartition(" ")
        if is_relation(first) and not (described["name"] or is_relation(described["relation"])):  # "my boss tom"
            return rest, relation or first.lower()
        return described["name"] or "", relation or described["relation"].lower()
    if is_relation(name):
        return "", relation or name.lower()
    first, _, rest = name.partition(" ")
    return (rest, relation or first.lower()) if rest and is_relation(first) else (name, relation)


def person_of(claim: Claim, back: int) -> Copied | None:
    named = not claim.org and not claim.pasted and (claim.person or claim.relation)
    return Copied(claim.person or f"my {claim.relation}", back, 1) if named else None


def relative_in(text: str, back: int) -> Copied | None:
    """Somebody who is only mentioned, as in "my daughter set this up", if nobody else is."""
    found = {word.lower() for word in re.findall(r"(?i)\bmy (\w+)\b(?!['’])", text) if is_relation(word)}
    return Copied(f"my {found.pop()}", back, 1) if len(found) == 1 else None
