"""Reads claims out of the network's word-by-word answers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from nightfold.engines.embedded.inputs import ASSISTANT_LABELS, HEADS
from nightfold.engines.embedded.joining import continued, each_taste, join
from nightfold.engines.embedded.likeness import numbers, telling
from nightfold.engines.embedded.network import Floats, Output
from nightfold.engines.embedded.references import (
    POSSESSIVE,
    PRONOUN,
    SELF,
    SINGULAR,
    Antecedent,
    Copied,
    as_person,
    as_title,
    name_and_relation,
    person_of,
    pointed,
    relation_ending,
    relation_opening,
    relative_in,
    short_name,
)
from nightfold.engines.embedded.spans import Range, TaggedPassage, claims_in, runs
from nightfold.engines.embedded.wording import Claim
from nightfold.language.phrases import words
from nightfold.language.sentences import sentences
from nightfold.language.stems import content_stems
from nightfold.language.tense import is_past
from nightfold.language.vocabulary import ATTRIBUTES, topic_of
from nightfold.model import Coverage, Weight
from nightfold.reconcile.people import is_relation
from nightfold.reconcile.safety import tells_of_health

MIN_CLAIM, MIN_WHOLE_QUESTION = 0.5, 0.75
# For these: that it is a claim, is of that kind, and is the writer's own.
MIN_ORDER, MIN_FORGET_REQUEST = 0.65, 0.85
MIN_WHO, MIN_WHO_UNLESS_SELF, MIN_NAME_AFTER_RELATION = 0.5, 0.2, 0.1
MIN_RUNNER_UP = 0.1  # for a second label to be taken
MIN_CENTRAL = 0.3  # the profile misses more by leaving a fact out than by taking one in
MIN_COVERAGE = 0.8  # for a request to forget more than the facts that it names
MIN_HEALTH, MIN_ATTRIBUTE, MIN_PASTED, MIN_PROJECT = 0.45, 0.5, 0.5, 0.04
MIN_MEANING, MIN_REGARDING, MIN_PROJECT_NAME = 0.7, 0.7, 0.03  # for the words that the network points at
MIN_NAMED_PERSON, MIN_PERSON, SURE_PERSON = (
    0.05,
    0.4,
    0.85,
)  # below the last, "she" is the person whom the speaker last told of
LONGEST_BARE, LONGEST_REPLY, MOST_WORDS_BEFORE_ANSWER = 2, 10, 4  # words
LONGEST_QUESTION = 110  # characters
_LABELS = HEADS["label"]
_HEALTH = np.array([topic_of(topic) == "health" for topic in HEADS["topic"]])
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


def _overlap(one: Range, other: Range | None) -> bool:
    return other is not None and one[0] < other[1] and other[0] < one[1]


@dataclass
class _Reader:
    """Of one claim."""

    passage: TaggedPassage
    run: Range
    thing: Range

    def chances(self, head: str) -> Floats:
        chance = self.passage.chance(head)
        mean: Floats = (chance[slice(*self.thing)].mean(axis=0) + chance[slice(*self.run)].mean(axis=0)) / 2
        return mean

    def chosen(self, head: str, floor: float = 0) -> str:
        """The head's first class, unless another reaches the floor."""
        chances = self.chances(head)
        return HEADS[head][int(chances.argmax()) if chances.max() >= floor else 0]

    def label(self, assistant: bool) -> str:
        chances = self.chances("label") * (np.isin(_LABELS, ASSISTANT_LABELS) == assistant)
        label = _LABELS[int(chances.argmax())]
        if label == "forget" and chances.max() < MIN_FORGET_REQUEST and chances[_LABELS.index("over")] >= MIN_RUNNER_UP:
            return "over"  # it ends the fact, and hides nothing
        is_ahead = label == "event" and chances[_LABELS.index("plan")] >= MIN_RUNNER_UP
        return "plan" if is_ahead and not is_past(self.passage.said(self.run)) else label

    def topic(self) -> str:
        """What is filed under health is always in the profile, so the network must be sure of that."""
        chances = self.chances("topic")
        chances = chances if chances[_HEALTH].sum() >= MIN_HEALTH else chances * ~_HEALTH
        topic = HEADS["topic"][int(chances.argmax())]
        return topic if chances.max() >= MIN_ATTRIBUTE else topic_of(topic)

    def weight(self, *, leans: bool) -> Weight:
        central = not leans and self.chances("weight")[HEADS["weight"].index("central")] >= MIN_CENTRAL
        return "central" if central else cast(Weight, self.chosen("weight"))

    def who(self, kind: str) -> Range | None:
        floor = MIN_WHO_UNLESS_SELF if kind == "person" and not SELF.search(self.passage.said(self.run)) else MIN_WHO
        return self.passage.best(self.passage.chance("who")[:, HEADS["who"].index(kind)], self.run, floor)

    def person(self) -> Range | None:
        """A claim that opens with "she" is not about the speaker, whatever the network says."""
        marked = self.who("person") or self.who("org")
        if not marked and (related := self.who("relation")) and is_relation(self.passage.said(related)):
            # A name in lower case is likeliest in "my boss tom".
            after = related[1], min(related[1] + 1, self.run[1])
            marked = self.passage.best(self.passage.chance("who")[:, 1], after, MIN_NAME_AFTER_RELATION)
        marked = None if marked and self.passage.breaks(marked[0]) else marked
        first = self.run[0]
        singular = SINGULAR.fullmatch(self.passage.word(first))
        if marked:
            return self.passage.whole_name(marked, self.run[1])
        owns_relative = self.who("relation") and self.passage.word(first) in ("his", "her")  # "her son"
        return (first, first + 1) if singular and not owns_relative else None

    def vague(self) -> list[Range]:
        chance = self.passage.chance("vague")[slice(*self.run), 1]
        found = [(self.run[0] + first, self.run[0] + last) for first, last in runs(chance >= 0.4)]
        for run in (self.person(), self.thing):
            is_pronoun = run and PRONOUN.fullmatch(POSSESSIVE.sub("", self.passage.said(run)))
            if run and is_pronoun and not any(_overlap(run, other) for other in found):
                found.append(run)
        return found

    def _sentences_before(self, *, own: bool) -> list[str]:
        """Of the message before, as far as it was shown whole. Unless `own`, only if it is the other side's."""
        before = [part for part in self.passage.output.shown.parts if part.back == 1 and (own or part.tag != "me")]
        return list(sentences(before[-1].text))[len(before) - 1 :] if before else []

    def question(self) -> str:
        """That it answers, where the network says so or a short reply has no subject of its own."""
        asked = [text for text in self._sentences_before(own=False) if text.endswith("?")]
        if not asked or len(asked[-1]) > LONGEST_QUESTION:
            return ""
        short = len(self.passage.text.split()) <= LONGEST_REPLY and not SELF.search(self.passage.said(self.run))
        short &= self.label(assistant=False) != "task"
        return (
            asked[-1] if self.chosen("answer") == "yes" or (short and self.run[0] <= MOST_WORDS_BEFORE_ANSWER) else ""
        )

    def lead_in(self) -> Copied | None:
        """The last sentence before it that names anything."""
        own = sentences(self.passage.text[: self.passage.span(self.run)[0]])
        said = [*((text, 1) for text in self._sentences_before(own=True)), *((text, 0) for text in own)]
        text, back = next(((text, back) for text, back in reversed(said) if telling(text)), ("", 0))
        return Copied(f"after: {text.strip(' .,')}", back, 1) if 0 < len(text) <= LONGEST_QUESTION else None

    def project(self) -> str:
        _, continues, opens = self.chances("project")
        name = (
            pointed(self.passage, "project", self.thing, MIN_PROJECT_NAME, cut=as_title)
            if opens + continues / 3 >= MIN_PROJECT
            else None
        )
        thing = self.passage.said(self.passage.trimmed(self.thing))
        only_the_verb = name and re.fullmatch(r"\w+ing", name.text) and thing.startswith(f"{name.text} ")
        return short_name(thing if only_the_verb else name.text) if name else ""


