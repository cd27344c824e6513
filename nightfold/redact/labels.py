"""Finds the secrets that a label beside them names: "my PIN is ..."."""

import re
from collections.abc import Iterator
from itertools import islice

from nightfold.redact import rules
from nightfold.redact.marks import HIDDEN, SecretSpan
from nightfold.redact.rules import MAX_GAP_WORDS, NEARBY_CHARS
from nightfold.redact.values import is_typed, stands_free, value_at

_WINDOW = 160  # characters between them
_MOST_LABELS = 10_000  # read in context; past them, whatever directly follows a label goes


def by_label(text: str, low: str) -> Iterator[SecretSpan]:
    found = rules.labels().finditer(low)
    done, labels = 0, list(islice(found, _MOST_LABELS))
    for place, label in enumerate(labels):
        if label.start() < done or not (kind := kind_of_label(low, label)):
            continue
        # Later labels take over, which keeps text that is nothing but labels cheap.
        horizon = min([label.end() + _WINDOW, *(later.start() for later in labels[place + 3 : place + 4])])
        spans = [*_before(kind, text, label), *_after(kind, text, label, horizon)]
        spans += _around(kind, text, label, spans)
        done = max([done, *(end for _, end, _ in spans[:1])])
        yield from spans
    for label in found:
        if label.start() >= done and (value := rules.pattern("blunt").match(text, label.end())):
            done = value.end()
            yield *value.span(1), "password"


def kind_of_label(low: str, label: re.Match[str]) -> str:
    """The kind of secret that a label names where it stands; nothing for "postal code" or "boarding pass"."""
    start, end = label.span()
    kind: str = next(
        k for k in rules.table()["labels"] if (own := rules.labels(k).match(low, start)) and own.end() == end
    )
    before, after = low[max(0, start - 60) : start], low[end : end + 60]
    if rules.pattern("not_label").match(after) or rules.pattern("not_label_after").search(before):
        return ""
    if kind in ("password", "phrase") and label[0] != "pass":
        return kind
    last = re.findall(r"\w+", before)[-1:] if not re.search(r"[.,:;!?\n]\W*$", before) else []
    beside = " ".join(last + rules.pattern("qualifier").findall(after))
    if rules.words("guarded").search(beside) or (kind == "code" and rules.words("locked").search(before + " " + after)):
        return "otp" if kind == "code" else kind
    if kind == "code" and rules.words("public_topic").search(before + " " + after):
        return ""
    if kind == "pin":
        return "" if rules.words("other_pin").search(before + label[0] + after) else kind
    if kind in ("key", "token"):
        return "" if rules.words("public_key").search(beside) else kind
    return "" if kind in ("code", "password") and rules.words("public").search(beside) else kind


def _after(kind: str, text: str, label: re.Match[str], horizon: int) -> Iterator[SecretSpan]:
    """Walk the words after a label to its value, and on through a list of values."""
    linked, gap, at = False, 0, label.end()
    while gap <= MAX_GAP_WORDS and at < horizon and (piece := rules.pattern("piece").match(text, at)):
        word, at = piece["word"], piece.end()
        if piece["sign"] or rules.is_word("link", word):
            linked = _is_link(text, label, piece)
            continue
        if HIDDEN in word or (word.lower() == label[0] and not linked):
            return
        if linked and rules.is_word("filler", word.rstrip(",")):
            gap += 1
            continue
        eligible = (
            linked or not text[label.end() : piece.start()].strip() or stands_free(kind, text, piece.start("word"))
        )
        if eligible and (span := value_at(kind, text, piece.start("word"), linked=linked, near=not gap)):
            while span:
                yield span
                more = rules.pattern("and").match(text, span[1])
                span = value_at(kind, text, more.end(), near=True) if more else None
            return
        if rules.pattern("stop").search(word) and not (word[-1] in ".!?" and rules.pattern("goes_on").match(text, at)):
            return
        linked, gap = rules.pattern("points").search(text, max(0, at - 12), at) is not None, gap + 1


def _before(kind: str, text: str, label: re.Match[str]) -> Iterator[SecretSpan]:
    """A value that comes before its label: "1234 is my PIN"."""
    first = rules.pattern("value_first").search(text, max(0, label.start() - NEARBY_CHARS), label.start())
    if first and (span := value_at(kind, text, first.start(1), near=True)):
        yield span


def _around(kind: str, text: str, label: re.Match[str], tied: list[SecretSpan]) -> list[SecretSpan]:
    """Values that are unmistakable anywhere close to a label, or that resemble the one `tied` to it."""
    start, end = max(0, label.start() - NEARBY_CHARS), label.end() + NEARBY_CHARS
    if (field_end := text.find('", "', label.end(), end)) >= 0:  # the rest is another field of a JSON line
        end = field_end
    if kind in ("key", "token", "cvv") or HIDDEN in text[start:end]:
        return []
    spans = []
    for found in rules.pattern("lone").finditer(text, start, end):
        if found["password"]:
            sort = kind if kind in ("password", "phrase", "access") else ""
        elif tied:
            sort = kind if tied[0][1] - tied[0][0] == len(found[0]) else ""
        elif kind in ("otp", "pin"):
            sort = kind
        else:
            sort = "otp" if found["six"] or is_typed(text, found.start()) else ""
        if sort and stands_free(kind, text, found.start()) and (span := value_at(sort, text, found.start())):
            spans.append(span)
    return spans


def _is_link(text: str, label: re.Match[str], link: re.Match[str]) -> bool:
    """Whether a word such as "is" belongs to the label, as it does not in "I lost my password and my name is Jo"."""
    if link["word"] == "from":
        return rules.pattern("old_to_new").match(text, link.end()) is not None
    if link["word"].lower() in ("to", "as"):
        return rules.words("changes").search(text[max(0, label.start() - 60) : link.start()]) is not None
    between = re.findall(r"[^\W_]+", text[label.end() : link.start()])
    if rules.pattern("aside").fullmatch(text, label.end(), link.start()):
        return True
    if any(rules.is_word("new_clause", word) for word in between):
        return False
    return (
        not between
        or not between[0].isascii()
        or rules.is_word("attaches", between[0])
        or rules.is_word("link", between[0])
    )
