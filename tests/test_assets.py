"""What Dagster is told of the assets, their days and their checks, with real runs on the home's instance."""

import json
from collections import Counter
from datetime import UTC, datetime

import dagster as dg
import duckdb
import pytest
from importing import native, write
from loopback import as_the_text_says, completion
from msgspec.structs import replace
from orchestration import QUIET, ago, failure_of, figures, launch, materialize, notify, red, statuses, tick
from repos import places_holding, subjects
from scripted import Scripted

from nightfold import Admin, Memory
from nightfold.consolidate.days import Day
from nightfold.index import render
from nightfold.pipelines.building import build, job_for
from nightfold.pipelines.deployment import ASSETS, COMMITTED
from nightfold.pipelines.launch import instance_of
from nightfold.pipelines.requests import UNATTENDED, range_tags

DONE, FAILED, MISSING = "MATERIALIZED", "FAILED", "MISSING"
SECRET = "My password is Tr0ub4dor&3xyz"


@pytest.fixture(autouse=True)
def few_partitions(monkeypatch):
    """The same days, whichever day of the month it is."""
    days = dg.DailyPartitionsDefinition(start_date=ago(6), end_offset=2)
    monkeypatch.setattr("nightfold.pipelines.building._days", lambda *_: days)


class Picky(Scripted):
    """Cannot read a day on which somebody says "boom"."""

    def observe(self, episodes, meter):
        if any("boom" in m.text for episode in episodes for m in episode.messages):
            raise RuntimeError("boom, said the user")
        return super().observe(episodes, meter)


@pytest.fixture
def engine(monkeypatch):
    scripted = Picky()
    monkeypatch.setattr("nightfold.resources.load_engine", lambda *_: scripted)
    return scripted


@pytest.fixture
def unwritable(home, say, engine, cli, monkeypatch):
    """Ada's commits fail until the function that it returns is called. She and Bo have spoken two days ago."""
    say(ago(2), "Lives in Oslo. {about=home}")
    say(ago(2), "Loves jazz. {about=jazz}", user="bo")
    monkeypatch.setenv("NIGHTFOLD_RETRY_SECONDS", "3000")
    (obstacle := home.user("ada").repo).write_text("a file where the repo should be")
    return obstacle.unlink


def test_conversations_and_observations_each_do_their_own_work_alone(home, engine):
    write(home.inbox / "log.jsonl", native("Lives in Oslo. {about=home}", time=f"{ago(2)}T12:00:00Z"))
    assert materialize(home, ago(2), assets=["conversations"]).success
    assert (figures(home, ago(2), ["conversations"]), engine.observed) == ({"messages": 1}, [])
    assert materialize(home, ago(2), assets=["observations"]).success
    assert figures(home, ago(2), ["observations"])["observations"] == len(engine.observed) == 1
    assert not home.user("ada").repo.exists() and statuses(home, days=[ago(2)]) == [MISSING]
    assert materialize(home, ago(2), assets=COMMITTED).success
    assert (len(engine.observed), [fact.text for fact in Memory("ada").facts()]) == (1, ["Lives in Oslo."])


def test_a_run_takes_its_partitions_and_has_no_other_scope(home, say, engine, cli):
    for days in (5, 3, 1):
        say(ago(days), f"Walked {days} miles. {{about=walk {days}}}")
    materialize(home, ago(4), ago(2))
    assert [subject[:10] for subject in subjects(home.user("ada").repo)] == [ago(3)]
    run = json.loads(cli("run", "--json").stdout)["run"]
    with instance_of(home) as instance:
        tags = instance.get_run_by_id(run).tags
    assert sorted(value for value in tags.values() if value[:4].isdigit()) == [ago(5), ago(0)]
    assert statuses(home) == [MISSING, *[DONE] * 6, MISSING]