def _whom(passage: TaggedPassage, pronoun: Range, antecedent: Antecedent) -> Copied | None:
    """Whom "she" or "he" looks back to."""
    copied = pointed(passage, "means", pronoun, MIN_NAMED_PERSON, (pronoun[0], len(passage.words)), as_person)
    if copied and copied.chance >= SURE_PERSON:
        return copied
    if told_of := antecedent():
        was_shown = any(told_of.text in part.text for part in passage.output.shown.parts)
        return copied if copied and told_of.text in copied.gloss else told_of if copied or not was_shown else None
    return copied if copied and (copied.chance >= MIN_PERSON or (copied.text.istitle() and not copied.back)) else None


def _meanings(reader: _Reader, antecedent: Antecedent) -> Iterator[tuple[Range, Copied]]:
    passage = reader.passage
    for run in reader.vague():
        singular = SINGULAR.fullmatch(passage.said(run))
        if copied := _whom(passage, run, antecedent) if singular else pointed(passage, "means", run, MIN_MEANING, run):
            yield run, copied._replace(text=POSSESSIVE.sub("", copied.text))


def _resolved(passage: TaggedPassage, run: Range | None, meant: dict[Range, Copied]) -> str:
    """Empty for a pronoun whose meaning was not found."""
    said = passage.said(passage.trimmed(run)) if run else ""
    for vague, copied in meant.items():
        if _overlap(vague, run):
            return said.replace(passage.said(vague), copied.text) if passage.said(vague) in said else copied.text
    return "" if PRONOUN.fullmatch(POSSESSIVE.sub("", said)) else said


