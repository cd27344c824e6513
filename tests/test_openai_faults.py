"""What the OpenAI engine does when the server, or the model, lets it down."""

import re
import time

import pytest
from loopback import claim, completion, error, observed, schema_faults
from repos import places_holding

from nightfold import Memory
from nightfold.admin.status import user_status
from nightfold.engines import load_engine
from nightfold.engines.openai import client
from nightfold.storage.ledger import Ledger
from nightfold.storage.spending import Spending

DAY = "2026-09-16"


@pytest.fixture
def engine(server, home, monkeypatch):
    monkeypatch.setattr(client, "FIRST_PAUSE", 0.001)
    return load_engine(home.settings)


def texts():
    return sorted(fact.text for fact in Memory("ada").facts())


def calls(home):
    return Ledger(home).query('SELECT * FROM calls ORDER BY "at"')


def test_the_server_refuses_a_schema_that_strict_mode_would():
    loose = {"type": "object", "properties": {"a": {"type": "string", "default": ""}}}
    assert len(list(schema_faults(loose))) == 3


@pytest.mark.parametrize("status", [408, 429, 500, 503])
def test_a_passing_fault_is_retried_and_each_try_is_in_the_ledger(say, run, server, home, status):
    say(DAY, "Keeps bees. {}")
    server.next = [error(status)] * 2
    run()
    assert texts() == ["Keeps bees."]
    assert [(call["ok"], call["cost"] > 0) for call in calls(home)] == [(False, False)] * 2 + [(True, True)] * 2


def test_it_waits_as_long_as_the_server_asks(say, run, server, monkeypatch):
    pauses = []
    monkeypatch.setattr(client, "sleep", pauses.append)
    say(DAY, "Keeps bees. {}")
    server.next = [error(429, headers={"Retry-After": 7}), error(429, headers={"Retry-After": 3600})]
    run(fails=True)
    assert (pauses, len(server.requests)) == ([7], 2)


def test_a_timeout_is_retried(say, run, server, home):
    say(DAY, "Keeps bees. {}")
    server.rule = lambda *_: time.sleep(3) if len(server.requests) == 1 else None
    run(using=load_engine(home.settings.model_copy(update={"call_seconds": 1})))
    assert texts() == ["Keeps bees."]
    assert not calls(home)[0]["ok"]


OVERLONG = {
    "openai": error(400, "This model's maximum context length is 8 tokens.", code="context_length_exceeded"),
    "llama.cpp": error(400, "the request exceeds the available context size", type="exceed_context_size_error"),
    "a minute's tokens": error(429, "Request too large for the model on tokens per min", code="rate_limit_exceeded"),
    "a proxy": (413, "<html>", {}),
    "a cut answer": completion('{"conversations": [', finish="length"),
}


