import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from chat_model import chat_model
from repos import git, notes

from nightfold import Memory, tools
from nightfold.admin.export import export
from nightfold.api import corrections
from nightfold.forget.erase import forget
from nightfold.forget.plan import Selection
from nightfold.forget.whole_user import forget_all

HOME = "knowledge/facts/home.md"


@pytest.fixture
def memory(say, run):
    say("2025-03-01", "Lives in Oslo. {about=city; topic=city}")
    say("2025-03-01", "Renew the passport. {kind=task; about=passport; happens=2025-04-01}")
    say("2025-03-05", "Lives in Bergen. {about=city; topic=city}")
    say("2025-03-05", "Uses my_file*.txt daily. {about=file}")
    run()
    return Memory("ada")


@pytest.fixture
def use(memory):
    def called(name, works=True, **arguments):
        text, worked = tools.call(memory, name, arguments)
        assert worked == works, text
        return json.loads(text) if worked and name not in ("read", "context") else text

    return called


def test_list_walks_folders_and_hides_the_journal(use):
    assert use("list") == ["MEMORY.md", "PROFILE.md", "README.md", "comms/", "knowledge/", "timeline/", "workstreams/"]
    assert HOME in use("list", path="./knowledge/facts/")


def test_read_gives_the_commit_and_not_the_work_tree(memory, use):
    committed = (memory.path / HOME).read_text()
    (memory.path / HOME).write_text("half an edit")
    assert use("read", path=HOME) == committed
    assert use("read", path="timeline/daily/../../" + HOME) == committed


@pytest.mark.parametrize("tool", ["read", "list", "history", "diff"])
@pytest.mark.parametrize(
    "path", ["../id", "/id", ".git/config", ".nightfold/settings.json", "comms/../.nightfold", "a\0b"]
)
def test_no_path_leaves_the_notes(use, tool, path):
    assert "stays among its notes" in use(tool, works=False, path=path)


def test_only_a_commit_of_the_history_can_be_named(use):
    for commit in ("HEAD~1", "--all", "refs/nightfold/staging", "0" * 40):
        assert "no commit" in use("read", works=False, path=HOME, commit=commit)


def test_history_diff_and_old_versions_agree(use):
    moved, first = use("history", path=HOME)
    assert (moved["day"], moved["run"]) == ("2025-03-05", "test-run")
    assert "Replaced: Lives in Oslo." in moved["details"]
    assert "Bergen" not in use("read", path=HOME, commit=first["commit"][:8])
    [patch] = use("diff", path=HOME)
    assert "\n-- Lives in Oslo." in patch["diff"]
    assert "\n+- Lives in Bergen." in patch["diff"]
    everything = use("diff", commit=first["commit"])
    assert all(patch["diff"].startswith("--- /dev/null") and patch["path"].endswith(".md") for patch in everything)
    assert "never been" in use("history", works=False, path="knowledge/facts/nothing.md")


def test_grep_matches_text_as_it_was_said_and_puts_notes_before_digests(use):
    assert use("grep", pattern=r"MY_FILE\*", path="knowledge")[0]["path"] == "knowledge/facts/general.md"
    found = [match["path"] for match in use("grep", pattern="bergen|oslo")]
    assert found.index(HOME) < found.index("comms/chat/2025-03-05.md") < found.index("comms/chat/2025-03-01.md")
    assert use("grep", pattern='"quote"') == []
    assert "not a regular expression" in use("grep", works=False, pattern="(")


def test_why_leads_from_a_message_through_a_correction_to_commits(memory, use):
    bergen = use("search", query="Bergen")[0]["fact"]
    corrected = corrections.correct(memory.user, bergen, "I live in Voss.")
    evidence = use("why", id=bergen)["evidence"]
    assert [item["effect"] for item in evidence] == ["was replaced", "states", "replaces"]
    assert [item["run"] for item in evidence] == ["test-run", "test-run", "correct"]
    assert [item["commit"] for item in evidence] == git(memory.path, "log", "--reverse", "--format=%H").split()
    assert (evidence[1]["message"], evidence[2]["fact"]) == ("m2", corrected.id)


def test_a_todo_is_added_started_and_finished_at_once_and_reaches_git_with_the_run(memory, use, run):
    added = use("add_todo", title="Book the ferry", owner="assistant", due="2099-01-01")
    assert use("search", query="ferry")[0]["fact"] == added["id"]
    assert use("start_todo", id=added["id"], note="Asked for prices")["state"] == "in progress"
    assert [todo["owner"] for todo in use("todos")] == ["assistant", "user"]
    assert use("finish_todo", id=added["id"]) == use("finish_todo", id=added["id"])
    assert [item["effect"] for item in use("why", id=added["id"])["evidence"]] == ["states", "repeats", "completes"]
    before = use("todos", history=True)
    assert not any("ferry" in text for text in notes(memory.path).values())
    run()
    assert use("todos", history=True) == before
    assert "- [x] Book the ferry" in use("read", path=before[-1]["path"])


def test_finishing_a_committed_todo_takes_it_out_of_context_at_once(use):
    use("finish_todo", id=use("todos")[0]["id"])
    assert use("todos") == []
    assert "Open todos" not in use("context")


def test_only_a_todo_can_be_finished(use):
    assert "no open todo" in use("finish_todo", works=False, id=use("facts", kind="fact")[0]["id"])


def test_what_is_remembered_is_found_at_once(use):
    use("remember", text="The spare key is with Ingrid.")
    assert "Ingrid" in use("search", query="spare key")[0]["text"]


