"""Today's spending against the caps, shared by every process and thread that works on the home."""

import time
from datetime import UTC, datetime
from threading import RLock

from nightfold.errors import CapError
from nightfold.storage.database import Database
from nightfold.storage.home import Home

HOME = ""  # the key of the total
_TURN = RLock()  # threads queue here, as SQLite would have them poll


def _today() -> str:
    return str(datetime.now(UTC).date())


class Spending(Database):
    schema = "spending.sql"

    def __init__(self, home: Home) -> None:
        with _TURN:
            super().__init__(home.path / "spending.sqlite")
        self._settings, self._turn = home.settings, _TURN

    def spent(self, key: str = HOME) -> float:
        return float(self.one("SELECT cost FROM spent WHERE day = ? AND key = ?", _today(), key) or 0)

    def room(self, key: str, share: float) -> float:
        """What is left of this share of a user's cap, or of the home's."""
        return share * (self._settings.user_daily_cap if key else self._settings.daily_cap) - self.spent(key)

    def hold(self, name: str, key: str, cost: float, share: float) -> None:
        """Sets aside the most that a request can cost. If only other holds are in the way, it waits for them."""
        while True:
            with self.transaction():
                short = {who: lack for who in (HOME, key) if cost and (lack := cost - self.room(who, share)) > 0}
                if not short:
                    until = time.time() + 2 * self._settings.call_seconds  # it may wait for one other request first
                    self.rows("INSERT OR REPLACE INTO holds VALUES (?, ?, ?, ?, ?)", name, _today(), key, cost, until)
                    return self._add(_today(), key, cost)
                for who, lack in short.items():
                    held = "SELECT total(cost) FROM holds WHERE until > ?1 AND day = ?2 AND ?3 IN ('', key)"
                    if lack > self.one(held, time.time(), _today(), who):
                        cap = "user_daily_cap" if who else "daily_cap"
                        raise CapError(
                            f"the next request would not fit today's `{cap}` of {getattr(self._settings, cap):g}; "
                            "the rest waits until midnight UTC, or until the cap is raised"
                        )
            time.sleep(0.1)

    def settle(self, name: str, cost: float) -> None:
        with self.transaction():
            for day, key, held in self.rows("DELETE FROM holds WHERE id = ? RETURNING day, key, cost", name):
                self._add(day, key, cost - held)
            for table in ("spent", "holds"):
                self.rows(f"DELETE FROM {table} WHERE day < date(?, '-1 day')", _today())

    def _add(self, day: str, key: str, cost: float) -> None:
        sql = "INSERT INTO spent VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET cost = cost + excluded.cost"
        self.db.executemany(sql, [(day, HOME, cost), (day, key, cost)])
