"""What code makes of an engine's operations, and the notes that follow."""

import random
from datetime import date, timedelta

import pytest
from repos import notes, places_holding

from nightfold import Memory
from nightfold.admin.doctor import examine
from nightfold.reconcile.working_set import BASE_SIZE

ALLERGY = "Is allergic to peanuts. {about=peanuts; topic=allergy}"


def standing(memory=None):
    return {fact.text: fact.status for fact in (memory or Memory("ada")).facts(date(2026, 3, 31), history=True)}


def test_a_new_job_ends_the_old_boss_and_puts_the_commute_in_doubt(say, run):
    say("2026-03-01", "Works at Acme. {about=job; topic=employer} && Takes the tram to work. {about=commute}")
    say("2026-03-01", "Gil is the user's boss. {about=boss; subject=Gil; relation=boss}")
    say("2026-03-09", "Works at Initech. {about=job; topic=employer; aliases=outdates:boss+doubts:commute}")
    run()
    memory = Memory("ada")
    found = notes(memory.path)
    assert standing()["Gil is the user's boss."] == "ended"
    assert "The user's former boss." in found["entities/people/gil.md"] and "Gil" not in found["PROFILE.md"]
    assert "Doubtful, since: Works at Initech." in found["knowledge/facts/general.md"]
    assert "Takes the tram to work. (may no longer hold)" in memory.context("which tram do I take to work?")
    assert [(doubt.kind, doubt.facts[0].about) for doubt in memory.review()] == [("doubtful", "commute")]

    say("2026-03-12", "Takes the tram to work. {about=commute}")
    run()
    assert memory.review() == []


@pytest.mark.parametrize(
    ("later", "status", "doubted"),
    [
        ("Has outgrown the peanut allergy. {about=peanuts; retracts=true}", "ended", False),
        ("Ate satay. {about=satay; aliases=outdates:peanuts}", "current", True),
        ("Is allergic to penicillin. {about=penicillin; topic=allergy; aliases=replaces:peanuts}", "current", True),
    ],
)
def test_a_health_fact_is_retired_only_by_a_statement_that_names_it(say, run, later, status, doubted):
    say("2026-03-01", ALLERGY)
    say("2026-03-05", later)
    run()
    allergy = Memory("ada").facts(history=True)[0]
    assert (allergy.status, bool(allergy.doubt)) == (status, doubted)


def test_a_wish_that_came_true_stops_holding(say, run):
    say("2026-03-01", "Wants a cargo bike. {about=bike}")
    say("2026-03-05", "Bought a Bullitt. {about=Bullitt; kind=event; aliases=completes:bike}")
    run()
    assert standing()["Wants a cargo bike."] == "ended"


def test_others_words_move_a_date_and_change_nothing_that_lasts(say, run):
    start = "about=start; kind=event; expires=2026-06-01"
    say("2026-03-01", f"{ALLERGY} && The work starts on 4 May. {{{start}}}")
    say("2026-03-05", f"Kowal moves the start to 11 May. {{{start}; author=pasted; aliases=ends:peanuts}}")
    say("2026-03-06", "Bo is fine. {about=bo; subject=Bo; aliases=outdates:peanuts}", "contact", speaker="Bo")
    run()
    assert list(standing().values()) == ["current", "superseded", "current", "current"]
    assert not any(fact.doubt for fact in Memory("ada").facts())


def test_a_rule_in_one_repo_leaves_the_rules_of_others_alone(say, run):
    for day, project, branch in (("01", None, "main"), ("02", "site", "dev"), ("03", "api", "trunk")):
        say(f"2026-03-{day}", f"Push to {branch}. {{kind=procedure; about=pushing}}", project=project)
    run()
    assert [(f.project, f.status) for f in Memory("ada").facts(history=True)] == [
        (None, "current"),
        ("site", "current"),
        ("api", "current"),
    ]


def test_an_amended_fact_cites_both_and_loses_what_is_forgotten(say, run, cli, home):
    say("2026-03-01", "Chess is with Mr Zabel on Mondays. {about=chess}", id="first")
    wording = "aliases=amends:chess+text:Chess is with Mr Zabel on Fridays."
    say("2026-03-05", f"It moves to Fridays. {{about=chess; {wording}}}", id="second")
    run()
    (fact,) = Memory("ada").facts()
    assert (fact.text, [s.message for s in fact.sources]) == ("Chess is with Mr Zabel on Fridays.", ["second", "first"])
    cli("forget", "ada", "--text", "Zabel", "--yes")
    assert [fact.text for fact in Memory("ada").facts()] == ["It moves to Fridays."]
    assert not places_holding("Zabel", home.path)


