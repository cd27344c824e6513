"""Checks a model's words against what was said."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress

from lemminflect import getAllLemmas

from nightfold.errors import AnswerError
from nightfold.language.amounts import find_amounts
from nightfold.language.numbers import in_digits
from nightfold.language.phrases import words
from nightfold.language.stems import stem
from nightfold.language.vocabulary import CALENDAR, CHATTER
from nightfold.reconcile.people import nick_namer
from nightfold.redact import redact

LONGEST_TEXT = 600
STEM = 5  # letters that a name keeps when it is inflected

_NUMBER = re.compile(r"\d+(?:[.,'’]\d+| \d{3}\b)*(?:k\b)?", re.IGNORECASE)
_INNER_WORD = re.compile(r"(?<=[^.!?:…\s])(?<!: )(?:\s+[(\"“«]?|[-/])(?=([^\W\d_]{2,}))")
_OPENING = re.compile(r"(?:^|[.!?:…]\s+)[(\"“«]?([^\W\d_]{2,}+)(?!['’]t)(?=[\s'’]?(\w*))")
_GERMAN = re.compile(r"\b(?:ich|und|nicht|der|das|ist|für|über|eine?[nmr]?|meine?[nmr]?)\b", re.IGNORECASE)
_GARBLED = re.compile(r"(\D{2,80}?)\1{4}|[\x00-\x08\x0e-\x1f\x7f]")  # a loop, or a control character


def is_well_formed(text: str) -> bool:
    return 0 < len(text) <= LONGEST_TEXT and not _GARBLED.search(text) and redact(text) == text


def refuse_loops(items: Iterable[Hashable]) -> None:
    if max(Counter(items).values(), default=0) > 2:
        raise AnswerError("the model's answer repeats itself")


def readings(number: str) -> set[float]:
    """ "1,250" is a thousand and more in one country, and one and a quarter in another."""
    digits, found = re.sub(r"[ '’kK]", "", number), set()
    for grouping, point in (",.", ".,"):
        if not re.search(rf"\{grouping}(?!\d\d\d|\d\d,)", digits):
            with suppress(ValueError):
                found.add(float(digits.replace(grouping, "").replace(point, ".")))
    return found | {value * 1000 for value in found if number[-1] in "kK"}


def _numbers(text: str) -> Iterator[set[str | float]]:
    for number in _NUMBER.findall(text):
        yield {number, *readings(number)}


def terms(text: str) -> set[str | float]:
    """All the words and numbers that a text can vouch for."""
    said = words(text)
    found: set[str | float] = {word[:n] for word in [*said, *map(stem, said)] for n in (3, 4, STEM)}
    found |= {amount.value for amount in find_amounts(text)}
    return found.union(*_numbers(text), map(float, re.findall(r"\d+", f"{text} {in_digits(text)}")))


def stems(text: str) -> list[set[str | float]]:
    """For each word, the terms of which any one vouches for it. Its last letter may be an ending."""

    def shortest(word: str) -> int:
        return 3 if word.removesuffix("s") in CALENDAR else max(3, len(word) - 1)  # people write "tue" and "jan"

    return [{word[:STEM], word[: shortest(word)][:STEM]} for word in words(text) if not word.isdigit()]


def names_and_numbers(text: str) -> list[set[str | float]]:
    """The same for each name and number. A name is a capital inside a sentence, except in German, where any noun is."""
    names = [] if _GERMAN.search(text) else [word for word in _INNER_WORD.findall(text) if word[0].isupper()]
    return [*stems(" ".join([*names, *_opening_names(text)])), *_numbers(text)]


def _opening_names(text: str) -> Iterator[str]:
    """Any word has a capital where a sentence opens, so there a name is a given name, or a word that English lacks."""
    small = [word for word in re.findall(r"[^\W\d_]+", text) if word.islower()]
    english = 2 * sum(map(_is_english, small)) > len(small)
    for opening, following in _OPENING.findall(text):
        if not opening[0].isupper():
            continue
        word = opening.lower()
        given = bool(nick_namer().nicknames_of(word))
        if _is_english(word):  # "Rose teaches", and not "Will teach"
            is_name = bool(given or nick_namer().canonicals_of(word)) and _follows_a_subject(following)
        else:
            is_name = given or (english and not word.endswith(("ed", "ing")))
        if is_name:
            yield opening


def _is_english(word: str) -> bool:
    return word in CHATTER or bool(getAllLemmas(word))


def _follows_a_subject(word: str) -> bool:
    """A possessive's "s", or a verb such as "is", "teaches" or "taught"."""
    return word == "s" or any(lemma != word for lemma in getAllLemmas(word).get("VERB", ()))
