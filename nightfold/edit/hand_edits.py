"""Takes in what people changed in a repo's notes, as their statements. Anything else is reported and left alone."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

from pydantic import ValidationError

from nightfold.edit import statements
from nightfold.engines.embedded.engine import describe
from nightfold.errors import EditError, InputError
from nightfold.index.render import facts_shown, notes_of
from nightfold.language.amounts import find_amounts
from nightfold.language.cleaning import clean
from nightfold.language.dates import anchored, find_days
from nightfold.language.vocabulary import topic_of
from nightfold.language.voice import Voice, restate
from nightfold.model import USER, Fact, short_hash
from nightfold.notes.edits import EDITABLE, Bullet, Edits, read_edits
from nightfold.notes.knowledge import Notes
from nightfold.notes.layout import FOLDERS, is_temporary
from nightfold.notes.markdown import unescape
from nightfold.reconcile.people import People
from nightfold.redact import redact
from nightfold.settings import explain
from nightfold.storage import checkout
from nightfold.storage.disk import write_atomically
from nightfold.storage.home import User
from nightfold.storage.index import Index
from nightfold.storage.repo import Repo, Standing
from nightfold.storage.store import Store

_KIND_OF = {folder: kind for kind, folder in reversed(FOLDERS.items())}


def touched(user: User) -> tuple[bool, int]:
    """Whether any file changed since the work tree was last seen clean, and how many were looked at. Asks no git."""
    looked = 0
    try:
        seen = user.seen.stat().st_mtime_ns
        for looked, changed in enumerate(_change_times(str(user.repo)), 1):
            if changed > seen:
                return True, looked
    except OSError:  # gone, unreadable or being written: the user's own run finds out which
        return user.seen.exists() or user.repo.exists(), looked + 1
    return False, looked


def _change_times(folder: str) -> Iterator[int]:
    yield os.stat(folder).st_ctime_ns  # noqa: PTH116 - it alone shows that a file was deleted
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name == ".git":
                yield from _change_times(f"{entry.path}/refs/heads")
            elif entry.is_dir(follow_symlinks=False):
                yield from _change_times(entry.path)
            else:
                yield entry.stat(follow_symlinks=False).st_ctime_ns


def take_in(user: User, store: Store, index: Index) -> str | None:
    """Returns the commit to build on, which holds the person's version of each edited note."""
    repo, head = Repo(user.repo), store.head
    if not head and not (repo.exists() and repo.standing().head):
        return None
    standing = repo.standing()
    _require_continuity(user, repo, standing, head)
    assert head
    committed = repo.differing(head, "HEAD") if standing.head != head else []
    changed = sorted({*standing.changed, *committed})
    ours = [path for path in changed if index.owner_of(path)]
    known = store.foreign_files  # one that was committed shows as changed only until the next commit
    foreign = {*standing.untracked, *changed, *known} - set(ours)
    if (foreign_files := sorted(path for path in foreign if os.path.lexists(user.repo / path))) != known:
        store.foreign_files = foreign_files
    if not ours:
        user.seen.touch()
        return standing.head
    notes, problems, found = notes_of(index, People(index.mentions())), [], {}
    for path, before in repo.read(head, ours).items():
        try:
            found[path] = _read(user, index, notes, path, before.decode())
        except ValidationError as error:
            problems.append(f"{path}: its frontmatter is broken ({explain(error)})")
        except ValueError as error:
            problems.append(f"{path}: {error}")
    if problems:
        raise EditError(
            f"{'; '.join(problems)}. Mend it, or undo it with `git checkout {head[:12]} -- FILE` in {user.repo}"
        )
    with store.transaction():
        for path, edits in found.items():
            try:
                _state(user, store, index, notes, path, edits)
            except InputError as error:
                raise EditError(f"{path}: {error}") from None
        store.wait([store.now().date()])
    # These files are rendered again even if they come out as before: the person's version now stands in their place.
    with index.transaction():
        index.outdate_files(ours)
    with checkout.guard(user):
        _commit(user, repo, head, ours, standing.changed)
    user.seen.touch()
    return repo.run("rev-parse", "HEAD")


def _require_continuity(user: User, repo: Repo, standing: Standing, head: str | None) -> None:
    if standing.branch != "main":
        raise EditError(f"{user.repo} is not on its branch; `git switch main` there")
    if standing.head == head:
        return
    if head and not (standing.head and repo.descends(standing.head, head)):
        raise EditError(f"main in {user.repo} no longer holds nightfold's last commit; `git merge {head}` there")
    if not head or any(revision.day for revision in repo.log(f"{head}..HEAD")):
        raise EditError(
            f"{user.repo} is ahead of the store, as if they were restored from different moments; "
            "restore a newer store, or move the repo away and run `nightfold doctor --rewrite`"
        )


def _commit(user: User, repo: Repo, head: str, notes: Sequence[str], uncommitted: Sequence[str]) -> None:
    """A secret typed into a note must not stay in git, so a person's commits that may hold it are made anew without."""
    texts = {path: (user.repo / path).read_text("utf-8-sig") for path in notes}
    if cleared := {path: redacted for path, text in texts.items() if (redacted := redact(text)) != text}:
        repo.run("reset", "--quiet", head, "--")
        repo.prune()
        for path, text in cleared.items():
            write_atomically(user.repo / path, text.encode())
    if paths := [path for path in notes if cleared or path in uncommitted]:
        repo.run("commit", "--quiet", "--allow-empty", "--message", "Edit notes by hand", "--", *paths)


