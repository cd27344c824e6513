"""The operator's calls on lineage, usage and cost."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from nightfold.storage.home import Home
from nightfold.storage.ledger import Ledger
from nightfold.storage.spending import Spending

Row = dict[str, Any]


class Metrics:
    def __init__(self, home: Home) -> None:
        self._home, self._ledger = home, Ledger(home)

    def sql(self, query: str | None = None) -> tuple[list[str], list[tuple[Any, ...]]]:
        """The columns and rows of a DuckDB query. Without one, of the list of views."""
        return self._ledger.table(query) if query else self._ledger.views()

    def usage(
        self, by: Sequence[str], first: date | None = None, last: date | None = None, user: str | None = None
    ) -> list[Row]:
        """Calls, tokens and cost, grouped by any of user, day, stage, model and billed."""
        return self._ledger.usage(by, first or date.min, last or date.max, self._home.user(user).key if user else None)

    def spent_today(self) -> float:
        with Spending(self._home) as spending:
            return spending.spent()

    def latest_days(self, count: int) -> list[Row]:
        """Each day's totals, newest first."""
        return self._ledger.latest_totals(count)

    def by_user(self, day: date, count: int) -> list[Row]:
        """The day's total, and then its costliest users."""
        return self._ledger.totals_by_user(day, count)
