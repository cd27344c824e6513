"""Records what one user's work takes and costs, in their outbox, from where it reaches the ledger."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime

import msgspec

from nightfold.model import Call
from nightfold.storage.home import User
from nightfold.storage.store import Store


@dataclass(frozen=True)
class DayMeter:
    user: User
    store: Store
    run: str
    day: date

    def row(self, **values: object) -> dict[str, object]:
        known = {"at": datetime.now(UTC), "run": self.run, "user_key": self.user.key, "day": self.day}
        return {"id": uuid.uuid4().hex, **known, **values}

    def allow(self, stage: str, cost: float) -> None:
        pass

    def record(self, call: Call) -> None:
        with self.store.transaction():
            self.store.post("call_rows", [self.row(**msgspec.to_builtins(call))])

    @contextmanager
    def timing(self, stage: str, rows: list[dict[str, object]]) -> Iterator[None]:
        start = time.perf_counter()
        yield
        rows.append(self.row(stage=stage, seconds=time.perf_counter() - start))
