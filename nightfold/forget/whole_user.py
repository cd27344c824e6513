"""Erases a user altogether."""

import dataclasses
import sqlite3
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from nightfold.consolidate.outbox import Outbox
from nightfold.forget.preview import OUT_OF_REACH, remotes
from nightfold.storage import erasure
from nightfold.storage.database import as_json
from nightfold.storage.home import User
from nightfold.storage.ledger import Ledger


@dataclass(frozen=True)
class Receipt:
    user: str
    erased_at: datetime
    messages: int
    observations: int
    out_of_reach: list[str]


def forget_all(user: User, confirm: Callable[[Receipt], bool] = lambda _: True) -> Receipt | None:
    """Removes the user's folder, with their settings and tokens. The ledger keeps their costs, under an opaque key."""
    home, counts, latest = user.home, [0, 0], None
    with suppress(sqlite3.DatabaseError), user.store() as store:  # a damaged store can be erased too
        counts = [store.count_messages(), store.count_observations()]
    receipt = Receipt(user.id, datetime.now(UTC), counts[0], counts[1], [OUT_OF_REACH, *remotes(user)])
    if not confirm(receipt):
        return None
    with user.lock():
        Outbox(home, [user.key]).deliver()
        now, epoch = datetime.now(UTC), time.time_ns()  # a new epoch takes their commits and lineage out of the views
        row = {"id": uuid.uuid4().hex, "at": now, "user_key": user.key, "day": now.date(), "epoch": epoch}
        Ledger(home).append({"commit_rows": [as_json([row])]})
        with suppress(sqlite3.DatabaseError), user.store() as store:
            latest = erasure.latest_moment(store)
        erasure.mark_erased(user, latest or now)
        home.erased.mkdir(exist_ok=True)
        user.path.rename(home.erased / f"{user.key}-{epoch}")
        home.pending.clear(user.key)
        home.pending.clear_failure(user.key)
    home.delete_erased()
    return dataclasses.replace(receipt, erased_at=now.replace(microsecond=0))
