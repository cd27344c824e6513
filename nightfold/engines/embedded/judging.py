"""Judges pairs: in code where the answer is plain, and by the network otherwise."""

import re
from functools import lru_cache
from typing import Literal

from nightfold.engines.embedded.network import Network, chances
from nightfold.language.phrases import mentions, words
from nightfold.language.vocabulary import ATTRIBUTES, STOP_WORDS, topic_of
from nightfold.model import Observation

Judgement = Literal["unrelated", "repeats", "replaces", "ends", "completes"]

# Below its bar, both statements are kept.
LENIENT, SURE, VERY_SURE, CERTAIN, NEVER = 0.02, 0.55, 0.85, 0.95, 2
_MOVES = ("city", "employer", "address", "phone", "age", "timezone")
_ALIKE = {"keep": "rule", "delegate": "task", "promise": "task", "did": "event", "found": "event", "state": "plan"}
_LABELS = {"procedure": "rule", "work": "did", "finding": "found"}
_DAY = re.compile(r" ?(?:\b(?:on|in) )?(?:the week(?:end)? of )?\b\d{1,2} [A-Z][a-z]+ \d{4}\b")
_NAME = re.compile(r"(?<= )[A-Z]\w+")
_FAVOURITE = re.compile(r"favou?rite|\bfave\b", re.IGNORECASE)
_CHANGE = re.compile(
    r"\b(?:now|lately|these days|started|anymore|used to|instead|new|again|back|after all|(?:switch|chang"
    r"|mov|swapp|replac|upgrad|stopp)ed|sold|quit|left)\b",
    re.IGNORECASE,
)
_NEGATION = re.compile(r"n't\b|\b(?:no|not|never|without)\b", re.IGNORECASE)
_VALUE = re.compile(r"(?<= )[A-Z]\w+|\d+|\b(?:one|two|three|four|five|six|seven|eight|nine|ten)\b")
_GIVEN_UP = re.compile(r"\b(?:than|over|instead of|used to|switched from)\b((?:(?! but | to )[^,;])*)", re.IGNORECASE)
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


_GENERAL = _content("music movies films books novels genre stuff shows")


def _numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+", _DAY.sub("", text).replace(",", "")))


def _only_numbers_differ(one: str, other: str) -> bool:
    """Two years are two things, as in "the 2024 bonus"; two amounts for one thing are a correction."""
    old, new = _numbers(one) - _numbers(other), _numbers(other) - _numbers(one)
    few, more = sorted(({word for word in _content(text) if word.isalpha()} for text in (one, other)), key=len)
    years = any(re.fullmatch(r"(?:19|20)\d\d", number) for number in old | new)
    return bool(old and new and few) and not years and few <= more and len(more - few) <= (len(few) > 1)


def _covered(earlier: Observation, request: Observation) -> bool:
    """Whether a request to forget names the statement."""
    attribute = ATTRIBUTES.get("address" if earlier.topic == "city" and _numbers(earlier.text) else earlier.topic)
    names = [attribute.about, *attribute.aliases[:1]] if attribute else []
    wanted, known = _content(request.about), _content(" ".join([earlier.text, earlier.subject, *names]))
    theirs = earlier.subject != request.subject and not mentions(request.text, [earlier.subject, earlier.relation])
    return not theirs and len(wanted & known) * 3 >= len(wanted) * 2 > 0


def _taste(text: str) -> frozenset[str]:
    """Without words for the whole topic, as in "jazz music", and with "the 1970s" as "70s"."""
    found = _content(re.sub(r"\b(?:19|20)(?=\d0s)", "", text))
    return found - _GENERAL or found


