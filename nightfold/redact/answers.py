"""Finds the answers to security questions, which are everyday words that only the question makes secret."""

from collections.abc import Iterator
from itertools import islice

from nightfold.redact import rules
from nightfold.redact.marks import HIDDEN, SecretSpan, lower
from nightfold.redact.values import is_remark

_WINDOW = 200  # characters from the mention of a security question to the end of its answer
_MOST_MENTIONS = 1000


def by_security_question(text: str, low: str, earlier: str) -> Iterator[SecretSpan]:
    if "question" in low or "answer" in low or "security q" in low:
        for topic in islice(rules.pattern("security_question").finditer(low), _MOST_MENTIONS):
            end = topic.end() + _WINDOW
            first = rules.pattern("answer_first").search(low, max(0, topic.start() - _WINDOW), topic.end())
            if first and not is_remark(text[first.start(1) : first.end(1)]):
                yield *first.span(1), "password"
            for lead in rules.pattern("answer_follows").finditer(low, max(0, topic.start() - 30), end):
                if lead.end() >= topic.end():
                    yield from _answer(text, lead.end(), several=bool(lead["several"]))
    if (
        "uestion" in earlier
        and _asks(lower(earlier[-_WINDOW:]))
        and (opening := rules.pattern("reply_opens").match(low))
    ):
        yield from _answer(text, opening.end(), several=False)


def _asks(low: str) -> bool:
    topic = rules.pattern("security_question").search(low)
    return bool(topic and rules.pattern("asks_answer").search(low))


def _answer(text: str, at: int, *, several: bool) -> Iterator[SecretSpan]:
    found = rules.pattern("answers" if several else "answer").match(text, at)
    if found and HIDDEN not in found[1] and not is_remark(found[1]):
        yield *found.span(1), "password"
