"""What a model is shown of a day: people's words, a little of the assistant's, and no tool or system text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, pairwise

from nightfold.engines.openai.prompts import Prompt
from nightfold.language.sentences import sentences, shorten
from nightfold.model import Episode, Message
from nightfold.reconcile.digest import is_silent

MAX_REQUEST_CHARS = 32_000
MAX_MESSAGE_CHARS = 16_000  # what is longer was pasted, and is read by its two ends
CONTEXT_CHARS, REPORT_CHARS, QUESTION_CHARS, OPENING_CHARS = 200, 600, 120, 48
SHORT_REPLY_CHARS = 60  # may mean nothing without the question before it
MAX_UNABRIDGED_CHARS = 3000  # of the assistant's in a day; abridging so little saves less than its instructions take
MIN_SPLIT_CHARS = 500  # a message is not split below this
_LINE_OVERHEAD_CHARS = 10

_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_LINE_BREAK = re.compile(r"\n\s*")  # shown as a sign, since it helps to tell what was pasted
_CONCRETE = re.compile(
    r"\d|https?:|\w[/@_]\w|^\W*(?:done|[a-z]+ed|sent|found)\b"
    r"|\bI(?:['’]ve| have| just)? (?:\w+ed|sent|set|found|made|put|paid|wrote)\b"
    r"|\bI(?:['’]ll| will)\b",
    re.IGNORECASE,
)
_ACCEPTS = re.compile(
    r"\b(?:go ahead\W*$|go (?:with|for) (?:that|it|the|your)"
    r"|(?:let['’]?s|please|yes|ok|okay),? (?:do|book|use) (?:that|it)\b"
    r"|the (?:first|second|third|last) (?:one|option))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class NumberedLine:
    message: Message
    text: str  # empty when the message is not shown

    def __str__(self) -> str:
        name = "@" + shorten(self.message.speaker, 40)
        return f"{({'user': 'U', 'assistant': 'A'}).get(self.message.role, name)}: {self.text}"


@dataclass(frozen=True)
class Talk:
    """An episode, or a part of one."""

    lines: Sequence[NumberedLine]
    earlier: Sequence[NumberedLine] = ()

    @classmethod
    def of(cls, episode: Episode, abridge: bool) -> "Talk":
        lines = list(_lines([*episode.earlier, *episode.messages], abridge))
        return cls(lines).after(len(episode.earlier))

    @property
    def shown(self) -> list[NumberedLine]:
        return [line for line in self.lines if line.text]

    @property
    def size(self) -> int:
        return sum(len(line.text) + _LINE_OVERHEAD_CHARS for line in [*self.earlier, *self.shown])

    def after(self, n: int) -> "Talk":
        """From line `n` on, with the end of what came before as context."""
        before = [line for line in [*self.earlier, *self.lines[:n]] if line.text][-3:]
        return Talk(self.lines[n:], [replace(line, text=_ends(line.text, CONTEXT_CHARS)) for line in before])

    def halves(self) -> list["Talk"]:
        """Empty when it is too small to split. A lone message is cut in two, and is then in both halves."""
        places = [n for n, line in enumerate(self.lines) if line.text]
        if len(places) > 1:
            middle = places[len(places) // 2]
            return [replace(self, lines=self.lines[:middle]), self.after(middle)]
        line = self.lines[places[0]]
        if len(line.text) < MIN_SPLIT_CHARS:
            return []
        half = len(line.text) // 2
        cut = line.text.rfind(". ", half // 2, half) + 1 or half
        parts = [replace(line, text=text) for text in (line.text[:cut], line.text[cut:])]
        return replace(self, lines=[*self.lines[: places[0]], *parts, *self.lines[places[0] + 1 :]]).halves()


def _ends(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]} … {text[-limit // 2 :]}"


def _lines(messages: Sequence[Message], abridge: bool) -> Iterator[NumberedLine]:
    scheduled = False  # since a heartbeat, nobody has spoken: the digest keeps what it found as it stands
    for message, following in pairwise([*messages, None]):
        assert message
        beat = "heartbeat" in message.text[:400].lower()
        if message.role in ("user", "contact"):
            scheduled = beat and bool(following and is_silent(following))
        scheduled |= beat and message.role == "system"
        if scheduled or message.role in ("system", "tool") or is_silent(message):
            yield NumberedLine(message, "")
        elif message.role == "assistant" and abridge:
            yield NumberedLine(message, _abridged(_CODE.sub("…", message.text), following))
        else:
            text = _LINE_BREAK.sub(" ¶ ", _CODE.sub(lambda code: _ends(code[0], CONTEXT_CHARS), message.text))
            yield NumberedLine(message, _ends(" ".join(text.split()), MAX_MESSAGE_CHARS))


def _abridged(text: str, following: Message | None) -> str:
    """What it reports (nothing, before a tool call), and what it asks if the reply is short; else how it opens."""
    said = [" ".join(sentence.split()) for sentence in sentences(_ends(text, MAX_MESSAGE_CHARS)) if sentence.strip()]
    answer = following.text if following and following.role in ("user", "contact") else ""
    if len(answer) <= SHORT_REPLY_CHARS and _ACCEPTS.search(answer):  # what was agreed to is only here
        return _ends(" ".join(said), 2 * REPORT_CHARS)
    kept, room = {}, 0 if following and following.role == "tool" else REPORT_CHARS
    for n, sentence in enumerate(said):
        # A long answer's first sentence is often its result, in whichever language.
        if room > OPENING_CHARS and (_CONCRETE.search(sentence) or (not n and len(text) > REPORT_CHARS)):
            kept[n] = shorten(sentence, room)
            room -= len(kept[n])
    reply = sentences(answer[:CONTEXT_CHARS])
    if reply and len(reply[0]) <= SHORT_REPLY_CHARS and said and said[-1].endswith(("?", "？")):
        kept.setdefault(len(said) - 1, _ends(said[-1], QUESTION_CHARS))
    return " ".join(kept.values()) or shorten(" ".join(said), OPENING_CHARS)


def pack(episodes: Sequence[Episode]) -> Iterator[list[Talk]]:
    """One user-day's episodes, in as few requests as keep their order."""
    batch: list[Talk] = []
    assistant_chars = sum(len(m.text) for episode in episodes for m in episode.messages if m.role == "assistant")
    waiting = [Talk.of(episode, abridge=assistant_chars > MAX_UNABRIDGED_CHARS) for episode in episodes][::-1]
    while waiting:
        if (talk := waiting.pop()).size > MAX_REQUEST_CHARS:
            waiting += reversed(talk.halves())
            continue
        if sum(other.size for other in batch) + talk.size > MAX_REQUEST_CHARS:
            yield batch
            batch = []
        batch.append(talk)
    if batch:
        yield batch


def prompt_for(talks: Sequence[Talk]) -> Prompt:
    """Lines count from 1, on through all the conversations."""
    rows, numbers = [], count(1)
    for talk in talks:
        name = next((line.message.speaker for line in talk.shown if line.message.role == "user"), "")
        rows += [f"# U is {shorten(name, 40)}" if name else "#", *map(str, talk.earlier)]
        rows += (f"{next(numbers)} {line}" for line in talk.shown)
    roles = {line.message.role for talk in talks for line in talk.shown}
    needed = {"assistant": "assistant" in roles or "contact" not in roles, "contacts": "contact" in roles}
    return Prompt("observe", "\n".join(rows), tuple(extra for extra, wanted in needed.items() if wanted))