def _of_tastes(earlier: Observation, later: Observation) -> Judgement | None:
    """Tastes add up: only one for the same thing, or one that takes its place in so many words, bears on another."""
    old, new = _taste(earlier.about), _taste(later.about)
    turned, changed = earlier.stance != later.stance, _CHANGE.search(later.text)
    recalls = "used to" in later.text.lower() and len(new - old) == 1  # the earlier taste, named a little more fully
    named = bool(re.fullmatch(r"(?:[Tt]he )?(?:[A-Z][\w.'’-]* ?)+", later.about))
    # Going off coffee covers iced coffee, but going off iced coffee leaves coffee.
    if _content(earlier.about) == _content(later.about) != frozenset() or (
        turned and new and (new == old or (new < old and (changed or named)) or (old < new and recalls))
    ):
        if later.retracts:
            return "repeats" if earlier.retracts else "ends"
        return "replaces" if turned else "repeats"
    given_up = (_taste(phrase) for phrase in _GIVEN_UP.findall(later.text) if changed and earlier.stance == "like")
    if any(len(old & phrase) * 2 > len(old) or (phrase and phrase <= old) for phrase in given_up) and not old & new:
        return "ends" if later.retracts else "replaces"
    if turned:
        return (
            None if old <= _taste(later.text) or new <= _taste(earlier.text) or (changed and old & new) else "unrelated"
        )
    favourites = _FAVOURITE.search(earlier.text) and _FAVOURITE.search(later.text)
    return None if len(old & new) * 2 >= len(old | new) or favourites else "unrelated"


def _reports_done(task: Observation, report: Observation) -> bool:
    """The task's own words in the past tense, and little else: "pay the fine", "Paid the fine"."""
    verb, _, rest = task.about.lower().partition(" ")
    doing, opening = _content(rest), report.text.lower().partition(" ")[0]
    same_verb = opening.startswith(verb[: max(2, len(verb) - 1)])
    return same_verb and bool(doing) and doing <= _content(report.text) and len(_news(task, report)) <= 1


def _plain(earlier: Observation, later: Observation) -> Judgement | None:
    if later.kind == "forget":
        return "ends" if _covered(earlier, later) else "unrelated"
    if (words(earlier.text), earlier.kind, earlier.happens) == (words(later.text), later.kind, later.happens):
        return "repeats"
    if "preference" in (earlier.kind, later.kind) and all(
        o.kind == "preference" or o.retracts for o in (earlier, later)
    ):
        return _of_tastes(earlier, later)
    if (
        earlier.kind == later.kind == "fact"
        and not later.retracts
        and _only_numbers_differ(earlier.text, later.text)
        and not _news(earlier, later)
    ):
        return "replaces"
    if earlier.kind == "task" and earlier.subject != later.subject and len(_shared(earlier, later)) < 2:
        return "unrelated"
    if (
        earlier.kind == later.kind == "task"
        and _content(earlier.about) == _content(later.about)
        and len(_content(later.about)) > 1
        and not _news(earlier, later) - _content("again")
    ):
        return "repeats" if _numbers(earlier.text) == _numbers(later.text) else None
    if earlier.kind == "task" and _happened(later) and _reports_done(earlier, later):
        return "ends"
    if _happened(earlier) and (earlier.happens and later.happens and earlier.happens != later.happens):
        return "unrelated"  # another occasion
    return None if _shared(earlier, later) or topic_of(earlier.topic) == topic_of(later.topic) else "unrelated"


def _happened(o: Observation) -> bool:
    return o.kind == "event" and not o.expires and not _one_value(o)


def _one_value(o: Observation) -> bool:
    return o.topic in ATTRIBUTES and bool(ATTRIBUTES[o.topic].about)


def _same_attribute(earlier: Observation, later: Observation) -> bool:
    return earlier.topic == later.topic and _one_value(later)


def _shared(earlier: Observation, later: Observation) -> frozenset[str]:
    return (_content(earlier.text) & _content(later.text)) - _content(f"{later.subject} {later.relation}")


def _news(earlier: Observation, later: Observation) -> set[str]:
    """The later one's words that the earlier lacks."""
    return set(filter(str.isalpha, _content(later.text) - _content(earlier.text)))


