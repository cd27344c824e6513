"""The part of a user's index that holds their journal as tables, with a vector for each observation."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date

import msgspec

from nightfold.model import EMBEDDED, USER, Digest, Link, Observation, Verdict
from nightfold.notes.days import Recap
from nightfold.reconcile.fold import Withheld
from nightfold.reconcile.hidden import ForgetRequest, HiddenFacts
from nightfold.reconcile.people import Mention, MentionKey, mentions_in, slug
from nightfold.reconcile.workstreams import MIN_DAYS, MIN_MESSAGES, MIN_MESSAGES_IN_A_DAY, Workstream
from nightfold.storage.answers import decode_observation
from nightfold.storage.database import AMONG, Database, Stored, as_json

_decode_digests = msgspec.json.Decoder(list[Digest]).decode


class JournalIndex(Database):
    forget_requests = Stored[tuple[ForgetRequest, ...]](tuple[ForgetRequest, ...], ())

    def _observations(self, where: str, *values: object) -> list[Observation]:
        sql = f"SELECT body FROM observations WHERE {where} ORDER BY day, position"
        return list(map(decode_observation, self.column(sql, *values)))

    def observations(self, ids: Iterable[str] | None = None) -> list[Observation]:
        """In the order they were said."""
        return self._observations("1") if ids is None else self._observations(f"id {AMONG}", as_json(list(ids)))

    def observations_on(self, *days: date) -> list[Observation]:
        return self._observations(f"day {AMONG}", as_json(days))

    def observations_withheld(self, *reasons: Withheld) -> list[Observation]:
        return self._observations(f"withheld {AMONG}", as_json(reasons))

    def reports_on(self, workstream: str, count: int) -> list[Observation]:
        """The latest of the assistant's work and findings that are no facts."""
        latest = """SELECT id FROM observations WHERE workstream = ? AND kind IN ('work', 'finding')
            AND fact IS NULL AND withheld IS NULL ORDER BY day DESC, position DESC LIMIT ?"""
        return self._observations(f"id IN ({latest})", workstream, count)

    def workstreams_reporting_on(self, names: Iterable[str]) -> list[Workstream]:
        """Those in which the assistant's work or findings may name one of these."""
        naming = """SELECT workstream FROM observations WHERE workstream IS NOT NULL AND kind IN ('work', 'finding')
            AND EXISTS (SELECT 1 FROM json_each(?) WHERE instr(json_extract(body, '$.text'), value))"""
        return self._workstreams(f"slug IN ({naming})", as_json(list(names)))

    def observation_ids(self, kind: str | None = None) -> list[str]:
        return self.column("SELECT id FROM observations WHERE kind = coalesce(?, kind)", kind)

    def ids_about_others(self) -> list[str]:
        return self.column("SELECT id FROM observations WHERE mention IS NOT NULL")

    def ids_about(self, mentions: Iterable[MentionKey]) -> list[str]:
        sql = "SELECT o.id FROM json_each(?) m JOIN observations o ON o.mention BETWEEN m.value AND m.value || '~'"
        return self.column(sql, as_json([as_json(key).removesuffix("]") for key in mentions]))

    def tells_of_others_after(self, day: date) -> bool:
        return bool(self.one("SELECT 1 FROM observations WHERE day > ? AND +mention IS NOT NULL LIMIT 1", str(day)))

    def ids_in_workstream(self, workstream: str) -> list[str]:
        return self.column("SELECT id FROM observations WHERE workstream = ?", workstream)

    def withheld(self, ids: Iterable[str]) -> dict[str, Withheld]:
        sql = f"SELECT id, withheld FROM observations WHERE id {AMONG} AND +withheld IS NOT NULL"
        return dict(self.rows(sql, as_json(list(ids))))

    def fact_ids(self, ids: Iterable[str]) -> dict[str, str]:
        """For those of the observations that state or repeat a fact."""
        sql = f"SELECT id, fact FROM observations WHERE id {AMONG} AND fact IS NOT NULL"
        return dict(self.rows(sql, as_json(list(ids))))

    def vectors(self, ids: Iterable[str]) -> dict[str, bytes]:
        return dict(self.rows(f"SELECT id, vector FROM observations WHERE id {AMONG}", as_json(list(ids))))

    def vectors_by_text(self) -> dict[str, bytes]:
        wording = "coalesce(nullif(json_extract(body, '$.amended'), ''), json_extract(body, '$.text'), '')"
        return dict(self.rows(f"SELECT {wording}, vector FROM observations"))

    def put_day(
        self, day: date, observations: Sequence[Observation], vectors: Mapping[str, bytes], digests: Sequence[Digest]
    ) -> None:
        """`vectors` has those of new and changed observations; the others keep their rows."""
        sql = f"DELETE FROM observations WHERE day = ? AND id NOT {AMONG} RETURNING id"
        gone = self.column(sql, str(day), as_json([o.id for o in observations]))
        self.rows(f"DELETE FROM links WHERE later {AMONG}", as_json(gone))
        for position, o in enumerate(observations):
            if o.id not in vectors:
                self.rows("UPDATE observations SET position = ? WHERE id = ?", position, o.id)
                self.rows("UPDATE facts SET position = ? WHERE id = ?", position, o.id)
                continue
            mention = None if o.subject == USER else as_json([o.subject, o.relation, o.org, o.nicknames])
            workstream = slug(o.workstream) if o.workstream else None
            row = o.id, str(day), position, o.kind, mention, workstream, o.closes, vectors[o.id], as_json(o)
            self.rows("INSERT OR REPLACE INTO observations VALUES (?, ?, ?, ?, ?, ?, ?, NULL, NULL, ?, ?)", *row)
            self.rows("UPDATE facts SET position = ? WHERE id = ?", position, o.id)
        self.rows("DELETE FROM days WHERE day = ?", str(day))
        if digests:
            self.rows("INSERT INTO days VALUES (?, '', ?)", str(day), as_json(digests))

    def mark(self, ids: Iterable[str], facts: Mapping[str, str], withheld: Mapping[str, Withheld]) -> None:
        """Records what the fold made of these observations."""
        sql = """UPDATE observations SET fact = ?2, withheld = ?3
            WHERE id = ?1 AND (fact IS NOT ?2 OR withheld IS NOT ?3)"""
        self.db.executemany(sql, [(name, facts.get(name), withheld.get(name)) for name in ids])

    def put_links(self, later: str, links: Iterable[Link]) -> None:
        self.rows("DELETE FROM links WHERE later = ?", later)
        rows = [(later, n, *link) for n, link in enumerate(links)]
        self.db.executemany("INSERT INTO links VALUES (?, ?, ?, ?)", rows)

    def verdicts(self, later: Iterable[str]) -> list[Verdict]:
        """What these observations do to earlier ones."""
        sql = f"SELECT earlier, later, relation FROM links WHERE later {AMONG} ORDER BY later, rank"
        return [Verdict(*row) for row in self.rows(sql, as_json(list(later)))]

    def verdicts_on(self, earlier: Iterable[str]) -> list[Verdict]:
        """What later observations do to these."""
        sql = f"SELECT earlier, later, relation FROM links WHERE earlier {AMONG} ORDER BY later, rank"
        return [Verdict(*row) for row in self.rows(sql, as_json(list(earlier)))]

    def linked(self, seeds: Collection[str]) -> set[str]:
        """The observations that verdicts connect to these, however indirectly: all that one fold needs."""
        sql = """WITH RECURSIVE reached (id) AS (
            SELECT value FROM json_each(?)
            UNION SELECT earlier FROM links JOIN reached ON later = id
            UNION SELECT later FROM links JOIN reached ON earlier = id
        ) SELECT id FROM reached"""
        return set(self.column(sql, as_json(list(seeds))))

    def mentions(self) -> list[Mention]:
        """Without what is hidden, so that who somebody was to the user is forgotten with them."""
        first = f"""SELECT (
                SELECT id FROM observations WHERE mention = m AND id NOT {AMONG} ORDER BY day, position LIMIT 1
            ) FROM (SELECT DISTINCT mention AS m FROM observations WHERE mention IS NOT NULL)"""
        hidden = HiddenFacts(requests=self.forget_requests).requested
        return mentions_in(self._observations(f"id IN ({first})", as_json(hidden)))

    def standing_requests(self) -> list[Observation]:
        """The requests to forget that nobody has withdrawn."""
        struck = "SELECT 1 FROM links WHERE earlier = id AND relation = 'strikes'"
        return self._observations(f"kind = 'forget' AND NOT EXISTS ({struck})")

    def hidden(self) -> HiddenFacts:
        withheld = self.column("SELECT id FROM observations WHERE withheld IS NOT NULL")
        return HiddenFacts(frozenset(withheld), self.forget_requests)

    # Workstreams

    def workstreams(self, slugs: Iterable[str] | None = None) -> dict[str, Workstream]:
        found = self._workstreams("1") if slugs is None else self._workstreams(f"slug {AMONG}", as_json(list(slugs)))
        return {workstream.slug: workstream for workstream in found}

    def latest_workstreams(self, count: int) -> list[Workstream]:
        """The open ones, the most recently active first."""
        return self._workstreams("closed IS NULL ORDER BY active DESC, slug LIMIT ?", count)

    def guessed_workstreams(self, since: date, count: int) -> list[str]:
        """The names of those that have no page yet, the most recently told of first."""
        sql = """SELECT json_extract(body, '$.workstream'), max(day) AS active FROM observations
            WHERE day >= ? AND +workstream NOT IN (SELECT slug FROM workstreams) AND +workstream IS NOT NULL
            AND withheld IS NULL GROUP BY +workstream ORDER BY active DESC, workstream LIMIT ?"""
        return self.column(sql, str(since), count)

    def _workstreams(self, where: str, *values: object) -> list[Workstream]:
        found = self.rows(f"SELECT slug, name, active, closed FROM workstreams WHERE {where}", *values)
        return msgspec.convert(found, list[Workstream])

    def update_workstream(self, workstream: str) -> None:
        """It is closed from the day on which the user said so, unless a task has joined it on a later day."""
        self.rows("DELETE FROM workstreams WHERE slug = ?", workstream)
        own = "FROM observations WHERE workstream = ?1 AND withheld IS NULL"
        sql = f"""INSERT INTO workstreams SELECT ?1, name, active, iif(closed >= tasked, closed, NULL) FROM (
            SELECT (SELECT json_extract(body, '$.workstream') {own} ORDER BY day, position LIMIT 1) AS name,
                max(day) AS active, max(iif(closes, day, NULL)) AS closed, max(iif(kind = 'task', day, '')) AS tasked
            {own} GROUP BY workstream
            HAVING count(DISTINCT json_extract(body, '$.sources[0]'))
                    >= iif(count(DISTINCT day) >= {MIN_DAYS}, {MIN_MESSAGES}, {MIN_MESSAGES_IN_A_DAY})
                OR max(json_extract(body, '$.engine') != '{EMBEDDED}')
        )"""
        self.rows(sql, workstream)

    # Days

    def days(self, after: date = date.min) -> list[date]:
        sql = "SELECT day FROM days WHERE day > ?1 UNION SELECT day FROM observations WHERE day > ?1"
        return list(map(date.fromisoformat, self.column(sql, str(after))))

    def latest_day(self) -> date | None:
        day = self.one("SELECT max(day) FROM days")
        return date.fromisoformat(day) if day else None

    def digests(self, day: date) -> list[Digest]:
        return _decode_digests(self.one("SELECT digests FROM days WHERE day = ?", str(day)) or "[]")

    def recaps(self, day: date, hidden: HiddenFacts) -> list[Recap]:
        observations = {o.id: o for o in self.observations_on(day)}
        return [Recap.of(digest, observations, hidden) for digest in self.digests(day)]

    def day_titles(self, first: date, last: date) -> dict[date, str]:
        found = self.rows("SELECT day, title FROM days WHERE day BETWEEN ? AND ? ORDER BY day", str(first), str(last))
        return {date.fromisoformat(day): title for day, title in found}

    def put_day_title(self, day: date, title: str) -> None:
        self.rows("UPDATE days SET title = ? WHERE day = ?", title, str(day))
