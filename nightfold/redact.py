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
    "access": "[password]",
    "key": "[API key]",
    "token": "[token]",
    "private": "[private key]",
    "card": "[card number]",
    "cvv": "[card security code]",
}
MARK = re.compile("|".join(map(re.escape, dict.fromkeys(_WORDING.values()))))

_Span = tuple[int, int, str]  # start, end, kind
_HIDDEN = "\0"  # covers placeholders during a search, so that they are neither labels nor values
_KEY_BYTES = bytes((chr(byte).isalnum() and byte < 128) or chr(byte) in "_+./:-" for byte in range(256))
_LONG_RUN = b"\1" * 20  # the shortest key once translated; far quicker to look for than any pattern
_PASSES = 4
_REACH = 10  # words between a label and its value
_WINDOW = 160  # characters between them
_NEARBY = 80  # characters either side of a label
_SHORT_REPLY = 300  # characters
_MOST_LABELS = 10_000  # read in context; past them, whatever directly follows a label goes
_SEED = 12  # words in the shortest recovery phrase
_RARE = 5_000  # the rank from which it is unlikely to be part of a remark
_EVERYDAY = 700  # the rank by frequency up to which a word is not taken for a password


def redact(text: str, earlier: str = "") -> str:
    """Return `text` with its secrets replaced. `earlier` is the message before it, which may have asked for one."""
    for _ in range(_PASSES):  # a replacement can bring another value within a label's reach
        seen = _hide_marks(text)
        low = _lower(seen)
        spans = [*_by_shape(seen, low, earlier), *_by_label(seen, low), *_by_question(seen, earlier)]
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
def _shapes() -> list[tuple[str, str, str]]:
    return [(hint, shape["kind"], shape["pattern"]) for shape in _rules()["shapes"] for hint in shape["hints"]]


@cache
def _vendor_formats() -> list[re.Pattern[str]]:
    from importlib import import_module

    from detect_secrets.plugins.base import RegexBasedDetector

    modules = [import_module(f"detect_secrets.plugins.{name}") for name in _rules()["detect-secrets"]]
    detectors = [cls for cls in RegexBasedDetector.__subclasses__() if cls.__module__ in {m.__name__ for m in modules}]
    return [pattern for cls in detectors for pattern in cls().denylist]


@cache
def _seed_words() -> frozenset[str]:
    from mnemonic import Mnemonic

    return frozenset(Mnemonic("english").wordlist)


@cache
def _ranks(*lists: str) -> dict[str, int]:
    """Words by how common they are. zxcvbn keeps each in the one list where it ranks best: "dragon" is a password."""
    from zxcvbn.frequency_lists import FREQUENCY_LISTS  # type: ignore[import-untyped]

    return {word: rank for name in lists for rank, word in enumerate(FREQUENCY_LISTS[name])}


def _english() -> dict[str, int]:
    return _ranks("english_wikipedia", "us_tv_and_film")


def _is_ordinary(word: str) -> bool:
    """Whether people say this word about a password: "expired" and "creepy", but not "jelly" or "gonefishing"."""
    if _is("ordinary", word := re.sub(r"['’]s$|[!?]+$", "", word)):
        return True
    if not word[1:].islower() or word.lower() in _ranks("passwords", "female_names", "surnames"):
        return False
    return _is("describing", word) or (_is("perhaps_describing", word) and word.lower() in _english())


# By shape.


def _by_shape(text: str, low: str, earlier: str) -> list[_Span]:
    spans: list[_Span] = []
    for hint, kind, pattern in _shapes():
        if hint in low:
            found = re.finditer(pattern, text, re.VERBOSE)
            spans += [(*m.span(1), kind) for m in found if _HIDDEN not in m[1] and not _is("stand_in", m[1][:200])]
    if _LONG_RUN in text.encode(errors="replace").translate(_KEY_BYTES):
        spans += _keys(text)
    if _pattern("digit").search(text):
        spans += _cards(text, low, earlier)
        spans += [(*m.span(1), "password") for m in _pattern("strong").finditer(text) if not _is("familiar", m[1])]
    if low.count(" ") + low.count("\n") >= _SEED - 1 and _has_seed_words(low):
        spans += _seed_phrases(low)
    return spans


