"""Finds the files that people changed in a repo, and commits them as they were read."""

import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import count
from pathlib import Path, PurePosixPath

from nightfold.errors import EditError
from nightfold.notes.handwriting import REVISION
from nightfold.notes.parsing import parse_page
from nightfold.storage import checkout
from nightfold.storage.disk import write_atomically
from nightfold.storage.home import User
from nightfold.storage.index import Index
from nightfold.storage.repo import MAIN, Commit, Repo, WorkTreeStatus

SET_ASIDE = "set-aside"  # the folder for what was saved under one of nightfold's names, and cannot be read as a page
_FOLDERS = ("entities/", "knowledge/", "workstreams/", "comms/", "timeline/")


@dataclass
class Saved:
    """What differs from nightfold's last commit."""

    texts: dict[str, str | None] = field(default_factory=dict)  # as read; None for a file that is gone
    renamed: dict[str, str] = field(default_factory=dict)  # the path that each had
    set_aside: dict[str, str] = field(default_factory=dict)  # where each is now
    foreign: list[str] = field(default_factory=list)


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


def status_on_main(user: User, head: str | None) -> WorkTreeStatus:
    """The work tree, with `main` on or after nightfold's last commit. A reset or an amend is undone."""
    repo = Repo(user.repo)
    status = repo.status()
    if status.branch != "main":
        raise EditError(f"{user.repo} is not on its branch; `git switch main` there")
    if status.head == head:
        return status
    if head and not (status.head and repo.descends(status.head, head)):
        if not repo.descends(head, head):
            raise EditError(
                f"{user.repo} lacks nightfold's last commit; restore it, or run `nightfold doctor --rewrite`"
            )
        with checkout.guard(user):
            repo.run("reset", "--quiet", head, "--")
        return repo.status()
    if not head or any(revision.day for revision in repo.log(f"{head}..HEAD")):
        raise EditError(
            f"{user.repo} is ahead of the store, as if they were restored from different moments; "
            "restore a newer store, or move the repo away and run `nightfold doctor --rewrite`"
        )
    return status


def find_saved(user: User, index: Index, head: str, status: WorkTreeStatus, foreign: Sequence[str]) -> Saved:
    """`foreign` were so before: one that was committed shows as changed only until the next commit."""
    repo, saved = Repo(user.repo), Saved()
    committed = repo.differing(head, "HEAD") if status.head != head else []
    paths = sorted({*status.changed, *committed, *status.untracked, *foreign})
    for path in filter(index.owner_of, paths):
        saved.texts[path] = _text(user.repo / path) if path.endswith(".md") else None
        if saved.texts[path] is None and os.path.lexists(user.repo / path):
            saved.set_aside[path] = _set_aside(user, path)
    gone = [path for path, text in saved.texts.items() if text is None and path.endswith(".md")]
    origins = {_identity(text.decode()): path for path, text in (repo.read(head, gone) if gone else {}).items()}
    for path in (path for path in paths if path not in saved.texts and os.path.lexists(user.repo / path)):
        readable = path.endswith(".md") and path.isprintable() and not path.startswith((".", '"', SET_ASIDE))
        text = _text(user.repo / path) if readable and (origins or path.startswith(_FOLDERS)) else None
        if text and (name := _identity(text)) and name in origins:
            saved.texts[path], saved.renamed[path] = text, origins.pop(name)
        elif text and text.strip() and path.startswith(_FOLDERS) and not _is_copy(path, text):
            saved.texts[path] = text
        else:
            saved.foreign.append(path)
    saved.foreign += saved.set_aside.values()
    return saved


def _text(file: Path) -> str | None:
    try:
        text = None if file.is_symlink() else file.read_bytes().decode()
    except (OSError, UnicodeDecodeError):
        return None
    return None if text and "\0" in text else text


def _identity(text: str) -> str:
    page = parse_page(text)
    return f"{page.value('type')} {page.value('id')}" if page.value("id") else ""


def _is_copy(path: str, text: str) -> bool:
    """Of a generated note, as a backup or a sync conflict is."""
    page = parse_page(text)
    return bool(page.value(REVISION)) and page.value("id") not in ("", PurePosixPath(path).stem)


def _set_aside(user: User, path: str) -> str:
    names = (posixpath.join(SET_ASIDE, path.lstrip(".") + (f".{n}" if n else "")) for n in count())
    free = next(name for name in names if not os.path.lexists(user.repo / name))
    (user.repo / free).parent.mkdir(parents=True, exist_ok=True)
    (user.repo / path).rename(user.repo / free)
    return free


def commit_saved(user: User, head: str, day: date, saved: Saved, cleared: Mapping[str, str | None]) -> str:
    """Commits what was read, whatever has been saved since, and returns the commit.

    `cleared` stands in for files that hold a secret or forgotten words, so commits that may hold those are dropped.
    """
    repo = Repo(user.repo)
    with checkout.guard(user):
        if cleared:
            repo.run("reset", "--quiet", head, "--")
            repo.prune()
        for path, text in cleared.items():
            if _text(file := user.repo / path) == saved.texts[path]:
                file.unlink() if text is None else write_atomically(file, text.encode())
        parent, texts = repo.run("rev-parse", MAIN), {**saved.texts, **cleared}
        there = repo.read(parent, list(texts))
        if all(there.get(path) == (None if text is None else text.encode()) for path, text in texts.items()):
            return parent
        (commit,) = repo.stage(parent, [Commit(day, "Edit notes by hand\n", texts)])
        repo.run("update-ref", MAIN, commit, parent)
        listed = (f"{path}\0".encode() for path in texts)
        repo.raw("reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", feed=listed)
    return commit
