"""Replace secrets in a message with generic wording.

A secret gives itself away by its shape (a vendor's key, a card number), by a label beside it ("my PIN is ..."), or by
answering a question that named it. The words and patterns are in ``data/secrets.toml``. Every pattern is anchored or
bounded and every label looks at a window of fixed size, so time is linear in the length of the text.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby, islice, pairwise
from typing import Any

__all__ = ["MARK", "redact"]

_WORDING = {
    "code": "[one-time code]",
    "otp": "[one-time code]",
    "pin": "[PIN]",
    "password": "[password]",
    "phrase": "[password]",
    "login": "[password]",
    "key": "[API key]",
    "token": "[token]",
    "private": "[private key]",
    "card": "[card number]",
    "cvv": "[card security code]",
}
MARK = re.compile("|".join(map(re.escape, dict.fromkeys(_WORDING.values()))))

_Span = tuple[int, int, str]  # start, end, kind
_HIDDEN = "\0"  # covers placeholders during a search, so that they are neither labels nor values
_PASSES = 4
_REACH = 10  # words between a label and its value
_WINDOW = 160  # characters between them
_SHORT_REPLY = 300  # characters


def redact(text: str, earlier: str = "") -> str:
    """Return `text` with its secrets replaced. `earlier` is the message before it, which may have asked for one."""
    for _ in range(_PASSES):  # a replacement can bring another value within a label's reach
        seen = _hide_marks(text)
        low = _lower(seen)
        spans = [*_by_shape(seen, low), *_by_label(seen, low), *_by_question(seen, earlier)]
        if not spans:
            break
        parts, done = [], 0
        for start, end, kind in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= done:
                parts += [text[done:start], _WORDING[kind]]
            done = max(done, end)
        text = "".join(parts) + text[done:]
    return text


def _hide_marks(text: str) -> str:
    return MARK.sub(lambda mark: _HIDDEN * len(mark[0]), text) if "[" in text else text


def _lower(text: str) -> str:
    return text.replace("İ", "i").lower()  # the one letter that lower() would lengthen, shifting every offset


# Rules, loaded and compiled on first use.


@cache
def _rules() -> dict[str, Any]:
    import tomllib
    from importlib.resources import files

    return tomllib.loads(files("nightfold").joinpath("data/secrets.toml").read_text(encoding="utf-8"))


@cache
def _pattern(name: str) -> re.Pattern[str]:
    return re.compile(_rules()["patterns"][name], re.VERBOSE)


@cache
def _words(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(_rules()['words'][name].split())})(?![^\W_])", re.IGNORECASE)


def _is(name: str, word: str) -> bool:
    return _words(name).fullmatch(word) is not None


@cache
def _labels(kind: str = "") -> re.Pattern[str]:
    """Match the labels of one kind, or of all. Grouped by first letter, this is the filter that most messages fail."""
    letter, table = "[a-zà-ÿа-я]", _rules()["labels"]
    entries = sorted((table[kind] if kind else " ".join(table.values())).split(), key=len, reverse=True)
    labels = [f"{e[1:3]}(?<!{letter}..){e[3:]}" if e[0] == "<" else e for e in entries]
    groups = groupby(sorted(labels, key=lambda label: label[0]), key=lambda label: label[0])
    branches = "|".join(f"{first}(?:{'|'.join(label[1:] for label in group)})" for first, group in groups)
    return re.compile(f"(?:{branches})(?!(?<={letter}){letter})")


@cache
def _kind(label: str) -> str:
    return next(kind for kind in _rules()["labels"] if _labels(kind).fullmatch(label))


@cache
def _vendor_formats() -> list[re.Pattern[str]]:
    from importlib import import_module

    from detect_secrets.plugins.base import RegexBasedDetector

    modules = [import_module(f"detect_secrets.plugins.{name}") for name in _rules()["detect-secrets"]]
    detectors = [cls for cls in RegexBasedDetector.__subclasses__() if cls.__module__ in {m.__name__ for m in modules}]
    return [pattern for cls in detectors for pattern in cls().denylist]  # type: ignore[abstract]


# By shape.


def _by_shape(text: str, low: str) -> Iterator[_Span]:
    if not _pattern("shaped").search(text):
        return
    for shape in _rules()["shapes"]:
        if any(hint in low for hint in shape["hints"]):
            for found in re.finditer(shape["pattern"], text, re.VERBOSE):
                if _HIDDEN not in found[1] and not _is("stand_in", found[1][:200]):
                    yield *found.span(1), shape["kind"]
    for run in _pattern("run").finditer(text):
        head = run[0][:300]  # some vendor patterns are quadratic
        if not re.search(r"[\dA-Z]", head[1:]):
            continue
        if _pattern("vendor").match(head) or any(pattern.match(head) for pattern in _vendor_formats()):
            yield *run.span(), "token" if head.startswith("eyJ") else "key"
        elif _is_random(head) and _pattern("alone").match(text, run.start()) and not _is_named(text, run.start()):
            yield *run.span(), "token"
    for card in _pattern("card").finditer(text):
        before = low[max(0, card.start() - 30) : card.start()]
        if _passes_luhn(card[1]) and not _pattern("not_card").search(before):
            yield *card.span(1), "card"
            if card[2]:
                yield *card.span(2), "cvv"


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdecimal()]
    return sum(sum(divmod(digit * (1 + place % 2), 10)) for place, digit in enumerate(digits)) % 10 == 0


def _is_random(run: str) -> bool:
    """Whether a run changes between capitals, small letters and digits more often than a name would."""
    classes = [char.isupper() + 2 * char.isdigit() for char in run if char.isalnum()]
    changes = sum(a != b and (a, b) != (1, 0) for a, b in pairwise(classes))
    return len(classes) >= 28 and len(set(classes)) == 3 and changes > 0.27 * len(classes)


def _is_named(text: str, start: int) -> bool:
    return _pattern("identifier").search(text[max(0, start - 24) : start + 12]) is not None


# By label.


def _by_label(text: str, low: str) -> Iterator[_Span]:
    done = 0
    for label in _labels().finditer(low):
        if label.start() < done or not (kind := _sense(low, label)):
            continue
        before = _pattern("value_first").search(text, max(0, label.start() - 90), label.start())
        if before and (span := _value(kind, text, before.start(1), linked=False, near=True)):
            yield span
        for span in _after(kind, text, label):
            done = span[1]
            yield span


def _sense(low: str, label: re.Match[str]) -> str:
    """The kind of secret that a label names where it stands; nothing for "postal code" or "boarding pass"."""
    kind, before = _kind(label[0]), low[max(0, label.start() - 60) : label.start()]
    after = low[label.end() : label.end() + 60]
    if _pattern("not_label").match(after):
        return ""
    if kind in ("password", "phrase") and label[0] != "pass":
        return kind
    last = re.findall(r"\w+", before)[-1:] if not re.search(r"[.,:;!?\n]\W*$", before) else []
    beside = " ".join(last + _pattern("qualifier").findall(after))
    if _words("guarded").search(beside):
        return "otp" if kind == "code" else kind
    if kind == "code" and _words("public_topic").search(before + " " + after):
        return ""
    if kind == "pin" and _words("other_pin").search(before + label[0] + after):
        return ""
    return "" if _words("public").search(beside) else kind


def _after(kind: str, text: str, label: re.Match[str]) -> Iterator[_Span]:
    """Walk the words after a label to its value, and on through a list of values."""
    linked, gap, previous, at = False, 0, "", label.end()
    while gap <= _REACH and at < label.end() + _WINDOW and (piece := _pattern("piece").match(text, at)):
        word, at = piece["word"], piece.end()
        if piece["sign"] or _is("link", word):
            linked = not _is("named", previous) and _is_link(text, label, piece)
            continue
        if _HIDDEN in word or word.lower() == label[0] and not linked:
            return
        if linked and _is("filler", word.rstrip(",")):
            gap += 1
            continue
        if linked or not _is("named", previous):
            if span := _value(kind, text, piece.start("word"), linked=linked, near=not gap):
                yield span
                while (more := _pattern("and").match(text, span[1])) and (
                    span := _value(kind, text, more.end(), linked=False, near=True)
                ):
                    yield span
                return
        if _pattern("stop").search(word) and not _pattern("goes_on").match(text, at):
            return
        linked, gap, previous = _is("it_is", word), gap + 1, word.strip(",.")


def _is_link(text: str, label: re.Match[str], link: re.Match[str]) -> bool:
    """Whether a word such as "is" belongs to the label, as it does not in "I lost my password and my name is Jo"."""
    if link["word"].lower() in ("to", "as"):
        return _words("changes").search(text[max(0, label.start() - 60) : link.start()]) is not None
    between = text[label.end() : link.start()]
    return not _words("new_clause").search(between)


def _value(kind: str, text: str, at: int, *, linked: bool, near: bool) -> _Span | None:
    """The secret that starts at `at`, if one does.

    The looser its tie to the label, the more it must look like a secret: `linked` follows "is" or a colon, `near`
    stands right beside the label.
    """
    if kind in ("code", "otp", "pin", "cvv"):
        return _code(kind, text, at, tied=linked or near)
    if kind == "phrase" and linked and (found := _pattern("phrase").match(text, at)):
        words = re.findall(r"[^\W\d]+", found[0])
        if len(words) >= 12 or sum(_is("ordinary", word) for word in words) * 2 < len(words):
            return *found.span(), kind
    if not (found := _pattern("value").match(text, at)):
        return None
    group = found.lastgroup or 0
    value, (start, end) = found[group], found.span(group)
    if _HIDDEN in value or _is("stand_in", value) or (group == "bare" and _is("familiar", value)):
        return None
    if kind in ("key", "token"):
        secret = _is_key(value, tied=linked or near)
    elif _is_mixed(value):
        secret = (linked or near) and kind != "login" or len(value) >= 8 and not _pattern("name").fullmatch(value)
        if kind == "login" and (pair := re.fullmatch(r"[\w.@-]+[:/](.{4,})", value)):
            start += pair.start(1)
    elif kind == "login":
        secret = False
    elif value[0].isdigit():
        return _code(kind, text, at, tied=True) if linked or near else None
    elif group == "quoted":
        secret = (linked or near) and not _words("complaint").search(value)
    else:
        secret = linked and len(value) >= 4 and not _is("ordinary", value) and bool(_pattern("ends").match(text, end))
    return (start, end, kind) if secret else None


def _code(kind: str, text: str, at: int, *, tied: bool) -> _Span | None:
    if kind in ("cvv", "otp") and (found := _pattern("cvv").match(text, at)):
        if kind == "cvv" or len(found[1]) == 3 and _words("card").search(text[max(0, at - 80) : at + 40]):
            return *found.span(1), "cvv"
    if kind == "cvv" or not (found := _pattern("code").match(text, at)):
        return None
    code = found[1]
    digits = sum(map(str.isdecimal, code))
    if found["number"]:
        year = re.fullmatch(r"(19|20)\d\d", code)
        secret = digits >= 4 and (tied or not year and (kind != "code" or digits == 6)) and digits <= 16
        secret &= kind != "code" or digits <= 8
    else:
        secret = tied and (kind != "code" or not re.fullmatch(r"[A-Za-z]+-?\d+[A-Za-z]*", code))
    quantity = _words("unit").match(text, found.end() + 1)
    return (*found.span(1), kind) if secret and not quantity and not _is("date", code) else None


def _is_mixed(value: str) -> bool:
    return len(value) >= 4 and bool(re.search(r"[^\W\d_]", value) and re.search(r"[\d!@#$%^&*+=?~]", value))


def _is_key(value: str, *, tied: bool) -> bool:
    if not re.fullmatch(r"[!-~]+", value) or _pattern("snake").fullmatch(value):
        return False
    return _is_mixed(value) and len(value) >= (10 if tied else 20)


# By question.


def _by_question(text: str, earlier: str) -> Iterator[_Span]:
    if not earlier or len(text) > _SHORT_REPLY or _HIDDEN in text:
        return
    if not (kind := _asked_for(_lower(_hide_marks(earlier[-400:])))):
        return
    opening, previous = True, ""
    for piece in islice(re.finditer(r"\S+", text), 2 * _REACH):
        word = piece[0].strip(",.!:")
        if opening and (_is("preamble", word) or _is("it_is", word) or _is("link", word) or not word):
            continue
        if opening or not _is("other_answer", previous):
            near = opening or _is("it_is", previous) or _is("link", previous)
            if span := _value(kind, text, piece.start(), linked=opening, near=near):
                yield span
        opening = False
        previous = previous if _is("other_answer", previous) and (_is("link", word) or word.isdigit()) else word


def _asked_for(low: str) -> str:
    """The kind of secret that a message asks for, going by its last question or else by its last request."""
    if not _labels().search(low):
        return ""
    for sentence in reversed(re.split(r"(?<=[.?!])\s+|\n", low)):
        kinds = [kind for label in _labels().finditer(sentence) if (kind := _sense(sentence, label))]
        kinds = [kind for kind in kinds if kind != "login"]
        question = "?" in sentence or "？" in sentence
        if kinds and not _words("asks_otherwise").search(sentence):
            if question or sentence.rstrip().endswith(":") or _words("asks").search(sentence):
                return kinds[0]
        if question and not _words("refers_back").search(sentence):
            break
    return ""