def _read(user: User, index: Index, notes: Notes, path: str, before: str) -> Edits:
    if not path.startswith(EDITABLE):
        raise ValueError(
            "this file is generated, and only notes under knowledge, entities and workstreams can be edited"
        )
    if not (file := user.repo / path).is_file() or file.is_symlink():
        raise ValueError("the file is gone; to drop its facts, delete their bullets")
    note = index.owner_of(path) or ""
    bullets = [(notes.bullet(fact, note, path), fact) for fact in facts_shown(index, note, path)]
    try:
        return read_edits(before, file.read_text(encoding="utf-8-sig"), bullets)
    except UnicodeDecodeError:
        raise ValueError("it is not saved as UTF-8") from None


def _state(user: User, store: Store, index: Index, notes: Notes, path: str, edits: Edits) -> None:
    note = index.owner_of(path) or ""

    def name(*parts: object) -> str:
        return short_hash(index.head, path, *parts, length=12)

    for fact in edits.deleted:
        statements.strike(store, fact.observations, name(fact.id))
    for fact, old, new in edits.changed:
        if (new.text, new.details) != (old.text, old.details):
            first = index.observations([fact.id])[0]
            fields = reading_of(user, store, new.text, fact) | (_details(new) if new.details != old.details else {})
            corrected = statements.correct(store, fact, first, new.text, name(fact.id, new), **fields)
            fact = replace(fact, observations=(*fact.observations, corrected.id))
        if fact.kind == "task" and new.ticked is not None and new.ticked != old.ticked:
            statements.move_todo(store, fact, "done" if new.ticked else "pending", name=name(fact.id, new.ticked))
    for bullet in edits.added:
        placed = _placed(index, notes, note, bullet)
        fields = reading_of(user, store, bullet.text, task=placed.get("kind") == "task") | placed | _details(bullet)
        added = statements.state(store, bullet.text, name=name(bullet), **fields)
        if added.kind == "task" and bullet.ticked:
            done = {"kind": "event", "about": added.about, "targets": ((added.id, "completes"),)}
            statements.state(store, f"Done: {added.text}", None, name(bullet, "done"), **done)
    if edits.aliases:
        aliases = store.aliases
        aliases.setdefault(note, {}).update({redact(alias)[:100]: added for alias, added in edits.aliases.items()})
        store.aliases = aliases


def reading_of(user: User, store: Store, text: str, fact: Fact | None = None, *, task: bool = False) -> dict[str, Any]:
    """What a person's text names, its stance and its day. The local model reads it, whichever the engine: it's free."""
    text, now = redact(clean(text))[: statements.LONGEST], store.now()
    fields: dict[str, Any] = {"about": " ".join(text.rstrip(".").split()[:8])}
    if read := describe(text, now, user.home.settings):
        fields["about"] = read.about
        fields |= {"stance": read.stance} if read.stance and (not fact or fact.kind == "preference") else {}
        fields |= {"happens": read.happens} if read.happens else {}
        fields |= {} if fact else {"topic": read.topic}
    # The model may make nothing of a terse line, but a day in a task or a plan is its day.
    if (task or (fact and is_temporary(fact))) and (days := find_days(text, now.date(), future=True)):
        when = max(days, key=lambda found: found.first)
        fields["text"] = restate(anchored(text, days), Voice())
        plan = fact and fact.kind != "task"
        fields |= {"happens": when.first, "expires": when.last + timedelta(1)} if plan else {"happens": when.last}
    return fields


def _placed(index: Index, notes: Notes, note: str, bullet: Bullet) -> dict[str, Any]:
    """A bullet stays in the note where it was written."""
    folder = note.rpartition("/")[0]
    sibling = index.observations([facts_shown(index, note, f"{note}.md")[0].id])[0]
    if note in notes.entities:
        return {"subject": sibling.subject, "relation": sibling.relation, "org": sibling.org}
    fields: dict[str, Any] = {"kind": _KIND_OF.get(folder, "task"), "topic": topic_of(sibling.topic)}
    if workstream := notes.workstreams.get(note):
        fields |= {"kind": "fact" if bullet.ticked is None else "task", "workstream": workstream.name}
    if fields["kind"] == "measurement":
        if not (amounts := find_amounts(bullet.text)):
            raise InputError("a bullet in a log needs an amount")
        fields |= {"value": amounts[0].value, "unit": amounts[0].unit or sibling.unit}
    return (
        fields
        | ({"owner": USER} if fields["kind"] == "task" else {})
        | ({} if fields["kind"] == "preference" else {"stance": None})
    )


def _details(bullet: Bullet) -> dict[str, Any]:
    due = re.search(r"due (\d{4}-\d\d-\d\d)", bullet.details)
    try:
        happens = {"happens": date.fromisoformat(due[1])} if due else {}
    except ValueError:
        raise InputError("a due day is not a date") from None
    return (
        {"owner": statements.owner_named(unescape(bullet.details.split(",")[0])), **happens} if bullet.details else {}
    )
