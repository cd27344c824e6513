"""Renders the files that a change touches, from the index, and returns those that differ from the last commit."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from itertools import chain

from dateutil.relativedelta import relativedelta

from nightfold.index.projection import Projection, Uncommitted
from nightfold.language.vocabulary import bundled
from nightfold.model import Fact, short_hash
from nightfold.notes import profile
from nightfold.notes.days import render_daily, render_digests
from nightfold.notes.entities import entity_sections
from nightfold.notes.front import render_index, render_profile
from nightfold.notes.handwriting import Handwriting, finished_page
from nightfold.notes.knowledge import Notes, under_headings
from nightfold.notes.layout import ACTIVE, paginate, week_of, workstream_note
from nightfold.notes.markdown import daily_path, unescape
from nightfold.notes.periods import render_period
from nightfold.notes.workstreams import goal_of, workstream_sections
from nightfold.reconcile.people import People
from nightfold.storage import journal
from nightfold.storage.index import Index

Files = dict[str, str | None]  # None deletes
LEFT_OVER = "left over"  # the owner of files that an earlier format had, and this one does not
BY_HAND = "by hand"  # the owner of pages on which only a person has written
MOST_LISTED, MOST_REPORTS, MOST_POINTERS = 60, 15, 40
PROFILE_CANDIDATES = 60  # facts looked at for each section


def notes_of(index: Index, people: People) -> Notes:
    existing = index.entity_notes()
    return Notes(index.repo_settings, (e for e in people.entities if e.note in existing), index.workstreams().values())


def facts_shown(index: Index, note: str, path: str) -> list[Fact]:
    """On one of a note's pages, in the order they were first said."""
    own = index.facts(fact.id for fact in index.paged_facts(note) if fact.path == path)
    listed = index.facts_listed(note, MOST_LISTED) if path == f"{note}.md" else []
    return index.facts(fact.id for fact in [*own, *listed]) if listed else own


