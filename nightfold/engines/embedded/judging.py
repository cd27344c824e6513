"""How a later statement bears on an earlier one: by code where that is plain, and otherwise by the network."""

import re
from math import exp
from typing import NamedTuple, cast

from nightfold.engines.embedded.likeness import UNTELLING, numbers, same_attribute, stems
from nightfold.language.phrases import words
from nightfold.language.stems import content_stems
from nightfold.language.tense import is_past
from nightfold.language.vocabulary import ATTRIBUTES
from nightfold.model import Observation, Relation
from nightfold.reconcile.safety import concerns_safety

# How sure the network must be. Below these, both statements are kept.
MIN_REPEAT, MIN_DOUBT, MIN_FORGETTING = 0.5, 0.4, 0.3
MIN_CHANGE, PROMISE_WEIGHT = 0.4, 0.4
EVEN_PROMISE, EVEN_PROMISE_OF_TASK = -4.0, 2.0  # of a pair, at which the network must be half sure
MIN_CHANGE_OF_SAFETY, MIN_COSTLY_CHANGE = 0.95, 0.9
MIN_NEW_FIGURE = 0.1  # the network compares numbers badly
MOST_NEW_WORDS = 2  # in a repeat; one with more has details that would be lost
CHANGES = ("replaces", "ends", "completes", "outdates")
_NOT_YET = re.compile(r"(?:\bnot|n['’]t|\b(?:have|has|did)nt)\b[\w ]*\byet\b", re.IGNORECASE)
_ADDITION = frozenset(["also", "another"])


class Judgement(NamedTuple):
    relation: Relation | None
    chance: float = 1.0


def _is_taste(o: Observation) -> bool:
    return o.kind == "preference" or o.retracts


def _plain(earlier: Observation, later: Observation) -> Relation | None:
    if later.kind == "measurement":
        return None
    if (words(earlier.text), earlier.kind, earlier.happens) == (words(later.text), later.kind, later.happens):
        return "repeats"
    reports = not later.expires and (later.kind == "event" or (later.kind == "work" and is_past(later.quote)))
    if earlier.kind == "task" and reports and len(action := stems(earlier.about)) > 1 and action <= stems(later.text):
        return "completes"  # in the task's own words: "pay the fine", "paid the fine"
    tastes = "preference" in (earlier.kind, later.kind) and _is_taste(earlier) and _is_taste(later)
    if tastes and earlier.subject == later.subject and stems(earlier.about) == stems(later.about) != frozenset():
        if earlier.stance != later.stance:
            return "ends" if later.retracts else "replaces"
        return "repeats" if not numbers(later.text) - numbers(earlier.text) else None
    return None


def _gives_another_figure(earlier: Observation, later: Observation) -> bool:
    """The same fact in the same words but for one number."""
    old, new = numbers(earlier.text), numbers(later.text)
    alike = (earlier.kind, earlier.subject) == (later.kind, later.subject) and later.kind in ("fact", "procedure")
    said = stems(later.text) - new - UNTELLING
    same_words = len(said) > 1 and said <= stems(earlier.text)
    return alike and same_words and len(old - new) == len(new - old) == 1 and not concerns_safety(earlier)


def _adds_little(earlier: Observation, later: Observation) -> bool:
    return len(stems(later.text) - stems(earlier.text) - UNTELLING) <= MOST_NEW_WORDS


def _repeat(earlier: Observation, later: Observation) -> Relation | None:
    """Numbers and dates are compared exactly, which a network does badly."""
    if earlier.kind == "task":
        return "repeats"
    if earlier.happens and later.happens and earlier.happens != later.happens:
        return "replaces" if earlier.expires and later.expires else None
    return "repeats" if _adds_little(earlier, later) and numbers(later.text) <= numbers(earlier.text) else None


def _change(earlier: Observation, later: Observation, relation: str) -> Relation | None:
    if earlier.kind == "event" and not earlier.expires and earlier.topic not in ATTRIBUTES:
        return None  # what happened stays so
    if earlier.kind == "task" and relation == "completes" and _NOT_YET.search(later.quote):
        return None
    if relation == "replaces" and not _ADDITION.isdisjoint(words(later.quote)):
        return None  # "I also have a son"
    if earlier.kind == later.kind == "task" and relation == "replaces" and stems(earlier.about) <= stems(later.text):
        return "repeats"  # a task keeps its id when its due day moves
    if relation == "completes" and not (earlier.kind == "task" or earlier.expires):
        return "ends"
    return cast(Relation, relation)


def _names(request: Observation, earlier: Observation) -> bool:
    """Whether a request to forget names most of what it asks for in the statement's own words, or by its attribute."""
    wanted = stems(request.about) - UNTELLING
    found = wanted & content_stems(f"{earlier.text} {earlier.subject} {earlier.relation}")
    return 2 * len(found) > len(wanted) or same_attribute(earlier, request)


def _needed(earlier: Observation, later: Observation, promise: float) -> float:
    """The less there is to tie two statements, the surer the network must be."""
    if concerns_safety(earlier):
        return MIN_CHANGE_OF_SAFETY
    is_its_match = later.retracts or (later.weight, later.subject) == (earlier.weight, earlier.subject)
    defines = earlier.weight == "central" and earlier.kind == "fact" and not is_its_match
    if (defines and not same_attribute(earlier, later)) or (later.kind == "finding" and earlier.owner != "assistant"):
        return MIN_COSTLY_CHANGE
    even = EVEN_PROMISE_OF_TASK if earlier.kind == "task" else EVEN_PROMISE
    return max(MIN_CHANGE, 1 / (1 + exp(PROMISE_WEIGHT * (promise - even))))


def judge(earlier: Observation, later: Observation, chances: dict[str, float], promise: float) -> Judgement:
    """`chances` are the network's, for each verdict."""
    changed = sum(chances[name] for name in CHANGES)
    if later.kind == "forget":
        return Judgement("ends" if changed >= MIN_FORGETTING and _names(later, earlier) else None, changed)
    if plain := _plain(earlier, later):
        return Judgement(plain)
    named = numbers(earlier.about)
    if earlier.kind == "task" and named and numbers(later.about) and not named & numbers(later.text):
        return Judgement(None)  # the 2024 return, and the 2025 one
    if earlier.kind == "task" and later.author == "assistant" != earlier.owner and _adds_little(earlier, later):
        return Judgement(None)  # it lists the task, or notes it
    if changed + chances["repeats"] >= MIN_NEW_FIGURE and _gives_another_figure(earlier, later):
        return Judgement(_change(earlier, later, "replaces"), changed + chances["repeats"])
    if earlier.kind == later.kind == "measurement" and earlier.unit == later.unit and changed >= MIN_NEW_FIGURE:
        return Judgement("replaces", changed)
    if same_attribute(earlier, later) and stems(earlier.about).isdisjoint(stems(later.about)) and not later.retracts:
        chances = chances | {"repeats": 0}  # it names another employer, or town
    if chances["repeats"] >= MIN_REPEAT:
        return Judgement(_repeat(earlier, later), chances["repeats"])
    if changed - chances["repeats"] >= _needed(earlier, later, promise):
        return Judgement(_change(earlier, later, max(CHANGES, key=chances.__getitem__)), changed)
    lasting = earlier.kind in ("fact", "decision") and not earlier.expires
    return Judgement("doubts" if lasting and changed + chances["doubts"] >= MIN_DOUBT else None, changed)
