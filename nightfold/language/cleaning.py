"""Makes text fit to store: without recalled memory or control characters, and in one normal form."""

import re
import unicodedata

from nightfold.errors import InputError
from nightfold.model import BLOCK_CLOSE, BLOCK_OPEN, LONGEST_NAME

# A block that was cut short has no closing mark, and runs to the end of the message.
_RECALLED = re.compile(rf"{BLOCK_OPEN}.*?(?:{BLOCK_CLOSE}|\Z)", re.DOTALL)
_CONTROL = re.compile(
    "\x1b\\[[0-9;]{0,20}[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069\ufeff]"
)


def clean(text: str) -> str:
    return without_controls(_RECALLED.sub("", text) if BLOCK_OPEN in text else text).strip()


def without_controls(text: str) -> str:
    if not text.isprintable():
        text = _CONTROL.sub("", text.replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " "))
    return unicodedata.normalize("NFC", text)


def project_named(name: str | None) -> str:
    """As messages store it."""
    if len(name or "") > LONGEST_NAME:
        raise InputError(f"a project's name may have up to {LONGEST_NAME} characters")
    return clean(name or "")
