"""What no note or read may show: statements that were struck, and what the user asked to have forgotten.

`forget --requested` erases by the same tests, so nothing that is hidden here can be read after it.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from nightfold.language.phrases import Phrases, blank, words
from nightfold.language.stems import content_stems
from nightfold.language.vocabulary import ATTRIBUTES, TOPICS
from nightfold.model import FORGOTTEN, Coverage, Message
from nightfold.reconcile.safety import tells_of_health

SENTENCE = re.compile(r"(?:[^.!?\n]|[.!?](?=\S))+[.!?]*")


class Things:
    """Looser than phrases: "did you renew your passport?" names "renew my passport"."""

    def __init__(self, things: Iterable[str]) -> None:
        listed = list(things)
        self._exact = Phrases(listed)
        self._by_stem: dict[str, set[frozenset[str]]] = defaultdict(set)
        for stems in filter(None, map(content_stems, listed)):
            self._by_stem[max(sorted(stems), key=len)].add(stems)

    def occur_in(self, text: str) -> bool:
        said = map(content_stems, SENTENCE.findall(text) if self._by_stem else ())
        loosely = any(own <= stems for stems in said for stem in stems for own in self._by_stem.get(stem, ()))
        return loosely or self._exact.occur_in(text)


@dataclass(frozen=True)
class ForgetRequest:
    """A request to forget that stands, with what it takes in of all that was said before it."""

    id: str
    time: datetime
    message: str  # its key
    quote: str  # empty once it is erased, and only keeps its topic out of late logs
    covers: Coverage
    topic: str = ""  # when it covers one
    names: tuple[str, ...] = ()  # of a person; and addresses and numbers, which identify as well
    things: tuple[str, ...] = ()  # that its statements are about
    observations: frozenset[str] = frozenset()  # with its own
    messages: frozenset[str] = frozenset()  # in which those were said
    facts: int = 0

    @property
    def terms(self) -> list[str]:
        """The words by which it knows a message."""
        topic = (ATTRIBUTES.get(self.topic) or TOPICS.get(self.topic)) if self.quote else None
        return [*self.names, *self.things, *([self.topic, *topic.aliases] if topic else [])]

    @cached_property
    def _names(self) -> Phrases:
        return Phrases(self.names)

    @cached_property
    def _terms(self) -> Things:
        return Things(self.terms[len(self.names) :])

    def identifies(self, text: str) -> bool:
        return self._names.occur_in(text)

    def blanked(self, name: str) -> str:
        return blank(name, self._names.spans(name))

    def is_named_in(self, text: str) -> bool:
        if self.covers == "everything":
            return bool(words(text.replace(FORGOTTEN, " ")))
        medical = self.topic == "health" and bool(self.quote) and tells_of_health(text, "")
        return medical or self.identifies(text) or self._terms.occur_in(text)

    def hides(self, message: Message) -> bool:
        if message.key in self.messages:
            return True
        names = f"{message.speaker}\n{message.conversation}\n{message.channel}"
        filed = message.is_handwriting and message.conversation.endswith(f"/{self.topic}.md") and bool(self.quote)
        return message.time <= self.time and (filed or self.is_named_in(message.text) or self.identifies(names))


@dataclass(frozen=True)
class HiddenFacts:
    observations: frozenset[str] = frozenset()  # struck, or covered by a request
    requests: tuple[ForgetRequest, ...] = ()
    # By request, what only the order of messages tells: the assistant's replies to hidden ones, and those that came
    # after the request under the same timestamp.
    replies: dict[str, frozenset[str]] = field(default_factory=dict)
    later: dict[str, frozenset[str]] = field(default_factory=dict)

    @cached_property
    def requested(self) -> frozenset[str]:
        """The observations that requests cover."""
        return frozenset[str]().union(*(request.observations for request in self.requests))

    @cached_property
    def messages(self) -> frozenset[str]:
        """Those that are hidden whatever their words."""
        return frozenset[str]().union(*(request.messages for request in self.requests), *self.replies.values())

    def by(self, ids: Collection[str]) -> "HiddenFacts":
        """What these requests alone hide."""
        requests = tuple(request for request in self.requests if request.id in ids)
        return HiddenFacts(frozenset(), requests, {k: v for k, v in self.replies.items() if k in ids}, self.later)

    def requests_hiding(self, message: Message) -> list[ForgetRequest]:
        return [
            request
            for request in self.requests
            if message.key in self.replies.get(request.id, ())
            or (message.key not in self.later.get(request.id, ()) and request.hides(message))
        ]

    def hides(self, message: Message) -> bool:
        return bool(self.requests_hiding(message))

    def hides_text(self, text: str, time: datetime) -> bool:
        """For words that were said at that time, and are no statement."""
        return any(time <= request.time and request.is_named_in(text) for request in self.requests)

    def identifies(self, text: str, time: datetime | None = None) -> bool:
        """Whether a name or a setting gives away a hidden person, address or number."""
        return any(request.identifies(text) for request in self.requests if not time or time <= request.time)

    def masked(self, name: str, time: datetime | None = None) -> str:
        """The name of a speaker, conversation or file, as it may be shown."""
        wiped = time and any(time <= request.time for request in self.requests if request.covers == "everything")
        return FORGOTTEN if wiped or self.identifies(name, time) else name
