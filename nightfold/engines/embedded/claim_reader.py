"""The network's answers about one claim: its label, topic, weight, person and project."""

import re
from dataclasses import dataclass
from typing import cast

import numpy as np

from nightfold.engines.embedded.inputs import ASSISTANT_LABELS, HEADS
from nightfold.engines.embedded.likeness import telling
from nightfold.engines.embedded.network import Floats
from nightfold.engines.embedded.references import (
    POSSESSIVE,
    PRONOUN,
    SELF,
    SINGULAR,
    Copied,
    as_title,
    pointed,
    short_name,
)
from nightfold.engines.embedded.spans import Range, TaggedPassage, runs
from nightfold.language.sentences import sentences
from nightfold.language.tense import is_past
from nightfold.language.vocabulary import topic_of
from nightfold.model import Weight
from nightfold.reconcile.people import is_relation

MIN_FORGET_REQUEST = 0.85
MIN_WHO, MIN_WHO_UNLESS_SELF, MIN_NAME_AFTER_RELATION = 0.5, 0.2, 0.1
MIN_RUNNER_UP = 0.1  # for a second label to be taken
MIN_CENTRAL = 0.3  # the profile misses more by leaving a fact out than by taking one in
MIN_HEALTH, MIN_ATTRIBUTE, MIN_PROJECT, MIN_PROJECT_NAME = 0.45, 0.5, 0.04, 0.03
LONGEST_REPLY, MOST_WORDS_BEFORE_ANSWER = 10, 4  # words
LONGEST_QUESTION = 110  # characters
LABELS = HEADS["label"]
_HEALTH = np.array([topic_of(topic) == "health" for topic in HEADS["topic"]])


def overlap(one: Range, other: Range | None) -> bool:
    return other is not None and one[0] < other[1] and other[0] < one[1]


@dataclass
class ClaimReader:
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
        chances = self.chances("label") * (np.isin(LABELS, ASSISTANT_LABELS) == assistant)
        label = LABELS[int(chances.argmax())]
        if label == "forget" and chances.max() < MIN_FORGET_REQUEST and chances[LABELS.index("over")] >= MIN_RUNNER_UP:
            return "over"  # it ends the fact, and hides nothing
        is_ahead = label == "event" and chances[LABELS.index("plan")] >= MIN_RUNNER_UP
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
        marked, related = self.who("person") or self.who("org"), self.who("relation")
        if not marked and related and is_relation(self.passage.said(related)):
            # A name in lower case is likeliest in "my boss tom".
            after = related[1], min(related[1] + 1, self.run[1])
            marked = self.passage.best(self.passage.chance("who")[:, 1], after, MIN_NAME_AFTER_RELATION)
        if marked and not self.passage.breaks(marked[0]):
            return self.passage.whole_name(marked, self.run[1])
        first, opening = self.run[0], self.passage.word(self.run[0])
        owns_relative = related and opening in ("his", "her")  # "her son"
        return (first, first + 1) if SINGULAR.fullmatch(opening) and not owns_relative else None

    def vague(self) -> list[Range]:
        chance = self.passage.chance("vague")[slice(*self.run), 1]
        found = [(self.run[0] + first, self.run[0] + last) for first, last in runs(chance >= 0.4)]
        for run in (self.person(), self.thing):
            is_pronoun = run and PRONOUN.fullmatch(POSSESSIVE.sub("", self.passage.said(run)))
            if run and is_pronoun and not any(overlap(run, other) for other in found):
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
