"""Judges pairs: in code where the answer is plain, and by the network otherwise."""

import re

from nightfold.engines.embedded.inputs import HEADS
from nightfold.engines.embedded.network import Network, chances
from nightfold.model import Observation, Relation
from nightfold.neighbours import Traits
from nightfold.phrases import mentions, words
from nightfold.vocabulary import ATTRIBUTES, STOP_WORDS

# Below these, both statements are kept.
SURE: dict[Relation, float] = {"repeats": 0.6, "replaces": 0.55, "ends": 0.55}
_ALIKE = {"keep": "rule", "delegate": "task", "promise": "task", "did": "event", "found": "event", "state": "plan"}
_DAY = re.compile(r" ?(?:\b(?:on|in) )?(?:the week(?:end)? of )?\b\d{1,2} [A-Z][a-z]+ \d{4}\b")
_ONLY_ONE = re.compile(r"favou?rite|\bbest\b|\bover\b|instead|rather|switch|prefer", re.IGNORECASE)


def compared(label: str, text: str) -> tuple[str, str]:
    """A statement as the network is shown it."""
    return _ALIKE.get(label, label), text.removesuffix(".")


def _shown(o: Observation) -> tuple[str, str]:
    kinds = {"procedure": "rule", "work": "did", "finding": "found"}
    label = (
        "over"
        if o.retracts
        else "doing"
        if o.started
        else "plan"
        if o.expires
        else o.stance or kinds.get(o.kind, o.kind)
    )
    return compared(label, o.text if o.expires else _DAY.sub("", o.text))


def _content(text: str) -> set[str]:
    return {word.removesuffix("s") for word in words(text) if word not in STOP_WORDS}


def _numbers(o: Observation) -> set[str]:
    return set(re.findall(r"\d+", _DAY.sub("", o.text).replace(",", "")))


def _plain(earlier: Observation, later: Observation) -> Relation | None:
    same_thing = Traits.of(earlier).thing == Traits.of(later).thing != ""
    if later.kind == "forget":
        wanted = _content(later.about)
        known = _content(
            " ".join(
                [earlier.text, earlier.subject, ATTRIBUTES[earlier.topic].about if earlier.topic in ATTRIBUTES else ""]
            )
        )
        named = bool(wanted) and len(wanted & known) * 3 >= len(wanted) * 2
        theirs = earlier.subject != later.subject and not mentions(later.text, [earlier.subject, earlier.relation])
        return "ends" if named and not theirs else "unrelated"
    if earlier.text.casefold() == later.text.casefold() and (earlier.kind, earlier.about) == (later.kind, later.about):
        return "repeats" if earlier.happens == later.happens else None
    if earlier.kind == "preference" and same_thing and (later.kind == "preference" or later.retracts):
        return "ends" if later.retracts else "repeats" if earlier.stance == later.stance else "replaces"
    if earlier.retracts and same_thing and later.kind == "preference":
        return "replaces"
    tastes = earlier.kind == "preference" and (later.kind == "preference" or later.retracts)
    if tastes and not (
        _content(earlier.about) & _content(later.text) or _content(later.about) & _content(earlier.text)
    ):
        return (
            None
            if _ONLY_ONE.search(earlier.text) and _ONLY_ONE.search(later.text) and not later.retracts
            else "unrelated"
        )
    return None


def judge(network: Network, earlier: Observation, later: Observation) -> Relation:
    if plain := _plain(earlier, later):
        return plain
    chance = dict(
        zip(
            HEADS["verdict"],
            chances(network.run(network.inputs.pair(_shown(earlier), _shown(later)))[0], "verdict"),
            strict=True,
        )
    )
    if chance["replaces"] + chance["ends"] >= SURE["replaces"] > max(chance["replaces"], chance["ends"]):
        chance[max("replaces", "ends", key=chance.__getitem__)] = 1
    relation: Relation = next((relation for relation, sure in SURE.items() if chance[relation] >= sure), "unrelated")
    return _checked(relation, earlier, later)


def _checked(relation: Relation, earlier: Observation, later: Observation) -> Relation:
    """Numbers and dates are compared exactly, which a network does badly."""
    old, new = _numbers(earlier), _numbers(later)
    moved = earlier.happens and later.happens and earlier.happens != later.happens
    happened = earlier.kind == "event" and not earlier.expires
    if (
        earlier.kind == "task"
        and relation != "replaces"
        and set(re.findall(r"\d+", earlier.about))
        and new
        and not old & new
    ):
        return "unrelated"  # the 2024 return, and the 2025 one
    if relation == "repeats":
        if earlier.stance and later.stance and earlier.stance != later.stance:
            return "unrelated"
        if (happened and moved) or (new - old and earlier.kind != "task" and not earlier.expires):
            return "unrelated"  # another occasion, or a detail that would be lost
        if moved and earlier.expires and later.expires:
            return "replaces"
    elif relation != "unrelated" and happened and (later.kind != "event" or relation == "ends"):
        return "unrelated"  # what happened stays so
    return relation
