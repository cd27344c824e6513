"""The values that flow through nightfold: message, observation, resolution, digest, fact, hit."""

import base64
import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from msgspec import Struct

Role = Literal["user", "assistant", "contact", "tool", "system"]
Kind = Literal["fact", "preference", "decision", "procedure", "event", "task", "measurement"]
# What is observed but is no fact by itself: the assistant's work and findings, a summary, a request to forget.
Aside = Literal["work", "finding", "summary", "forget"]
Stance = Literal["like", "dislike"]
FactStatus = Literal["current", "superseded", "ended", "expired", "done"]
State = Literal["pending", "in progress", "done"]
# How a statement bears on an earlier one. It `outdates` what surely stops holding as a consequence, `doubts` what
# probably does, and `amends` what it takes a detail from. Only a person `strikes` a statement, as never having been
# true, or `rewords` a past one.
Relation = Literal["repeats", "replaces", "ends", "completes", "outdates", "doubts", "amends", "strikes", "rewords"]
Link = tuple[str, Relation]  # to an earlier observation, by its id
Stage = Literal["observe", "reconcile"]  # at which an engine is asked
Weight = Literal["central", "ordinary", "minor"]
Author = Literal["user", "assistant", "contact", "pasted"]  # whose words a claim rests on
# What a request to forget takes in, besides the facts that it is linked to: its `topic`, its `subject`, or everything.
Coverage = Literal["facts", "topic", "person", "everything"]
Progress = Callable[[int, int], None]  # is told how much is done, and of how much

LONGEST_NAME = 4096  # of a conversation, a speaker or a project
NAME_FIELDS = ("conversation", "id", "speaker", "channel", "project")  # of a message: they can hold words to forget
USER = "user"
EMBEDDED = "embedded"
PERSON = "person"  # stands in for the engine of what somebody stated directly
FORGOTTEN = "[forgotten]"
# The channel of what is told to memory directly: `remember`, todos, corrections and hand edits.
DIRECT = "memory"
# Context blocks sit between these, and whatever sits between them in a log is never stored.
BLOCK_OPEN, BLOCK_CLOSE = "<nightfold-memory>", "</nightfold-memory>"


def short_hash(*parts: object, length: int = 16) -> str:
    digest = hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=15).digest()
    return base64.b32encode(digest)[:length].decode().lower()


@dataclass(frozen=True, slots=True)
class Source:
    """A message, by the log's own `conversation` and `id`."""

    conversation: str
    message: str
    day: date
    channel: str
    key: str  # opaque, and unchanged when forgetting blanks the names above


class Message(Struct, frozen=True, gc=False):
    key: str
    conversation: str
    id: str
    time: datetime  # in the zone that decided its day
    role: Role
    text: str  # redacted, with attachments' text on lines of their own
    speaker: str = ""
    channel: str = "chat"
    project: str = ""  # the project or code repo that it was said in

    @property
    def day(self) -> date:
        return self.time.date()

    @property
    def is_handwriting(self) -> bool:
        """It was typed into the page whose path stands for its conversation."""
        return self.channel == DIRECT and self.conversation != DIRECT

    @property
    def source(self) -> Source:
        return Source(self.conversation, self.id, self.day, self.channel, self.key)


class Episode(Struct, frozen=True):
    """Messages of one conversation and day with no long silence between them, and the few that came just before."""

    messages: tuple[Message, ...]
    earlier: tuple[Message, ...] = ()


class Verdict(Struct, frozen=True, array_like=True):
    earlier: str
    later: str
    relation: Relation


