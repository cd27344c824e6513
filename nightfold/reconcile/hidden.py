"""What no note or read may show: statements that were struck, and what the user asked to have forgotten."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import filterfalse

from nightfold.language.phrases import mentions
from nightfold.model import FORGOTTEN, Fact


@dataclass(frozen=True)
class HiddenFacts:
    observations: frozenset[str] = frozenset()
    messages: frozenset[str] = frozenset()
    phrases: tuple[str, ...] = ()

    def covers(self, text: str, message: str = "") -> bool:
        return message in self.messages or mentions(text, self.phrases)

    def shown(self, facts: Iterable[Fact]) -> list[Fact]:
        """Without those that name a hidden thing, even in another statement."""
        if not self.phrases:
            return list(facts)
        return [
            replace(
                fact,
                progress=FORGOTTEN if self.covers(fact.progress or "") else fact.progress,
                doubt=FORGOTTEN if self.covers(fact.doubt or "") else fact.doubt,
                replaced=tuple(filterfalse(self.covers, fact.replaced)),
                aliases=tuple(filterfalse(self.covers, fact.aliases)),
            )
            for fact in facts
            if not self.covers(" ".join([fact.text, fact.about, fact.subject, fact.owner or "", fact.workstream or ""]))
        ]
