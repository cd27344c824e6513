"""What choosing a working set needs to know of a statement. The index keeps it for each fact."""

from msgspec import Struct

from nightfold.language.stems import content_stems
from nightfold.language.vocabulary import ATTRIBUTES
from nightfold.model import USER, Fact, Observation
from nightfold.reconcile.safety import concerns_safety

IN_HAND, STANDING, OTHER, AMOUNT = range(4)


class Traits(Struct, frozen=True, array_like=True, gc=False):
    day: int
    current: bool
    group: int
    subject: str
    topic: str
    project: str
    stems: tuple[str, ...]

    @classmethod
    def of(cls, said: Fact | Observation) -> "Traits":
        defines = said.topic in ATTRIBUTES or said.weight == "central"
        if said.kind == "measurement":
            group = AMOUNT
        elif said.kind == "task" or said.expires:
            group = IN_HAND
        else:
            group = STANDING if said.kind == "procedure" or defines or concerns_safety(said) else OTHER
        day, current = (said.since, not said.until) if isinstance(said, Fact) else (said.day, True)
        stems = content_stems(f"{said.text} {said.workstream or ''} {'' if said.subject == USER else said.subject}")
        return cls(day.toordinal(), current, group, said.subject, said.topic, said.project or "", tuple(sorted(stems)))
