"""Moves users' ledger rows out of their stores, and only then takes down the flags of those who have no work left."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Self

from nightfold.errors import FormatError, UnknownUserError
from nightfold.storage.home import Home
from nightfold.storage.ledger import Ledger

USERS_A_FILE = 400  # whose rows go into one file of the ledger


class Outbox:
    """Every writer signs its user in here. Leaving the block delivers their rows."""

    def __init__(self, home: Home, keys: Iterable[str] = ()) -> None:
        self._home, self._keys = home, set(keys)

    def add(self, key: str) -> None:
        self._keys.add(key)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.deliver()

    def deliver(self) -> None:
        home, rows, posted = self._home, defaultdict(list), {}
        for key in self._keys:
            with suppress(UnknownUserError, FormatError, sqlite3.DatabaseError), home.by_key(key).store() as store:
                found = store.outbox()
                posted[key] = found[-1][0] if found else 0
                for _, table, body in found:
                    rows[table].append(body)
        Ledger(home).append(rows)
        for key, last in posted.items():
            with suppress(UnknownUserError), home.by_key(key).store() as store, store.transaction():
                store.clear_outbox(last)
                home.pending.refresh(key, store)
