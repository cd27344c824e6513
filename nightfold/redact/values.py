"""Decides whether the value at a place in the text is a secret of the kind that a label or question named."""

import re

from nightfold.redact import rules
from nightfold.redact.marks import HIDDEN, SecretSpan

_RARE = 5_000  # the rank from which it is unlikely to be part of a remark
_EVERYDAY = 700  # the rank by frequency up to which a word is not taken for a password


def value_at(kind: str, text: str, at: int, *, linked: bool = False, near: bool = False) -> SecretSpan | None:
    """The secret that starts at `at`, if one does.

    The looser its tie to the label, the more it must look like a secret: `linked` follows "is" or a colon, `near`
    stands right beside the label.
    """
    if (linked or near) and (found := rules.pattern("grouped").match(text, at)) and _is_gibberish(found[0]):
        return *found.span(), kind
    if kind in ("code", "otp", "pin", "cvv"):
        span = _code(kind, text, at, linked=linked, near=near)
        if span or not (linked and kind == "pin" and "passcode" in text[max(0, at - 60) : at].lower()):
            return span
    if kind in ("phrase", "password") and linked and (found := rules.pattern("phrase").match(text, at)):
        words = re.findall(r"[^\W\d]+", found[0])
        if not any(map(_is_ordinary, words)) or (
            kind == "phrase" and sum(rules.is_word("ordinary", word) for word in words) <= 0.4 * len(words)
        ):
            return *found.span(), kind
    if kind in ("phrase", "password") and linked and (span := _sentence(kind, text, at)):
        return span
    if (linked or near) and (found := rules.pattern("long").match(text, at)):
        return *found.span(1), kind
    if not (found := rules.pattern("value").match(text, at)):
        return None
    group = found.lastgroup or 0
    value, (start, end) = found[group], found.span(group)
    if HIDDEN in value or rules.is_word("stand_in", value):
        return None
    if group == "bare" and (rules.is_word("familiar", value) or _is_ordinary(value)):
        return None
    if kind in ("key", "token"):
        certain = linked and rules.pattern("surely_key").search(text, max(0, at - 40), at)
        secret = _is_key(value, tied=linked or near) or bool(certain and rules.pattern("key_like").fullmatch(value))
    elif _is_mixed(value):
        secret = ((linked or near) and kind != "access") or (
            len(value) >= 8 and not rules.pattern("name").fullmatch(value)
        )
        if kind == "access" and value.isalnum() and value.islower():
            return None  # a user name
        if kind == "access" and (pair := re.fullmatch(r"[\w.@-]+[:/](.{4,})", value)):
            start += pair.start(1)
    elif kind == "access":
        secret = False
    elif value[0].isdigit():
        return _code(kind, text, at, linked=linked, near=near)
    elif group == "quoted":
        secret = (linked or near) and not rules.words("complaint").search(value)
    else:
        secret = _is_password_word(text, start, end, linked=linked, near=near)
    return (start, end, kind) if secret else None


def stands_free(kind: str, text: str, at: int) -> bool:
    """Whether a value that is not tied to its label is tied to nothing else, as "project 448120" is."""
    if is_named(text, at):
        return False
    if not text[at].isdecimal() or (kind in ("otp", "pin") and rules.pattern("six").match(text, at)):
        return True
    last = re.search(r"([^\W_]+)[^\S\n]+$", text[max(0, at - 20) : at])
    return (
        not last
        or not last[1].isascii()
        or any(rules.is_word(name, last[1]) for name in ("presents", "link", "guarded"))
        or is_typed(text, at)
    )


def is_named(text: str, at: int) -> bool:
    """Whether the words before a value say that it is something else: "order no. 1234", "my user name is jo_99"."""
    before = re.findall(r"[^\s:#=(]+", text[max(0, at - 40) : at])
    if before and rules.is_word("place", before[-1]):
        return not is_typed(text, at)
    nouns = [word for word in before if not rules.is_word("naming", word)][-2:]
    return bool(nouns) and rules.is_word("named", nouns[-1]) and not rules.is_word("any_number", " ".join(nouns))


def is_typed(text: str, at: int) -> bool:
    return rules.pattern("typed").search(text, max(0, at - 20), at) is not None


def is_remark(words: str) -> bool:
    """Whether words that stand where a secret would are about it: "not working", "my mother's maiden name"."""
    first, *rest = words.split()
    if rules.words("about_secret").search(words):
        return True
    return (
        _is_ordinary(first) and not (len(rest) == 1 and not _is_ordinary(rest[0])) and not "".join(rest)[:1].isupper()
    )


