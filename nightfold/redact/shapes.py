"""Finds the secrets that their shape gives away: vendors' keys, card numbers, recovery phrases."""

import re
from collections.abc import Iterator
from itertools import groupby, islice, pairwise

from nightfold.redact import rules
from nightfold.redact.marks import HIDDEN, SecretSpan
from nightfold.redact.rules import NEARBY_CHARS

_KEY_BYTES = bytes((chr(byte).isalnum() and byte < 128) or chr(byte) in "_+./:-" for byte in range(256))
_LONG_RUN = b"\1" * 20  # the shortest key once translated; far quicker to look for than any pattern
_MOST_LISTS, _LONGEST_LIST = 100, 100
_SHORTEST_RANDOM, _SHORTEST_ARGUMENT = 28, 20  # letters and digits
_SEED = 12  # words in the shortest recovery phrase


def by_shape(text: str, low: str, earlier: str) -> list[SecretSpan]:
    spans: list[SecretSpan] = []
    for hint, kind, pattern in rules.shapes():
        if hint in low:
            found = re.finditer(pattern, text, re.VERBOSE)
            spans += [
                (*m.span(1), kind) for m in found if HIDDEN not in m[1] and not rules.is_word("stand_in", m[1][:200])
            ]
    if _LONG_RUN in text.encode(errors="replace").translate(_KEY_BYTES):
        spans += _keys(text)
    if "code" in low or "code" in earlier:
        spans += _code_lists(low, earlier)
    if rules.pattern("digit").search(text):
        spans += _cards(text, low, earlier)
        spans += [
            (*m.span(1), "password")
            for m in rules.pattern("strong").finditer(text)
            if not rules.is_word("familiar", m[1])
        ]
    if low.count(" ") + low.count("\n") >= _SEED - 1 and _has_seed_words(low):
        spans += _seed_phrases(low)
    return spans


def _has_seed_words(low: str) -> bool:
    return len(rules.seed_words().intersection(low.replace(",", " ").split())) >= _SEED - 3


def _seed_phrases(low: str) -> Iterator[SecretSpan]:
    """Runs of a wallet's recovery words, perhaps numbered, with room for a few that were mistyped."""
    for run in rules.pattern("word_list").finditer(low):
        words = list(rules.pattern("word").finditer(low, *run.span()))
        share = 0.6 if rules.words("wallet").search(low, max(0, run.start() - NEARBY_CHARS), run.start() + 40) else 0.9
        for foreign, group in groupby(
            words, key=lambda w: w[0] not in rules.seed_words() and rules.is_word("ordinary", w[0])
        ):
            listed = [] if foreign else list(group)
            if len(listed) >= _SEED and sum(word[0] in rules.seed_words() for word in listed) >= share * len(listed):
                yield listed[0].start(), listed[-1].end(), "phrase"


def _code_lists(low: str, earlier: str) -> Iterator[SecretSpan]:
    """Backup codes come as a list in which all have one form, however they are numbered or separated."""
    starts = [label.end() for label in islice(rules.pattern("code_list").finditer(low), _MOST_LISTS)]
    if rules.pattern("code_list").search(earlier[-400:].lower()):
        starts.append(0)
    for start in starts:
        for first in rules.pattern("listed_code").finditer(low, start, start + 2 * NEARBY_CHARS):
            codes = list(islice(_codes_like(first), _LONGEST_LIST))
            if len(codes) > 1 and not any(_is_wording(code[0]) for code in codes):
                yield from ((*code.span(), "otp") for code in codes)
                break


def _codes_like(first: re.Match[str]) -> Iterator[re.Match[str]]:
    def form(code: re.Match[str]) -> list[int]:
        return list(map(len, re.split("[ -]", code[0])))

    code: re.Match[str] | None = first
    while code and form(code) == form(first):
        yield code
        gap = rules.pattern("between_codes").match(first.string, code.end())
        code = gap and rules.pattern("listed_code").match(first.string, gap.end())


def _is_wording(code: str) -> bool:
    return any(part in rules.known_words() for part in re.findall(r"\b[a-z]{4,}\b|[a-z]{6,}", code))


def _keys(text: str) -> Iterator[SecretSpan]:
    for run in rules.pattern("run").finditer(text):
        head = run[0][:300]  # some vendor patterns are quadratic
        if not re.search(r"[\dA-Z]", head[1:]):
            continue
        if rules.pattern("vendor").match(head) or any(pattern.match(head) for pattern in rules.vendor_formats()):
            yield *run.span(), "token" if head.startswith("eyJ") else "key"
        elif (
            _is_random(head, _SHORTEST_ARGUMENT if _is_argument(text, run) else _SHORTEST_RANDOM)
            and rules.pattern("alone").match(text, run.start())
            and not _is_identifier(text, run.start())
        ) or (rules.pattern("opaque").fullmatch(head) and _signs_in(text, run.start())):
            yield *run.span(), "token"


def _is_argument(text: str, run: re.Match[str]) -> bool:
    """Of a script or an API client, and not a name made of words."""
    if not rules.pattern("argument_follows").search(text, max(0, run.start() - NEARBY_CHARS), run.start()):
        return False
    return sum(word.lower() in rules.known_words() for word in re.findall("[A-Za-z][a-z]{3,}", run[0][:300])) < 2


def _signs_in(text: str, start: int) -> bool:
    """Whether a command or call that signs in stands before a value. In "failed login ...", the first word is prose."""
    found = rules.pattern("signing_in").search(text, max(0, start - NEARBY_CHARS), start)
    if not found or found["sure"]:
        return bool(found)
    opens_command = not found.start() or text.endswith(("\n", "`", "$ "), 0, found.start())
    return not found["program"].endswith("ed") and (opens_command or found["program"] not in rules.known_words())


def _cards(text: str, low: str, earlier: str) -> Iterator[SecretSpan]:
    for card in rules.pattern("card").finditer(text):
        start = max(0, card.start() - 40)
        if rules.pattern("not_card").search(low, start, card.start()):
            continue
        # A mistyped number that is called a card still gives most of one away.
        if _passes_luhn(card[1]) or rules.words("card").search(f"{earlier[-80:]} {low[start : card.end() + 20]}"):
            yield *card.span(1), "card"
            if card[2]:
                yield *card.span(2), "cvv"


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdecimal()]
    return sum(sum(divmod(digit * (1 + place % 2), 10)) for place, digit in enumerate(digits)) % 10 == 0


def _is_random(run: str, shortest: int) -> bool:
    """Whether a run changes between capitals, small letters and digits more often than a name would."""
    classes = [char.isupper() + 2 * char.isdigit() for char in run if char.isalnum()]
    changes = sum(a != b and (a, b) != (1, 0) for a, b in pairwise(classes))
    return len(classes) >= shortest and len(set(classes)) == 3 and changes > 0.27 * len(classes)


def _is_identifier(text: str, start: int) -> bool:
    return rules.pattern("identifier").search(text[max(0, start - 24) : start + 12]) is not None