def _has_seed_words(low: str) -> bool:
    return len(_seed_words().intersection(low.replace(",", " ").split())) >= _SEED - 3


def _seed_phrases(low: str) -> Iterator[_Span]:
    """Runs of a wallet's recovery words, perhaps numbered, with room for a few that were mistyped."""
    for run in _pattern("word_list").finditer(low):
        words = list(_pattern("word").finditer(low, *run.span()))
        share = 0.6 if _words("wallet").search(low, max(0, run.start() - _NEARBY), run.start() + 40) else 0.9
        for foreign, group in groupby(words, key=lambda w: w[0] not in _seed_words() and _is("ordinary", w[0])):
            listed = [] if foreign else list(group)
            if len(listed) >= _SEED and sum(word[0] in _seed_words() for word in listed) >= share * len(listed):
                yield listed[0].start(), listed[-1].end(), "phrase"


def _keys(text: str) -> Iterator[_Span]:
    for run in _pattern("run").finditer(text):
        head = run[0][:300]  # some vendor patterns are quadratic
        if not re.search(r"[\dA-Z]", head[1:]):
            continue
        if _pattern("vendor").match(head) or any(pattern.match(head) for pattern in _vendor_formats()):
            yield *run.span(), "token" if head.startswith("eyJ") else "key"
        elif _is_random(head) and _pattern("alone").match(text, run.start()) and not _is_identifier(text, run.start()):
            yield *run.span(), "token"


def _cards(text: str, low: str, earlier: str) -> Iterator[_Span]:
    for card in _pattern("card").finditer(text):
        start = max(0, card.start() - 40)
        if _pattern("not_card").search(low, start, card.start()):
            continue
        # A mistyped number that is called a card still gives most of one away.
        if _passes_luhn(card[1]) or _words("card").search(f"{earlier[-80:]} {low[start : card.end() + 20]}"):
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


def _is_identifier(text: str, start: int) -> bool:
    return _pattern("identifier").search(text[max(0, start - 24) : start + 12]) is not None


# By label.


def _by_label(text: str, low: str) -> Iterator[_Span]:
    found = _labels().finditer(low)
    done, labels = 0, list(islice(found, _MOST_LABELS))
    for place, label in enumerate(labels):
        if label.start() < done or not (kind := _sense(low, label)):
            continue
        # Later labels take over, which keeps text that is nothing but labels cheap.
        horizon = min([label.end() + _WINDOW, *(later.start() for later in labels[place + 3 : place + 4])])
        spans = [*_before(kind, text, label), *_after(kind, text, label, horizon)]
        spans += _around(kind, text, label, spans)
        done = max([done, *(end for _, end, _ in spans[:1])])
        yield from spans
    for label in found:
        if label.start() >= done and (value := _pattern("blunt").match(text, label.end())):
            done = value.end()
            yield *value.span(1), "password"


def _sense(low: str, label: re.Match[str]) -> str:
    """The kind of secret that a label names where it stands; nothing for "postal code" or "boarding pass"."""
    start, end = label.span()
    kind: str = next(k for k in _rules()["labels"] if (own := _labels(k).match(low, start)) and own.end() == end)
    before, after = low[max(0, start - 60) : start], low[end : end + 60]
    if _pattern("not_label").match(after) or _pattern("not_label_after").search(before):
        return ""
    if kind in ("password", "phrase") and label[0] != "pass":
        return kind
    last = re.findall(r"\w+", before)[-1:] if not re.search(r"[.,:;!?\n]\W*$", before) else []
    beside = " ".join(last + _pattern("qualifier").findall(after))
    if _words("guarded").search(beside) or (kind == "code" and _words("locked").search(before + " " + after)):
        return "otp" if kind == "code" else kind
    if kind == "code" and _words("public_topic").search(before + " " + after):
        return ""
    if kind == "pin":
        return "" if _words("other_pin").search(before + label[0] + after) else kind
    if kind in ("key", "token"):
        return "" if _words("public_key").search(beside) else kind
    return "" if kind in ("code", "password") and _words("public").search(beside) else kind


