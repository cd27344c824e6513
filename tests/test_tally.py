import json

import pytest
from scripted import day

from nightfold import Memory
from nightfold.api import corrections
from nightfold.errors import InputError


def spent(text, about, value, unit="USD", more=""):
    return f"{text} {{kind=measurement; about={about}; value={value}; unit={unit}; topic=dining; {more}}}"


@pytest.fixture
def memory(say, run):
    say("2025-05-31", spent("Spent $5 on coffee.", "coffee", 5))
    say("2025-06-01", spent("Spent $0.10 on coffee.", "coffee", 0.1))
    say("2025-06-01", spent("Grabbed two coffees for $0.20.", "coffees", 0.2))
    say("2025-06-02", spent("Paid €3 for a coffee.", "coffee", 3, "EUR"))
    say("2025-06-02", spent("Lunch was $12.", "lunch", 12))
    say("2025-07-01", spent("Spent $0.60 on coffee the day before.", "coffee", 0.6, more="happens=2025-06-30"))
    say("2025-06-03", "Walked 9,000 steps. {kind=measurement; about=walk; value=9000; unit=steps; topic=fitness}")
    say("2025-06-03", "The coffee budget is $50. {about=coffee budget}")
    run()
    return Memory("ada")


def totals(found):
    return {tally.unit: tally.total for tally in found}


def test_totals_are_exact_and_units_stay_apart(memory):
    dollars, euros = memory.tally("coffee in June 2025")
    assert (dollars.total, dollars.count, dollars.average, dollars.daily_average) == (0.9, 3, 0.3, 0.45)
    assert [(entry.day, entry.total) for entry in dollars.days] == [(day("2025-06-01"), 0.3), (day("2025-06-30"), 0.6)]
    assert (euros.unit, euros.total) == ("EUR", 3)


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("lunch", {"USD": 12}),
        ("How much did I spend on food?", {"USD": 17.9, "EUR": 3}),
        ("coffee in euros", {"EUR": 3}),
        ("steps", {"steps": 9000}),
        ("coffee before 1 June 2025", {"USD": 5}),
        ("coffee since 2025-06-02", {"USD": 0.6, "EUR": 3}),
        ("coffee after 2025-06-01", {"USD": 0.6, "EUR": 3}),
        ("coffee starting 2025-06-02", {"USD": 0.6, "EUR": 3}),
        ("coffee as of 2025-06-01", {"USD": 5.3}),
        ("after 9999-12-31", {}),
        ("from 2025-06-02 to 2025-06-03", {"USD": 12, "EUR": 3, "steps": 9000}),
        ("dinner", {}),
        ("before 0001-01-01", {}),
    ],
)
def test_a_label_names_a_thing_a_topic_a_unit_or_a_period(memory, label, expected):
    assert totals(memory.tally(label)) == expected


def test_a_corrected_amount_counts_once(memory):
    corrections.correct(memory.user, memory.tally("lunch")[0].days[0].facts[0], "Lunch was $21.")
    assert totals(memory.tally("lunch")) == {"USD": 21}


def test_counts_without_a_unit_are_not_added_to_each_other(say, run):
    say(
        "2025-06-01",
        "Did 20. {kind=measurement; about=push-ups; value=20} && Read 3. {kind=measurement; about=papers; value=3}",
    )
    run()
    assert {tally.label: tally.total for tally in Memory("ada").tally()} == {"push-ups": 20, "papers": 3}


def test_a_period_that_ends_before_it_starts_is_refused(memory):
    with pytest.raises(InputError, match="after it ends"):
        memory.tally("coffee", day("2025-07-01"), day("2025-06-01"))


def test_the_command_takes_a_period(memory, cli):
    assert "coffee: 5 USD" in cli("tally", "ada", "coffee", "--to", "2025-05-31", "--daily").stdout
    assert json.loads(cli("tally", "ada", "steps", "--json").stdout)[0]["total"] == 9000
