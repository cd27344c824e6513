"""Makes observations of a model's claims about a conversation, and turns down those that it does not bear out."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import cast, get_args

from nightfold.engines.labels import KINDS, timed
from nightfold.engines.openai.guards import is_well_formed, names_and_numbers, readings, stems, terms
from nightfold.engines.openai.quotes import quote_for
from nightfold.engines.openai.transcript import Talk
from nightfold.language.amounts import unit_named
from nightfold.language.dates import When, anchored, days_named, find_days, may_recur
from nightfold.language.phrases import words
from nightfold.language.stems import content_stems
from nightfold.language.tense import is_weekly
from nightfold.language.vocabulary import ATTRIBUTES, STOP_WORDS, TOPICS
from nightfold.model import USER, Coverage, Message, Observation, Source, Stance, observation_id
from nightfold.reconcile.fold import FINDINGS
from nightfold.reconcile.people import as_relation, canonical, is_relation, words_for

_STANCES: dict[str, Stance] = {"like": "like", "dislike": "dislike"}
_TIMELESS = ("rule", "keep", "like", "dislike", "forget")
_ALIAS = re.compile(r"[^\W\d_]{1,24}(?:[ '-][^\W\d_]{1,24}){0,2}")
LONGEST_QUOTED = 230  # characters of a quote that stands as a fact
LONGEST_DATED = 2000  # characters of a message in which days are looked for
_FROM_TODAY = re.compile(r"\b(?:ago|last|next|this|yesterday|to(?:day|night|morrow))\b", re.IGNORECASE)
_AMOUNT = re.compile(r"(\d+(?:[.,]\d+)*) ?(.{0,24})")


@dataclass(frozen=True)
class Claim:
    """A line of the model's answer."""

    line: int
    kind: str
    topic: str
    text: str
    about: str
    options: dict[str, str]

    @classmethod
    def parse(cls, fields: Sequence[str]) -> "Claim | None":
        if len(fields) < 3 or not (number := re.fullmatch(r"#?(\d{1,6})", fields[0])):
            return None
        kind, topic, text, *rest = [fields[1], "", *fields[2:]] if len(fields) == 3 else fields[1:]
        about = found[1] if (found := re.search(r"\{([^{}]+)\}", text)) else ""
        options = {key.strip(): value.strip() for key, _, value in (option.partition("=") for option in rest)}
        return cls(int(number[1]), kind, topic, re.sub("[{}]", "", text), " ".join(about.split()[:8]), options)

    def option(self, name: str) -> str:
        return self.options.get(name, "")

    @property
    def who(self) -> str:
        return self.option("who") or self.option("org")


