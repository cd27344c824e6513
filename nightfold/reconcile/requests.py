"""Works out what a request to forget takes in. An engine proposes its facts and its reach; this decides."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import chain

from msgspec.structs import replace as amended

from nightfold.language.phrases import Phrases, particulars, words
from nightfold.language.stems import content_stems
from nightfold.language.vocabulary import ATTRIBUTES, CALENDAR, CHATTER, STOP_WORDS, TOPICS, topic_of
from nightfold.model import USER, Observation, Verdict
from nightfold.reconcile.fold import KINDS
from nightfold.reconcile.hidden import ForgetRequest, Things
from nightfold.reconcile.people import Entity, People, canonical, mentions_in, same_name
from nightfold.reconcile.safety import tells_of_health

REPLY_WITHIN = timedelta(minutes=5)  # in which the assistant's answer to a request may retell what it is about
MIN_MEDICAL_LETTERS = 6  # a shorter name is mostly an everyday word too: cold, back, mole
_ANY_TOPIC = ""
_FIGURE = re.compile(r"(?<![\w.,-])(?!(?:19|20)\d\d\b)(?:\d{1,3}(?:,\d{3})+|\d{4,})\b")
_ALIASES = [*(topic.aliases for topic in TOPICS.values()), *(attribute.aliases for attribute in ATTRIBUTES.values())]
_LABELS = content_stems(" ".join(chain(TOPICS, ATTRIBUTES, CHATTER, *_ALIASES)))  # they sort things, and name none
_NO_SURNAMES = STOP_WORDS | CALENDAR


def with_retellings(
    chosen: Iterable[str], observations: Mapping[str, Observation], verdicts: Iterable[Verdict]
) -> set[str]:
    """With those of the `observations` that say the same, reword it, or tell that it is over."""
    retellings = defaultdict(set)
    for verdict in (v for v in verdicts if v.earlier in observations and v.later in observations):
        earlier, later, relation = verdict.earlier, verdict.later, verdict.relation
        if relation in ("repeats", "rewords"):
            retellings[later].add(earlier)
        if relation in ("repeats", "rewords", "completes") or (relation == "ends" and observations[later].retracts):
            retellings[earlier].add(later)
    found, reached = set[str](), observations.keys() & chosen
    while reached:
        found |= reached
        reached = {other for name in reached for other in retellings[name]} - found
    return found


def forget_request(
    asked: Observation, observations: Sequence[Observation], verdicts: Sequence[Verdict]
) -> ForgetRequest:
    """`observations` are in the order they were said, up to the end of the request's day."""
    at, message = observations.index(asked), asked.sources[0].key
    linked = {verdict.earlier for verdict in verdicts if verdict.later == asked.id}
    before = {o.id: o for o in observations[:at] if o.sources[0].key != message or o.id in linked}
    before |= {o.id: o for o in observations[at:] if o.id in linked}
    statements = [o for o in before.values() if o.kind in KINDS and o.text]
    topic = _topic_named(asked) if asked.covers == "topic" else ""
    people = People(mentions_in([*before.values(), asked]))

    chosen, names = linked & before.keys(), list[str]()
    if asked.covers == "everything":
        chosen = set(before)
    elif asked.covers == "person":
        for entity in _persons(asked, [before[name] for name in sorted(chosen)], people):
            person = _Person(entity, people, statements, asked)
            names += person.names
            chosen.update(o.id for o in statements if person.is_in(o))
    elif topic:
        whose = people.of(asked)
        chosen.update(o.id for o in statements if topic in (o.topic, topic_of(o.topic)) and people.of(o) is whose)

    # What is said of a person names much that is not theirs.
    own = [] if asked.covers == "everything" else [before[name] for name in with_retellings(chosen, before, verdicts)]
    identifiers = {found for o in own for found in particulars(o)}
    things = {
        (_area(o, people, thing), thing)
        for o in own
        for thing in _things(_narrowed(o, asked))
        if asked.covers != "person"
    }
    chosen.update(_echoes(statements, identifiers, things, people))
    chosen = with_retellings(chosen, before, verdicts)
    named = {thing for _, thing in things} | set(_things(asked) if asked.covers in ("facts", "topic") else ())
    found = [before[name] for name in chosen]
    repeats = {v.later for v in verdicts if v.relation == "repeats" and v.earlier in chosen}
    request = ForgetRequest(
        id=asked.id,
        time=asked.time,
        message=message,
        quote=asked.quote,
        covers=asked.covers,
        topic=topic,
        names=tuple(sorted({*names, *identifiers})),
        things=tuple(sorted(named)),
        messages=frozenset(o.sources[0].key for o in [asked, *found] if o.quote),
        facts=sum(o.kind in KINDS and bool(o.text) and not o.retracts and o.id not in repeats for o in found),
    )
    asides = (o for o in observations if o.kind not in KINDS and o.kind != "forget" and o.text)
    retold = [o.id for o in asides if _retells(o, request, asked, before)]
    return replace(request, observations=frozenset([asked.id, *chosen, *retold]))


