import asyncio
import inspect
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from openai.types.chat import ChatCompletionMessage

import nightfold
from nightfold import Admin, AsyncMemory, InputError, Memory, NightfoldError, UnknownUserError
from nightfold.ingest import chat


@pytest.fixture
def memory():
    with Memory("ada", create=True) as memory:
        yield memory


def stored(memory):
    with memory.user.store() as store:
        return [message.text for message in store.messages()]


def talk(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def test_the_readmes_example_goes_from_an_empty_home_to_a_fact(home):
    readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    example = re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1]
    script = f"{example}\nimport sys; assert 'dagster' not in sys.modules"
    assert not home.path.exists()
    printed = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    before, _, after = printed.partition("</nightfold-memory>")
    assert "peanuts" in before.partition("not yet consolidated")[2]
    (fact,) = (fact for fact in Memory("ada").facts() if "peanuts" in fact.text)
    assert fact.text in after


def test_every_public_name_can_be_imported():
    assert [getattr(nightfold, name).__name__ for name in nightfold.__all__] == nightfold.__all__


def test_a_user_is_made_only_when_that_is_asked_for():
    with pytest.raises(UnknownUserError):
        Memory("ada")
    Memory("ada", create=True).add("Hello.")
    assert stored(Memory("ada", create=True)) == ["Hello."]


def test_a_message_is_on_disk_when_add_returns():
    script = "import os, nightfold; nightfold.Memory('ada', create=True).add('Hello.'); os._exit(0)"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert stored(Memory("ada")) == ["Hello."]
    assert Admin().status().users[0].pending


def test_openais_messages_are_taken_as_they_are(memory):
    call = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    added = memory.add(
        [
            {"role": "developer", "content": f"Be brief.\n{memory.context()}"},
            {"role": "user", "content": [{"type": "text", "text": "Is it raining?"}, picture]},
            ChatCompletionMessage(role="assistant", content=None, tool_calls=[call]),
            {"role": "tool", "tool_call_id": "c1", "content": "rain: 4 mm"},
            {"type": "function_call", "call_id": "c2", "name": "wind", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c2", "output": "wind: 9 m/s"},
            {
                "type": "message",
                "id": "msg_1",
                "role": "assistant",
                "content": [{"type": "output_text", "text": "Yes."}],
            },
        ]
    )
    assert (added.new, added.empty) == (4, 3)
    with memory.user.store() as store:
        assert [(message.role, message.text) for message in store.messages()] == [
            ("user", "Is it raining?"),
            ("tool", "[tool result]"),
            ("tool", "[tool result]"),
            ("assistant", "Yes."),
        ]


TALK = ["Book it?", "Shall I?", "yes", "Sure?", "yes", "Sure?", "yes", "Done."]


@pytest.mark.parametrize("conversation", [None, "c"])
@pytest.mark.parametrize(("step", "window"), [(1, 99), (2, 99), (8, 99), (2, 6)])
def test_a_growing_history_is_stored_once(memory, conversation, step, window):
    for end in range(step, len(TALK) + 1, step):
        system = {"role": "system", "content": f"It is turn {end}."}
        for _ in range(2):  # the second is a retry
            memory.add([system, *talk(*TALK)[max(0, end - window) : end]], conversation)
    assert stored(memory) == TALK


@pytest.mark.parametrize("wrap", [lambda message: message, lambda message: [message]])
def test_messages_that_are_added_one_by_one_are_all_new(memory, wrap):
    for message in [*talk("Book it?", "Shall I?", "yes"), *talk("yes")]:
        memory.add(wrap(message))
    assert stored(memory) == ["Book it?", "Shall I?", "yes", "yes"]


def test_saying_the_same_twice_is_two_messages(memory):
    assert [memory.add("yes").new for _ in range(2)] == [1, 1]


def test_the_same_exchange_is_new_later_or_with_another_number(memory, monkeypatch):
    assert [memory.add(talk(f"I ran {km} km.", "Noted.")).new for km in (5, 7, 7)] == [2, 2, 0]
    monkeypatch.setattr(chat, "RETRY_WITHIN", timedelta())
    assert memory.add(talk("I ran 7 km.", "Noted.")).new == 2


def test_a_reply_that_was_made_again_does_not_double_the_history(memory):
    memory.add(talk("a", "b", "c", "first try"))
    memory.add(talk("a", "b", "c", "second try"))
    memory.add(talk("a", "b", "c", "second try", "d"))
    assert stored(memory) == ["a", "b", "c", "first try", "second try", "d"]


def test_two_unnamed_conversations_may_take_turns(memory):
    for history in (talk("a", "b"), talk("x", "y"), talk("a", "b", "c"), talk("x", "y", "z")):
        memory.add(history)
    assert stored(memory) == ["a", "b", "x", "y", "c", "z"]


def test_threads_that_send_one_history_store_it_once(memory):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(memory.add, [talk(*TALK)] * 8))
    assert stored(memory) == TALK


