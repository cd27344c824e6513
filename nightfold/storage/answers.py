"""The part of a user's store that holds the engine's answers, and what people stated.

Answers belong to an edition. A rebuild fills the next one beside the live one.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import date

import msgspec

from nightfold.model import Message, Observation, Resolution
from nightfold.storage.database import AMONG, Stored, as_json
from nightfold.storage.messages import NEVER_READ, MessageStore

STATED = 0  # the edition of what people stated, which outlives every rebuild

decode_observation = msgspec.json.Decoder(Observation).decode
decode_resolution = msgspec.json.Decoder(Resolution).decode


class AnswerStore(MessageStore):
    edition = Stored[int](int, 1)  # the live one
    draft = Stored[tuple[int, str] | None](tuple[int, str] | None, None)  # an unfinished rebuild's, and its engine
    rebuilt = Stored[str | None](str | None, None)  # the run that last swapped an edition in
    # Observations that arrived after later days were reconciled, and that those have yet to be set against.
    late = Stored[list[str]](list[str], [])

    def _observations(self, where: str, *values: object) -> list[Observation]:
        sql = f"SELECT body FROM observations WHERE {where} ORDER BY rowid"
        return list(map(decode_observation, self.column(sql, *values)))

    def observations(self, *editions: int) -> list[Observation]:
        return self._observations(f"edition {AMONG}", as_json(editions))

    def observations_on(self, days: Iterable[date], edition: int) -> list[Observation]:
        return self._observations(f"day {AMONG} AND edition = ?", as_json(list(days)), edition)

    def observations_by_id(self, ids: Iterable[str]) -> list[Observation]:
        """Of any edition."""
        return self._observations(f"id {AMONG}", as_json(list(ids)))

    def observations_beside(self, ids: Iterable[str]) -> list[Observation]:
        """All that the live edition has from the messages of these."""
        where = f"edition = ? AND message IN (SELECT message FROM observations WHERE id {AMONG})"
        return self._observations(where, self.edition, as_json(list(ids)))

    def count_observations(self) -> int:
        return int(self.one("SELECT count(*) FROM observations"))

    def cited_messages(self) -> list[tuple[str, str, str]]:
        """The key, conversation and id of each message that has an observation."""
        return self.rows("SELECT key, conversation, id FROM messages WHERE key IN (SELECT message FROM observations)")

    def add_observations(self, observations: Iterable[Observation], edition: int) -> None:
        rows = [(edition, o.id, o.sources[0].key, str(o.day), as_json(o)) for o in observations]
        self.db.executemany("INSERT OR REPLACE INTO observations VALUES (?, ?, ?, ?, ?)", rows)

    def rewrite_observations(self, rewrite: Callable[[Observation], Observation]) -> None:
        """Of every edition."""
        for row, body in self.rows("SELECT rowid, body FROM observations"):
            if (new := rewrite(stored := decode_observation(body))) != stored:
                self.rows("UPDATE observations SET body = ?, day = ? WHERE rowid = ?", as_json(new), str(new.day), row)

    def drop_observations(self, ids: Iterable[str], edition: int | None = None) -> None:
        """With their resolutions; from every edition unless one is named."""
        for table in ("observations", "resolutions") if (listed := list(ids)) else ():
            sql = f"DELETE FROM {table} WHERE id {AMONG} AND edition = coalesce(?, edition)"
            self.rows(sql, as_json(listed), edition)

    def _progress(self, edition: int) -> str:
        return "read" if edition == self.edition else "draft"

    def read_keys(self, day: date, edition: int) -> set[str]:
        sql = f"SELECT key FROM messages WHERE day = ? AND ({self._progress(edition)} = ? OR read = {NEVER_READ})"
        return set(self.column(sql, str(day), edition))

    def save_reading(
        self, messages: Sequence[Message], observations: Sequence[Observation], unreadable: Sequence[str], edition: int
    ) -> None:
        """Replaces what was observed in these messages of one day, unless one was edited while the engine worked."""
        now = {message.key: message.text for message in self.messages_by_key(m.key for m in messages)}
        keys = {message.key for message in messages if now.get(message.key) == message.text}
        fresh = [observation for observation in observations if observation.sources[0].key in keys]
        known = self.observations_on([messages[0].day], edition)
        self.drop_observations((o.id for o in known if o.sources[0].key in keys and o not in fresh), edition)
        self.add_observations(fresh, edition)
        self.rows(
            f"UPDATE messages SET {self._progress(edition)} = ?, unreadable = key {AMONG} WHERE key {AMONG}",
            edition,
            as_json(unreadable),
            as_json(keys),
        )

    def resolutions(self, ids: Iterable[str], edition: int) -> dict[str, Resolution]:
        sql = f"SELECT id, body FROM resolutions WHERE id {AMONG} AND edition = ?"
        return {name: decode_resolution(body) for name, body in self.rows(sql, as_json(list(ids)), edition)}

    def resolved_by(self, engine: str, ids: Iterable[str], edition: int) -> set[str]:
        sql = f"SELECT id FROM resolutions WHERE id {AMONG} AND edition = ? AND engine = ?"
        return set(self.column(sql, as_json(list(ids)), edition, engine))

    def save_resolutions(self, resolutions: Iterable[Resolution], engine: str, edition: int) -> None:
        rows = [(edition, resolution.observation, engine, as_json(resolution)) for resolution in resolutions]
        self.db.executemany("INSERT OR REPLACE INTO resolutions VALUES (?, ?, ?, ?)", rows)

    def keep_editions(self, *editions: int) -> None:
        for table in ("observations", "resolutions"):
            self.rows(f"DELETE FROM {table} WHERE edition NOT {AMONG}", as_json([STATED, *editions]))

    def adopt_draft(self, edition: int, run: str) -> None:
        self.edition, self.rebuilt = edition, run
        del self.draft, self.late
        self.rows("UPDATE messages SET read = draft WHERE read != ?", NEVER_READ)
        self.keep_editions(edition)
