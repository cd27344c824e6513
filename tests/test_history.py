"""Runs whose process was killed, and the pruning of old ones."""

import time
from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest
from orchestration import tick

from nightfold.pipelines.launch import instance_of
from nightfold.pipelines.requests import UNATTENDED
from nightfold.pipelines.runs import home_tag
from nightfold.resources import working_on


@pytest.mark.parametrize("status", [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED])
def test_a_killed_run_stops_holding_the_sensor_back_and_a_living_one_is_left_alone(home, say, monkeypatch, status):
    say("2026-01-10", "I live in Oslo.")
    with instance_of(home) as instance:
        instance.add_run(dg.DagsterRun("consolidate", "left", status=status, tags={UNATTENDED: "true"}))
        tick(home, "run_history")  # too young to tell
        monkeypatch.setattr("nightfold.sensors.history.SILENCE", -1)
        with working_on(home, "left"):
            tick(home, "run_history")
        assert not tick(home, "pending_days").run_requests
        tick(home, "run_history")
        assert instance.get_run_by_id("left").is_failure
    assert tick(home, "pending_days").run_requests


def test_a_run_holds_its_lock_while_it_works(home, say, cli, monkeypatch):
    say("2026-01-10", "I live in Oslo.")
    monkeypatch.setattr("nightfold.sensors.history.SILENCE", -1)
    ticks = []
    monkeypatch.setattr(
        "nightfold.consolidate.outbox.Outbox.deliver", lambda *_, **__: ticks.append(tick(home, "run_history"))
    )
    cli("run")
    assert ticks[0].skip_message.startswith("Found 0 killed runs")
    assert not list(home.path.glob("locks/runs/*"))


def test_old_runs_are_deleted_with_their_files_only_when_asked(home, say, cli, monkeypatch):
    say("2026-01-10", "I live in Oslo.")
    cli("run")

    def kept(days_later):
        later = datetime.fromtimestamp(time.time(), UTC) + timedelta(days_later)
        monkeypatch.setattr("nightfold.sensors.history.datetime", type("Later", (), {"now": lambda _: later}))
        tick(home, "run_history")
        with instance_of(home) as instance:
            (run,) = instance.get_run_ids() or [None]
        outputs_and_logs = [*home.path.glob("steps/*"), *home.path.glob("dagster/storage/*/compute_logs/*")]
        return bool(run), len(outputs_and_logs)

    assert all(before := kept(1000))
    monkeypatch.setenv("NIGHTFOLD_KEEP_RUNS_DAYS", "30")
    assert kept(29) == before
    assert kept(31) == (False, 0)


def test_a_silent_run_is_left_alone_while_its_step_waits_for_a_worker(home, say, monkeypatch):
    say("2026-01-10", "I live in Oslo.")
    monkeypatch.setattr("nightfold.sensors.history.SILENCE", -1)
    with dg.instance_for_test() as instance:
        run = instance.add_run(dg.DagsterRun("consolidate", status=dg.DagsterRunStatus.STARTED, tags=home_tag(home)))
        instance.report_engine_event("Submitting the step", run, step_key="nightfold_import")
        assert tick(home, "run_history", instance=instance).skip_message.startswith("Found 0 killed runs")
