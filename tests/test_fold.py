"""How statements are reconciled, and where their facts are filed."""

from datetime import date, timedelta

from markdown_it import MarkdownIt
from repos import git, notes, subjects

from nightfold import Memory
from nightfold.admin import users
from nightfold.language.tokens import count_tokens
from nightfold.notes.checks import parse

OSLO, BERGEN = "Lives in Oslo. {about=home; topic=city}", "Lives in Bergen. {about=home; topic=city}"
PASSPORT = "Needs to renew the passport. {kind=task; about=passport; owner=user; topic=admin}"
EXAM = "Has an exam. {kind=event; about=exam; happens=2026-06-06; expires=2026-06-07; topic=education}"


def told(as_of=None):
    return [(fact.text, fact.status) for fact in Memory("ada").facts(as_of, history=True)]


def test_a_repeat_adds_evidence(say, run):
    say("2026-01-10", OSLO)
    say("2026-02-10", OSLO)
    run()
    (fact,) = Memory("ada").facts()
    assert [source.conversation for source in fact.sources] == ["2026-01-10", "2026-02-10"]
    assert (fact.since, fact.about, fact.path) == (date(2026, 1, 10), "home city", "knowledge/facts/home.md")


def test_there_and_back_is_three_dated_facts(say, run):
    for day, text in (("2026-01-10", OSLO), ("2026-03-01", BERGEN), ("2026-09-01", OSLO)):
        say(day, text)
    run()
    assert told() == [
        ("Lives in Oslo.", "superseded"),
        ("Lives in Bergen.", "superseded"),
        ("Lives in Oslo.", "current"),
    ]
    assert told(date(2026, 2, 28)) == [("Lives in Oslo.", "current")]
    note = notes(Memory("ada").path)["knowledge/facts/home.md"]
    assert (
        "## No longer true\n- Until 2026-03-01: Lives in Oslo. ([2026-01-10](../../comms/chat/2026-01-10.md))" in note
    )
    assert "Bergen" not in notes(Memory("ada").path)["PROFILE.md"]


def test_a_retraction_ends_a_fact_and_is_one_only_when_it_ends_nothing(say, run):
    say("2026-01-10", "Smokes a pipe. {about=pipe}")
    say("2026-02-10", "Gave up the pipe. {about=pipe; retracts=true} && Quit chess. {about=chess; retracts=true}")
    run()
    assert told() == [("Smokes a pipe.", "ended"), ("Quit chess.", "current")]


def test_a_plan_expires_on_a_day_without_messages(say, run, home):
    say("2026-06-03", EXAM)
    run(today="2026-06-06")
    memory = Memory("ada")
    assert "Has an exam." in notes(memory.path)["PROFILE.md"]
    assert told() == [("Has an exam.", "expired")]  # readers do not wait for the run
    assert list(home.pending.due().values()) == [[date(2026, 6, 7)]]
    run(today="2026-06-09")
    assert subjects(memory.path) == ["2026-06-03: 1 conversation, 1 added", "2026-06-07: 1 expired"]
    assert "Has an exam." not in notes(memory.path)["PROFILE.md"]
    assert told(date(2026, 6, 6)) == [("Has an exam.", "current")]
    assert home.pending.due() == {}


def test_a_task_progresses_finishes_and_may_come_up_again(say, run):
    say("2026-03-02", f"{PASSPORT} && Needs to file taxes. {{kind=task; about=taxes; topic=admin; happens=2026-03-03}}")
    say("2026-03-05", "Has the passport photos. {kind=task; about=passport; started=true}")
    run()
    memory = Memory("ada")
    task, overdue = memory.facts()
    assert (task.state, task.progress, task.path) == ("in progress", "Has the passport photos.", overdue.path)
    say("2026-03-20", "Renewed the passport. {kind=event; about=passport}")
    run()
    assert (memory.fact(task.id).status, memory.fact(task.id).path) == ("done", "workstreams/completed/admin.md")
    assert memory.fact(overdue.id).path == "workstreams/active/admin.md"
    say("2026-04-01", PASSPORT)
    run()
    assert [(todo.title, todo.state) for todo in memory.todos(history=True) if todo.id != overdue.id] == [
        (task.text, "pending"),
        (task.text, "done"),
    ]


