"""Brings `main` and the work tree to the store's commit, also after a crash.

The store says which commit the user's memory is at. It is written after the commit's objects are on disk, in one
transaction with the days that the commit completes; `main`, the work tree and the index follow.
"""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import git

from nightfold.errors import EditError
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
    try:
        repo.run("read-tree", "-m", "-u", parent or EMPTY_TREE, head)
        repo.run("update-ref", MAIN, head, parent or "")
    except git.GitCommandError:  # files were touched meanwhile, or only copied: see which
        recover(user, store)
    repo.tidy()
    _finish(user)


def _finish(user: User) -> None:
    user.seen.touch()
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
        now = {path: (user.repo / path).read_bytes() for path in paths if (user.repo / path).is_file()}
        if edited := [
            p for p, content in now.items() if content != old.get(p) and not new.get(p, b"").startswith(content)
        ]:
            raise EditError(
                f"{', '.join(edited)} changed while nightfold was writing it; "
                "move the file aside, run again, and repeat the edit"
            )
        for path in paths:
            if path in new:
                (user.repo / path).parent.mkdir(parents=True, exist_ok=True)
                (user.repo / path).write_bytes(new[path])
            else:
                (user.repo / path).unlink(missing_ok=True)
        head = repo.standing().head
        if head not in (parent, target) and not (head and repo.descends(head, target)):
            raise EditError(f"main gained a commit while nightfold was writing; `git rebase {target}` in {user.repo}")
        if head == parent:
            repo.run("update-ref", MAIN, target)
        repo.run("read-tree", MAIN)
    _finish(user)


def replace_history(user: User, commits: Sequence[Commit], stale: Sequence[str]) -> list[str]:
    """Swaps in a repo that holds only these commits, and removes the `stale` files. Safe to repeat after a crash."""
    fresh, old = user.path / "git.new", user.path / "git.old"
    shutil.rmtree(fresh, ignore_errors=True)
    repo = Repo(user.repo, fresh)
    repo.create()
    if config := next((c for c in (user.repo / ".git" / "config", old / "config") if c.exists()), None):
        shutil.copy(config, fresh / "config")
    ids = repo.stage(None, commits) if commits else []
    for path in stale:
        (user.repo / path).unlink(missing_ok=True)
    for folder in sorted({parent for path in stale for parent in Path(path).parents[:-1]}, reverse=True):
        if (user.repo / folder).is_dir() and not any((user.repo / folder).iterdir()):
            (user.repo / folder).rmdir()
    if ids:
        repo.run("update-ref", MAIN, ids[-1])
        repo.run("read-tree", "--reset", "-u", MAIN)
    if (user.repo / ".git").exists():
        shutil.rmtree(old, ignore_errors=True)
        (user.repo / ".git").rename(old)
    fresh.rename(user.repo / ".git")
    shutil.rmtree(old, ignore_errors=True)
    _finish(user)
    return ids
