"""What is sent for each stage, and the shape of its answer. The wording and the schema are in data/."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from msgspec import Struct

from nightfold.engines.openai.guards import refuse_loops
from nightfold.language.tokens import count_tokens
from nightfold.language.vocabulary import ATTRIBUTES, TOPICS
from nightfold.model import Stage
from nightfold.reconcile.fold import FINDINGS

REASONING_ALLOWANCE = 4000  # tokens that any answer may take, since a model's thoughts count as its answer
LONGEST_ANSWER = 16_000  # tokens


@cache
def _bundled(name: str) -> str:
    return (files(__package__) / "data" / name).read_text(encoding="utf-8")


@dataclass(frozen=True)
class Prompt:
    stage: Stage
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
        return dict(json.loads(_bundled("answer.json")))

    @property
    def whole(self) -> str:
        return "\n".join([json.dumps(self.schema, separators=(",", ":")), self.instructions, self.text])

    @property
    def answer_tokens(self) -> int:
        return min(LONGEST_ANSWER, REASONING_ALLOWANCE + 3 * count_tokens(self.text))

    @property
    def most_tokens(self) -> tuple[int, int]:
        """That it can be billed for: sent, and received."""
        return count_tokens(self.whole), self.answer_tokens


class Answer(Struct):
    """Lines of fields divided by `|`, which take a third of the tokens that objects would."""

    lines: list[str]

    def fields(self) -> list[list[str]]:
        refuse_loops(self.lines)
        return [[" ".join(field.split()) for field in line.split("|")] for line in dict.fromkeys(self.lines)]
