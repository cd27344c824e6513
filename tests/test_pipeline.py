"""The command line and Dagster, with the embedded engine."""

import json
import re
from datetime import UTC, date, datetime, timedelta

import dagster as dg
import pytest
from orchestration import ago, checks, figures, launch, tick
from repos import git, notes, places_holding, subjects

from nightfold import Memory
from nightfold.pipelines.building import build
from nightfold.pipelines.deployment import ASSETS
from nightfold.pipelines.launch import instance_of


def test_three_definitions_make_the_seven_assets_with_their_true_edges(home, say):
    say("2019-05-04", "Hello.")
    definitions = build(home)
    dg.Definitions.validate_loadable(definitions)
    assert [(len(assets.keys), assets.can_subset) for assets in definitions.assets] == [
        (1, False),
        (1, False),
        (5, False),
    ]
    graph = definitions.resolve_asset_graph()
    parents = {name: {key.to_user_string() for key in graph.get(dg.AssetKey(name)).parent_keys} for name in ASSETS}
    assert (parents["conversations"], parents["knowledge"]) == (set(), {"observations"})
    assert parents["profile"] == {"workstreams"} and max(map(len, parents.values())) == 1  # or backfills are refused
    days = graph.get(dg.AssetKey("profile")).partitions_def.get_partition_keys()
    assert (days[0], days[-1]) == ("2019-05-01", ago(-1))


def test_a_range_is_one_recorded_run_with_the_right_figures_for_each_day(home, say, cli):
    say("2026-01-10", "I live in Oslo. I need to renew my passport.")
    say("2026-01-10", "I love jazz.", user="bo")
    say("2026-04-02", "I live in Bergen now.")
    say("2026-05-01", "I hate camping.")
    assert json.loads(cli("run", "--dry-run", "--json").stdout)["days"] == 4
    done = json.loads(cli("run", "--from", "2026-01-01", "--to", "2026-04-30", "--json").stdout)
    assert (done["days"], list(home.pending.due().values())) == (3, [[date(2026, 5, 1)]])
    first, second = figures(home, "2026-01-10"), figures(home, "2026-04-02")
    assert (first["users"], first["messages"], first["facts_added"], first["commits"]) == (2, 2, 3, 2)
    assert (second["users"], second["facts_replaced"]) == (1, 1)
    with instance_of(home) as instance:
        checks = instance.all_logs(done["run"], dg.DagsterEventType.ASSET_CHECK_EVALUATION)
        assert [event.dagster_event.event_specific_data.passed for event in checks] == [True] * 9

    query = """SELECT * FROM lineage WHERE "user" = 'ada' AND day = '2026-04-02'"""
    (row,) = json.loads(cli("sql", query, "--json").stdout)
    memory = Memory("ada")
    assert (row["conversation"], row["message"], row["note"]) == ("2026-04-02", "m2", "knowledge/facts/home.md")
    assert (row["commit"], row["run"]) == (git(memory.path, "rev-parse", "HEAD").strip(), done["run"])
    why = cli("why", "ada", row["fact"]).output
    assert all(
        part in why
        for part in ("“I live in Bergen now”", row["commit"][:12], done["run"], "was replaced: Lives in Oslo.")
    )
    assert "no_such" in cli("sql", "SELECT no_such FROM metrics", code=1).output

    cli("run")
    assert cli("run").output == "Nothing is pending.\n"
    assert len(subjects(memory.path)) == 3


def test_many_users_run_on_several_processes(home, say, cli, monkeypatch):
    monkeypatch.setenv("NIGHTFOLD_WORKERS", "2")
    for user in ("ada", "bo", "cy"):
        for day in range(10, 24):
            say(f"2026-01-{day}", "I live in Oslo.", user=user)
    run = json.loads(cli("run", "--json").stdout)["run"]
    with instance_of(home) as instance:
        assert sum("fold_users" in step.step_key for step in instance.get_run_step_stats(run)) == 2
        assert instance.all_logs(run, dg.DagsterEventType.STEP_WORKER_STARTED)
    assert figures(home, "2026-01-10")["commits"] == 3


