"""Finds where else the thing of a fact that is to be erased was named."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

from nightfold.language.phrases import Phrases, Span, particulars
from nightfold.language.vocabulary import ATTRIBUTES
from nightfold.model import Message, Observation
from nightfold.reconcile.hidden import SENTENCE, Things


def echoes(
    things: Sequence[Observation], messages: Iterable[Message], staying: Mapping[str, Sequence[Span]]
) -> Iterator[tuple[str, Span]]:
    """In its conversation of that day, and later if it identifies the user. `staying` has other statements' quotes."""
    beside, loose, exact = defaultdict(list), cache(Things), cache(Phrases)
    for o in things:
        beside[o.sources[0].conversation, o.day].append(o.about)
    identifiers = [(o.time, name) for o in things for name in particulars(o)]
    attributes = [(o.time, o.about) for o in things if o.topic in ATTRIBUTES]
    for message in messages if things else ():
        person = message.role in ("user", "contact")
        later = (name for time, name in [*identifiers, *([] if person else attributes)] if time <= message.time)
        if not (named := (*beside.get((message.conversation, message.day), ()), *later)):
            continue
        if not person:
            yield from ((message.key, s.span()) for s in SENTENCE.finditer(message.text) if loose(named).occur_in(s[0]))
            continue
        for start, end in exact(named).spans(message.text):
            if not any(start < last and first < end for first, last in staying.get(message.key, ())):
                yield message.key, (start, end)
