"""Takes in what people changed in a repo: bullets as their statements, and all other text as it was typed."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from msgspec.structs import replace

from nightfold.edit.bullets import PageBullets, page_for
from nightfold.edit.work_tree import Saved, commit_saved, find_saved, status_on_main
from nightfold.index.render import BY_HAND, notes_of
from nightfold.language.cleaning import without_controls
from nightfold.model import FORGOTTEN, short_hash
from nightfold.notes.edits import Edits, closest, read_edits
from nightfold.notes.handwriting import REVISION, Passage, line_mark
from nightfold.notes.knowledge import Notes
from nightfold.notes.parsing import Page, parse_page, plain_text
from nightfold.reconcile.people import People
from nightfold.redact import redact
from nightfold.storage import erasure
from nightfold.storage.home import User
from nightfold.storage.index import Index
from nightfold.storage.messages import NEVER_READ
from nightfold.storage.repo import Repo
from nightfold.storage.store import EditReport, Store

MOST_VERSIONS = 200  # of a page, among which the one that an editor had open is looked for
MOST_REPORTS = 20


@dataclass
class _EditedPage:
    path: str
    bullets: PageBullets
    edits: Edits
    shown: list[Passage]  # before the edit
    current: bool  # it was made from the latest version
    unknown: bool  # it was made from one that history no longer has, and may hold what was forgotten


def take_in(user: User, store: Store, index: Index) -> str | None:
    """Returns the commit to build on, which holds the person's version of each edited page."""
    repo, head = Repo(user.repo), store.head
    if not head and not (repo.exists() and repo.status().head):
        return None
    user.seen.touch()
    status, known = status_on_main(user, head), store.foreign_files
    assert head
    saved = find_saved(user, index, head, status, known)
    if saved.foreign != known:
        store.foreign_files = saved.foreign
    if not saved.texts:
        return status.head
    texts = {path: redact(text) for path, text in saved.texts.items() if text}
    notes = notes_of(index, People(index.mentions()))
    pages = {
        path: _read(user, store, index, notes, saved, path, text)
        for path, text in texts.items()
        if text.strip("\ufeff \t\r\n")
    }
    with store.transaction():
        for page in pages.values():  # first, as a bullet may have been cut from one page and pasted into another
            for bullet in page.edits.deleted:
                page.bullets.delete(bullet)
        outcomes = {path: _apply(store, index, page) for path, page in pages.items()}
        for path in saved.texts.keys() - pages.keys() - set(saved.renamed.values()):
            outcomes[path] = _without_text(store, index, saved, path)
        for path, origin in saved.renamed.items():
            outcomes[path] = f"it is {origin} again, as notes are filed by their subject; {outcomes[path]}"
        today = store.now().date()
        reports = [EditReport(today, path, outcome) for path, outcome in sorted(outcomes.items())]
        store.edit_reports = [*store.edit_reports, *reports][-MOST_REPORTS:]
        store.wait([today])
    # These files are rendered again even if they come out as before: the person's version now stands in their place.
    with index.transaction():
        index.put_files(BY_HAND, {path: "" for path in saved.texts if not index.owner_of(path)})
        index.outdate_files(saved.texts)
    cleared: dict[str, str | None] = {path: text for path, text in texts.items() if text != saved.texts[path]}
    cleared |= {path: None for path, page in pages.items() if page.unknown}
    return commit_saved(user, head, today, saved, cleared)


def _read(user: User, store: Store, index: Index, notes: Notes, saved: Saved, file: str, text: str) -> _EditedPage:
    path = saved.renamed.get(file) or (file if index.owner_of(file) else page_for(file))
    text, versions = without_controls(text), Repo(user.repo).versions(store.head or "", path, MOST_VERSIONS)
    revision = str(parse_page(text).value(REVISION)).partition(" ")[0]
    stamped = [version for version in versions if revision and f"{REVISION}: {revision}" in version]
    left = text if stamped else _without_forgotten(text, store)
    page, unknown = parse_page(left), left != text or bool(revision and not stamped)
    if _stem(file) != _stem(path):
        page = _titled(page, _stem(file), versions)
    if unknown or stamped[:1] == versions[:1]:
        opened = next(iter(versions), "")
    else:
        opened = closest(text, stamped) if stamped else _related(page, closest(text, versions))
    hidden = index.hidden()
    shown = [passage for passage in store.handwriting.get(path, []) if not hidden.hides(passage.message(path))]
    bullets = PageBullets(user, store, index, notes, path, plain_text(page.title[2:]), revision)
    edits = read_edits(parse_page(opened), page, shown, bullets.is_statement)
    if unknown:  # all that can be told is what is surely new
        kept = [passage for passage in shown if all(passage.text != other.text for other in edits.passages)]
        reworded = [(old, new) for old, new in edits.changed if old.days == new.days]
        fresh = [*edits.added, *(new for old, new in edits.changed if old.days != new.days)]
        edits = Edits([bullet for bullet in fresh if not bullet.days], reworded, passages=[*edits.passages, *kept])
    return _EditedPage(path, bullets, edits, shown, not unknown and versions[:1] == [opened], unknown)


