"""Decides, for every engine, whose words a claim rests on and who may claim what. "Remember that" always sticks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from msgspec.structs import replace as amended

from nightfold.engines import Reading
from nightfold.language.phrases import words
from nightfold.language.sentences import shorten
from nightfold.language.structure import lies_within, marked_as_foreign, set_apart
from nightfold.language.vocabulary import STOP_WORDS
from nightfold.language.voice import Voice, restate
from nightfold.model import DIRECT, FORGOTTEN, USER, Author, Episode, Message, Observation, observation_id
from nightfold.redact import MARK, redact

REMEMBER = re.compile(
    r"(?:^|(?<=[.!?] ))\W*(?:(?:ok|okay|oh|also|and|please|pls|just|btw|(?:can|could) you)\W+)*"
    r"(?:remember(?: that\b|(?: this)?[:,]| (?=(?:my|our|i|we)\b))|(?:keep in mind|don['’]?t forget"
    r"|make a note|note) that\b)\W*"
    r"(?P<claim>(?:[^.!?\n]|[.!?](?=\S))+)(?![^.!\n]*\?)",
    re.IGNORECASE,
)
LONGEST_CLAIM = 1000
_ORDERS = ("procedure", "forget")
_OF_A_PROJECT = ("procedure", "decision", "task", "work", "finding")  # said in a project, these hold only there
_FILLERS = frozenset("please pls thanks ok okay btw lol remember future reference later next time".split())


def attributed(reading: Reading, episodes: Sequence[Episode], engine: str) -> Reading:
    """Gives each claim its author and project, and drops those that their author may not make."""
    messages = {message.key: message for message in reading.messages}
    among_people = {m.key for episode in episodes if _is_among_people(episode) for m in episode.messages}
    kept = []
    for o in reading.observations:
        if (message := messages.get(o.sources[0].key)) and is_sound(o, message):
            o = _with_author(o, message)
            if _may_claim(o) and not (o.kind in _ORDERS and message.key in among_people):
                kept.append(o)
    rejected = reading.rejected + len(reading.observations) - len(kept)
    for message in (m for m in reading.messages if m.key not in among_people):
        for claim in _asked_to_remember(message, kept):
            kept = _with_claim(kept, _verbatim(message, claim, engine), message)
    return replace(reading, observations=kept, rejected=rejected)


def _is_among_people(episode: Episode) -> bool:
    """The user is talking to other people, so nothing that they say is an order to the assistant."""
    roles = {message.role for message in (*episode.earlier, *episode.messages)}
    return "contact" in roles and "assistant" not in roles


def is_sound(o: Observation, message: Message) -> bool:
    if message.role not in ("user", "assistant", "contact") or not (
        o.quote and o.quote in message.text and words(o.text)
    ):
        return False
    holds_secret = redact(o.text) != o.text or (MARK.search(o.text) and o.kind not in ("summary", "work"))
    return FORGOTTEN not in o.text and not holds_secret


def _with_author(o: Observation, message: Message) -> Observation:
    """Text is pasted if either the message's structure or the engine's reading says so."""
    author = cast(Author, message.role)
    if author != "assistant" and o.kind != "summary" and message.channel != DIRECT:
        pasted = o.author == "pasted" or lies_within(o.quote, message.text, marked_as_foreign(message.text))
        author = "pasted" if pasted else author
    local = o.topic == "software" or (o.kind in _OF_A_PROJECT and o.topic != "communication")
    local |= message.channel == DIRECT  # whoever named a project there meant it
    return amended(
        o,
        author=author,
        relation="" if author == "pasted" and o.subject else o.relation,
        project=message.project if local else "",
    )


def _may_claim(o: Observation) -> bool:
    arranged = o.kind == "task" or (o.kind == "event" and o.expires is not None)
    if o.kind == "summary":
        return True
    if o.author == "assistant":
        return o.kind in ("work", "finding") or (arranged and (o.kind == "event" or o.owner == "assistant"))
    if o.kind in ("work", "finding"):
        return False
    if o.author == "contact":
        return o.subject != USER and o.kind not in _ORDERS
    if o.author == "pasted":  # it may tell of a date that was set or moved, and gives the assistant nothing to do
        of_its_author = o.subject != USER and o.kind in ("fact", "event")
        return bool(o.subject and (o.happens or o.expires)) and (arranged or of_its_author) and o.owner != "assistant"
    return True


def _asked_to_remember(message: Message, observed: Sequence[Observation]) -> Iterator[str]:
    """In text that may have been pasted, only where the engine took the words for the user's too."""
    if message.role == "user" and message.channel == DIRECT:
        yield message.text
    elif message.role == "user":
        text, own = message.text, [o.quote for o in observed if o.sources[0].key == message.key and o.author == "user"]
        for claim in (found["claim"].strip() for found in REMEMBER.finditer(text[: LONGEST_CLAIM * 4])):
            vouched = any(quote in claim or claim in quote for quote in own)
            if not lies_within(claim, text, marked_as_foreign(text) + ([] if vouched else set_apart(text))):
                yield claim


def _verbatim(message: Message, claim: str, engine: str) -> Observation:
    quote, about = claim[:LONGEST_CLAIM], " ".join(claim.split()[:8])
    text = restate(shorten(claim, LONGEST_CLAIM), Voice())
    return Observation(
        observation_id(message, quote),
        message.time,
        (message.source,),
        quote,
        engine,
        "fact",
        text,
        about,
        project=message.project,
    )


def _with_claim(kept: list[Observation], asked: Observation, message: Message) -> list[Observation]:
    """The engine's reading stands if it leaves out none of the words that matter. Otherwise the user's own do."""
    own = [o for o in kept if o.sources[0] == asked.sources[0] and o.kind != "summary"]
    own = [o for o in own if o.quote in asked.quote or asked.quote in o.quote]
    left_out = set(words(asked.quote)) - STOP_WORDS - _FILLERS - {word for o in own for word in words(o.quote)}
    if (own and not left_out) or not is_sound(asked, message):
        return kept
    if len(own) == 1:  # its kind, subject and dates still hold
        asked = amended(own[0], id=asked.id, quote=asked.quote, text=asked.text)
    return [*(o for o in kept if o not in own), asked]
