"""How a working set is put to the model, and how its answer is read."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from nightfold.engines.openai.guards import is_well_formed, names_and_numbers, terms
from nightfold.engines.openai.prompts import Answer, Prompt
from nightfold.language.phrases import words
from nightfold.language.sentences import shorten
from nightfold.language.voice import as_sentence
from nightfold.model import USER, Link, Observation, Relation, Resolution, Weight
from nightfold.reconcile.fold import KINDS
from nightfold.reconcile.people import Entity
from nightfold.reconcile.working_set import WorkingSet

LONGEST_STATEMENT, SHORT_MESSAGE = 240, 80  # characters; a short message may lean on what memory knows
_RELATIONS = ("repeats", "replaces", "ends", "completes", "outdates", "amends")
MIN_OUTDATED = 50  # the model's chance in %; below it, the fact is only doubted


def without_a_model(working_set: WorkingSet) -> list[Resolution] | None:
    """The answer for a day of exact repeats, and of amounts and work that are near to nothing. Otherwise None."""

    def sense(o: Observation) -> object:
        return tuple(words(o.text)), o.kind, o.subject, o.stance, o.retracts, o.happens

    known, settled = {sense(o): o.id for o in working_set.known if o.kind != "measurement"}, []
    for o in working_set.new:
        if same := known.get(sense(o)):
            settled.append(Resolution(o.id, ((same, "repeats"),)))
        elif working_set.nearest[o.id] or o.kind in (KINDS - {"measurement"}) | {"forget"}:
            return None
    return settled


def smaller(working_set: WorkingSet) -> list[WorkingSet]:
    """Sets that ask for less, and together cover the same. Empty when there are none."""
    new, nearest = working_set.new, {name for o in working_set.new for name in working_set.nearest[o.id][:3]}
    if len(known := [o for o in working_set.known if o.id in nearest]) < len(working_set.known):
        return [replace(working_set, known=known, people=working_set.people[:8])]
    first, second = new[: len(new) // 2], new[len(new) // 2 :]
    return [replace(working_set, new=first), replace(working_set, new=second, known=[*known, *first])] if first else []


def _statement(o: Observation) -> str:
    label: str = "over" if o.retracts else "plan" if o.kind == "event" and o.expires else o.kind
    label = {"procedure": "rule", "measurement": "amount", "fact": "", "preference": ""}.get(label, label)
    whose = o.subject or o.relation
    remarks = [
        f"of {whose}" if whose != USER and whose.lower() not in o.text.lower() else "",
        f"due {o.happens}" if o.kind == "task" and o.happens else "",
        f"by {o.author}" if o.author in ("assistant", "pasted") else "",
        f"in {o.workstream}" if o.workstream and o.workstream.lower() not in o.text.lower() else "",
    ]
    text, added = shorten(o.text, LONGEST_STATEMENT).removesuffix("."), ", ".join(filter(None, remarks))
    return " ".join(filter(None, [label and f"{label}:", text, added and f"({added})"]))


def _person(entity: Entity) -> str:
    names = "/".join(entity.names[:3])
    return f"{names} ({entity.relation})" if entity.relation else names


def prompt_for(working_set: WorkingSet) -> Prompt:
    """Statements are numbered from 1: the known ones, and then the new."""
    lists = {"People": [*map(_person, working_set.people)], "Projects": working_set.workstreams}
    rows = [f"{heading}: {'; '.join(listed)}" for heading, listed in lists.items() if listed]
    rows += ["Known", *(f"{n} {_statement(o)}" for n, o in enumerate(working_set.known, 1))]
    rows.append(f"New, {working_set.new[0].day}")
    told = set()
    for n, o in enumerate(working_set.new, len(working_set.known) + 1):
        said = next((m.text for m in working_set.exchanges[o.id] if m.key == o.sources[0].key), "")
        quoted = o.author == "user" and 0 < len(said) <= SHORT_MESSAGE and said not in told and said != o.text
        rows.append(f"{n} {_statement(o)} < “{' '.join(said.split())}”" if quoted else f"{n} {_statement(o)}")
        told.add(said)
    return Prompt("reconcile", "\n".join(rows))


def resolutions(answer: Answer, working_set: WorkingSet) -> Iterator[Resolution]:
    numbered = {str(n): o for n, o in enumerate([*working_set.known, *working_set.new], 1)}
    merged: dict[str, list[str]] = {}
    for number, *fields in answer.fields():
        merged.setdefault(number, []).extend(fields)
    for number, fields in merged.items():
        if (o := numbered.get(number)) and o in working_set.new:
            yield _resolution(o, fields, numbered)


def _resolution(o: Observation, fields: Sequence[str], numbered: dict[str, Observation]) -> Resolution:
    options = {key.strip(): value.strip() for key, _, value in (field.partition("=") for field in fields)}
    links: list[Link] = []
    drawn_on = [o.text, o.quote]
    for relation, *numbers in filter(None, (field.replace(",", " ").split() for field in fields)):
        for number, _, chance in (number.rstrip("%").partition(":") for number in numbers):
            if relation in _RELATIONS and (target := numbered.get(number)):
                unlikely = relation == "outdates" and chance.isdecimal() and float(chance) < MIN_OUTDATED
                links.append((target.id, "doubts" if unlikely else cast(Relation, relation)))
                drawn_on += [target.text, target.subject] if relation == "amends" else []
    text, who, vouched = options.get("text", ""), options.get("who", ""), terms(" ".join(drawn_on))
    supported = is_well_formed(text) and all(need & vouched for need in names_and_numbers(text))
    weight: Weight = "central" if "central" in options else "minor" if "minor" in options else "ordinary"
    return Resolution(
        o.id,
        tuple(links),
        amended=as_sentence(text) if supported else "",
        subject=USER if who.lower() in (USER, "u") else who.partition("/")[0],
        relation=options.get("rel", ""),
        workstream=options.get("in", ""),
        closes="closes" in options,
        weight=weight,
    )
