"""The OpenAI engine's client against OpenAI's tiers and prices, and against servers that are only nearly compatible."""

import inspect
import json
from dataclasses import dataclass

import pytest
from loopback import completion, error
from msgspec import Struct
from openai.types.shared import chat_model
from orchestration import launch, tick

from nightfold.engines.openai import client
from nightfold.engines.openai.client import Client, TooLongError
from nightfold.engines.openai.guards import names_and_numbers, terms
from nightfold.errors import AnswerError, HaltError
from nightfold.settings import MODEL, Price, Settings


class Colour(Struct):
    colour: str


RED = {"colour": "red"}
SCHEMA = {
    "type": "object",
    "properties": {"colour": {"type": "string"}},
    "required": ["colour"],
    "additionalProperties": False,
}


@dataclass
class Question:
    """What the client needs of a prompt."""

    text: str
    stage = "observe"
    instructions = "Name the colour."
    schema = SCHEMA
    answer_tokens = 5000

    @property
    def whole(self):
        return self.instructions + self.text

    @property
    def most_tokens(self):
        return len(self.whole) // 3, self.answer_tokens


class Asker:
    """A client and its meter. A token sent costs 1, and one received 10."""

    def __init__(self, unattended=False):
        price = Price(input=1e6, cached=1e5, output=1e7)
        self.client, self.calls, self.held = Client(Settings(prices={MODEL: price}), unattended), [], []
        self.record = self.calls.append

    def allow(self, stage, cost):
        self.held.append(cost)

    def cancel(self):
        self.held.pop()

    def __call__(self, text="A tomato."):
        return self.client.ask(Question(text), Colour, self).colour


@pytest.fixture
def ask(server, monkeypatch):
    monkeypatch.setattr(client, "FIRST_PAUSE", 0.001)
    server.rule = lambda *_: completion(RED)
    return Asker()


@pytest.fixture
def official(monkeypatch):
    """The loopback server counts as OpenAI's own."""
    monkeypatch.setattr(client, "OPENAI_HOST", "127.0.0.1")


def sent(server, parameter):
    return [request.get(parameter) for request in server.requests]


def with_schema(request):
    return '"additionalProperties"' in str(request["messages"][0]["content"])


def test_the_sdk_lists_the_default_model_and_not_as_retiring():
    current, _, retiring = inspect.getsource(chat_model).partition("Deprecated values")
    assert '"gpt-5-mini"' in retiring, "the SDK no longer lists retiring models here"
    assert f'"{MODEL}"' in current and f'"{MODEL}"' not in retiring


@pytest.mark.parametrize(
    ("usage", "tier", "cost"),
    [
        ({}, "default", 1100),
        ({}, "flex", 550),
        ({}, "priority", 2200),
        ({"prompt_tokens_details": {"cached_tokens": 500, "cache_write_tokens": 400}}, None, 100 + 50 + 500 + 100),
        ({"total_tokens": 1310}, None, 1000 + 3100),
    ],
)
def test_cost_counts_the_tier_cache_writes_and_unlisted_thoughts(ask, server, usage, tier, cost):
    server.next = [completion(RED, usage={"prompt_tokens": 1000, "completion_tokens": 10} | usage, service_tier=tier)]
    ask()
    assert ask.calls[0].cost == pytest.approx(cost)


def test_another_server_gets_the_schema_once_and_nothing_that_only_openai_knows(ask, server):
    Asker(unattended=True)()
    (request,) = server.requests
    assert request["store"] is False and not with_schema(request)
    assert "service_tier" not in request and "prompt_cache" not in json.dumps(request)


def test_openai_caches_the_instructions_and_not_the_users_words(ask, server, official):
    ask()
    (request,) = server.requests
    assert request["prompt_cache_options"] == {"mode": "explicit"}
    assert ["prompt_cache_breakpoint" in str(message) for message in request["messages"]] == [True, False]


def test_a_sensors_run_takes_the_flex_tier_and_a_persons_does_not(say, cli, server, home, official, monkeypatch):
    monkeypatch.setenv("NIGHTFOLD_GATHER_SECONDS", "0")
    say("2026-01-10", "hello")
    (request,) = tick(home, "pending_days").run_requests
    launch(home, request)
    assert set(sent(server, "service_tier")) == {"flex"}
    server.requests.clear()
    say("2026-01-11", "hello again")
    cli("run")
    assert set(sent(server, "service_tier")) == {None}


@pytest.mark.parametrize(
    ("reply", "next_tier"),
    [
        (error(429, "Resource unavailable", code="resource_unavailable"), "flex"),
        (error(408), "flex"),
        (error(400, "Invalid service_tier argument", param="service_tier"), None),
    ],
)
def test_what_the_flex_tier_cannot_take_goes_to_the_standard_one(ask, server, official, monkeypatch, reply, next_tier):
    monkeypatch.setenv("NIGHTFOLD_CALL_RETRIES", "0")
    server.next, scheduled = [reply], Asker(unattended=True)
    assert scheduled() == scheduled() == "red"
    assert sent(server, "service_tier") == ["flex", None, next_tier]
    assert scheduled.calls[0].cost == 0


@pytest.mark.parametrize("parameter", ["store", "prompt_cache_options", "response_format"])
def test_an_optional_parameter_that_is_refused_is_left_out_from_then_on(ask, server, official, parameter):
    refusal = 400, [{"error": {"code": 400, "message": f'Unknown name "{parameter}": Cannot find field.'}}], {}
    server.quirk = lambda request: refusal if parameter in request else completion(RED)
    assert ask() == ask() == "red"
    assert [parameter in request for request in server.requests] == [True, False, False]
    assert with_schema(server.requests[-1]) == (parameter == "response_format")


