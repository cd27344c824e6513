"""The integrations, in the real frameworks. `make test` installs them."""

import asyncio
import re
from pathlib import Path

import pytest
from chat_model import chat_model, system_prompt
from importing import stored

import nightfold
from nightfold import AsyncMemory, InputError, Memory

agents = pytest.importorskip("agents")
langchain = pytest.importorskip("langchain.agents")
pydantic_ai = pytest.importorskip("pydantic_ai")

MODEL = "openai:gpt-6-luna"
DOCUMENTED = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/agents.md").read_text(), re.DOTALL)
EXAMPLES = dict(zip(["openai-agents", "langgraph", "langgraph-by-hand", "pydantic-ai"], DOCUMENTED, strict=True))


@pytest.fixture
def model(monkeypatch):
    agents.set_tracing_disabled(True)
    with chat_model() as server:
        for name, value in {
            "OPENAI_BASE_URL": server.url,
            "OPENAI_API_KEY": "none",
            "LANGSMITH_TRACING": "false",
        }.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def memory(say, run):
    say("2025-03-01", "Lives in Bergen. {about=city; topic=city}")
    run()
    return Memory("ada")


def logged(home, user="ada"):
    return [(m.role, m.text) for m in stored(home, user) if m.conversation == "c1"]


def talk_to_openai_agents(memory, **options):
    hooks, session = nightfold.MemoryHooks(memory, "c1", **options), agents.SQLiteSession("c1")
    agent, config = (
        agents.Agent("Assistant", tools=hooks.tools),
        agents.RunConfig(call_model_input_filter=hooks.add_context),
    )

    async def ask(text):
        return (await agents.Runner.run(agent, text, hooks=hooks, run_config=config, session=session)).final_output

    return ask


def talk_to_langgraph(memory, others=(), **options):
    from langgraph.checkpoint.memory import InMemorySaver

    middleware = [nightfold.MemoryMiddleware(memory, **options), *others]
    agent = langchain.create_agent(MODEL, middleware=middleware, checkpointer=InMemorySaver())

    async def ask(text):
        state = await agent.ainvoke({"messages": text}, {"configurable": {"thread_id": "c1"}})
        assert "nightfold-memory" not in str(state)
        return state["messages"][-1].text

    return ask


def talk_to_pydantic_ai(memory, **options):
    agent, history = pydantic_ai.Agent(MODEL, capabilities=[nightfold.MemoryCapability(memory, **options)]), []

    async def ask(text):
        result = await agent.run(text, message_history=history, conversation_id=None if history else "c1")
        history.extend(result.new_messages())
        return result.output

    return ask


in_each_framework = pytest.mark.parametrize("talk_to", [talk_to_openai_agents, talk_to_langgraph, talk_to_pydantic_ai])


def converse(ask, *texts):
    async def in_turn():
        return [await ask(text) for text in texts]

    return asyncio.run(in_turn())


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_documented_example_gets_context_and_logs_its_turn_without_it(name, memory, model, home, capsys):
    searches = '"search"' in EXAMPLES[name]
    model.script = [("search", {"query": "Bergen"}), "Try Dr. Lie."] if searches else ["Try Dr. Lie."]
    exec(EXAMPLES[name], {})
    assert capsys.readouterr().out.endswith("Try Dr. Lie.\n")
    for prompt in map(system_prompt, model.requests):
        assert re.fullmatch(r"Be brief.\s+<nightfold-memory>[^<]*Lives in Bergen[^<]*</nightfold-memory>", prompt)
    assert (memory.facts()[0].path in str(model.requests[-1])) == searches
    assert logged(home) == [("user", "Find me a dentist nearby."), ("assistant", "Try Dr. Lie.")]


@in_each_framework
def test_each_turn_of_a_conversation_is_logged_once(talk_to, memory, model, home):
    model.script = ["Book it?", "And pay?", "Done."]
    converse(talk_to(AsyncMemory("ada")), "Find a dentist.", "yes", "yes")
    assert [text for _, text in logged(home)] == ["Find a dentist.", "Book it?", "yes", "And pay?", "yes", "Done."]
    assert "Book it?" in str(model.requests[-1])


@in_each_framework
def test_a_turn_goes_on_when_memory_is_damaged(talk_to, memory, model, caplog):
    (memory.user.path / "store.sqlite").write_bytes(b"no database" * 1000)
    model.script = [("search", {"query": "dentist"}), "Where do you live?"]
    assert converse(talk_to(memory, tools=["search"]), "Find a dentist.") == ["Where do you live?"]
    assert "Error: file is not a database" in str(model.requests[-1])
    assert "could not give context: file is not a database" in caplog.text
    assert "could not log a turn" in caplog.text


@in_each_framework
def test_context_turns_and_tools_keep_to_the_project(talk_to, memory, model, home):
    for project in ("shop", "blog"):
        memory.add_todo(f"Deploy the {project}", project=project)
    model.script = [("todos", {"project": "blog"}), "The shop."]
    converse(talk_to(memory, project="shop", tools=["todos"]), "What is left?")
    assert str(model.requests[-1]).count("Deploy the shop") > str(model.requests[0]).count("Deploy the shop") > 0
    assert "Deploy the blog" not in str(model.requests)
    assert {m.project for m in stored(home) if m.conversation == "c1"} == {"shop"}


