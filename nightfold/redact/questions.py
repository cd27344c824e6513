"""Finds the secret in a short reply to a message that asked for one."""

import re
from collections.abc import Iterator
from itertools import islice

from nightfold.redact import rules
from nightfold.redact.labels import kind_of_label
from nightfold.redact.marks import HIDDEN, SecretSpan, hide_marks, lower
from nightfold.redact.rules import MAX_GAP_WORDS
from nightfold.redact.values import is_named, stands_free, value_at

_SHORT_REPLY = 300  # characters


def by_question(text: str, earlier: str) -> Iterator[SecretSpan]:
    if not earlier or len(text) > _SHORT_REPLY or HIDDEN in text:
        return
    if text.count(" ") > MAX_GAP_WORDS and not rules.pattern("digit").search(text):
        return  # most messages: spare them the search
    kind, outright = _asked_for(lower(hide_marks(earlier[-400:])))
    if not kind:
        return
    opening, linked = True, False
    for piece in islice(re.finditer(r"\S+", text), 3 * MAX_GAP_WORDS):
        word, at = piece[0].strip(",.!:"), piece.start()
        if (
            rules.is_word("it_is", word)
            or rules.is_word("link", word)
            or not word
            or (opening and rules.is_word("preamble", word))
        ):
            linked = (
                linked or rules.is_word("it_is", word) or (word in ("is", "was") and not is_named(text, piece.end()))
            )
            continue
        tied = opening or linked
        if tied or stands_free("otp" if outright and kind == "code" else kind, text, at):
            sort = "otp" if kind == "access" and word.isdecimal() else kind
            if span := value_at(sort, text, at, linked=tied and outright, near=tied):
                yield span
        opening = linked = False


def _asked_for(low: str) -> tuple[str, bool]:
    """The kind of secret that a message leaves open, if any, and whether it asks for it outright."""
    if rules.labels().search(low):
        for sentence in reversed(re.split(r"(?<=[.?!])\s+|\n", low)):
            kinds = [kind for label in rules.labels().finditer(sentence) if (kind := kind_of_label(sentence, label))]
            if kinds and not rules.words("asks_otherwise").search(sentence):
                kind = min(kinds, key=lambda kind: kind == "access")
                if kind in ("code", "otp") and rules.words("card").search(sentence):
                    kind = "cvv"
                return kind, rules.words("asks").search(sentence) is not None
            if sentence.endswith(("?", "？")) and not rules.words("refers_back").search(sentence):
                break
    return "", False