def test_a_server_that_ignores_the_response_format_is_shown_the_schema_from_then_on(ask, server):
    server.quirk = lambda request: completion(RED if with_schema(request) else "It is red, of course.")
    assert ask() == ask() == "red"
    assert list(map(with_schema, server.requests)) == [False, True, True]


@pytest.mark.parametrize(
    "wrapping",
    [
        "```json\n%s\n```",
        '<think>Perhaps {"colour": "green"}?</think>\n%s',
        "Hm {x}.</think>Here:\n```\n%s\n```\nEnjoy!",
    ],
)
def test_fences_and_thoughts_around_the_answer_are_dropped(ask, server, wrapping):
    server.next = [completion(wrapping % json.dumps(RED))]
    assert (ask(), len(server.requests)) == ("red", 1)


def test_a_tag_inside_the_answer_stays_text(ask, server):
    server.next = [completion({"colour": "<think>red</think>"})]
    assert ask() == "<think>red</think>"


def test_a_context_with_no_room_for_the_allowance_bounds_the_answer_itself(ask, server):
    def vllm(request):
        asked = len(json.dumps(request["messages"])) // 4 + request.get("max_completion_tokens", 0)
        return error(400, "This model's maximum context length is 4096 tokens.") if asked > 4096 else None

    server.quirk = vllm
    assert ask() == ask() == "red"
    assert sent(server, "max_completion_tokens") == [5000, None, None]
    with pytest.raises(TooLongError):
        ask("A tomato. " * 2000)


@pytest.mark.parametrize(
    ("text", "read", "cut"),
    [
        ("A ripe tomato, freshly picked. " * 900, 2050, True),
        ("A ripe tomato, freshly picked. " * 700, 4096, True),
        ("A ripe tomato, freshly picked. " * 900, 3000, True),
        ("我今天买了很多西红柿。" * 900, 3000, True),
        ("A ripe tomato, freshly picked. " * 900, 6300, False),
        ("A ripe tomato, freshly picked. " * 260, 2050, False),
        ("我今天买了很多西红柿。" * 900, 5400, False),
    ],
    ids=lambda value: str(value)[:6],
)
def test_an_answer_to_a_prompt_that_the_server_cut_is_not_used(ask, server, text, read, cut):
    server.next = [completion(RED, usage={"prompt_tokens": read, "completion_tokens": 5})]
    if cut:
        with pytest.raises(TooLongError):
            ask(text)
    else:
        assert ask(text) == "red"


@pytest.mark.parametrize(
    "reply",
    [
        error(402, "In-flight budget is full", {"Retry-After": 0.01}, code=402),
        (200, {"error": {"code": 502, "message": "Provider disconnected"}}, {}),
        (200, {"choices": [{"finish_reason": "error", "error": {"code": 429, "message": "Slow down"}}]}, {}),
        completion('{"colour', finish="error"),
    ],
)
def test_a_gateways_passing_fault_is_retried(ask, server, reply):
    server.next = [reply]
    assert ask() == "red"
    assert [call.ok for call in ask.calls] == [False, True]


def test_one_flagged_input_stops_nobody_else(ask, server):
    server.next = [error(403, "Forbidden", code=403, metadata={"reasons": ["x"], "flagged_input": "a tomato too long"})]
    with pytest.raises(AnswerError, match="content filter") as raised:
        ask()
    assert "tomato" not in str(raised.value)
    assert ask() == "red"


@pytest.mark.parametrize(
    "reply",
    [
        *(error(status, "Allowance used up", type="budget_exceeded") for status in (400, 422, 429)),
        error(400, "Budget has been exceeded! Current cost: 11"),
        error(402, "Insufficient credits", code=402),
        (200, {"error": {"code": 402, "message": "Insufficient credits"}}, {}),
    ],
)
def test_a_spent_budget_halts(ask, server, reply):
    server.next = [reply]
    for _ in range(2):
        with pytest.raises(HaltError, match="quota is spent"):
            ask()
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("text", "invented"),
    [
        ("Philippa is a nurse.", "Philippa"),
        ("Oluwaseun teaches piano.", "Oluwaseun"),
        ("Has a sister. Xiomara's shifts are at night.", "Xiomara"),
        ("Rose works nights.", "Rose"),
        ("Margaret ist eine Krankenschwester.", "Margaret"),
        ("Medivance employs the sister.", "Medivance"),
        ("Ingrid is a nurse.", None),
        ("Prefers night shifts.", None),
        ("Doesn't work days.", None),
        ("Will visit the sister.", None),
        ("Texted the sister.", None),
        ("Nursing is the sister's job.", None),
        ("Tiene una hermana enfermera.", None),
    ],
)
def test_a_name_that_opens_a_sentence_must_have_been_said(text, invented):
    def passes(said):
        return all(need & terms(said) for need in names_and_numbers(text))

    assert passes("my sister ingrid is on nights at the hospital") == (not invented)
    assert passes(f"ingrid and {invented} krankenschwester")


def test_a_number_that_was_spoken_vouches_for_its_digits():
    said = terms("they want sixty three thousand by the twentieth, five grand up front")
    assert all(need & said for need in names_and_numbers("They want 63,000 by the 20th, and 5,000 first."))
    assert not all(need & said for need in names_and_numbers("They want 36,000."))
