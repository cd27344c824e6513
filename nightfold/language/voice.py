"""Restates what somebody said of themselves so that it stands alone: "I love my job" becomes "Loves their job."."""

import re
from dataclasses import dataclass

from nightfold.language.vocabulary import bundled

_PAST = frozenset(bundled("past-verbs.txt").split())
_AFTER_VERB = frozenset("my our a an the some to up out on in at with for".split())
_FIXED = _PAST | frozenset(
    "can cannot could may might must shall should will would ought is has does cant wont didnt better".split()
)
_SINGULAR = {
    "am": "is", "are": "is", "were": "was", "have": "has", "do": "does", "go": "goes", "don't": "doesn't",
    "dont": "doesn't", "haven't": "hasn't", "havent": "hasn't", "aren't": "isn't", "weren't": "wasn't",
    "gotta": "has to", "wanna": "wants to",
}  # fmt: skip
_SHORTENED = {"m": "am", "re": "are", "ve": "have", "ll": "will", "d": "would"}
_ADVERBS = (
    r"(?:(?!(?:ap|re|sup|multip|f|re?p|comp)ly\b)\w+ly|just|also|never|always|still|often|sometimes"
    r"|now|already|even|ever|much|very|kinda|sorta|(?:kind|sort)[ ]of|no[ ]longer|almost|once|first|both"
    r"|all|either|rather|quite|seldom|too|so|def|totes)"
)
_PRONOUN = re.compile(
    rf"""(?<![\w/@.#'<-])(?:
      (?P<subject>i|we)(?:'(?P<short>m|re|ve|ll|d)|(?<=i)(?P<bare>m|ve))?(?![\w/@'-]|\.\w)
        (?P<adverbs>(?:\ {_ADVERBS}\b)*)(?:\ (?P<verb>[a-z']+)(?![\w-]))?
      | (?P<other>my|our|me|us|mine|ours|myself|ourselves)(?![\w/@-]|\.\w)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_THEY = {"my": "their", "our": "their", "me": "them", "us": "them", "mine": "theirs", "ours": "theirs"}
_QUOTED = re.compile(r"""("[^"]*"|“[^”]*”|`[^`]*`|(?<!\w)'[^']{2,80}'(?!\w))""")
# In texting the subject is often left out before these.
_DROPPED = re.compile(
    rf"(?:{_ADVERBS} )*(?:love|hate|like|prefer|need|gotta|have|live|enjoy|want|am|can'?t stand"
    rf"|don'?t (?:like|eat|drink))\b",
    re.IGNORECASE,
)
_PRESENT = frozenset(bundled("present-verbs.txt").split())
_OPENING = re.compile(rf"i(?P<short>'m|'ve|'ll|'d|m|ve)?(?: {_ADVERBS})* (?P<verb>[a-z']+)(?![\w-])", re.IGNORECASE)
# Words whose third person would need more than a change of the word itself, or would be ambiguous after one.
_TANGLED = re.compile(r"\b(?:i|im|ive|we|our|us|ours|mine|\w+sel(?:f|ves)|they|their|them|u|ur)\b", re.IGNORECASE)
_LISTENER = re.compile(r"\byour?s?\b", re.IGNORECASE)
_SECOND_CLAUSE = re.compile(r"[,;:!?—–]\s|\. | - |\b(?:and|but|or|so|then|n)\b|&", re.IGNORECASE)


@dataclass(frozen=True)
class Voice:
    name: str = "the user"
    instruction: bool = False  # an order keeps its subject, and reads as one

    @property
    def implied(self) -> bool:
        """Whose memory it is goes without saying, at the start of a statement."""
        return self.name == "the user" and not self.instruction


def _singular(verb: str) -> str:
    if verb in _SINGULAR:
        return _SINGULAR[verb]
    if verb in _FIXED or verb.endswith("n't") or re.search(r"(?<!e)ed$|reed$|[aeiouy].*ing$|[^su]s$", verb):
        return verb
    return re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"(s|sh|ch|x|z|o)$", r"\1e", verb)) + "s"


