"""Finds amounts and their units: "$4.50", "7,861 steps", "12,50 €", "forty two thousand bucks"."""

import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from nightfold.language.dates import find_days
from nightfold.language.numbers import CARDINAL, number_of
from nightfold.language.vocabulary import STOP_WORDS, bundled

_TABLES = tomllib.loads(bundled("units.toml"))
MONEY = frozenset(_TABLES["money"])
_UNIT_OF = {word: unit for table in _TABLES.values() for unit, written in table.items() for word in written}
_SIGNS = [word for word, unit in _UNIT_OF.items() if unit in MONEY and len(word) < 4 and word != "won"]
_MONEY_TALK = re.compile(
    r"\b(?:spen[dt]|pa(?:id|y)|cost|bought|charged|tipped|budget|fees?\b|salary|price|worth|earn|savings|owe|loan"
    r"|rent|debt)",
    re.IGNORECASE,
)
_ON_THE_MOVE = re.compile(
    r"\b(?:r[au]n(?:s|ning)?|jog\w*|walk\w*|hik\w+|cycl\w+|bik(?:ed|ing)|r[io]de|sw[aiu]m\w*|row(?:ed|ing)|rac(?:e|ed|ing)"
    r"|on foot|parkrun|pace|treadmill)\b|\b(?:a|my|first) (?:5|10)k(?: in\b|[.,!]|$)",
    re.IGNORECASE,
)
_STEPS = re.compile(r"\bsteps\b|\bstep[ -](?:count|goal|target|total)", re.IGNORECASE)
_SCALES = {
    "k": 1e3,
    "grand": 1e3,
    "hundred": 100,
    "thousand": 1e3,
    "m": 1e6,
    "mil": 1e6,
    "million": 1e6,
    "billion": 1e9,
}
UNIT_CONTEXT_CHARS = 120  # on each side of a number that may tell its unit
FEWEST_STEPS = 100  # a smaller number beside "steps" counts something else, unless it says so


def _any(written: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(written, key=len, reverse=True)))


_AMOUNT = re.compile(
    rf"""(?<![\w:/.,#-])(?:(?P<before>{_any(_SIGNS)})\ ?)?
    (?P<number>\d{{1,3}}(?:(?:,\d{{2,3}})*,\d{{3}})(?!\d)(?:\.\d+)? | \d{{1,3}}(?:\.\d{{3}})+,\d\d?
        | \d{{1,15}}(?:[.,]\d+)? | {CARDINAL} | a(?=\ grand\b(?!\ (?!on|for|a\b|per|in)\w)))(?P<half>\ and\ a\ half)?
    (?P<scale>k\b|(?(before)m\b|(?!))|\ (?:grand|hundred|thousand|mil|[mb]illion)\b)?
    (?![:\d]|\ ?[ap]m\b|st\b|nd\b|rd\b|th\b)
    (?:[ -]?(?P<after>{_any(_UNIT_OF)})(?!\w)(?:\ (?:and\ )?(?P<cents>\d\d?|{CARDINAL})\ cents\b)?
        |\ (?P<noun>[a-z-]+s)\b)?""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class Amount:
    value: float
    unit: str | None
    span: tuple[int, int]


def _number(text: str) -> float:
    if not text[0].isdigit():
        return 1 if text.lower() == "a" else number_of(text)
    decimal_comma = re.search(r",\d\d?$", text)
    return float(text.replace(".", "").replace(",", ".") if decimal_comma else text.replace(",", ""))


def unit_named(word: str, text: str = "") -> str:
    """The one spelling of a unit. `text` tells pounds spent from pounds weighed."""
    unit = _UNIT_OF.get(word.lower(), word.upper() if word.upper() in MONEY else word)
    return "GBP" if word.lower().startswith("pound") and _MONEY_TALK.search(text) else unit


def find_amounts(text: str) -> list[Amount]:
    """Those with a known unit first. Dates and times of day are not amounts."""
    dated = {at for when in find_days(text, date(2000, 1, 1), future=False) for at in range(*when.span)}
    found = []
    for match in _AMOUNT.finditer(text):
        if match.start("number") in dated:
            continue
        with suppress(ValueError):
            if amount := _amount(match):
                found.append((not (match["before"] or match["after"]), not match["number"][0].isdigit(), amount))
    return [amount for *_, amount in sorted(found, key=lambda ranked: ranked[:2])]


def _amount(match: re.Match[str]) -> Amount | None:
    before = match.string[max(0, match.start() - UNIT_CONTEXT_CHARS) : match.start()]
    text = before + match.string[match.start() : match.end() + UNIT_CONTEXT_CHARS]
    written, noun = match["before"] or match["after"], (match["noun"] or "").lower()
    scale = (match["scale"] or "").strip().lower()
    number = _number(match["number"]) + (0.5 if match["half"] else 0)
    value = round(number * _SCALES.get(scale, 1) + _number(match["cents"] or "0") / 100, 6)
    unit = unit_named(written, text) if written else noun if noun and noun not in STOP_WORDS else None
    if not unit and not (_MONEY_TALK.search(text) or scale == "grand"):
        moving = scale == "k" and _ON_THE_MOVE.search(text)
        if _STEPS.search(text) and value >= FEWEST_STEPS and not (moving and "steps" not in before.lower()):
            unit = "steps"
        elif moving:
            value, unit = number, "km"
    if not (unit or match["number"][0].isdigit() or value > 12):
        return None  # "a good one"
    return None if match[0].lower() == "401k" else Amount(value, unit, match.span())