class Observation(Struct, frozen=True, omit_defaults=True, gc=False):
    """A typed claim and its evidence. It is made blind to memory, and then reconciled."""

    id: str
    time: datetime
    sources: tuple[Source, ...]  # the message that holds the quote, then any that it leans on
    quote: str
    engine: str
    kind: Kind | Aside
    text: str
    about: str = ""  # the words that name the thing
    topic: str = "general"  # a key of topics.toml: a topic, or an attribute such as "city"
    subject: str = USER  # a name, or "" for somebody known only by `relation`
    relation: str = ""  # what the subject is to the user
    nicknames: tuple[str, ...] = ()  # other names that the message gives the subject
    org: bool = False
    stance: Stance | None = None
    retracts: bool = False  # says only that something no longer holds
    happens: date | None = None
    expires: date | None = None  # plans and passing states: the first day on which it no longer holds
    value: float | None = None
    unit: str | None = None
    owner: str | None = None  # of a task: "user", "assistant" or a name
    started: bool = False
    aliases: tuple[str, ...] = ()
    targets: tuple[Link, ...] = ()  # given by a person; such an observation is never reconciled
    author: Author = "user"
    covers: Coverage = "facts"
    project: str = ""  # the only project in which it holds
    # These come from its Resolution.
    amended: str = ""
    workstream: str = ""
    closes: bool = False
    weight: Weight = "ordinary"

    @property
    def day(self) -> date:
        return self.time.date()


def observation_id(message: Message, quote: str, nth: int = 0) -> str:
    """`nth` tells apart claims that share a quote."""
    return short_hash(message.key, quote, nth, length=8)


class Resolution(Struct, frozen=True, omit_defaults=True):
    """What reconciling made of one observation, beside what was known."""

    observation: str
    links: tuple[Link, ...] = ()
    amended: str = ""  # its text with what the facts that it `amends` fill in
    subject: str = ""  # the name of whom it is about, or USER, where memory knows better than the observation
    relation: str = ""
    org: bool = False
    workstream: str = ""  # the name of the project that it belongs to
    closes: bool = False  # it says that the project is over
    weight: Weight = "ordinary"


class Remark(Struct, frozen=True, array_like=True):
    """A line of a digest that is taken from a message as it stands."""

    kind: Literal["gist", "heartbeat", "unanswered", "identifier"]
    text: str
    key: str


class Digest(Struct, frozen=True, omit_defaults=True):
    """One episode. What it settled is told by the observations it lists."""

    source: Source  # its first message
    start: datetime
    end: datetime
    messages: int
    keywords: tuple[str, ...] = ()
    speakers: tuple[str, ...] = ()
    remarks: tuple[Remark, ...] = ()
    observations: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Fact:
    id: str
    kind: Kind
    subject: str
    about: str
    text: str
    stance: Stance | None
    status: FactStatus
    since: date
    until: date | None
    happens: date | None
    value: float | None
    unit: str | None
    path: str
    sources: tuple[Source, ...]
    topic: str = "general"
    bucket: str | None = None  # the user's own topic that it is filed under instead
    expires: date | None = None
    owner: str | None = None
    state: State | None = None
    progress: str | None = None  # the latest word on a task, or what ended a fact
    replaced: tuple[str, ...] = ()  # the texts of the facts that it took over from
    aliases: tuple[str, ...] = ()
    observations: tuple[str, ...] = ()  # any of these ids finds the fact
    project: str | None = None  # the only project in which it holds
    workstream: str | None = None  # the name of the undertaking that it is part of
    weight: Weight = "ordinary"
    doubt: str | None = None  # the later statement after which it may no longer hold


@dataclass(frozen=True, slots=True)
class Hit:
    kind: Literal["fact", "digest", "message"]
    text: str
    day: date
    score: float
    path: str | None
    sources: tuple[Source, ...]
    fact: str | None = None  # the id, when the hit is a fact
    replaced: tuple[str, ...] = ()
    outdated: bool = False  # a past fact, or a message none of whose claims holds any longer
    project: str | None = None  # in which alone a fact holds, or in which a message was said
    past_claims: tuple[str, ...] = ()  # those of a message's claims that no longer hold


class Call(Struct, frozen=True):
    """One request to a paid model, as the API reported it."""

    stage: Stage
    model: str
    ok: bool
    seconds: float
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0
    cost: float = 0.0
