"""Works out what an erasure takes: which statements, and which words of which messages. It changes nothing."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from msgspec.structs import replace

from nightfold.errors import InputError
from nightfold.forget.echoes import echoes
from nightfold.language.phrases import Phrases, Span, blank, words
from nightfold.language.vocabulary import TOPICS
from nightfold.model import DIRECT, FORGOTTEN, NAME_FIELDS, Message, Observation, short_hash
from nightfold.query.view import View
from nightfold.reconcile.hidden import ForgetRequest, HiddenFacts, Things
from nightfold.reconcile.requests import with_retellings
from nightfold.storage.answers import STATED


@dataclass(frozen=True)
class Selection:
    facts: Sequence[str] = ()
    phrases: Sequence[str] = ()
    conversations: Sequence[str] = ()
    requested: bool = False  # what the user asked, in conversations, to have forgotten


@dataclass(frozen=True)
class Chosen:
    """A selection as memory stood when it was made: a request that arrives while a person decides was not shown."""

    selection: Selection
    observations: frozenset[str]  # behind its facts
    requests: frozenset[str]


@dataclass
class Plan:
    selection: Selection
    hidden: HiddenFacts  # by the chosen requests alone
    things: list[Observation]  # of the chosen facts, where they name something
    observations: dict[str, Observation] = field(default_factory=dict)
    messages: dict[str, Message] = field(default_factory=dict)  # as they will be
    originals: list[Message] = field(default_factory=list)  # of those that lose words
    passages: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)  # the text of every message afterwards

    @cached_property
    def phrases(self) -> Phrases:
        return Phrases(self.selection.phrases)

    def blanked(self, text: str) -> str:
        return blank(text, self.phrases.spans(text))

    def takes_wording(self, o: Observation) -> bool:
        parts = o.text, o.about, o.subject, o.relation, o.owner or "", o.unit or "", o.quote
        return self.phrases.occur_in("\n".join(parts))


def choose(view: View, selection: Selection) -> Chosen:
    index, chosen = view.index, set[str]()
    for name in (fact.strip().lower() for fact in selection.facts):
        if withheld := index.withheld([name]).get(name):  # no fact now, but on disk
            chosen.update(other for other, why in index.withheld(index.linked([name])).items() if why == withheld)
        else:
            chosen.update(view.fact(name).observations)
    near = {o.id: o for o in index.observations(index.linked(chosen))}
    chosen |= with_retellings(chosen, near, index.verdicts(near))
    requests = (r.id for r in view.hidden.requests if selection.requested or r.id in chosen)
    return Chosen(selection, frozenset(chosen), frozenset(requests))


def make_plan(view: View, chosen: Chosen) -> Plan:
    store, selection = view.store, chosen.selection
    everything = store.observations(STATED, store.edition)
    hidden = view.hidden.by(chosen.requests)
    plan = Plan(selection, hidden, [o for o in everything if o.id in chosen.observations and o.about])
    messages = {message.key: message for message in store.messages()}
    for name in set(selection.conversations) - {message.conversation for message in messages.values()}:
        if short_hash(name) not in store.forgotten_conversations:
            raise InputError(f"no conversation {name!r}; digests and `nightfold why` show their ids")
    whole = {key for key, m in messages.items() if m.conversation in selection.conversations or _on_named_page(plan, m)}
    hiding = {key: requests for key, message in messages.items() if (requests := hidden.requests_hiding(message))}
    struck = (o.id for o in view.index.observations_withheld("struck") if o.sources[0].key in hiding)
    going = chosen.observations.union(hidden.requested, struck)
    staying = _quoted_spans([o for o in everything if o.id not in going], messages)

    spans: dict[str, list[Span]] = defaultdict(list)
    for key, message in messages.items():
        if key in whole or (key in hiding and key not in staying):
            spans[key].append((0, len(message.text)))
        elif found := [*plan.phrases.spans(message.text), *(_around(staying[key], message) if key in hiding else ())]:
            spans[key] += found
    for key, span in echoes(plan.things, messages.values(), staying):
        spans[key].append(span)
    _take_observations(plan, everything, going, whole, messages, spans)

    for key, message in messages.items():
        names = _names_left(plan, message, hiding.get(key, ()), whole=key in whole)
        left = replace(message, text=blank(message.text, spans.get(key, ())), **names)
        plan.left.append(left.text)
        if left.text != message.text:
            plan.originals.append(message)
        if left != message:
            plan.passages.append(message.text if key in spans else f"the names on a message of {message.day}")
        if left != message or key in hiding:
            plan.messages[key] = left
    return plan


def _on_named_page(plan: Plan, message: Message) -> bool:
    """A page that is named after what is forgotten cannot stay, nor can what was typed on it."""
    name = PurePosixPath(message.conversation).stem if message.is_handwriting else ""
    return name not in TOPICS and plan.phrases.occur_in(name)


def _quoted_spans(observations: Sequence[Observation], messages: dict[str, Message]) -> dict[str, list[Span]]:
    """By message: where the quotes of these statements are."""
    spans = defaultdict(list)
    for o in observations:
        if o.kind != "summary" and o.quote and (at := messages[key := o.sources[0].key].text.find(o.quote)) >= 0:
            spans[key].append((at, at + len(o.quote)))
    return dict(spans)


def _around(kept: Sequence[Span], message: Message) -> Iterator[Span]:
    """A hidden message goes whole, but for the quotes of facts that were never hidden."""
    position = 0
    for start, end in [*sorted(kept), (len(message.text), 0)]:
        if words((between := message.text[position:start]).replace(FORGOTTEN, " ")):
            yield start - len(between.lstrip()), position + len(between.rstrip())
        position = max(position, end)


def _take_observations(
    plan: Plan,
    observations: Sequence[Observation],
    going: frozenset[str],
    whole: set[str],
    messages: dict[str, Message],
    spans: dict[str, list[Span]],
) -> None:
    """Adds their quotes to the `spans`."""
    by_day = defaultdict(list)
    for thing in plan.things:
        by_day[thing.day].append(thing.about)

    def goes(o: Observation) -> bool:
        key, retold = o.sources[0].key, o.kind == "summary"
        return (
            (key in spans and o.quote not in blank(messages[key].text, spans[key]))
            or (retold and any(source.key in spans for source in o.sources))
            or (retold and o.day in by_day and Things(by_day[o.day]).occur_in(o.text))
        )

    stated = [o for o in observations if o.text]
    found = [o for o in stated if o.id in going or o.sources[0].key in whole or plan.takes_wording(o) or goes(o)]
    while found:  # a quote that goes can take another with it, where the two overlap
        for o in found:
            plan.observations[o.id] = o
            if o.kind != "summary":
                text = messages[o.sources[0].key].text
                spans[o.sources[0].key] += (quote.span() for quote in re.finditer(re.escape(o.quote), text))
        found = [o for o in stated if o.id not in plan.observations and goes(o)]


def _names_left(plan: Plan, message: Message, requests: Sequence[ForgetRequest], *, whole: bool) -> dict[str, str]:
    own = () if message.conversation == DIRECT else [name for name in NAME_FIELDS if getattr(message, name) != DIRECT]
    names = {name: plan.blanked(getattr(message, name)) for name in own}
    for request in requests:
        names = {name: request.blanked(text) for name, text in names.items()}
    if whole or any(request.covers == "everything" and message.time <= request.time for request in requests):
        names |= dict.fromkeys(("conversation", "id", "speaker"), FORGOTTEN) | {"project": ""}
    return names
