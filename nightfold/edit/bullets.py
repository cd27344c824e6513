"""Turns the bullets that a person added, changed or deleted on one page into their statements."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from nightfold.edit import statements
from nightfold.edit.fields import fields_from_text
from nightfold.index.render import MOST_REPORTS
from nightfold.language.amounts import find_amounts
from nightfold.language.dates import find_days
from nightfold.language.phrases import words
from nightfold.language.vocabulary import TOPICS, topic_of
from nightfold.language.voice import Voice, restate
from nightfold.model import USER, Fact, Observation, short_hash
from nightfold.notes.handwriting import EDITABLE
from nightfold.notes.knowledge import Notes
from nightfold.notes.layout import ACTIVE, COMPLETED, FOLDERS
from nightfold.notes.markdown import unescape
from nightfold.notes.parsing import Bullet, read_bullet
from nightfold.notes.profile import AUTONOMY, STYLE
from nightfold.reconcile.people import slug
from nightfold.storage.home import User
from nightfold.storage.index import Index
from nightfold.storage.store import Store

_KIND_OF = {folder: kind for kind, folder in reversed(FOLDERS.items())}
_ENTITIES = ("entities/people", "entities/orgs")
_TOPIC_OF_SECTION = {AUTONOMY: "autonomy", STYLE: "communication"}
_DUE = re.compile(r"due [^,]+")


def page_for(path: str) -> str:
    """Where a new file belongs: nightfold would call `Maya Reis.md` `maya-reis.md`."""
    file = PurePosixPath(path)
    named = str(file.parent) in (*_ENTITIES, ACTIVE) or (str(file.parent) in _KIND_OF and slug(file.stem) in TOPICS)
    return str(file.with_stem(slug(file.stem))) if named and not re.search(r"[._]\d+$", file.stem) else path


class PageBullets:
    """Call its changes inside a transaction of the store. `done` counts them."""

    def __init__(
        self, user: User, store: Store, index: Index, notes: Notes, path: str, title: str, version: str
    ) -> None:
        """`title` is the saved page's, and `version` tells which one it was opened from."""
        self._user, self._store, self._index, self._notes = user, store, index, notes
        self._path, self._title, self._version = path, title, version
        owner = index.owner_of(path) or ""
        self.note = owner if owner.startswith(EDITABLE) else path.removesuffix(".md")
        self._folder, _, self._name = self.note.rpartition("/")
        self.done = Counter[str]()

    @cached_property
    def _sibling(self) -> Observation | None:
        return next(iter(self._index.observations(row.id for row in self._index.paged_facts(self.note)[:1])), None)

    def is_statement(self, bullet: Bullet) -> bool:
        """Otherwise it stays on the page as text. So do all in a person's own note, where no fact is filed."""
        if not self._path.startswith(EDITABLE) or not words(bullet.text) or len(bullet.text) > statements.LONGEST:
            return False
        if not self._folder:
            return bullet.heading != "Files"
        if self._folder == FOLDERS["measurement"]:
            return bool(bullet.days or (self._sibling and find_amounts(bullet.text)))
        known = bullet.days or self._sibling or self.note in self._notes.workstreams
        return bool(
            known or self._folder in (*_ENTITIES, ACTIVE) or (self._folder in _KIND_OF and self._name in TOPICS)
        )

    @cached_property
    def _by_text(self) -> dict[str, list[Fact]]:
        """A stale page may show a fact that has moved since, so all are looked at."""
        facts, found = self._index.facts(), defaultdict(list)
        for fact in facts:
            found[" ".join(fact.text.split())].append(fact)
        if not self._folder:
            by_id = {fact.id: fact for fact in facts}
            found |= {e.text: [by_id[e.facts[0]]] for e in self._index.profile if len(e.facts) == 1}
        return found

    def _take_fact(self, bullet: Bullet) -> Fact | None:
        """Of facts that read alike, each is handed out once."""

        def fit(fact: Fact) -> tuple[bool, ...]:
            shown = read_bullet(self._notes.bullet(fact, self.note, self._path))
            assert shown
            return shown.days[:1] == bullet.days[:1], fact.path == self._path, shown.past == bullet.past

        alike = self._by_text[bullet.text] or self._by_text[restate(bullet.text, Voice())]
        return alike.pop(alike.index(max(alike, key=fit))) if alike else None

    def _reports(self, bullet: Bullet) -> list[str]:
        """The assistant's reports that a workstream's page shows as this bullet."""
        workstream = self._notes.workstreams.get(self.note)
        reports = self._index.reports_on(workstream.slug, MOST_REPORTS) if workstream else []
        return [o.id for o in reports if " ".join(o.text.split()) == bullet.text]

    def _stable_name(self, *parts: object) -> str:
        """A name that makes a statement safe to repeat after a crash."""
        return short_hash(self._index.head, self._path, *parts, length=12)

    def delete(self, bullet: Bullet) -> None:
        if observations := fact.observations if (fact := self._take_fact(bullet)) else self._reports(bullet):
            statements.strike(self._store, observations, self._stable_name(observations[0]))
            self.done["marked as never true"] += 1
        elif not self._folder:
            self.done["put back, to be deleted in the notes that it sums up"] += 1

    def change(self, old: Bullet, new: Bullet) -> str:
        """Returns the text that the bullet has now."""
        if not (fact := self._take_fact(old)):
            if new.text == old.text:
                return new.text
            if reports := self._reports(old):
                statements.strike(self._store, reports, self._stable_name(reports[0]))
            return self.add(new)
        store, first, text = self._store, self._index.observations([fact.id])[0], fact.text
        if old.past and not new.past and fact.status != "current":
            self.done["true again"] += 1
            return statements.state(store, new.text, first, self._stable_name(fact.id, new), expires=None).text
        if (new.text, new.details or old.details) != (old.text, old.details):
            if fact.kind == "measurement" and not find_amounts(new.text):
                fact = replace(fact, kind="fact")  # its amount stays
            fields = fields_from_text(self._user, store, new.text, fact) | (
                _details(new, store.now().date()) if new.details != old.details else {}
            )
            said = new.text if new.text != old.text else fact.text
            corrected = statements.correct(store, fact, first, said, self._stable_name(fact.id, new), **fields)
            fact, text = replace(fact, observations=(*fact.observations, corrected.id)), corrected.text
            self.done["corrected"] += 1
        if fact.kind == "task" and (state := _new_state(old, new)):
            statements.move_todo(store, fact, state, name=self._stable_name(fact.id, state))
            self.done[state] += 1
        elif new.past and not old.past and fact.status == "current":
            statements.end(store, fact, self._stable_name(fact.id, "ended"))
            self.done["no longer true"] += 1
        return text

    def _typed(self, bullet: Bullet) -> str:
        """The same each time that an editor saves the bullet from one buffer."""
        return short_hash(self._version, self._path, bullet.text, length=12)

    def was_added(self, bullet: Bullet) -> bool:
        return statements.is_entered(self._store, self._typed(bullet))

    def add(self, bullet: Bullet) -> str:
        """Returns the text that the bullet has now."""
        name, placed = self._typed(bullet), self._placed(bullet)
        if self.was_added(bullet):
            name = self._stable_name(bullet, self.done["added"])
        fields = fields_from_text(self._user, self._store, bullet.text, task=placed.get("kind") == "task")
        fields |= placed | _details(bullet, self._store.now().date())
        fields.setdefault("kind", "preference" if "stance" in fields else "fact")
        fields |= {} if fields["kind"] == "preference" else {"stance": None}
        added = statements.state(self._store, bullet.text, name=name, **fields)
        if added.kind == "task" and bullet.ticked:
            done = {"kind": "event", "about": added.about, "targets": ((added.id, "completes"),)}
            statements.state(self._store, f"Done: {added.text}", None, self._stable_name(bullet, "done"), **done)
        self.done["added"] += 1
        return added.text

    def _placed(self, bullet: Bullet) -> dict[str, Any]:
        """A bullet stays in the note where it was written. One with a box is a task wherever it is."""
        sibling, fields = self._sibling, dict[str, Any]()
        called = self._title if slug(self._title) == self._name else self._name.replace("-", " ").title()
        if not self._folder:
            rule = _TOPIC_OF_SECTION.get(bullet.heading)
            fields = {"weight": "central"} | ({"kind": "procedure", "topic": rule} if rule else {})
        elif self._folder in _ENTITIES:
            fields = {"kind": "fact", "subject": called, "org": self._folder == _ENTITIES[1]}
            if about := sibling or next(iter(self._index.observations(f.id for f in self._listed())), None):
                fields |= {"subject": about.subject, "relation": about.relation, "org": about.org}
        elif (known := self._notes.workstreams.get(self.note)) or (self._folder == ACTIVE and not self._is_topic()):
            fields = {"kind": "fact", "workstream": known.name if known else called}
        else:
            fields["kind"] = "task" if self._folder in (ACTIVE, COMPLETED) else _KIND_OF.get(self._folder, "fact")
            fields |= {"topic": topic_of(sibling.topic) if sibling else self._name} if self._is_topic() else {}
        if fields.get("kind") == "measurement":
            amount = next(iter(find_amounts(bullet.text)), None)
            unit = sibling.unit if sibling else None
            fields |= {"value": amount.value, "unit": amount.unit or unit} if amount else {"kind": "fact"}
        if bullet.ticked is not None or fields.get("kind") == "task":
            fields |= {"kind": "task", "owner": USER}
        return fields

    def _is_topic(self) -> bool:
        return bool(self._sibling) or self._name in TOPICS

    def _listed(self) -> list[Fact]:
        return self._index.facts_listed(self.note, 1)


def _new_state(old: Bullet, new: Bullet) -> str | None:
    """Of a task that was ticked, unticked or moved under another heading."""
    if new.ticked is not None and new.ticked != old.ticked:
        return "done" if new.ticked else "pending"
    return "done" if new.heading == "Done" != old.heading and not (old.ticked or old.past) else None


def _details(bullet: Bullet, today: date) -> dict[str, Any]:
    """A task whose `due` is no day keeps the one that it had."""
    if not bullet.details:
        return {}
    owner, _, rest = bullet.details.partition(",")
    fields: dict[str, Any] = {"owner": statements.owner_named(unescape(owner))}
    if (due := _DUE.search(rest)) and (days := find_days(due[0], today, future=True)):
        fields["happens"] = days[0].last
    return fields