def test_a_history_with_a_secret_is_known_again(memory):
    history = talk("Log me in.", "What is your password?", "tr0ub4dor&3x", "Done.", "Thanks.")
    assert [memory.add(history[:end]).new for end in (4, 5)] == [4, 1]
    assert "tr0ub4dor" not in " ".join(stored(memory))


@pytest.mark.parametrize("what", [{"text": "axolotl"}, {"conversation": "c"}])
def test_resending_a_history_does_not_bring_back_what_was_forgotten(memory, what):
    history = talk("I keep an axolotl.", "An axolotl!", "Yes.", "Nice.", "Next topic.", "Go on.", "Taxes.")
    memory.add(history[:4], "c")
    memory.forget(**what)
    assert [memory.add(history[:end], "c").new for end in (6, 7)] == [2, 1]
    assert "axolotl" not in " ".join(stored(memory))


def test_nor_does_it_after_a_request_to_delete_everything(memory, run):
    history = talk("Keeps an axolotl. {about=pet}", "Nice.", "Wipe it all. {kind=forget; covers=everything}", "Done.")
    memory.add(history[:2], "c")
    memory.add(history, "c")
    run()
    memory.forget(requested=True)
    memory.add([*history, "Hello again."], "c")
    assert ("axolotl" in " ".join(stored(memory)), stored(memory)[-1]) == (False, "Hello again.")


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (7, "message 2 is a int"),
        ({"role": "narrator", "content": "x"}, "message 2: role"),
        ({"role": "user"}, "needs content"),
        ({"role": "user", "content": "x" * 2_000_001}, "at most"),
        ({"role": "user", "content": "x", "user": "bo"}, "another user"),
    ],
)
def test_one_bad_message_is_named_and_none_is_stored(memory, bad, cause):
    with pytest.raises(InputError, match=cause):
        memory.add(["Hello.", bad])
    assert stored(memory) == []


def test_a_fact_is_remembered_corrected_and_forgotten(memory):
    Memory("bo", create=True).add("I live in Quito.")
    memory.remember("I live in Ghent.")
    assert (memory.consolidate().days, memory.consolidate().run, Memory("bo").facts()) == (1, None, [])
    fixed = memory.correct(memory.facts()[0].id, "I live in Bruges.")
    assert memory.forget(fixed.id, confirm=False).statements == [fixed.text]
    assert memory.facts() == [fixed]
    with pytest.raises(InputError):
        memory.forget()
    memory.forget(fact=fixed.id)
    assert "Bruges" not in f"{memory.facts(history=True)} {stored(memory)}"
    memory.forget_all()
    assert Admin().users() == ["bo"]


def test_consolidate_raises_what_held_it_back_and_loses_nothing(memory, monkeypatch, tmp_path):
    memory.add("I live in Ghent.")
    with monkeypatch.context() as patch:
        patch.setenv("NIGHTFOLD_ENCODER", str(tmp_path))
        with pytest.raises(NightfoldError, match="encoder folder"):
            Memory("ada").consolidate()
    memory.consolidate()
    assert "Ghent" in memory.facts()[0].text


def test_a_todo_is_added_started_and_finished(memory):
    todo = memory.add_todo("Renew the passport", due=date(2020, 1, 1))
    assert (todo.overdue, memory.start_todo(todo.id).state) == (True, "in progress")
    assert (memory.finish_todo(todo.id).state, memory.todos()) == ("done", [])


def test_async_memory_has_every_method_with_its_signature():
    for name, method in vars(Memory).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            assert inspect.iscoroutinefunction(getattr(AsyncMemory, name))
            assert inspect.signature(getattr(AsyncMemory, name)) == inspect.signature(method)


def test_async_calls_may_overlap():
    async def converse():
        async with AsyncMemory("ada", create=True) as memory:
            await asyncio.gather(memory.add("I live in Ghent."), memory.add_todo("Buy a hive"), memory.context())
            await memory.consolidate()
            return await memory.context()

    block = asyncio.run(converse())
    assert ("Lives in Ghent" in block, "Buy a hive" in block) == (True, True)


def test_an_operator_imports_consolidates_and_checks_a_home(tmp_path):
    time = (datetime.now(UTC) - timedelta(1)).isoformat()
    (log := tmp_path / "log.jsonl").write_text(f'{{"time": "{time}", "role": "user", "text": "I live in Ghent."}}\n')
    admin = Admin()
    assert [report.new for user in ("ada", "bo") for report in admin.import_logs(log, user=user)] == [1, 1]
    assert (admin.forecast().days, admin.consolidate().days) == (2, 2)
    assert ([user.facts for user in admin.status().users], admin.doctor()) == ([1, 1], [])
    assert admin.metrics.sql("SELECT count(*) FROM commits")[1] == [(2,)]
