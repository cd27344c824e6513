"""Reading users' messages again with another engine or model."""

import json

import pytest
from loopback import claim, completion, error, observed
from repos import files, git, places_holding

from nightfold import Memory
from nightfold.admin.doctor import examine
from nightfold.edit.statements import move_todo


@pytest.fixture
def rebuild(server, cli, monkeypatch):
    monkeypatch.delenv("NIGHTFOLD_ENGINE")
    return lambda *options, **more: cli("rebuild", "--engine", "openai", *options, **more)


@pytest.fixture
def ada(rebuild, say, run):
    """The first engine reads one claim of a message; the second reads them all."""
    say("2026-01-10", "Lives in Oslo. {about=home; topic=city}")
    say("2026-02-01", "Keeps bees. {about=bees} Owns a kayak.")
    say("2026-04-02", "Lives in Bergen. {about=home; topic=city}")
    run()
    return Memory("ada")


def texts(user="ada"):
    return [fact.text for fact in Memory(user).facts()]


def test_a_rebuild_is_one_commit_and_leaves_everything_in_order(ada, rebuild, home, server, run):
    head = git(ada.path, "rev-parse", "HEAD")
    assert "+ Keeps bees." in rebuild("ada", "--model", "other").output
    assert texts() == ["Keeps bees.", "Lives in Bergen."]
    assert "bees" in ada.search("bees")[0].text
    assert git(ada.path, "rev-parse", "HEAD~") == head
    assert "rebuilt with openai/other" in git(ada.path, "log", "-1")
    assert {request["model"] for request in server.requests} == {"other"}
    assert list(examine(home)) == [] and home.pending.due() == {}


def test_a_dry_run_calls_nothing_and_a_preview_changes_nothing_and_is_not_paid_for_again(ada, rebuild, server):
    before = files(ada.path)
    assert json.loads(rebuild("ada", "--dry-run", "--json").stdout)["calls"] >= 3
    assert server.requests == []
    (outcome,) = json.loads(rebuild("ada", "--preview", "--json").stdout)
    assert (outcome["kept"], outcome["gained"], outcome["lost"]) == (1, ["Keeps bees."], [])
    assert files(ada.path) == before and texts() == ["Lives in Bergen."]
    assert json.loads(rebuild("ada", "--dry-run", "--json").stdout)["calls"] == 0
    server.requests.clear()
    rebuild("ada")
    assert server.requests == [] and len(texts()) == 2


def test_another_model_does_not_inherit_a_previews_answers(ada, rebuild, server):
    rebuild("ada", "--preview")
    server.rule = lambda stage, text: observed() if stage == "observe" else None
    rebuild("ada", "--model", "other")
    assert texts() == [] and not any(path.startswith("knowledge/") for path in files(ada.path))


def test_it_resumes_and_readers_see_the_old_memory_meanwhile(ada, rebuild, server, say, run):
    say("2026-01-10", "Rides a tram. {} Often.", user="bob")
    run()
    server.rule = lambda stage, text: completion("no") if "Oslo" in text else None
    assert "ada: the model's answer" in rebuild("--all", code=1).output
    assert (texts(), texts("bob")) == (["Lives in Bergen."], ["Rides a tram."])
    server.rule = lambda *_: None
    server.requests.clear()
    assert "1 of 2 users" in rebuild("--all").output
    assert len(server.texts("observe")) == 1 and len(texts()) == 2
    rebuild("--all")
    assert len(server.texts("observe")) == 5  # once finished, it starts afresh


def test_corrections_and_erasures_are_kept(ada, rebuild, say, run, cli, home, server):
    say("2026-05-01", "I keep a pet snake. {about=snake}")
    say("2026-05-02", "Works at Acme. {about=work}")
    run()
    ids = {fact.about: fact.id for fact in ada.facts()}
    cli("correct", "ada", ids["snake"])
    cli("correct", "ada", ids["work"], "Works at Globex.")
    cli("forget", "ada", "--fact", ids["home city"], "--yes")
    other_words = claim(1, "Has a snake.")
    server.rule = lambda stage, text: observed(other_words) if stage == "observe" and "snake" in text else None
    rebuild("ada")
    assert texts() == ["Keeps bees.", "Works at Globex."]
    assert "Bergen" not in str(server.requests) and not places_holding("Bergen", home.path)
    assert list(examine(home)) == []


def test_what_is_said_and_corrected_while_it_runs_is_kept(ada, rebuild, say, run, server, home):
    say("2026-05-01", "Renew the passport. {kind=task; about=passport}")
    run()
    task, user = ada.facts()[-1], home.user("ada")

    def meanwhile(stage, text):
        if "passport" in text and stage == "observe":
            with user.store() as store:
                move_todo(store, task, "done")
            say("2026-06-01", "Plays chess. {about=chess}")
            return observed(claim(1, "Get a passport.", kind="task"))
        return None

    server.rule = meanwhile
    rebuild("ada")
    run()
    assert [fact.status for fact in ada.facts(history=True) if fact.kind == "task"] == ["done"]
    assert "Plays chess." in texts()


def test_a_sample_is_the_same_users_each_time(rebuild, say, run):
    for user in "abcde":
        say("2026-01-10", "hello", user=user)
    run()
    first, second = ([o["user"] for o in json.loads(rebuild("--sample", 2, "--json").stdout)] for _ in range(2))
    assert first == second and len(first) == 2


def test_caps_and_halts_bind_a_rebuild(ada, rebuild, server, monkeypatch):
    server.rule = lambda *_: error(429, code="insufficient_quota")
    assert "quota is spent" in rebuild("--all", code=1).output
    server.requests.clear()
    monkeypatch.setenv("NIGHTFOLD_DAILY_CAP", "0.0001")
    assert "daily_cap" in rebuild("ada", code=1).output
    assert server.requests == [] and texts() == ["Lives in Bergen."]


def test_changing_the_engine_alone_spends_nothing(ada, server, cli, monkeypatch):
    monkeypatch.setenv("NIGHTFOLD_ENGINE", "openai")
    assert "Nothing is pending" in cli("run").output


@pytest.mark.parametrize("options", [[], ["ada", "--all"], ["ada", "--model", "other"], ["nobody"]])
def test_it_asks_for_one_clear_choice(ada, cli, options):
    assert "Error" in cli("rebuild", *options, code=1).output
