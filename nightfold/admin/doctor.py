"""Checks each user's store, repo, index and ledger against each other, and makes again whatever is derived."""

import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import git

from nightfold.consolidate.meter import DayMeter
from nightfold.consolidate.outbox import Outbox
from nightfold.consolidate.steps import lineage_rows
from nightfold.consolidate.writer import Writer, open_writer
from nightfold.errors import NightfoldError
from nightfold.index.reindex import index_of, open_index
from nightfold.model import short_hash
from nightfold.storage.home import Home, User
from nightfold.storage.index import Index
from nightfold.storage.ledger import Ledger, Recorded
from nightfold.storage.migrations import FORMAT
from nightfold.storage.repo import Repo, Revision


@dataclass(frozen=True)
class Finding:
    user: str | None
    problem: str
    mended: bool


def examine(home: Home, user: User | None = None, *, rewrite: bool = False) -> Iterator[Finding]:
    """`rewrite` allows a missing or damaged repo to be written again from the store, with new commit ids."""
    home.delete_erased()
    ledger, users = Ledger(home), [user] if user else list(home.users())
    for file in ledger.set_aside_damaged():
        yield Finding(None, f"a ledger file was damaged and is now {file}; its timings and costs are not counted", True)
    Outbox(home, (one.key for one in users)).deliver()
    recorded = ledger.recorded()
    with Outbox(home) as outbox:
        for one in users:
            try:
                yield from (Finding(one.id, *found) for found in _examine(one, recorded, rewrite, outbox))
            except (NightfoldError, sqlite3.DatabaseError, git.GitCommandError, OSError) as error:
                yield Finding(one.id, str(error), False)


def _examine(user: User, recorded: Recorded, rewrite: bool, outbox: Outbox) -> Iterator[tuple[str, bool]]:
    repo = Repo(user.repo)
    with user.lock():
        if not _store_is_sound(user):
            yield f"{user.path / 'store.sqlite'} is damaged; restore it from a backup", False
            return
        with user.store() as store:
            head, replaying = store.head, store.replay
            with store.transaction():
                user.home.pending.refresh(user.key, store)
        if not _index_is_sound(user, head):
            user.index.unlink(missing_ok=True)
            yield "the index was missing, damaged or behind, and is made again", True
        if head and not replaying and not _repo_is_sound(repo, head):
            advice = "" if rewrite else "; restore it, or let `doctor --rewrite` write it again"
            yield f"{user.repo} is missing or damaged{advice}", rewrite
            if not rewrite:
                return
            with user.store() as store, open_index(user) as index:
                Writer(user, store, index, "doctor").schedule_replay()
        with open_writer(user, "doctor", outbox) as writer:
            if head == writer.index.head and head and writer.index.repo_settings.format == FORMAT:
                yield from _compare(writer, repo, head, recorded)
            writer.commit_statements()
            yield from (
                (f"{path} is in the repo, and is not nightfold's; it is left alone", True)
                for path in writer.store.foreign_files
            )


def _store_is_sound(user: User) -> bool:
    with suppress(sqlite3.DatabaseError), user.store() as store:
        return store.is_sound()
    return False


def _index_is_sound(user: User, head: str | None) -> bool:
    with suppress(sqlite3.DatabaseError), Index(user.index, create=False) as index:
        return index.is_sound() and index.head == head
    return not head and not user.index.exists()


def _repo_is_sound(repo: Repo, head: str) -> bool:
    with suppress(git.GitCommandError):
        return repo.exists() and repo.run("fsck", "--no-dangling", head) is not None
    return False


def _compare(writer: Writer, repo: Repo, head: str, recorded: Recorded) -> Iterator[tuple[str, bool]]:
    user, index = writer.user, writer.index
    with index_of(repo, head, user.home.settings.encoder) as fresh:
        if fresh.facts() != index.facts():
            fresh.copy_to(index)
            yield "the index did not match the journal, and is made again", True
        hashes = fresh.hashes()
    files = {path: content.decode() for path, content in repo.read(head, list(hashes)).items()}
    if stale := [path for path, mark in hashes.items() if short_hash(files.get(path)) != mark]:
        writer.render_again(stale)
        yield f"{len(stale)} files were not what the journal gives, and are rendered again", True
    yield from ((f"{path} fails the check {check}", False) for check, path in writer.check(files))
    revisions = [revision for revision in repo.log(head) if revision.day]
    lineage = sorted(f"{name} {fact or ''}" for name, _, _, fact, _ in index.lineage(index.observation_ids()))
    commits = sorted(revision.commit for revision in revisions)
    if (recorded.get((user.key, "commit"), []), recorded.get((user.key, "observation"), [])) != (
        commits,
        lineage,
    ) and not stale:
        _post_again(writer, revisions[::-1])
        yield "the ledger's commits and lineage did not match the repo, and are made again", True


def _post_again(writer: Writer, revisions: list[Revision]) -> None:
    """From the log's subjects and the index. Timings and costs are recorded nowhere else."""
    user, store, index = writer.user, writer.store, writer.index
    left, epoch = set(index.observation_ids()), time.time_ns()
    with store.transaction():
        store.epoch = epoch
        for revision in revisions:
            assert revision.day
            meter, place = (
                DayMeter(user, store, revision.run or "", revision.day),
                {"commit": revision.commit, "epoch": epoch},
            )
            said = {verb: int(count) for count, verb in re.findall(r"(\d+) (\w+)", revision.subject.partition(": ")[2])}
            counts = {verb: said.get(verb, 0) for verb in ("added", "replaced", "expired")}
            counts |= {
                "ended": said.get("ended", 0) + said.get("done", 0),
                "messages": sum(d.messages for d in index.digests(revision.day)),
            }
            store.post("commit_rows", [meter.day_row(**counts, **place)])
            own = left if revision is revisions[-1] else left & {o.id for o in index.observations_on(revision.day)}
            store.post("lineage_rows", [row | place for row in lineage_rows(meter, index, own)])
            left = left - own