class Renderer:
    """It keeps its bullets from one change to the next, so it must be given every change of its projection."""

    def __init__(self, projection: Projection) -> None:
        self._projection, self._index = projection, projection.index
        self._bullets: dict[str, tuple[Fact, str]] = {}  # by the fact's id
        self._files: Files = {}
        self._notes = notes_of(self._index, projection.people)
        self.moved: set[str] = set()  # facts that the last change moved to another page

    def render(self, change: Uncommitted) -> Files:
        index, self._files, self.moved = self._index, {}, set()
        self._passages = self._shown_passages()
        if change.everything:
            change.notes.update(index.all_notes())
            change.days.update(index.days())
            self._own(LEFT_OVER, {})
        existing = {note for note in change.notes if index.recount(note)}
        if change.everything or not all(note.startswith("knowledge/") for note in change.notes):
            self._notes = notes_of(index, self._projection.people)
        stale = self._follow_links(change)
        self._drop_bullets(stale)
        for note in change.notes:
            self._own(note, *self._note(note, change, stale) if note in existing or index.recount(note) else ({}, ()))
        self._days(sorted(change.days))
        days = change.days.union(index.stopping_days() if change.everything else ())
        for fact in _changed(change):
            days |= {fact.since, fact.until or fact.since}
        self._periods(days)
        self._front()
        self._own(BY_HAND, {path: "" for path in self._passages if index.owner_of(path) in (None, BY_HAND)})
        return self._files

    def _shown_passages(self) -> Handwriting:
        if not (handwriting := self._index.repo_settings.handwriting):
            return {}
        hidden = self._index.hidden()
        shown = {path: [p for p in found if not hidden.hides(p.message(path))] for path, found in handwriting.items()}
        return {path: found for path, found in shown.items() if found}

    def _own(self, owner: str, pages: Mapping[str, str | None], keep: Iterable[str] = ()) -> None:
        """`pages` and `keep` are now all of the owner's files."""
        pages = {
            path: text if text is None else finished_page(path, text, self._passages.get(path, ()))
            for path, text in pages.items()
        }
        known, hashes = self._index.hashes(owner), {path: short_hash(text) for path, text in pages.items() if text}
        gone = known.keys() - set(keep) - hashes.keys()
        written = {path: mark for path, mark in hashes.items() if known.get(path) != mark}
        self._index.drop_files(gone)
        self._index.put_files(owner, written)
        self._files |= dict.fromkeys(gone) | {path: pages[path] for path in written}

    def _follow_links(self, change: Uncommitted) -> set[str]:
        """Adds the notes whose links differ now. Returns the facts whose bullets may."""
        index, notes, stale = self._index, self._notes, set(change.before)
        if notes.linked != (linked := index.linked_names):
            index.linked_names = notes.linked
            differing = [(unescape(name), entity) for name, entity in notes.linked.items() ^ linked.items()]
            change.notes.update(map(workstream_note, index.workstreams_reporting_on(name for name, _ in differing)))
            for name, entity in differing:
                naming = index.placements(self._projection.facts_naming(name))
                stale.update(naming)
                change.notes.update([entity], *(placement.notes for placement in naming.values()))
        change.notes.update(*(notes.named(fact.text) for fact in _changed(change) if fact.workstream))
        return stale

    def _note(self, note: str, change: Uncommitted, stale: set[str]) -> tuple[dict[str, str], Iterable[str]]:
        """The text of the pages that may differ, and all of its pages."""
        rows = self._index.paged_facts(note)
        pages = paginate(note, [(row.id, row.until) for row in rows])
        was, dirty = {row.id: row.path for row in rows}, {f"{note}.md"}
        dirty |= {old.path for old in change.before.values() if old}
        for path, facts in pages.items():
            if moved := [fact for fact in facts if was[fact] != path]:
                self._index.move_facts(moved, path)
                self._drop_bullets(moved)
                dirty |= {path, *(was[fact] for fact in moved)}
                self.moved.update(moved)
            if change.everything or note in self._notes.entities or not stale.isdisjoint(facts):
                dirty.add(path)
        return {path: self._page(note, path, pages) for path in pages if path in dirty}, pages

    def _page(self, note: str, path: str, pages: Mapping[str, Sequence[str]]) -> str:
        index, notes, first = self._index, self._notes, path == f"{note}.md"
        if first and note in notes.entities:
            facts = facts_shown(index, note, path)
            sections = entity_sections(notes, note, facts, self._workstreams_with(note))
        elif first and note in notes.workstreams:
            facts, reports = (
                facts_shown(index, note, path),
                index.reports_on(notes.workstreams[note].slug, MOST_REPORTS),
            )
            sections = workstream_sections(notes, note, facts, reports)
        else:
            bullets = self._bullets_of(pages[path], note, path)
            facts, sections = [fact for fact, _ in bullets], under_headings(bullets)
        return notes.render(note, path, facts, pages, sections)

    def _bullets_of(self, ids: Sequence[str], note: str, path: str) -> list[tuple[Fact, str]]:
        for fact in self._index.facts(name for name in ids if name not in self._bullets):
            self._bullets[fact.id] = fact, self._notes.bullet(fact, note, path)
        return [self._bullets[name] for name in ids]

    def _drop_bullets(self, ids: Iterable[str]) -> None:
        for name in ids:
            self._bullets.pop(name, None)

    def _workstreams_with(self, note: str) -> list[str]:
        entity = self._notes.entities[note]
        facts = self._index.workstream_facts_with(note, entity.names)
        placements = self._index.placements(fact.id for fact in facts)
        found = (
            placement.workstream
            for fact in facts
            if (placement := placements[fact.id]).entity == note or note in self._notes.named(fact.text)
        )
        return list(dict.fromkeys(filter(None, found)))

    def _days(self, days: Iterable[date]) -> None:
        index, hidden = self._index, self._index.hidden()
        for day in days:
            observations, recaps = index.observations_on(day), index.recaps(day, hidden)
            verdicts = index.verdicts(o.id for o in observations if not o.targets)
            pages = {journal.path_of(day): journal.write(observations, verdicts, index.digests(day))}
            if recaps:
                pages |= dict(render_digests(day, recaps)) | {daily_path(day): render_daily(day, recaps)}
                index.put_day_title(day, max(recaps, key=lambda recap: recap.importance).title)
            self._own(str(day), pages)

    def _periods(self, days: Iterable[date]) -> None:
        periods = {}
        for day in days:
            monday, first = day - timedelta(day.weekday()), day.replace(day=1)
            periods[f"timeline/weekly/{week_of(day)}.md"] = monday, monday + timedelta(6)
            periods[f"timeline/monthly/{day:%Y-%m}.md"] = first, first + relativedelta(day=31)
        for path, span in periods.items():
            text = render_period(path, *span, self._index.facts_changed(*span), self._index.day_titles(*span))
            self._own(path, {path: text})

    def _profile_entries(self) -> list[profile.Entry]:
        index, entities = self._index, self._notes.entities
        limit = max(PROFILE_CANDIDATES, index.repo_settings.profile_tokens // 30)
        best = {section: index.facts_in_section(section, limit) for section in profile.SECTIONS}
        central = {placement.entity for placement in index.placements(f.id for f in best[profile.PEOPLE]).values()}
        people = [
            (entity, facts_shown(index, note, f"{note}.md")) for note, entity in entities.items() if note in central
        ]
        goals = {
            workstream.name: goal_of(facts_shown(index, note := workstream_note(workstream), f"{note}.md"))
            for workstream in index.latest_workstreams(profile.MOST_WORKSTREAMS)
        }
        latest = index.latest_day()
        doings = index.recent_doings(latest - timedelta(profile.PATTERN_DAYS - 1)) if latest else []
        focus = list(profile.focus_entries(best.pop(profile.FOCUS), goals))
        told = {fact for entry in focus for fact in entry.facts}
        del best[profile.PEOPLE]
        own = (
            profile.section_entries(section, [f for f in facts if f.id not in told]) for section, facts in best.items()
        )
        return [*chain(*own), *profile.pattern_entries(doings), *profile.person_entries(people), *focus]

    def _front(self) -> None:
        index, settings, stopped = self._index, self._index.repo_settings, self._index.profile_last_stopped()
        text, shown = render_profile(self._profile_entries(), stopped, settings)
        index.profile = shown
        index.profile_date = max([*(entry.since for entry in shown), *filter(None, [stopped])], default=None)
        titles = {f"{note}.md": self._label(note) for note in index.fullest_notes(MOST_POINTERS)}
        pages = {
            "PROFILE.md": text,
            "MEMORY.md": render_index(shown, titles, index.latest_day(), settings),
            "README.md": bundled("repo-readme.md"),
            journal.SETTINGS: journal.pretty(settings),
        }
        self._own("front", pages)

    def _label(self, note: str) -> str:
        title, folder = self._notes.title(note), note.rpartition("/")[0]
        if note in self._notes.entities or note in self._notes.workstreams:
            return title
        return f"{title} {'tasks' if folder == ACTIVE else folder.partition('/')[2]}"


def _changed(change: Uncommitted) -> list[Fact]:
    """As they were, and as they are."""
    return [*filter(None, change.before.values()), *change.after.values()]
