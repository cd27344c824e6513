"""The sensors on a Dagster instance that also holds other people's runs."""

import uuid
from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest
from orchestration import notify, tick

from nightfold.pipelines import runs
from nightfold.pipelines.building import build
from nightfold.pipelines.launch import instance_of
from nightfold.pipelines.requests import UNATTENDED
from nightfold.pipelines.runs import home_tag, own_runs
from nightfold.storage.home import Home

Status = dg.DagsterRunStatus


@pytest.fixture(params=["shared", "private"])
def instance(request, home, say, tmp_path):
    say("2026-01-10", "I live in Oslo.")
    (folder := tmp_path / "company").mkdir()
    (folder / "dagster.yaml").write_text("telemetry: {enabled: false}")
    with dg.DagsterInstance.from_config(str(folder)) if request.param == "shared" else instance_of(home) as opened:
        yield opened


@pytest.fixture
def others(instance, tmp_path):
    """The job and tags of runs that are not this home's."""
    (neighbour := Home(tmp_path / "neighbour")).create()
    tags = home_tag(neighbour) | {UNATTENDED: "true"}
    namesakes = [("consolidate", {}), ("import_inbox", {})] if "company" in instance.root_directory else []
    return [("payroll", {}), ("__ASSET_JOB", {}), ("consolidate", tags), ("import_inbox", tags), *namesakes]


def add(instance, job, tags, status):
    return instance.add_run(dg.DagsterRun(job, str(uuid.uuid4()), status=status, tags=tags))


def test_only_this_homes_silent_runs_are_failed(home, instance, others, monkeypatch):
    monkeypatch.setattr("nightfold.sensors.history.SILENCE", -1)
    own = add(instance, "consolidate", home_tag(home), Status.STARTED)
    for job, tags in others:
        add(instance, job, tags, Status.STARTED)
    tick(home, "run_history", instance=instance)
    assert instance.get_run_ids(dg.RunsFilter(statuses=[Status.FAILURE])) == [own.run_id]


def test_only_this_homes_history_is_deleted_however_much_lies_before_it(home, instance, others, monkeypatch):
    later = datetime.now(UTC) + timedelta(9)
    monkeypatch.setattr("nightfold.sensors.history.datetime", type("Later", (), {"now": lambda _: later}))
    monkeypatch.setattr(runs, "PAGE", 2)
    monkeypatch.setenv("NIGHTFOLD_KEEP_RUNS_DAYS", "1")
    add(instance, "consolidate", home_tag(home), Status.SUCCESS)
    kept = {add(instance, job, tags, Status.SUCCESS).run_id for job, tags in others}
    tick(home, "run_history", instance=instance)
    assert set(instance.get_run_ids()) == kept


def test_other_runs_hold_no_work_back(home, instance, others):
    (home.inbox / "new.jsonl").write_text("{}\n")
    for job, tags in others:
        add(instance, job, tags, Status.STARTED)
    assert (
        tick(home, "pending_days", instance=instance).run_requests
        and tick(home, "new_files", instance=instance).run_requests
    )


def test_the_webhook_hears_only_of_this_homes_failures(webhook, home, instance, others):
    for job, tags in [*others, ("consolidate", home_tag(home))]:
        run = add(instance, job, tags, Status.STARTED)
        instance.report_run_failed(run)
        notify(home, run.run_id, instance)
    assert [post["run"] for post in webhook.posts] == [run.run_id]


def test_runs_of_both_jobs_carry_the_tag(home, instance):
    definitions, day = build(home), {"dagster/partition": "2026-01-09"}
    definitions.resolve_job_def("import_inbox").execute_in_process(instance=instance)
    definitions.resolve_job_def("consolidate").execute_in_process(instance=instance, tags=day)
    assert len(list(own_runs(instance, home, tags=home_tag(home)))) == 2