def test_each_assets_own_figures_add_up_to_what_status_says(home, say, engine, cli):
    say(ago(4), "Lives in Oslo. {about=home} && Loves jazz. {about=jazz}")
    say(ago(4), "Order the quartz. {kind=task; about=quartz; workstream=Kitchen}")
    say(ago(4), "Keeps bees. {about=bees}", user="bo")
    say(ago(3), "exit 0", role="tool")
    say(ago(2), "Lives in Bergen. {about=home}")
    say(ago(2), "Ordered the quartz. {kind=event; about=quartz; workstream=Kitchen; closes=true}")
    cli("run")
    first, second = figures(home, ago(4)), figures(home, ago(2))
    assert (first["facts_added"], first["workstreams_opened"], first["tasks_opened"], first["users"]) == (4, 1, 1, 2)
    assert (second["facts_replaced"], second["workstreams_completed"], second["tasks_done"]) == (1, 1, 1)
    assert 0 < first["largest_profile_tokens"] < first["profile_tokens"]
    assert len({frozenset(figures(home, ago(4), [asset])) for asset in ASSETS}) == len(ASSETS)

    def agree():
        tick(home, "asset_status")
        days, users = [figures(home, ago(n)) for n in range(7)], json.loads(cli("status", "--json").stdout)["users"]
        shown = [sum(day[name] for day in days) for name in ("messages", "facts_net")]
        assert shown == [sum(user[name] for user in users) for name in ("messages", "facts")]

    agree()
    Memory("ada").remember("I keep goats.")
    Memory("ada").consolidate()
    agree()
    cli("forget", "ada", "--text", "jazz", "--yes")
    cli("forget", "bo", "--all", "--yes")
    agree()
    cli("rebuild", "ada")
    agree()


def test_ledger_files_without_the_newer_columns_still_give_figures(home, say, run):
    say(ago(2), "Lives in Oslo. {about=home}")
    run()
    (file,) = home.path.glob("ledger/commit_rows/*")
    duckdb.read_parquet(str(file)).select("* EXCLUDE (stored, net, tasks_done)").write_parquet(f"{file}.parquet")
    file.unlink()
    tick(home, "asset_status")
    assert [figures(home, ago(2))[name] for name in ("messages", "facts_net", "tasks_done")] == [1, 1, 0]


def test_the_sensor_reports_idle_days_and_work_done_elsewhere_once(home, say, run):
    say(ago(2), "Lives in Oslo. {about=home}")
    cursor = tick(home, "asset_status").cursor
    assert Counter(statuses(home)) == {DONE: 7, MISSING: 1}
    run()
    result = tick(home, "asset_status", cursor)
    assert {event.partition for event in result.asset_events} == {ago(2)}
    assert all(set(statuses(home, asset)) == {DONE} for asset in ASSETS)
    assert not tick(home, "asset_status", result.cursor).asset_events


def test_a_long_backlog_of_days_is_reported_over_several_ticks(home, monkeypatch):
    monkeypatch.setattr("nightfold.sensors.status.DAYS_A_TICK", 5)
    cursor = tick(home, "asset_status").cursor
    assert statuses(home) == [*[MISSING] * 3, *[DONE] * 5]
    tick(home, "asset_status", cursor)
    assert set(statuses(home)) == {DONE}


def test_a_failing_users_day_alone_is_failed_and_stays_so_while_others_go_on(home, say, unwritable, webhook):
    result = materialize(home, ago(3), ago(1))
    key = home.user("ada").key
    assert f"User {key} waits until" in failure_of(result) and len(Memory("bo").facts()) == 1
    assert [statuses(home, asset, [ago(3), ago(2), ago(1)]) for asset in COMMITTED] == [[DONE, FAILED, DONE]] * 5
    assert list(red(home)) == ["users_consolidate"] and key in tick(home, "pending_days").skip_message

    say(ago(2), "Keeps bees. {about=bees}", user="bo")
    (request,) = tick(home, "pending_days").run_requests
    later = launch(home, request)
    assert (len(Memory("bo").facts()), statuses(home, days=[ago(2)])) == (2, [FAILED])
    for run in (result, later):
        notify(home, run.run_id)
    assert [(post["run"], key in post["text"]) for post in webhook.posts] == [(result.run_id, True)]


