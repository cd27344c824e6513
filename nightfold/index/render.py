"""Renders the files that a change touches, from the index, and returns those that differ from the last commit."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import date, timedelta

import msgspec
from dateutil.relativedelta import relativedelta
from msgspec.structs import replace

from nightfold.index.projection import Change, Projection
from nightfold.language.vocabulary import bundled
from nightfold.model import Sentence, short_hash
from nightfold.notes import profile
from nightfold.notes.days import render_daily, render_digests, render_period
from nightfold.notes.knowledge import Notes
from nightfold.notes.layout import ACTIVE, COMPLETED, paginate, week_of
from nightfold.notes.markdown import daily_path, unescape
from nightfold.notes.profile import Entry
from nightfold.storage import journal
from nightfold.storage.disk import AMONG, as_json
from nightfold.storage.index import Index

Files = dict[str, str | None]  # None deletes
PER_SECTION, CORRECTIONS, CORRECTION_DAYS = 60, 10, 30
_decode_entry = msgspec.json.Decoder(Entry).decode


def notes_of(projection: Projection) -> Notes:
    existing = set(projection.index.column("SELECT note FROM notes WHERE note BETWEEN 'entities/' AND 'entities0'"))
    return Notes(projection.repo_settings, (entity for entity in projection.people.entities if entity.note in existing))


def profile_entries(index: Index, also: Iterable[str] = ()) -> list[Entry]:
    """The current facts that could make the profile, best first within each section, and those named in `also`."""
    limit = max(PER_SECTION, index.get("repo_settings", {}).get("profile_tokens", 0) // 30)
    best = f"""SELECT entry FROM facts WHERE section = ? AND until IS NULL
        ORDER BY rank, since DESC, position DESC LIMIT {limit}"""
    recent = f"""SELECT entry FROM facts WHERE corrects AND until IS NULL
        AND since >= date((SELECT max(since) FROM facts), '-{CORRECTION_DAYS} days')
        ORDER BY since DESC, position DESC LIMIT {CORRECTIONS}"""
    named = f"SELECT entry FROM facts WHERE id {AMONG} AND until IS NULL AND entry IS NOT NULL ORDER BY id"
    found = {e.facts: replace(e, rank=min(e.rank, profile.CORRECTED)) for e in map(_decode_entry, index.column(recent))}
    rows = [row for section in profile.SECTIONS for row in index.column(best, section)]
    for entry in map(_decode_entry, [*rows, *index.column(named, as_json(list(also)))]):
        found.setdefault(entry.facts, entry)
    return list(found.values())


class Renderer:
    def __init__(self, projection: Projection) -> None:
        self._projection, self._index = projection, projection.index
        self._files: Files = {}
        self.moved: set[str] = set()  # facts that changed page

    def publish(self, change: Change) -> Files:
        index = self._index
        if change.everything:
            change.notes |= set(index.column("SELECT note FROM notes UNION SELECT note FROM facts"))
            change.days |= set(index.days())
        self._notes(change)
        days = set(change.days)
        self._days(sorted(days))
        for fact in [*filter(None, change.before.values()), *change.after.values()]:
            days |= {fact.since, fact.until or fact.since}
        if change.everything:
            days |= set(
                map(date.fromisoformat, index.column("SELECT DISTINCT until FROM facts WHERE until IS NOT NULL"))
            )
        self._periods(days)
        self._front()
        return self._files

    def _own(self, owner: str, pages: Mapping[str, str | None], keep: Iterable[str] = ()) -> None:
        """`pages` and `keep` are now all of the owner's files."""
        index, kept = self._index, set(keep)
        known = dict(index.rows("SELECT path, hash FROM files WHERE owner = ?", owner))
        for path in known.keys() - kept - {path for path, text in pages.items() if text}:
            index.rows("DELETE FROM files WHERE path = ?", path)
            self._files[path] = None
        for path, text in pages.items():
            if text and known.get(path) != (mark := short_hash(text)):
                index.rows("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", path, owner, mark)
                self._files[path] = text

    def _notes(self, change: Change) -> None:
        index = self._index
        for note in change.notes:
            total, past = index.rows("SELECT count(*), count(until) FROM facts WHERE note = ?", note)[0]
            index.rows("DELETE FROM notes WHERE note = ?", note)
            if total:
                index.rows("INSERT INTO notes VALUES (?, ?)", note, total - past)
        self._writer = notes = notes_of(self._projection)
        stale = {*change.before}
        if notes.linked != (linked := index.get("linked", {})):
            index.set("linked", notes.linked)
            for name, _ in notes.linked.items() ^ linked.items():
                for fact, note in index.rows(
                    "SELECT id, note FROM facts WHERE instr(body, ?)", as_json(unescape(name))[1:-1]
                ):
                    stale.add(fact)
                    change.notes.add(note)
        for note in change.notes:
            rows = index.rows("SELECT id, until, path FROM facts WHERE note = ? ORDER BY since, position", note)
            pages = paginate(note, [(fact, until) for fact, until, _ in rows])
            was, dirty = {fact: path for fact, _, path in rows}, {f"{note}.md"}
            dirty |= {old.path for old in change.before.values() if old}
            for path, facts in pages.items():
                if moved := [fact for fact in facts if was[fact] != path]:
                    index.rows(f"UPDATE facts SET path = ? WHERE id {AMONG}", path, as_json(moved))
                    dirty |= {path, *(was[fact] for fact in moved)}
                    self.moved.update(moved)
                if change.everything or note in notes.entities or not stale.isdisjoint(facts):
                    dirty.add(path)
            texts = {
                path: notes.render(note, path, index.facts(f"id {AMONG}", as_json(facts)), pages)
                for path, facts in pages.items()
                if path in dirty
            }
            self._own(note, texts, pages)

    def _days(self, days: Iterable[date]) -> None:
        index, hidden = self._index, self._index.hidden()
        for day in days:
            observations, recaps = index.observations("day = ?", str(day)), index.recaps(day, hidden)
            verdicts = index.verdicts(o.id for o in observations if not o.targets)
            pages = {journal.path_of(day): journal.write(observations, verdicts, [recap.digest for recap in recaps])}
            if recaps:
                pages |= dict(render_digests(day, recaps)) | {daily_path(day): render_daily(day, recaps)}
                words = Counter(word for recap in recaps for word in recap.title.lower().split(", "))
                about = ", ".join(word for word, _ in words.most_common(6))
                index.rows("UPDATE days SET about = ? WHERE day = ?", about, str(day))
            self._own(str(day), pages)

    def _periods(self, days: Iterable[date]) -> None:
        periods = {}
        for day in days:
            monday, first = day - timedelta(day.weekday()), day.replace(day=1)
            periods[f"timeline/weekly/{week_of(day)}.md"] = monday, monday + timedelta(6)
            periods[f"timeline/monthly/{day:%Y-%m}.md"] = first, first + relativedelta(day=31)
        for path, (first, last) in periods.items():
            span = str(first), str(last)
            facts = self._index.facts(
                "(since BETWEEN ?1 AND ?2 OR until BETWEEN ?1 AND ?2) AND note NOT LIKE 'knowledge/logs/%'", *span
            )
            found = self._index.rows("SELECT day, about FROM days WHERE day BETWEEN ? AND ? ORDER BY day", *span)
            about = {date.fromisoformat(day): words for day, words in found}
            self._own(path, {path: render_period(path, first, last, facts, about)})

    def _front(self) -> None:
        index, repo_settings = self._index, self._projection.repo_settings
        prose: list[Sentence] = index.get("prose", [], list[Sentence])
        entries = profile.arrange(
            profile_entries(index, (fact for sentence in prose for fact in sentence.facts)), prose
        )
        stopped = index.one(
            "SELECT until FROM facts WHERE until IS NOT NULL AND section IS NOT NULL ORDER BY until DESC LIMIT 1"
        )
        text, shown = profile.render_profile(entries, stopped and date.fromisoformat(stopped), repo_settings)
        index.set("profile", shown)
        index.set("profile date", max([*(str(entry.since) for entry in shown), stopped or ""]) or None)
        fullest = f"""SELECT note FROM notes
            WHERE current AND note NOT LIKE 'knowledge/logs/%' AND note NOT LIKE '{COMPLETED}/%'
            ORDER BY note LIKE 'knowledge/procedures/%' DESC, current DESC, note LIMIT 40"""
        titles = {f"{note}.md": _label(note, self._writer.title(note)) for note in index.column(fullest)}
        latest = index.one("SELECT max(day) FROM days")
        pages = {
            "PROFILE.md": text,
            "MEMORY.md": profile.render_index(shown, titles, latest and date.fromisoformat(latest), repo_settings),
            "README.md": bundled("repo-readme.md"),
            journal.SETTINGS: journal.pretty(repo_settings),
            journal.PROSE: journal.pretty(prose) if prose else None,
        }
        self._own("front", pages)


def _label(note: str, title: str) -> str:
    folder = note.rpartition("/")[0]
    return (
        title
        if folder.startswith("entities")
        else f"{title} {'tasks' if folder == ACTIVE else folder.partition('/')[2]}"
    )