def _subject(reader: _Reader, meant: dict[Range, Copied]) -> _Subject:
    passage, person, related = reader.passage, reader.person(), reader.who("relation")
    name, relation = _resolved(passage, person, meant), passage.said(related) if related else ""
    if reader.who("org") and not reader.who("person"):
        return _Subject(name, "", org=bool(name))
    if person and not relation:
        copied_relation = next((copied.relation for run, copied in meant.items() if _overlap(run, person)), "")
        relation = copied_relation or relation_ending(passage.text[: passage.span(person)[0]])
    elif not (person or relation) and reader.label(assistant=False) in _STANDING:
        relation = relation_opening(passage.said(reader.run))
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


def _glosses(reader: _Reader, meant: dict[Range, Copied], question: str) -> dict[Range, Copied]:
    """Those that add something. A question already says what a bare answer stands for."""
    quote, opening = reader.passage.said(reader.run).lower(), (reader.run[0], reader.run[0] + 1)
    answer = opening if question and not _overlap(opening, reader.person()) else None
    return {run: copied for run, copied in meant.items() if copied.text.lower() not in quote and run != answer}


def _regarding(reader: _Reader, glosses: dict[Range, Copied]) -> Copied | None:
    passage = reader.passage
    found = pointed(passage, "regards", reader.thing, MIN_REGARDING, avoid=(reader.run[0], len(passage.words)))
    said = (passage.said(reader.run), *(copied.text for copied in glosses.values()))
    return found if found and not any(found.text.lower() in text.lower() for text in said) else None


def _claim(reader: _Reader, assistant: bool, antecedent: Antecedent) -> Claim | None:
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


def _if_sure(reader: _Reader, claim: Claim, confidence: float) -> Claim | None:
    """What may not be an order can still be a fact or a decision."""
    if claim.label not in _ORDERS:
        sure = confidence >= MIN_WHOLE_QUESTION or f"{claim.quote}?" not in sentences(reader.passage.text)
        return claim if sure else None
    chances = dict(zip(_LABELS, confidence * reader.chances("voice")[0] * reader.chances("label"), strict=True))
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

    kept = 1 - passage.chance("label")[:, _LABELS.index("over")] / 2  # of two things, the one that is not given up
    for run, confidence in claims_in(passage, MIN_CLAIM):
        reader = _Reader(passage, run, passage.best(passage.named * kept, run, 0) or run)
        if (claim := _claim(reader, assistant, last_told_of)) and (claim := _if_sure(reader, claim, confidence)):
            before = found[-1][1] if found else None
            claim = continued(claim, before, passage.text)
            if before and (joined := join(before, claim, passage.text)):
                found[-1] = found[-1][0], joined
            else:
                found.append((run, claim))
    for run, claim in found:
        yield from each_taste(passage, run, claim)
