"""What holds for every engine's observations: who may claim what, and that "remember that" always sticks."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from msgspec.structs import replace as amended

from nightfold.engines import Reading
from nightfold.language.phrases import words
from nightfold.language.vocabulary import STOP_WORDS
from nightfold.language.voice import Voice, restate
from nightfold.model import DIRECT, FORGOTTEN, USER, Message, Observation, observation_id
from nightfold.reconcile.digest import shorten
from nightfold.redact import MARK, redact

REMEMBER = re.compile(
    r"(?:^|(?<=[.!?] ))\W*(?:(?:ok|okay|oh|also|and|please|pls|just|btw|(?:can|could) you)\W+)*"
    r"(?:remember(?: that\b|(?: this)?[:,]| (?=(?:my|our|i|we)\b))|(?:keep in mind|don['’]?t forget"
    r"|make a note|note) that\b)\W*"
    r"(?P<claim>(?:[^.!?\n]|[.!?](?=\S))+)(?![^.!\n]*\?)",
    re.IGNORECASE,
)
LONGEST_CLAIM = 1000
_FILLERS = frozenset("please pls thanks ok okay btw lol remember future reference later next time".split())


def asked_to_remember(message: Message) -> Iterator[str]:
    if message.role == "user" and message.channel == DIRECT:
        yield message.text
    elif message.role == "user":
        for found in REMEMBER.finditer(message.text.partition("```")[0][: LONGEST_CLAIM * 4]):
            yield found["claim"].strip()


def permitted(o: Observation, messages: Mapping[str, Message]) -> bool:
    message = messages.get(o.sources[0].key)
    if not message or not o.quote or o.quote not in message.text or not words(o.text):
        return False
    if FORGOTTEN in o.text or redact(o.text) != o.text or (MARK.search(o.text) and o.kind not in ("summary", "work")):
        return False
    if message.role == "assistant":
        return o.kind in ("work", "finding", "summary") or (o.kind == "task" and o.owner == "assistant")
    if message.role == "contact":
        return o.kind == "summary" or (o.subject != USER and o.kind not in ("procedure", "forget", "work", "finding"))
    return message.role == "user" and o.kind not in ("work", "finding")


def vetted(reading: Reading, engine: str) -> Reading:
    messages = {message.key: message for message in reading.messages}
    kept = [observation for observation in reading.observations if permitted(observation, messages)]
    rejected = reading.rejected + len(reading.observations) - len(kept)
    for message in reading.messages:
        for claim in asked_to_remember(message):
            kept = _with_claim(kept, _verbatim(message, claim, engine), messages)
    return replace(reading, observations=kept, rejected=rejected)


def _verbatim(message: Message, claim: str, engine: str) -> Observation:
    quote, about = claim[:LONGEST_CLAIM], " ".join(claim.split()[:8])
    text = restate(shorten(claim, LONGEST_CLAIM), Voice())
    return Observation(
        observation_id(message, quote), message.time, (message.source,), quote, engine, "fact", text, about
    )


def _with_claim(kept: list[Observation], asked: Observation, messages: Mapping[str, Message]) -> list[Observation]:
    """The engine's reading stands if it leaves out none of the words that matter. Otherwise the user's own do."""
    own = [o for o in kept if o.sources[0] == asked.sources[0] and o.kind != "summary"]
    own = [o for o in own if o.quote in asked.quote or asked.quote in o.quote]
    left_out = set(words(asked.quote)) - STOP_WORDS - _FILLERS - {word for o in own for word in words(o.quote)}
    if (own and not left_out) or not permitted(asked, messages):
        return kept
    if len(own) == 1:  # its kind, subject and dates still hold
        asked = amended(own[0], id=asked.id, quote=asked.quote, text=asked.text)
    return [*(o for o in kept if o not in own), asked]
