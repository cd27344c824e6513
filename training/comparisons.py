"""Lessons in reconciling: how a later statement bears on an earlier one, and whether it belongs to a project."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, timedelta
from functools import lru_cache
from itertools import zip_longest

import numpy as np
from markup import RETIRING, Example, Life, Marked, Pair
from msgspec.structs import replace
from numpy.typing import NDArray

from examples import Lesson, as_message
from nightfold.encoder import UNIT, load_encoder
from nightfold.engines.embedded.claims import observations
from nightfold.engines.embedded.inputs import Inputs, Part
from nightfold.engines.embedded.pairs import BEARS_ON, earlier_part, label_of, later_parts, project_part
from nightfold.engines.embedded.wording import Claim
from nightfold.language.sentences import sentences
from nightfold.language.stems import content_stems
from nightfold.language.vocabulary import topic_of
from nightfold.model import Message, Observation

# How often what a claim bears on, or belongs to, is left out: in use, it may never have been kept.
LEFT_OUT = 0.2
MOST_PROJECTS = 3  # in one lesson
RIVALS = 10  # of the unrelated earlier claims, those nearest to a claim are worth learning from


@dataclass
class Said:
    """A claim of a life as the engine would word it: with and without what its pronouns stand for."""

    marked: Marked
    versions: tuple[Observation, Observation]
    before: str  # the message before its own
    message: str
    reply: str
    linked: list[tuple["Said", set[str]]] = field(default_factory=list)
    rivals: list["Said"] = field(default_factory=list)
    projects: dict[str, list[Observation]] = field(default_factory=dict)  # those open, with their claims so far


def _observed(marked: Marked, example: Example, message: Message, view: str) -> Observation:
    """With those of the words that it borrows that stand in `view`."""

    def seen(words: str) -> bool:
        return words.lower() in view.lower()

    start, referents = marked.span[0], {part: words for part, words in marked.referents.items() if seen(words)}
    named = {part: referents.get(part) or example.text[slice(*span)] for part, span in marked.parts.items()}
    meant = [*marked.vague, *((marked.parts[part], words) for part, words in referents.items())]
    asked = [text for other in (example.before or [])[-1:] for text in sentences(other.text) if text.endswith("?")]
    claim = Claim(
        start,
        example.text[slice(*marked.span)],
        marked.label,
        marked.topic or "general",
        named["about"],
        glosses=tuple((span[1] - start, words) for span, words in meant if seen(words)),
        regarding=marked.regarding if seen(marked.regarding) else "",
        question=asked[-1] if asked and marked.answer else "",
        person=named.get("person") or named.get("org", ""),
        relation=named.get("relation", ""),
        pasted=any(first <= start < last for first, last in example.pasted),
    )
    return next(observations([claim], message, []))


@lru_cache(maxsize=1000)
def _meaning(text: str) -> tuple[NDArray[np.float32], frozenset[str]]:
    return load_encoder().encode(text).astype(np.float32), content_stems(text)


def _nearness(one: Observation, other: Observation) -> float:
    (vector, stems), (other_vector, other_stems) = _meaning(one.text), _meaning(other.text)
    alike = (topic_of(one.topic) == topic_of(other.topic)) + bool(stems & other_stems)
    return float(vector @ other_vector) / UNIT + 0.15 * alike


def claims_of(life: Life) -> Iterator[Said]:
    for conversation in life.conversations:
        start = datetime.combine(conversation.day, time(), UTC)
        for example, reply in zip_longest(conversation.messages, conversation.messages[1:]):
            message = as_message(example, start + timedelta(seconds=example.line))
            view = " ".join(f"{other.contact} {other.text}" for other in [*(example.before or [])[-2:], example])
            for marked in example.claims:
                versions = _observed(marked, example, message, view), _observed(marked, example, message, "")
                answered = reply.text if reply and reply.assistant and not example.assistant else ""
                yield Said(marked, versions, example.before[-1].text if example.before else "", example.text, answered)


def replay(life: Life) -> Iterator[Said]:
    """Each claim, beside what held when it was made."""
    earlier: dict[int, Said] = {}
    retired: set[int] = set()
    projects: dict[str, list[Observation]] = {}
    for said in claims_of(life):
        marked, later = said.marked, said.versions[0]
        numbers = {number for _, number in marked.links}
        said.linked = [(earlier[n], {link for link, number in marked.links if number == n}) for n in sorted(numbers)]
        others = [other for n, other in earlier.items() if n not in retired | numbers and marked.covers != "everything"]
        others = [other for other in others if label_of(other.versions[0]) in BEARS_ON[label_of(later)]]
        others = [other for other in others if other.versions[0].sources != later.sources]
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


Answers = dict[str, list[str]]  # the right classes of each head


def _lesson(inputs: Inputs, later: list[Part], shown: list[tuple[Part, Answers]]) -> Lesson:
    lesson = Lesson.blank(inputs.of([*later, *(part for part, _ in shown)]))
    for token, (_, answers) in zip(lesson.shown.starts[len(later) :], shown, strict=True):
        for head, classes in answers.items():
            lesson.teach(head, [token], *classes)
    return lesson


def _supplies(earlier: Observation, later: Observation, marked: Marked) -> bool:
    """Whether the earlier one names what the later one is about and does not say."""
    borrowed = " ".join([marked.regarding, *marked.referents.values(), *(words for _, words in marked.vague)])
    lacking = content_stems(borrowed) - content_stems(later.text)
    return 2 * len(lacking & content_stems(f"{earlier.about} {earlier.subject}")) >= len(lacking) > 0


def _strangers(said: Said, everybody: Sequence[Said], chance: random.Random) -> list[Said]:
    """Claims from other lives, of the label of those that it bears on, and plainly about something else."""
    labels, stems = {other.marked.label for other, _ in said.linked}, content_stems(said.versions[0].text)
    topics = {topic_of(claim.versions[0].topic) for claim in [said, *(other for other, _ in said.linked)]}
    drawn = (other for other in chance.choices(everybody, k=6) if other.marked.label in labels)
    apart = (other for other in drawn if topic_of(other.versions[0].topic) not in topics)
    return [other for other in apart if stems.isdisjoint(content_stems(other.versions[0].text))][:1]


def life_lessons(inputs: Inputs, said: Said, everybody: Sequence[Said], chance: random.Random) -> Iterator[Lesson]:
    def worded(claim: Said) -> Observation:
        return claim.versions[chance.random() < 0.25]

    later, shown = worded(said), list[tuple[Part, Answers]]()
    share = chance.choice([1.5, 3, 6])  # lists of many lengths, in which the nearest rivals stand most often
    rivals = [(other, set[str]()) for n, other in enumerate(said.rivals) if chance.random() < share / (n + 2)]
    if left_out := chance.random() < LEFT_OUT:
        rivals += [(other, set()) for other in _strangers(said, everybody, chance)]
    for other, links in rivals if left_out else [*said.linked, *rivals]:
        earlier, verdicts = worded(other), ["ends" if link == "forgets" else link for link in links - {"amends"}]
        if (project := other.marked.project) and content_stems(project).isdisjoint(content_stems(earlier.text)):
            earlier = replace(earlier, text=f"{earlier.text} [{project}]") if chance.random() < 0.7 else earlier
        supplies = "detail" if "amends" in links else "name" if _supplies(earlier, later, said.marked) else "nothing"
        shown.append((earlier_part(earlier, later), {"verdict": verdicts or ["unrelated"], "supplies": [supplies]}))
    projects = said.projects
    if said.marked.project and chance.random() < LEFT_OUT:
        projects = {name: members for name, members in projects.items() if name != said.marked.project}
        own = content_stems(said.marked.project)
        others = (pair for other in chance.choices(everybody, k=5) for pair in other.projects.items())
        projects = projects or dict([pair for pair in others if own.isdisjoint(content_stems(pair[0]))][:1])
    others_first = sorted(projects, key=lambda name: (name == said.marked.project, chance.random()))
    for name in others_first[-chance.randint(1, MOST_PROJECTS) :]:
        belongs = "no" if name != said.marked.project else "closes" if said.marked.closes else "yes"
        shown.append((project_part(name, projects[name], later), {"belongs": [belongs]}))
    chance.shuffle(shown)
    parts = later_parts(later, said.before, said.message, said.reply if chance.random() < 0.7 else "")
    if shown:
        yield _lesson(inputs, parts, shown)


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
    part = earlier_part(earlier, later)._replace(tag=label_of(earlier))
    return _lesson(inputs, later_parts(later), [(part, {"verdict": verdicts})])
