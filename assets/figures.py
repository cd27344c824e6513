"""What each asset shows for a day. It comes from the ledger, so a rerun shows the same."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from typing import Any

import dagster as dg

from nightfold.pipelines.deployment import Deployment
from nightfold.storage.home import Home
from nightfold.storage.ledger import Ledger

Metadata = dict[str, Any]
COSTLIEST = 5  # users listed
_SPENT = ["calls", "prompt_tokens", "cached_tokens", "completion_tokens"]
# For each asset: its figures, with the ledger's names for them.
_COUNTS = {
    "conversations": {"messages": "messages"},
    "observations": {"observations": "observations", "claims_rejected": "rejected", "not_understood": "unreadable"},
    "digests": {"conversations": "conversations"},
    "knowledge": {f"facts_{name}": name for name in ("added", "replaced", "ended", "expired", "net")},
    "workstreams": {
        name: name for name in ("workstreams_opened", "workstreams_completed", "tasks_opened", "tasks_done")
    },
    "timeline": {"notes_written": "timeline_files"},
    "profile": {name: name for name in ("users", "commits", "profile_tokens", "largest_profile_tokens")},
}
_STAGES = {"observations": "observe", "knowledge": "reconcile"}  # whose time and cost it shows


class Figures:
    def __init__(self, home: Home, ledger: Ledger, days: Collection[date], assets: Collection[str]) -> None:
        first, last = min(days), max(days)
        self._browser, self._messages = home.settings.browser_url, Counter[date]()
        self._rows = ledger.day_figures(first, last, COSTLIEST) if set(assets) - {"conversations"} else {}
        if "conversations" in assets:
            pending = home.pending.message_counts(first, last)
            for counts in (ledger.stored_messages(first, last, list(pending)), *pending.values()):
                self._messages.update(counts)

    def active_days(self) -> set[date]:
        return {*self._rows, *self._messages}

    def numbers(self, asset: str, day: date) -> dict[str, float]:
        row = self._rows.get(day, {})
        stage = (row.get("stages") or {}).get(_STAGES.get(asset)) or {}
        found = row | stage | {"messages": self._messages[day]}
        numbers: dict[str, float] = {name: int(found.get(column) or 0) for name, column in _COUNTS[asset].items()}
        if asset in _STAGES:
            numbers |= {name: int(stage.get(name, 0)) for name in _SPENT}
            numbers |= {
                "cost": round(float(stage.get("cost", 0)), 6),
                "seconds": round(float(stage.get("seconds", 0)), 2),
            }
        return numbers

    def metadata(self, asset: str, day: date) -> Metadata:
        metadata: Metadata = dict(self.numbers(asset, day))
        if asset == "profile" and (costliest := self._rows.get(day, {}).get("costliest")):
            head = ["| user key | messages | tokens | cost | seconds |", "| --- | --- | --- | --- | --- |"]
            lines = [
                f"| [{key}]({self._browser}/u/{key}/days/{day}) | {messages or 0} "
                f"| {tokens or 0} | {cost or 0:.4f} | {seconds or 0:.2f} |"
                for key, messages, tokens, cost, seconds in costliest
            ]
            metadata["costliest_users"] = dg.MetadataValue.md("\n".join([*head, *lines]))
            metadata["browser"] = dg.MetadataValue.url(f"{self._browser}/days/{day}")
        return metadata


def materializations(
    deployment: Deployment, home: Home, ledger: Ledger, days: Mapping[str, Sequence[date]]
) -> Iterator[dg.AssetMaterialization]:
    """For these days of each asset."""
    if every := set[date]().union(*days.values()):
        figures = Figures(home, ledger, every, days)
        for asset, own in days.items():
            for day in own:
                yield dg.AssetMaterialization(
                    deployment.key(asset), partition=str(day), metadata=figures.metadata(asset, day)
                )


def report_days(
    context: dg.AssetExecutionContext,
    deployment: Deployment,
    home: Home,
    ledger: Ledger,
    assets: Sequence[str],
    open_days: Collection[date],
) -> Iterator[Any]:
    """An output materializes all of the run's days and lets downstream assets run, so it needs them all to be done."""
    days = list(map(date.fromisoformat, context.partition_keys))
    if open_days:
        done = [day for day in days if day not in open_days]
        yield from materializations(deployment, home, ledger, dict.fromkeys(assets, done))
        return
    figures = Figures(home, ledger, days, assets)
    for asset in assets:
        for day in figures.active_days():
            context.add_asset_metadata(figures.metadata(asset, day), deployment.key(asset), str(day))
        yield dg.Output(None, asset, metadata=figures.metadata(asset, date.min))