def test_a_failing_user_is_retried_then_parked_and_stops_nobody_else(home, say, cli, run, monkeypatch):
    monkeypatch.setenv("NIGHTFOLD_ATTEMPTS", "3")
    say("2026-01-10", "I live in Oslo.")
    cli("run")
    repo = home.user("ada").repo
    aside = repo.rename(repo.with_name("aside"))
    say("2026-01-11", "I love jazz.")
    say("2026-01-11", "I love jazz.", user="bo")
    assert f"ada: {repo} is gone" in cli("run", code=1).output
    assert len(Memory("bo").facts()) == 1
    (failed,) = checks(home)["users_consolidate"].metadata["waiting"].records
    assert failed.data["retry"] == f"nightfold run --user {home.user('ada').key}"
    assert "is failing" in cli("status", "--check", code=1).output
    assert not tick(home, "pending_days").run_requests  # backing off

    monkeypatch.setenv("NIGHTFOLD_RETRY_SECONDS", "0")
    run(fails=True)
    assert tick(home, "pending_days").run_requests
    run(fails=True)
    assert "is parked" in cli("status").output
    assert not tick(home, "pending_days").run_requests

    aside.rename(repo)
    cli(*failed.data["retry"].split()[1:])
    cli("status", "--check")
    assert len(Memory("ada").facts()) == 2


def test_work_that_waits_too_long_fails_the_status_check(home, say, cli):
    say("2026-01-10", "Hello.")
    cli("status", "--check")
    with home.user("ada").store() as store:
        store.rows("UPDATE waiting SET since = since - 30 * 3600")
    assert "waited for 30 hours" in cli("status", "--check", code=1).output


def test_the_nightly_run_takes_in_hand_edits_and_reports_yesterday(home, say, run):
    say("2026-01-10", "Lives in Oslo. {about=home; topic=city}")
    run()
    note = home.user("ada").repo / "knowledge/facts/home.md"
    note.write_text(note.read_text().replace("Oslo", "Tromsø"))
    definitions, now = build(home), datetime.now(UTC)
    with instance_of(home) as instance:
        context = dg.build_schedule_context(
            instance, now, {"nightfold_home": definitions.resources["nightfold_home"]}, definitions.get_repository_def()
        )
        (request,) = definitions.resolve_schedule_def("nightly").evaluate_tick(context).run_requests
    assert launch(home, request).success
    assert [fact.text for fact in Memory("ada").facts()] == ["Lives in Tromsø."]
    assert figures(home, str(now.date() - timedelta(1)))["commits"] == 0


def test_users_are_set_singly_or_from_a_spreadsheet(cli, tmp_path):
    table = tmp_path / "users.csv"
    table.write_bytes(
        "\ufeffStaff\r\nUser;Name;E-mail;Time zone\r\n"
        "007;Ada Å;a@example.org;Europe/Oslo\r\n;;;\r\nbo;Bo;;Mars/Base\r\n```\r\n".encode()
    )
    assert "users.csv:5: timezone" in cli("user", "--csv", table, code=1).output
    shown = json.loads(cli("user", "007", "--email", "b@example.org", "--json").stdout)
    assert (shown["name"], shown["email"], shown["timezone"]) == ("Ada Å", "b@example.org", "Europe/Oslo")
    assert "no user 'bo'" in cli("user", "bo", code=1).output
    assert "no user" in cli("user", "```", code=1).output


@pytest.mark.parametrize(
    ("text", "cause"), [("engin = 'openai'", "engin"), ("engine = 'gpt'", "'embedded' or 'openai'"), ("[", "TOML")]
)
def test_a_bad_setting_is_named(home, cli, text, cause):
    home.create()
    (home.path / "nightfold.toml").write_text(text)
    assert cause in cli("status", code=1).output


def test_the_demo_tells_its_story_in_a_home_of_its_own(cli, tmp_path, home):
    shown = cli("demo", "--home", tmp_path / "demo").output
    assert all(
        part in shown
        for part in (
            "git log",
            "+## No longer true",
            "Is allergic to hazelnuts.",
            "Loves pasta, cacio e pepe most of all.",
            "states: “We moved to Bergen",
        )
    )
    memory = Memory("ada", tmp_path / "demo")
    ever = {
        (word, f.status)
        for f in memory.facts(history=True)
        for word in ("Oslo", "curry", "exam", "passport", "book the movers")
        if word in f.text
    }
    assert ever >= {
        ("Oslo", "superseded"),
        ("curry", "superseded"),
        ("exam", "expired"),
        ("passport", "current"),
        ("book the movers", "done"),
    }
    assert places_holding("739204", tmp_path / "demo") == set()
    assert not any(re.search(r"^## .*\n(\n|\Z)", text, re.MULTILINE) for text in notes(memory.path).values())
    assert not home.path.exists()
    assert "not empty" in cli("demo", "--home", tmp_path, code=1).output
