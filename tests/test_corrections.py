"""People outrank the pipeline: `correct`, `remember` and hand edits."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace as amended
from repos import files, git, notes, places_holding
from scripted import Scripted, rebuild

from nightfold import Memory
from nightfold.admin.doctor import examine
from nightfold.api.corrections import correct
from nightfold.notes import layout
from nightfold.notes.checks import parse

HOME, DINING = "knowledge/facts/home.md", "knowledge/preferences/dining.md"


@pytest.fixture
def memory(say, run):
    say("2026-01-10", "Lives in Oslo. {about=home; topic=city}")
    say("2026-02-01", "Loves curry. {kind=preference; about=curry; stance=like; topic=dining}")
    say("2026-02-01", "Loves figs & *dates*. {kind=preference; about=figs; stance=like; topic=dining}")
    say("2026-03-02", "Needs to call the plumber. {kind=task; about=plumber; owner=user; topic=home}")
    say("2026-04-02", "Lives in Bergen. {about=home; topic=city}")
    run()
    return Memory("ada")


def current(memory):
    return [fact.text for fact in memory.facts()]


def fact_with(memory, word):
    return next(fact for fact in memory.facts(history=True) if word in fact.text)


def edit(memory, path, old, new):
    text = (memory.path / path).read_text()
    assert old in text
    (memory.path / path).write_text(text.replace(old, new))


class Reworder(Scripted):
    """Another engine: it quotes differently, so all ids change."""

    name = "reworder"

    def observe(self, episodes, meter):
        for reading in super().observe(episodes, meter):
            yield replace(
                reading, observations=[amended(o, id=o.id[::-1], quote=o.quote[:-1]) for o in reading.observations]
            )


def test_a_correction_is_committed_at_once_and_survives_late_logs_and_rebuilds(memory, cli, say, run):
    cli("correct", "ada", fact_with(memory, "Bergen").id, "I live in Trondheim")
    assert "- Lives in Trondheim. (" in notes(memory.path)[HOME]
    say("2026-05-01", "Lives in Bodø. {about=home; topic=city}")
    run()
    rebuild(memory.user, Reworder())
    assert [text for text in current(memory) if "Lives" in text] == ["Lives in Trondheim."]


def test_never_true_leaves_every_note_and_brings_back_what_it_replaced(memory, say, run):
    correct(memory.user, fact_with(memory, "Bergen").id)
    say("2026-03-20", "Lives in Bergen. {about=home; topic=city}")
    run()
    rebuild(memory.user, Reworder())
    assert "Lives in Oslo." in current(memory)
    assert not [path for path, text in notes(memory.path).items() if "Lives in Bergen" in text]


def test_a_past_fact_is_reworded_and_stays_past(memory):
    fixed = correct(memory.user, fact_with(memory, "Oslo").id, "Lives in Oslo, by the river")
    assert (fixed.text, fixed.status) == ("Lives in Oslo, by the river.", "superseded")
    assert "Lives in Bergen." in current(memory)


def test_a_corrected_taste_and_amount_change_their_fields(memory, say, run):
    say("2026-04-03", "Spent $45 on coffee. {kind=measurement; about=coffee; value=45; unit=USD; happens=2026-04-03}")
    run()
    assert correct(memory.user, fact_with(memory, "curry").id, "I hate curry").stance == "dislike"
    fixed = correct(memory.user, fact_with(memory, "coffee").id, "Spent $4.50 on coffee")
    assert (fixed.value, fixed.unit, str(fixed.happens)) == (4.5, "USD", "2026-04-03")


def test_an_unknown_fact_is_named(memory, cli):
    assert "no fact 'nope'" in cli("correct", "ada", "nope", code=1).output


def test_what_is_remembered_sticks_even_if_the_engine_sees_nothing(memory, cli, say, run):
    cli("remember", "ada", "the spare key is under the blue pot")
    say("2026-05-01", "Hi! Please remember that my locker is B-17. Do you remember that film?")
    run()
    assert current(memory)[-2:] == ["The user's locker is B-17.", "The spare key is under the blue pot."]
    assert "secret" in cli("remember", "ada", "my password is Tr0ub4dor-9", code=1).output


@pytest.mark.parametrize("committed", [False, True])
def test_hand_edits_become_statements(memory, run, say, committed):
    edit(memory, DINING, "- Loves curry.", "- Loves green curry.")
    edit(memory, DINING, "aliases: [food, lunch,", "aliases: [no, food,")
    edit(memory, DINING, "# Dining\n\n", "# Dining\n\n* I never eat olives\n")
    edit(memory, "workstreams/active/home.md", "[ ]", "[x]")
    lines = (memory.path / HOME).read_text().splitlines()
    (memory.path / HOME).write_text("\ufeff" + "\r\n".join(line for line in lines if "Bergen" not in line), newline="")
    if committed:
        git(memory.path, "commit", "-am", "Mine")
    run()
    say("2026-02-05", "Loves curry. {kind=preference; about=curry; stance=like; topic=dining}")
    run()
    rebuild(memory.user, Reworder())
    kept = {"Lives in Oslo.", "Loves figs & *dates*.", "Loves green curry.", "Never eats olives."}
    assert {fact.text for fact in memory.facts() if fact.kind != "event"} == kept
    assert (fact_with(memory, "olives").path, fact_with(memory, "plumber").status) == (DINING, "done")
    assert parse(files(memory.path)[DINING])[0].aliases[-1] == "no"
    assert "lunch" not in files(memory.path)[DINING]


def test_a_secret_typed_into_a_note_reaches_no_commit(memory, run, home):
    edit(memory, HOME, "# Home\n\n", "# Home\n\n- The wifi password is Tr0ub4dor-horse-7\n")
    run()
    assert places_holding("Tr0ub4dor", home.path) == set()


@pytest.mark.parametrize("topic", ["dining", "music"])
def test_an_edit_made_during_a_run_is_taken_in_by_the_next(memory, run, say, engine, monkeypatch, topic):
    reconcile = engine.reconcile

    def meanwhile(working_set, meter):
        monkeypatch.undo()
        edit(memory, DINING, "- Loves curry.", "- Loves green curry.")
        return reconcile(working_set, meter)

    say("2026-05-01", f"Loves red curry paste. {{kind=preference; about=paste; stance=like; topic={topic}}}")
    with monkeypatch.context() as monkeypatch:
        monkeypatch.setattr(engine, "reconcile", meanwhile)
        run()
    run()
    assert {"Loves green curry.", "Loves red curry paste."} <= set(current(memory))


@pytest.mark.parametrize("saved", [("add", "."), ("commit", "-am", "Mine")])
def test_a_secret_that_a_person_gave_to_git_is_taken_out_again(memory, run, home, saved):
    edit(memory, HOME, "# Home\n\n", "# Home\n\n- The wifi password is Tr0ub4dor-horse-7\n")
    edit(memory, DINING, "- Loves curry.", "- Loves green curry.")
    git(memory.path, *saved)
    run()
    assert places_holding("Tr0ub4dor", home.path) == set()
    assert "Loves green curry." in current(memory)
    assert list(examine(home)) == []


def test_a_correction_beats_a_log_whose_clock_is_ahead(memory, say, run):
    say((datetime.now(UTC) + timedelta(hours=9)).isoformat(), "Lives in Graz. {about=home; topic=city}")
    run()
    typo = correct(memory.user, fact_with(memory, "Graz").id, "I live in Lins")
    correct(memory.user, typo.id, "I live in Linz")
    assert [text for text in current(memory) if "Lives" in text] == ["Lives in Linz."]


def test_an_edit_does_not_double_bullets_that_read_alike(memory, say, run):
    for chat in "ab":
        say("2026-04-03", "Spent $5 on tea. {kind=measurement; about=tea; value=5; unit=USD}", conversation=chat)
    run()
    edit(memory, fact_with(memory, "tea").path, "2026\n\n", "2026\n\n- Spent $7 on cake\n")
    run()
    assert [fact.value for fact in memory.facts() if fact.value] == [5, 5, 7]


def test_edits_in_a_row_on_any_page_down_to_the_last_bullet(say, run, home, monkeypatch):
    for name, value in {"ONE_PAGE": 3, "PART": 2, "RECENT_PAST": 0}.items():
        monkeypatch.setattr(layout, name, value)
    for n, thing in enumerate(["harp", "kiln", "loom", "yurt", "raft", "barge"], 1):
        say(f"2026-01-0{n}", f"Ana owns a {thing}. {{about={thing if n < 5 else 'boat'}; subject=Ana}}")
    run()
    memory = Memory("ada")
    for old, new in [("harp", "lute"), ("lute", "oboe"), ("raft", "canoe")]:
        edit(memory, [fact for fact in memory.facts(history=True) if old in fact.text][-1].path, old, new)
        run()
    assert {text.split()[-1] for text in current(memory)} == {"kiln.", "loom.", "yurt.", "barge.", "oboe."}
    assert (fact_with(memory, "canoe").status, fact_with(memory, "oboe").subject) == ("superseded", "Ana")
    for path in {fact.path for fact in memory.facts(history=True)}:
        (memory.path / path).write_text(re.sub(r"(?m)^- .*\n", "", (memory.path / path).read_text()))
    run()
    assert memory.facts(history=True) == []
    assert not [path for path in files(memory.path) if path.startswith("entities")]
    assert list(examine(home)) == []


def test_a_bullet_may_be_wrapped_with_or_without_an_indent(memory, run):
    edit(memory, DINING, "- Loves curry. ", "- Loves\ngreen curry.\n")
    edit(memory, DINING, "- Loves figs ", "\n- Loves figs\n  ")
    run()
    assert [text for text in current(memory) if "Loves" in text] == ["Loves figs & *dates*.", "Loves green curry."]


def test_a_task_written_down_as_done_is_done(memory, run):
    edit(memory, "workstreams/active/home.md", "## Pending\n", "## Pending\n- [x] Paint the fence\n")
    run()
    assert fact_with(memory, "fence").status == "done"


def test_the_operators_git_settings_do_not_reach_a_repo(say, run, home, tmp_path, monkeypatch):
    (config := tmp_path / "config" / "git").mkdir(parents=True)
    (config / "attributes").write_text("* text eol=crlf\n")
    (config / "config").write_text("[commit]\ngpgSign = true\n[core]\nautocrlf = true\n")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(config.parent))
    say("2026-01-10", "Lives in Oslo. {about=home; topic=city}")
    run()
    profile = home.user("ada").repo / "PROFILE.md"
    assert b"\r" not in profile.read_bytes()
    profile.chmod(0o755)  # as a copy through another file system leaves it
    run()


def test_a_corrected_task_or_plan_takes_its_new_day_and_no_control_characters(memory, say, run):
    say("2026-04-03", "Flies to Rome. {kind=event; about=Rome; happens=2090-01-01; expires=2090-01-02}")
    run()
    task = correct(memory.user, fact_with(memory, "plumber").id, "\x1b[2JPlumber \udcfftomorrow")
    assert (task.kind, task.happens) == ("task", datetime.now(UTC).date() + timedelta(1))
    assert task.about.isprintable()
    assert "tomorrow" not in task.text
    plan = correct(memory.user, fact_with(memory, "Rome").id, "Rome, 5 March 2091")
    assert (str(plan.happens), str(plan.expires)) == ("2091-03-05", "2091-03-06")


def test_corrections_and_runs_overlap(memory, say, run, home):
    say("2026-05-01", "Rows. {about=rowing}")
    with ThreadPoolExecutor() as pool:
        wanted = {"curry": "I love laksa", "Bergen": "I live in Trondheim"}
        jobs = [pool.submit(correct, memory.user, fact_with(memory, old).id, new) for old, new in wanted.items()]
        for job in [pool.submit(run), *jobs]:
            job.result()
    assert {"Rows.", "Loves laksa.", "Lives in Trondheim."} < set(current(memory))
    assert (home.pending.due(), list(examine(home))) == ({}, [])
