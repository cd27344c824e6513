"""Lengths of time: "two weeks", "6 wks", "a couple of days"."""

import re
from dataclasses import dataclass

from dateutil.relativedelta import relativedelta

from nightfold.language.numbers import CARDINAL, number_of

COUNT = rf"(?:\d{{1,3}}|(?:a[ ])?couple(?:[ ]of)?|(?:a[ ])?few|an?|{CARDINAL})"
UNIT = r"(?:day|week|wk|fortnight|month|mth|mo|year|yr)"
_SHORT = {"wk": "week", "wknd": "weekend", "mth": "month", "mo": "month", "yr": "year"}
_DURATION = re.compile(
    rf"""\b(?:for\ (?:about\ |around\ |at\ least\ |like\ )?|over\ (?=the\ next\ )|(?=another\ )
        |(?={COUNT}\ more\ ))
    (?P<further>another\ |the\ next\ )?(?:(?:{COUNT}(?:\ ?[–-]\ ?|\ to\ |\ or\ ))??(?P<count>{COUNT})\ ?)?
    (?P<more>more\ )?(?P<unit>{UNIT})s?\b
    (?!\ (?:now|already|so\ far|at\ a\ time|old|a\ |per\ |each|every|after|before))""",
    re.IGNORECASE | re.VERBOSE,
)
_SO_FAR = re.compile(r"\b(?:been|was|were|had|(?:have|has)n'?t|(?:have|has|\w+'ve) (?:not |\w+ed\b))", re.IGNORECASE)
_BAN = re.compile(
    r"\b(?:no|can'?t|cannot|not allowed|not to|mustn'?t|must not|avoid\w*)\b|(?:^|'m |'re |am |is )off (?!to)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Duration:
    length: relativedelta
    from_now: bool  # "for another week", "no lifting for a week"; not so "keep receipts for a year"


def unit_of(word: str) -> str:
    return _SHORT.get(word.lower(), word.lower())


def count_of(words: str) -> int:
    vague = (
        2 if "couple" in words.lower() else 3 if "few" in words.lower() else 1 if words.lower() in ("a", "an") else 0
    )
    return vague or int(number_of(words))


def length_of(count: int, unit: str) -> relativedelta:
    days = {"day": 1, "week": 7, "fortnight": 14}.get(unit, 0)
    return relativedelta(days=count * days, months=count * {"month": 1, "year": 12}.get(unit, 0))


def find_duration(text: str) -> Duration | None:
    """How long something is to last. How long it has lasted, as in "I've had it for a week", does not count."""
    for match in _DURATION.finditer(text := text.replace("’", "'")):
        clause = re.split(r"[,;.]| and (?!off)| but | so ", text[max(0, match.start() - 200) : match.start()])[-1]
        further = bool(match["further"] or match["more"])
        if not (match["count"] or further) or (_SO_FAR.search(clause) and not further):
            continue
        try:
            count = count_of(match["count"] or "a")
        except ValueError:
            continue
        if count < 1000:
            return Duration(length_of(count, unit_of(match["unit"])), further or bool(_BAN.search(clause)))
    return None
