"""The embedded engine: screens each message, tags what passes, and judges pairs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from msgspec.structs import replace as amended

from nightfold.engines import Meter, Reading
from nightfold.engines.embedded import claims, judging
from nightfold.engines.embedded.inputs import leans_back
from nightfold.engines.embedded.network import Network, load_network
from nightfold.engines.embedded.screen import Screen
from nightfold.engines.embedded.tagging import Tagged, tag
from nightfold.language.structure import lies_within, set_apart
from nightfold.model import Episode, Message, Observation, Resolution
from nightfold.reconcile.digest import is_silent, sentences
from nightfold.reconcile.episodes import asks, context
from nightfold.reconcile.working_set import WorkingSet
from nightfold.settings import Settings

MOST_PAIRS = 8  # for each new observation
PASSAGE_WORDS = 70
MOST_PASSAGES = {"user": 40, "contact": 10, "assistant": 4}  # of one message; what is longer was pasted
# Code, quoted lines and attachments.
_NOT_SPEECH = re.compile(r"```.*?(?:```|\Z)|^>.*?$|\[[a-z]+: [^\]]{0,5000}\]", re.DOTALL | re.MULTILINE)
# Quotes around all of an opening message come from a spreadsheet or an exporter: nobody is being quoted.
_WRAPPED = re.compile(r'"([^"\n]{1,280})"')
_MARKUP = frozenset("\n`>[")
_BREAK = re.compile(r"(?<=[.!?])\s+|\n+|\Z")


def _passages(text: str) -> Iterator[tuple[int, str]]:
    """Whole sentences, a few dozen words at a time, with where each passage starts."""
    spoken = _NOT_SPEECH.sub(lambda found: "\0" * len(found[0]), text)
    for stretch in re.finditer(r"[^\0\s][^\0]*", spoken):
        start = end = 0
        for found in _BREAK.finditer(stretch[0]):
            if end > start and len(stretch[0][start : found.start()].split()) > PASSAGE_WORDS:
                yield stretch.start() + start, stretch[0][start:end]
                start = end
            end = found.end()
        for piece in re.finditer(rf"(?:\S+\s*){{1,{PASSAGE_WORDS + 20}}}", stretch[0][start:]):
            yield stretch.start() + start + piece.start(), piece[0]


def _speech(message: Message) -> bool:
    return message.role in MOST_PASSAGES and not is_silent(message)


class EmbeddedEngine:
    name, concurrency, free = claims.NAME, 1, True

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def _screen(self) -> Screen:
        return Screen()

    @property
    def _network(self) -> Network:
        return load_network(self._settings.encoder)

    def observe(self, episodes: Sequence[Episode], meter: Meter) -> Iterator[Reading]:
        observations: list[Observation] = []
        unreadable = []
        for episode in episodes:
            before = list(episode.earlier)
            for message in episode.messages:
                if _speech(message) and message.role != "assistant" and self._screen.foreign(message.text):
                    unreadable.append(message.key)
                elif _speech(message):
                    observations += self._observe(message, before)
                before.append(message)
        yield Reading(
            [message for episode in episodes for message in episode.messages], observations, unreadable=unreadable
        )

    def _observe(self, message: Message, before: Sequence[Message]) -> Iterator[Observation]:
        earlier = [m for m in context(before, message) if _speech(m)]
        previous = earlier[-1] if earlier else None
        found = list(self._tagged(message, previous))
        # "She lives in Porto" may look past the assistant's reply, to what the speaker said before it.
        own = next((m for m in reversed(earlier) if (m.role, m.speaker) == (message.role, message.speaker)), None)
        if own and own is not previous and any(claim.unresolved for claim in found):
            again = list(self._tagged(message, own))
            if sum(not c.unresolved for c in again) > sum(not c.unresolved for c in found):
                found, previous = again, own
        for o in claims.observations(found, message, previous):
            yield amended(o, author="pasted") if lies_within(o.quote, message.text, set_apart(message.text)) else o

    def _tagged(self, message: Message, previous: Message | None) -> Iterator[Tagged]:
        speaker = "assistant" if message.role == "assistant" else "user"
        text, left = message.text[:50_000], MOST_PASSAGES[message.role]
        answers = (
            speaker == "user"
            and previous
            and previous.role != message.role
            and asks(previous)
            and len(text.split()) <= 4
        )
        for start, passage in _passages(text) if len(text) > 300 or not _MARKUP.isdisjoint(text) else [(0, text)]:
            if left and (answers or any(self._screen.passes(sentence, speaker) for sentence in sentences(passage))):
                left -= 1
                # A later passage is read after the message's opening, which says what the rest is: "Proofread this:".
                earlier = sentences(text)[0] if start else ""
                if not start and previous and leans_back(passage):
                    earlier = (sentences(previous.text[-400:]) or [""])[-1]
                if not previous and (wrapped := _WRAPPED.fullmatch(text)):
                    start, passage = 1, wrapped[1]
                for claim in tag(self._network, earlier, passage, assistant=speaker == "assistant"):
                    yield replace(claim, start=start + claim.start, leans_back=claim.leans_back and not start)

    def reconcile(self, working_set: WorkingSet, meter: Meter) -> Iterator[Resolution]:
        known = {o.id: o for o in [*working_set.known, *working_set.new]}
        for later in (o for o in working_set.new if o.kind != "measurement"):
            count = None if later.kind == "forget" else MOST_PAIRS
            nearest = [known[name] for name in working_set.nearest[later.id][:count]]
            pairs = [earlier for earlier in nearest if judging.comparable(earlier, later)]
            verdicts = ((earlier.id, judging.judge(self._network, earlier, later)) for earlier in pairs)
            yield Resolution(later.id, tuple((name, verdict) for name, verdict in verdicts if verdict != "unrelated"))


def describe(text: str, time: datetime, settings: Settings) -> Observation | None:
    """What the network makes of one statement by the user, if anything."""
    message = Message("", "", "", time, "user", text)
    return next(claims.observations(tag(load_network(settings.encoder), "", text), message, None), None)
