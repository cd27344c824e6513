"""Cuts a message into passages, and puts beside each as much of the conversation as it needs."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nightfold.engines.embedded.inputs import AFTER, BEFORE, MAIN, WORD, Part
from nightfold.model import Message

PASSAGE_WORDS = 88  # punctuation counts
SHORT_WORDS = 16  # a message no longer than this may lean on those before it
_LEANS = re.compile(r"\b(?:them|him|her|she|shes|he|hes|they|his)\b", re.IGNORECASE)
# Code, quoted lines and attachments.
_NOT_SPEECH = re.compile(r"```.*?(?:```|\Z)|^>.*?$|\[[a-z]+: [^\]]{0,5000}\]", re.DOTALL | re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+|\Z")
# Quotes around all of an opening message come from a spreadsheet or an exporter: nobody is being quoted.
_WRAPPED = re.compile(r'"([^"\n]{1,280})"')


class Passage(NamedTuple):
    start: int  # in its message
    text: str
    parts: list[Part]


def first_words(text: str, count: int) -> str:
    found = list(WORD.finditer(text[: count * 40]))[:count]
    return text[: found[-1].end()] if found else ""


def last_words(text: str, count: int) -> str:
    text = text[-count * 40 :]
    found = list(WORD.finditer(text))[-count:]
    return text[found[0].start() :] if found else ""


def _both_ends(tag: str, text: str, head: int, tail: int, back: int) -> list[Part]:
    opening = first_words(text, head)
    ending = last_words(rest := text[len(opening) :].rstrip(), tail)
    if ending == rest.lstrip(" "):
        return [Part(BEFORE, tag, text.rstrip(), back)]
    return [Part(BEFORE, tag, opening, back), Part(BEFORE, "…", ending, back)]


def _tag(message: Message, reading: Message) -> str:
    if message is not reading and (message.role, message.speaker) == (reading.role, reading.speaker):
        return "me"
    return "friend" if message.role == "contact" else message.role


def _conversation(message: Message, earlier: Sequence[Message]) -> list[Part]:
    short = len(message.text.split(maxsplit=SHORT_WORDS)) <= SHORT_WORDS
    leans = message.role != "assistant" and (short or _LEANS.search(first_words(message.text, 12)))
    sizes = [(14, 18), (16, 10)] if leans else [(8, 12)]
    parts: list[Part] = []
    for back, (other, size) in enumerate(zip(reversed(earlier), sizes, strict=False), 1):
        tag = _tag(other, message)
        # A friend's name is shown, since "he" may mean them.
        parts[:0] = _both_ends(
            tag, f"{other.speaker}: {other.text}" if tag == "friend" and other.speaker else other.text, *size, back
        )
    return parts


def _stretches(text: str) -> Iterator[tuple[int, int]]:
    """Whole sentences, as many at a time as fit. Only a sentence that is too long by itself is cut."""
    spoken = _NOT_SPEECH.sub(lambda found: "\0" * len(found[0]), text)
    for run in re.finditer(r"[^\0\s][^\0]*", spoken):
        start, position, count = run.start(), run.start(), 0
        for stop in _SENTENCE_END.finditer(spoken, run.start(), run.end()):
            starts = [word.start() for word in WORD.finditer(spoken, position, stop.end())]
            if count and count + len(starts) > PASSAGE_WORDS:
                yield start, position
                start, count = position, 0
            for cut in starts[PASSAGE_WORDS::PASSAGE_WORDS]:
                yield start, cut
                start, count = cut, count - PASSAGE_WORDS
            position, count = stop.end(), count + len(starts)
        yield start, run.end()


def passages(message: Message, earlier: Sequence[Message]) -> Iterator[Passage]:
    """A message's two ends say what the rest is, as in "Proofread this:", so each passage is shown with them."""
    text = message.text
    wrapped = not earlier and _WRAPPED.fullmatch(text)
    for start, end in [wrapped.span(1)] if wrapped else _stretches(text):
        main = Part(MAIN, _tag(message, message), text[start:end].rstrip())
        before, after = ("", "") if wrapped else (text[:start].strip(), text[end:].strip())
        parts = [*(_both_ends("above", before, 24, 16, 0) if before else _conversation(message, earlier)), main]
        if main.text:
            yield Passage(start, main.text, [*parts, Part(AFTER, "", last_words(after, 14))] if after else parts)