@pytest.mark.parametrize("fault", OVERLONG)
def test_what_does_not_fit_is_asked_in_parts(say, run, server, fault):
    things = ["Bees", "Figs", "Maps", "Oars", "Rugs"]
    for n, thing in enumerate(things[:4]):
        say(DAY, f"{thing} matter. {{}}", conversation=str(n // 3))
    say(DAY, "And so on and so forth. " * 60 + "Rugs matter. {}", conversation="long")
    server.rule = lambda stage, text: (
        OVERLONG[fault] if len(text) > 900 or len(re.findall(r"^\d+ U|<", text, re.MULTILINE)) > 1 else None
    )
    run()
    assert texts() == [f"{thing} matter." for thing in things]


UNUSABLE = {
    "refused": completion(None, refusal="I cannot help with bees."),
    "refused to": completion("", finish="content_filter"),
    "content filter": error(400, "Keeps bees.", code="content_filter"),
    "empty": completion(" "),
    "not the JSON": completion("Sure! Here is"),
    "JSON that": completion({}),
    "covers none": completion({"lines": []}),
    "repeats itself": observed(*[claim(1, "Keeps bees.")] * 9),
    "far longer": observed(summary="bee " * 40_000),
    "does not fit": completion("{", finish="length"),
    "not a chat completion": (200, "<html>", {}),
    "answered 500": error(500),
}


@pytest.mark.parametrize("reason", UNUSABLE)
def test_an_unusable_answer_leaves_the_day_pending_with_the_reason(say, run, server, home, reason):
    say(DAY, "Keeps bees. {}")
    say("2026-09-17", "Owns a kayak. {}")
    say(DAY, "Rides a tram. {}", user="bob")
    server.rule = lambda stage, text: UNUSABLE[reason] if "bees" in text else None
    run(fails=True)
    ada = home.user("ada")
    assert list(home.pending.due()) == [ada.key] and DAY in map(str, home.pending.days_of(ada.key))
    assert reason in user_status(ada, []).cause
    assert texts() == ["Owns a kayak."]
    server.rule = lambda *_: None
    run()
    assert texts() == ["Keeps bees.", "Owns a kayak."]


def test_a_conversation_that_the_answer_passes_over_is_asked_again(say, run, server):
    say(DAY, "Keeps bees. {}", conversation="a")
    say(DAY, "Owns a kayak. {}", conversation="b")
    server.next = [observed(claim(1, "Keeps bees."))]
    run()
    assert texts() == ["Keeps bees.", "Owns a kayak."]
    assert "bees" not in server.texts("observe")[1]


def test_a_failure_in_reconciling_does_not_pay_for_observing_again(say, run, server):
    say("2026-01-10", "Lives in Oslo. {topic=city}")
    say(DAY, "Lives in Bergen. {topic=city}")
    server.rule = lambda stage, text: completion("no") if stage == "reconcile" and "Bergen" in text else None
    run(fails=True)
    assert texts() == ["Lives in Oslo."]
    server.rule = lambda *_: None
    run()
    assert (texts(), len(server.texts("observe"))) == (["Lives in Bergen."], 2)


@pytest.mark.parametrize(
    ("variables", "reply", "message"),
    [
        ({"OPENAI_API_KEY": "wrong-key"}, None, "refused OPENAI_API_KEY"),
        ({"OPENAI_API_KEY": None}, None, "OPENAI_API_KEY is not set"),
        ({"NIGHTFOLD_MODEL": "no-such-model"}, None, "no model 'no-such-model'"),
        ({"NIGHTFOLD_MODEL": "plain", "NIGHTFOLD_REASONING_EFFORT": "low"}, None, "`reasoning_effort`"),
        ({}, error(429, "beekeeper", code="insufficient_quota"), "quota is spent"),
    ],
)
def test_a_fault_that_no_retry_mends_stops_the_run_at_once(
    say, run, server, home, monkeypatch, variables, reply, message
):
    for name, value in (variables | {"NIGHTFOLD_CONCURRENCY": "1"}).items():
        monkeypatch.setenv(name, value) if value else monkeypatch.delenv(name)
    for n in range(6):
        say(f"2026-09-1{n}", "Is a beekeeper. {}", user=f"user {n % 3}")
    server.rule = lambda *_: reply
    report = run(using=load_engine(type(home)().settings))
    assert message in report.halted
    assert "wrong-key" not in report.halted and "beekeeper" not in report.halted
    assert len(calls(home)) == len(server.requests) <= 1
    with Spending(home) as spending:
        assert spending.spent() == pytest.approx(0)
    assert sum(map(len, home.pending.due().values())) == 6 and not home.pending.failures()


def test_a_model_that_does_not_reason_is_sent_no_reasoning_parameter(say, run, server, home):
    say(DAY, "Keeps bees. {}")
    run(using=load_engine(home.settings.model_copy(update={"model": "plain"})))
    assert texts() == ["Keeps bees."]


def test_without_usage_the_tokens_are_counted_here_so_that_the_caps_still_bind(say, run, server, home):
    say(DAY, "Is a beekeeper.")
    server.next = [completion({"lines": ["1|summary||"]}, usage=None)]
    run()
    (call,) = calls(home)
    assert call["ok"] and call["prompt_tokens"] > 500 and call["cost"] > 0
    assert all(place.startswith("users/") for place in places_holding("beekeeper", home.path))


def test_the_concurrency_limit_holds_across_users_and_days(say, run, server, home):
    for n in range(12):
        say(f"2026-09-1{n // 3}", "hello", user=f"user {n % 3}")
    server.delay = 0.2
    run(using=load_engine(home.settings.model_copy(update={"concurrency": 3})))
    assert (server.busiest, len(server.requests)) == (3, 12)
