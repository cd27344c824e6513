"""Makes an observation of a tagged claim: whom it is about, its dates and amounts, and wording that stands alone."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date

from nightfold.engines.embedded.inputs import SHORT
from nightfold.engines.embedded.tagging import Tagged
from nightfold.engines.labels import KINDS, timed
from nightfold.language.amounts import find_amounts
from nightfold.language.dates import When, anchored, find_days
from nightfold.language.phrases import words
from nightfold.language.vocabulary import STOP_WORDS
from nightfold.language.voice import Voice, answered, as_sentence, restate
from nightfold.model import USER, Message, Observation, Stance, observation_id
from nightfold.reconcile.digest import sentences
from nightfold.reconcile.fold import FINDINGS

NAME = "embedded"
_STANCES: dict[str, Stance] = {"like": "like", "dislike": "dislike"}
_SELF = re.compile(r"\b(?:i|im|ive|my|me|we|our|us)\b", re.IGNORECASE)
_NICKNAME = re.compile(
    r"""(?:goes by|calls? (?:him|her|them)|aka|known as|nickname is) ["'“]?([A-Z]\w+)"""
    r"""|([A-Z]\w+)["'”]? (?:for short|to (?:us|me|friends)\b)"""
)
# It leans on a word that points at something else, and holds no name or number that would say what.
_DANGLING = re.compile(
    r"""(?i:they|their|here['’]s|(?:it|that|this|which)(?:['’]s|[ ](?:is|was|\w+ed|just|really|all))
    |(?:i|we)(?:['’]ve)?[ ](?:\w+ly[ ]|just[ ])?(?!find|found|make|like|love|hate|prefer|want)\w+[ ](?:it
        |them|this(?![ ]\w))
    )\b(?!.*(?:\d|[ ][A-Z]\w))""",
    re.VERBOSE,
)
_TRAILING = re.compile(r"(?:,? (?:when|after|before|while|and|but|so|because|which|a|the|lately(?<=but lately)))+$")
_BARE_WEEKDAY = re.compile(r"(?:\w+ )?(?<!last )(?<!next )(?<!this )(?:mon|tue|wed|thu|fri|sat|sun)\w*", re.IGNORECASE)
_HABIT = re.compile(r"\b(?:usually|every|daily|weekly|(?:mon|tues|wednes|thurs|fri|satur|sun)days)\b", re.IGNORECASE)
_SUBORDINATE = re.compile(r"(?:which|who|especially|speaking of)\b", re.IGNORECASE)
_PIECE = re.compile(r"(?:\b(?:of|with|seeing) my |, a \w)$", re.IGNORECASE)  # ends three characters into the claim
_ON_THE_SPOT = re.compile(
    r"\b(?:your?|pic|picture|photo|here|(?:this|that|another|on) one|this (?:series|book|place))\b", re.IGNORECASE
)
_MUSING = re.compile(r", (?:so|which|and (?:it|I['’]m|that))\b|; ")
_COOLED = re.compile(
    r"\bused to\b.*\b(?:into|off|on from|away from|out of|fan|feeling|listen|shifted|changed)\b", re.IGNORECASE
)
_AVERSE = re.compile(
    r"dislike|hate|can['’]?t (?:stand|bear)|n['’]?t (?:really )?like|sick|annoy|bor(?:e|ing)|\bf(?:i|ou)nd\b|\btoo\b",
    re.IGNORECASE,
)
_AHEAD = ("plan", "state", "task", "doing", "delegate", "promise", "decision")
_PADDING = re.compile(
    r"\b(?:actually|honestly|definitely|literally|also)\b,? |, (?:actually|honestly)(?=,|$)|(?<=^I )"
    r"(?:have to (?:say|admit),? I )",
    re.IGNORECASE,
)
_ERASING = re.compile(
    r"forg[eo]t|erase|delet|remov|wipe|scrub|purge|memor|remember|record|stor(?:e|ing)|sav(?:e|ing)|keep|unlearn",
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
    if _DANGLING.match(text) and (own_part := re.search(r"\b(?:so|and|but) (I .+)", text)):
        text = own_part[1]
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


def _days(said: str, label: str, today: date) -> list[When]:
    if label in ("rule", "keep"):
        return []
    days = find_days(said, today, future=label in _AHEAD)
    if label in ("fact", "like", "dislike"):  # "on Friday" may mean every Friday, and "June 5" every year
        return [when for when in days if when.relative and not _BARE_WEEKDAY.fullmatch(said[slice(*when.span)])]
    return days


def _subject(claim: Tagged, message: Message, speaker: str) -> tuple[str, str]:
    """Whom the claim is about, and what they are to the user."""
    name, relation = claim.person, claim.relation
    if re.match(r"(?:my|our) ", name, re.IGNORECASE):
        name, relation = "", name.partition(" ")[2].lower()
    name = name.title() if name.islower() and not claim.org else name
    own = not (name or relation) or name.lower() == message.speaker.lower() != ""
    if message.role == "contact":
        return (
            (message.speaker, "" if message.speaker else "contact")
            if own
            else (name, relation and f"{speaker}'s {relation}")
        )
    return (USER, "") if own or message.role == "assistant" else (name, relation)


def _worded(said: str, label: str, speaker: str) -> str:
    said = re.sub(r"^[Jj]ust (?=on \d|in )", "", said)
    said = re.sub(r"^(I|We)(?:['’]ve| have)? just (?=\w+(?:ed|t)\b)", r"\1 ", _PADDING.sub("", said))
    if label in ("task", "delegate"):
        said = _TO_DO.sub("", said) or said
    return restate(_TRAILING.sub("", said) or said, Voice(speaker, instruction=label in ("rule", "keep", "delegate")))


def _stands_alone(claim: Tagged, said: str, message: Message, previous: Message | None) -> bool:
    """Not a piece of a longer phrase, and not about a picture or the listener."""
    if len(said.split()) < 2 or STOP_WORDS.issuperset(words(claim.about)):
        return False
    if claim.label not in ("fact", "like", "dislike", "event", "state", "plan", "decision") or claim.answer:
        return True
    among_people = "contact" in (message.role, previous and previous.role)
    piece = _SUBORDINATE.match(claim.quote) or _PIECE.search(message.text[max(0, claim.start - 12) : claim.start + 3])
    return not (piece or (among_people and _ON_THE_SPOT.search(said)))


def _observation(claim: Tagged, message: Message, previous: Message | None, nth: int) -> Observation | None:
    if claim.label == "forget" and not _ERASING.search(claim.quote):
        return None  # hiding memories takes a word that asks for it
    if (said := _resolved(claim, previous)) is None or not _stands_alone(claim, said, message, previous):
        return None
    speaker = {"user": "the user", "assistant": "the assistant"}.get(message.role, message.speaker or "a contact")
    subject, relation = _subject(claim, message, speaker)
    if previous and previous.role == "user" != message.role and subject == previous.speaker:
        return None  # only the user speaks for the user
    if claim.label == "dislike" and _COOLED.search(said) and not _AVERSE.search(said):
        claim = replace(claim, label="over")  # losing interest ends a liking, and is no dislike
    days = _days(said, claim.label, message.day)
    habit = claim.label in ("plan", "state", "event") and not days and _HABIT.search(said)
    when = max(days, key=lambda found: found.first, default=None) if claim.label in _AHEAD else next(iter(days), None)
    label, happens, expires = timed("fact" if habit else claim.label, when, message.day, said, claim.topic)
    amount = next(iter(find_amounts(said)), None) if label == "measure" else None
    label = "event" if label == "measure" and not amount else label
    if (
        amount
        and (musing := _MUSING.search(said, amount.span[1]))
        and all(when.span[1] <= musing.start() for when in days)
    ):
        said = said[: musing.start()]
    text = _worded(anchored(said, days), label, speaker)
    if message.role == "contact" and not claim.person and speaker.lower() not in text.lower():
        if label in ("fact", "like", "dislike", "decision") or len(message.text.split()) > SHORT:
            return None  # a remark of theirs, and nothing about them
        text = as_sentence(f"{speaker}: {text}")
    nicknames = map("".join, _NICKNAME.findall(claim.quote)) if claim.person and not claim.org else ()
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
        subject=subject,
        relation=relation,
        nicknames=tuple(name for name in nicknames if name != subject),
        org=claim.org and subject != USER,
        stance=_STANCES.get(label),
        retracts=label == "over",
        happens=happens,
        expires=expires,
        value=amount.value if amount else None,
        unit=amount.unit if amount else None,
        owner=owner if KINDS[label] == "task" else None,
        started=label == "doing",
    )