def _with_subject(text: str, voice: Voice) -> str:
    """With the "I" that texting leaves out."""
    text = " ".join(text.replace("’", "'").split()).strip(" ,;:-–—")
    first, second, *_ = [*text.lower().split(maxsplit=2), "", ""]
    past = (first in _PAST or first.endswith("ed")) and second in _AFTER_VERB
    if not voice.instruction and first == "been":
        return f"I have b{text[1:]}"
    if not voice.instruction and (past or _DROPPED.match(text)):
        return f"I {text[0].lower()}{text[1:]}"
    return text


def _is_one_clause(text: str, thing: str) -> bool:
    return not _TANGLED.search(text) and not _SECOND_CLAUSE.search(text.replace(thing, ""))


def is_plain(text: str, voice: Voice, thing: str = "") -> bool:
    """Whether `restate` cannot get it wrong: an order, or one clause whose subject is "I" or starts with "my".

    `thing` is a phrase in it that is known to be no clause, such as "fish and chips".
    """
    text = _with_subject(text, voice)
    if voice.instruction:
        return not _TANGLED.search(text)
    if _LISTENER.search(text):
        return False
    if not (opening := _OPENING.match(text)):
        return text.lower().startswith("my ") and _is_one_clause(text, thing)
    verb, rest = opening["verb"].lower(), text[opening.end() :]
    known = opening["short"] or verb in _PRESENT or verb in _PAST or verb.endswith("ed")
    return bool(known) and _is_one_clause(rest, thing)


def restate(text: str, voice: Voice) -> str:
    text, named = _with_subject(text, voice), False

    def third_person(found: re.Match[str], at_start: bool) -> str:
        nonlocal named
        word, opens = (
            found["subject"] or found["other"],
            at_start or found.string[: found.start()].endswith((". ", "! ", ": ")),
        )
        titled = (
            word == "I" and re.search(r"(?<=[\w,] )[A-Z]\w+ $", found.string[: found.start()]) and not found["verb"]
        )
        if titled or (word not in ("I", "i") and word[0].isupper() and not opens and not text.isupper()):
            return found[0]  # part of a name: My Neighbour Totoro, the US, Elizabeth I
        first, named = not named, True
        if found["other"]:
            word = word.lower()
            if first and word not in ("myself", "ourselves"):
                return voice.name if word in ("me", "us") else f"{voice.name}'s"
            return _THEY.get(word, "themselves")
        helper, adverbs, verb = (
            _SHORTENED.get((found["short"] or found["bare"] or "").lower()),
            found["adverbs"],
            found["verb"] or "",
        )
        if re.search(
            r"\b(?:my|our) (?:\w+ ){1,2}and $", found.string[: found.start()], re.IGNORECASE
        ):  # "my kids and I"
            helper = "are" if helper == "am" else helper
            return " ".join(filter(None, [voice.name, helper, adverbs.strip(), verb]))
        if not first:
            helper, verb = (
                "are" if helper == "am" else helper,
                {"am": "are", "was": "were", "wasn't": "weren't"}.get(verb, verb),
            )
        elif helper:
            helper = _SINGULAR.get(helper, helper)
        elif verb:
            verb = _singular(verb.lower())
        adverbs = re.sub(r" (?:all|both)\b", "", adverbs) if first else adverbs
        subject = "they" if not first else "" if at_start and voice.implied else voice.name
        return " ".join(filter(None, [subject, helper, adverbs.strip(), _THEY.get(verb, verb)]))

    parts = _QUOTED.split(text)
    for n in range(0, len(parts), 2):
        parts[n] = _PRONOUN.sub(lambda found, n=n: third_person(found, not n and not found.start()), parts[n])
    return as_sentence("".join(parts))


def as_sentence(text: str) -> str:
    text = text.strip().rstrip("!,;: ")
    first = text.partition(" ")[0]
    if (
        first.islower() and first.replace("'", "").replace("-", "").rstrip(",:").isalpha()
    ):  # not iPhone, not example.com
        text = text[0].upper() + text[1:]
    return text if text.rstrip("\"”')").endswith((".", "?", "…", "。")) else f"{text}."