def test_a_day_that_failed_outside_a_run_of_its_partition_is_marked_as_failed(home, unwritable):
    assert Admin().consolidate().problems
    (request,) = tick(home, "asset_status").run_requests
    launch(home, request)
    assert (statuses(home, days=[ago(2)]), home.pending.failure(home.user("ada").key).attempts) == ([FAILED], 1)
    assert not tick(home, "asset_status").run_requests and "users_consolidate" in red(home)
    unwritable()
    Memory("ada").consolidate()
    tick(home, "asset_status")
    assert (set(statuses(home)), red(home)) == ({DONE}, {})


def test_a_user_who_cannot_be_observed_is_asked_for_once_and_stops_nobody(home, say, engine):
    say(ago(2), "boom")
    say(ago(2), "Loves jazz. {about=jazz}", user="bo")
    alone = materialize(home, ago(2), assets=["observations"])
    assert "RuntimeError" in failure_of(alone) and statuses(home, "observations", [ago(2)]) == [FAILED]
    assert not materialize(home, ago(2)).success and len(Memory("bo").facts()) == 1
    assert home.pending.failure(home.user("ada").key).attempts == 2
    assert [statuses(home, asset, [ago(2)]) for asset in ASSETS] == [[DONE], *[[FAILED]] * 6]
    assert all(place.startswith("users/") for place in places_holding("boom", home.path))


@pytest.mark.parametrize("from_failure", [False, True])
@pytest.mark.parametrize("name", ["consolidate", "catch_up"])
def test_a_reexecution_of_a_sensors_run_retries_the_user(home, unwritable, monkeypatch, name, from_failure):
    monkeypatch.setattr("nightfold.pipelines.requests.MOST_PARTITIONS", 31 if name == "consolidate" else 0)
    (request,) = tick(home, "pending_days").run_requests
    job = dg.build_reconstructable_job(job_for.__module__, "job_for", (str(home.path), request.job_name, True))
    with instance_of(home) as instance:
        failed = dg.execute_job(job, instance, run_config=QUIET, tags=request.tags)
        assert (request.job_name, failed.success) == (name, False)
        unwritable()
        again = dg.ReexecutionOptions.from_failure(failed.run_id, instance) if from_failure else None
        options = again or dg.ReexecutionOptions(failed.run_id)
        assert dg.execute_job(job, instance, run_config=QUIET, tags=request.tags, reexecution_options=options).success
    assert (len(Memory("ada").facts()), statuses(home, days=[ago(2)]), red(home)) == (1, [DONE], {})


def test_a_failed_run_does_not_make_memory_fresh(home, unwritable):
    with home.user("ada").store() as store:
        store.rows("UPDATE waiting SET since = since - 30 * 3600")
    materialize(home, ago(3), ago(1))
    assert red(home)["keeps_up"] == "Work has waited for 30 hours."
    assert not any(spec.freshness_policy for spec in build(home).resolve_all_asset_specs())  # any good day renews one
    unwritable()
    materialize(home, ago(2))
    assert red(home) == {}


def test_an_unreadable_file_is_told_by_the_key_in_status_and_stays_red_until_it_is_gone(
    home, say, engine, cli, webhook
):
    say(ago(2), "Lives in Oslo. {about=home}")
    file = write(home.inbox / "numbat.jsonl", "numbat")
    notify(home, launch(home, dg.RunRequest(job_name="import_inbox")).run_id)
    key = cli("status").output.partition("(key ")[2][:20]
    assert f"Log {key}: no messages could be read" in webhook.posts[0]["text"]
    assert materialize(home, ago(2)).success and key in red(home)["logs_readable"]
    cursor = tick(home, "asset_status").cursor
    assert places_holding("numbat", home.path) == set() and "logs_readable" in red(home)
    file.unlink()
    tick(home, "asset_status", cursor)
    assert red(home) == {}