def _after(kind: str, text: str, label: re.Match[str], horizon: int) -> Iterator[_Span]:
    """Walk the words after a label to its value, and on through a list of values."""
    linked, gap, at = False, 0, label.end()
    while gap <= _REACH and at < horizon and (piece := _pattern("piece").match(text, at)):
        word, at = piece["word"], piece.end()
        if piece["sign"] or _is("link", word):
            linked = _is_link(text, label, piece)
            continue
        if _HIDDEN in word or (word.lower() == label[0] and not linked):
            return
        if linked and _is("filler", word.rstrip(",")):
            gap += 1
            continue
        eligible = (
            linked or not text[label.end() : piece.start()].strip() or _stands_free(kind, text, piece.start("word"))
        )
        if eligible and (span := _value(kind, text, piece.start("word"), linked=linked, near=not gap)):
            while span:
                yield span
                more = _pattern("and").match(text, span[1])
                span = _value(kind, text, more.end(), near=True) if more else None
            return
        if _pattern("stop").search(word) and not (word[-1] in ".!?" and _pattern("goes_on").match(text, at)):
            return
        linked, gap = _pattern("points").search(text, max(0, at - 12), at) is not None, gap + 1


def _before(kind: str, text: str, label: re.Match[str]) -> Iterator[_Span]:
    """A value that comes before its label: "1234 is my PIN"."""
    first = _pattern("value_first").search(text, max(0, label.start() - _NEARBY), label.start())
    if first and (span := _value(kind, text, first.start(1), near=True)):
        yield span


def _around(kind: str, text: str, label: re.Match[str], tied: list[_Span]) -> list[_Span]:
    """Values that are unmistakable anywhere close to a label, or that resemble the one `tied` to it."""
    start, end = max(0, label.start() - _NEARBY), label.end() + _NEARBY
    if (field_end := text.find('", "', label.end(), end)) >= 0:  # the rest is another field of a JSON line
        end = field_end
    if kind in ("key", "token", "cvv") or _HIDDEN in text[start:end]:
        return []
    spans = []
    for found in _pattern("lone").finditer(text, start, end):
        if found["password"]:
            sort = kind if kind in ("password", "phrase", "access") else ""
        elif tied:
            sort = kind if tied[0][1] - tied[0][0] == len(found[0]) else ""
        elif kind in ("otp", "pin"):
            sort = kind
        else:
            sort = "otp" if found["six"] or _is_typed(text, found.start()) else ""
        if sort and _stands_free(kind, text, found.start()) and (span := _value(sort, text, found.start())):
            spans.append(span)
    return spans


def _stands_free(kind: str, text: str, at: int) -> bool:
    """Whether a value that is not tied to its label is tied to nothing else, as "project 448120" is."""
    if _is_named(text, at):
        return False
    if not text[at].isdecimal() or (kind in ("otp", "pin") and _pattern("six").match(text, at)):
        return True
    last = re.search(r"([^\W_]+)[^\S\n]+$", text[max(0, at - 20) : at])
    return (
        not last
        or not last[1].isascii()
        or any(_is(name, last[1]) for name in ("presents", "link", "guarded"))
        or _is_typed(text, at)
    )


def _is_named(text: str, at: int) -> bool:
    """Whether the words before a value say that it is something else: "order no. 1234", "my user name is jo_99"."""
    before = re.findall(r"[^\s:#=(]+", text[max(0, at - 40) : at])
    if before and _is("place", before[-1]):
        return not _is_typed(text, at)
    nouns = [word for word in before if not _is("naming", word)][-2:]
    return bool(nouns) and _is("named", nouns[-1]) and not _is("any_number", " ".join(nouns))


