"""The one way in for messages: give each its day and key, redact it, and store it unless it is known."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta, timezone
from functools import cache, partial
from zoneinfo import ZoneInfo

import msgspec
from msgspec.structs import replace

from nightfold.language.cleaning import clean
from nightfold.language.phrases import Phrase, blank, marked_spans
from nightfold.log import Carried, Line
from nightfold.model import NAME_FIELDS, Message, Role, short_hash
from nightfold.reconcile.episodes import CONTEXT, REACH, context
from nightfold.redact import redact
from nightfold.settings import UserSettings
from nightfold.storage.home import User
from nightfold.storage.messages import KnownMessage
from nightfold.storage.projects import project_name
from nightfold.storage.store import Store

_DIGITS = re.compile(r"\d+")
_PEOPLE = {"user", "contact"}
# How far ahead a time can be through a clock's drift, and through a wrong zone. One still further on waits for its day.
CLOCK_DRIFT, WRONG_ZONE = timedelta(minutes=5), timedelta(hours=26)
JUST_NOW = timedelta(minutes=10)


@dataclass
class Admitted:
    new: int = 0
    edited: int = 0
    duplicates: int = 0
    forgotten: int = 0  # skipped, because they were erased on request
    empty: int = 0
    zoneless: int = 0  # new ones whose day is UTC's, or as written, because no time zone is known
    ahead: int = 0  # new ones that were dated some hours ahead, and count as said a little earlier than now
    future: int = 0  # new ones that are dated further ahead, and wait for their day
    days: set[date] = field(default_factory=set)  # that now wait to be consolidated
    first: date = date.max  # of all messages, new or not
    last: date = date.min


class _Draft(msgspec.Struct, array_like=True, gc=False):
    """A line, cleaned, as it is held until its batch is stored."""

    time: datetime
    zone: str | None
    role: Role
    text: str
    conversation: str
    id: str
    speaker: str
    channel: str
    project: str
    twin: int  # without an id: which it is of the identical lines at one moment
    carried: bool
    edited: float
    file: int


_encode, _decode = msgspec.json.Encoder().encode, msgspec.json.Decoder(_Draft).decode_lines
_offset = cache(timezone)


def whole_text(line: Line) -> str:
    return "\n".join([line.text, *(f"[{item.type}: {item.text}]" for item in line.attachments if item.text)])


def channel_of(line: Line) -> str:
    return clean(line.channel or "").lower() or "chat"


def conversation_of(line: Line) -> str:
    return clean(line.conversation or "") or channel_of(line)


def key_of(conversation: str, message_id: str) -> str:
    return short_hash(conversation, message_id)


def wording_of(text: str) -> str:
    """What may be hashed of a text. Digits are left out too, or a short secret could be found by trial."""
    return _DIGITS.sub("", redact(text))


def mark_of(message: Message) -> str:
    """With its time, it tells an erased message that comes again under other ids."""
    return short_hash(message.time.timestamp(), wording_of(message.text), length=4)


def local_time(time: datetime, zone_name: str | None, settings: UserSettings) -> datetime:
    """A time without an offset is a wall clock's: its day is as written, in whichever zone."""
    zone = ZoneInfo(zone_name) if zone_name else settings.zone_at(time) if settings.zones else None
    if not zone:
        return time if time.tzinfo else time.replace(tzinfo=UTC)
    time = time.astimezone(zone) if time.tzinfo else time.replace(tzinfo=zone)
    # Two times in one named zone subtract as wall clocks, which is an hour out across a clock change.
    return time.replace(tzinfo=_offset(time.utcoffset() or timedelta()))