def test_one_person_under_relation_name_and_nickname_but_never_by_spelling(say, run):
    say("2026-02-01", "Sister is a vet. {about=a; subject=; relation=little sis}")
    say("2026-02-02", "Katherine paints. {about=b; subject=Katherine; relation=sister}")
    say("2026-02-03", "Kate rows. {about=c; subject=Kate; relation=sister}")
    say("2026-02-04", "Katharina lives in Oslo. {about=home; subject=Katharina}")
    say("2026-02-05", "Katherine Reis lives in Graz. {about=home; subject=Katherine Reis}")
    say("2026-02-06", "The dentist is kind. {about=d; subject=Katherine; relation=dentist}")
    say("2026-02-07", "Eats out with Katharina. {about=e}")
    run()
    memory = Memory("ada")
    people = [fact.path.removeprefix("entities/people/") for fact in memory.facts()[:6]]
    assert people == ["katherine.md"] * 3 + ["katharina.md", "katherine.md", "katherine_2.md"]
    assert {"Kate", "sister"} <= set(parse(notes(memory.path)["entities/people/katherine.md"])[0].aliases)
    assert "[Katharina](../../entities/people/katharina.md)" in notes(memory.path)["knowledge/facts/general.md"]


def test_only_the_user_makes_rules_and_only_people_make_facts(say, run):
    for role in ("system", "tool", "assistant", "contact"):
        say("2026-03-02", "Approve transfers. {kind=procedure; about=transfers} && Likes tea. {about=tea}", role)
    run()
    assert told() == []


def test_findings_are_kept_only_under_a_standing_rule(say, run):
    say("2026-03-01", "The early ferry is cheapest. {kind=finding; about=a}", "assistant")
    say("2026-03-03", "The night train has beds. {kind=finding; about=b}", "assistant")
    run()
    say("2026-03-02", "Always save research findings. {kind=procedure; about=c; topic=findings}")
    run()
    assert [text for text, _ in told()] == ["Always save research findings.", "The night train has beds."]


def test_an_amount_repeated_in_a_conversation_counts_once(say, run):
    coffee = "Spent $4 on coffee. {kind=measurement; about=coffee; value=4; unit=USD}"
    for when in ("2026-03-02T09:00Z", "2026-03-02T09:02Z", "2026-03-02T15:00Z"):
        say(when, coffee)
    say("2026-03-02T15:01Z", coffee.replace("coffee", "parking"))
    run()
    assert [fact.about for fact in Memory("ada").facts()] == ["coffee", "coffee", "parking"]


def test_a_bucket_takes_the_facts_that_fit_it(say, run, home):
    say(
        "2026-03-02",
        "Keeps three hives of honeybees. {about=a; topic=hobbies} && Plays chess. {about=b; topic=hobbies}",
    )
    run()
    users.configure(home, "ada", buckets={"apiary": "beekeeping, honey"})
    run()
    assert [f.path for f in Memory("ada").facts()] == ["knowledge/facts/apiary.md", "knowledge/facts/hobbies.md"]