def spoil(monkeypatch, check):
    """Plants the fault that the check is for."""
    profile, daily, observations = render.render_profile, render.render_daily, Day.observations
    faults = {
        "budgets_hold": (render, "render_profile", lambda *a: (profile(*a)[0] + "word " * 5000, profile(*a)[1])),
        "links_resolve": (render, "render_daily", lambda *a: daily(*a) + "[see](nowhere.md)\n"),
        "frontmatter_validates": (render, "render_daily", lambda *a: daily(*a).replace("type:", "kind:", 1)),
        "no_secrets": (Day, "observations", lambda day: [replace(o, text=SECRET) for o in observations(day)]),
        "evidence_resolves": (Day, "observations", lambda day: [replace(o, quote="unsaid") for o in observations(day)]),
    }
    monkeypatch.setattr(*faults[check])


@pytest.mark.parametrize(
    "check", ["evidence_resolves", "links_resolve", "frontmatter_validates", "budgets_hold", "no_secrets"]
)
def test_a_commit_that_fails_a_check_never_lands(home, say, engine, cli, monkeypatch, check):
    say(ago(3), "Lives in Oslo. {about=home}")
    materialize(home, ago(3))
    say(ago(2), "Loves jazz. {about=jazz}")
    spoil(monkeypatch, check)
    assert f"failed the check {check}" in failure_of(materialize(home, ago(2)))
    assert set(red(home)) == {check, "users_consolidate"} and f"fails the check {check}" in cli("status").output
    assert (len(subjects(home.user("ada").repo)), len(Memory("ada").facts())) == (1, 1)


