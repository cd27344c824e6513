"""Judges pairs: in code where the answer is plain, and by the network otherwise."""

import re
from functools import lru_cache

from nightfold.engines.embedded.network import Network, chances
from nightfold.model import Observation, Relation
from nightfold.phrases import mentions, words
from nightfold.vocabulary import ATTRIBUTES, STOP_WORDS, topic_of

SURE = 0.55  # below this, both statements are kept
SURE_WITHOUT_SHARED_WORDS = 0.9
_MOVES = ("city", "employer", "address", "phone", "age", "timezone")
_ALIKE = {"keep": "rule", "delegate": "task", "promise": "task", "did": "event", "found": "event", "state": "plan"}
_LABELS = {"procedure": "rule", "work": "did", "finding": "found"}
_DAY = re.compile(r" ?(?:\b(?:on|in) )?(?:the week(?:end)? of )?\b\d{1,2} [A-Z][a-z]+ \d{4}\b")
_ONLY_ONE = re.compile(r"favou?rite|instead|switch|prefer", re.IGNORECASE)
_EMPTY = STOP_WORDS | frozenset(
    "user assistant need needs really always never still like likes used longer finished wants".split()
)


def compared(label: str, text: str) -> tuple[str, str]:
    """A statement as the network is shown it."""
    return _ALIKE.get(label, label), text.removesuffix(".")


def _shown(o: Observation) -> tuple[str, str]:
    marks = {"over": o.retracts, "doing": o.started, "plan": o.expires}
    label = next((label for label, marked in marks.items() if marked), o.stance or _LABELS.get(o.kind, o.kind))
    return compared(label, o.text if o.expires else _DAY.sub("", o.text))


@lru_cache(maxsize=4096)
def _content(text: str) -> frozenset[str]:
    """The words that carry meaning, cut short so that their forms match."""
    return frozenset(
        word.removesuffix("s")[: 4 if word.isalpha() else None]
        for word in words(_DAY.sub("", text))
        if word not in _EMPTY
    )


def _numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+", _DAY.sub("", text).replace(",", "")))


def _covered(earlier: Observation, request: Observation) -> bool:
    """Whether a request to forget names the statement."""
    attribute = ATTRIBUTES.get("address" if earlier.topic == "city" and _numbers(earlier.text) else earlier.topic)
    names = [attribute.about, *attribute.aliases[:1]] if attribute else []
    wanted, known = _content(request.about), _content(" ".join([earlier.text, earlier.subject, *names]))
    theirs = earlier.subject != request.subject and not mentions(request.text, [earlier.subject, earlier.relation])
    return not theirs and len(wanted & known) * 3 >= len(wanted) * 2 > 0


def _of_tastes(earlier: Observation, later: Observation) -> Relation | None:
    """Tastes add up: only one for the same thing, or a new favourite, bears on another."""
    old, new = _content(earlier.about), _content(later.about)
    names = [set(re.findall(r"\b[A-Z\d][\w.]+", o.about)) for o in (earlier, later)]
    if old == new != frozenset() or (
        names[0] and names[0] == names[1] and (old <= new or new <= old or len(names[0]) > 1)
    ):
        if later.retracts:
            return "repeats" if earlier.retracts else "ends"
        return "repeats" if earlier.stance == later.stance else "replaces"
    within = old <= _content(later.text) or new <= _content(earlier.text) or len(old & new) * 2 >= len(old | new)
    exclusive = _ONLY_ONE.search(earlier.text) and _ONLY_ONE.search(later.text) and earlier.stance == later.stance
    return None if within or exclusive else "unrelated"


def _plain(earlier: Observation, later: Observation) -> Relation | None:
    if later.kind == "forget":
        return "ends" if _covered(earlier, later) else "unrelated"
    if (words(earlier.text), earlier.kind, earlier.happens) == (words(later.text), later.kind, later.happens):
        return "repeats"
    if "preference" in (earlier.kind, later.kind) and all(
        o.kind == "preference" or o.retracts for o in (earlier, later)
    ):
        return _of_tastes(earlier, later)
    if not _content(earlier.text) & _content(later.text) and topic_of(earlier.topic) != topic_of(later.topic):
        return "unrelated"
    return None


def judge(network: Network, earlier: Observation, later: Observation) -> Relation:
    if plain := _plain(earlier, later):
        return plain
    _, repeats, replaces, ends = chances(network.run(network.inputs.pair(_shown(earlier), _shown(later)))[0], "verdict")
    one_value = earlier.topic == later.topic and later.topic in ATTRIBUTES and ATTRIBUTES[later.topic].about
    shares = one_value or _content(earlier.text) & _content(later.text)
    sure = SURE if shares else SURE_WITHOUT_SHARED_WORDS
    if one_value and later.topic in _MOVES and not (later.retracts or _content(earlier.about) & _content(later.text)):
        sure = 0.1  # another value for what has one at a time: the network only has to see no reason against it
    if replaces + ends >= sure and replaces + ends > repeats:
        return _checked(
            "ends" if ends > replaces and not (one_value and not later.retracts) else "replaces", earlier, later
        )
    return _checked("repeats", earlier, later) if repeats >= max(sure, SURE) else "unrelated"


def _checked(relation: Relation, earlier: Observation, later: Observation) -> Relation:
    """Numbers and dates are compared exactly, which a network does badly."""
    old, new = _numbers(earlier.text), _numbers(later.text)
    moved = earlier.happens and later.happens and earlier.happens != later.happens
    happened = earlier.kind == "event" and not earlier.expires
    if earlier.kind == "task":
        if _numbers(earlier.about) and new and not old & new:
            return "unrelated"  # the 2024 return, and the 2025 one
        if relation == "replaces":  # a task keeps its id when its due day moves
            return "repeats" if later.kind == "task" or later.expires else "ends"
        return (
            "unrelated"
            if relation == "ends" and (later.kind == "task" or (later.expires and not later.retracts))
            else relation
        )
    if relation != "repeats":
        return "unrelated" if happened and (later.kind != "event" or relation == "ends") else relation
    if (earlier.stance and later.stance and earlier.stance != later.stance) or earlier.retracts != later.retracts:
        return "unrelated"
    if (moved and earlier.expires and later.expires) or (old - new and new - old and not happened):
        return "replaces"
    # Another occasion, or a detail that would be lost.
    return "unrelated" if (happened and moved) or (new - old and not earlier.expires) else "repeats"
