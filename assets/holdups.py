"""Who waits, why and until when, told by opaque key and without anybody's words."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Any

import dagster as dg

from nightfold.consolidate.run import RunReport
from nightfold.consolidate.scope import Work
from nightfold.storage.home import Home
from nightfold.storage.pending import Failure

REPEATED = "reported_before"  # in a failure's metadata: the webhook has been told of it
MOST_IN_SENTENCE, MOST_IN_TABLE = 3, 20
_CAUSES = {
    "EditError": "their repo is gone, is on another branch, or does not match their store",
    "AnswerError": "the model refused, or gave no usable answer",
    "FormatError": "their repo was written by a newer nightfold",
    "OSError": "a file could not be read or written; the disk may be full",
    "DatabaseError": "their store is damaged",
    "OperationalError": "their store could not be read or written; the disk may be full",
    "GitCommandError": "git failed; the disk may be full",
}


def _cause(failure: Failure) -> str:
    if not failure.attempts:
        return failure.cause.partition(";")[0]  # it names the cap
    if failure.checks:
        return f"their commit failed the check {' and '.join(failure.checks)}"
    return _CAUSES.get(failure.error, f"an unexpected {failure.error}")


def _until(failure: Failure) -> str:
    if failure.retry_at is None:
        return "somebody runs them again"
    return f"{datetime.fromtimestamp(failure.retry_at, UTC):%Y-%m-%d %H:%M} UTC"


def _some(sentences: Sequence[str]) -> str:
    more = [f"And {len(sentences) - MOST_IN_SENTENCE} more."] if len(sentences) > MOST_IN_SENTENCE else []
    return " ".join([*sentences[:MOST_IN_SENTENCE], *more])


def describe(failures: Mapping[str, Failure]) -> str:
    return _some([f"User {key} waits until {_until(f)}: {_cause(f)}." for key, f in failures.items()])


def describe_unreadable(logs: Sequence[tuple[str, str]]) -> str:
    return _some([f"Log {key}: {cause}." for key, cause in logs]) + " `nightfold status` names each by its key."


def _table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> dg.TableMetadataValue:
    records = [dg.TableRecord(dict(zip(columns, row, strict=True))) for row in rows]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(column) for column in columns]))


def users_table(home: Home, failures: Mapping[str, Failure]) -> dg.TableMetadataValue:
    rows = [
        [key, _span(home.pending.days_of(key)), _cause(failure), _until(failure), f"nightfold run --user {key}"]
        for key, failure in list(failures.items())[:MOST_IN_TABLE]
    ]
    return _table(["user key", "days", "cause", "waits until", "retry"], rows)


def _span(days: Sequence[date]) -> str:
    return f"{len(days)} from {days[0]} to {days[-1]}" if len(days) > 1 else "".join(map(str, days))


def is_repeated(failure: Any) -> bool:
    """Of a step's `user_failure_data`."""
    return bool(failure and REPEATED in failure.metadata and failure.metadata[REPEATED].value)


def unreadable_failure(logs: Sequence[tuple[str, str]], *, repeated: bool = False) -> dg.Failure:
    return dg.Failure(describe_unreadable(logs), {REPEATED: repeated}, allow_retries=False)


def raise_if_held(context: dg.OpExecutionContext, home: Home, left: Work, report: RunReport) -> None:
    """Dagster shows a day as failed only when a failed run has left it open."""
    if halted := report.halted or (home.pending.halted() if left else None):
        raise dg.Failure(halted, {REPEATED: not report.halted}, allow_retries=False)
    held = {key: failure for key, failure in home.pending.failures().items() if key in left or key in report.failed}
    if held or report.failed:
        news = report.failed or report.deferred or any(f.observing == context.run_id for f in held.values())
        metadata: dict[str, bool | dg.TableMetadataValue] = {"users": users_table(home, held), REPEATED: not news}
        told = describe(held) or f"{len(report.failed)} users failed; the disk may be full."
        raise dg.Failure(f"{told} `nightfold status` says more.", metadata, allow_retries=False)