def test_the_days_before_a_bad_commit_land_and_forgetting_is_not_held_up_by_it(home, say, run, cli, monkeypatch):
    say(ago(2), "Lives in Oslo. {about=home}")
    say(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", "Loves jazz. {about=jazz}")
    daily = render.render_daily
    monkeypatch.setattr(
        render, "render_daily", lambda *a: daily(*a) + ("[](nowhere.md)" if "jazz" in daily(*a) else "")
    )
    run(fails=True)
    assert [subject[:10] for subject in subjects(home.user("ada").repo)] == [ago(2)]
    cli("forget", "ada", "--text", "jazz", "--yes")
    run()
    assert places_holding("jazz", home.path) == set()


def test_tokens_and_cost_are_the_apis_own_and_add_up_to_usage(home, say, server, cli, monkeypatch):
    monkeypatch.setenv("NIGHTFOLD_PRICES", '{"gpt-6-luna": {"input": 1000, "cached": 100, "output": 2000}}')
    monkeypatch.setenv("NIGHTFOLD_USER_DAILY_CAP", "1000")
    monkeypatch.setenv("NIGHTFOLD_DAILY_CAP", "1000")
    say(ago(3), "Lives in Oslo. {}")
    say(ago(2), "Lives in Bergen. {}")
    usage = {"prompt_tokens": 700, "completion_tokens": 50, "prompt_tokens_details": {"cached_tokens": 200}}
    server.rule = lambda stage, text: completion(as_the_text_says(stage, text), usage=usage)
    cli("run")
    names = "calls", "prompt_tokens", "cached_tokens", "completion_tokens", "cost"
    for asset in ("observations", "knowledge"):
        assert [figures(home, ago(2), [asset])[name] for name in names] == [1, 700, 200, 50, 0.62]
    shown = sum(figures(home, ago(n), [asset])["cost"] for n in (2, 3) for asset in ("observations", "knowledge"))
    assert shown == pytest.approx(Admin().metrics.usage(["model"])[0]["cost"]) == 0.62 * len(server.requests)


def test_a_day_that_a_cap_holds_stays_open_and_all_say_who_why_and_until_when(home, say, server, webhook, monkeypatch):
    tick(home, "asset_status")
    say(ago(1), "Lives in Oslo. {}")
    monkeypatch.setenv("NIGHTFOLD_USER_DAILY_CAP", "0")
    result = materialize(home, ago(2), ago(1))
    notify(home, result.run_id)
    told = [failure_of(result), tick(home, "pending_days").skip_message, *red(home).values(), webhook.posts[0]["text"]]
    wanted = f"User {home.user('ada').key} waits until {ago(-1)} 00:00 UTC", "`user_daily_cap` of 0"
    assert list(red(home)) == ["nobody_waits"] and all(part in text for part in wanted for text in told)
    tick(home, "asset_status")
    assert (statuses(home, days=[ago(2), ago(1)]), server.requests) == ([DONE, FAILED], [])
    monkeypatch.delenv("NIGHTFOLD_USER_DAILY_CAP")
    assert materialize(home, ago(1)).success and (set(statuses(home)), red(home)) == ({DONE}, {})


def test_under_a_cap_a_run_commits_the_latest_days_that_it_paid_to_observe(home, say, server, monkeypatch):
    for days in range(6, 0, -1):
        say(ago(days), f"Walked{days} far. {{}}")
    usage = {"prompt_tokens": 1000, "completion_tokens": 0}
    server.rule = lambda stage, text: completion(as_the_text_says(stage, text), usage=usage)
    monkeypatch.setenv("NIGHTFOLD_PRICES", '{"gpt-6-luna": {"input": 1000, "output": 0}}')
    monkeypatch.setenv("NIGHTFOLD_USER_DAILY_CAP", "7")
    materialize(home, ago(6), ago(1))
    shown = statuses(home, days=[ago(n) for n in range(6, 0, -1)])
    assert shown == sorted(shown) and (shown[0], shown[-1]) == (FAILED, DONE)
    assert statuses(home, "observations", [ago(n) for n in range(6, 0, -1)]).count(DONE) >= shown.count(DONE)


def test_an_old_backlog_is_never_paid_for_unattended(home, say, server, monkeypatch):
    monkeypatch.setenv("NIGHTFOLD_BACKLOG", "1")
    for days in (6, 5, 1):
        say(ago(days), "Hello.")
    launch(home, dg.RunRequest(tags=range_tags(ago(6), ago(0)) | {UNATTENDED: "true"}))
    assert (len(server.texts("observe")), statuses(home)[:3]) == (1, [MISSING, MISSING, DONE])
    assert red(home) == {"nobody_waits": "2 old user-days wait for a backfill."}


def test_a_refused_key_fails_the_day_and_halts_the_sensor_without_showing_the_key(
    home, say, server, webhook, monkeypatch
):
    say(ago(1), "Lives in Oslo. {}")
    with monkeypatch.context() as wrong:
        wrong.setenv("OPENAI_API_KEY", "sk-sesame")
        result = materialize(home, ago(1))
        notify(home, result.run_id)
    tick(home, "asset_status")
    told = [failure_of(result), tick(home, "pending_days").skip_message, webhook.posts[0]["text"], *red(home).values()]
    assert len(told) == 4 and all("OPENAI_API_KEY" in text and "sesame" not in text for text in told)
    assert (statuses(home, days=[ago(1)]), len(server.requests), places_holding("sesame", home.path)) == (
        [FAILED],
        1,
        set(),
    )
    assert materialize(home, ago(1)).success and red(home) == {}


@pytest.mark.parametrize(("answer", "cause"), [(500, "HTTP Error 500"), (None, "timed out")])
def test_a_webhook_that_fails_or_hangs_is_tried_again_and_then_named(
    home, unwritable, webhook, monkeypatch, answer, cause
):
    monkeypatch.setattr("nightfold.sensors.failures.TIMEOUT", 1)
    run = materialize(home, ago(2)).run_id
    webhook.next = [answer]
    notify(home, run)
    webhook.next = [answer, answer]
    with pytest.raises(dg.Failure, match=f"not told of run {run}: .*{cause}") as raised:
        notify(home, run)
    assert len(webhook.posts) == 4 and "T0ken" not in str(raised.value)