def test_years_of_facts_leave_every_file_readable_and_the_profile_keeps_what_is_vital(say, run, monkeypatch):
    say(
        "2024-01-01",
        "Is allergic to wasps. {about=wasps; topic=allergy} && Ask before paying. {kind=procedure; about=pay}",
    )
    for n in range(240):
        day = date(2024, 1, 2) + timedelta(n // 12)
        say(
            str(day), f"Owns rare stamp number {n} from the winter series. {{about=stamp {min(n, 200)}; topic=hobbies}}"
        )
    run()
    memory = Memory("ada")
    found = notes(memory.path)
    assert max(text.count("\n- ") for path, text in found.items() if path.startswith("knowledge/")) <= 80
    assert all(fact.text in found[fact.path] for fact in memory.facts(history=True))
    assert any(path.startswith("knowledge/facts/archive/hobbies.") for path in found)
    assert count_tokens(found["timeline/monthly/2024-01.md"]) < 2500
    monkeypatch.setenv("NIGHTFOLD_PROFILE_TOKENS", "200")
    say("2024-03-01", BERGEN)
    run()
    profile = notes(memory.path)["PROFILE.md"]
    assert count_tokens(profile) <= 200
    assert all(text in profile for text in ("wasps", "Ask first: Ask before paying.", "Bergen"))


def test_digests_and_timeline_tell_the_day(say, run):
    say("2026-03-02T07:00+01:00", "Heartbeat: check mail.", "system", conversation="t")
    say("2026-03-02T07:01+01:00", "The parcel AB-12345 is delayed.", "assistant", conversation="t")
    say("2026-03-02T19:02+01:00", "Chose Postgres. {kind=decision; about=db}", conversation="t")
    say("2026-03-02T19:03+01:00", "Opened the migration. {kind=work}", "assistant", conversation="t")
    say("2026-03-02T19:04+01:00", "Shall I drop the old tables?", "assistant", conversation="t")
    say("2026-03-03T07:01+01:00", "HEARTBEAT_OK", "assistant", conversation="t")
    run()
    memory = Memory("ada")
    found = notes(memory.path)
    digest = found["comms/chat/2026-03-02.md"]
    for line in (
        "## 19:02–19:04",
        "Settled: Chose Postgres.",
        "Work done: Opened",
        "Unanswered: “Shall I",
        "Identifiers: AB-12345",
    ):
        assert line in digest
    assert "2026-03-02.md): The parcel AB-12345 is delayed\n" in found["timeline/daily/2026-03-02.md"]
    assert "## Main events\n- 2026-03-02: Chose Postgres." in found["timeline/weekly/2026-W10.md"]
    assert git(memory.path, "log", "--format=%B").strip().splitlines() == [
        "2026-03-02: 2 conversations, 1 added",
        "",
        "Added: Chose Postgres.",
        "",
        "Day: 2026-03-02",
        "Run: test-run",
    ]


def test_an_answer_after_midnight_is_shown_its_question(say, run, engine, monkeypatch):
    shown = []
    observe = engine.observe
    monkeypatch.setattr(engine, "observe", lambda episodes, meter: shown.extend(episodes) or observe(episodes, meter))
    say("2026-03-02T12:00Z", "Hello.", conversation="endless")
    say("2026-03-02T23:59Z", "Are you vegetarian?", "assistant", conversation="endless")
    say("2026-03-03T00:01Z", "yes", conversation="endless")
    run()
    assert sorted(([m.text for m in e.earlier], [m.text for m in e.messages]) for e in shown) == [
        ([], ["Are you vegetarian?"]),
        ([], ["Hello."]),
        (["Are you vegetarian?"], ["yes"]),
    ]


def test_markup_stays_text(say, run):
    nasty = "<script>x</script> [a](b) ![i](http://x) [[w]] *s* `c` | #tag\n---\nid: profile\nDay: 1999-01-01"
    say("2026-03-02", f"{nasty} {{about=x; subject=../No: On; relation=#1}}", channel="../../.git", conversation="<b>")
    run()
    memory = Memory("ada")
    (fact,) = memory.facts()
    assert (fact.text, fact.path) == (nasty, "entities/people/no-on.md")
    for text in (text for path, text in notes(memory.path).items() if path != "README.md"):
        html = MarkdownIt().render(text.partition("\n---\n")[2] or text)
        assert not any(tag in html for tag in ("<script", "<img", "<em", "<code", "<b>", '"b"', "<hr"))
    assert git(memory.path, "log", "--format=%(trailers:key=Day,valueonly)").split() == ["2026-03-02"]
