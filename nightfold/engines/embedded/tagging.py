"""Reads claims out of the network's word-by-word answers."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, cast

from nightfold.engines.embedded.claim_reader import LABELS, MIN_FORGET_REQUEST, MIN_RUNNER_UP, ClaimReader, overlap
from nightfold.engines.embedded.joining import continued, each_taste, join
from nightfold.engines.embedded.likeness import numbers, telling
from nightfold.engines.embedded.network import Output
from nightfold.engines.embedded.references import (
    POSSESSIVE,
    PRONOUN,
    SELF,
    SINGULAR,
    Antecedent,
    Copied,
    as_person,
    name_and_relation,
    person_of,
    pointed,
    relation_ending,
    relation_opening,
    relative_in,
    short_name,
)
from nightfold.engines.embedded.spans import Range, TaggedPassage, claims_in
from nightfold.engines.embedded.wording import Claim
from nightfold.language.phrases import words
from nightfold.language.sentences import sentences
from nightfold.language.stems import content_stems
from nightfold.language.vocabulary import ATTRIBUTES
from nightfold.model import Coverage
from nightfold.reconcile.people import is_relation
from nightfold.reconcile.safety import tells_of_health

MIN_CLAIM, MIN_WHOLE_QUESTION = 0.5, 0.75
MIN_ORDER = 0.65  # that it is a claim, is of that kind, and is the writer's own
MIN_COVERAGE = 0.8  # for a request to forget more than the facts that it names
MIN_PASTED = 0.5
MIN_MEANING, MIN_REGARDING = 0.7, 0.7  # for the words that the network points at
MIN_NAMED_PERSON, MIN_PERSON = 0.05, 0.4
SURE_PERSON = 0.85  # below it, "she" is the person whom the speaker last told of
LONGEST_BARE = 2  # words
_ORDERS = ("rule", "keep", "delegate", "forget")
_WISHES = ("rule", "keep", "delegate", "task", "like", "dislike", "over")
_STANDING = ("fact", "like", "dislike")
_REPORTS = ("event", "over", "doing")  # what "it" is in one of these may still turn out from the task that it closes
_NAME_ASKED = re.compile(r" (?:name|called)\b")


class _Subject(NamedTuple):
    """Whom a claim is about. It is empty for the speaker."""

    name: str
    relation: str
    org: bool = False


def _whom(passage: TaggedPassage, pronoun: Range, antecedent: Antecedent) -> Copied | None:
    """Whom "she" or "he" looks back to."""
    copied = pointed(passage, "means", pronoun, MIN_NAMED_PERSON, (pronoun[0], len(passage.words)), as_person)
    if copied and copied.chance >= SURE_PERSON:
        return copied
    if told_of := antecedent():
        if copied:
            return copied if told_of.text in copied.gloss else told_of
        was_shown = any(told_of.text in part.text for part in passage.output.shown.parts)
        return None if was_shown else told_of
    return copied if copied and (copied.chance >= MIN_PERSON or (copied.text.istitle() and not copied.back)) else None


def _meanings(reader: ClaimReader, antecedent: Antecedent) -> Iterator[tuple[Range, Copied]]:
    passage = reader.passage
    for run in reader.vague():
        singular = SINGULAR.fullmatch(passage.said(run))
        if copied := _whom(passage, run, antecedent) if singular else pointed(passage, "means", run, MIN_MEANING, run):
            yield run, copied._replace(text=POSSESSIVE.sub("", copied.text))


def _resolved(passage: TaggedPassage, run: Range | None, meant: dict[Range, Copied]) -> str:
    """Empty for a pronoun whose meaning was not found."""
    said = passage.said(passage.trimmed(run)) if run else ""
    for vague, copied in meant.items():
        if overlap(vague, run):
            return said.replace(passage.said(vague), copied.text) if passage.said(vague) in said else copied.text
    return "" if PRONOUN.fullmatch(POSSESSIVE.sub("", said)) else said


def _subject(reader: ClaimReader, meant: dict[Range, Copied]) -> _Subject:
    passage, person, related = reader.passage, reader.person(), reader.who("relation")
    name, relation = _resolved(passage, person, meant), passage.said(related) if related else ""
    if reader.who("org") and not reader.who("person"):
        return _Subject(name, "", org=bool(name))
    if person and not relation:
        copied_relation = next((copied.relation for run, copied in meant.items() if overlap(run, person)), "")
        relation = copied_relation or relation_ending(passage.text[: passage.span(person)[0]])
    elif not (person or relation) and reader.label(assistant=False) in _STANDING:
        relation = relation_opening(passage.said(reader.run))
    elif not (person or is_relation(relation)) and {"i", "im"}.intersection(words(passage.said(reader.run))):
        relation = ""  # "I run in my work shoes"
    return _Subject(*name_and_relation(name, relation))


def _asked_about(question: str, quote: str, subject: _Subject, antecedent: Antecedent) -> tuple[str, _Subject]:
    """The answer to "How old is she?" is about whoever that is, and the question then says so."""
    if subject.relation or not (pronoun := SINGULAR.search(question)):
        return question, subject
    asks_name = _NAME_ASKED.match(question, pronoun.end())
    if (subject.name and not asks_name) or not (whom := antecedent()):
        return question, subject
    called, relation = name_and_relation(whom.text, "")
    name = subject.name or called or (quote if asks_name and " " not in quote else "")
    return f"{question[: pronoun.end()]} [{whom.text}]{question[pronoun.end() :]}", _Subject(
        name, relation, subject.org
    )


def _glosses(reader: ClaimReader, meant: dict[Range, Copied], question: str) -> dict[Range, Copied]:
    """Those that add something. A question already says what a bare answer stands for."""
    quote, opening = reader.passage.said(reader.run).lower(), (reader.run[0], reader.run[0] + 1)
    answer = opening if question and not overlap(opening, reader.person()) else None
    return {run: copied for run, copied in meant.items() if copied.text.lower() not in quote and run != answer}


def _regarding(reader: ClaimReader, glosses: dict[Range, Copied]) -> Copied | None:
    passage = reader.passage
    found = pointed(passage, "regards", reader.thing, MIN_REGARDING, avoid=(reader.run[0], len(passage.words)))
    said = (passage.said(reader.run), *(copied.text for copied in glosses.values()))
    return found if found and not any(found.text.lower() in text.lower() for text in said) else None


def _claim(reader: ClaimReader, assistant: bool, antecedent: Antecedent) -> Claim | None:
    """None where it cannot be told whom or what the claim is about."""
    passage, label, topic = reader.passage, reader.label(assistant), reader.topic()
    start, quote = passage.span(reader.run)[0], passage.said(reader.run)
    meant = dict(_meanings(reader, antecedent))
    question, subject = _asked_about("" if assistant else reader.question(), quote, _subject(reader, meant), antecedent)
    glosses = _glosses(reader, meant, question)
    regarding = _regarding(reader, glosses)
    about = _resolved(passage, reader.thing, meant)
    if label == "forget" and not (about or regarding):  # "forget it"
        regarding = reader.lead_in()
    about = about or (regarding.text.removeprefix("after: ") if regarding else "")
    done_to_speaker = "me" in words(quote) and tells_of_health(quote, topic)  # "she put me on statins"
    if reader.person() and not (subject.name or subject.relation or done_to_speaker):
        return None
    if not (question or regarding or glosses):
        if label not in _REPORTS and (not (about and content_stems(quote)) or reader.chosen("answer") == "yes"):
            return None
        bare = len(quote.split()) <= LONGEST_BARE and not (any(subject) or SELF.search(quote))
        if bare and label in ("fact", "event", "decision") and topic in ATTRIBUTES and ATTRIBUTES[topic].about:
            regarding = Copied(ATTRIBUTES[topic].about, 0, 1)  # "26" says nothing without "age"
        elif label in ("fact", "decision") and numbers(quote) and not telling(quote) and topic not in ATTRIBUTES:
            if assistant or not (regarding := reader.lead_in()):  # "make it 40"
                return None
        elif bare and label in ("fact", "decision") and not (tells_of_health(quote, topic) or topic == "diet"):
            return None
    project = reader.project()
    backs = {copied.back for copied in [*glosses.values(), regarding] if copied} | {bool(question)}
    return Claim(
        start=start,
        quote=quote,
        label=label,
        topic=topic,
        about=about if about and label == "forget" else short_name(about or question or quote),
        glosses=tuple((passage.span(run)[1] - start, copied.gloss) for run, copied in glosses.items()),
        regarding=regarding.text if regarding else "",
        question=question,
        person=subject.name,
        relation=subject.relation,
        org=subject.org,
        pasted=not assistant and float(reader.chances("voice")[1]) >= MIN_PASTED,
        weight=reader.weight(leans=bool(question or not telling(quote)) and topic not in ATTRIBUTES),
        project="" if question or (project.lower() == subject.name.lower() and not subject.org) else project,
        covers=cast(Coverage, reader.chosen("covers", MIN_COVERAGE) if label == "forget" else "facts"),
        leans_on=tuple(sorted(int(back) for back in backs if back)),
    )


def _if_sure(reader: ClaimReader, claim: Claim, confidence: float) -> Claim | None:
    """What may not be an order can still be a fact or a decision."""
    if claim.label not in _ORDERS:
        sure = confidence >= MIN_WHOLE_QUESTION or f"{claim.quote}?" not in sentences(reader.passage.text)
        return claim if sure else None
    chances = dict(zip(LABELS, confidence * reader.chances("voice")[0] * reader.chances("label"), strict=True))
    if claim.label == "forget":
        return claim if chances["forget"] >= MIN_FORGET_REQUEST else None
    if sum(chances[label] for label in _WISHES) >= MIN_ORDER:
        return claim
    stated = max(("fact", "decision"), key=chances.__getitem__)
    return (
        replace(claim, label=stated)
        if sum(chances.values()) >= MIN_ORDER and chances[stated] >= MIN_RUNNER_UP
        else None
    )


def tag(output: Output, antecedent: Antecedent = lambda: None, *, assistant: bool = False) -> Iterator[Claim]:
    if not output.shown.words[output.shown.main]:
        return
    passage, found = TaggedPassage(output), list[tuple[Range, Claim]]()

    def last_told_of() -> Copied | None:
        told_of = next(filter(None, (person_of(claim, 0) for _, claim in reversed(found))), None)
        return told_of or relative_in(passage.text[: passage.span(run)[0]], 0) or antecedent()

    kept = 1 - passage.chance("label")[:, LABELS.index("over")] / 2  # of two things, the one that is not given up
    for run, confidence in claims_in(passage, MIN_CLAIM):
        reader = ClaimReader(passage, run, passage.best(passage.named * kept, run, 0) or run)
        if (claim := _claim(reader, assistant, last_told_of)) and (claim := _if_sure(reader, claim, confidence)):
            before = found[-1][1] if found else None
            claim = continued(claim, before, passage.text)
            if before and (joined := join(before, claim, passage.text)):
                found[-1] = found[-1][0], joined
            else:
                found.append((run, claim))
    for run, claim in found:
        yield from each_taste(passage, run, claim)
