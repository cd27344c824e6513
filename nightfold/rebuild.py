"""Reads a user's messages again with another engine or model, beside their live memory, and swaps it in as one commit."""

from dataclasses import dataclass, replace

from msgspec.structs import replace as amended

from nightfold import landing
from nightfold.advance import Advance
from nightfold.answers import Answers
from nightfold.consolidate import settle
from nightfold.engines import Engine
from nightfold.intake import request_run
from nightfold.model import Fact
from nightfold.storage.disk import AMONG, as_json
from nightfold.storage.home import User
from nightfold.storage.index import Index
from nightfold.storage.repo import Repo
from nightfold.storage.store import NEVER_READ, STATED, Store
from nightfold.writer import Writer, writing


@dataclass(frozen=True)
class Difference:
    """Between the current facts before and after, by their text."""

    kept: int
    gained: list[str]
    lost: list[str]


def draft_edition(store: Store, engine: str) -> int:
    """The edition that a rebuild with this engine fills: that of an unfinished or previewed one, else a new one."""
    edition, drafter = store.get("draft", [store.edition, None])
    return int(edition) if drafter == engine else int(edition) + 1


def rebuild(user: User, engine: Engine, run: str, *, preview: bool = False) -> Difference:
    """Answers are saved as they arrive, so a rebuild that was stopped, or previewed, is not paid for again."""
    try:
        with writing(user, run) as writer, Index(None) as scratch:
            return _rebuild(writer, scratch, engine, preview)
    finally:
        settle(user.home, {user.key: user.home.pending.days_of(user.key)})


def _rebuild(writer: Writer, scratch: Index, engine: Engine, preview: bool) -> Difference:
    user, store, index = writer.user, writer.store, writer.index
    writer.commit_statements()
    edition, today = draft_edition(store, engine.name), store.now().date()
    with store.transaction():
        _drop_editions(store, keep=[store.edition, edition])
        store.set("draft", [edition, engine.name])
        _pin(store, index)
    stamps, days = store.waiting(), [day for day in store.days() if day <= today]
    answers = Answers(user, store, engine, edition, writer.run)
    for error in answers.observe(days).values():
        raise error
    advance = Advance(answers, scratch)
    with scratch.transaction():
        for day in days:
            advance.take(day, today)
        advance.projection.settle(today)
        advance.brief(today)
        before, after = _current(index.facts()), _current(scratch.facts())
        advance.projection.change.arrived |= set(index.column("SELECT id FROM observations"))
        step = advance.step(today, writer.run, f"rebuilt with {engine.name}")
    difference = Difference(
        len(before.keys() & after), [t for t in after if t not in before], [t for t in before if t not in after]
    )
    if preview or not step:
        return difference
    writer.commit_statements()
    gone = dict.fromkeys(set(index.column("SELECT path FROM files")) - step.commit.files.keys())
    step.commit = replace(step.commit, files={**gone, **step.commit.files})

    def swap() -> None:
        store.set("edition", edition)
        store.rows("DELETE FROM meta WHERE name = 'draft'")
        store.rows("UPDATE messages SET read = draft WHERE read != ?", NEVER_READ)
        _drop_editions(store, keep=[edition])
        store.done({day: stamps[day] for day in days if day in stamps})
        request_run(user, store, [*answers.unanswered, today])  # whatever was stated meanwhile is folded in again
        store.post("stage_rows", advance.stages)

    scratch.set(
        "head", landing.land(user, store, Repo(user.repo).standing().head if index.head else None, [step], swap)
    )
    scratch.db.backup(index.db)
    writer.commit_statements()
    return difference


def _current(facts: list[Fact]) -> dict[str, None]:
    return dict.fromkeys(fact.text for fact in facts if fact.status == "current")


def _drop_editions(store: Store, keep: list[int]) -> None:
    for table in ("observations", "verdicts"):
        store.rows(f"DELETE FROM {table} WHERE edition NOT {AMONG}", as_json([STATED, *keep]))
    store.rows(
        f"DELETE FROM meta WHERE name LIKE 'prose %' AND name NOT {AMONG}", as_json([f"prose {n}" for n in keep])
    )


def _pin(store: Store, index: Index) -> None:
    """What corrections and requests to forget point at is kept as it was observed, whatever the new engine sees there."""
    aimed = {name for o in store.observations("edition = ?", STATED) for name, _ in o.targets}
    aimed |= set(index.column("SELECT id FROM observations WHERE withheld IS NOT NULL"))
    where = f"edition = ? AND message IN (SELECT message FROM observations WHERE id {AMONG})"
    pinned = [
        amended(o, targets=tuple((v.earlier, v.relation) for v in index.verdicts([o.id]))) if o.kind == "forget" else o
        for o in store.observations(where, store.edition, as_json(aimed))
        if o.kind != "summary"
    ]
    store.add_observations(pinned, STATED)