def _is_link(text: str, label: re.Match[str], link: re.Match[str]) -> bool:
    """Whether a word such as "is" belongs to the label, as it does not in "I lost my password and my name is Jo"."""
    if link["word"] == "from":
        return _pattern("old_to_new").match(text, link.end()) is not None
    if link["word"].lower() in ("to", "as"):
        return _words("changes").search(text[max(0, label.start() - 60) : link.start()]) is not None
    between = re.findall(r"[^\W_]+", text[label.end() : link.start()])
    if _pattern("aside").fullmatch(text, label.end(), link.start()):
        return True
    if any(_is("new_clause", word) for word in between):
        return False
    return not between or not between[0].isascii() or _is("attaches", between[0]) or _is("link", between[0])


def _value(kind: str, text: str, at: int, *, linked: bool = False, near: bool = False) -> _Span | None:
    """The secret that starts at `at`, if one does.

    The looser its tie to the label, the more it must look like a secret: `linked` follows "is" or a colon, `near`
    stands right beside the label.
    """
    if (linked or near) and (found := _pattern("grouped").match(text, at)) and _is_gibberish(found[0]):
        return *found.span(), kind
    if kind in ("code", "otp", "pin", "cvv"):
        span = _code(kind, text, at, linked=linked, near=near)
        if span or not (linked and kind == "pin" and "passcode" in text[max(0, at - 60) : at].lower()):
            return span
    if kind in ("phrase", "password") and linked and (found := _pattern("phrase").match(text, at)):
        words = re.findall(r"[^\W\d]+", found[0])
        if not any(map(_is_ordinary, words)) or (
            kind == "phrase" and sum(_is("ordinary", word) for word in words) <= 0.4 * len(words)
        ):
            return *found.span(), kind
    if (linked or near) and (found := _pattern("long").match(text, at)):
        return *found.span(1), kind
    if not (found := _pattern("value").match(text, at)):
        return None
    group = found.lastgroup or 0
    value, (start, end) = found[group], found.span(group)
    if _HIDDEN in value or _is("stand_in", value):
        return None
    if group == "bare" and (_is("familiar", value) or _is_ordinary(value)):
        return None
    if kind in ("key", "token"):
        certain = linked and _pattern("surely_key").search(text, max(0, at - 40), at)
        secret = _is_key(value, tied=linked or near) or bool(certain and _pattern("key_like").fullmatch(value))
    elif _is_mixed(value):
        secret = ((linked or near) and kind != "access") or (len(value) >= 8 and not _pattern("name").fullmatch(value))
        if kind == "access" and value.isalnum() and value.islower():
            return None  # a user name
        if kind == "access" and (pair := re.fullmatch(r"[\w.@-]+[:/](.{4,})", value)):
            start += pair.start(1)
    elif kind == "access":
        secret = False
    elif value[0].isdigit():
        return _code(kind, text, at, linked=linked, near=near)
    elif group == "quoted":
        secret = (linked or near) and not _words("complaint").search(value)
    else:
        secret = _is_password_word(text, start, end, linked=linked, near=near)
    return (start, end, kind) if secret else None


def _is_password_word(text: str, start: int, end: int, *, linked: bool, near: bool) -> bool:
    """Whether a plain word is the password rather than a remark on it. The rarer it is, the less else is needed."""
    word = text[start:end].rstrip("!?").lower()
    if len(word) < 4 or _english().get(word, _RARE) < _EVERYDAY:
        return False
    rare = _english().get(word, _RARE) >= _RARE
    alone = _ends_clause(text, end) or (rare and _pattern("then_remark").match(text, end) is not None)
    if linked:
        return alone
    return (
        near
        and word not in _english()
        and alone
        and _pattern("terse").search(text, max(0, start - 12), start) is not None
    )


def _is_gibberish(groups: str) -> bool:
    known = _ranks("english_wikipedia", "us_tv_and_film", "passwords")
    return sum(group in known for group in groups.lower().split()) <= 1