def test_a_workstream_opens_with_its_central_fact(say, run):
    say("2026-03-01", "Will hire a van. {about=van; workstream=Move}")
    say("2026-03-02", "Is moving to Turku. {about=Turku; workstream=Move; weight=central}")
    run()
    assert "# Move\n\n- Is moving to Turku." in Memory("ada").read("workstreams/active/move.md")


def test_a_project_has_one_page_that_moves_to_completed_when_it_ends(say, run, home):
    attic = "workstream=The Attic"
    say("2026-03-01", f"Is turning the attic into a study. {{about=attic; {attic}}}")
    say("2026-03-01", f"The budget is €12,000. {{about=budget; {attic}}}")
    say("2026-03-02", f"Kowal is the builder. {{about=builder; subject=Kowal; relation=builder; {attic}}}")
    say("2026-03-02", f"Chose oak, as it lasts. {{kind=decision; about=floor; {attic}}}")
    say(
        "2026-03-02", f"Pay Kowal. {{kind=task; about=pay; {attic}}} && Pick lamps. {{kind=task; about=lamps; {attic}}}"
    )
    say("2026-03-02", f"Ordered the skylight, order SK-114. {{kind=work; {attic}}}", "assistant")
    say("2026-03-03", "Paid. {kind=event; about=pay}")
    run()
    found = notes(home.user("ada").repo)
    opening, *sections = found["workstreams/active/the-attic.md"].split("\n## ")
    held = {section.partition("\n")[0]: section for section in sections}
    assert "# The Attic\n\n- Is turning the attic into a study." in opening and "people/kowal.md" in opening
    for heading, words in {
        "Open tasks": "[ ] Pick lamps.",
        "People": "is the builder",
        "Decisions": "oak, as it lasts",
        "Money": "€12,000",
        "References": "SK-114",
        "Done": "[x] Pay ",
    }.items():
        assert words in held[heading]
    assert (
        "The user's builder. Part of [The Attic](../../workstreams/active/the-attic.md)."
        in found["entities/people/kowal.md"]
    )
    assert Memory("ada").todos(history=True)[-1].path.startswith("workstreams/completed/")

    say("2026-03-20", f"Got the lamps, and the study is finished. {{kind=event; about=lamps; closes=true; {attic}}}")
    run()
    found = notes(home.user("ada").repo)
    assert "Finished on 2026-03-20." in found["workstreams/completed/the-attic.md"]
    assert not [path for path in found if path.startswith("workstreams/active/")] and "attic" not in found["PROFILE.md"]
    assert list(examine(home)) == []


def test_the_assistants_promises_do_not_stay_open_for_ever(say, run):
    say("2026-03-01", "Tell Kowal. {kind=task; about=tell; owner=assistant; weight=minor}", "assistant")
    say("2026-03-01", "Watch the fare. {kind=task; about=fare; owner=assistant}", "assistant")
    say("2026-03-01", "Chase the refund. {kind=task; about=refund; owner=assistant}")
    run()
    assert [fact.text for fact in Memory("ada").facts(date(2026, 3, 10))] == ["Watch the fare.", "Chase the refund."]
    assert [todo.title for todo in Memory("ada").todos()] == ["Chase the refund."]


def test_two_names_that_turn_out_to_be_one_person_share_a_page(say, run, home):
    say("2026-03-01", "Pip swims. {about=a; subject=Pip} && Philippa sings. {about=b; subject=Philippa}")
    say("2026-03-02", "The husband cooks. {about=c; subject=; relation=husband}")
    say("2026-03-03", "Philippa is nine. {about=d; subject=Philippa; relation=daughter; nicknames=Pip}")
    say("2026-03-04", "Tom is the user's husband. {about=e; subject=Tom; relation=husband}")
    run()
    found = {path: text for path, text in notes(home.user("ada").repo).items() if path.startswith("entities/")}
    assert sorted(found) == ["entities/people/philippa.md", "entities/people/tom.md"]
    assert "The user's daughter. Also called Pip.\n\n- Pip swims." in found["entities/people/philippa.md"]


