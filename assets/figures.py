"""What the Dagster UI shows for each day. It comes from the ledger, so a rerun shows the same."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

import dagster as dg

from nightfold.consolidate.run import Report
from nightfold.storage.home import Home
from nightfold.storage.ledger import Ledger

ROWS = 5
_COUNTS = {
    "messages": "messages",
    "observations": "observations",
    "facts_added": "added",
    "facts_replaced": "replaced",
    "facts_ended": "ended",
    "facts_expired": "expired",
    "claims_rejected": "rejected",
    "commits": "commits",
    "calls": "calls",
    "prompt_tokens": "prompt_tokens",
    "cached_tokens": "cached_tokens",
    "completion_tokens": "completion_tokens",
}
_DAYS = f"""SELECT day, count(*) AS users, coalesce(sum(cost), 0) AS cost, coalesce(sum(seconds), 0) AS seconds,
    {", ".join(f"coalesce(sum({column}), 0) AS {name}" for name, column in _COUNTS.items())},
    arg_max((user_key, messages, prompt_tokens + completion_tokens, cost, seconds),
        (cost, seconds), {ROWS}) AS costliest
    FROM user_days WHERE day BETWEEN ? AND ? GROUP BY day"""
_CAUSES = {
    "EditError": "Their repo is gone, is on another branch, or does not match their store.",
    "AnswerError": "The model refused, or gave no usable answer.",
    "FormatError": "Their repo was written by a newer nightfold.",
    "OSError": "A file could not be read or written; the disk may be full.",
    "OperationalError": "Their store could not be read or written; the disk may be full.",
    "GitCommandError": "Git failed; the disk may be full.",
}


def _table(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> dg.TableMetadataValue:
    records = [dg.TableRecord(dict(zip(columns, row, strict=True))) for row in rows]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(column) for column in columns]))


def failed_users(home: Home, keys: Sequence[str]) -> dg.TableMetadataValue:
    rows = []
    for key in keys[:20]:
        failure = home.pending.failure(key)
        cause = _CAUSES.get(failure.error, failure.error) if failure else "Unknown"
        state = "parked" if failure and failure.retry_at is None else "will be retried"
        rows.append([key, f"{cause} `nightfold status` says more.", state, f"nightfold run --user {key}"])
    return _table(["user key", "cause", "state", "retry"], rows)


def daily_metadata(
    home: Home, ledger: Ledger, days: Sequence[date], report: Report
) -> Iterator[tuple[date, dict[str, Any]]]:
    found = {row["day"]: row for row in ledger.query(_DAYS, [days[0], days[-1]])} if days else {}
    browser = home.settings.browser_url
    for day in days:
        row, failed = found.get(day, {}), [key for key, waiting in report.failed.items() if day in waiting]
        metadata: dict[str, Any] = {name: int(row.get(name, 0)) for name in ("users", *_COUNTS)}
        metadata |= {
            "users_failed": len(failed),
            "cost": round(float(row.get("cost", 0)), 4),
            "seconds": round(float(row.get("seconds", 0)), 2),
        }
        if costliest := row.get("costliest"):
            lines = [
                f"| [{key}]({browser}/u/{key}/days/{day}) | {messages or 0} "
                f"| {tokens or 0} | {cost or 0:.4f} | {seconds or 0:.2f} |"
                for key, messages, tokens, cost, seconds in costliest
            ]
            head = ["| user key | messages | tokens | cost | seconds |", "| --- | --- | --- | --- | --- |"]
            metadata["costliest_users"] = dg.MetadataValue.md("\n".join([*head, *lines]))
            metadata["browser"] = dg.MetadataValue.url(f"{browser}/days/{day}")
        if failed:
            metadata["failed_users"] = failed_users(home, failed)
        yield day, metadata
