"""People outrank the pipeline: `correct`, `remember` and hand edits."""

from dataclasses import replace

import pytest
from msgspec.structs import replace as amended
from repos import files, git, notes, places_holding
from scripted import Scripted, rebuild

from nightfold import Memory
from nightfold.corrections import correct
from nightfold.notes.checks import parse
from nightfold.status import status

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


@pytest.mark.parametrize(
    ("path", "old", "new", "cause"),
    [
        ("PROFILE.md", "Bergen", "Paris", "generated"),
        (DINING, "# Dining", "# Dining\nA paragraph.", "other than bullets"),
        (DINING, "aliases: [", "aliases: [[", "YAML"),
        (".nightfold/journal/2026/2026-04-02.jsonl", "Bergen", "Paris", "generated"),
    ],
)
def test_any_other_edit_is_named_and_never_overwritten(memory, run, say, home, path, old, new, cause):
    edit(memory, path, old, new)
    mine = (memory.path / path).read_text()
    say("2026-05-01", "Loves plums. {kind=preference; about=plums; stance=like; topic=dining}")
    run(fails=True)
    reported = status(home).users[0].cause
    assert path in reported
    assert cause in reported
    assert (memory.path / path).read_text() == mine
    git(memory.path, "checkout", "--", path)
    run()
    assert "Loves plums." in current(memory)
    assert not status(home).problems


def test_a_file_of_somebody_elses_is_named_and_left_alone(memory, run, say, home):
    (memory.path / "knowledge/preferences/music.md").write_text("mine")
    run()
    assert status(home).users[0].foreign_files == ["knowledge/preferences/music.md"]
    say("2026-05-01", "Loves jazz. {kind=preference; about=jazz; stance=like; topic=music}")
    run(fails=True)
    assert (memory.path / "knowledge/preferences/music.md").read_text() == "mine"


def test_an_edit_made_during_a_run_is_taken_in_by_the_next(memory, run, say, engine, monkeypatch):
    judge = engine.judge

    def meanwhile(pairs, meter):
        monkeypatch.undo()
        edit(memory, DINING, "- Loves curry.", "- Loves green curry.")
        return judge(pairs, meter)

    say("2026-05-01", "Loves red curry paste. {kind=preference; about=paste; stance=like; topic=dining}")
    with monkeypatch.context() as monkeypatch:
        monkeypatch.setattr(engine, "judge", meanwhile)
        run()
    run()
    assert {"Loves green curry.", "Loves red curry paste."} <= set(current(memory))
