"""Brings `main` and the work tree to the store's commit, also after a crash.

The store says which commit the user's memory is at. It is written after the commit's objects are on disk, in one
transaction with the days that the commit completes; `main`, the work tree and the index follow. A file that a person
saves meanwhile is left as it is, and is taken in like any page that was open during a run.
"""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import git

from nightfold.model import short_hash
from nightfold.storage.disk import write_atomically
from nightfold.storage.home import User
from nightfold.storage.repo import EMPTY_TREE, MAIN, Commit, Repo
from nightfold.storage.store import Store


def _marker(user: User) -> Path:
    return user.path / "landing"


@contextmanager
def guard(user: User) -> Iterator[None]:
    """Around other git commands that write: if they crash, the next writer knows that the locks are ours."""
    write_atomically(_marker(user), b'[null, ""]')
    yield
    _marker(user).unlink()


def stage(user: User, parent: str | None, commits: Sequence[Commit]) -> list[str]:
    """Writes the commits, and returns their ids. They count once the store names the last as its head."""
    repo = Repo(user.repo)
    if not repo.exists():
        repo.create()
    ids = repo.stage(parent, commits)
    write_atomically(_marker(user), json.dumps([parent, ids[-1]]).encode())
    return ids


def check_out(user: User, store: Store, parent: str | None, head: str) -> None:
    repo = Repo(user.repo)
    if (user.repo / ".gitignore").exists():  # git would overwrite a person's file that it ignores
        recover(user, store)
        repo.tidy()
        return
    try:
        repo.run("read-tree", "-m", "-u", parent or EMPTY_TREE, head)
        repo.run("update-ref", MAIN, head, parent or "")
    except git.GitCommandError:  # files were touched meanwhile, or only copied: see which
        recover(user, store)
    repo.tidy()
    _marker(user).unlink(missing_ok=True)


def recover(user: User, store: Store) -> None:
    """Brings `main` and the work tree to the store's commit, without overwriting anything that a person wrote."""
    if not _marker(user).exists():
        return
    repo, (parent, target) = Repo(user.repo), json.loads(_marker(user).read_bytes())
    repo.unlock()
    if store.head == target:
        paths = repo.differing(parent or EMPTY_TREE, target)
        old, new = repo.read(parent or EMPTY_TREE, paths), repo.read(target, paths)
        for path in paths:
            now = _content(user.repo / path)
            # git may have been stopped halfway through a file.
            if now is None or now == old.get(path) or new.get(path, b"").startswith(now):
                _put(user, path, new.get(path))
        head = repo.status().head
        if not (head and repo.descends(head, target)):  # what a person committed meanwhile is in the work tree still
            repo.run("update-ref", MAIN, target)
        repo.run("reset", "--quiet")
    _marker(user).unlink(missing_ok=True)


def _content(file: Path) -> bytes | None:
    """None if nothing has that name."""
    if file.is_symlink() or file.is_dir():
        return b"\0"  # which no page starts with
    return file.read_bytes() if file.exists() else None


def _put(user: User, path: str, content: bytes | None) -> None:
    if content is None:
        (user.repo / path).unlink(missing_ok=True)
    else:
        (user.repo / path).parent.mkdir(parents=True, exist_ok=True)
        (draft := user.path / ".page.draft").write_bytes(content)
        draft.replace(user.repo / path)


def replace_history(user: User, commits: Sequence[Commit], stale: Mapping[str, str]) -> list[str]:
    """Swaps in a repo that holds only these commits. Safe to repeat after a crash.

    `stale` has the hash of each file of the old history. It is empty where any content may be overwritten.
    """
    fresh, old = user.path / "git.new", user.path / "git.old"
    shutil.rmtree(fresh, ignore_errors=True)
    repo = Repo(user.repo, fresh)
    repo.create()
    if config := next((c for c in (user.repo / ".git" / "config", old / "config") if c.exists()), None):
        shutil.copy(config, fresh / "config")
    ids = repo.stage(None, commits) if commits else []
    files = {path: text for commit in commits for path, text in commit.files.items()}
    for path in sorted(files.keys() | stale.keys()):
        now, text = _content(user.repo / path), files.get(path)
        written = now is None or (path in stale and stale[path] in ("", short_hash(now.decode(errors="replace"))))
        if written and now != (new := None if text is None else text.encode()):
            _put(user, path, new)
    for folder in sorted({parent for path in stale for parent in Path(path).parents[:-1]}, reverse=True):
        if (user.repo / folder).is_dir() and not any((user.repo / folder).iterdir()):
            (user.repo / folder).rmdir()
    if ids:
        repo.run("update-ref", MAIN, ids[-1])
        repo.run("reset", "--quiet")
    if (user.repo / ".git").exists():
        shutil.rmtree(old, ignore_errors=True)
        (user.repo / ".git").rename(old)
    fresh.rename(user.repo / ".git")
    shutil.rmtree(old, ignore_errors=True)
    _marker(user).unlink(missing_ok=True)
    return ids