class Intake:
    """Admits one source's lines for one user, in as many batches as the caller likes."""

    def __init__(self, user: User, zone: str | None = None) -> None:
        """`zone` is that of lines which name none."""
        self.user, self.zone, self.admitted = user, zone, Admitted()
        # Held as bytes, a fifth the size of objects. They cannot wait in a file, as their secrets are still in them.
        self.held = bytearray()
        self._files: list[str | None] = [None]
        self._twins: dict[str, tuple[datetime, dict[int, int]]] = {}  # of each conversation's latest moment

    def add(self, lines: Iterable[Line]) -> Admitted:
        """Everything is on disk when this returns. The result counts all batches so far."""
        for line in lines:
            self.hold(line, None)
        return self.flush()

    def hold(self, line: Line, file: str | None) -> int:
        """Keeps a line for the next `flush`, and returns the bytes that this takes."""
        if file != self._files[-1]:
            self._files.append(file)
            self._twins.clear()
        if not (text := clean(whole_text(line) if line.attachments else line.text)):
            self.admitted.empty += 1
            return 0
        channel, speaker = channel_of(line), clean(line.speaker or "")
        conversation, name = conversation_of(line), clean(line.id or "")
        twin = 0 if name else self._twin(conversation, line.time, hash((speaker or line.role, text)))
        edited = line.edited.replace(tzinfo=line.edited.tzinfo or UTC).timestamp() if line.edited else 0
        said = (
            line.time,
            line.timezone or self.zone,
            line.role,
            text,
            conversation,
            name,
            speaker,
            channel,
            clean(line.project or ""),
        )
        draft = _encode(_Draft(*said, twin, type(line) is Carried, edited, len(self._files) - 1))
        self.held += draft + b"\n"
        return len(draft) + 1

    def _twin(self, conversation: str, time: datetime, content: int) -> int:
        if conversation not in self._twins or self._twins[conversation][0] != time:
            self._twins[conversation] = time, {}
        seen = self._twins[conversation][1]
        seen[content] = seen.get(content, 0) + 1
        return seen[content]

    def flush(self, opened: Store | None = None) -> Admitted:
        """Stores what is held, in one transaction: its own, or the one in which the `opened` store is."""
        if not self.held:
            return self.admitted
        threads: dict[tuple[str, int], list[_Draft]] = defaultdict(list)
        for draft in _decode(self.held):
            threads[draft.conversation, draft.file].append(draft)
        with nullcontext(opened) if opened else self.user.store() as store, store.transaction():
            batch = _Batch(store, self.admitted)
            for (conversation, file), drafts in threads.items():
                batch.admit(conversation, drafts, self._files[file])
            batch.close()
        self.held = bytearray()
        return self.admitted


