"""Timestamps as programs, spreadsheets and phones write them. Nothing is filled in from today's date."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cache
from typing import Any

from dateutil import parser, tz

from nightfold.errors import InputError
from nightfold.ingest.formats.items import UnansweredError
from nightfold.settings import DateOrder

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?")
_EPOCH = re.compile(r"\d{9,13}(?:\.\d+)?|(?P<fine>\d{15,19})")
_EITHER_WAY = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")


def order_of(stamps: Iterable[object], given: DateOrder | None) -> DateOrder:
    """Whether a file's dates put the day or the month first. What the file shows outranks what was given."""
    shown: set[DateOrder] = set()
    doubtful = None
    for found in filter(None, (_EITHER_WAY.search(str(stamp)[:100]) for stamp in stamps)):
        first, second = int(found[1]), int(found[3])
        if min(first, second) <= 12 < max(first, second) <= 31:
            shown.add("dmy" if first > 12 else "mdy")
        elif first != second:
            doubtful = doubtful or found[0]
    if len(shown) == 1:
        return shown.pop()
    if given or not (doubtful or shown):
        return given or "dmy"
    cause = "its dates disagree on" if shown else f"no date in it settles, for {doubtful},"
    raise UnansweredError(
        f"{cause} whether the day or the month comes first; pass --date-order dmy or mdy, "
        "or keep that with `nightfold user USER --date-order`"
    )


def clock(stamps: Callable[[], Iterable[object]], given: DateOrder | None) -> Callable[[Any], Any]:
    """Turns one file's timestamps into what `Line` takes. `stamps` goes through all of them, if that is needed."""
    order = cache(lambda: order_of(stamps(), given))

    def read(stamp: Any) -> Any:
        if stamp is None or (isinstance(stamp, str) and _ISO.fullmatch(stamp)):
            return stamp
        text = " ".join(str(stamp)[:100].split())
        if epoch := _EPOCH.fullmatch(text):
            return int(text) / (1e9 if len(text) > 16 else 1e6) if epoch["fine"] else float(text)
        return _spelt(text, order)

    return read


def iso_day(found: re.Match[str], order: DateOrder) -> str:
    day, month = (found[1], found[3]) if order == "dmy" else (found[3], found[1])
    return f"{found[4] if len(found[4]) == 4 else '20' + found[4]}-{month:0>2}-{day:0>2}"


def _spelt(text: str, order: Callable[[], DateOrder]) -> datetime:
    plain = _EITHER_WAY.sub(lambda found: iso_day(found, order()), text)
    plain = re.sub(r"\s*(?:GMT|UTC)(?=[+-]\d)|\s*\(.*\)$", "", plain)  # dateutil reads GMT+2 as two hours behind
    try:
        if not re.search(r"\d{4}|[A-Za-z]{3}", plain) or re.fullmatch(r"[\d.,]{1,7}|\d+[.,]\d+(?:E\S+)?", plain):
            raise ValueError
        time, again = (parser.parse(plain, default=datetime(2000 + n, n, n), tzinfos=_zone) for n in (1, 3))
        if time != again:
            raise ValueError
    except InputError:
        raise
    except (ValueError, OverflowError):
        raise InputError(f"time: {text!r} is no whole date; write it as 2026-09-18T19:02:00+02:00") from None
    return time


def _zone(name: str | None, offset: int | None) -> Any:
    if name and offset is None:
        raise InputError(f"time: the zone {name!r} can mean several; write an offset such as +02:00")
    return None if offset is None else tz.tzoffset(None, offset)
