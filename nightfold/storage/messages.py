"""The part of a user's store that holds their redacted messages."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

from msgspec import Struct

from nightfold.model import DIRECT, FORGOTTEN, Message, Role, short_hash
from nightfold.reconcile.episodes import CONTEXT, REACH, SILENCE
from nightfold.storage.database import AMONG, Database, Stored, as_json

COLUMNS = "key, conversation, id, time, role, text, speaker, channel, project"
NEVER_READ = 1 << 30  # `read` of a message that is stored with its observation, and that no engine is shown


class KnownMessage(Struct, gc=False):
    """What an import compares a line with."""

    text: str
    role: Role
    conversation: str
    sealed: bool = False
    former: str = ""


class SpokenRow(NamedTuple):
    seq: int
    key: str
    conversation: str
    at: float
    day: str
    role: Role
    speaker: str
    project: str
    text: str


def _now() -> float:
    """With a moment to spare, as a statement may be placed just after another."""
    return datetime.now(UTC).timestamp() + 1


def _message(row: Sequence[Any]) -> Message:
    return Message(row[0], row[1], row[2], datetime.fromisoformat(row[3]), *row[4:])


class MessageStore(Database):
    revision = Stored[int](int, 0)  # rises whenever a stored message changes, so that readers drop what they hold
    edited = Stored[dict[str, float]](dict[str, float], {})  # by key: when its source says that it was last edited

    def _messages(self, where: str, *values: object, order: str = "at, conversation, seq") -> list[Message]:
        return list(map(_message, self.rows(f"SELECT {COLUMNS} FROM messages WHERE {where} ORDER BY {order}", *values)))

    def messages(self) -> list[Message]:
        return self._messages("1", order="at, seq")

    def messages_on(self, day: date) -> list[Message]:
        return self._messages("day = ?", str(day))

    def messages_by_key(self, keys: Iterable[str]) -> list[Message]:
        return self._messages(f"key {AMONG}", as_json(list(keys)))

    def messages_by_seq(self, numbers: Sequence[int]) -> list[Message]:
        return self._messages(f"seq {AMONG}", as_json(numbers), order="seq")

    def direct_messages(self, days: Iterable[date]) -> list[Message]:
        """What was told to memory directly on these days, and is not forgotten."""
        where = f"day {AMONG} AND +conversation = ?2 AND channel = ?2 AND NOT sealed"
        return self._messages(where, as_json(list(days)), DIRECT)

    def latest_from_user(self, days: Iterable[date], count: int) -> list[Message]:
        """What the user said in conversations on these days, the last to arrive first."""
        where = f"day {AMONG} AND role = 'user' AND channel != ? AND at <= ?"
        values = as_json(list(days)), DIRECT, _now()
        return self._messages(where, *values, order=f"day DESC, seq DESC LIMIT {count}")

    def conversation_tail(self, conversation: str, count: int) -> list[Message]:
        """Up to now."""
        where, values = "conversation = ? AND at <= ?", (conversation, _now())
        return self._messages(where, *values, order=f"at DESC, seq DESC LIMIT {count}")[::-1]

    def conversation_part(self, conversation: str, count: int, skip: int) -> list[Message]:
        return self._messages("conversation = ?", conversation, count, skip, order="at, seq LIMIT ? OFFSET ?")

    def position_of(self, message: Message) -> tuple[int, int]:
        """How many messages come before it in its conversation, and how many that has."""
        sql = """SELECT sum((n.at, n.seq) < (m.at, m.seq)), count(*)
            FROM messages m JOIN messages n USING (conversation) WHERE m.key = ?"""
        [(position, total)] = self.rows(sql, message.key)
        return position, total

    def conversation_ends(self, count: int, skip: int) -> list[tuple[int, datetime, Message]]:
        """Each conversation's length, first time and last message, the latest first."""
        one = "FROM messages WHERE conversation = name ORDER BY"
        sql = f"""SELECT length, (SELECT time {one} at, seq LIMIT 1), {COLUMNS} FROM (
                SELECT conversation AS name, count(*) AS length, max(at) AS latest FROM messages WHERE conversation != ?
                GROUP BY name ORDER BY latest DESC, name LIMIT ? OFFSET ?
            ) JOIN messages ON seq = (SELECT seq {one} at DESC, seq DESC LIMIT 1) ORDER BY latest DESC, name"""
        found = self.rows(sql, FORGOTTEN, count, skip)
        return [(length, datetime.fromisoformat(first), _message(last)) for length, first, *last in found]

    def before(self, message: Message, count: int = CONTEXT) -> list[Message]:
        """What was said just before in the same conversation, on whichever day. `message` need not be stored yet."""
        at, seq = message.time.timestamp(), self.one("SELECT seq FROM messages WHERE key = ?", message.key) or 1 << 62
        where = "conversation = ? AND at BETWEEN ? AND ? AND (at, seq) < (?, ?)"
        values = message.conversation, at - REACH.total_seconds(), at, at, seq
        return self._messages(where, *values, order=f"at DESC, seq DESC LIMIT {count}")[::-1]

    def after(self, message: Message) -> list[Message]:
        """The messages that have the stored `message` in their context."""
        at, seq = message.time.timestamp(), self.one("SELECT seq FROM messages WHERE key = ?", message.key)
        where = "conversation = ? AND at BETWEEN ? AND ? AND (at, seq) > (?, ?)"
        values = message.conversation, at, at + REACH.total_seconds(), at, seq
        return self._messages(where, *values, order=f"at, seq LIMIT {CONTEXT}")

    def replies_to(self, keys: Iterable[str]) -> list[str]:
        """The keys of what the assistant and its tools said after each of these, before anybody spoke again."""
        spoken = """FROM messages n WHERE n.conversation = m.conversation AND n.role IN ('user', 'contact')
            AND n.at BETWEEN m.at AND m.at + ?2 AND (n.at, n.seq) > (m.at, m.seq)"""
        sql = f"""SELECT r.key FROM messages m JOIN messages r ON r.conversation = m.conversation
            AND r.at BETWEEN m.at AND coalesce((SELECT min(n.at) {spoken}), m.at + ?2)
            WHERE m.key IN (SELECT value FROM json_each(?1)) AND m.role = 'user' AND r.role IN ('assistant', 'tool')
            AND (r.at, r.seq) > (m.at, m.seq) AND NOT EXISTS (SELECT 1 {spoken} AND (n.at, n.seq) < (r.at, r.seq))"""
        return self.column(sql, as_json(list(keys)), SILENCE.total_seconds())

    def simultaneous_after(self, key: str) -> list[str]:
        """The keys of the messages that follow this one in its conversation, and have its timestamp."""
        sql = "SELECT n.key FROM messages m JOIN messages n USING (conversation, at) WHERE m.key = ? AND n.seq > m.seq"
        return self.column(sql, key)

    def spoken_since(self, seq: int, count: int) -> list[SpokenRow]:
        """In order of arrival, without system and tool text."""
        sql = f"""SELECT {", ".join(SpokenRow._fields)} FROM messages
            WHERE seq > ? AND role IN ('user', 'assistant', 'contact') ORDER BY seq LIMIT ?"""
        return list(map(SpokenRow._make, self.rows(sql, seq, count)))

    def known_messages(self, keys: Iterable[str]) -> dict[str, KnownMessage]:
        sql = f"SELECT key, text, role, conversation, sealed, former FROM messages WHERE key {AMONG}"
        return {key: KnownMessage(*rest) for key, *rest in self.rows(sql, as_json(list(keys)))}

    def latest_conversation(self, project: str | None = None) -> str | None:
        """The one in which a person spoke last, up to now."""
        said = f"FROM messages WHERE role IN ('user', 'contact') AND channel != '{DIRECT}' AND NOT sealed AND at <= ?"
        if project:
            sql = f"SELECT conversation {said} AND project != '' AND project = ? ORDER BY at DESC LIMIT 1"
            found: str | None = self.one(sql, _now(), project)
        else:
            day = self.one(f"SELECT day {said} ORDER BY day DESC LIMIT 1", _now())
            found = self.one(f"SELECT conversation {said} AND day = ? ORDER BY at DESC LIMIT 1", _now(), day)
        return found

    def latest_message(self) -> Message | None:
        """Up to now."""
        return next(iter(self._messages("at <= ?", _now(), order="day DESC, seq DESC LIMIT 1")), None)

    def last_active(self, conversation: str) -> float | None:
        at: float | None = self.one("SELECT max(at) FROM messages WHERE conversation = ?", conversation)
        return at

    def last_active_before(self, time: datetime) -> float:
        return float(self.one("SELECT max(at) FROM messages WHERE at < ?", time.timestamp()) or 0)

    def last_seq(self) -> int:
        return int(self.one("SELECT max(seq) FROM messages") or 0)

    def days(self) -> list[date]:
        return list(map(date.fromisoformat, self.column("SELECT DISTINCT day FROM messages ORDER BY day")))

    def count_messages(self) -> int:
        return int(self.one("SELECT count(*) FROM messages"))

    def count_ahead(self) -> int:
        """The messages that are dated in the future."""
        return int(self.one("SELECT count(*) FROM messages WHERE at > ?", _now()))

    def count_by_day(self, first: date, last: date) -> dict[date, int]:
        sql = "SELECT day, count(*) FROM messages WHERE day BETWEEN ? AND ? GROUP BY day"
        return {date.fromisoformat(day): count for day, count in self.rows(sql, str(first), str(last))}

    def count_unreadable(self) -> int:
        return int(self.one("SELECT count(*) FROM messages WHERE unreadable"))

    def file_numbers(self, keys: Iterable[str]) -> dict[str, int | None]:
        """Of the files that these messages were imported from."""
        return dict(self.rows(f"SELECT key, file FROM messages WHERE key {AMONG}", as_json(list(keys))))

    def file_names(self) -> dict[int, str]:
        return dict(self.rows("SELECT id, name FROM files"))

    def file_of(self, key: str) -> str | None:
        name: str | None = self.one("SELECT name FROM messages JOIN files ON files.id = file WHERE key = ?", key)
        return name

    def insert(
        self, messages: Iterable[Message], file: str | None = None, read: int = 0, zoneless: Mapping[str, datetime] = {}
    ) -> None:
        """`zoneless` has, by key, the times as they were written of those for which no time zone is known."""
        number = file and (
            self.one("SELECT id FROM files WHERE name = ?", file)
            or self.one("INSERT INTO files (name) VALUES (?) RETURNING id", file)
        )
        rows = (
            (m.key, m.conversation, m.id, time, m.role, m.text, m.speaker, m.channel, m.project, time[:10], at)
            for m in messages
            for time, at in [(m.time.isoformat(), m.time.timestamp())]
        )
        self.db.executemany(
            f"INSERT INTO messages ({COLUMNS}, day, at, file, read, written) VALUES ({', '.join('?' * 14)})",
            ((*row, number, read, str(written) if (written := zoneless.get(row[0])) else None) for row in rows),
        )

    def take_zoneless(self) -> list[tuple[Message, datetime]]:
        """Those that were stored with no time zone known, and their times as written. They then count as zoned."""
        found = self.rows(f"SELECT written, {COLUMNS} FROM messages WHERE written IS NOT NULL")
        self.rows("UPDATE messages SET written = NULL WHERE written IS NOT NULL")
        return [(_message(row), datetime.fromisoformat(written)) for written, *row in found]

    def retime(self, messages: Iterable[Message]) -> None:
        """Stores their times. Those whose day changes are unread again."""
        for m in messages:
            if self.one("SELECT day FROM messages WHERE key = ?", m.key) != str(m.day):
                self.mark_unread(m.key)
            sql = "UPDATE messages SET time = ?, day = ?, at = ? WHERE key = ?"
            self.rows(sql, m.time.isoformat(), str(m.day), m.time.timestamp(), m.key)
            self.revision += 1

    def reword(self, key: str, new: str, old: str | None = None) -> None:
        """A hash of the `old` text is kept, so that an older export cannot bring it back."""
        sql = "UPDATE messages SET text = ?, read = 0, former = former || ? WHERE key = ?"
        self.rows(sql, new, f"{short_hash(old)} " if old else "", key)
        self.revision += 1

    def change_role(self, key: str, role: Role, speaker: str) -> None:
        self.rows("UPDATE messages SET role = ?, speaker = ?, read = 0 WHERE key = ?", role, speaker, key)
        self.revision += 1

    def mark_unread(self, key: str) -> None:
        self.rows("UPDATE messages SET read = 0 WHERE key = ? AND read != ?", key, NEVER_READ)
