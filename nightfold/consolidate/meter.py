"""Holds one user's work to the caps, and records what it takes and costs in their outbox, for the ledger."""

import uuid
from dataclasses import dataclass, field
from datetime import UTC, date, datetime

import msgspec

from nightfold.encoder import load_encoder
from nightfold.model import Call
from nightfold.storage.home import User
from nightfold.storage.spending import Spending
from nightfold.storage.store import Store

READING_SHARE = 0.8  # of a cap. The rest is for reconciling, without which a day that was paid for cannot be committed.


@dataclass(frozen=True)
class DayMeter:
    user: User
    store: Store
    run: str
    day: date
    _hold: str = field(default_factory=lambda: uuid.uuid4().hex)  # a meter's requests come one after another

    def row(self, **values: object) -> dict[str, object]:
        known = {"at": datetime.now(UTC), "run": self.run, "user_key": self.user.key, "day": self.day}
        return {"id": uuid.uuid4().hex, **known, **values}

    def day_row(self, **values: object) -> dict[str, object]:
        """For the ledger's commits, with how many messages the day has now."""
        return self.row(stored=self.store.count_by_day(self.day, self.day).get(self.day, 0), **values)

    def allow(self, stage: str, cost: float) -> None:
        with Spending(self.user.home) as spending:
            spending.hold(self._hold, self.user.key, cost, share=1 if stage == "reconcile" else READING_SHARE)

    def cancel(self) -> None:
        with Spending(self.user.home) as spending:
            spending.settle(self._hold, 0)

    def record(self, call: Call) -> None:
        with self.store.transaction():
            self.store.post("call_rows", [self.row(**msgspec.to_builtins(call))])
        with Spending(self.user.home) as spending:
            spending.settle(self._hold, call.cost)


@dataclass(frozen=True)
class Job:
    """One run's work on one edition of a user's answers."""

    user: User
    store: Store
    run: str
    edition: int
    stages: list[dict[str, object]] = field(default_factory=list)  # timings, which go to the ledger with the commit
    vectors: dict[str, bytes] = field(default_factory=dict, repr=False)  # by text

    def encode(self, text: str) -> bytes:
        if text not in self.vectors:
            self.vectors[text] = load_encoder(self.user.home.settings.encoder).encode(text).tobytes()
        return self.vectors[text]

    def meter(self, day: date) -> DayMeter:
        return DayMeter(self.user, self.store, self.run, day)
