"""What is sent for each stage, and the shape of its answer. The wording and the schemas are in data/."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from msgspec import Struct

from nightfold.language.tokens import count_tokens
from nightfold.language.vocabulary import ATTRIBUTES, TOPICS
from nightfold.reconcile.fold import FINDINGS

THINKING = 4000  # tokens that any answer may take, since a reasoning model's thoughts count as its answer
LONGEST_ANSWER = 16_000  # tokens


@cache
def _bundled(name: str) -> str:
    return (files(__package__) / "data" / name).read_text(encoding="utf-8")


@dataclass(frozen=True)
class Prompt:
    stage: Literal["observe", "judge", "profile"]
    text: str
    extras: tuple[str, ...] = ()  # instructions that only some texts need

    @property
    def instructions(self) -> str:
        """The same for every user and day, and sent first, so that a server can cache it."""
        names = [self.stage, *(f"{self.stage}-{extra}" for extra in self.extras)]
        topics = " ".join(topic for topic in TOPICS if topic != FINDINGS)
        wording = "".join(_bundled(f"{name}.txt") for name in names)
        return wording.format(topics=topics, attributes=" ".join(ATTRIBUTES)).strip()

    @property
    def schema(self) -> dict[str, Any]:
        return dict(json.loads(_bundled(f"{self.stage}.json")))

    @property
    def whole(self) -> str:
        return "\n".join([json.dumps(self.schema, separators=(",", ":")), self.instructions, self.text])

    @property
    def answer_tokens(self) -> int:
        return min(LONGEST_ANSWER, THINKING + 3 * count_tokens(self.text))

    @property
    def most_tokens(self) -> tuple[int, int]:
        """That it can be billed for: sent, and received."""
        return count_tokens(self.whole), self.answer_tokens


class Claim(Struct, frozen=True):
    line: int
    quote: str
    kind: str
    text: str
    about: str
    topic: str
    who: str
    org: bool
    relation: str
    when: str
    amount: str
    aliases: tuple[str, ...]


class Conversation(Struct):
    id: int
    summary: str
    claims: list[Claim]


class Observed(Struct):
    conversations: list[Conversation]


class Link(Struct, frozen=True):
    later: int
    earlier: int
    verdict: Literal["repeats", "replaces", "ends"]


class Judged(Struct):
    links: list[Link]


class ProfileLine(Struct, frozen=True):
    text: str
    facts: tuple[int, ...]


class Briefed(Struct):
    lines: list[ProfileLine]
