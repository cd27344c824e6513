"""Cuts text into sentences, and to a length."""

import re

LONGEST_SHORTENED = 240  # characters
_SENTENCE = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")


def shorten(text: str, limit: int = LONGEST_SHORTENED) -> str:
    text = " ".join(text[: limit * 4].split())
    return text if len(text) <= limit else text[:limit].rsplit(" ", 1)[0] + "…"


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE.split(text) if sentence]
