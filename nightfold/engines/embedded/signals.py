"""What speaks for a change, or for belonging to a project: the network's answer, and what code can see beside it.

The network errs most on statements that have nothing in common, or that only look alike, so one score weighs both.
"""

import math
import re
import tomllib
from collections.abc import Sequence
from datetime import timedelta
from importlib.resources import files

from nightfold.encoder import UNIT, Encoder
from nightfold.engines.embedded.pairs import DAY, REPLY_WORDS, in_one_talk
from nightfold.engines.embedded.passages import first_words
from nightfold.language.phrases import words
from nightfold.language.stems import content_stems
from nightfold.language.vocabulary import ATTRIBUTES, CALENDAR, CHATTER, topic_of
from nightfold.model import USER, Observation

WEIGHTS_FILE = files(__package__) / "data" / "signals.toml"  # written by training/weighing.py
WEIGHTS: dict[str, dict[str, float]] = tomllib.loads(WEIGHTS_FILE.read_text("utf-8"))
UNTELLING = content_stems(" ".join([*CHATTER, "asked", "need", "im", "ive"]))
SAME_SUBJECT_WITHIN = timedelta(minutes=15)
_CALENDAR = content_stems(" ".join(f"{name} {name[:3]}" for name in CALENDAR))

Signals = dict[str, float]


def weighed(question: str, signals: Signals) -> float:
    """The probability of a "change", or of "belonging"."""
    weights = WEIGHTS[question]
    return 1 / (1 + math.exp(-weights["base"] - sum(weights[name] * value for name, value in signals.items())))


def log_odds(chance: float) -> float:
    return math.log((chance + 0.001) / (1.001 - chance))


def numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+", DAY.sub("", text).replace(",", "")))


def stems(text: str) -> frozenset[str]:
    return content_stems(DAY.sub("", text))


def telling(text: str) -> frozenset[str]:
    """The stems that could say what a statement is about."""
    return frozenset(stem for stem in stems(text) - UNTELLING - _CALENDAR if not stem[0].isdigit())


def same_attribute(earlier: Observation, later: Observation) -> bool:
    has_one_value = later.topic in ATTRIBUTES and bool(ATTRIBUTES[later.topic].about)
    same_person = (earlier.subject, earlier.relation) == (later.subject, later.relation)
    return has_one_value and same_person and earlier.topic == later.topic


def _shared_words(earlier: Observation, later: Observation) -> int:
    people = content_stems(" ".join(f"{o.subject} {o.relation}" for o in (earlier, later)))
    return len(telling(earlier.text) & telling(later.text) - people)


def _cosine(encoder: Encoder, earlier: Observation, later: Observation) -> float:
    one, other = (encoder.encode(o.text).astype(float) for o in (earlier, later))
    return float(one @ other) / UNIT


def of_change(encoder: Encoder, earlier: Observation, later: Observation, reply: str) -> Signals:
    thing, said, is_task = stems(earlier.about), stems(later.text), earlier.kind == "task"
    of_user, other_person = earlier.subject == USER, later.subject not in (USER, earlier.subject)
    return {
        "cosine": _cosine(encoder, earlier, later),
        "shared_words": min(shared := _shared_words(earlier, later), 2),
        "nothing_in_common": not shared and min(len(telling(o.text)) for o in (earlier, later)) > 2,
        "names_the_thing": len(thing & said) / max(len(thing), 1),
        "reply_names_it": bool(thing & content_stems(first_words(reply, REPLY_WORDS))),
        "new_value_of_attribute": same_attribute(earlier, later) and thing.isdisjoint(said),
        "same_topic": topic_of(earlier.topic) == topic_of(later.topic),
        "same_person": not of_user and earlier.subject == later.subject,
        "news_of_another": of_user and other_person and not is_task,
        "two_people": not of_user and other_person,
        "says_who_somebody_is": not of_user and earlier.relation not in ("", later.relation) and not later.retracts,
        "same_project": earlier.workstream == later.workstream != "",
        "two_projects": bool(earlier.workstream) and later.workstream not in ("", earlier.workstream),
        "of_a_task": is_task,
        "two_tasks": is_task and later.kind == "task",
        "by_the_assistant": later.author == "assistant" != earlier.owner,
        "retracts": later.retracts,
        "adds": not {"also", "another"}.isdisjoint(words(later.quote)),
        "two_amounts": bool(numbers(earlier.text) and numbers(later.text)),
        "one_talk": in_one_talk(earlier, later),
    }


def of_belonging(encoder: Encoder, name: str, members: Sequence[Observation], later: Observation, talk: str) -> Signals:
    """`talk` is the exchange in which the later statement was made."""
    called, said = content_stems(name), content_stems(later.text)
    just_before = [o for o in members if in_one_talk(o, later) and later.time - o.time <= SAME_SUBJECT_WITHIN]
    return {
        "named": len(called & said) / max(len(called), 1),
        "named_in_the_talk": not called.isdisjoint(content_stems(talk)),
        "cosine": max((_cosine(encoder, o, later) for o in members), default=0),
        "shared_words": min(max((_shared_words(o, later) for o in members), default=0), 2),
        "same_person": later.subject not in (USER, "") and any(o.subject == later.subject for o in members),
        "same_topic": sum(topic_of(o.topic) == topic_of(later.topic) for o in members) / max(len(members), 1),
        "follows": bool(just_before) and later.author != "contact",
        "same_message": any(o.sources[0].key == later.sources[0].key for o in just_before),
        "members": math.log1p(len(members)),
        "names_another": bool(later.workstream),
        "taste_or_rule": later.kind in ("preference", "procedure"),
    }
