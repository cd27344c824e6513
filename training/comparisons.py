"""Lessons in reconciling: how a later statement bears on an earlier one, and whether it belongs to a project."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, timedelta
from itertools import zip_longest

from markup import RETIRING, Example, Life, Marked, Pair

from examples import Lesson, as_message
from nightfold.encoder import UNIT, load_encoder
from nightfold.engines.embedded.claims import observations
from nightfold.engines.embedded.inputs import Inputs
from nightfold.engines.embedded.pairs import BEARS_ON, label_of, pair, project_pair
from nightfold.engines.embedded.wording import Claim
from nightfold.language.stems import content_stems
from nightfold.language.vocabulary import topic_of
from nightfold.model import Message, Observation

RIVALS = 7  # of the unrelated earlier claims, those nearest to a claim are worth learning from


@dataclass
class Said:
    """A claim of a life as the engine would word it: with and without what its pronouns stand for."""

    marked: Marked
    versions: tuple[Observation, Observation]
    reply: str
    linked: list[tuple["Said", set[str]]] = field(default_factory=list)
    rivals: list["Said"] = field(default_factory=list)
    projects: dict[str, list[Observation]] = field(default_factory=dict)  # those open, with their claims so far


def _observed(marked: Marked, example: Example, message: Message, resolved: bool) -> Observation:
    start, referents = marked.span[0], marked.referents if resolved else {}
    named = {part: referents.get(part) or example.text[slice(*span)] for part, span in marked.parts.items()}
    meant = [*(marked.vague if resolved else []), *((marked.parts[part], words) for part, words in referents.items())]
    claim = Claim(
        start,
        example.text[slice(*marked.span)],
        marked.label,
        marked.topic or "general",
        named["about"],
        glosses=tuple((span[1] - start, words) for span, words in meant),
        regarding=marked.regarding if resolved else "",
        person=named.get("person") or named.get("org", ""),
        relation=named.get("relation", ""),
        pasted=any(first <= start < last for first, last in example.pasted),
    )
    return next(observations([claim], message, []))


def _nearness(one: Observation, other: Observation) -> float:
    vectors = [load_encoder().encode(o.text).astype(float) for o in (one, other)]
    alike = (topic_of(one.topic) == topic_of(other.topic)) + bool(content_stems(one.text) & content_stems(other.text))
    return float(vectors[0] @ vectors[1]) / UNIT + 0.15 * alike


def _claims(life: Life) -> Iterator[Said]:
    for conversation in life.conversations:
        start = datetime.combine(conversation.day, time(), UTC)
        for example, reply in zip_longest(conversation.messages, conversation.messages[1:]):
            message = as_message(example, start + timedelta(seconds=example.line))
            for marked in example.claims:
                versions = _observed(marked, example, message, True), _observed(marked, example, message, False)
                yield Said(marked, versions, reply.text if reply and reply.assistant and not example.assistant else "")


def replay(life: Life) -> Iterator[Said]:
    """Each claim, beside what held when it was made."""
    earlier: dict[int, Said] = {}
    retired: set[int] = set()
    projects: dict[str, list[Observation]] = {}
    for said in _claims(life):
        marked, later = said.marked, said.versions[0]
        numbers = {number for _, number in marked.links}
        said.linked = [(earlier[n], {link for link, number in marked.links if number == n}) for n in sorted(numbers)]
        others = [other for n, other in earlier.items() if n not in retired | numbers and marked.covers != "everything"]
        others = [other for other in others if label_of(other.versions[0]) in BEARS_ON[label_of(later)]]
        said.rivals = sorted(others, key=lambda other: -_nearness(other.versions[0], later))[:RIVALS]
        said.projects = dict(projects)
        earlier[marked.number] = said
        retired |= {number for link, number in marked.links if link in RETIRING}
        if any(link == "repeats" for link, _ in marked.links):
            retired.add(marked.number)  # it is one fact with what it repeats
        if marked.closes:
            projects.pop(marked.project, None)
        elif marked.project:
            projects[marked.project] = [*projects.get(marked.project, []), later]
        yield said


def life_lessons(inputs: Inputs, said: Said, chance: random.Random) -> Iterator[Lesson]:
    def worded(claim: Said) -> Observation:
        return claim.versions[chance.random() < 0.3]

    rivals = [(other, set[str]()) for n, other in enumerate(said.rivals) if chance.random() < 0.7 / (n + 1)]
    for other, links in [*said.linked, *said.linked, *rivals]:
        reply = said.reply if chance.random() < 0.6 else ""
        lesson = Lesson.blank(inputs.of(pair(worded(other), worded(said), reply)))
        verdicts = {"ends" if link == "forgets" else link for link in links - {"amends"}}
        lesson.teach("verdict", [0], *(verdicts or ["unrelated"]))
        lesson.teach("amends", [0], "yes" if "amends" in links else "no")
        yield lesson
    for name, members in said.projects.items():
        belongs = name == said.marked.project
        if chance.random() < (0.8 if belongs else 0.35) or said.marked.closes:
            lesson = Lesson.blank(inputs.of(project_pair(name, members, worded(said))))
            lesson.teach("belongs", [0], "no" if not belongs else "closes" if said.marked.closes else "yes")
            yield lesson


def pair_lesson(inputs: Inputs, written: Pair) -> Lesson:
    earlier, later = (
        next(observations([Claim(0, text, label, "general", "")], as_message(Example(text)), []))
        for label, text in (written.earlier, written.later)
    )
    # The written pairs know fewer verdicts than the lives do.
    verdicts = {"replaces": ["replaces", "outdates"], "ends": ["ends", "outdates"]}.get(
        written.verdict, [written.verdict]
    )
    if written.verdict == "ends" and written.earlier[0] in ("task", "plan", "doing", "delegate", "promise"):
        verdicts = {"over": ["ends"], "event": ["completes"]}.get(written.later[0], [*verdicts, "completes"])
    lesson = Lesson.blank(inputs.of(pair(earlier, later)))
    lesson.teach("verdict", [0], *verdicts)
    return lesson
