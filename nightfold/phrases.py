"""Finds a phrase that is to be forgotten: by its words, or by a mark that does not hold them."""

import hashlib
import re
import secrets
import unicodedata
from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from nightfold.model import FORGOTTEN

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # scripts that put no space between words
_WORD = re.compile(rf"[{UNSPACED}]|\d+|(?:[^\W\d_{UNSPACED}][\u0300-\u036f]*)+")


def plain(text: str) -> str:
    """Lower case, without accents."""
    if text.isascii():
        return text.lower()
    return "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))


def words(text: str) -> list[str]:
    return [plain(word) for word in _WORD.findall(text)]


class Phrase(Struct, frozen=True):
    """Matches whole words in a row, whatever their case, accents and the punctuation between them."""

    salt: str
    length: int
    hash: str
    until: datetime | None = None  # a stored mark covers only what was said before the forgetting

    @classmethod
    def of(cls, text: str, until: datetime | None = None) -> "Phrase":
        salt, found = secrets.token_hex(8), words(text)
        return cls(salt, len(found), _hash(salt, found), until)

    def spans(self, text: str) -> list[tuple[int, int]]:
        found = list(_WORD.finditer(text))
        folded, starts = [plain(word[0]) for word in found], range(len(found) - self.length + 1 if self.length else 0)
        matches = (n for n in starts if _hash(self.salt, folded[n : n + self.length]) == self.hash)
        return [(found[n].start(), found[n + self.length - 1].end()) for n in matches]


def _hash(salt: str, found: list[str]) -> str:
    return hashlib.blake2b(f"{salt} {' '.join(found)}".encode(), digest_size=8).hexdigest()


def mentions(text: str, phrases: Iterable[str]) -> bool:
    """The same match as `Phrase`, for phrases whose words are at hand."""
    wanted = [" ".join(words(phrase)) for phrase in phrases]
    said = f" {' '.join(words(text))} " if wanted else ""
    return any(phrase and f" {phrase} " in said for phrase in wanted)


def blank(text: str, spans: Iterable[tuple[int, int]]) -> str:
    kept, position = "", 0
    for start, end in sorted(spans):
        if start >= position:
            kept += text[position:start] + FORGOTTEN
        position = max(position, end)
    return kept + text[position:]
