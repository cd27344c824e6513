"""Finds the words of a message that a claim rests on, so that the model need not spend its answer on copying them."""

import re

from nightfold.language.stems import content_stems

SHORT_MESSAGE = 200  # characters; it is the quote even if it shares no word with the claim, as a bare answer does
MOST_CLAUSES = 6
COST_OF_A_CLAUSE = 0.6  # in words of the claim that it must add to be taken in
_CLAUSE = re.compile(r"(?:[^.!?,;\n。！？，]|[.,](?=\w))+?(?=[.!?,;](?!\w)|[!?;\n。！？，]|\s+(?:and|but)\s|$)")


def quote_for(claim: str, text: str) -> str | None:
    """The shortest run of clauses that holds most of the claim's words."""
    wanted, spans = content_stems(claim), [found.span() for found in _CLAUSE.finditer(text) if found[0].strip()]
    held = [content_stems(text[start:end]) & wanted for start, end in spans]
    runs = [
        (len(frozenset().union(*held[first : last + 1])) - COST_OF_A_CLAUSE * (last - first), -first, last)
        for first in range(len(spans))
        for last in range(first, min(len(spans), first + MOST_CLAUSES))
        if held[first] and held[last]
    ]
    if not runs:
        return text if len(text) <= SHORT_MESSAGE else None
    _, first, last = max(runs)
    return re.sub(r"^(?:and|but)\s+", "", text[spans[-first][0] : spans[last][1]].strip())