def _topic_named(asked: Observation) -> str:
    """A whole topic goes only if the request names it: "the recruiter" is filed under work, and is not all of work."""
    if asked.topic not in TOPICS or not asked.quote:  # an erased request has the topic that was found before
        return asked.topic
    said = content_stems(asked.about or asked.quote)

    def names(*wordings: str) -> bool:
        return any(stem.startswith(tuple(content_stems(" ".join(wordings)))) for stem in said)

    if asked.topic != "general" and names(asked.topic, TOPICS[asked.topic].synonym):
        return asked.topic
    parts = (key for key, part in ATTRIBUTES.items() if part.topic == asked.topic and names(key, *part.aliases))
    return next(parts, "")


def _area(o: Observation, people: People, thing: str = "") -> tuple[str, str]:
    """Whose it is, and its topic. The name of a condition or a drug gives it away under any; an allergen's does not."""
    entity = people.of(o)
    medical = o.topic == "health" and any(len(word) >= MIN_MEDICAL_LETTERS and word.isalpha() for word in words(thing))
    return entity.note if entity else USER, _ANY_TOPIC if medical else topic_of(o.topic)


def _narrowed(o: Observation, asked: Observation) -> Observation:
    """To forget "the attic budget" is not to forget the attic. A condition gives itself away in any company."""
    thing, wanted = (
        " ".join(word for word in words(text) if word not in STOP_WORDS) for text in (o.about, asked.about)
    )
    is_part = wanted.startswith(f"{thing} ") and wanted in " ".join(words(o.quote))
    return amended(o, about=wanted) if is_part and not tells_of_health(o.text, o.topic) else o


def _things(o: Observation) -> Iterator[str]:
    """What the speaker's own words name, and would name again."""
    if (stems := content_stems(o.about)) - _LABELS and stems <= content_stems(o.quote):
        yield o.about
    for figure in _FIGURE.findall(o.quote):
        yield from (figure, figure.replace(",", ""))


def _echoes(
    statements: Sequence[Observation],
    identifiers: Iterable[str],
    things: Iterable[tuple[tuple[str, str], str]],
    people: People,
) -> Iterator[str]:
    """A shared word ties two statements only when they are about the same person, and have the same topic."""
    by_area = defaultdict(list)
    for area, thing in things:
        by_area[area].append(thing)
    exact = Phrases(identifiers)
    related = {area: Things(found) for area, found in by_area.items() if area[1] != "general"}
    for o in statements:
        wording = "\n".join([o.text, o.amended, o.quote])
        whose, topic = _area(o, people)
        near = (related[area] for area in ((whose, topic), (whose, _ANY_TOPIC)) if area in related)
        if exact.occur_in(wording) or any(things.occur_in(wording) for things in near):
            yield o.id


def _retells(o: Observation, request: ForgetRequest, asked: Observation, before: Mapping[str, Observation]) -> bool:
    """For a summary, or the assistant's work or finding."""
    if any(source.key in request.messages for source in o.sources):
        return True
    answers = o.sources[0].conversation == asked.sources[0].conversation and o.time - asked.time <= REPLY_WITHIN
    return (o.id in before or (answers and asked.covers != "everything")) and request.is_named_in(o.text)


def _persons(asked: Observation, linked: Sequence[Observation], people: People) -> list[Entity]:
    """Its subject; or, if the engine gave none, whom it names, or else whom its facts are about."""
    if subject := people.of(asked):
        return [subject]
    named = [entity for entity in people.entities if any(same_name(asked.about, name) for name in entity.names)]
    return named or list({entity.note: entity for o in linked if (entity := people.of(o))}.values())


class _Person:
    """Tells the statements that are about somebody or name them from those with a namesake, or a bill for a Bill."""

    def __init__(self, entity: Entity, people: People, statements: Sequence[Observation], asked: Observation) -> None:
        self._entity, self._people = entity, people
        full = [] if people.is_unnamed(entity) else entity.names
        first = [
            name.split()[0] for name in full if " " in name and not entity.org and same_name(name.split()[0], name)
        ]
        called = list(dict.fromkeys([*full, *first]))
        only = [said for said in entity.said if people.holder(canonical(said), asked.day) is entity]
        relations = [
            f"{whose} {said}" for said in (only if full else entity.names) for whose in ("my", "our", "user's")
        ]
        typed = {w for o in [*statements, asked] if people.of(o) is entity for w in re.findall(r"\w+", o.quote)}
        spellings = {*called, *(n[0].upper() + n[1:] for n in called), *typed.intersection(map(str.lower, called))}
        either = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True))) or "(?!)"
        self._called = re.compile(rf"(?<!\w)(?:{either})(?!\w)(?: (?P<next>[A-Z][a-z]+))?")
        self._relations, self._parts = Phrases(relations), set(words(" ".join(called)))
        self._any_case = Phrases(name for name in called if " " in name or not name.isascii())
        self.names = [*(name for name in called if name.lower() not in STOP_WORDS), *relations]

    def is_in(self, o: Observation) -> bool:
        subject = self._people.of(o)
        if subject is self._entity:
            return True
        if subject and subject.org == self._entity.org and any(map(self._called.match, subject.names)):
            return False
        # A statement's first word has a capital whatever it is.
        return any(map(self._is_named, [o.quote, o.text[1:], o.amended[1:], o.subject, o.owner or "", o.workstream]))

    def _is_named(self, text: str) -> bool:
        following = ((found["next"] or "").lower() for found in self._called.finditer(text))
        alone = any(not word or word in _NO_SURNAMES or word in self._parts for word in following)
        return alone or self._any_case.occur_in(text) or self._relations.occur_in(text)
