"""nightfold's definitions among somebody else's. test_daemon.py runs the example project with the real daemon."""

import sqlite3
from contextlib import closing
from datetime import date

import dagster as dg
import pytest
from importing import texts
from orchestration import QUIET, failure_of, tick

from nightfold.pipelines.building import LogSource, nightfold_definitions


@dg.asset
def conversations(home: dg.ResourceParam[str]):
    """Theirs, with a name and a resource that nightfold might have wanted."""


@dg.op
def plan(): ...


@dg.job
def consolidate():
    plan()


@pytest.fixture
def definitions(home, tmp_path):
    source = LogSource(f"sqlite:///{tmp_path}/app.db", table="chat", columns={"text": "body"})
    own = nightfold_definitions(
        key_prefix=["ai", "memory"], source=source, upstream=conversations, start=date(2026, 3, 1)
    )
    theirs = dg.Definitions(
        [conversations], jobs=[consolidate], resources={"home": "theirs"}, executor=dg.in_process_executor
    )
    return dg.Definitions.merge(theirs, own)


@pytest.fixture
def instance():
    with dg.instance_for_test() as instance:
        yield instance


def test_conversations_fails_while_its_source_is_down_and_then_reads_its_own_days(
    definitions, instance, home, tmp_path
):
    dg.Definitions.validate_loadable(definitions)
    job, key = definitions.resolve_implicit_global_asset_job_def(), dg.AssetKey(["ai", "memory", "conversations"])
    assert definitions.resolve_asset_graph().get(key).parent_keys == {conversations.key}

    def materialize():
        return job.execute_in_process(QUIET, instance, "2026-03-10", False, asset_selection=[key])

    down = materialize()
    assert "app.db (chat): there is no such file" in failure_of(down)
    assert [check.passed for check in down.get_asset_check_evaluations()] == [False]
    with closing(sqlite3.connect(tmp_path / "app.db")) as db, db:
        db.execute("CREATE TABLE chat (user, time, role, body)")
        db.executemany("INSERT INTO chat VALUES ('ada', ?1, 'user', ?1)", [[f"2026-03-{day}"] for day in (10, 20)])
    up = materialize()
    (event,) = up.get_asset_materialization_events()
    assert (event.materialization.metadata["messages"].value, texts(home)) == (1, ["2026-03-10"])
    assert [check.passed for check in up.get_asset_check_evaluations()] == [True]


def test_each_materialization_upstream_starts_one_import(definitions, instance, home):
    def ticked(cursor):
        return tick(home, "ai_memory_new_rows", cursor, instance, definitions)

    assert not ticked(None).run_requests
    instance.report_runless_asset_event(dg.AssetMaterialization(conversations.key))
    first = ticked(None)
    assert first.run_requests and not ticked(first.cursor).run_requests
