"""Lands commits on `main` and in the work tree, and finishes a landing that a crash cut short.

The store says which commit the user's memory is at. It is written in one transaction with the days that the commit
completes and their ledger rows, after the commit's objects are on disk; `main`, the work tree and the index follow.
"""

import json
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import git

from nightfold.consolidate.advance import Step
from nightfold.consolidate.meter import DayMeter
from nightfold.errors import EditError
from nightfold.storage.disk import write_atomically
from nightfold.storage.home import User
from nightfold.storage.repo import EMPTY_TREE, MAIN, Repo
from nightfold.storage.store import Store


def _marker(user: User) -> Path:
    return user.path / "landing"


@contextmanager
def guard(user: User) -> Iterator[None]:
    """Around other git commands that write: if they crash, the next writer knows that the locks are ours."""
    write_atomically(_marker(user), b'[null, ""]')
    yield
    _marker(user).unlink()


def record(store: Store, steps: Sequence[Step], commits: Sequence[str]) -> None:
    """Call inside a transaction of the store."""
    if not (epoch := store.get("epoch")):
        store.set("epoch", epoch := time.time_ns())
    placed = [(step, {"commit": commit, "epoch": epoch}) for step, commit in zip(steps, commits, strict=True)]
    store.post("commit_rows", [step.counts | place for step, place in placed])
    store.post("lineage_rows", [row | place for step, place in placed for row in step.lineage])
    store.set("head", commits[-1] if commits else None)


def land(user: User, store: Store, parent: str | None, steps: Sequence[Step], also: Callable[[], None]) -> str:
    """`also` runs in the transaction that makes the commits count. Returns the new head."""
    repo = Repo(user.repo)
    if not repo.exists():
        repo.create()
    commits = repo.stage(parent, [step.commit for step in steps])
    write_atomically(_marker(user), json.dumps([parent, commits[-1]]).encode())
    with store.transaction():
        record(store, steps, commits)
        also()
    try:
        repo.run("read-tree", "-m", "-u", parent or EMPTY_TREE, commits[-1])
        repo.run("update-ref", MAIN, commits[-1], parent or "")
    except git.GitCommandError:  # files were touched meanwhile, or only copied: see which
        recover(user, store)
    repo.tidy()
    _finish(user)
    return commits[-1]


def _finish(user: User) -> None:
    user.seen.touch()
    _marker(user).unlink(missing_ok=True)


def recover(user: User, store: Store) -> None:
    """Brings `main` and the work tree to the store's commit, without overwriting anything that a person wrote."""
    if not _marker(user).exists():
        return
    repo, (parent, target) = Repo(user.repo), json.loads(_marker(user).read_bytes())
    repo.unlock()
    if store.get("head") == target:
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


def replace_history(
    user: User, store: Store, steps: Sequence[Step], stale: Sequence[str], also: Callable[[], None]
) -> str | None:
    """Swaps in a repo that holds only these commits, and removes the `stale` files. Safe to repeat after a crash."""
    fresh, old = user.path / "git.new", user.path / "git.old"
    shutil.rmtree(fresh, ignore_errors=True)
    repo = Repo(user.repo, fresh)
    repo.create()
    if config := next((c for c in (user.repo / ".git" / "config", old / "config") if c.exists()), None):
        shutil.copy(config, fresh / "config")
    commits = repo.stage(None, [step.commit for step in steps]) if steps else []
    for path in stale:
        (user.repo / path).unlink(missing_ok=True)
    for folder in sorted({parent for path in stale for parent in Path(path).parents[:-1]}, reverse=True):
        if (user.repo / folder).is_dir() and not any((user.repo / folder).iterdir()):
            (user.repo / folder).rmdir()
    if commits:
        repo.run("update-ref", MAIN, commits[-1])
        repo.run("read-tree", "--reset", "-u", MAIN)
    if (user.repo / ".git").exists():
        shutil.rmtree(old, ignore_errors=True)
        (user.repo / ".git").rename(old)
    fresh.rename(user.repo / ".git")
    shutil.rmtree(old, ignore_errors=True)
    with store.transaction():
        store.set("epoch", epoch := time.time_ns())
        store.post(
            "commit_rows", [DayMeter(user, store, "", store.now().date()).row(epoch=epoch)]
        )  # even with no commit left
        record(store, steps, commits)
        also()
    _finish(user)
    return commits[-1] if commits else None
