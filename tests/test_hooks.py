"""Claude Code's hooks, run as it runs them: the command from its settings, in a shell, with the event on its input."""

import json
import os
import subprocess
from datetime import UTC, datetime

import pytest
from importing import stored, write
from repos import git
from servers import eventually

from nightfold import Admin, Memory
from nightfold.interfaces.agents import claude_code

THEIRS = {"type": "command", "command": "echo nightfold hooks session-start"}


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    return tmp_path / "claude" / "settings.json"


@pytest.fixture
def fire(settings, cli):
    cli("hooks", "install", "ada")

    def run_hook(event, folder, code=0, **fields):
        [[hook]] = [group["hooks"] for group in json.loads(settings.read_text())["hooks"][event]]
        given = json.dumps({"session_id": "s", "hook_event_name": event, "cwd": str(folder)} | fields)
        own = {name: value for name, value in os.environ.items() if name != "NIGHTFOLD_HOME"}
        done = subprocess.run(
            hook["command"], shell=True, input=given, cwd=folder, env=own, capture_output=True, text=True
        )
        assert done.returncode == code, done.stderr
        return json.loads(done.stdout) if done.stdout else done.stderr

    return run_hook


def repo(path):
    (path / "src").mkdir(parents=True)
    git(path, "init")
    return path


def transcript(path, folder, text):
    said = {"type": "user", "uuid": path.stem, "sessionId": path.stem, "timestamp": datetime.now(UTC).isoformat()}
    return write(path, said | {"cwd": str(folder), "message": {"role": "user", "content": text}})


def context_of(output):
    assert output["hookSpecificOutput"]["hookEventName"] == "SessionStart"
    return output["hookSpecificOutput"]["additionalContext"]


def test_a_session_is_learned_when_it_ends_and_only_its_own_repo_is_told(fire, tmp_path, home):
    own, namesake = repo(tmp_path / "work" / "api"), repo(tmp_path / "hobby" / "api")
    (own / "click.py").write_text("raise SystemExit('a module of the repo was imported')")
    log = transcript(tmp_path / "s1.jsonl", own, "Remember that we never push to trunk.")
    assert fire("SessionEnd", own, transcript_path=str(log), reason="prompt_input_exit") == ""
    eventually(lambda: Memory("ada").facts())
    with home.user("ada").lock():
        assert "trunk" in context_of(fire("SessionStart", own / "src", source="startup"))
        assert "## Conversation" not in context_of(fire("SessionStart", namesake, source="startup"))


def test_repos_with_one_folder_name_keep_their_rules_and_recaps_apart(tmp_path, cli, run):
    folders = {name: repo(tmp_path / name / "api") for name in ("work", "hobby")}
    for name, folder in folders.items():
        rule = f"Always sign {name} commits. {{kind=procedure; about=signing}}"
        cli("import", transcript(tmp_path / f"in-{name}.jsonl", folder / "src", rule), "--user", "ada")
    run()
    memory = Memory("ada")
    assert [fact.project for fact in memory.facts()] == ["api", "hobby/api"]
    for name, other in (("work", "hobby"), ("hobby", "work")):
        block = claude_code.session_context(memory, str(folders[name]))
        assert f"## Project rules\n- Always sign {name} commits." in block
        assert f"## Conversation in-{name}" in block
        assert other not in block
    assert "commits" not in claude_code.session_context(memory, str(repo(tmp_path / "new" / "api")))


def test_a_repo_has_what_was_remembered_under_its_name_or_its_path(tmp_path):
    memory, folder = Memory("ada", create=True), repo(tmp_path / "shop")
    memory.remember("Use pnpm.", project="shop")
    assert memory.add_todo("Tag the release", project=str(folder)).project == "shop"
    assert memory.add_todo("Buy a domain", project="C:\\code\\shop").project == "code/shop"
    block = claude_code.session_context(memory, str(folder / "src"))
    assert ("pnpm" in block, "Tag the release" in block, "domain" in block) == (True, True, False)