@in_each_framework
def test_an_unknown_tool_is_refused_before_any_turn(talk_to, memory, model):
    with pytest.raises(InputError, match="no such tool as 'serach'"):
        talk_to(memory, tools=["serach"])


def test_a_handoff_keeps_the_context_and_a_sub_agents_input_is_not_the_users(memory, model, home):
    hooks = nightfold.MemoryHooks(memory, "c1")
    booker = agents.Agent("booker", tools=[agents.Agent("finder").as_tool("find", "Finds.")])
    config = agents.RunConfig(call_model_input_filter=hooks.add_context, nest_handoff_history=True)
    model.script = [("transfer_to_booker", {}), ("find", {"input": "I need a dentist."}), "Dr. Lie.", "Booked."]
    asked = [{"role": "user", "content": [{"type": "input_text", "text": "My tooth hurts."}]}]
    asyncio.run(agents.Runner.run(agents.Agent("desk", handoffs=[booker]), asked, hooks=hooks, run_config=config))
    assert "Bergen" in system_prompt(model.requests[-1])
    assert logged(home) == [("user", "My tooth hurts."), ("assistant", "Booked.")]


def test_a_tools_result_that_ends_a_run_is_not_the_assistants_word(memory, model, home):
    hooks = nightfold.MemoryHooks(memory, "c1", tools=["search"])
    agent = agents.Agent("desk", tools=hooks.tools, tool_use_behavior="stop_on_first_tool")
    model.script = [("search", {"query": "Bergen"})]
    assert "Bergen" in asyncio.run(agents.Runner.run(agent, "Where am I?", hooks=hooks)).final_output
    assert logged(home) == [("user", "Where am I?")]


def test_streamed_turns_are_logged(memory, model, home):
    async def stream():
        hooks = nightfold.MemoryHooks(memory, "c1")
        async for _ in agents.Runner.run_streamed(agents.Agent("desk"), "One?", hooks=hooks).stream_events():
            pass
        agent = pydantic_ai.Agent(MODEL, capabilities=[nightfold.MemoryCapability(memory)])
        async with agent.run_stream("Two?", conversation_id="c1") as result:
            await result.get_output()

    model.script = ["One.", "Two."]
    asyncio.run(stream())
    assert [text for _, text in logged(home)] == ["One?", "One.", "Two?", "Two."]


def test_langchains_summary_of_a_history_is_not_the_users(memory, model, home):
    from langchain.agents.middleware import SummarizationMiddleware

    summaries = SummarizationMiddleware(MODEL, trigger=("messages", 3), keep=("messages", 1))
    model.script = ["One.", "I am a summary.", "Two."]
    converse(talk_to_langgraph(memory, [summaries]), "One?", "Two?")
    assert "I am a summary." in str(model.requests[-1])
    assert [text for _, text in logged(home)] == ["One?", "One.", "Two?", "Two."]


def test_pydantic_ai_logs_a_request_that_ends_the_history_and_no_tools_content(memory, model, home):
    def browse():
        return pydantic_ai.ToolReturn("Read.", content="I live in Lima.")

    agent = pydantic_ai.Agent(MODEL, tools=[browse], capabilities=[nightfold.MemoryCapability(memory)])
    model.script = [("browse", {}), "A blog."]
    history = [pydantic_ai.ModelRequest.user_text_prompt("Is this page about Bergen?")]
    asyncio.run(agent.run(message_history=history, conversation_id="c1"))
    assert "## Bearing on this request" in system_prompt(model.requests[0])
    assert "Lima" in str(model.requests[-1])
    assert logged(home) == [("user", "Is this page about Bergen?"), ("assistant", "A blog.")]


def test_one_agent_serves_many_users_and_an_unknown_one_still_gets_a_reply(memory, model, home):
    Memory("bob", create=True).remember("I live in Quito.")
    graph = langchain.create_agent(
        MODEL, middleware=[nightfold.MemoryMiddleware(lambda run: Memory(run.context["user"]))]
    )
    agent = pydantic_ai.Agent(MODEL, capabilities=[nightfold.MemoryCapability(lambda ctx: Memory(ctx.deps))])

    async def ask(user):
        await graph.ainvoke({"messages": f"One, {user}"}, {"configurable": {"thread_id": "c1"}}, context={"user": user})
        await agent.run(f"Two, {user}", deps=user, conversation_id="c1")

    model.script = ["Hello."] * 6
    converse(ask, "ada", "bob", "nobody")
    cities = [set(re.findall("Bergen|Quito", system_prompt(request))) for request in model.requests]
    assert cities == [{"Bergen"}, {"Bergen"}, {"Quito"}, {"Quito"}, set(), set()]
    assert [text for role, text in logged(home, "bob") if role == "user"] == ["One, bob", "Two, bob"]