class Quotable:
    """The messages of one request. A claim may take a name or a day from any talk up to its own."""

    def __init__(self, engine: str) -> None:
        self._engine, self._first = engine, 1
        self._shown: list[Message] = []
        self._messages: list[Message] = []
        self._terms: dict[str, set[str | float]] = {}
        self._given = terms("user assistant")
        self._quotes: Counter[tuple[str, str]] = Counter()

    def turn_to(self, talk: Talk) -> range:
        """The next talk of the request. Returns the numbers of its lines."""
        self._first, self._shown = self._first + len(self._shown), [line.message for line in talk.shown]
        for message in (line.message for line in [*talk.earlier, *talk.shown]):
            self._messages.append(message)
            self._terms.setdefault(message.key, set()).update(terms(f"{message.text} {message.speaker}"))
            self._given |= terms(message.speaker)  # in a chat everybody's name is known, whoever says it
        return range(self._first, self._first + len(self._shown))

    def observations(self, claims: Sequence[Claim]) -> list[Observation]:
        made = [self._observation(claim) for claim in claims if claim.kind != "summary"]
        if summary := next((claim.text for claim in claims if claim.kind == "summary"), ""):
            made.append(self._summary(summary, [source for o in made if o for source in o.sources]))
        return [o for o in made if o]

    def _sources(self, message: Message, needed: Iterable[set[str | float]], wording: str) -> list[Source] | None:
        """The message, then the nearest with the rest of what is `needed` and of `wording`. None if a need is unmet."""
        at = self._messages.index(message, len(self._messages) - len(self._shown))
        nearest, cited = [*self._messages[at::-1], *self._messages[at + 1 :]], {message.key: message.source}
        nearest.sort(key=lambda other: other.conversation != message.conversation)
        telling = " ".join(word for word in words(wording) if word not in STOP_WORDS)
        for need, vital in [*((need, True) for need in needed), *((need, False) for need in stems(telling))]:
            if need & self._given:
                continue
            holders = (m for m in nearest if need & self._terms[m.key])
            if holder := next((m for m in holders if vital or m.conversation == message.conversation), None):
                cited.setdefault(holder.key, holder.source)
            elif vital:
                return None
        return list(cited.values())

    def _summary(self, text: str, claimed: Sequence[Source]) -> Observation | None:
        """It cites whatever it may have drawn on, so that forgetting any of that takes it away too."""
        first = self._shown[0]
        if not is_well_formed(text) or not (sources := self._sources(first, names_and_numbers(text), text)):
            return None
        quote, cited = first.text.split()[0][:20], tuple(dict.fromkeys([*sources, *claimed]))
        return Observation(observation_id(first, quote, -1), first.time, cited, quote, self._engine, "summary", text)

    def _observation(self, claim: Claim) -> Observation | None:
        label, text, about = claim.kind, claim.text, claim.about
        if (
            label not in KINDS
            or not is_well_formed(text)
            or not is_well_formed(" ".join(["options", *claim.options.values()]))
        ):
            return None
        message, said = self._shown[claim.line - self._first], claim.option("amount")
        if not (quote := quote_for(f"{text} {claim.option('when')}", message.text)):
            return None
        subject, relation, nicknames = self._subject(claim, message)
        needed = stems(" ".join([subject, *nicknames]))
        value = unit = None
        if label == "measure" and (amount := _AMOUNT.search(said)) and readings(amount[1]):
            value = _value(amount[1])
            unit = unit_named(amount[2].strip() or said[: amount.start()].strip()[:24], quote) or None
            if re.search(r"\d", quote + text) or value in self._terms[message.key]:
                needed.append({value})
            else:
                value = unit = None  # in words that code cannot check
        if not (
            sources := self._sources(message, [*needed, *names_and_numbers(text), *names_and_numbers(about)], about)
        ):
            # The wording has a name or number of the model's own. What was said is still worth keeping.
            if not (_mostly_said(text, quote) and (sources := self._sources(message, needed, ""))):
                return None
            text, about = f"“{' '.join(quote.split())}”", about if about.lower() in quote.lower() else ""
        label = "plan" if label == "booked" else "event" if label == "measure" and value is None else label
        cited = "\n".join(m.text[:LONGEST_DATED] for m in self._messages if m.source in sources)
        label, text, happens, expires = _dated(replace(claim, kind=label, text=text), quote, cited, message.day)
        topic = claim.topic if claim.topic in TOPICS.keys() - {FINDINGS} or claim.topic in ATTRIBUTES else "general"
        if topic in ATTRIBUTES and label not in ("fact", "over", "forget"):
            topic = ATTRIBUTES[topic].topic
        owner = "assistant" if label in ("delegate", "promise") else subject or relation
        covers = claim.option("covers")
        self._quotes[message.key, quote] += 1
        return Observation(
            id=observation_id(message, quote, self._quotes[message.key, quote] - 1),
            time=message.time,
            sources=tuple(sources),
            quote=quote,
            engine=self._engine,
            kind=KINDS[label],
            text=_with_subject(text, subject, relation, nicknames),
            about=about or " ".join(text.split()[:8]),
            topic=FINDINGS if label == "keep" else topic,
            subject=subject,
            relation=relation,
            nicknames=nicknames,
            org="org" in claim.options and subject != USER,
            stance=_STANCES.get(label),
            retracts=label == "over",
            happens=happens,
            expires=expires,
            value=value,
            unit=unit,
            owner=owner if KINDS[label] == "task" else None,
            started=label == "doing",
            aliases=tuple(_ALIAS.findall(claim.option("tags").lower())[:3]),
            author="pasted" if "pasted" in claim.options else "user",
            covers=cast(Coverage, covers) if label == "forget" and covers in get_args(Coverage) else "facts",
        )

    def _subject(self, claim: Claim, message: Message) -> tuple[str, str, tuple[str, ...]]:
        """Whom it is about, what they are to the user, and their other names."""
        name, *nicknames = (" ".join(part.split()).lstrip("@") for part in claim.who.split("/"))
        name = "" if name.lower() in ("i", "me") else name
        relation, speaker = as_relation(claim.option("rel")), message.speaker
        if is_relation(name) and canonical(relation or name) == canonical(name):  # "Mum" is nobody's name
            name, relation = "", as_relation(name)
        own = {USER, "u", *(m.speaker.lower() for m in self._messages if m.role == "user" and m.speaker)}
        if message.role == "assistant" or name.lower() in own or KINDS[claim.kind] == "procedure":
            return USER, "", ()
        if message.role == "contact" and (name.lower() == speaker.lower() != "" or not (name or relation)):
            return speaker, "" if speaker else "contact", ()
        if message.role == "contact" and relation:
            relation = f"{speaker or 'a contact'}'s {relation}"
        return name or ("" if relation else USER), relation, tuple(filter(None, nicknames))