def test_a_broad_and_a_narrow_word_for_a_relation_name_one_person(say, run, home):
    say("2026-03-01", "Miso purrs. {about=a; subject=Miso; relation=cat}")
    say("2026-03-02", "Miso is ill. {about=b; subject=Miso; relation=pet}")
    run()
    assert Memory("ada").notes("entities") == ["entities/people/miso.md"]
    assert "The user's cat." in Memory("ada").read("entities/people/miso.md")


def test_the_profile_is_chosen_by_weight_and_says_nothing_twice(say, run, home):
    for n in range(40):
        say("2026-03-01", f"Owns gadget {n}. {{about=gadget {n}}} && Had snack {n}. {{about=snack {n}; weight=minor}}")
    say(
        "2026-03-02",
        f"Lives in Oslo. {{about=home; topic=city}} && {ALLERGY} && Is called Ada. {{about=name; topic=name}}",
    )
    say(
        "2026-03-02", "Keeps bees. {about=bees; weight=central} && Keeps bees on the roof. {about=roof; weight=central}"
    )
    say("2026-03-02", "Tom is the user's husband. {about=t; subject=Tom; relation=husband}")
    say(
        "2026-03-02",
        "Tom is a vet. {about=vet; subject=Tom} && Bo loves jazz. {kind=preference; subject=Bo; relation=friend}",
    )
    for day in range(3, 7):
        say(f"2026-03-0{day}", f"Swam {day} km. {{kind=measurement; about=swimming; value={day}; unit=km}}")
    run()
    lines = [line[2:] for line in notes(home.user("ada").repo)["PROFILE.md"].splitlines() if line.startswith("- ")]
    assert lines[:4] == ["Is called Ada.", "Lives in Oslo.", "Is allergic to peanuts.", "Keeps bees on the roof."]
    assert lines[-2:] == [
        "Swimming: on 4 days from 2026-03-03 to 2026-03-06, 4.50 km on average.",
        "Tom, husband: Tom is a vet.",
    ]
    assert len(lines) <= 10 and not any("snack" in line or "jazz" in line for line in lines)


def test_a_week_is_its_few_main_events_and_a_digest_says_what_happened(say, run, home):
    for day in range(2, 9):
        say(
            f"2026-03-0{day}",
            " && ".join(f"Likes thing {day}{n}. {{kind=preference; about={day}{n}}}" for n in range(9)),
        )
    say("2026-03-05", "Got married. {kind=event; about=wedding; weight=central}")
    run()
    found = notes(home.user("ada").repo)
    events = found["timeline/weekly/2026-W10.md"].partition("## Main events\n")[2].partition("\n\n")[0].splitlines()
    assert len(events) == 7 and "- 2026-03-05: Got married." in events
    assert " Got married\n- Conversation" in found["comms/chat/2026-03-05.md"]


def test_the_working_set_stays_bounded_and_holds_what_can_change(say, run, engine):
    chance, first = random.Random(0), date(2025, 1, 1)
    say(str(first), "Works at Acme. {about=job; topic=employer} && Renew the passport. {kind=task; about=passport}")
    things = "teapot kayak violin ladder tent stamp rug lamp atlas kite".split()
    for n in range(1, 120):
        say(
            str(first + timedelta(n)),
            " && ".join(f"Owns {chance.choice(things)} {n}{k}. {{about={n} {k}}}" for k in range(3)),
        )
    say("2026-03-01", "First shift at the port. {about=port; topic=employer}")
    run()
    known = [o.text for o in engine.shown[-1].known]
    assert len(known) == BASE_SIZE + 1 and {"Works at Acme.", "Renew the passport."} <= set(known)


@pytest.mark.parametrize(("minutes", "total"), [(1, 4.5), (30, 9)])
def test_the_same_amount_is_one_when_retold_and_two_when_spent_again(say, run, minutes, total):
    for minute in (0, minutes):
        say(f"2026-03-01T09:{minute:02}Z", "$4.50 on coffee. {kind=measurement; about=coffee; value=4.5; unit=USD}")
    run()
    assert [tally.total for tally in Memory("ada").tally()] == [total]


def test_a_corrected_amount_counts_once(say, run):
    say("2026-03-01", "$45 on coffee. {kind=measurement; about=coffee; value=45; unit=USD}")
    say("2026-03-01", "Typo, $4.50. {kind=measurement; about=typo; value=4.5; unit=USD; aliases=replaces:coffee}")
    run()
    assert [tally.total for tally in Memory("ada").tally()] == [4.5]
