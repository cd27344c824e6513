"""How a later statement bears on an earlier one: by code where that is plain, and otherwise by the network."""

import calendar
import math
import re
from typing import NamedTuple, cast

from nightfold.encoder import UNIT
from nightfold.engines.embedded.network import Network
from nightfold.engines.embedded.pairs import DAY, REPLY_WORDS
from nightfold.engines.embedded.passages import first_words
from nightfold.language.phrases import words
from nightfold.language.stems import content_stems
from nightfold.language.tense import is_past
from nightfold.language.vocabulary import ATTRIBUTES, CHATTER, topic_of
from nightfold.model import USER, Observation, Relation
from nightfold.reconcile.safety import concerns_safety

# How sure the network must be. Below these, both statements are kept.
MIN_REPEAT, MIN_DOUBT, MIN_FORGETTING = 0.5, 0.5, 0.3
MIN_NEW_FIGURE = 0.1  # the network compares numbers badly
MIN_NAMED_CHANGE = 0.3  # where the later one names the very thing, or gives another value of its attribute
MIN_CHANGE = 0.4  # where they share a word, or are close in meaning
MIN_DISTANT_CHANGE = 0.7
MIN_COSTLY_CHANGE = 0.9  # of a fact that says who somebody is, or of the user's task by a finding
MIN_CHANGE_OF_SAFETY = 0.95
MIN_COSINE, MIN_DISTANT_COSINE = 0.4, 0.3  # below the second, only a shared word or topic makes a change possible
MOST_NEW_WORDS = 2  # in a repeat; one with more has details that would be lost
_UNTELLING = content_stems(" ".join([*CHATTER, "asked", "need", "im", "ive"]))
_CALENDAR = content_stems(
    " ".join([*calendar.day_name, *calendar.day_abbr, *calendar.month_name, *calendar.month_abbr])
)
_ADDITION = frozenset(["also", "another"])
_CHANGES = ("replaces", "ends", "completes", "outdates")


class Judgement(NamedTuple):
    relation: Relation | None
    chance: float = 1.0


def _numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+", DAY.sub("", text).replace(",", "")))


def _stems(text: str) -> frozenset[str]:
    return content_stems(DAY.sub("", text))


def _is_taste(o: Observation) -> bool:
    return o.kind == "preference" or o.retracts


def _plain(earlier: Observation, later: Observation) -> Relation | None:
    if later.kind == "measurement":
        return None
    if (words(earlier.text), earlier.kind, earlier.happens) == (words(later.text), later.kind, later.happens):
        return "repeats"
    reports = not later.expires and (later.kind == "event" or (later.kind == "work" and is_past(later.quote)))
    if earlier.kind == "task" and reports and len(action := _stems(earlier.about)) > 1 and action <= _stems(later.text):
        return "completes"  # in the task's own words: "pay the fine", "paid the fine"
    tastes = "preference" in (earlier.kind, later.kind) and _is_taste(earlier) and _is_taste(later)
    if tastes and earlier.subject == later.subject and _stems(earlier.about) == _stems(later.about) != frozenset():
        if earlier.stance != later.stance:
            return "ends" if later.retracts else "replaces"
        return "repeats" if not _numbers(later.text) - _numbers(earlier.text) else None
    return None


def _same_attribute(earlier: Observation, later: Observation) -> bool:
    has_one_value = later.topic in ATTRIBUTES and bool(ATTRIBUTES[later.topic].about)
    return has_one_value and (earlier.topic, earlier.subject, earlier.relation) == (
        later.topic,
        later.subject,
        later.relation,
    )


def _gives_another_figure(earlier: Observation, later: Observation) -> bool:
    """The same fact in the same words but for one number."""
    old, new = _numbers(earlier.text), _numbers(later.text)
    alike = (earlier.kind, earlier.subject) == (later.kind, later.subject) and later.kind in ("fact", "procedure")
    said = _stems(later.text) - new - _UNTELLING
    same_words = len(said) > 1 and said <= _stems(earlier.text)
    return alike and same_words and len(old - new) == len(new - old) == 1 and not concerns_safety(earlier)


def _repeat(earlier: Observation, later: Observation) -> Relation | None:
    """Numbers and dates are compared exactly, which a network does badly."""
    if earlier.kind == "task":
        return "repeats"
    if earlier.happens and later.happens and earlier.happens != later.happens:
        return "replaces" if earlier.expires and later.expires else None
    adds = (
        _numbers(later.text) - _numbers(earlier.text)
        or len(_stems(later.text) - _stems(earlier.text) - _UNTELLING) > MOST_NEW_WORDS
    )
    return None if adds else "repeats"


