"""Reads claims out of the network's word-by-word answers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from nightfold.engines.embedded.inputs import ASSISTANT_LABELS, HEADS
from nightfold.engines.embedded.network import Network
from nightfold.engines.embedded.spans import Marked, Range, claims_in
from nightfold.language.vocabulary import RELATIONS, topic_of
from nightfold.reconcile.people import canonical

REFERRED, SURE_ATTRIBUTE = 0.12, 0.5
LONGEST_ABOUT = 8
_LABELS, _TOPICS = HEADS["label"], HEADS["topic"]
_BY_ASSISTANT = np.isin(_LABELS, ASSISTANT_LABELS)
_PRONOUN = re.compile(
    r"it|its|that|this|them|those|these|they|their|he|she|hes|shes|him|her|his|there|one", re.IGNORECASE
)
_BARE_ANSWER = re.compile(
    r"(?:(?P<yes>y(?:es|eah?|ep|up|a)|sure|ok(?:ay)?|correct|right|exactly|definitely|absolutely|indeed"
    r"|please)|n(?:o|ope|ah))(?:$|,| please| do)",
    re.IGNORECASE,
)
_AND = re.compile(r",? (?:and|or|&) |, ")
_TASTES = ("like", "dislike", "over")
_LEAD_IN = re.compile(
    r"(?:(?:since|because|as(?= (?:i|my|we)\b)|given that|(?:not yet|yes|yeah|no)(?=,)|omg|ugh|honestly|actually"
    r"|anyway|well|oh|tbh|fyi|for the record|by the way|speaking of [^,]+,"
    r"|(?:please )?(?:remember|note)(?: that|(?= (?:i|my|we|our)\b))|that(?= (?:i|my|we|our)\b)|(?:now"
    r"|lately|recently),?(?= (?:i|we)\b))[,:]? +)*",
    re.IGNORECASE,
)
_NAME_BEFORE = re.compile(r"(?:\b(?!(?:My|Our|The|And|But|So|Also|Now|Then|Today|Yesterday)\b)[A-Z][a-z]+ )?$")
_OWNED = re.compile(r"(?:\b(?:my|our|a|the)|['’]s) (?:\S+ ){0,2}$|^$", re.IGNORECASE)
# These words say outright that an instruction is to last.
_STANDING_ORDER = re.compile(
    r"(?:from now on|going forward|in (?:the )?future),? (?!(?:I|we|you|act|pretend|the|an?|it|there)\b)"
    r"([^?\n]{8,300})",
    re.IGNORECASE,
)
_LATELY = re.compile(r"\b(?:now|lately|these days|recently|started)\b", re.IGNORECASE)
_OUTDONE = re.compile(
    r"""\b(?:more[ ](?:[\w'-]+[ ]){0,5}?than | prefer\w*[ ](?:[\w'"-]+[ ]){1,5}?(?:to|over) | replaced)[ ]
    (?!(?:I|we|it|ever|before|any\w*|every\w*|just|usual|once|a|an|my|\d+)\b)
    (?P<thing>[\w'’-]+(?:[ ][\w'’-]+){0,3}?)(?=[,;.!]|$|[ ](?:now|lately|these|for|as|ever|I|did|at)\b)""",
    re.VERBOSE,
)
_NAME_AFTER = re.compile(r"(?: [A-Z][a-z]+\b)*")


@dataclass(frozen=True)
class Tagged:
    start: int
    quote: str
    label: str
    topic: str
    about: str
    wording: str = ""  # when it is not all of the quote
    pronoun: str = ""  # the word in the quote that stands for `about`
    person: str = ""
    person_pronoun: str = ""
    relation: str = ""
    org: bool = False
    answer: bool = False
    yes: bool | None = None  # for an answer that is only a yes or a no
    leans_back: bool = False  # something in it was resolved from the message before

    @property
    def unresolved(self) -> bool:
        return not self.about or bool(self.person_pronoun and not (self.person or self.relation))


def tag(network: Network, earlier: str, text: str, *, assistant: bool = False) -> Iterator[Tagged]:
    claims = list(_tag(network, earlier, text, assistant))
    yield from claims
    if liked := next((claim for claim in claims if claim.label == "like"), None):
        yield from _outdone(text, liked, " ".join(claim.about for claim in claims if claim.label != "like"))


def _outdone(text: str, liked: Tagged, known: str) -> Iterator[Tagged]:
    """ "Lately I'm into ska, much more than punk" also says that punk has lost its place."""
    for found in _OUTDONE.finditer(text, liked.start) if _LATELY.search(text) else ():
        thing = found["thing"]
        if thing not in known and thing not in liked.about and not (liked.person or liked.relation):
            yield Tagged(found.start(), found[0], "over", liked.topic, _short(thing), f"I no longer prefer {thing}")


def _tag(network: Network, earlier: str, text: str, assistant: bool) -> Iterator[Tagged]:
    shown = network.inputs.message(earlier, text, assistant)
    if not shown.words[1]:
        return
    odds = network.run(shown)
    marked = Marked(text, shown.words[1], odds)
    found = list(claims_in(marked))
    if not (found or assistant) and (order := _STANDING_ORDER.fullmatch(text)):
        yield Tagged(0, text.rstrip(" .!"), "rule", "general", _short(order[1]))
    for claim in found:
        read = partial(_read, marked, Marked(earlier, shown.words[0], odds), claim, assistant)
        things, surest = marked.things(claim), marked.best(1 - marked.chance("about")[:, 0], claim, 0)
        assert surest
        first = read(surest[1])
        if first.label not in _TASTES or first.answer or len(things) < 2:
            yield first
        elif all(_AND.fullmatch(marked.between(*pair)) for pair in pairwise(things)):
            # "I love jazz and techno" is two tastes, and either can change without the other.
            head, tail = (
                text[first.start : marked.span(things[0])[0]],
                text[marked.span(things[-1])[1] : marked.span(claim)[1]],
            )
            yield from (
                replace(read(thing), label=first.label, wording=head + marked.said(thing) + tail) for thing in things
            )
        elif marked.compares(*things[-2:]):
            yield read(things[-2])
            if marked.label(things[-1]) == "over":
                yield replace(read(things[-1]), label="over", wording=f"I no longer prefer {marked.said(things[-1])}")
        else:
            yield first


def _name(marked: Marked, run: Range) -> str:
    """With the rest of the name, if only part was marked."""
    start, end = marked.span(run)
    before, after = _NAME_BEFORE.search(marked.text[:start]), _NAME_AFTER.match(marked.text, end)
    name = marked.text[start:end]
    if before and after and name[0].isupper() and not _PRONOUN.fullmatch(name):
        name = before[0] + name + after[0]
    return re.sub(r"['’](?:s|ll|d|ve|re)$", "", name)


def _read(marked: Marked, context: Marked, claim: Range, assistant: bool, thing: Range) -> Tagged:
    def decided(head: str) -> np.ndarray:
        chance = marked.chance(head)
        mean: np.ndarray = (chance[slice(*thing)].mean(axis=0) + chance[slice(*claim)].mean(axis=0)) / 2
        return mean

    def referent(column: int, before: int) -> tuple[str, bool]:
        places = ((marked, (0, before)), (context, (0, len(context.words))))
        found = [
            (best, at) for at, within in places if (best := at.best(at.chance("referent")[:, column], within, REFERRED))
        ]
        best, at = max(found, key=lambda option: option[0][0], default=(None, marked))
        return (re.sub(r"['’]s$", "", at.said(at.trimmed(best[1]))), at is context) if best else ("", False)

    who = marked.chance("who")
    person, org, related = (marked.best(who[:, column], claim, 0.5) for column in (1, 2, 3))
    name = _name(marked, named[1]) if (named := person or org) else ""
    relation = re.sub(r"['’]s$", "", marked.said(related[1])).lower() if related else ""
    if related and not (
        (name and not _PRONOUN.fullmatch(name))
        or canonical(relation) in RELATIONS
        or _OWNED.search(marked.text[: marked.span(related[1])[0]])
    ):
        relation = ""  # nobody's relation, only a word like one
    about, quote = marked.said(marked.trimmed(thing)), marked.said(claim)
    lead_in = len(found[0]) if (found := _LEAD_IN.match(quote)) and found[0] != quote else 0
    answer, bare = bool(decided("answer").argmax()), _BARE_ANSWER.match(about) if len(quote.split()) <= 4 else None
    pronoun, person_pronoun, back, also_back = "", "", False, False
    if (
        bare
        or _PRONOUN.fullmatch(word := re.sub(r"['’]s$", "", about))
        or (word := about.split()[0]).lower() in ("it", "them")
    ):
        pronoun, (about, back) = about if bare else word, referent(1, thing[0])
    elif re.match(r"(?:his|her|their) ", about, re.IGNORECASE) and not (name or relation):
        owner, back = referent(1, thing[0])
        pronoun, about = about, owner and f"{owner}'s {about.partition(' ')[2]}"
    if (
        not (named or relation)
        and (opening := re.match(r"s?he\b|his\b|her\b", quote[lead_in:], re.IGNORECASE))
        and not pronoun
    ):
        name = opening[0]
    if _PRONOUN.fullmatch(name):
        person_pronoun, (name, also_back) = name, referent(2, named[1][0] if named else claim[0])
        if described := re.fullmatch(r"(?:(?:[Mm]y|[Oo]ur|a|the) )?([a-z][a-z' -]*[a-z])(?: ([A-Z].*))?", name):
            name, relation = (
                (described[2] or "", described[1])
                if described[0] != described[1] or described[2] or canonical(name) in RELATIONS
                else (name, relation)
            )
    labels, topics = decided("label") * (assistant == _BY_ASSISTANT), decided("topic")
    topic = _TOPICS[int(topics.argmax())]
    return Tagged(
        start=marked.span(claim)[0] + lead_in,
        quote=quote[lead_in:],
        label=_LABELS[int(labels.argmax())],
        topic=topic if topics.max() >= SURE_ATTRIBUTE else topic_of(topic),
        about=_short(about),
        pronoun=pronoun,
        person=name,
        person_pronoun=person_pronoun,
        relation=relation,
        org=bool(org and not person),
        answer=answer or bool(bare),
        yes=bool(bare["yes"]) if bare else None,
        leans_back=back or also_back or answer,
    )


def _short(about: str) -> str:
    about = re.sub(r"^(?:to|into|(?:dis)?like|love|enjoy) (?=\S)", "", about.strip("\"'“”‘’*"))
    found = list(re.finditer(r"\w+", about))
    return about[: found[LONGEST_ABOUT - 1].end()] if len(found) > LONGEST_ABOUT else about
