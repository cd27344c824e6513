"""Digests an episode: what it was about, what is left open, and the identifiers that must stay exact."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from nightfold.language.phrases import words
from nightfold.language.sentences import sentences, shorten
from nightfold.language.vocabulary import CHATTER
from nightfold.model import DIRECT, FORGOTTEN, Digest, Message, Observation, Remark
from nightfold.redact import redact

KEYWORDS, IDENTIFIERS, REPORTS = 5, 12, 30
_READ = 2000  # characters of each message that count towards keywords

_WORD = re.compile(r"[^\W\d_]{3,24}")
_SILENT = re.compile(r"\b(?:HEARTBEAT_OK|NO_REPLY)\b")
_PLACEHOLDER = re.compile(r"\[[\w -]{1,24}(?:\]|: )")
_HAS_MARK = re.compile(r"[\d@/]")
_IDENTIFIER = re.compile(
    r"""https?://\S+ | [\w.+-]+@[\w-]+(?:\.[\w-]+)+ | [\w-]+(?:\.[\w-]+)*\.[a-z]{2,}/\S+   # links and addresses
    | ~?/?(?:[\w.-]+/)+[\w-]+\.\w{1,5} | \#\d{2,} | \+?\d{6,}                              # paths, tickets, numbers
    | (?=.*\d)(?=.*[A-Z])[A-Z\d][A-Z\d-]{4,} | (?=.*\d)(?=.*[a-f])[a-f\d-]{7,40}           # references, hashes""",
    re.VERBOSE,
)


def is_silent(message: Message) -> bool:
    """An agent's way of saying that a scheduled check found nothing."""
    return message.role == "assistant" and "_" in message.text and bool(_SILENT.search(message.text))


def digest(episode: Sequence[Message], observations: Sequence[Observation]) -> Digest | None:
    """None when nothing was said: only system and tool text, or heartbeats that found nothing."""
    said = [m for m in episode if m.role in ("user", "assistant", "contact") and not (is_silent(m) or m.is_handwriting)]
    said = [m for m in said if FORGOTTEN not in m.text or words(m.text.replace(FORGOTTEN, ""))]
    if not said:
        return None
    people = [message for message in said if message.role != "assistant"]
    counts = _count_words(said)
    remarks = [*islice(_heartbeats(episode, bool(people)), REPORTS), *islice(_identifiers(said), IDENTIFIERS)]
    if people and said[0].channel != DIRECT:
        remarks.insert(0, _gist(people, counts))
    if said[-1].text.endswith(("?", "？")) and not only_chatter(question := sentences(said[-1].text)[-1]):
        remarks.append(Remark("unanswered", shorten(question), said[-1].key))
    return Digest(
        source=said[0].source,
        start=said[0].time,
        end=said[-1].time,
        messages=len(said),
        keywords=tuple(word for word, _ in counts.most_common(KEYWORDS)),
        speakers=tuple(dict.fromkeys(m.speaker for m in said if m.role == "contact" and m.speaker))[:12],
        # Out of its message, a line can look like a secret to the checks that follow.
        remarks=tuple(remark for remark in remarks if redact(remark.text) == remark.text),
        observations=tuple(observation.id for observation in observations),
    )


def only_chatter(text: str) -> bool:
    return all(word in CHATTER for word in _WORD.findall(text.lower()))


def _count_words(said: Sequence[Message]) -> Counter[str]:
    """People's words count twice: the assistant says much that is beside the point."""
    text = " ".join(f"{m.text[:_READ]} " * (1 if m.role == "assistant" else 2) for m in said)
    counts = Counter(_WORD.findall(_PLACEHOLDER.sub(" ", text).lower()))
    for word in CHATTER.intersection(counts).union(m.speaker.lower() for m in said):
        del counts[word]
    return counts


def _gist(people: Sequence[Message], counts: Counter[str]) -> Remark:
    """The sentence that carries most of the episode's words."""

    def weight(candidate: tuple[str, Message]) -> float:
        found = _WORD.findall(candidate[0].lower())
        return float(sum(counts.get(word, 0) for word in set(found)) / (8 + len(found)))

    sentence, message = max(((s, m) for m in people[:50] for s in sentences(m.text[:_READ])), key=weight)
    return Remark("gist", shorten(sentence), message.key)


def _heartbeats(episode: Sequence[Message], attended: bool) -> Iterator[Remark]:
    """What the assistant reported with nobody asking."""
    prompted = not attended
    for message, following in pairwise([*episode, None]):
        assert message
        if message.role in ("user", "contact", "system"):
            prompted = not attended or (message.role == "system" and "heartbeat" in message.text[:400].lower())
        last = not following or following.role != "tool"  # what comes before a tool call only announces it
        if prompted and last and message.role == "assistant" and not is_silent(message):
            yield Remark("heartbeat", shorten(message.text), message.key)


def _identifiers(said: Sequence[Message]) -> Iterator[Remark]:
    seen = set()
    for message in said:
        text = message.text[:20_000]
        for word in text.split() if _HAS_MARK.search(text) else ():
            word = word.strip("\"'`“”‘’()[]<>*,.;:!?")
            if 2 < len(word) <= 200 and not word.isalpha() and word not in seen and _IDENTIFIER.fullmatch(word):
                seen.add(word)
                yield Remark("identifier", word, message.key)
