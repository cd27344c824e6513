"""A user's source of truth: redacted messages, the engine's answers, what people stated, and settings."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, tzinfo
from typing import Any

import msgspec

from nightfold.model import Message, Observation, Relation, short_hash
from nightfold.reconcile.episodes import CONTEXT, REACH
from nightfold.settings import UserSettings
from nightfold.storage.disk import AMONG, Database, as_json

COLUMNS = "key, conversation, id, time, role, text, speaker, channel"
STATED = 0  # the edition of what people stated, which outlives every rebuild
NEVER_READ = 1 << 30  # `read` of a message that is stored with its observation, and that no engine is shown

decode_observation = msgspec.json.Decoder(Observation).decode


def _message(row: Sequence[Any]) -> Message:
    return Message(row[0], row[1], row[2], datetime.fromisoformat(row[3]), *row[4:])


class Store(Database):
    schema = "store.sql"

    @property
    def settings(self) -> UserSettings:
        return UserSettings.model_validate(self.get("settings", {}))

    @property
    def edition(self) -> int:
        return int(self.get("edition", 1))

    def bump(self, counter: str) -> None:
        """`revision` rises whenever a stored message changes, which tells readers to drop what they hold."""
        self.set(counter, self.get(counter, 0) + 1)

    # Messages

    def messages(self, where: str = "1", *values: object, order: str = "at, conversation, seq") -> list[Message]:
        return list(map(_message, self.rows(f"SELECT {COLUMNS} FROM messages WHERE {where} ORDER BY {order}", *values)))

    def messages_on(self, day: date) -> list[Message]:
        return self.messages("day = ?", str(day))

    def messages_by_key(self, keys: Iterable[str]) -> list[Message]:
        return self.messages(f"key {AMONG}", as_json(list(keys)))

    def before(self, message: Message, count: int = CONTEXT) -> list[Message]:
        """What was said just before in the same conversation, on whichever day. `message` need not be stored yet."""
        at, seq = message.time.timestamp(), self.one("SELECT seq FROM messages WHERE key = ?", message.key) or 1 << 62
        where = "conversation = ? AND at BETWEEN ? AND ? AND (at, seq) < (?, ?)"
        values = message.conversation, at - REACH.total_seconds(), at, at, seq
        return self.messages(where, *values, order=f"at DESC, seq DESC LIMIT {count}")[::-1]

    def after(self, message: Message) -> list[Message]:
        """The messages that have the stored `message` in their context."""
        at, seq = message.time.timestamp(), self.one("SELECT seq FROM messages WHERE key = ?", message.key)
        where = "conversation = ? AND at BETWEEN ? AND ? AND (at, seq) > (?, ?)"
        values = message.conversation, at, at + REACH.total_seconds(), at, seq
        return self.messages(where, *values, order=f"at, seq LIMIT {CONTEXT}")

    def insert(self, messages: Iterable[Message], file: str | None = None, read: int = 0) -> None:
        number = file and (
            self.one("SELECT id FROM files WHERE name = ?", file)
            or self.one("INSERT INTO files (name) VALUES (?) RETURNING id", file)
        )
        self.db.executemany(
            f"INSERT INTO messages ({COLUMNS}, day, at, file, read) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                (m.key, m.conversation, m.id, time, m.role, m.text, m.speaker, m.channel, time[:10], at, number, read)
                for m in messages
                for time, at in [(m.time.isoformat(), m.time.timestamp())]
            ),
        )

    def reword(self, key: str, old: str, new: str) -> None:
        sql = "UPDATE messages SET text = ?, read = 0, former = former || ? WHERE key = ?"
        self.rows(sql, new, f"{short_hash(old)} ", key)
        self.bump("revision")

    # Work that waits

    def wait(self, day: date) -> None:
        self.bump("stamp")
        self.rows("INSERT OR REPLACE INTO waiting VALUES (?, ?)", str(day), self.get("stamp"))

    def waiting(self) -> dict[date, int]:
        return {date.fromisoformat(day): stamp for day, stamp in self.rows("SELECT * FROM waiting ORDER BY day")}

    def done(self, stamps: Mapping[date, int]) -> None:
        """A day that grew meanwhile has a newer stamp, and goes on waiting."""
        self.db.executemany("DELETE FROM waiting WHERE day = ? AND stamp = ?", [(str(d), s) for d, s in stamps.items()])

    def read_keys(self, day: date, edition: int) -> set[str]:
        sql = f"SELECT key FROM messages WHERE day = ? AND ({self._progress(edition)} = ? OR read = {NEVER_READ})"
        return set(self.column(sql, str(day), edition))

    def _progress(self, edition: int) -> str:
        return "read" if edition == self.edition else "draft"

    def unreadable(self) -> int:
        return int(self.one("SELECT count(*) FROM messages WHERE unreadable"))

    def zone(self) -> tzinfo:
        """The user's time zone, else the offset of their latest message."""
        latest = self.one("SELECT time FROM messages ORDER BY day DESC, seq DESC LIMIT 1")
        return self.settings.zone_at(datetime.now(UTC)) or (latest and datetime.fromisoformat(latest).tzinfo) or UTC

    def now(self) -> datetime:
        return datetime.now(self.zone())

    def days(self) -> list[date]:
        return list(map(date.fromisoformat, self.column("SELECT DISTINCT day FROM messages ORDER BY day")))

    # Answers

    def observations(self, where: str, *values: object) -> list[Observation]:
        sql = f"SELECT body FROM observations WHERE {where} ORDER BY rowid"
        return list(map(decode_observation, self.column(sql, *values)))

    def add_observations(self, observations: Iterable[Observation], edition: int) -> None:
        rows = [(edition, o.id, o.sources[0].key, str(o.day), as_json(o)) for o in observations]
        self.db.executemany("INSERT OR REPLACE INTO observations VALUES (?, ?, ?, ?, ?)", rows)

    def drop_observations(self, ids: Iterable[str], edition: int | None = None) -> None:
        """With their verdicts; from every edition unless one is named."""
        if listed := list(ids):
            among, chosen = "IN (SELECT value FROM json_each(?1))", "edition = coalesce(?2, edition)"
            self.rows(f"DELETE FROM observations WHERE id {among} AND {chosen}", as_json(listed), edition)
            self.rows(
                f"DELETE FROM verdicts WHERE (earlier {among} OR later {among}) AND {chosen}", as_json(listed), edition
            )

    def save_reading(
        self, messages: Sequence[Message], observations: Sequence[Observation], unreadable: Sequence[str], edition: int
    ) -> None:
        """Replaces what was observed in these messages of one day, unless one was edited while the engine worked."""
        now = {message.key: message.text for message in self.messages_by_key(m.key for m in messages)}
        keys = {message.key for message in messages if now.get(message.key) == message.text}
        fresh = [observation for observation in observations if observation.sources[0].key in keys]
        known = self.observations("day = ? AND edition = ?", str(messages[0].day), edition)
        self.drop_observations((o.id for o in known if o.sources[0].key in keys and o not in fresh), edition)
        self.add_observations(fresh, edition)
        self.rows(
            f"UPDATE messages SET {self._progress(edition)} = ?, unreadable = key {AMONG} WHERE key {AMONG}",
            edition,
            as_json(unreadable),
            as_json(keys),
        )

    def verdicts(self, later: Iterable[str], edition: int) -> dict[tuple[str, str], Relation]:
        sql = f"SELECT earlier, later, relation FROM verdicts WHERE later {AMONG} AND edition = ?"
        return {(first, second): relation for first, second, relation in self.rows(sql, as_json(list(later)), edition)}

    def save_verdicts(self, verdicts: Mapping[tuple[str, str], Relation], edition: int) -> None:
        rows = [(edition, *pair, relation) for pair, relation in verdicts.items()]
        self.db.executemany("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?)", rows)

    def post(self, ledger: str, rows: Sequence[object]) -> None:
        if rows:
            self.rows("INSERT INTO outbox (ledger, body) VALUES (?, ?)", ledger, as_json(rows))