def _sentence(kind: str, text: str, at: int) -> SecretSpan | None:
    """A password that is a sentence has its own subject and verb, where a remark goes on from the "is" before it."""
    if not (found := rules.pattern("sentence").match(text, at)) or rules.words("about_secret").search(found[1]):
        return None
    first, *rest = found[1].lower().split()
    telling = sum(not _is_ordinary(word) for word in rest)
    if rules.is_word("subject", first):
        secret = telling >= 2
    elif not rules.pattern("has_verb").search(found[1]):
        secret = False
    elif rules.is_word("determiner", first):
        secret = telling >= 3 or (telling == 2 and any(rules.is_word("copula", word) for word in rest))
    elif _is_ordinary(first) or rules.is_word("filler", first) or rules.is_word("determiner", rest[0]):
        secret = False  # "too short", or an order: "ask the host"
    else:
        secret = telling >= 1 + len(rest) // 4
    return (*found.span(1), kind) if secret else None


def _is_ordinary(word: str) -> bool:
    """Whether people say this word about a password: "expired" and "creepy", but not "jelly" or "gonefishing"."""
    if rules.is_word("ordinary", word := re.sub(r"['’]s$|[!?]+$", "", word)):
        return True
    if not word[1:].islower() or word.lower() in rules.ranks("passwords", "female_names", "surnames"):
        return False
    return rules.is_word("describing", word) or (
        rules.is_word("perhaps_describing", word) and word.lower() in rules.english()
    )


def _is_password_word(text: str, start: int, end: int, *, linked: bool, near: bool) -> bool:
    """Whether a plain word is the password rather than a remark on it. The rarer it is, the less else is needed."""
    word = text[start:end].rstrip("!?").lower()
    if len(word) < 4 or rules.english().get(word, _RARE) < _EVERYDAY:
        return False
    rare = rules.english().get(word, _RARE) >= _RARE
    alone = _ends_clause(text, end) or (rare and rules.pattern("then_remark").match(text, end) is not None)
    if linked:
        return alone
    return (
        near
        and word not in rules.english()
        and alone
        and rules.pattern("terse").search(text, max(0, start - 12), start) is not None
    )


def _is_gibberish(groups: str) -> bool:
    return sum(group in rules.known_words() for group in groups.lower().split()) <= 1


def _code(kind: str, text: str, at: int, *, linked: bool, near: bool) -> SecretSpan | None:
    if not (found := rules.pattern("code").match(text, at)):
        return None
    code, around = found[1], text[max(0, at - 80) : at + 40]
    if rules.words("unit").match(text, found.end() + 1) or rules.is_word("date", code):
        return None
    digits = sum(map(str.isdecimal, code))
    year = re.fullmatch(r"(19|20)\d\d", code) and "year" not in around  # but "the PIN is her birth year, 1957"
    if kind == "cvv" or (kind == "otp" and len(code) == 3 and rules.words("card").search(around)):
        return (*found.span(1), "cvv") if code.isdecimal() and digits <= 4 else None
    if not found["number"]:
        secret = (linked or near) and (kind != "code" or rules.pattern("random_code").fullmatch(code) is not None)
        booking = rules.words("booking").search(around) or ("confirmation" in around.lower() and "-" not in code)
        secret = secret and not (kind == "code" and booking)
    elif linked or near:
        secret = digits >= (3 if linked and kind == "otp" else 4)
        if kind == "code" and (digits > 8 or re.fullmatch(r"\d{3}-\d{4}", code)):
            return None  # a phone number, more likely
        if kind == "code" and not linked and digits < 6:
            secret = secret and not year and not rules.pattern("then_verb").match(text, found.end())
    elif code.endswith("000"):
        secret = False  # an amount
    elif kind in ("otp", "pin") and digits < 6:
        secret = digits >= 4 and (is_typed(text, at) or (not year and _ends_clause(text, found.end())))
    else:
        secret = digits == 6 or (kind != "code" and 6 < digits <= 8)
    return (*found.span(1), kind) if secret else None


def _ends_clause(text: str, at: int) -> bool:
    return rules.pattern("ends").match(text, at) is not None


def _is_mixed(value: str) -> bool:
    return len(value) >= 4 and bool(
        re.search(r"[^\W\d_]", value) and re.search(r"[\d!@#$%^&*+=?~]", value.rstrip("!?"))
    )


def _is_key(value: str, *, tied: bool) -> bool:
    if tied and rules.pattern("licence").fullmatch(value):
        return True
    if not re.fullmatch(r"[!-~]+", value) or rules.pattern("snake").fullmatch(value):
        return False
    mixed = _is_mixed(value) and re.search(r"\d|[A-Z].*[A-Z]", value) is not None
    return mixed and len(value) >= (10 if tied else 20)