class _Batch:
    """One transaction's worth of messages, set against what the store holds."""

    def __init__(self, store: Store, admitted: Admitted) -> None:
        self.store, self.admitted, self.settings = store, admitted, store.settings
        self.marks, self.closed, self.edited = store.forgotten, store.forgotten_conversations, store.edited
        self.erased, self.erased_until = store.forgotten_messages, store.forgotten_until
        self.days: set[date] = set()
        self.now = datetime.now(UTC)
        self.zoneless: dict[str, datetime] = {}  # times as written, by key
        self.ahead: set[str] = set()
        self.project_name = cache(partial(project_name, store, claim=True))

    def close(self) -> None:
        if self.edited:
            self.store.edited = self.edited
        self.store.wait(self.days)
        self.admitted.days |= self.days

    def admit(self, conversation: str, drafts: Sequence[_Draft], file: str | None) -> None:
        said = sorted(((self._message(draft), draft) for draft in drafts), key=lambda pair: pair[0].time)
        if said[-1][0].time > self.now:
            said = list(zip(self._moved_back([m for m, _ in said]), (draft for _, draft in said), strict=True))
        days = [message.day for message, _ in said]
        self.admitted.first, self.admitted.last = min(self.admitted.first, *days), max(self.admitted.last, *days)
        if self.closed or self.erased or self.erased_until:
            until = max(self.erased_until, self.closed.get(short_hash(conversation), 0))
            said = [pair for pair in said if pair[0].time.timestamp() > until and not self._was_erased(pair[0])]
            self.admitted.forgotten += len(drafts) - len(said)
        known = self.store.known_messages(message.key for message, _ in said)
        latest = self.store.last_active(conversation)
        new: list[Message] = []
        previous, fresh = None, set[str]()  # those that came earlier in this batch may not be written yet
        for message, draft in said:
            if latest and message.key not in known and message.time.timestamp() <= latest + REACH.total_seconds():
                before = [*filter(None, [previous]), *self.store.before(message, 1)]
                previous = max(before, key=lambda earlier: earlier.time, default=None)
            if (stored := known.get(message.key)) and stored.text == message.text:
                message = previous = self._blanked(message)
            else:
                message = previous = self._blanked(_redacted(message, previous))
            if stored and not _may_edit(draft, stored) and not (stored.sealed or self._same(stored, message)):
                name = short_hash(message.id, message.text, length=12)
                message = replace(message, id=name if draft.twin else message.id, key=short_hash(message.key, name))
                known |= self.store.known_messages([message.key])
                stored = known.get(message.key)
            if stored:
                self._insert(new if message.key in fresh else [], latest, file)
                self._revise(stored, message, draft.edited)
            else:
                known[message.key] = KnownMessage(message.text, message.role, conversation)
                fresh.add(message.key)
                new.append(message)
                if not (draft.zone or self.settings.zones):
                    self.zoneless[message.key] = draft.time
                    self.admitted.zoneless += not draft.time.utcoffset()
                self.admitted.ahead += message.key in self.ahead
                self.admitted.future += message.time > self.now + WRONG_ZONE
            if draft.edited > self.edited.get(message.key, 0):
                self.edited[message.key] = draft.edited
        self._insert(new, latest, file)

    def _message(self, draft: _Draft) -> Message:
        name, instant = draft.id, draft.time
        if draft.twin or draft.carried:
            instant = instant.astimezone(UTC) if instant.tzinfo else instant
        if draft.twin:
            name = short_hash(instant, draft.speaker or draft.role, wording_of(draft.text), draft.twin, length=12)
        key = short_hash(draft.channel, name, instant) if draft.carried else key_of(draft.conversation, name)
        time = local_time(draft.time, draft.zone, self.settings)
        project = draft.project and self.project_name(draft.project)
        return Message(
            key, draft.conversation, name, time, draft.role, draft.text, draft.speaker, draft.channel, project
        )

    def _was_erased(self, message: Message) -> bool:
        marks = self.erased.get(int(message.time.timestamp()))
        return bool(marks and (mark_of(message) in marks or mark_of(self._blanked(message)) in marks))

    def _moved_back(self, messages: Sequence[Message]) -> Iterator[Message]:
        """One conversation's, in order. What is dated ahead goes before whatever is being said now in any other."""
        now = self.now
        floor = max([now - JUST_NOW, *(m.time for m in self.store.conversation_tail(messages[0].conversation, 1))])
        for message in messages:
            lead = message.time - now
            if lead <= timedelta():
                floor = max(floor, message.time)
            elif lead <= WRONG_ZONE:
                if lead > CLOCK_DRIFT:
                    self.ahead.add(message.key)
                else:
                    floor = max(floor, now - timedelta(seconds=1))
                # A microsecond for each second of the lead keeps such messages in their order.
                message = replace(message, time=min(now, floor + lead / 1e6).astimezone(message.time.tzinfo))
            yield message

    def _blanked(self, message: Message) -> Message:
        """Without the phrases that were forgotten after it was said."""
        if not self.marks:
            return message
        marks = [mark for mark in self.marks if not mark.until or message.time <= mark.until]
        names = "text", *NAME_FIELDS
        return replace(message, **{name: _without(getattr(message, name), marks) for name in names})

    def _same(self, stored: KnownMessage, message: Message) -> bool:
        """The texts may differ by a secret that the stored conversation gives away, and this file does not."""
        return stored.text == message.text or any(
            redact(message.text, earlier.text) == stored.text for earlier in self.store.before(message, 1)
        )

    def _insert(self, new: list[Message], latest: float | None, file: str | None) -> None:
        """Empties `new`."""
        if new:
            self.store.insert(new, file and _without(clean(file), self.marks), zoneless=self.zoneless)
            self.admitted.new += len(new)
            self.days.update(message.day for message in new)
            self._reopen_after([message for message in new if message.time.timestamp() < latest] if latest else [])
            new.clear()

    def _revise(self, stored: KnownMessage, message: Message, edited: float) -> None:
        """Takes an edit, or the new role that a speaker has after a corrected `--me`."""
        if stored.sealed:
            self.admitted.forgotten += 1
            return
        newest = self.edited.get(message.key, 0)
        if self._same(stored, message):
            reworded = False
        else:
            reworded = edited > newest or (edited == newest and short_hash(message.text) not in stored.former)
        if reworded:
            self.store.reword(message.key, message.text, old=stored.text)
            stored.text, stored.former = message.text, f"{stored.former}{short_hash(stored.text)} "
        if {stored.role, message.role} == _PEOPLE:
            self.store.change_role(message.key, message.role, message.speaker)
            stored.role = message.role
        elif not reworded:
            self.admitted.duplicates += 1
            return
        self.admitted.edited += 1
        changed = self.store.messages_by_key([message.key])
        self.days.update(message.day for message in changed)
        self._reopen_after(changed)

    def _reopen_after(self, moved: Sequence[Message]) -> None:
        """A late or edited message changes what the next ones mean: "yes" gains its question, a number is a code."""
        store, keys = self.store, {message.key for message in moved}
        for message in moved:
            for n, later in enumerate(store.after(message)):
                if later.key in keys:
                    continue
                if n == 0 and (text := redact(later.text, message.text)) != later.text:
                    store.reword(later.key, text)
                    self.days.add(later.day)
                before = store.before(later, CONTEXT + 1)
                without = [earlier for earlier in before if earlier.key not in keys]
                if context(before, later) != context(without, later):
                    store.mark_unread(later.key)
                    self.days.add(later.day)


def _may_edit(draft: _Draft, stored: KnownMessage) -> bool:
    """Otherwise other words under a known key are another message: its id was derived, or is used twice."""
    elsewhere = draft.carried and not draft.edited and draft.conversation != stored.conversation
    return not (draft.twin or elsewhere) and (draft.role == stored.role or {draft.role, stored.role} == _PEOPLE)


def _redacted(message: Message, previous: Message | None) -> Message:
    text = redact(message.text, previous.text if previous and message.time - previous.time <= REACH else "")
    return message if text == message.text else replace(message, text=text)


def _without(text: str, marks: Sequence[Phrase]) -> str:
    return blank(text, marked_spans(text, marks))
