"""Makes an observation of a tagged claim: whom it is about, its dates and amounts, and wording that stands alone."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date, timedelta

from nightfold.amounts import find_amounts
from nightfold.dates import anchored, find_days
from nightfold.digest import sentences
from nightfold.engines.embedded.tagging import Tagged
from nightfold.fold import FINDINGS
from nightfold.model import USER, Aside, Kind, Message, Observation, Stance, observation_id
from nightfold.voice import Voice, answered, as_sentence, restate

NAME = "embedded"
# How long something passing is held when no day is named.
UNDATED = {"plan": timedelta(120), "state": timedelta(14)}
KINDS: dict[str, Kind | Aside] = {
    **dict.fromkeys(["fact", "over", "state"], "fact"),
    **dict.fromkeys(["like", "dislike"], "preference"),
    **dict.fromkeys(["rule", "keep"], "procedure"),
    **dict.fromkeys(["event", "plan"], "event"),
    **dict.fromkeys(["task", "doing", "delegate", "promise"], "task"),
    "decision": "decision",
    "measure": "measurement",
    "forget": "forget",
    "did": "work",
    "found": "finding",
}
_STANCES: dict[str, Stance] = {"like": "like", "dislike": "dislike"}
_SELF = re.compile(r"\b(?:i|im|ive|my|me|we|our|us)\b", re.IGNORECASE)
_NICKNAME = re.compile(
    r"""(?:goes by|calls? (?:him|her|them)|aka|known as|nickname is|\()\s*["'“]?([A-Z]\w+)(?![\w ]*\w\))"""
)
# It opens with a word that points at something else, and holds no name or number that would say what.
_DANGLING = re.compile(
    r"(?i:they|their|(?:it|that|this|which)(?:['’]s| is| was| \w+ed| just| really| all))\b(?!.*(?:\d| [A-Z]\w))"
)
_PADDING = re.compile(
    r"\b(?:actually|honestly|definitely|literally|also)\b,? |, (?:actually|honestly)(?=,|$)|(?<=^I )(?:have to (?:say|admit),? I )",
    re.IGNORECASE,
)
_TO_DO = re.compile(
    r"^(?:please |pls |(?:can|could|would) you (?:please )?)*(?:(?:remind me|don'?t (?:let me )?forget) to )?",
    re.IGNORECASE,
)


def observations(claims: Iterable[Tagged], message: Message, previous: Message | None) -> Iterator[Observation]:
    before: Tagged | None = None
    seen: list[str] = []
    for tagged in claims:
        claim = _continued(tagged, before, message)
        if observation := _observation(claim, message, previous, seen.count(claim.quote)):
            seen.append(claim.quote)
            yield observation
        before = claim


def _continued(claim: Tagged, before: Tagged | None, message: Message) -> Tagged:
    """In "Ana lives in Porto and works at Acme", the second claim is about Ana too; so is "She works at Acme"."""
    if not before or before.quote == claim.quote or not (before.person or before.relation):
        return claim
    between = message.text[before.start + len(before.quote) : claim.start]
    elided = not (claim.person or claim.relation or claim.person_pronoun or _SELF.search(claim.quote))
    elided &= bool(
        re.fullmatch(r",? ?(?:and|but|who|&)? ", between)
        and re.match(r"(?:\w+ly |also |now |just )?[a-z]+(?:s|ed|n't)\b", claim.quote)
    )
    if elided or (
        claim.person_pronoun
        and claim.person.lower().removeprefix("my ") in ("", before.person.lower(), before.relation)
    ):
        return replace(
            claim,
            person=before.person,
            relation=before.relation,
            org=before.org,
            person_pronoun=claim.person_pronoun or "^",
        )
    return claim


def _resolved(claim: Tagged, previous: Message | None) -> str | None:
    """The claim in the speaker's own voice, with what it leans on written in. None when that cannot be found."""
    text, who = claim.wording or claim.quote, claim.person or (claim.relation and f"my {claim.relation}")
    if claim.unresolved:
        return None
    if claim.answer and previous and previous.text.rstrip().endswith("?"):
        question = sentences(previous.text)[-1]
        whole = answered(question, None if claim.yes is not None else text, yes=claim.yes is not False)
        if whole or claim.yes is None:
            return whole or f"Asked “{question}”, I said “{text}”"
    if claim.yes is not None or (_DANGLING.match(text) and not (claim.pronoun or claim.person_pronoun)):
        return None
    if claim.person_pronoun == "^":
        text = f"{who} {text}"
    elif claim.person_pronoun:
        owns = r"his|their|its|her(?= (?!to|for|and|at|in|on|a|the|so|about)\b\w)"
        text = re.sub(
            rf"\b(?=(?P<owns>{owns})\b)?{claim.person_pronoun}\b",
            lambda f: who + "'s" * bool(f["owns"] or f[0].lower().endswith("hes")),
            text,
            count=1,
        )
    if claim.pronoun:
        text = re.sub(rf"\b{re.escape(claim.pronoun)}\b", lambda _: claim.about, text, count=1)
    return text


def _observation(claim: Tagged, message: Message, previous: Message | None, nth: int) -> Observation | None:
    label, own = claim.label, not (claim.person or claim.relation or claim.person_pronoun)
    if (said := _resolved(claim, previous)) is None:
        return None
    future = label in ("plan", "state", "task", "doing", "delegate", "promise", "decision", "rule")
    days = find_days(said, message.day, future=future) if label not in ("rule", "keep", "like", "dislike") else []
    if label == "fact":  # a lasting fact is dated only by words that are sure to mean one day
        days = [
            when
            for when in days
            if when.relative
            and not re.search(r"day$", said[slice(*when.span)].replace("today", "").replace("yesterday", ""), re.I)
        ]
    when = (max(days, key=lambda found: found.first) if future else days[0]) if days else None
    if when and label in ("event", "plan") and not when.first <= message.day <= when.last:
        label = "plan" if when.first > message.day else "event"
    happens = (
        when.first if when and label not in ("over", "state") and (when.grain != "year" or label == "plan") else None
    )
    if when and label in ("task", "doing", "delegate", "promise"):
        happens = when.last if when.last >= message.day and (label != "doing" or when.first > message.day) else None
    expires: date | None = None
    if label in UNDATED:
        expires = (
            when.last
            if when and when.last >= message.day + timedelta(label == "state")
            else message.day + UNDATED[label]
        ) + timedelta(1)
    value = unit = None
    if label == "measure":
        amounts = [amount for amount in find_amounts(said) if amount.unit] or find_amounts(said)
        if not amounts:
            label = "event"
        else:
            amount = amounts[0]
            value, unit, happens = amount.value, amount.unit, happens or message.day

    subject, relation, speaker = claim.person if not own else USER, claim.relation, "the user"
    if re.match(r"(?:my|our) ", subject, re.IGNORECASE):
        subject, relation = "", subject.partition(" ")[2].lower()
    if message.role == "contact":
        speaker = message.speaker or "a contact"
        subject, relation = (
            (message.speaker, "" if message.speaker else "contact")
            if own
            else (subject, relation and f"{speaker}'s {relation}")
        )
    elif message.role == "assistant":
        subject, relation, speaker = USER, "", "the assistant"
    elif subject.lower() == message.speaker.lower() != "":
        subject, relation = USER, ""
    said = _PADDING.sub("", anchored(said, days))
    said = re.sub(r"^(I|We)(?:['’]ve| have)? just (?=\w+(?:ed|t)\b)", r"\1 ", said)
    if label in ("task", "delegate") and (plain := _TO_DO.sub("", said)):
        said = plain
    text = restate(said, Voice(speaker, instruction=label in ("rule", "keep", "delegate")))
    if message.role == "contact" and speaker.lower() not in text.lower() and not claim.person:
        text = as_sentence(f"{speaker}: {text}")
    owner = "assistant" if label in ("delegate", "promise") else subject or relation
    return Observation(
        id=observation_id(message, claim.quote, nth),
        time=message.time,
        sources=(message.source, *([previous.source] if previous and claim.leans_back else [])),
        quote=claim.quote,
        engine=NAME,
        kind=KINDS[label],
        text=text,
        about=claim.about,
        topic=FINDINGS if label == "keep" else claim.topic,
        subject=subject.title() if subject != USER and subject.islower() and not claim.org else subject,
        relation=relation,
        nicknames=tuple(name for name in _NICKNAME.findall(claim.quote) if name != subject)
        if claim.person and not claim.org
        else (),
        org=claim.org and subject != USER,
        stance=_STANCES.get(label),
        retracts=label == "over",
        happens=happens,
        expires=expires,
        value=value,
        unit=unit,
        owner=owner if KINDS[label] == "task" else None,
        started=label == "doing",
    )
