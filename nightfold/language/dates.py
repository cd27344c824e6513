"""Finds the day that a statement names, counting from the day on which it was said."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from itertools import pairwise

from dateutil import parser
from dateutil.relativedelta import MO, SA, relativedelta, weekday

from nightfold.language.durations import COUNT, UNIT, count_of, length_of, unit_of
from nightfold.language.numbers import ORDINAL, in_digits, number_of
from nightfold.language.tense import DAY_NAME, is_past, is_weekly, looks_ahead

_CALENDAR = parser.parserinfo()
MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
STARTS = ("starting", "beginning", "from", "since", "after", "as of")
ENDS = ("until", "till", "til", "through", "thru", "to")
_DEADLINES = ("by", "before", "due")
_NTH = rf"(?:\d{{1,2}}(?:st|nd|rd|th)?|{ORDINAL})"
_NEAR = {
    **dict.fromkeys(["today", "tonight", "tonite", "2day", "2nite"], 0),
    **dict.fromkeys(["yesterday", "yday", "last night", "last nite"], -1),
    **dict.fromkeys(["tomorrow", "tomorow", "tommorow", "tommorrow", "tmrw", "tmr", "tmw", "tomoz", "2moro"], 1),
}
_EXPRESSION = re.compile(
    rf"""(?<![\w/.-])(?<!every\ )(?<!each\ )(?:(?P<preposition>(?:starting|beginning)(?=\ (?!of))|as\ of|on|by|until
        |till|til|through|thru|before|after|since|from|for|due|within|in|at|over|to)\ )?(?:
      (?P<absolute>\d{{4}}-\d\d-\d\d
        | (?:{DAY_NAME}\.?,?\ )?(?P<day_and_month>{MONTH}\.?\ (?:the\ )?{_NTH}(?![:\d])
            |(?:the\ )?(?:\d{{1,2}}(?:st|nd|rd|th)?\ (?:of\ )?|{ORDINAL}\ of\ ){MONTH})
        (?:(?:[–-]|\ ?–\ ?)(?P<through>\d{{1,2}})(?:st|nd|rd|th)?)?(?P<year>,?\ (?:19|20)\d\d)?)
    | (?P<numeric>\d{{1,2}}[/.]\d{{1,2}}[/.](?:19|20)\d\d)
    | (?:the\ )?day\ (?P<beyond>after\ tomorrow|before\ yesterday)
    | (?:earlier\ |later\ )?(?P<near>{"|".join(_NEAR).replace(" ", "[ ]")}|this\ (?:morning|afternoon
        |evening))(?:\ (?:morning|afternoon|evening|night|nite))?
    | (?:{DAY_NAME},?\ |(?<=\w\ )(?<!in\ )|^)the\ (?P<nth>\d{{1,2}}(?:st|nd|rd|th)|{ORDINAL})
        (?!\ (?!(?:at|and|for|to|so|with|in|until|till|through|thru|but|then|or)\b)\w)
    | (?:(?P<which>this\ coming|this\ past|this|next|last|coming)\ )?(?P<weekday>{DAY_NAME})
        (?:\ (?P<week>next|last)\ (?:week|wk))?
    | (?:(?:the\ )?(?P<part>end|start|beginning|middle)\ of\ |(?P<stage>early|mid|late)[ -])?(?:
        (?:earlier\ |later\ )?(?P<shift>this\ past|this|next|last|the(?=\ weekend)|(?<=of\ )the|(?<=of\ ))
          \ ?(?P<period>weekend|wknd|week|wk|month|year|yr)
        | (?:(?P<turn>this|next|last)\ )?(?P<month>{MONTH})(?P<month_year>\ (?:19|20)\d\d)?)
    | (?:(?<=in\ )(?P<ahead>{COUNT})\ ?(?P<ahead_unit>{UNIT})s?(?:'?\ time)?|(?:about\ |around\ )?
        (?P<count>{COUNT})\ ?(?P<unit>{UNIT})s?\ (?P<direction>ago|back|from\ (?:now|today)))
    )(?![\w/-]|'s\b)""",
    re.IGNORECASE | re.VERBOSE,
)
_SENTENCE_END = re.compile(r"[!?\n]|(?<=\w{5})\. |\. (?=[A-Z])")  # not the stop of "Dec. 23"
_JOINED = re.compile(r" ?(?:and|or|[&–-])? ?", re.IGNORECASE)
_RETURN = re.compile(r"\b(?:back|return\w*|home|ends?|out)\b", re.IGNORECASE)
_DETERMINER = re.compile(r"\b(?:the|my|his|our|their|your) $", re.IGNORECASE)
BEGINNING = re.compile(r"\b(?:start|beg[iau]n)", re.IGNORECASE)
_ALSO_NAMES = ("jan", "mar", "april", "may", "june", "august")
_PARTS = {"start": (1, 1), "beginning": (1, 1), "early": (1, 10), "mid": (11, 20), "middle": (11, 20), "late": (21, 31)}
_BARE_WEEKDAY = re.compile(rf"(?:\w+ )?(?<!last )(?<!next )(?<!this ){DAY_NAME}", re.IGNORECASE)
SENTENCE_REACH = 300  # characters on each side of a date that are read for its tense


@dataclass(frozen=True)
class When:
    first: date
    last: date
    span: tuple[int, int]  # in the text, with its preposition
    preposition: str
    relative: bool  # it means another day when said on another day
    grain: str = "day"

    @property
    def name(self) -> str:
        """The same time in words that stay right."""
        day, month = f"{self.first.day} {self.first:%B %Y}", f"{self.first:%B %Y}"
        return {
            "day": day,
            "days": f"{'early' if self.first.day == 1 else 'mid' if self.last.day == 20 else 'late'} {month}",
            "weekend": f"the weekend of {day}",
            "week": f"the week of {day}",
            "month": month,
            "year": str(self.first.year),
        }[self.grain]

    @property
    def wording(self) -> str:
        """Its name, with a preposition."""
        default = "on" if self.grain in ("day", "weekend") else "in"
        return f"{self.preposition if self.preposition not in ('', 'on', 'in', 'at', 'over') else default} {self.name}"


def find_days(text: str, said: date, *, future: bool) -> list[When]:
    """`future` settles what the words leave open, such as which Friday. A date that reads two ways is left alone."""
    found: list[tuple[re.Match[str], When]] = []
    for match in _EXPRESSION.finditer(text.replace("’", "'")):
        before, after = _sentence_around(match)
        follows = bool(found) and found[-1][0].end() == match.start() - 1
        if _is_a_date(match, before, after, follows):
            with suppress(ValueError, OverflowError, IndexError):
                when = _when(match, said, _is_ahead(match, before + match[0] + after, future))
                found.append((match, _after(*found[-1], match, when, said, future) if found else when))
    for n, ((match, when), later) in enumerate(pairwise(found.copy())):
        with suppress(ValueError, OverflowError):
            found[n] = match, _before(match, when, *later)
    return [when for _, when in found]


def days_named(phrase: str, quote: str, said: date, *, future: bool) -> list[When]:
    """For the words that a model picked from a quote as its time, perhaps without their preposition or tense."""
    phrase = phrase.removeprefix("within ")
    clauses = re.split("[,;.!?]", quote)
    clause = next((part for part in clauses if re.search(rf"\b{MONTH}\b", part, re.IGNORECASE)), "")
    if not future and clause and not is_past(clause if BEGINNING.search(clause) else quote):
        soon = said + relativedelta(months=3)
        months = [when for when in find_days(f"in {phrase}", said, future=True) if when.grain == "month"]
        if months and months[0].first <= soon and "since" not in quote.lower():
            return months
    return find_days(f"in {phrase}", said, future=future)


def may_recur(text: str, when: When) -> bool:
    """In a statement of what lasts, "on Friday" may mean every Friday, and "June 5" every year."""
    return not when.relative or bool(_BARE_WEEKDAY.fullmatch(text[slice(*when.span)]))


def _sentence_around(match: re.Match[str]) -> tuple[str, str]:
    start, end = match.span()
    before, after = match.string[max(0, start - SENTENCE_REACH) : start], match.string[end : end + SENTENCE_REACH]
    return _SENTENCE_END.split(before + match[0][0])[-1][:-1], _SENTENCE_END.split(after)[0]


def _preposition(match: re.Match[str]) -> str:
    return (match["preposition"] or "").lower()


def _is_a_date(match: re.Match[str], before: str, after: str, follows_a_date: bool) -> bool:
    """Not a word that looks like one ("sat", "may", "Jan", "the first"), and not a day of every week."""
    preposition = _preposition(match)
    sure = preposition not in ("", "for", "to", "from", "at", "over", "after")
    opens_a_range = bool(re.match(rf" (?:{'|'.join(ENDS)}|on(?:wards?)?$)\b", after))
    if name := (match["month"] or "").lower():
        marked = match["part"] or match["stage"] or match["turn"] or match["month_year"]
        if name == "may" and match["turn"] and match["month"].islower() and after:
            return False
        if marked or (preposition not in ("", "for") and name not in _ALSO_NAMES):
            return True
        return (sure and preposition != "on") or bool(preposition and (follows_a_date or opens_a_range))
    if name := (match["weekday"] or "").lower():
        if name in ("sat", "sun") and not (
            (sure and preposition != "in") or match["which"] or re.match(r" (?:night|nite|morning|at \d|\d)", after)
        ):
            return False
        return bool(match["which"] or match["week"]) or not is_weekly(before + match[0] + after)
    if (match["shift"] or "").lower() in ("last", "next"):  # "his last year of school"
        return not (_DETERMINER.search(before) or after.startswith(" of "))
    if (match["shift"] or "").lower() == "the" and is_weekly(before + match[0] + after):
        return False  # "I usually run at the weekend"
    if match["period"] and before.lower().endswith("of "):  # "employee of the month"
        return (match["shift"] or "").lower() not in ("", "the")
    if match["nth"] and not match["nth"][0].isdigit():
        if match["nth"].lower() in ("first", "second", "third"):  # "not sold on the second"
            sure = preposition in (*_DEADLINES, "until", "till", "til") or before.endswith("due ")
        return sure or follows_a_date or (preposition == "from" and opens_a_range)
    return not re.match(rf"may {ORDINAL}", match[0]) or not re.match(r" \w", after)


def _is_ahead(match: re.Match[str], sentence: str, future: bool) -> bool:
    if _preposition(match) == "since":
        return False
    if _preposition(match) in ("until", "till", "til", "due") and not is_past(sentence):
        return True
    return future or (bool(match["month"]) and looks_ahead(sentence))


def _when(match: re.Match[str], said: date, future: bool) -> When:
    first, grain = _resolve(match, said, future)
    last, part = _last_day(first, grain), (match["part"] or match["stage"] or "").lower()
    if part == "end":
        first, grain = last, "day"
    elif part and grain == "month":
        first, last = (first + relativedelta(day=day) for day in _PARTS[part])
        grain = "day" if first == last else "days"
    elif match["through"]:
        last = _nearest(first.replace(day=int(match["through"])), first, True, "month")
    relative = not (match["numeric"] or match["absolute"] or match["month_year"])
    return When(first, last, match.span(), _preposition(match), relative, grain)


def _moved(when: When, shift: relativedelta) -> When:
    first = when.first + shift
    return replace(when, first=first, last=_last_day(first, "month") if when.grain == "month" else when.last + shift)


def _has_year(match: re.Match[str]) -> bool:
    return bool(match["year"] or match["month_year"] or match["numeric"]) or (
        bool(match["absolute"]) and not match["day_and_month"]
    )


def _lacks_year(match: re.Match[str]) -> bool:
    return bool(match["day_and_month"] or (match["month"] and not match["turn"])) and not _has_year(match)


def _after(earlier: re.Match[str], anchor: When, match: re.Match[str], when: When, said: date, future: bool) -> When:
    """A date takes the week, month or year that it lacks from the one before it: "Dec 23, back on the 28th"."""
    between = match.string[earlier.end() : match.start()]
    if _SENTENCE_END.search(between + match[0][0]) and not _RETURN.search(between):
        return when
    onward = when.preposition in ENDS or bool(_RETURN.search(between) or _JOINED.fullmatch(between))
    onward = onward and not re.search(r"\b(?:moved?|changed?|pushed|brought)\b", match.string[: match.start()][-99:])
    if match["nth"] and (onward or earlier["absolute"] or earlier["month"] or anchor.grain == "month"):
        number = int(number_of(match["nth"]))
        days = [day for n in (0, 1) if (day := anchor.first + relativedelta(months=n, day=number)).day == number]
        if onward:
            days = [day for day in days if day >= anchor.first]
        elif number < anchor.first.day and when.preposition not in _DEADLINES:
            days.sort(key=lambda day: abs(day - anchor.first))
        carried = replace(when, first=days[0], last=days[0])
    elif match["weekday"] and not (match["which"] or match["week"]) and onward and anchor.grain == "day":
        day = anchor.first + relativedelta(days=1, weekday=when.first.weekday())
        carried = replace(when, first=day, last=day)
    elif _lacks_year(match) and (_has_year(earlier) or (onward and _lacks_year(earlier))):
        years = [_moved(when, relativedelta(year=anchor.first.year + n)) for n in (0, 1)]
        reach = 366 if onward and len(between.split()) < 3 else 183 if onward else 60  # days into the next year
        wraps = years[0].last < anchor.first and (years[1].first - anchor.first).days < reach
        carried = years[wraps]
    else:
        return when
    return when if future and carried.last < said else carried


def _before(match: re.Match[str], when: When, later: re.Match[str], anchor: When) -> When:
    """A range may name its month or year only at its end: "from the 23rd to the 28th of December"."""
    if not _JOINED.fullmatch(match.string[match.end() : later.start()]) or anchor.preposition not in ("", *ENDS):
        return when
    if match["nth"] and later["day_and_month"]:
        months_back = int(when.first.day > anchor.first.day)
        day = (anchor.first - relativedelta(months=months_back)).replace(day=when.first.day)
        return replace(when, first=day, last=day)
    if _lacks_year(match) and _has_year(later):
        moved = _moved(when, relativedelta(year=anchor.first.year))
        return moved if moved.first <= anchor.last else _moved(moved, relativedelta(years=-1))
    return when


def anchored(text: str, days: list[When]) -> str:
    """With "yesterday" and its like replaced by the day that they meant."""
    for when in reversed(days):
        if when.relative:
            before = text[: when.span[0]]
            wording = when.name if before.endswith((" for ", " of ")) else when.wording
            if not before and text[0].isupper():
                wording = wording[0].upper() + wording[1:]
            text = before + wording + text[when.span[1] :]
    return text


def _last_day(first: date, grain: str) -> date:
    lengths = {"day": relativedelta(), "weekend": relativedelta(days=1), "week": relativedelta(days=6)}
    return first + lengths.get(grain, relativedelta(month=12 if grain == "year" else None, day=31))


def _start(day: date, grain: str) -> date:
    starts = {"week": relativedelta(weekday=MO(-1)), "month": relativedelta(day=1), "year": relativedelta(yearday=1)}
    return day + starts.get(grain, relativedelta())


def _nearest(day: date, said: date, future: bool, unit: str) -> date:
    """A date without its year, or its month, is the next or the last such day."""
    return day + length_of(1 if future and day < said else -1 if not future and day > said else 0, unit)


def _resolve(match: re.Match[str], said: date, future: bool) -> tuple[date, str]:
    part = {name: value.lower() for name, value in match.groupdict().items() if value is not None}
    noon = datetime(said.year, said.month, said.day, 12)
    if text := part.get("absolute"):
        text = in_digits(part.get("day_and_month", text)).replace("the ", "") + part.get("year", "")
        day = parser.parse(text, default=noon).date()
        close = abs((day - said).days) < 45  # "on 3 May", said a week after it, is not next year's
        return (day if _has_year(match) or close else _nearest(day, said, future, "year")), "day"
    if text := part.get("numeric"):
        if len(readings := {parser.parse(text, dayfirst=first).date() for first in (True, "." in text)}) > 1:
            raise ValueError("day or month first")
        return readings.pop(), "day"
    if "beyond" in part or "near" in part:
        return said + timedelta(
            _NEAR.get(part["near"], 0) if "near" in part else 2 if "after" in part["beyond"] else -2
        ), "day"
    if name := part.get("weekday"):
        which = part.get("which", "last" if _preposition(match) == "since" else "")
        return _weekday(_CALENDAR.weekday(name[:3]) or 0, which, part.get("week"), said, future), "day"
    if period := unit_of(part.get("period", "")):
        shift = {"next": 1, "last": -1, "this past": -1}.get(part["shift"], 0)
        if period != "weekend":
            return _start(said + length_of(shift, period), period), period
        saturday = said + relativedelta(weekday=MO(-1)) + relativedelta(weekday=SA)
        return saturday + timedelta(7 * (shift or -(not future and saturday > said))), period
    if count := part.get("ahead") or part.get("count"):
        unit = unit_of(part.get("ahead_unit") or part["unit"])
        if unit == "year" and ("few" in count or "couple" in count):
            raise ValueError("too vague to name a year")
        if "ahead" in part and not future:
            raise ValueError("a duration, as in 'read it in two days'")
        number = count_of(count)
        grain = (
            unit if unit in ("month", "year") or (unit == "week" and ("few" in count or "couple" in count)) else "day"
        )
        return _start(
            said + length_of(-number if part.get("direction") in ("ago", "back") else number, unit), grain
        ), grain
    if "nth" in part:
        number, step = int(number_of(part["nth"])), 1 if future else -1
        days = (said + relativedelta(months=step * n, day=number) for n in range(3))
        return min(
            (d for d in days if d.day == number and step * (d - said).days >= 0), key=lambda d: abs(d - said)
        ), "day"
    month = date(int(part.get("month_year", said.year)), _CALENDAR.month(part["month"]) or 0, 1)
    turn = part.get("turn")
    pivot = _start(said, "month") + length_of({"next": 1, "last": -1}.get(turn or "", 0), "month")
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
