"""Words a claim so that it stands alone: restated where that is plain, and otherwise quoted, with notes in brackets."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from nightfold.language.dates import When, anchored
from nightfold.language.voice import Voice, as_sentence, is_plain, restate
from nightfold.model import Coverage, Weight

ORDERS = ("rule", "keep", "delegate")
_TO_DO = re.compile(
    r"(?:please |pls |(?:can|could|would) you (?:please )?)*(?P<remind>(?:remind me|don'?t (?:let me )?forget) to )?",
    re.IGNORECASE,
)
_PERSONAL = re.compile(r"\b(?:i|im|ive|my|me|mine|we|our|ours|us|you|your|yours|u|ur)\b", re.IGNORECASE)
_WEEKDAY = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun)", re.IGNORECASE)


@dataclass(frozen=True)
class Claim:
    """What the network found in a message."""

    start: int
    quote: str
    label: str
    topic: str
    about: str
    glosses: tuple[tuple[int, str], ...] = ()  # what stands in brackets, and after how many characters of the quote
    regarding: str = ""  # what it is about, where its own words do not say
    question: str = ""  # that it answers
    wording: str = ""  # for one of several things that the quote lists
    person: str = ""
    relation: str = ""
    org: bool = False
    pasted: bool = False
    weight: Weight = "ordinary"
    project: str = ""  # that it opens
    covers: Coverage = "facts"
    leans_on: tuple[int, ...] = ()  # how many messages back the words that it borrows were said


def _annotated(text: str, notes: Sequence[tuple[int, str]]) -> str:
    for position, note in sorted(notes, reverse=True):
        text = f"{text[:position]} [{note}]{text[position:]}"
    return " ".join(text.split())


def _dated(text: str, days: Sequence[When]) -> str:
    """A weekday stays, since it says more than its date does."""
    for when in reversed(days):
        if when.relative and _WEEKDAY.search(text, *when.span):
            text = f"{text[: when.span[1]]} [{when.name}]{text[when.span[1] :]}"
        else:
            text = anchored(text, [when])
    return text


def _restated(claim: Claim, speaker: str, days: Sequence[When]) -> str | None:
    text, order = _dated(claim.wording or claim.quote, days), claim.label in ORDERS
    if claim.label in ("task", "delegate") and (lead := _TO_DO.match(text)):
        text, order = text[lead.end() :] or text, order or bool(lead["remind"])
    voice = Voice(speaker, instruction=order)
    if is_plain(text, voice, claim.about):
        return restate(text, voice)
    names_its_subject = bool(claim.person) and text.lower().startswith(claim.person.lower())
    written_out = speaker in ("the user", "the assistant") and text[0].isupper() and len(text.split()) > 3
    return (
        as_sentence(" ".join(text.split()))
        if (names_its_subject or written_out) and not _PERSONAL.search(text)
        else None
    )


def worded(claim: Claim, speaker: str, days: Sequence[When]) -> str:
    """`speaker` is "the user", "the assistant" or a name. `days` are those found in the claim's words."""
    by_itself = not (claim.glosses or claim.question or claim.pasted)
    if by_itself and (text := _restated(claim, speaker, days)):
        return f"{text.removesuffix('.')} [{claim.regarding}]." if claim.regarding else text
    dates = [(when.span[1], when.name) for when in days if when.relative]
    text = f"“{_annotated(claim.wording or claim.quote, [*claim.glosses, *dates])}”"
    if claim.question:
        text = f"{text} [asked: {' '.join(claim.question.split())}]"
    elif claim.regarding:
        text = f"{text} [{claim.regarding}]"
    if claim.pasted:
        return f"From pasted text: {text}"
    return text if speaker == "the user" else f"{speaker[0].upper()}{speaker[1:]}: {text}"
