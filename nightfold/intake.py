"""The one way in for messages: give each its day and key, redact it, and store it unless it is known."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from nightfold.episodes import CONTEXT, REACH, context
from nightfold.log import Line
from nightfold.model import BLOCK_CLOSE, BLOCK_OPEN, Message, short_hash
from nightfold.phrases import Phrase, blank
from nightfold.redact import redact
from nightfold.settings import UserSettings
from nightfold.storage.disk import AMONG, as_json
from nightfold.storage.home import User
from nightfold.storage.store import NEVER_READ, Store

# A block that was cut short has no closing mark, and runs to the end of the message.
_RECALLED = re.compile(rf"{BLOCK_OPEN}.*?(?:{BLOCK_CLOSE}|\Z)", re.DOTALL)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069\ufeff]")


@dataclass
class Admitted:
    new: int = 0
    edited: int = 0
    duplicates: int = 0
    forgotten: int = 0  # skipped, because they were erased on request
    empty: int = 0
    days: set[date] = field(default_factory=set)  # that now wait to be consolidated


def clean(text: str) -> str:
    text = _RECALLED.sub("", text) if BLOCK_OPEN in text else text
    return _CONTROL.sub("", text.replace("\r\n", "\n").replace("\r", "\n")).strip()


def local_time(line: Line, settings: UserSettings) -> datetime:
    """A time without an offset is a wall clock's: its day is as written, in whichever zone."""
    zone = ZoneInfo(line.timezone) if line.timezone else settings.zone_at(line.time)
    if not line.time.tzinfo:
        return line.time.replace(tzinfo=zone or UTC)
    return line.time.astimezone(zone) if zone else line.time


def request_run(user: User, store: Store, days: Iterable[date]) -> None:
    """Call inside the transaction that changes the days: the marker then exists before the change does."""
    for day in days:
        store.wait(day)
        user.home.pending.mark(user.key, day)


class Intake:
    """Admits one source's lines for one user, in as many batches as the caller likes."""

    def __init__(self, user: User, file: str | None = None) -> None:
        self.user, self.file, self.admitted = user, file, Admitted()
        # Identical lines without ids at one moment are separate messages. Only each conversation's latest moment is kept.
        self._twins: dict[str, tuple[datetime, Counter[str]]] = {}

    def add(self, lines: Iterable[Line]) -> Admitted:
        """Everything is on disk when this returns. The result counts all batches so far."""
        with self.user.store() as store, store.transaction():
            settings, marks = store.settings, store.get("forgotten", [], list[Phrase])
            closed = set(store.get("forgotten conversations", []))
            conversations: dict[str, list[Message]] = defaultdict(list)
            for line in lines:
                message = self._message(line, settings)
                if not message.text:
                    self.admitted.empty += 1
                elif closed and short_hash(message.conversation) in closed:
                    self.admitted.forgotten += 1
                else:
                    conversations[message.conversation].append(message)
            days: set[date] = set()
            for messages in conversations.values():
                days |= self._store(store, sorted(messages, key=lambda message: message.time.timestamp()), marks)
            request_run(self.user, store, days)
            self.admitted.days |= days
        return self.admitted

    def _message(self, line: Line, settings: UserSettings) -> Message:
        attached = (f"[{item.type}: {item.text}]" for item in line.attachments if item.text)
        text = clean("\n".join([line.text, *attached]))
        channel, speaker = clean(line.channel or "").lower() or "chat", clean(line.speaker or "")
        conversation, name = clean(line.conversation or "") or channel, clean(line.id or "")
        if not name:
            # Digits are left out of the hash, or a short secret could be found from it by trial.
            content = short_hash(
                line.time.timestamp() if line.time.tzinfo else line.time,
                line.role,
                speaker,
                re.sub(r"\d", "", redact(text)),
            )
            if conversation not in self._twins or self._twins[conversation][0] != line.time:
                self._twins[conversation] = line.time, Counter()
            twins = self._twins[conversation][1]
            twins[content] += 1
            name = short_hash(content, twins[content], length=12)
        time = local_time(line, settings)
        return Message(short_hash(conversation, name), conversation, name, time, line.role, text, speaker, channel)

    def _store(self, store: Store, messages: Sequence[Message], marks: Sequence[Phrase]) -> set[date]:
        """Stores messages of one conversation, in order of time, and returns the days that changed."""
        sql = f"SELECT key, text, sealed, former FROM messages WHERE key {AMONG}"
        known = {key: rest for key, *rest in store.rows(sql, as_json([message.key for message in messages]))}
        latest = store.one("SELECT max(at) FROM messages WHERE conversation = ?", messages[0].conversation)
        new, edits = [], {}
        previous = next(iter(store.before(messages[0], 1)), None) if latest else None
        for message in messages:
            if latest and message.key not in known and message.time.timestamp() <= latest + REACH.total_seconds():
                said = [*filter(None, [previous]), *store.before(message, 1)]
                previous = max(said, key=lambda earlier: earlier.time, default=None)
            message = previous = _cleared(message, previous, marks)
            text, sealed, former = known.setdefault(message.key, [None, False, ""])
            if text is None:
                new.append(message)
            elif sealed:
                self.admitted.forgotten += 1
                continue
            elif text == message.text or short_hash(message.text) in former or _redacted_since(text, message, store):
                self.admitted.duplicates += 1
                continue
            else:
                edits[message.key] = text, message.text
            known[message.key][0] = message.text
        store.insert(new, self.file and blank(self.file, (span for mark in marks for span in mark.spans(self.file))))
        for key, (old, text) in edits.items():
            store.reword(key, old, text)
        self.admitted.new += len(new)
        self.admitted.edited += len(edits)
        moved = [m for m in new if latest and m.time.timestamp() < latest]
        moved += store.messages_by_key(edits) if edits else []
        return {message.day for message in [*new, *moved]} | _unsettle(store, moved)


def _cleared(message: Message, previous: Message | None, marks: Sequence[Phrase]) -> Message:
    """Without secrets, and without phrases that were forgotten after it was said."""
    recent = previous and message.time - previous.time <= REACH
    message = replace(message, text=redact(message.text, previous.text if previous and recent else ""))
    if marks := [mark for mark in marks if not mark.until or message.time <= mark.until]:
        fields = {name: getattr(message, name) for name in ("text", "conversation", "id", "speaker", "channel")}
        return replace(
            message, **{n: blank(v, (s for mark in marks for s in mark.spans(v))) for n, v in fields.items()}
        )
    return message


def _redacted_since(stored: str, message: Message, store: Store) -> bool:
    """Whether the texts differ only by a secret that the stored conversation gives away, and this file does not."""
    return any(redact(message.text, earlier.text) == stored for earlier in store.before(message, 1))


def _unsettle(store: Store, moved: Iterable[Message]) -> set[date]:
    """A late or edited message changes what the next ones mean: a "yes" gains its question, a number becomes a code."""
    days = set()
    for message in moved:
        for n, later in enumerate(store.after(message)):
            if n == 0 and (text := redact(later.text, message.text)) != later.text:
                store.rows("UPDATE messages SET text = ?, read = 0 WHERE key = ?", text, later.key)
                store.bump("revision")
                days.add(later.day)
            before = store.before(later, CONTEXT + 1)
            without = [earlier for earlier in before if earlier.key != message.key]
            if context(before, later) != context(without, later):
                store.rows("UPDATE messages SET read = 0 WHERE key = ? AND read != ?", later.key, NEVER_READ)
                days.add(later.day)
    return days
