"""MCP through the SDK's own client, and the tools with which an agent logs, corrects and forgets."""

import asyncio
import json
from urllib.parse import urljoin

import httpx2
import pytest
from fastapi.testclient import TestClient
from importing import stored, texts
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from repos import notes
from servers import NIGHTFOLD, serving

from nightfold import Admin, Memory, tools
from nightfold.interfaces.web.app import create_app

HOME = "knowledge/facts/home.md"


@pytest.fixture
def memory(say, run):
    say("2025-03-01", "Lives in Oslo. {about=city; topic=city}")
    say("2025-03-05", "Lives in Bergen. {about=city; topic=city}")
    say("2025-03-06", "Takes sertraline. {about=sertraline; topic=health}")
    say("2025-03-06", "Lives in Quito. {about=city; topic=city}", user="bob")
    run()
    return Memory("ada")


def id_of(memory, word):
    return next(fact.id for fact in memory.facts(history=True) if word in fact.text)


def session(transport, *calls, **options):
    """The tools that are listed, and the answers."""

    async def talk():
        async with Client(transport, **options) as client:
            return (await client.list_tools()).tools, [await client.call_tool(*call) for call in calls]

    return asyncio.run(talk())


def test_stdio_lists_a_few_tools_and_answers_to_all(memory, home):
    command = StdioServerParameters(command=str(NIGHTFOLD), args=["mcp", "ada", "--home", str(home.path)])
    calls = (
        ("remember", {"text": "I keep bees."}),
        ("context", {}),
        ("read", {"path": HOME}),
        ("read", {"path": "../id"}),
    )
    listed, (_, context, note, refused) = session(command, *calls)
    assert [tool.name for tool in listed] == tools.SHORT_LIST
    assert {tool.name for tool in listed if tool.annotations.read_only_hint} == {"context", "search", "tally", "todos"}
    assert {tool.name for tool in listed if tool.annotations.destructive_hint} == {"correct", "forget"}
    assert "I keep bees." in context.content[0].text
    assert "Bergen" in note.content[0].text
    assert (note.is_error, refused.is_error) == (False, True)


def test_streamable_http_serves_each_token_its_own_user(memory, home):
    def connect(link, user, query=""):
        client = httpx2.AsyncClient(headers={"Authorization": f"Bearer {Admin().tokens.issue(user)[0]}"})
        return streamable_http_client(urljoin(link, f"/v1/mcp{query}"), http_client=client)

    with serving(home.path) as link:
        calls = ("log_turn", {"user_said": "I keep bees."}), ("context", {})
        listed, (_, adas) = session(connect(link, "ada", "?project=shop"), *calls)
        everything, [bobs] = session(connect(link, None, "?user=bob&all_tools=true"), ("context", {}), mode="legacy")
    assert "Bergen" in adas.content[0].text
    assert "Quito" in bobs.content[0].text
    assert (stored(home)[-1].text, stored(home)[-1].project) == ("I keep bees.", "shop")
    assert not any("project" in tool.input_schema["properties"] for tool in listed)
    assert [tool.name for tool in everything] == list(tools.TOOLS)


def test_mcp_is_refused_without_a_token_for_that_user(memory):
    secret, token = Admin().tokens.issue("ada")
    client = TestClient(create_app(Admin()), headers={"Accept": "application/json, text/event-stream"})

    def status(secret="", **query):
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "context"}}
        return client.post(
            "/v1/mcp", json=body, params=query, headers={"Authorization": f"Bearer {secret}"}
        ).status_code

    client.get(f"/?token={secret}")  # a browser's cookie opens only pages
    assert (status(), status(secret), status(secret, user="bob")) == (401, 200, 403)
    Admin().tokens.revoke(token.id)
    assert status(secret) == 401


def test_a_logged_turn_is_learned_once_and_without_the_memory_in_it(memory, home, run):
    turn = {
        "user_said": f"{memory.context()}Keeps bees. {{about=bees}}",
        "assistant_said": "Nice.",
        "conversation": "c",
    }
    first, again = (json.loads(tools.call(memory, "log_turn", turn)[0]) for _ in range(2))
    assert (first["new"], again["duplicates"]) == (2, 2)
    assert texts(home)[-2:] == ["Keeps bees. {about=bees}", "Nice."]
    run()
    assert memory.facts()[-1].text == "Keeps bees."


def test_an_agents_correction_keeps_the_old_fact_and_cannot_touch_the_past(memory):
    bergen, oslo = id_of(memory, "Bergen"), id_of(memory, "Oslo")
    assert tools.call(memory, "correct", {"id": bergen, "text": "I live in Voss."})[1]
    assert "Voss" in memory.context()
    assert (memory.fact(bergen).status, memory.fact(bergen).text) == ("superseded", "Lives in Bergen.")
    assert "only its owner" in tools.call(memory, "correct", {"id": oslo, "text": "I lived in Rome."})[0]
    assert not tools.call(memory, "correct", {"id": id_of(memory, "Voss"), "text": None})[1]
    memory.correct(id_of(memory, "Voss"))
    assert memory.fact(bergen).status == "current"


def test_an_agents_forgetting_hides_at_once_and_only_the_owner_can_undo_it(memory, home, run):
    before, said = memory.facts(), texts(home)
    answer, _ = tools.call(memory, "forget", {"ids": [id_of(memory, "sertraline")]})
    assert "sertraline" not in str([memory.context(), memory.search("sertraline"), notes(memory.path)])
    run()
    assert [fact.text for fact in memory.facts()] == ["Lives in Bergen."]
    assert texts(home)[: len(said)] == said
    [request] = Admin().status("ada").users[0].forget_requests
    assert (request.facts, request.id in answer) == (1, True)
    assert not tools.call(memory, "correct", {"id": request.id, "text": "Undo."})[1]
    memory.correct(request.id)
    assert memory.facts() == before


def test_the_owner_erases_what_an_agent_asked_to_forget(memory, home):
    tools.call(memory, "forget", {"ids": [id_of(memory, "sertraline")]})
    memory.forget(requested=True)
    assert "sertraline" not in str(texts(home))
    assert [fact.text for fact in memory.facts()] == ["Lives in Bergen."]


def test_one_unknown_id_hides_nothing(memory):
    before = memory.facts()
    assert "no fact 'nope'" in tools.call(memory, "forget", {"ids": [before[0].id, "nope"]})[0]
    assert memory.facts() == before
