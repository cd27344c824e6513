"""What a reader is told, and what it yields besides lines."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Literal
from unicodedata import normalize

from pydantic import ValidationError

from nightfold.errors import InputError
from nightfold.log import Line
from nightfold.settings import DateOrder, explain

Record = dict[str, Any]


class UnansweredError(InputError):
    """The file cannot say something, and nobody has."""


@dataclass(frozen=True)
class Answers:
    """What a file cannot say."""

    user: str | None = None
    format: str | None = None
    me: tuple[str, ...] = ()
    timezone: str | None = None
    date_order: DateOrder | None = None
    day: date | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # that hold fields of the native log

    def role_of(self, *names: object) -> Literal["user", "contact"]:
        """Of the speaker who goes by these names and ids."""
        mine = set(map(_plain, self.me))
        return "user" if any(name and _plain(str(name)) in mine for name in names) else "contact"


def _plain(name: str) -> str:
    """Case, spacing and the punctuation of phone numbers do not tell people apart; an accent or an emoji may."""
    return re.sub(r"[\s~+()\u200e\u202a-\u202e\u2011-]", "", normalize("NFC", name)).casefold()


@dataclass(frozen=True)
class Skip:
    """Left out on purpose."""

    reason: str
    count: int = 1


@dataclass(frozen=True)
class Fault:
    line: int | None
    cause: str
    unanswered: bool = False  # an option would mend it


Item = Line | Skip | Fault
Convert = Callable[[Record], Iterable[Item]]

BOOKKEEPING = Skip("bookkeeping records")
WORDLESS = Skip("messages without text")
NO_SPEECH = Skip("thoughts and tool calls")
UNFINISHED = Skip("last lines that are not whole yet")
OWN = Skip("files that nightfold wrote")


def guarded(line: int | None, convert: Callable[..., Iterable[Item]], *arguments: Any) -> Iterator[Item]:
    """Exports are not ours to define, so any record may lack a field or hold another type."""
    try:
        for item in convert(*arguments):
            yield replace(item, line=line) if type(item) is Fault and not item.line else item
    except UnansweredError:
        raise
    except ValidationError as error:
        yield Fault(line, explain(error))
    except InputError as error:
        yield Fault(line, str(error))
    except KeyError as error:
        yield Fault(line, f"{error} is missing")
    except (AttributeError, TypeError, ValueError, IndexError, OverflowError, RecursionError) as error:
        yield Fault(line, f"a field has an unexpected shape ({type(error).__name__})")


def day_in(name: str) -> date | None:
    if found := re.search(r"(?<!\d)(?:19|20)\d\d-\d\d-\d\d(?!\d)", name):
        with suppress(ValueError):
            return date.fromisoformat(found[0])
    return None


def without_day(conversation: object = None) -> Fault:
    """For one conversation among others that can be read."""
    which = f"conversation {conversation}" if conversation else "this conversation"
    return Fault(None, f"{which} does not say when it was held; pass --day YYYY-MM-DD", unanswered=True)


def undated(file_name: str, answers: Answers, otherwise: date | None = None) -> date:
    if day := answers.day or day_in(file_name) or otherwise:
        return day
    raise UnansweredError("it does not say when this was said; pass --day YYYY-MM-DD, or put that in the file's name")
