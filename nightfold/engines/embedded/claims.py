"""Makes an observation of a claim: whom it is about, its dates and amounts, and its wording."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import partial

from nightfold.engines.embedded.wording import Claim, worded
from nightfold.engines.labels import KINDS, timed
from nightfold.language.amounts import find_amounts
from nightfold.language.dates import When, find_days, may_recur
from nightfold.language.tense import is_past
from nightfold.model import EMBEDDED, USER, Message, Observation, Stance, observation_id
from nightfold.reconcile.fold import FINDINGS

_STANCES: dict[str, Stance] = {"like": "like", "dislike": "dislike"}
_AHEAD = ("plan", "booked", "state", "task", "doing", "delegate", "promise", "decision")
_SPEAKER = re.compile(r"(?:i|we) ", re.IGNORECASE)
_NICKNAME = re.compile(
    r"""(?:goes by|calls? (?:him|her|them)|aka|known as|nickname is) ["'“]?([A-Z]\w+)"""
    r"""|([A-Z]\w+)["'”]? (?:for short|to (?:us|me|friends)\b)"""
)


def observations(claims: Iterable[Claim], message: Message, earlier: Sequence[Message]) -> Iterator[Observation]:
    seen: list[str] = []
    for claim in claims:
        yield _observation(claim, message, earlier, seen.count(claim.quote))
        seen.append(claim.quote)


def _found(said: str, before: str, today: date, *, future: bool) -> list[When]:
    """A day can take its month from one that was named `before` it in its sentence."""
    if not (alone := find_days(said, today, future=future)) or not before:
        return alone
    beside = {when.span[1] - len(before): when for when in find_days(before + said, today, future=future)}
    return [replace(beside.get(when.span[1], when), span=when.span) for when in alone]


def _days(claim: Claim, message: Message) -> list[When]:
    if claim.label in ("rule", "keep"):
        return []
    said = claim.wording or claim.quote
    before = re.split(r"[.!?]\s|\n", message.text.partition(claim.quote)[0][-200:])[-1]
    found = partial(_found, said, "" if claim.wording else before, message.day)
    is_yet_to_be = claim.label == "event" and _SPEAKER.match(said) and not is_past(said)
    days = found(future=claim.label in (*_AHEAD, "found") or bool(is_yet_to_be))
    if not days or claim.label not in ("fact", "like", "dislike", "over"):
        return days
    # What lasts is neither past nor to come, so "in June" may be either June.
    certain = days if is_past(said) else [when for when in found(future=True) if when in days]
    return [when for when in certain if not may_recur(said, when)]


def _subject(claim: Claim, message: Message, speaker: str) -> tuple[str, str]:
    """Whom the claim is about, and what they are to the user."""
    name, relation = claim.person, claim.relation
    name = name.title() if name.islower() and not claim.org else name
    own = not (name or relation) or KINDS[claim.label] == "procedure" or name.lower() == message.speaker.lower() != ""
    if message.role != "contact":
        return (USER, "") if own or message.role == "assistant" else (name, relation)
    if own:
        return message.speaker, "" if message.speaker else "contact"
    return name, f"{speaker}'s {relation}" if relation else ""


def _observation(claim: Claim, message: Message, earlier: Sequence[Message], nth: int) -> Observation:
    speaker = {"user": "the user", "assistant": "the assistant"}.get(message.role, message.speaker or "a contact")
    subject, relation = _subject(claim, message, speaker)
    said = claim.wording or claim.quote
    days = _days(claim, message)
    when = max(days, key=lambda found: found.first, default=None) if claim.label in _AHEAD else next(iter(days), None)
    arranged = claim.label == "booked" or (claim.pasted and claim.label == "task" and claim.quote.startswith("I "))
    label, happens, expires = timed("plan" if arranged else claim.label, when, message.day, said, claim.topic)
    amount = next(iter(find_amounts(said)), None) if label == "measure" else None
    label = "event" if label == "measure" and not amount else label
    nicknames = map("".join, _NICKNAME.findall(claim.quote)) if claim.person and not claim.org else ()
    owner = "assistant" if label in ("delegate", "promise") else subject or relation
    return Observation(
        id=observation_id(message, claim.quote, nth),
        time=message.time,
        sources=(message.source, *(earlier[-back].source for back in claim.leans_on)),
        quote=claim.quote,
        engine=EMBEDDED,
        kind=KINDS[label],
        text=worded(claim, speaker, days),
        about=claim.about,
        topic=FINDINGS if label == "keep" else claim.topic,
        subject=subject,
        relation=relation,
        nicknames=tuple(name for name in nicknames if name != subject),
        org=claim.org and subject != USER,
        stance=_STANCES.get(label),
        retracts=label == "over",
        happens=happens,
        expires=expires,
        value=amount.value if amount else None,
        unit=amount.unit if amount else None,
        owner=owner if KINDS[label] == "task" else None,
        started=label == "doing",
        author="pasted" if claim.pasted else "user",
        covers=claim.covers,
        workstream=claim.project,
        weight="central" if (claim.topic, message.role) == ("allergy", "user") else claim.weight,
    )
