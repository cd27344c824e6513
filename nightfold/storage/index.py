"""A cache of one commit: the journal, and the facts and files that it gives. Readers never read the work tree."""

import sqlite3
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from nightfold.model import Fact
from nightfold.notes.layout import COMPLETED, FOLDERS, Placement, RepoSettings, is_temporary
from nightfold.notes.profile import Entry
from nightfold.reconcile.fold import FINDINGS, Period
from nightfold.reconcile.traits import Traits
from nightfold.storage.database import AMONG, Stored, as_json
from nightfold.storage.journal_index import JournalIndex
from nightfold.storage.migrations import FORMAT, require_format

_decode_fact = msgspec.json.Decoder(Fact).decode
_decode_traits = msgspec.json.Decoder(Traits).decode
_PLACEMENT = ", ".join(Placement._fields)
_LOGS = f"{FOLDERS['measurement']}/%"


def _fact_at(body: str, path: str) -> Fact:
    fact = _decode_fact(body)
    return fact if fact.path == path else replace(fact, path=path)


class StaleIndexError(sqlite3.DatabaseError):
    """The index is an earlier release's. Like a damaged one, it is made again."""


class PagedFact(NamedTuple):
    id: str
    until: str | None
    path: str


class Index(JournalIndex):
    schema, version = "index.sql", FORMAT

    head = Stored[str | None](str | None, None)  # the commit that it reflects
    clock = Stored[date](date, date.min)  # the latest day consolidated: plans that passed before it have expired
    repo_settings = Stored[RepoSettings](RepoSettings, RepoSettings(0))
    profile = Stored[list[Entry]](list[Entry], [])  # the lines of PROFILE.md
    profile_date = Stored[date | None](date | None, None)
    profile_tokens = Stored[int | None](int | None, None)
    linked_names = Stored[dict[str, str]](dict[str, str], {})  # that notes link to a person's page

    def __init__(self, path: Path | None, *, create: bool = True) -> None:
        super().__init__(path, create=create)
        self._decoded: dict[tuple[str, str], Fact] = {}
        self._fact_at = lru_cache(maxsize=1024)(_fact_at)  # each day's profile and periods read much the same facts
        if path and self.found_version != FORMAT:
            self.close()
            require_format(self.found_version, path)
            raise StaleIndexError

    # Facts, in the order they were first said

    def _facts(self, where: str, *values: object, order: str = "since, position") -> list[Fact]:
        found = self.rows(f"SELECT body, path FROM facts WHERE {where} ORDER BY {order}", *values)
        return [self._fact_at(body, path) for body, path in found]

    def facts(self, ids: Iterable[str] | None = None) -> list[Fact]:
        if ids is not None:
            return self._facts(f"id {AMONG}", as_json(list(ids)))
        # A reader asks for them all after each commit, which changes few.
        rows, known = self.rows("SELECT body, path FROM facts ORDER BY since, position"), self._decoded
        self._decoded = {row: known.get(row) or _fact_at(*row) for row in rows}
        return list(self._decoded.values())

    def facts_of(self, observations: Iterable[str]) -> list[Fact]:
        return self.facts(self.fact_ids(observations).values())

    def facts_listed(self, note: str, count: int) -> list[Fact]:
        """Those at home elsewhere that a person's or a workstream's note lists too: current ones first, then recent."""
        chosen = """SELECT id FROM facts WHERE (entity = ?1 OR workstream = ?1) AND note != ?1
            ORDER BY until IS NOT NULL, since DESC, position DESC LIMIT ?2"""
        return self._facts(f"id IN ({chosen})", note, count)

    def facts_in_hand(self, today: date | None = None, count: int = -1, project: str | None = None) -> list[Fact]:
        """Open tasks, plans and passing states. With `today`, those under way, and then those nearest to it."""
        nearest = """SELECT id FROM facts WHERE in_hand AND (expires IS NULL OR expires > coalesce(?1, ''))
            AND coalesce(json_extract(body, '$.project') = ?3, TRUE)
            ORDER BY json_extract(body, '$.state') IS NOT 'in progress', min(
                abs(julianday(since) - julianday(?1)),
                abs(julianday(coalesce(json_extract(body, '$.happens'), since)) - julianday(?1))
            ), id LIMIT ?2"""
        return self._facts(f"id IN ({nearest})", str(today) if today else None, count, project)

    def facts_of_project(self, project: str, count: int) -> list[Fact]:
        """Of the current ones that hold in it alone, its rules and then the latest. Tasks and plans are left out."""
        chosen = """SELECT id FROM facts WHERE json_extract(body, '$.project') = ? AND until IS NULL AND NOT in_hand
            ORDER BY json_extract(body, '$.kind') != 'procedure', since DESC, position DESC LIMIT ?"""
        return self._facts(f"id IN ({chosen})", project, count)

    def facts_changed(self, first: date, last: date) -> list[Fact]:
        """Those that began or stopped in a period, measurements aside."""
        where = "(since BETWEEN ?1 AND ?2 OR until BETWEEN ?1 AND ?2) AND note NOT LIKE ?3"
        return self._facts(where, str(first), str(last), _LOGS)

    def recent_doings(self, first: date) -> list[Fact]:
        """Measurements and reports of what happened, since that day."""
        where = "since >= ? AND +until IS NULL AND +section IS NULL AND NOT in_hand"
        return [fact for fact in self._facts(where, str(first)) if fact.kind in ("measurement", "event")]

    def facts_in_section(self, section: str, count: int = -1) -> list[Fact]:
        """The current facts that could stand in a section of the profile, best first."""
        order = f"rank, since DESC, position DESC LIMIT {count}"
        return self._facts("section = ? AND until IS NULL", section, order=order)

    def fact_wordings(self) -> list[tuple[str, str]]:
        """Each fact's id, with its subject and text."""
        return self.rows("SELECT id, json_extract(body, '$.subject') || ' ' || json_extract(body, '$.text') FROM facts")

    def placements(self, ids: Iterable[str]) -> dict[str, Placement]:
        return self._placements(f"id {AMONG}", as_json(list(ids)))

    def _placements(self, where: str, *values: object) -> dict[str, Placement]:
        found = self.rows(f"SELECT id, {_PLACEMENT} FROM facts WHERE {where}", *values)
        return {name: Placement(*placement) for name, *placement in found}

    def traits(self, ids: Iterable[str] | None = None) -> list[tuple[str, Traits, bytes]]:
        """With each fact's vector."""
        sql = "SELECT id, traits, vector FROM facts JOIN observations USING (id)"
        found = self.rows(sql) if ids is None else self.rows(f"{sql} WHERE id {AMONG}", as_json(list(ids)))
        return [(name, _decode_traits(traits), vector) for name, traits, vector in found]

    def lineage(self, observations: Iterable[str]) -> list[tuple[str, str, str, str | None, str | None]]:
        """Each observation's id, day, message, fact and that fact's path."""
        sql = f"""SELECT o.id, o.day, json_extract(o.body, '$.sources[0].key'), fact, path
            FROM observations o LEFT JOIN facts ON facts.id = fact WHERE o.id {AMONG}"""
        return self.rows(sql, as_json(list(observations)))

    def keeping(self) -> list[Period]:
        """When a rule to keep the assistant's findings held."""
        return [(fact.since, fact.until) for fact in self._facts("note = ?", f"{FOLDERS['procedure']}/{FINDINGS}")]

    def next_expiry(self) -> date | None:
        return self._day("SELECT min(expires) FROM facts WHERE expires IS NOT NULL AND until IS NULL")

    def expiring(self, by: date) -> list[str]:
        sql = "SELECT id FROM facts WHERE expires IS NOT NULL AND until IS NULL AND expires <= ?"
        return self.column(sql, str(by))

    def stopped_after(self, day: date) -> list[str]:
        return self.column("SELECT id FROM facts WHERE until > ?", str(day))

    def stopping_days(self) -> list[date]:
        return list(map(date.fromisoformat, self.column("SELECT DISTINCT until FROM facts WHERE until IS NOT NULL")))

    def profile_last_stopped(self) -> date | None:
        """The last day on which a fact that could stand in the profile ceased to hold."""
        return self._day(
            "SELECT until FROM facts WHERE until IS NOT NULL AND section IS NOT NULL ORDER BY 1 DESC LIMIT 1"
        )

    def _day(self, sql: str) -> date | None:
        return date.fromisoformat(day) if (day := self.one(sql)) else None

    def put_fact(self, fact: Fact, placement: Placement) -> None:
        sql = f"""INSERT OR REPLACE INTO facts
            (id, path, since, until, expires, in_hand, traits, body, {_PLACEMENT}, position)
            VALUES ({"?, " * (8 + len(placement))} (SELECT position FROM observations WHERE id = ?1))"""
        days = [day and str(day) for day in (fact.since, fact.until, fact.expires)]
        in_hand = is_temporary(fact) and fact.status == "current"
        self.rows(sql, fact.id, fact.path, *days, in_hand, as_json(Traits.of(fact)), as_json(fact), *placement)

    def drop_fact(self, name: str) -> None:
        self.rows("DELETE FROM facts WHERE id = ?", name)

    def move_facts(self, ids: Iterable[str], path: str) -> None:
        self.rows(f"UPDATE facts SET path = ? WHERE id {AMONG}", path, as_json(list(ids)))

    # Notes

    def all_notes(self) -> list[str]:
        """Those that were rendered, and those that facts call for."""
        columns = (
            f"SELECT {column} FROM facts WHERE {column} IS NOT NULL" for column in ("note", "entity", "workstream")
        )
        return self.column(" UNION ".join(["SELECT note FROM notes", *columns]))

    def entity_notes(self) -> set[str]:
        return set(self.column("SELECT note FROM notes WHERE note BETWEEN 'entities/' AND 'entities0'"))

    def workstream_facts_with(self, entity: str, names: Iterable[str]) -> list[Fact]:
        """The facts of any workstream that are about this entity, or may name it."""
        where = """workstream IS NOT NULL AND (entity = ?
            OR EXISTS (SELECT 1 FROM json_each(?) WHERE instr(json_extract(body, '$.text'), value)))"""
        return self._facts(where, entity, as_json(list(names)), order="workstream")

    def recount(self, note: str) -> bool:
        """Tells whether the note lists any fact."""
        self.rows("DELETE FROM notes WHERE note = ?", note)
        # In two parts, so that the note's own facts are counted in an index, without reading their rows.
        sql = """INSERT INTO notes SELECT ?1, count(*) - count(until) FROM (
                SELECT until FROM facts WHERE note = ?1
                UNION ALL SELECT until FROM facts WHERE (entity = ?1 OR workstream = ?1) AND note != ?1
            ) HAVING count(*) RETURNING 1"""
        return bool(self.one(sql, note))

    def paged_facts(self, note: str) -> list[PagedFact]:
        sql = "SELECT id, until, path FROM facts WHERE note = ? ORDER BY since, position"
        return list(map(PagedFact._make, self.rows(sql, note)))

    def fullest_notes(self, count: int) -> list[str]:
        sql = f"""SELECT note FROM notes WHERE current AND note NOT LIKE ? AND note NOT LIKE '{COMPLETED}/%'
            ORDER BY note LIKE '{FOLDERS["procedure"]}/%' DESC, current DESC, note LIMIT ?"""
        return self.column(sql, _LOGS, count)

    def count_current(self) -> int:
        return int(self.one("SELECT count(*) FROM facts WHERE until IS NULL"))

    def totals(self) -> dict[str, int]:
        """Under the names of the ledger's columns for how a commit changed them."""
        workstreams, completed = self.rows("SELECT count(*), count(closed) FROM workstreams")[0]
        return {"net": self.count_current(), "workstreams_opened": workstreams, "workstreams_completed": completed}

    # Files

    def paths(self) -> list[str]:
        return self.column("SELECT path FROM files ORDER BY path")

    def owner_of(self, path: str) -> str | None:
        """The note, day or period that a file was rendered for. None for a file that is not nightfold's."""
        owner: str | None = self.one("SELECT owner FROM files WHERE path = ?", path)
        return owner

    def has_files(self, paths: Iterable[str]) -> bool:
        sql = "SELECT 1 FROM json_each(?) WHERE value NOT IN (SELECT path FROM files)"
        return not self.rows(sql, as_json(list(paths)))

    def hashes(self, owner: str | None = None) -> dict[str, str]:
        sql = "SELECT path, hash FROM files"
        return dict(self.rows(sql) if owner is None else self.rows(f"{sql} WHERE owner = ?", owner))

    def put_files(self, owner: str, hashes: Mapping[str, str]) -> None:
        rows = [(path, owner, mark) for path, mark in hashes.items()]
        self.db.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", rows)

    def drop_files(self, paths: Iterable[str]) -> None:
        self.db.executemany("DELETE FROM files WHERE path = ?", [(path,) for path in paths])

    def outdate_files(self, paths: Iterable[str]) -> None:
        """The next commit writes them, even if they come out as before."""
        self.rows(f"UPDATE files SET hash = '' WHERE path {AMONG}", as_json(list(paths)))
        del self.repo_settings  # which all files depend on