def _code(kind: str, text: str, at: int, *, linked: bool, near: bool) -> _Span | None:
    if not (found := _pattern("code").match(text, at)):
        return None
    code, around = found[1], text[max(0, at - 80) : at + 40]
    if _words("unit").match(text, found.end() + 1) or _is("date", code):
        return None
    digits = sum(map(str.isdecimal, code))
    year = re.fullmatch(r"(19|20)\d\d", code) and "year" not in around  # but "the PIN is her birth year, 1957"
    if kind == "cvv" or (kind == "otp" and len(code) == 3 and _words("card").search(around)):
        return (*found.span(1), "cvv") if code.isdecimal() and digits <= 4 else None
    if not found["number"]:
        secret = (linked or near) and (kind != "code" or _pattern("random_code").fullmatch(code) is not None)
        booking = _words("booking").search(around) or ("confirmation" in around.lower() and "-" not in code)
        secret = secret and not (kind == "code" and booking)
    elif linked or near:
        secret = digits >= (3 if linked and kind == "otp" else 4)
        if kind == "code" and (digits > 8 or re.fullmatch(r"\d{3}-\d{4}", code)):
            return None  # a phone number, more likely
        if kind == "code" and not linked and digits < 6:
            secret = secret and not year and not _pattern("then_verb").match(text, found.end())
    elif code.endswith("000"):
        secret = False  # an amount
    elif kind in ("otp", "pin") and digits < 6:
        secret = digits >= 4 and (_is_typed(text, at) or (not year and _ends_clause(text, found.end())))
    else:
        secret = digits == 6 or (kind != "code" and 6 < digits <= 8)
    return (*found.span(1), kind) if secret else None


def _is_typed(text: str, at: int) -> bool:
    return _pattern("typed").search(text, max(0, at - 20), at) is not None


def _ends_clause(text: str, at: int) -> bool:
    return _pattern("ends").match(text, at) is not None


def _is_mixed(value: str) -> bool:
    return len(value) >= 4 and bool(
        re.search(r"[^\W\d_]", value) and re.search(r"[\d!@#$%^&*+=?~]", value.rstrip("!?"))
    )


def _is_key(value: str, *, tied: bool) -> bool:
    if tied and _pattern("licence").fullmatch(value):
        return True
    if not re.fullmatch(r"[!-~]+", value) or _pattern("snake").fullmatch(value):
        return False
    mixed = _is_mixed(value) and re.search(r"\d|[A-Z].*[A-Z]", value) is not None
    return mixed and len(value) >= (10 if tied else 20)


# By question.


def _by_question(text: str, earlier: str) -> Iterator[_Span]:
    if not earlier or len(text) > _SHORT_REPLY or _HIDDEN in text:
        return
    if text.count(" ") > _REACH and not _pattern("digit").search(text):  # most messages: spare them the search
        return
    kind, outright = _asked_for(_lower(_hide_marks(earlier[-400:])))
    if not kind:
        return
    opening, linked = True, False
    for piece in islice(re.finditer(r"\S+", text), 3 * _REACH):
        word, at = piece[0].strip(",.!:"), piece.start()
        if _is("it_is", word) or _is("link", word) or not word or (opening and _is("preamble", word)):
            linked = linked or _is("it_is", word) or (word in ("is", "was") and not _is_named(text, piece.end()))
            continue
        tied = opening or linked
        if tied or _stands_free("otp" if outright and kind == "code" else kind, text, at):
            sort = "otp" if kind == "access" and word.isdecimal() else kind
            if span := _value(sort, text, at, linked=tied and outright, near=tied):
                yield span
        opening = linked = False


def _asked_for(low: str) -> tuple[str, bool]:
    """The kind of secret that a message leaves open, if any, and whether it asks for it outright."""
    if _labels().search(low):
        for sentence in reversed(re.split(r"(?<=[.?!])\s+|\n", low)):
            kinds = [kind for label in _labels().finditer(sentence) if (kind := _sense(sentence, label))]
            if kinds and not _words("asks_otherwise").search(sentence):
                kind = min(kinds, key=lambda kind: kind == "access")
                if kind in ("code", "otp") and _words("card").search(sentence):
                    kind = "cvv"
                return kind, _words("asks").search(sentence) is not None
            if sentence.endswith(("?", "？")) and not _words("refers_back").search(sentence):
                break
    return "", False
