"""The wording that stands in for a secret, and text made ready for a search with its offsets unchanged."""

import re

WORDING = {
    "code": "[one-time code]",
    "otp": "[one-time code]",
    "pin": "[PIN]",
    "password": "[password]",
    "phrase": "[password]",
    "access": "[password]",
    "key": "[API key]",
    "token": "[token]",
    "private": "[private key]",
    "card": "[card number]",
    "cvv": "[card security code]",
}
MARK = re.compile("|".join(map(re.escape, dict.fromkeys(WORDING.values()))))

SecretSpan = tuple[int, int, str]  # start, end, kind
HIDDEN = "\0"  # covers placeholders during a search, so that they are neither labels nor values


def hide_marks(text: str) -> str:
    return MARK.sub(lambda mark: HIDDEN * len(mark[0]), text) if "[" in text else text


def lower(text: str) -> str:
    return text.replace("İ", "i").lower()  # the one letter that lower() would lengthen, shifting every offset
