"""Brings what an earlier release stored to today's format. No model is called, and every fact keeps its id."""

import shutil
import sqlite3
import time
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path

from nightfold.errors import FormatError
from nightfold.model import Link, Resolution
from nightfold.storage.answers import STATED, AnswerStore
from nightfold.storage.database import script

FORMAT = 2


def require_format(found: int, what: Path) -> None:
    if found > FORMAT:
        raise FormatError(f"{what} has format {found}, and this nightfold reads up to {FORMAT}: upgrade nightfold")


def upgrade_home(path: Path) -> None:
    """Failures are now kept in each user's folder. Whoever had failed is tried again."""
    shutil.rmtree(path / "failed", ignore_errors=True)


def upgrade_store(store: AnswerStore, folder: Path) -> bool:
    """Call inside a transaction. False if another process came first."""
    if store.one("PRAGMA user_version") == FORMAT:
        return False
    verdicts = store.rows("SELECT edition, later, earlier, relation FROM verdicts ORDER BY later, earlier")
    for statement in script("upgrade-2.sql").split(";"):
        store.rows(statement)
    store.rows("UPDATE waiting SET since = ?", time.time())

    links: dict[tuple[int, str], list[Link]] = defaultdict(list)
    live, waiting = store.edition, set(store.column("SELECT day FROM waiting"))
    for edition, later, earlier, relation in verdicts:
        links[edition, later] += [] if relation == "unrelated" else [(earlier, relation)]
    # The store also has verdicts that a late log made void, so the index knows better which ones counted.
    counted = _indexed_links(folder / "index.sqlite", store.one("SELECT value FROM meta WHERE name = 'head'"))
    links |= {(live, later): found for later, found in counted.items()}
    for o in store.observations(STATED, live):
        if not o.targets and (str(o.day) not in waiting or (live, o.id) in links):
            store.save_resolutions([Resolution(o.id, tuple(links[live, o.id]))], o.engine, live)
    return True


def _indexed_links(path: Path, head: str | None) -> dict[str, list[Link]]:
    """Of every observation, if the index is whole and at the store's commit."""
    with (
        suppress(sqlite3.DatabaseError),
        closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, timeout=120)) as index,
    ):
        if index.execute("SELECT value FROM meta WHERE name = 'head'").fetchone() == (head,):
            links: dict[str, list[Link]] = {name: [] for (name,) in index.execute("SELECT id FROM observations")}
            for later, earlier, relation in index.execute("SELECT later, earlier, relation FROM links ORDER BY rank"):
                links.setdefault(later, []).append((earlier, relation))
            return links
    return {}