def _stem(path: str) -> str:
    return PurePosixPath(path).stem


def _titled(page: Page, name: str, versions: Sequence[str]) -> Page:
    """The name that a person gave a file becomes its title, unless they typed one as well."""
    typed = page.title and all(page.title != parse_page(version).title for version in versions)
    return page if typed else dataclasses.replace(page, title=f"# {name}")


def _related(page: Page, version: str) -> str:
    """The version, unless the page was written from nothing."""
    old = parse_page(version)
    shared = {line.raw for line in page.lines if line.raw}.intersection(line.raw for line in old.lines)
    return version if shared or (page.value("id") and page.value("id") == old.value("id")) else ""


def _without_forgotten(text: str, store: Store) -> str:
    marks = store.forgotten_lines
    return "\n".join(line for line in text.split("\n") if line_mark(line) not in marks)


def _apply(store: Store, index: Index, page: _EditedPage) -> str:
    """Returns what was done, in words."""
    bullets, edits = page.bullets, page.edits
    texts = {new.text: bullets.change(old, new) for old, new in edits.changed}
    texts |= {new.text: bullets.add(new) for new in edits.added if page.current or not bullets.was_added(new)}
    if edits.aliases:
        aliases = store.aliases
        aliases.setdefault(bullets.note, {}).update({alias[:100]: added for alias, added in edits.aliases.items()})
        store.aliases = aliases
    marks = {line_mark(typed): line_mark(text) for typed, text in texts.items()}
    passages = [replace(p, bullets=tuple(marks.get(mark, mark) for mark in p.bullets)) for p in edits.passages]
    before, after = ({passage.text for passage in found} for found in (page.shown, passages))
    _keep(store, index, page.path, page.shown, passages)
    done = [f"{count} {'bullet' if count == 1 else 'bullets'} {how}" for how, count in bullets.done.items()]
    others = {"aliases changed": edits.aliases, "new text kept as typed": after - before}
    others["text removed"] = set() if after - before else before - after
    return ", ".join([*done, *(what for what, found in others.items() if found)]) or "nothing in it was new"


def _keep(store: Store, index: Index, path: str, before: Sequence[Passage], after: Iterable[Passage]) -> None:
    """Each passage is a message too, for as long as it is on the page."""
    known, passages = {passage.text: passage for passage in before}, []
    for passage in after:
        like = known.get(passage.text) or replace(
            passage, id=short_hash(index.head, path, passage.text), time=store.now()
        )
        passages.append(replace(passage, id=like.id, time=like.time))
        if not store.messages_by_key([(message := passages[-1].message(path)).key]):
            store.insert([message], read=NEVER_READ)
    if gone := [p.message(path) for p in before if p.id not in {passage.id for passage in passages}]:
        erasure.seal_messages(store, [replace(message, text=FORGOTTEN) for message in gone])
        store.revision += 1
    handwriting = store.handwriting
    handwriting[path] = [*(passage for passage in handwriting.get(path, []) if passage not in before), *passages]
    store.handwriting = {path: found for path, found in handwriting.items() if found}


def _without_text(store: Store, index: Index, saved: Saved, path: str) -> str:
    """For a file that was deleted or emptied, or cannot be read. Returns what was done, in words."""
    if path in saved.set_aside:
        return f"it cannot be read as a note, so your version is now {saved.set_aside[path]}; the file is written again"
    if index.owner_of(path) != BY_HAND:
        return "it is written again, and nothing is lost; to drop facts, delete their bullets or `forget` them"
    _keep(store, index, path, store.handwriting.get(path, []), [])
    return "it held only your own text, and is gone"
