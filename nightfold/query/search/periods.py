"""The days that a query names, and how well other days agree with them."""

import re
from datetime import date

import numpy as np

from nightfold.language.dates import MONTH, find_days
from nightfold.query.search.terms import Floats, Numbers

MAX_PERIODS = 4
DECAY_DAYS = 12  # after which something that happened has mostly been told

DaySpan = tuple[int, int]  # the first and last day, as ordinals

_MONTH = re.compile(rf"\b{MONTH}\b", re.IGNORECASE)
# A statement dates things with "in"; a query may say "as of June 2024", "during June" or just "2024".
_BARE_MONTH = re.compile(
    rf"(?<!\d )(?<!\d\w\w )(?<!\d of )(?<!\d\w\w of )\b(?:(?:in )?({MONTH}),?(?= (?:19|20)\d\d\b)|during ({MONTH})\b)",
    re.IGNORECASE,
)
_YEAR = re.compile(r"\b(?:in|of|during|from|summer|winter|spring|autumn|fall) ((?:19|20)\d\d)\b", re.IGNORECASE)


def find_periods(text: str, today: date, last_day: int, *, past: bool) -> tuple[list[DaySpan], str]:
    """With the text that is left. "In June" is the last June that memory knows, and unless `past`, the next one too."""
    text = _BARE_MONTH.sub(r"in \1\2", re.sub(r",(?=\d{4})", ", ", text))
    if _MONTH.search(text) and 0 < last_day < today.toordinal():
        today = date.fromordinal(last_day)
    named = find_days(text, today, future=False)
    ahead = find_days(text, today, future=True) if named and not past else []
    periods = [(when.first, when.last) for when in [*named, *ahead]]
    for when in reversed(named):
        text = f"{text[: when.span[0]]} {text[when.span[1] :]}"
    periods += [(date(int(year), 1, 1), date(int(year), 12, 31)) for year in _YEAR.findall(text)]
    days = [(first.toordinal(), last.toordinal()) for first, last in dict.fromkeys(periods)]
    return days[:MAX_PERIODS], _YEAR.sub("", text)


def timeliness(days: Numbers, periods: list[DaySpan]) -> Floats:
    """1 within a period. It falls slowly after it, as things are told later, and quickly before."""
    found = np.zeros(days.shape, np.float32)
    for first, last in periods:
        away = np.maximum((first - days) * 2, days - last).clip(0).astype(np.float32)
        found = np.maximum(found, np.exp(away / -DECAY_DAYS))
    return found
