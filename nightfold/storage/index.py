"""A cache of one commit: the journal as tables, with vectors and facts. Readers read this, never the work tree."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date

import msgspec

from nightfold.language.phrases import particulars
from nightfold.model import USER, Digest, Fact, Observation, Relation, Verdict
from nightfold.notes.days import HiddenFacts, Recap
from nightfold.notes.layout import FOLDERS
from nightfold.reconcile.fold import FINDINGS, Period
from nightfold.reconcile.neighbours import Row, Traits
from nightfold.reconcile.people import Mention, mentions_in
from nightfold.storage.disk import AMONG, Database, as_json
from nightfold.storage.store import decode_observation

_decode_fact = msgspec.json.Decoder(Fact).decode
_decode_traits = msgspec.json.Decoder(Traits).decode
_decode_digests = msgspec.json.Decoder(list[Digest]).decode


class Index(Database):
    schema = "index.sql"

    @property
    def head(self) -> str | None:
        """The commit that it reflects."""
        head: str | None = self.get("head")
        return head

    @property
    def clock(self) -> date:
        """The latest day consolidated: plans that passed before it have expired."""
        clock: date = self.get("clock", date.min, date)
        return clock

    # The journal

    def observations(self, where: str = "1", *values: object) -> list[Observation]:
        sql = f"SELECT body FROM observations WHERE {where} ORDER BY day, position"
        return list(map(decode_observation, self.column(sql, *values)))

    def neighbour_rows(self, where: str = "1", *values: object) -> list[Row]:
        found = self.rows(f"SELECT id, day, position, traits, vector FROM observations WHERE {where}", *values)
        return [(name, date.fromisoformat(day), n, _decode_traits(traits), v) for name, day, n, traits, v in found]

    def put_day(
        self, day: date, observations: Sequence[Observation], vectors: Mapping[str, bytes], digests: Sequence[Digest]
    ) -> None:
        """`vectors` has those of new and changed observations; the others keep their rows."""
        gone = self.column(
            f"DELETE FROM observations WHERE day = ? AND id NOT {AMONG} RETURNING id",
            str(day),
            as_json([o.id for o in observations]),
        )
        self.rows(f"DELETE FROM links WHERE later {AMONG}", as_json(gone))
        for position, o in enumerate(observations):
            if o.id not in vectors:
                self.rows("UPDATE observations SET position = ? WHERE id = ?", position, o.id)
                continue
            mention = None if o.subject == USER else as_json([o.subject, o.relation, o.org, o.nicknames])
            row = o.id, str(day), position, o.kind, mention, as_json(Traits.of(o)), vectors[o.id], as_json(o)
            self.rows("INSERT OR REPLACE INTO observations VALUES (?, ?, ?, ?, ?, NULL, NULL, ?, ?, ?)", *row)
            if o.targets:
                self.put_links(o.id, o.targets)
        self.rows("DELETE FROM days WHERE day = ?", str(day))
        if digests:
            self.rows("INSERT INTO days VALUES (?, '', ?)", str(day), as_json(digests))

    def put_links(self, later: str, links: Iterable[tuple[str, Relation]]) -> None:
        self.rows("DELETE FROM links WHERE later = ?", later)
        self.db.executemany(
            "INSERT INTO links VALUES (?, ?, ?, ?)", [(later, n, *link) for n, link in enumerate(links)]
        )

    def verdicts(self, later: Iterable[str]) -> list[Verdict]:
        sql = f"SELECT earlier, later, relation FROM links WHERE later {AMONG} ORDER BY later, rank"
        return [Verdict(*row) for row in self.rows(sql, as_json(list(later)))]

    def linked(self, seeds: Collection[str]) -> set[str]:
        """The observations that verdicts connect to these, however indirectly: all that one fold needs."""
        sql = """WITH RECURSIVE reached (id) AS (
            SELECT value FROM json_each(?)
            UNION SELECT earlier FROM links JOIN reached ON later = id
            UNION SELECT later FROM links JOIN reached ON earlier = id
        ) SELECT id FROM reached"""
        return set(self.column(sql, as_json(list(seeds))))

    def mentions(self) -> list[Mention]:
        first = """SELECT (SELECT id FROM observations WHERE mention = m ORDER BY day, position LIMIT 1)
            FROM (SELECT DISTINCT mention AS m FROM observations WHERE mention IS NOT NULL)"""
        return mentions_in(self.observations(f"id IN ({first})"))

    def days(self) -> list[date]:
        return list(map(date.fromisoformat, self.column("SELECT day FROM days UNION SELECT day FROM observations")))

    def digests(self, day: date) -> list[Digest]:
        return _decode_digests(self.one("SELECT digests FROM days WHERE day = ?", str(day)) or "[]")

    # What the fold made of it

    def facts(self, where: str = "1", *values: object) -> list[Fact]:
        found = self.rows(f"SELECT body, path FROM facts WHERE {where} ORDER BY since, position", *values)
        return [fact if (fact := _decode_fact(body)).path == path else replace(fact, path=path) for body, path in found]

    def keeping(self) -> list[Period]:
        return [(fact.since, fact.until) for fact in self.facts("note = ?", f"{FOLDERS['procedure']}/{FINDINGS}")]

    def hidden(self) -> HiddenFacts:
        withheld = self.observations("withheld IN ('struck', 'hidden')")  # IS NOT NULL would scan the whole table
        hidden = self.observations("withheld = 'hidden'")
        phrases = sorted({name for o in hidden if o.kind != "forget" for name in (o.about, *particulars(o)) if name})
        return HiddenFacts(
            frozenset(o.id for o in withheld), frozenset(o.sources[0].key for o in hidden), tuple(phrases)
        )

    def recaps(self, day: date, hidden: HiddenFacts) -> list[Recap]:
        observations = {o.id: o for o in self.observations("day = ?", str(day))}
        return [Recap.of(digest, observations, hidden) for digest in self.digests(day)]

    def expiries(self) -> list[date]:
        sql = "SELECT DISTINCT expires FROM facts WHERE expires IS NOT NULL AND until IS NULL ORDER BY expires"
        return list(map(date.fromisoformat, self.column(sql)))