def test_a_new_bucket_takes_its_facts_and_is_not_overwritten(use, run):
    assert use("create_bucket", key="norway", description="Bergen, fjords") == {"norway": "Bergen, fjords"}
    assert "already" in use("create_bucket", works=False, key="norway", description="other")
    assert "lower-case" in use("create_bucket", works=False, key="../x", description="other")
    run()
    assert "Bergen" in use("read", path="knowledge/facts/norway.md")


def test_review_finds_conflicts_overdue_todos_and_stale_facts(use, say, run):
    say("2025-03-06", "Lives in Voss. {about=Voss; topic=city} && Was born in May. {about=born; topic=birthday}")
    say("2025-03-06", "Loves jazz. {kind=preference; about=jazz; stance=like}")
    say("2025-03-07", "Hates jazz. {kind=preference; about=the jazz; stance=dislike}")
    run()
    assert [(doubt["kind"], *(fact["text"] for fact in doubt["facts"])) for doubt in use("review")] == [
        ("conflict", "Lives in Bergen.", "Lives in Voss."),
        ("conflict", "Loves jazz.", "Hates jazz."),
        ("overdue", "Renew the passport."),
        ("stale", "Lives in Bergen."),
        ("stale", "Lives in Voss."),
    ]


def test_no_read_shows_what_the_user_asked_to_forget(memory, use, say, run, tmp_path):
    said = "Takes sertraline from Zorba pharmacy, RX-55102. {about=sertraline; topic=health} && Likes tea. {about=tea}"
    say("2025-03-06", said)
    say("2025-03-06", "Shall I reorder the sertraline?", role="assistant")
    say("2025-03-07", "Collect the sertraline. {kind=task; about=errand}")
    run()
    export(memory.reader, tmp_path / "out")
    hidden = next(fact.id for fact in memory.facts() if fact.about == "sertraline")
    say("2025-03-08", "Forget that. {kind=forget; about=sertraline}")
    run()
    export(memory.reader, tmp_path / "out")

    paths, commits = memory.notes(), [change.commit for change in memory.history()]
    shown = [file.read_text() for file in (tmp_path / "out").rglob("*.md")]
    shown += [use("history"), use("grep", pattern=".", limit=1000), use("todos", history=True), use("review"), paths]
    shown += [use("facts", history=True), use("facts", as_of="2025-03-07"), use("why", works=False, id=hidden)]
    shown += [use("why", id=fact.id) for fact in memory.facts(history=True)]
    shown += [use("search", query=query, history=True) for query in ("sertraline", "pharmacy", "tea")]
    shown += [use("context", query="my medicine", conversation=f"2025-03-0{n}") for n in (6, 7, 8)]
    shown += [use("diff", commit=commit) for commit in commits]
    for commit in commits:
        shown += [
            tools.call(memory, "read", {"path": p, "commit": commit}) for p in [*paths, "knowledge/facts/health.md"]
        ]
    everything = str(shown).lower()
    assert "likes tea" in everything
    assert [word for word in ("sertraline", "zorba", "rx-55102") if word in everything] == []


def test_a_reader_follows_forgetting_and_a_lost_index(memory, use):
    assert "Bergen" in use("context")
    forget(memory.user, Selection(phrases=["Bergen"]))
    assert "Bergen" not in str([use("context"), use("history"), use("read", path=HOME)])
    memory.user.index.unlink()
    assert "passport" in use("context")
    assert "Oslo" in use("read", path=HOME)
    forget_all(memory.user)
    assert "erased" in use("context", works=False)


def test_every_read_works_before_the_first_run(say):
    say("2025-03-01", "Hello.")
    given = {"search": {"query": "hello"}, "grep": {"pattern": "."}}
    for name in (name for name, tool in tools.TOOLS.items() if not tool.writes and name not in ("read", "why")):
        assert tools.call(Memory("ada"), name, given.get(name))[1], name


def test_a_models_mistakes_come_back_as_text(memory):
    assert "choose from" in tools.call(memory, "drop", "{}")[0]
    assert "Invalid JSON" in tools.call(memory, "search", "{query")[0]
    assert "user: Extra inputs" in tools.call(memory, "search", {"query": "a", "user": "bob"})[0]


def test_function_schemas_are_valid_and_described():
    for entry in tools.openai_tools():
        jsonschema.Draft202012Validator.check_schema(entry["function"]["parameters"])
        assert entry["function"]["description"]


def test_the_example_agent_injects_context_calls_tools_and_logs_its_turns(memory, monkeypatch):
    with chat_model() as model:
        model.script, requests = [("todos", {}), "Your passport."], model.requests
        monkeypatch.setenv("OPENAI_BASE_URL", model.url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        agent = [sys.executable, Path(__file__).parents[1] / "examples/agent.py", "ada"]
        done = subprocess.run(agent, input="What is left to do?\n", capture_output=True, text=True)
    assert done.stdout == "Your passport.\n", done.stderr
    assert "Bergen" in requests[0]["messages"][0]["content"]
    assert requests[0]["reasoning_effort"] == "none"  # the default model takes no tools otherwise
    assert "Renew the passport" in requests[1]["messages"][-1]["content"]
    with memory.user.store() as store:
        assert [m.text for m in store.messages()[-3:]] == ["What is left to do?", "[tool result]", "Your passport."]


def test_commands_list_todos_and_history(memory, cli):
    assert "2025-04-01 overdue" in cli("todos", "ada").stdout
    assert "+- Lives in Bergen." in cli("history", "ada", HOME, "--diff").stdout
    assert len(json.loads(cli("history", "ada", "--json").stdout)) == 2