def _bar(earlier: Observation, later: Observation) -> float:
    """How sure the network must be that the earlier one no longer holds. It errs most where they share little."""
    if _same_attribute(earlier, later):
        another = not later.retracts and not _content(earlier.about) & _content(later.text)
        return LENIENT if another and later.topic in _MOVES else SURE
    if earlier.kind == later.kind != "task" and not later.retracts and _only_numbers_differ(earlier.text, later.text):
        return LENIENT
    if _happened(earlier):
        return NEVER  # what happened stays so
    if later.retracts and any(not mentions(earlier.text, [name]) for name in _NAME.findall(later.about)):
        return CERTAIN
    shared = _shared(earlier, later)
    if earlier.kind == "task" or earlier.expires or later.retracts:
        return SURE if len(shared) > 1 or (shared and len(_content(earlier.about)) <= 2) else VERY_SURE
    if earlier.stance and earlier.stance == later.stance and not _FAVOURITE.search(later.text):
        return NEVER
    if not _contrasts(earlier, later):
        return (
            CERTAIN
            if earlier.kind == later.kind == "procedure" or (shared and len(_content(later.text)) <= 4)
            else NEVER
        )
    return SURE if len(shared) > 1 or earlier.kind == later.kind == "procedure" else VERY_SURE if shared else CERTAIN


def _contrasts(earlier: Observation, later: Observation) -> bool:
    """Whether the later one says that something changed, negates, or has another name, number or stance."""
    old, new = ({*_VALUE.findall(_DAY.sub("", o.text))} - {o.subject} for o in (earlier, later))
    negated = {bool(_NEGATION.search(o.text)) for o in (earlier, later)}
    opposed = earlier.stance and later.stance and earlier.stance != later.stance
    return bool(_CHANGE.search(later.text) or (old - new and new - old) or len(negated) == 2 or opposed)


def comparable(earlier: Observation, later: Observation) -> bool:
    if later.kind == "forget":
        return True
    if earlier.sources[0].key == later.sources[0].key or earlier.kind in ("measurement", "work", "forget"):
        return False
    if earlier.kind == "task" or later.kind in ("task", "work", "finding"):
        return earlier.kind == "task" and later.kind not in ("preference", "procedure")
    people = [(o.subject.partition(" ")[0], o.relation) for o in (earlier, later)]
    return people[0][0] == people[1][0] or (
        "user" not in (people[0][0], people[1][0]) and not (people[0][0] and people[1][0])
    )


def judge(network: Network, earlier: Observation, later: Observation) -> Judgement:
    verdict = _verdict(network, earlier, later)
    finished = (earlier.kind == "task" or earlier.expires) and not later.retracts and later.kind != "forget"
    return "completes" if verdict == "ends" and finished else verdict


def _verdict(network: Network, earlier: Observation, later: Observation) -> Judgement:
    if plain := _plain(earlier, later):
        return plain
    _, repeats, replaces, ends = chances(network.run(network.inputs.pair(_shown(earlier), _shown(later)))[0], "verdict")
    if replaces + ends >= _bar(earlier, later):
        succeeds = replaces >= ends or (_same_attribute(earlier, later) and not later.retracts)
        return _checked("replaces" if succeeds else "ends", earlier, later)
    return (
        _checked("repeats", earlier, later)
        if repeats >= (SURE if _shared(earlier, later) else CERTAIN)
        else "unrelated"
    )


def _checked(relation: Judgement, earlier: Observation, later: Observation) -> Judgement:
    """Numbers and dates are compared exactly, which a network does badly."""
    old, new = _numbers(earlier.text), _numbers(later.text)
    if earlier.kind == "task":
        if _numbers(earlier.about) and new and not old & new:
            return "unrelated"  # the 2024 return, and the 2025 one
        ahead = later.kind == "task" or bool(later.expires)
        if relation == "replaces":  # a task keeps its id when its due day moves
            return "repeats" if ahead else "ends"
        mere_remark = relation == "repeats" and not ahead and not _content(earlier.about) <= _content(later.text)
        return "unrelated" if (relation == "ends" and ahead) or mere_remark else relation
    if relation != "repeats":
        return relation
    if (earlier.stance and later.stance and earlier.stance != later.stance) or earlier.retracts != later.retracts:
        return "unrelated"
    if earlier.expires and later.expires:
        return "replaces" if earlier.happens and later.happens and earlier.happens != later.happens else "repeats"
    return "unrelated" if new - old or len(_news(earlier, later)) > 2 else "repeats"  # details that would be lost