def _change(earlier: Observation, later: Observation, relation: str) -> Relation | None:
    if earlier.kind == "event" and not earlier.expires and earlier.topic not in ATTRIBUTES:
        return None  # what happened stays so
    if relation == "replaces" and not _ADDITION.isdisjoint(words(later.quote)):
        return None  # "I also have a son"
    if earlier.kind == later.kind == "task" and relation == "replaces" and _stems(earlier.about) <= _stems(later.text):
        return "repeats"  # a task keeps its id when its due day moves
    if relation == "completes" and not (earlier.kind == "task" or earlier.expires):
        return "ends"
    return cast(Relation, relation)


def _cosine(network: Network, earlier: Observation, later: Observation) -> float:
    one, other = (network.encode(DAY.sub("", o.text)).astype(float) for o in (earlier, later))
    return float(one @ other) / UNIT


def are_near(network: Network, earlier: Observation, later: Observation, reply: str = "") -> bool:
    """Evidence apart from the network's, which errs most on statements that have nothing in common."""
    people = content_stems(" ".join(f"{o.subject} {o.relation}" for o in (earlier, later)))
    shared = _stems(earlier.text) & _stems(later.text) - people - _UNTELLING - _CALENDAR
    in_reply = _stems(earlier.about) & content_stems(first_words(reply, REPLY_WORDS))
    return bool(shared or in_reply or _same_attribute(earlier, later) or _cosine(network, earlier, later) >= MIN_COSINE)


def _names(request: Observation, earlier: Observation) -> bool:
    """Whether a request to forget names most of what it asks for in the statement's own words, or by its attribute."""
    wanted = _stems(request.about) - _UNTELLING
    found = wanted & content_stems(f"{earlier.text} {earlier.subject} {earlier.relation}")
    return 2 * len(found) > len(wanted) or _same_attribute(earlier, request)


def _is_beyond(earlier: Observation, later: Observation) -> bool:
    """Whether the later statement cannot retire the earlier one, whatever the network says."""
    news_of_another = earlier.subject == USER != later.subject and earlier.kind in ("fact", "preference", "procedure")
    two_projects = earlier.workstream and later.workstream not in ("", earlier.workstream)
    not_its_task = earlier.kind == "task" and later.author == "assistant" != earlier.owner
    # "Added the permit" only names the task.
    noted = not_its_task and len(_stems(later.quote) - _stems(earlier.text)) <= MOST_NEW_WORDS
    return bool(news_of_another or two_projects or noted)


def _needed(earlier: Observation, later: Observation, near: bool) -> float:
    if _is_beyond(earlier, later):
        return math.inf
    if concerns_safety(earlier):
        return MIN_CHANGE_OF_SAFETY if near else math.inf
    thing, said = _stems(earlier.about), _stems(later.text)
    introduces = earlier.subject not in (USER, "") and earlier.relation not in ("", later.relation)
    if (introduces and not later.retracts) or (later.kind == "finding" and earlier.owner != "assistant"):
        return MIN_COSTLY_CHANGE
    if (thing and thing <= said) or (_same_attribute(earlier, later) and thing.isdisjoint(said)):
        return MIN_NAMED_CHANGE
    return MIN_CHANGE if near else MIN_DISTANT_CHANGE


def judge(
    network: Network, earlier: Observation, later: Observation, reply: str, chances: dict[str, float]
) -> Judgement:
    """`chances` are the network's, for each verdict."""
    if later.kind != "forget" and (plain := _plain(earlier, later)):
        return Judgement(plain)
    changed = sum(chances[name] for name in _CHANGES)
    if later.kind == "forget":
        return Judgement("ends" if changed >= MIN_FORGETTING and _names(later, earlier) else None, changed)
    named = _numbers(earlier.about)
    if earlier.kind == "task" and named and _numbers(later.about) and not named & _numbers(later.text):
        return Judgement(None)  # the 2024 return, and the 2025 one
    if changed + chances["repeats"] >= MIN_NEW_FIGURE and _gives_another_figure(earlier, later):
        return Judgement(_change(earlier, later, "replaces"), changed + chances["repeats"])
    if chances["repeats"] >= MIN_REPEAT:
        return Judgement(_repeat(earlier, later), chances["repeats"])
    near = are_near(network, earlier, later, reply)
    apart = not near and earlier.kind != "task" and topic_of(earlier.topic) != topic_of(later.topic)
    if apart and _cosine(network, earlier, later) < MIN_DISTANT_COSINE:
        return Judgement(None, changed)
    if changed >= _needed(earlier, later, near):
        return Judgement(_change(earlier, later, max(_CHANGES, key=chances.__getitem__)), changed)
    lasting = earlier.kind in ("fact", "decision") and not (earlier.expires or _is_beyond(earlier, later))
    return Judgement("doubts" if lasting and changed + chances["doubts"] >= MIN_DOUBT else None, changed)
