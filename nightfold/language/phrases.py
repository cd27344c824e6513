"""Finds a phrase that is to be forgotten: by its words, or by a mark that does not hold them."""

import calendar
import hashlib
import re
import secrets
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from itertools import accumulate, takewhile

from msgspec import Struct

from nightfold.language.vocabulary import STOP_WORDS
from nightfold.model import FORGOTTEN, Observation

Span = tuple[int, int]

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # scripts that put no space between words
# Accents, and the vowel signs of Hebrew, Arabic and the scripts of India, which `\w` leaves out.
_MARKS = "".join(c for c in map(chr, range(0x300, 0xE00)) if unicodedata.category(c).startswith("M"))
_WORD = re.compile(rf"[{UNSPACED}]|\d+|(?:[^\W\d_{UNSPACED}][{_MARKS}]*)+")
# In letters and digits. A shorter phrase may be other words run together, as "it's am" has "Sam".
MIN_JOINED_LENGTH = 7
_PARTICULAR = re.compile(
    r"""(?<![\w.+-])[\w.+-]+@[\w.-]+\w
    | (?:(?<=\ )[A-ZÀ-Þ]\w+[ -])? \b\w*\d\w* (?:[ ()./-]{1,2}\w*\d\w*)*   # a number, perhaps after its street
      (?: (?:\ [A-ZÀ-Þ]\w+)+ | (?<!\d{4})(?P<plain>(?:\ [a-z]+){1,2}) )?    # or before it""",
    re.VERBOSE,
)
_DATED = re.compile(rf"\d{{4}}-\d\d-\d\d|\b(?:{'|'.join(calendar.month_name[1:])})\b|^(?:19|20)\d\d\b", re.IGNORECASE)


def plain(text: str) -> str:
    """Lower case, without accents."""
    if text.isascii():
        return text.lower()
    return "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))


def words(text: str) -> list[str]:
    return [plain(word) for word in _WORD.findall(text)]


def word_spans(text: str) -> list[Span]:
    return [word.span() for word in _WORD.finditer(text)]


class Phrase(Struct, frozen=True):
    """Matches whole words in a row, whatever their case, accents and the punctuation between them.

    A long one also matches with its gaps elsewhere: "New York" in "#newyork", "555 0142" in "5550142".
    """

    salt: str
    length: int  # in letters and digits
    hash: str
    until: datetime | None = None  # a stored mark covers only what was said before the forgetting

    @classmethod
    def of(cls, text: str, until: datetime | None = None) -> "Phrase":
        salt, found = secrets.token_hex(8), words(text)
        return cls(salt, sum(map(len, found)), _hash(salt, _spelling(found)), until)


class Phrases:
    """The same match as `Phrase`, for phrases whose words are at hand. Many cost little more than one."""

    def __init__(self, phrases: Iterable[str]) -> None:
        found = [spelled for phrase in phrases if (spelled := words(phrase))]
        self._spellings, self._lengths = set(map(_spelling, found)), {sum(map(len, spelled)) for spelled in found}

    def spans(self, text: str) -> list[Span]:
        return [span for _, spelling, span in _runs(text, self._lengths) if spelling in self._spellings]

    def occur_in(self, text: str) -> bool:
        return any(spelling in self._spellings for _, spelling, _ in _runs(text, self._lengths))


def marked_spans(text: str, marks: Iterable[Phrase]) -> list[Span]:
    by_length = defaultdict(list)
    for mark in marks:
        by_length[mark.length].append(mark)
    return [
        span
        for length, spelling, span in _runs(text, by_length)
        if any(_hash(mark.salt, spelling) == mark.hash for mark in by_length[length])
    ]


def _runs(text: str, lengths: Collection[int]) -> Iterator[tuple[int, str, Span]]:
    """Each run of whole words that has one of these numbers of letters and digits, with its spelling and place."""
    found = list(_WORD.finditer(text)) if lengths else []
    folded = [plain(word[0]) for word in found]
    starts = list(accumulate(map(len, folded), initial=0))
    word_at = {start: n for n, start in enumerate(starts)}
    for length in lengths:
        for n, start in enumerate(starts):
            if (end := word_at.get(start + length, 0)) > n:
                yield length, _spelling(folded[n:end]), (found[n].start(), found[end - 1].end())


def _spelling(found: list[str]) -> str:
    return joined if len(joined := "".join(found)) >= MIN_JOINED_LENGTH else " ".join(found)


def _hash(salt: str, spelling: str) -> str:
    return hashlib.blake2b(f"{salt} {spelling}".encode(), digest_size=8).hexdigest()


def mentions(text: str, phrases: Iterable[str]) -> bool:
    return Phrases(phrases).occur_in(text)


def particulars(said: Observation) -> list[str]:
    """What gives a statement away wherever it is repeated: a street address, a long number, an email address."""
    found = []
    for match in _PARTICULAR.finditer(said.quote if said.kind not in ("measurement", "summary") else ""):
        tail = match["plain"] or ""
        kept = takewhile(lambda word: word not in STOP_WORDS, tail.split())
        found.append(" ".join([match[0].removesuffix(tail), *kept]))
    return [text for text in found if len("".join(words(text))) >= MIN_JOINED_LENGTH and not _DATED.search(text)]


def blank(text: str, spans: Iterable[Span]) -> str:
    kept, position = "", 0
    for start, end in sorted(spans):
        if start >= position:
            kept += text[position:start] + FORGOTTEN
        position = max(position, end)
    return kept + text[position:]