def _with_subject(text: str, subject: str, relation: str, nicknames: Sequence[str]) -> str:
    """A statement that names nobody is read as the user's, so one about somebody else must say whom."""
    if subject == USER:
        return text
    called = [subject, *nicknames] if subject else words_for(relation)
    if not content_stems(text).isdisjoint(content_stems(" ".join(called))) or any(name in text for name in called):
        return text
    return f"{subject or relation[0].upper() + relation[1:]}: {text}"


def _mostly_said(text: str, quote: str) -> bool:
    stems_of_text = content_stems(text)
    return len(quote) <= LONGEST_QUOTED and 2 * len(stems_of_text & content_stems(quote)) >= len(stems_of_text)


def _value(number: str) -> float:
    """Models write a decimal point, unless they copy a decimal comma."""
    return max(readings(number)) if "," in number else min(readings(number))


def _when(phrase: str, quote: str, cited: str, day: date, future: bool) -> When | None:
    """The model only points at cited words, or translates them: a day that it worked out is not used."""
    vouched = terms(cited)
    honest = phrase and all(need & vouched for need in names_and_numbers(phrase.lower()))
    given = days_named(phrase, quote, day, future=future) if honest else []
    written = {when.first for when in find_days(cited, day, future=future)}
    if not future:
        written.add(day)  # a report that names no day is of the day it was made
    if phrase and written.isdisjoint(when.first for when in given):
        given = days_named(quote, quote, day, future=future) or given
    if not (given and future):
        return next(iter(given), None)
    # A trip happens on its first day, and lasts until its last.
    return replace(max(given, key=lambda when: when.first), first=min(when.first for when in given))


def _dated(claim: Claim, quote: str, cited: str, day: date) -> tuple[str, str, date | None, date | None]:
    """The label and the text as the calendar has them, the day it happens, and the day it expires."""
    label, text, phrase, topic = claim.kind, claim.text, claim.option("when"), claim.topic
    if label in _TIMELESS:
        return label, text, None, timed(label, None, day, quote, topic)[2]
    task, said = KINDS[label] == "task", f"{quote}. {text}"
    future = task or label in ("plan", "state", "decision")
    if not phrase and KINDS[label] in ("task", "event") and find_days(text, day, future=future):
        phrase = text
    when = _when(phrase[:100], quote, cited, day, future)
    if when and label == "fact" and not when.relative:  # a birthday does not happen once
        when = None
    if named := find_days(text, day, future=future or bool(when and when.first > day)):
        # Other words that look like a day may be a habit or a length of time: "before Monday", "two in five years".
        meant = [n for n in named if (when and when.first <= n.first <= when.last) or _FROM_TODAY.search(text, *n.span)]
        if label == "fact" or is_weekly(text):
            meant = [n for n in meant if not (n.relative and may_recur(text, n))]
        spelt_out = {n.first for n in named if not n.relative}
        text = anchored(text, [n for n in meant if n.first not in spelt_out])
    elif when and not task and label != "state":
        span = {"day": f"{when.first}", "month": f"{when.first:%Y-%m}", "year": f"{when.first:%Y}"}
        sentence = text.rstrip(".。")
        text = f"{sentence} ({span.get(when.grain, f'{when.first} – {when.last}')}){text[len(sentence) :]}"
    label, happens, expires = timed(label, when, day, said, topic)
    return label, text, happens, expires
