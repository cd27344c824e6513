"""The date and time that start each line of a WhatsApp export, in any phone's locale."""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from nightfold.errors import InputError
from nightfold.log import YEARS
from nightfold.settings import DateOrder

_UNSEEN = "\u061c\u200e\u200f\u202a-\u202e\ufeff"
_DOT = rf"[{_UNSEEN}]?[./-]\s?"
_DATE = rf"(?P<a>\d{{1,4}}){_DOT}(?P<b>\d\d?){_DOT}(?P<c>\d{{1,4}})(?!\d)"
_CLOCK = r"(?P<hour>\d\d?)(?:[:.]|\sh\s)(?P<minute>\d\d)(?:[:.](?P<second>\d\d))?(?!\d)"
_WORDS = r"[^\d\n\[\]:]{0,30}?"
_OPEN, _CLOSE = rf"[{_UNSEEN}]*(?P<bracket>\[)?[{_UNSEEN}]*", r"(?(bracket)\]\s?|(?:\s[-–]|:)\s)"
_DATE_FIRST = re.compile(rf"{_OPEN}{_DATE}(?P<before>{_WORDS}){_CLOCK}(?P<after>{_WORDS}){_CLOSE}")
_CLOCK_FIRST = re.compile(rf"{_OPEN}(?P<before>{_WORDS}){_CLOCK}(?P<after>{_WORDS}){_DATE}[.{_UNSEEN}]*{_CLOSE}")
# In no known layout, but a year and a clock stand before a speaker.
_OTHER = re.compile(
    rf"{_OPEN}(?=[^\n\]]{{0,40}}\b20\d\d\b)[^\n\]]{{0,40}}\d[:.]\d\d[^\n\]]{{0,30}}?(?(bracket)\]|\s[-–])\s"
)
_SPEAKER = re.compile(r"[^:\n]{1,100}: ")
# Locales' words for "at", "year" and "o'clock", which do not bear on the hour.
_JOINING = re.compile(r"(?<!\S)(?:à|às|um|kl|klo|uhr|be|г|р|ч|น)\.?,?(?!\S)", re.IGNORECASE)
_BUDDHIST_ERA = 543
_FIRST_BUDDHIST_YEAR = 52  # WhatsApp dates from 2009, which Thai phones write as 52 or 2552

Hours = tuple[float, float]  # the hours at which a part of the day starts and ends
_HALVES: dict[str, set[Hours]] = {"am": {(0, 12)}, "pm": {(12, 24)}}


@dataclass(frozen=True)
class Stamp:
    match: re.Match[str]

    @property
    def style(self) -> tuple[bool, bool]:
        """One phone writes one style."""
        return bool(self.match["bracket"]), self.match.re is _CLOCK_FIRST

    @property
    def date(self) -> str:
        return "" if self.match.re is _OTHER else "/".join(f"{int(self.match[name]):02}" for name in "abc")

    @property
    def is_understood(self) -> bool:
        return self.match.re is not _OTHER and (not self._period or bool(_periods(self._period)))

    @property
    def _period(self) -> str:
        return _key(_JOINING.sub("", f"{self.match['before']} {self.match['after']}"))

    @property
    def _written(self) -> str:
        return re.sub(f"[{_UNSEEN}]", "", self.match[0]).strip(" -–[]")

    def check_calendar(self) -> None:
        if self.date and 100 <= max(int(self.match[name]) for name in "ac") < 1900:
            raise InputError(
                f"the date in {self._written!r} is in the Persian, Islamic or another calendar that is not read; "
                "export again with the phone set to the Gregorian calendar"
            )

    def time(self, order: DateOrder) -> datetime:
        found, written = self.match, self._written
        if not self.is_understood or (hour := self._hour()) is None:
            raise InputError(f"the time {written!r} is not understood; export again with the phone set to English")
        a, b, c = (int(found[name]) for name in "abc")
        year, month, day = (a, b, c) if a > 31 else (c, b, a) if order == "dmy" else (c, a, b)
        if year < 100:
            year += 2500 if year >= _FIRST_BUDDHIST_YEAR else 2000
        if year - _BUDDHIST_ERA in YEARS:
            year -= _BUDDHIST_ERA
        try:
            return datetime(year, month, day, hour, int(found["minute"]), int(found["second"] or 0))
        except ValueError:
            raise InputError(f"there is no such time as {written!r}") from None

    def _hour(self) -> int | None:
        """None where languages that share the word disagree."""
        hour = int(self.match["hour"])
        if not self._period or hour > 12:
            return hour
        either = hour % 12, hour % 12 + 12
        hours = {min(either, key=lambda hour: _distance(hour + 0.5, period)) for period in _periods(self._period)}
        return hours.pop() if len(hours) == 1 else None


def stamp_of(line: str) -> Stamp | None:
    """One that is not understood counts only before a speaker: a message's own lines can start with a date too."""
    found = _DATE_FIRST.match(line) or _CLOCK_FIRST.match(line) or _OTHER.match(line)
    return Stamp(found) if found and (_SPEAKER.match(line, found.end()) or Stamp(found).is_understood) else None


def _key(words: str) -> str:
    return re.sub(f"[\\s.,،{_UNSEEN}]", "", words).casefold()


def _distance(hour: float, period: Hours) -> float:
    """In hours around the clock. Phones' tables differ on when the evening starts, so the nearer reading is taken."""
    start, end = period
    return 0 if (hour - start) % 24 < (end - start) % 24 else min((start - hour) % 24, (hour - end) % 24)


def _periods(key: str) -> set[Hours]:
    return _HALVES.get(key) or _named_periods().get(key, set())


@cache
def _named_periods() -> dict[str, set[Hours]]:
    """Every language's names for the parts of the day, from the Unicode CLDR, where phones get theirs."""
    from babel import Locale, localedata

    named = defaultdict(set)
    for name in localedata.locale_identifiers():
        if "_" in name and name not in ("zh_Hant", "sr_Latn"):
            continue
        locale = Locale.parse(name)
        hours = {part: next(iter(periods)) for part, periods in _HALVES.items()}
        for part, (rule, *_) in locale.day_period_rules.get(None, {}).items():
            start, end = (rule.get(edge, rule.get("at")) / 3600 for edge in ("from", "before"))
            hours[part] = start, end
            if part.startswith(("morning", "afternoon")) and not start < 12 < end:  # phones use these as AM and PM too
                hours[part] = hours["am" if start < 12 else "pm"]
        for width in ("abbreviated", "wide"):
            for part, words in locale.day_periods["format"][width].items():
                if part in hours:
                    named[_key(words)].add(hours[part])
    return named
