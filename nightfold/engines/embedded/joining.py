"""Joins claims that go on about one person or taste, and parts a list of tastes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from nightfold.engines.embedded.references import (
    SELF,
    short_name,
)
from nightfold.engines.embedded.spans import Range, TaggedPassage
from nightfold.engines.embedded.wording import Claim
from nightfold.language.voice import Voice, is_plain

LONGEST_JOINED = 160  # characters
_TASTES = ("like", "dislike", "over")
_COPULA = re.compile(r" (?:is|are|was|were|has) ")
_AND = re.compile(r",? (?:and|or|&) |, ")


def each_taste(passage: TaggedPassage, run: Range, claim: Claim) -> Iterator[Claim]:
    """ "I love jazz and techno" is two tastes, and either can change without the other."""
    things = passage.things(run)
    listed = len(things) > 1 and all(_AND.fullmatch(passage.between(*pair)) for pair in pairwise(things))
    if not listed or claim.label not in _TASTES:
        yield claim
        return
    start, end = passage.span(run)
    head, tail = passage.text[start : passage.span(things[0])[0]], passage.text[passage.span(things[-1])[1] : end]
    names = [passage.said(thing) for thing in things]
    whole_list = not tail and passage.between(*things[-2:]) != ", "  # words after it may belong to the last alone
    if claim.glosses or claim.question or not (whole_list and is_plain(head + names[0], Voice(), names[0])):
        yield replace(claim, about=short_name(passage.said((things[0][0], things[-1][1]))))
    else:
        yield from (replace(claim, about=short_name(name), wording=head + name) for name in names)


def continued(claim: Claim, before: Claim | None, text: str) -> Claim:
    """In "Ana lives in Porto and works at Acme", the second claim is about Ana too."""
    if not before or not (before.person or before.relation) or claim.person or claim.relation:
        return claim
    joined = re.fullmatch(r",? ?(?:and|but|who|&)? ", text[before.start + len(before.quote) : claim.start])
    opens_with_verb = re.match(r"(?:\w+ly |also |now |just )?[a-z]+(?:s|[^e]ed|n't)\b", claim.quote)
    if not (joined and opens_with_verb) or SELF.search(claim.quote):
        return claim
    who = before.person or f"my {before.relation}"
    worded = claim if claim.glosses else replace(claim, wording=f"{who} {claim.wording or claim.quote}")
    return replace(worded, person=before.person, relation=before.relation, org=before.org)


def join(before: Claim, claim: Claim, text: str) -> Claim | None:
    """One claim, where the second goes on about the same taste, or about the same person: "My aunt is 80. A vet"."""
    end, between = claim.start + len(claim.quote), text[before.start + len(before.quote) : claim.start]
    if before.wording or claim.wording or SELF.search(between) or end - before.start > LONGEST_JOINED:
        return None
    has_subject = (
        claim.person or claim.relation or claim.glosses or SELF.search(claim.quote) or _COPULA.search(claim.quote)
    )
    lasting = before.label == "fact" and claim.label in ("fact", "over")
    if lasting and (before.person or before.relation) and not has_subject:
        return replace(before, quote=text[before.start : end])
    same_taste = {before.label, claim.label} <= set(_TASTES) and before.about.lower() == claim.about.lower()
    singles_out = before.label == claim.label in _TASTES and between == ", " and not has_subject
    same_taste |= singles_out and claim.quote.startswith(claim.about)  # "I love cheese, brie above all"
    adjacent = len(between) <= len(", and ")
    if same_taste and adjacent and (before.person, before.relation) == (claim.person, claim.relation):
        return replace(before, quote=text[before.start : end], label=claim.label)
    return None