def test_outside_a_repo_the_project_is_the_folder_where_the_session_started(tmp_path, monkeypatch):
    memory = Memory("ada", create=True)
    memory.remember("Cite in APA style.", project=str(tmp_path / "thesis"))
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(tmp_path / "thesis"))
    assert "APA" in claude_code.session_context(memory, str(tmp_path / "thesis" / "figures"))


def test_context_fits_what_claude_code_shows_whole(tmp_path):
    memory = Memory("ada", create=True)
    for n in range(30):
        memory.remember(f"Note {n}: " + "something about another subject " * 20)
    assert len(memory.context()) > claude_code.MOST_CHARACTERS
    block = claude_code.session_context(memory, str(tmp_path))
    assert 7000 < len(block) <= claude_code.MOST_CHARACTERS
    assert block.endswith("</nightfold-memory>")


def test_the_next_session_is_told_once_of_a_transcript_that_failed(cli, tmp_path):
    Memory("ada", create=True)
    cli("hooks", "learn", "ada", write(tmp_path / "s.jsonl", {"type": "user", "message": {"content": "No time."}}))
    first, second = (cli("hooks", "session-start", "ada", input='{"cwd": "/"}').stdout for _ in range(2))
    assert "s.jsonl" in json.loads(first)["systemMessage"]
    assert "systemMessage" not in json.loads(second)


def test_hooks_bring_back_no_erased_user_and_stop_no_session(fire, cli, tmp_path):
    log = transcript(tmp_path / "s.jsonl", tmp_path, "I live in Oslo.")
    Memory("ada").forget_all()
    for event in ("SessionStart", "SessionEnd"):  # only exit code 2 blocks
        assert "no user 'ada'" in fire(event, tmp_path, code=1, transcript_path=str(log))
    cli("hooks", "learn", "ada", log, code=1)
    assert Admin().users() == []


def test_a_session_without_a_transcript_ends_quietly_and_other_input_is_refused(cli, tmp_path, home):
    Memory("ada", create=True)
    given = json.dumps({"cwd": "/", "transcript_path": str(tmp_path / "none.jsonl")})
    assert cli("hooks", "session-end", "ada", input=given).output == ""
    assert "not what Claude Code gives" in cli("hooks", "session-start", "ada", input="[", code=1).stderr
    assert stored(home) == []


@pytest.mark.parametrize(
    "hooks", [{}, {"hooks": {"SessionStart": [{"matcher": "clear", "hooks": [THEIRS]}], "Stop": []}}]
)
def test_installing_twice_and_removing_leaves_the_settings_as_they_were(settings, cli, tmp_path, hooks):
    before = json.dumps({"model": "opus", **hooks, "env": {"NAME": "Åse"}}, indent=2, ensure_ascii=False) + "\n"
    (linked := tmp_path / "dotfile.json").write_text(before)
    linked.chmod(0o600)
    settings.parent.mkdir()
    settings.symlink_to(linked)
    cli("hooks", "install", "ada")
    cli("hooks", "install", "bob")
    assert (linked.read_text().count("-- bob"), linked.read_text().count("-- ada")) == (2, 0)
    cli("hooks", "remove")
    assert (linked.read_text(), linked.stat().st_mode & 0o777, settings.is_symlink()) == (before, 0o600, True)
    assert "has no hooks" in cli("hooks", "remove").stdout


def test_a_users_id_stays_text_in_the_command(fire, cli, tmp_path):
    cli("hooks", "install", "--", user := "-o'brien $HOME; x")
    Memory(user).remember("I keep bees.")
    assert "bees" in context_of(fire("SessionStart", tmp_path))


@pytest.mark.parametrize("text", ['{"model": "opus",}', "[]", '{"hooks": {"SessionEnd": [{"hooks": "x"}]}}'])
def test_settings_that_cannot_be_read_are_left_alone(cli, tmp_path, text):
    (file := tmp_path / "local.json").write_text(text)
    assert "left as it is" in cli("hooks", "install", "ada", "--settings", file, code=1).stderr
    assert file.read_text() == text
