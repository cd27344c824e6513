"""Finds the day that a statement names, counting from the day on which it was said."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from dateutil import parser
from dateutil.relativedelta import MO, SA, relativedelta, weekday

_CALENDAR = parser.parserinfo()
MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_WEEKDAY = (
    r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|weds?|thu(?:rs?)?|fri|(?<=on[ ])sat"
    r"|(?<=on[ ])sun|(?<=this[ ])sat|(?<=next[ ])sat)"
)
_NTH = r"\d{1,2}(?:st|nd|rd|th)?"
COUNTS = {
    word: n for n, word in enumerate("zero one two three four five six seven eight nine ten eleven twelve".split())
}
_COUNT = rf"(?:\d{{1,3}}|(?:a[ ])?couple(?:[ ]of)?|(?:a[ ])?few|an?|{'|'.join(COUNTS)})"
_UNIT = r"(?:day|week|fortnight|month|year)"
_NEAR = {
    "today": 0,
    "tonight": 0,
    "tonite": 0,
    "yesterday": -1,
    "last night": -1,
    "tomorrow": 1,
    "tmrw": 1,
    "tmr": 1,
    "tomoz": 1,
}
_EXPRESSION = re.compile(
    rf"""(?<![\w/.-])(?<!every\ )(?<!each\ )(?:(?P<preposition>on|by|until|till|til|through|before|since
        |from|for|due|within|in|at|over|to)\ )?(?:
      (?P<absolute>\d{{4}}-\d\d-\d\d
        | (?:{_WEEKDAY},?\ )?(?:{MONTH}\.?\ (?:the\ )?{_NTH}(?![:\d])|(?:the\ )?{_NTH}\ (?:of\ )?{MONTH})
        (?P<year>,?\ (?:19|20)\d\d)?)
    | (?P<numeric>\d{{1,2}}[/.]\d{{1,2}}[/.](?:19|20)\d\d)
    | (?:the\ )?day\ (?P<beyond>after\ tomorrow|before\ yesterday)
    | (?:earlier\ |later\ )?(?P<near>{"|".join(_NEAR).replace(" ", "[ ]")}|this\ (?:morning|afternoon
        |evening))(?:\ (?:morning|afternoon|evening|night))?
    | (?:(?P<which>this\ coming|this\ past|this|next|last|coming)\ )?(?P<weekday>{_WEEKDAY})
        (?:\ (?P<week>next|last)\ week)?
    | (?P<end>(?:the\ )?end\ of\ )?(?:earlier\ |later\ )?(?P<shift>this\ past|this|next|last
        |the(?=\ weekend)|(?<=of\ )the|(?<=of\ ))\ ?(?P<period>weekend|week|month|year)
    | (?:(?<=in\ )(?P<ahead>{_COUNT})\ (?P<ahead_unit>{_UNIT})s?(?:'?\ time)?|(?:about\ |around\ )?
        (?P<count>{_COUNT})\ (?P<unit>{_UNIT})s?\ (?P<direction>ago|back|from\ (?:now|today)))
    | (?<=\w\ )(?<!in\ )the\ (?P<nth>\d{{1,2}})(?:st|nd|rd|th)(?!\ (?!at|and|for|to|so|with|in)\w)
    | (?:(?<=in\ )|(?<=by\ )|(?<=until\ )|(?P<turn>this|next|last)\ )(?P<month>{MONTH})(?P<month_year>\ (?:19|20)\d\d)?
    )(?![\w/-]|'s\b)""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class When:
    first: date
    last: date
    span: tuple[int, int]  # in the text, with its preposition
    preposition: str
    relative: bool  # it means another day when said on another day
    grain: str = "day"

    @property
    def wording(self) -> str:
        """The same time in words that stay right."""
        day, month = f"{self.first.day} {self.first:%B %Y}", f"{self.first:%B %Y}"
        default, name = {
            "day": ("on", day),
            "weekend": ("on", f"the weekend of {day}"),
            "week": ("in", f"the week of {day}"),
            "month": ("in", month),
            "year": ("in", str(self.first.year)),
        }[self.grain]
        return f"{self.preposition if self.preposition not in ('', 'on', 'in', 'at', 'over') else default} {name}"


def find_days(text: str, said: date, *, future: bool) -> list[When]:
    """`future` settles what the words leave open, such as which Friday. A date that reads two ways is left alone."""
    found = []
    for match in _EXPRESSION.finditer(text.replace("’", "'")):
        with suppress(ValueError, OverflowError):
            first, grain = _resolve(match, said, future)
            last = _last_day(first, grain)
            if match["end"]:
                first, grain = last, "day"
            relative = not (match["numeric"] or match["absolute"] or match["month_year"])
            found.append(When(first, last, match.span(), (match["preposition"] or "").lower(), relative, grain))
    return found


def anchored(text: str, days: list[When]) -> str:
    """With "yesterday" and its like replaced by the day that they meant."""
    for when in reversed(days):
        if when.relative:
            before = text[: when.span[0]]
            wording = when.wording.partition(" ")[2] if before.endswith(" for ") else when.wording
            text = before + wording + text[when.span[1] :]
    return text


def _last_day(first: date, grain: str) -> date:
    lengths = {"day": relativedelta(), "weekend": relativedelta(days=1), "week": relativedelta(days=6)}
    return first + lengths.get(grain, relativedelta(month=12 if grain == "year" else None, day=31))


def _start(day: date, grain: str) -> date:
    starts = {"week": relativedelta(weekday=MO(-1)), "month": relativedelta(day=1), "year": relativedelta(yearday=1)}
    return day + starts.get(grain, relativedelta())


def _steps(count: int, unit: str) -> relativedelta:
    days = {"day": 1, "week": 7, "fortnight": 14}.get(unit, 0)
    return relativedelta(days=count * days, months=count * {"month": 1, "year": 12}.get(unit, 0))


def _nearest(day: date, said: date, future: bool, unit: str) -> date:
    """A date without its year, or its month, is the next or the last such day."""
    return day + _steps(1 if future and day < said else -1 if not future and day > said else 0, unit)


def _resolve(match: re.Match[str], said: date, future: bool) -> tuple[date, str]:
    part = {name: value.lower() for name, value in match.groupdict().items() if value is not None}
    noon = datetime(said.year, said.month, said.day, 12)
    if text := part.get("absolute"):
        day = parser.parse(re.sub(rf"^{_WEEKDAY},? |\bthe ", "", text), default=noon).date()
        close = abs((day - said).days) < 45  # "on 3 May", said a week after it, is not next year's
        return (day if "year" in part or "-" in text or close else _nearest(day, said, future, "year")), "day"
    if text := part.get("numeric"):
        if len(readings := {parser.parse(text, dayfirst=first).date() for first in (True, "." in text)}) > 1:
            raise ValueError("day or month first")
        return readings.pop(), "day"
    if "beyond" in part or "near" in part:
        return said + timedelta(
            _NEAR.get(part["near"], 0) if "near" in part else 2 if "after" in part["beyond"] else -2
        ), "day"
    if name := part.get("weekday"):
        return _weekday(_CALENDAR.weekday(name[:3]) or 0, part.get("which", ""), part.get("week"), said, future), "day"
    if period := part.get("period"):
        shift = {"next": 1, "last": -1, "this past": -1}.get(part["shift"], 0)
        if period != "weekend":
            return _start(said + _steps(shift, period), period), period
        saturday = said + relativedelta(weekday=MO(-1)) + relativedelta(weekday=SA)
        return saturday + timedelta(7 * (shift or -(not future and saturday > said))), period
    if count := part.get("ahead") or part.get("count"):
        unit = part.get("ahead_unit") or part["unit"]
        if unit == "year" and ("few" in count or "couple" in count):
            raise ValueError("too vague to name a year")
        if "ahead" in part and not future:
            raise ValueError("a duration, as in 'read it in two days'")
        number = (
            int(count) if count.isdigit() else COUNTS.get(count, 2 if "couple" in count else 3 if "few" in count else 1)
        )
        grain = (
            unit if unit in ("month", "year") or (unit == "week" and ("few" in count or "couple" in count)) else "day"
        )
        return _start(
            said + _steps(-number if part.get("direction") in ("ago", "back") else number, unit), grain
        ), grain
    if "nth" in part:
        return _nearest(said.replace(day=int(part["nth"])), said, future, "month"), "day"
    month = date(int(part.get("month_year", said.year)), _CALENDAR.month(part["month"]) or 0, 1)
    turn = part.get("turn")
    pivot = _start(said, "month") + _steps({"next": 1, "last": -1}.get(turn or "", 0), "month")
    return (
        month if "month_year" in part else _nearest(month, pivot, turn == "next" or (future and turn != "last"), "year")
    ), "month"


def _weekday(number: int, which: str, week: str | None, said: date, future: bool) -> date:
    """ "Next Friday" is the Friday of next week; "last Friday" and a bare "Friday" are the nearest one."""
    if week or which == "next":
        return _start(said, "week") + timedelta(number + (-7 if week == "last" else 7))
    if which in ("last", "this past"):
        return said + relativedelta(days=-1, weekday=weekday(number, -1))
    if future or "coming" in which:
        return said + relativedelta(days=0 if which == "this" else 1, weekday=weekday(number))
    return said + relativedelta(weekday=weekday(number, -1))
