"""Tells this home's runs from the others on a Dagster instance."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dagster as dg

from nightfold.storage.home import Home

CONSOLIDATE, CATCH_UP, IMPORT_INBOX, IMPORT_SOURCE = "consolidate", "catch_up", "import_inbox", "import_source"
LOCATION = "nightfold"  # the code location of `nightfold ui`
HOME_TAG = "nightfold/home"
PAGE = 100
UNDER_WAY = [dg.DagsterRunStatus[name] for name in ("NOT_STARTED", "STARTING", "STARTED", "CANCELING")]
UNFINISHED = [dg.DagsterRunStatus.QUEUED, *UNDER_WAY]
FINISHED = [dg.DagsterRunStatus[name] for name in ("SUCCESS", "FAILURE", "CANCELED")]


def home_tag(home: Home) -> dict[str, str]:
    return {HOME_TAG: str(home.path.resolve())}


def is_private(instance: dg.DagsterInstance, home: Home) -> bool:
    return Path(instance.root_directory).resolve().parent == home.path.resolve()


def is_own(run: dg.DagsterRun, instance: dg.DagsterInstance, home: Home) -> bool:
    """On a shared instance only the tag counts, since anybody may name a job as nightfold does.

    The home's private instance also holds runs from before there was a tag or the home was moved, and backfills
    from the UI, which take no tags of ours.
    """
    tagged = run.tags.get(HOME_TAG)
    if tagged == home_tag(home)[HOME_TAG]:
        return True
    if not is_private(instance, home):
        return False
    if tagged:
        return not Path(tagged).exists()
    if origin := run.remote_job_origin:
        return origin.location_name == LOCATION
    return run.job_name in (CONSOLIDATE, IMPORT_INBOX)


def own_runs(instance: dg.DagsterInstance, home: Home, **filters: Any) -> Iterator[dg.RunRecord]:
    """Newest first. The filters are those of `RunsFilter`."""
    if not is_private(instance, home):
        filters["tags"] = filters.get("tags", {}) | home_tag(home)
    cursor = None
    while page := instance.get_run_records(dg.RunsFilter(**filters), limit=PAGE, cursor=cursor):
        yield from (record for record in page if is_own(record.dagster_run, instance, home))
        cursor = page[-1].dagster_run.run_id
