"""Checks each user's store, repo, index and ledger against each other, and makes again whatever is derived."""

import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import git

from nightfold.consolidate.advance import lineage_rows
from nightfold.consolidate.meter import DayMeter
from nightfold.consolidate.run import settle
from nightfold.consolidate.writer import Writer, writing
from nightfold.errors import NightfoldError
from nightfold.index.reindex import index_of, open_index
from nightfold.model import short_hash
from nightfold.storage.home import Home, User
from nightfold.storage.index import Index
from nightfold.storage.ledger import Ledger
from nightfold.storage.repo import Repo, Revision

_LEDGER = """SELECT user_key, 'commit' AS what, list("commit") AS found FROM commits GROUP BY user_key
    UNION ALL SELECT user_key, 'observation', list(observation || ' ' || coalesce(fact, ''))
    FROM lineage GROUP BY user_key"""


@dataclass(frozen=True)
class Finding:
    user: str | None
    problem: str
    mended: bool


def examine(home: Home, user: User | None = None, *, rewrite: bool = False) -> Iterator[Finding]:
    """`rewrite` allows a missing or damaged repo to be written again from the store, with new commit ids."""
    home.empty_bin()
    ledger, users = Ledger(home), [user] if user else list(home.users())
    for file in ledger.set_aside_damaged():
        yield Finding(None, f"a ledger file was damaged and is now {file}; its timings and costs are not counted", True)
    if users:
        settle(home, {one.key: [] for one in users})
    recorded = {(row["user_key"], row["what"]): sorted(row["found"]) for row in ledger.query(_LEDGER)}
    for one in users:
        try:
            yield from (Finding(one.id, *found) for found in _examine(one, recorded, rewrite))
        except (NightfoldError, sqlite3.DatabaseError, git.GitCommandError, OSError) as error:
            yield Finding(one.id, str(error), False)
    if users:
        settle(home, {one.key: [] for one in users})


def _examine(user: User, recorded: dict[tuple[str, str], list[str]], rewrite: bool) -> Iterator[tuple[str, bool]]:
    repo = Repo(user.repo)
    with user.lock():
        if not _store_is_sound(user):
            yield f"{user.path / 'store.sqlite'} is damaged; restore it from a backup", False
            return
        with user.store() as store:
            head, replaying = store.get("head"), store.get("replay")
            for day in store.waiting().keys() - set(user.home.pending.days_of(user.key)):
                user.home.pending.mark(user.key, day)
        if not _index_is_sound(user, head):
            user.index.unlink(missing_ok=True)
            yield "the index was missing, damaged or behind, and is made again", True
        if head and not replaying and not _repo_is_sound(repo, head):
            yield (
                f"{user.repo} is missing or damaged"
                + "; restore it, or let `doctor --rewrite` write it again" * (not rewrite),
                rewrite,
            )
            if not rewrite:
                return
            with user.store() as store, open_index(user) as index:
                Writer(user, store, index, "doctor").schedule_replay()
        with writing(user, "doctor") as writer:
            if head == writer.index.head and head:
                yield from _compare(writer, repo, head, recorded)
            writer.commit_statements()
            yield from (
                (f"{path} is in the repo, and is not nightfold's; it is left alone", True)
                for path in writer.store.get("foreign_files", [])
            )


def _store_is_sound(user: User) -> bool:
    with suppress(sqlite3.DatabaseError), user.store() as store:
        return bool(store.one("PRAGMA quick_check") == "ok")
    return False


def _index_is_sound(user: User, head: str | None) -> bool:
    with suppress(sqlite3.DatabaseError), Index(user.index, create=False) as index:
        return bool(index.one("PRAGMA quick_check") == "ok" and index.head == head)
    return not head and not user.index.exists()


def _repo_is_sound(repo: Repo, head: str) -> bool:
    with suppress(git.GitCommandError):
        return repo.exists() and repo.run("fsck", "--no-dangling", head) is not None
    return False


def _compare(
    writer: Writer, repo: Repo, head: str, recorded: dict[tuple[str, str], list[str]]
) -> Iterator[tuple[str, bool]]:
    user, index = writer.user, writer.index
    with index_of(repo, head, user.home.settings.encoder) as fresh:
        if fresh.facts() != index.facts():
            fresh.db.backup(index.db)
            yield "the index did not match the journal, and is made again", True
        hashes = dict(fresh.rows("SELECT path, hash FROM files"))
    files = {path: content.decode() for path, content in repo.read(head, list(hashes)).items()}
    if stale := [path for path, mark in hashes.items() if short_hash(files.get(path)) != mark]:
        writer.render_again(stale)
        yield f"{len(stale)} files were not what the journal gives, and are rendered again", True
    yield from ((f"{path} fails the check {check}", False) for check, path in writer.check(files))
    revisions = [revision for revision in repo.log(head) if revision.day]
    lineage = sorted(index.column("SELECT id || ' ' || coalesce(fact, '') FROM observations"))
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
    left, epoch = set(index.column("SELECT id FROM observations")), time.time_ns()
    with store.transaction():
        store.set("epoch", epoch)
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
            store.post("commit_rows", [meter.row(**counts, **place)])
            own = (
                left
                if revision is revisions[-1]
                else left & set(index.column("SELECT id FROM observations WHERE day = ?", str(revision.day)))
            )
            store.post("lineage_rows", [row | place for row in lineage_rows(meter, index, own)])
            left = left - own
