"""Caps, the estimate and the usage report."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from loopback import completion, error
from repos import places_holding

from nightfold import Memory
from nightfold.consolidate.run import consolidate
from nightfold.engines import load_engine
from nightfold.errors import CapError
from nightfold.storage import spending
from nightfold.storage.home import Home
from nightfold.storage.spending import Spending

CITIES = "Oslo Bergen Rome Lyon Graz Porto Turin Ghent Cork Split Basel Malmö".split()


@pytest.fixture
def spend(server, monkeypatch):
    """Consolidates with these settings. Only prompts cost: a thousand tokens, or about a day, cost 1."""
    monkeypatch.setenv("NIGHTFOLD_PRICES", '{"gpt-6-luna": {"input": 1000, "cache_write": 1000, "output": 0}}')

    def consolidate_pending(**settings):
        for name, value in ({"daily_cap": "inf", "user_daily_cap": "inf"} | settings).items():
            monkeypatch.setenv(f"NIGHTFOLD_{name.upper()}", str(value))
        home = Home()
        report = consolidate(home, load_engine(home.settings), home.pending.due(), "run")
        assert not report.failed
        return report

    return consolidate_pending


def moves(say, user="ada", month=3):
    for n, city in enumerate(CITIES, 10):
        say(f"2026-{month:02}-{n}", f"Lives in {city}. {{topic=city}}", user=user)


def usage(cli, *options):
    return json.loads(cli("usage", "--json", *options).stdout)


def test_under_a_users_cap_their_recent_days_are_committed_and_the_rest_waits(say, spend, home, cli):
    moves(say)
    say("2026-01-01", "Keeps bees. {}", user="bob")
    assert spend(user_daily_cap=7).deferred == 1
    assert 4 < usage(cli, "--by", "user")[0]["cost"] <= 7
    ((key, left),) = home.pending.due().items()
    assert left == [date(2026, 3, 10 + n) for n in range(len(left))]
    assert len(Memory("ada").facts(history=True)) == len(CITIES) - len(left)
    assert [fact.text for fact in Memory("ada").facts()] == ["Lives in Malmö."]
    assert home.pending.resting() == {key}
    assert "user_daily_cap" in cli("status").output


def test_under_the_homes_cap_everybodys_recent_days_go_before_anybodys_old_ones(say, spend, home, cli):
    for user in ("ada", "bob", "cy"):
        moves(say, user, month=1)
    for user in ("ada", "bob", "cy", "di"):
        say("2026-03-01", "Keeps bees. {}", user=user)
    spend(daily_cap=9, concurrency=1)
    assert sum(row["cost"] for row in usage(cli)) <= 9
    assert all(max(days).month == 1 for days in home.pending.due().values())


def test_the_caps_start_afresh_each_day_and_nothing_is_observed_twice(say, spend, home, server, monkeypatch):
    moves(say)
    for day in range(1, 9):
        monkeypatch.setattr(spending, "_today", lambda day=day: f"2030-01-0{day}")
        spend(daily_cap=7)
    assert home.pending.due() == {} and not home.pending.failures()
    assert len(server.texts("observe")) == len(CITIES)
    assert [fact.text for fact in Memory("ada").facts()] == ["Lives in Malmö."]


def test_a_cap_of_nothing_sends_nothing_unless_the_model_is_free(say, spend, server):
    moves(say)
    spend(daily_cap=0)
    assert server.requests == []
    assert not spend(daily_cap=0, prices='{"gpt-6-luna": {"input": 0, "output": 0}}').deferred


def test_a_cap_is_exact_across_processes_and_threads(home):
    home.create()
    script = """if True:
        import os
        from concurrent.futures import ThreadPoolExecutor
        from nightfold.errors import CapError
        from nightfold.storage.home import Home
        from nightfold.storage.spending import Spending

        def request(n):
            with Spending(Home()) as spending:
                try:
                    spending.hold(name := f"{os.getpid()} {n}", name, 1, share=1)
                except CapError:
                    return 0
                spending.settle(name, 0.5)
                return 1

        print(sum(ThreadPoolExecutor(4).map(request, range(30))))"""
    children = [subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) for _ in range(3)]
    assert sum(int(child.communicate()[0]) for child in children) == 39  # the next could cost 1, with 0.5 of 20 left


def test_a_request_waits_for_those_under_way_and_one_that_crashed_stays_spent(home, monkeypatch):
    home.create()
    with Spending(home) as account, ThreadPoolExecutor() as pool:
        account.hold("first", "key", 2, share=1)
        second = pool.submit(account.hold, "second", "key", 1.5, share=1)
        with pytest.raises(TimeoutError):
            second.result(0.3)
        account.settle("first", 0.25)
        second.result()
        account.rows("UPDATE holds SET until = 0")
        with pytest.raises(CapError, match="user_daily_cap"):
            account.hold("third", "key", 1, share=1)


def test_spending_is_kept_under_opaque_keys(say, spend, home):
    say("2026-03-01", "Keeps bees. {}", user="wilhelmina")
    spend()
    assert all(place.startswith("users/") for place in places_holding("wilhelmina", home.path))


def test_a_dry_run_calls_nothing_and_comes_within_a_quarter(say, spend, cli, server):
    moves(say)
    for _ in range(40):
        say("2026-04-01", "Could you tell me some more about that? " * 3)
        say("2026-04-01", "There is a great deal to be said about it. " * 30, role="assistant")
    estimate = json.loads(cli("run", "--dry-run", "--json").stdout)
    assert "`user_daily_cap` is 2" in cli("run", "--dry-run").output
    assert server.requests == []
    spend()
    (real,) = usage(cli, "--by", "model")
    for figure in ("calls", "prompt_tokens", "cost"):
        assert estimate[figure] == pytest.approx(real[figure], rel=0.25)
    assert json.loads(cli("run", "--dry-run", "--json").stdout)["calls"] == 0


def test_usage_gives_the_apis_own_figures_at_the_set_prices(say, spend, cli, server):
    say("2026-03-01", "hello")
    counts = {"prompt_tokens": 1000, "completion_tokens": 70, "prompt_tokens_details": {"cached_tokens": 600}}
    answer = {"lines": ["1|summary||"]}
    server.next = [error(500, headers={"Retry-After": 0.01}), completion(answer, usage=counts)]
    spend(prices='{"gpt-6-luna": {"input": 10, "cached": 1, "output": 100}}')
    assert usage(cli) == [
        {"user": "ada", "day": "2026-03-01", "stage": "observe", "model": "gpt-6-luna", "calls": 2, "failed": 1}
        | {"prompt_tokens": 1000, "cached_tokens": 600, "completion_tokens": 70, "cost": 0.0116}
    ]
    assert usage(cli, "--from", "2026-03-02") == []
    assert "0.0116 of today's cap" in cli("usage", "--by", "billed").output
