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
_INVERTED = re.compile(
    r"(?:.*?[,:;—] )??(?:(?:so|and|ok|okay) )?(?P<wh>(?:wh(?:at|ich|ere|en|o|y)|how)\b[\w ]*?)?(?:'s"
    r"| ?\b(?P<aux>are|do|did|have|were|would|will|can|is|was|should|shall))"
    r" (?P<who>you|your|i)\b(?P<rest>[^?]*)\?\W*",
    re.IGNORECASE,
)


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


def restate(text: str, voice: Voice) -> str:
    text = " ".join(text.replace("’", "'").split()).strip(" ,;:-–—")
    first, second, *_ = [*text.lower().split(maxsplit=2), "", ""]
    past = (first in _PAST or first.endswith("ed")) and second in _AFTER_VERB
    if not voice.instruction and first == "been":
        text = f"I have b{text[1:]}"
    elif not voice.instruction and (past or _DROPPED.match(text)):
        text = f"I {text[0].lower()}{text[1:]}"
    named = False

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
                return voice.name + "'s" * (word not in ("me", "us"))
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


def answered(question: str, answer: str | None, *, yes: bool = True) -> str | None:
    """A question to the speaker with its short answer, said whole. `answer` is None for yes or no."""
    if not (found := _INVERTED.fullmatch(question.replace("’", "'").strip())):
        return None
    swaps = {
        "you": "I",
        "your": "my",
        "yours": "mine",
        "yourself": "myself",
        "you're": "I'm",
        "me": "you",
        "i": "you",
        "my": "your",
    }
    rest = re.sub(r"[\w']+", lambda word: swaps.get(word[0].lower(), word[0]), found["rest"])
    rest = re.sub(r"\b(for|to|with|ask|remind|tell|send|call|text|book|let|give|ping|notify) I\b", r"\1 me", rest)
    aux, who, negation = (found["aux"] or "is").lower(), found["who"].lower(), "" if yes else " not"
    if who == "your":
        return f"My{rest} {aux} {answer}" if answer else None
    if who == "i":  # "Should I always book the aisle?"
        return None if answer else f"{'' if yes else 'Do not'}{rest}"
    aux = {"are": "am", "were": "was"}.get(aux, aux)
    clause = f"I{'' if aux == 'do' and yes else f' {aux}'}{negation}{rest}"
    if not answer:
        return clause
    wh = (found["wh"] or "").strip().lower()
    if (
        wh == "where"
        and not re.search(r"\b(?:from|to|at|in)$", rest)
        and not re.match(r"(?:in|at|on|near|from|to)\b", answer, re.I)
    ):
        return f"{clause} {'at' if 'work' in rest or 'stud' in rest else 'to' if 'going' in rest else 'in'} {answer}"
    return f"{clause} {answer}" if wh in ("where", "when") else f"{clause}: {answer}"
