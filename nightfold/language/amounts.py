"""Finds amounts and their units: "$4.50", "7,861 steps", "12,50 €", "ten pages"."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from nightfold.language.dates import COUNTS, find_days
from nightfold.language.vocabulary import STOP_WORDS, bundled

_TABLES = tomllib.loads(bundled("units.toml"))
MONEY = frozenset(_TABLES["money"])
_UNIT_OF = {word: unit for table in _TABLES.values() for unit, written in table.items() for word in written}
_SIGNS = [word for word, unit in _UNIT_OF.items() if unit in MONEY and len(word) < 4 and word != "won"]
_SPENDING = re.compile(r"\b(?:spen[dt]|pa(?:id|y)|cost|bought|charged|tipped)", re.IGNORECASE)


def _any(written: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(written, key=len, reverse=True)))


_AMOUNT = re.compile(
    rf"""(?<![\w:/.,#-])(?:(?P<before>{_any(_SIGNS)})\ ?)?
    (?P<number>\d{{1,3}}(?:(?:,\d{{2,3}})*,\d{{3}})(?!\d)(?:\.\d+)? | \d{{1,3}}(?:\.\d{{3}})+,\d\d?
        | \d+(?:[.,]\d+)? | (?:{"|".join(COUNTS)})\b)
    (?P<thousands>k\b)?(?![:\d]|\ ?[ap]m\b|st\b|nd\b|rd\b|th\b)
    (?:[ -]?(?P<after>{_any(_UNIT_OF)})(?!\w)|\ (?P<noun>[a-z-]+s)\b)?""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class Amount:
    value: float
    unit: str | None
    span: tuple[int, int]


def _number(text: str) -> float:
    if text.lower() in COUNTS:
        return COUNTS[text.lower()]
    decimal_comma = re.search(r",\d\d?$", text)
    return float(text.replace(".", "").replace(",", ".") if decimal_comma else text.replace(",", ""))


def unit_named(word: str, text: str = "") -> str:
    """The one spelling of a unit. `text` tells pounds spent from pounds weighed."""
    unit = _UNIT_OF.get(word.lower(), word.upper() if word.upper() in MONEY else word)
    return "GBP" if word.lower().startswith("pound") and _SPENDING.search(text) else unit


def find_amounts(text: str) -> list[Amount]:
    """Those with a known unit first. Dates and times of day are not amounts."""
    dated = [when.span for when in find_days(text, date(2000, 1, 1), future=False)]
    found = []
    for match in _AMOUNT.finditer(text):
        if any(start <= match.start("number") < end for start, end in dated):
            continue
        value, written, noun = (
            _number(match["number"]),
            match["before"] or match["after"],
            (match["noun"] or "").lower(),
        )
        unit = unit_named(written, text) if written else noun if noun and noun not in STOP_WORDS else None
        if not written and re.search(r"\bstep", text, re.IGNORECASE):
            unit = "steps"
        if match["number"].isalpha() and not unit:
            continue  # "a good one"
        if match["thousands"]:  # "ran 5k" is kilometres
            value, unit = (value * 1000, unit) if unit or _SPENDING.search(text) else (value, "km")
        found.append((not written, match["number"].isalpha(), Amount(value, unit, match.span())))
    return [amount for *_, amount in sorted(found, key=lambda ranked: ranked[:2])]
