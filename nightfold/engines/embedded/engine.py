"""The embedded engine: selects what is worth keeping, quotes it, and sets it beside what is known."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache, cached_property, partial
from itertools import islice

from nightfold.engines import Meter, Reading
from nightfold.engines.embedded import claims
from nightfold.engines.embedded.network import Network, load_network
from nightfold.engines.embedded.passages import passages
from nightfold.engines.embedded.reconciling import Reconciler
from nightfold.engines.embedded.references import Copied, person_of, relative_in
from nightfold.engines.embedded.screen import Screen
from nightfold.engines.embedded.tagging import tag
from nightfold.engines.embedded.wording import Claim
from nightfold.language.sentences import sentences
from nightfold.model import EMBEDDED, Episode, Message, Observation, Resolution
from nightfold.reconcile.digest import is_silent
from nightfold.reconcile.episodes import asks, context
from nightfold.reconcile.working_set import WorkingSet
from nightfold.settings import Settings

MOST_ASSISTANT_PASSAGES = 4  # of one message: it reports what it did or found before it goes into detail
LONGEST_BARE_ANSWER = 6  # words


def _is_speech(message: Message) -> bool:
    return message.role in ("user", "assistant", "contact") and not is_silent(message)


class EmbeddedEngine:
    name, concurrency, free = EMBEDDED, 1, True

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def _screen(self) -> Screen:
        return Screen()

    @property
    def _network(self) -> Network:
        return load_network(self._settings.encoder)

    def observe(self, episodes: Sequence[Episode], meter: Meter) -> Iterator[Reading]:
        """A message is read without the reply to it, so a reply that arrives later changes no observation."""
        observations: list[Observation] = []
        unreadable = []
        for episode in episodes:
            before = list(episode.earlier)
            for message in episode.messages:
                if _is_speech(message) and message.role != "assistant" and self._screen.foreign(message.text):
                    unreadable.append(message.key)
                elif _is_speech(message):
                    earlier = [other for other in context(before, message) if _is_speech(other)]
                    observations += claims.observations(self._claims(message, earlier), message, earlier)
                before.append(message)
        messages = [message for episode in episodes for message in episode.messages]
        yield Reading(messages, observations, unreadable=unreadable)

    def _claims(self, message: Message, earlier: Sequence[Message]) -> Iterator[Claim]:
        assistant = message.role == "assistant"
        asked = earlier and earlier[-1].role != message.role and asks(earlier[-1])
        answers = asked and not assistant and len(message.text.split()) <= LONGEST_BARE_ANSWER
        speaker = "assistant" if assistant else "user"
        antecedent = cache(partial(self._last_told_of, message, earlier))
        worth_reading = (
            passage
            for passage in passages(message, earlier)
            if answers or any(self._screen.passes(sentence, speaker) for sentence in sentences(passage.text))
        )
        for passage in islice(worth_reading, MOST_ASSISTANT_PASSAGES if assistant else None):
            if output := self._network.run_if_promising(passage.parts):
                yield from tag(output, antecedent, assistant=assistant)

    def _last_told_of(self, message: Message, earlier: Sequence[Message]) -> Copied | None:
        """The person of the speaker's latest claim about somebody, in the messages just before."""
        for back, other in enumerate(reversed(earlier), 1):
            if (other.role, other.speaker) == (message.role, message.speaker) and other.role != "assistant":
                found = [person_of(claim, back) for claim in self._claims(other, earlier[:-back])]
                if person := next(filter(None, reversed(found)), None) or relative_in(other.text, back):
                    return person
        return None

    def reconcile(self, working_set: WorkingSet, meter: Meter) -> Iterator[Resolution]:
        return Reconciler(self._network, working_set).resolutions()


def describe(text: str, time: datetime, settings: Settings) -> Observation | None:
    """What the network makes of one statement by the user, if anything."""
    message, network = Message("", "", "", time, "user", text), load_network(settings.encoder)
    found = (claim for passage in islice(passages(message, []), 1) for claim in tag(network.run(passage.parts)))
    return next(claims.observations((replace(claim, pasted=False, project="") for claim in found), message, []), None)
