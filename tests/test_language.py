"""The parts of language that are regular: the third person, dates and amounts."""

from datetime import date

import pytest

from nightfold.language.amounts import find_amounts
from nightfold.language.dates import anchored, find_days
from nightfold.language.voice import Voice, answered, restate

WEDNESDAY = date(2026, 6, 3)


@pytest.mark.parametrize(
    ("said", "restated"),
    [
        ("I love my job!", "Loves their job."),
        ("i'm allergic to nuts", "Is allergic to nuts."),
        ("I really don't eat meat because I was raised so", "Really doesn't eat meat because they were raised so."),
        ("I no longer study law", "No longer studies law."),
        ("I quit in May and I've never looked back", "Quit in May and they have never looked back."),
        ("we usually fly Finnair", "Usually flies Finnair."),
        ("I need a visa", "Needs a visa."),
        ("I miss the sea", "Misses the sea."),
        ("gotta call mum", "Has to call mum."),
        ("My sister gave me her iPhone", "The user's sister gave them her iPhone."),
        ("Last year I moved to the US", "Last year the user moved to the US."),
        ('I loved My Neighbour Totoro and "I, Robot"', 'Loved My Neighbour Totoro and "I, Robot".'),
        ("my site is me.example.org/i/my-page", "The user's site is me.example.org/i/my-page."),
    ],
)
def test_a_statement_stands_alone(said, restated):
    assert restate(said, Voice()) == restated


def test_a_contact_is_named_and_an_order_keeps_its_subject():
    assert restate("I teach art and my kids love it", Voice("Mel")) == "Mel teaches art and their kids love it."
    assert restate("I want you to ask me first", Voice(instruction=True)) == "The user wants you to ask them first."


@pytest.mark.parametrize(
    ("question", "answer", "yes", "whole"),
    [
        ("Where do you live?", "Bergen", True, "I live in Bergen"),
        ("Great! What's your daily step target?", "9,000", True, "My daily step target is 9,000"),
        ("Are you vegetarian?", None, True, "I am vegetarian"),
        ("Do you eat fish?", None, False, "I do not eat fish"),
        ("Should I always book the aisle for you?", None, True, "always book the aisle for me"),
    ],
)
def test_a_short_answer_is_joined_to_its_question(question, answer, yes, whole):
    assert answered(question.rpartition("! ")[2], answer, yes=yes).strip() == whole


@pytest.mark.parametrize(
    ("text", "future", "first", "last"),
    [
        ("yesterday", False, "06-02", "06-02"),
        ("the day after tomorrow", True, "06-05", "06-05"),
        ("on Friday", True, "06-05", "06-05"),
        ("on Friday", False, "05-29", "05-29"),
        ("next Friday", True, "06-12", "06-12"),
        ("last Wednesday", False, "05-27", "05-27"),
        ("this weekend", True, "06-06", "06-07"),
        ("last week", False, "05-25", "05-31"),
        ("by the end of next month", True, "07-31", "07-31"),
        ("in two weeks", True, "06-17", "06-17"),
        ("about a few weeks ago", False, "05-11", "05-17"),
        ("on Sat", True, "06-06", "06-06"),
        ("3 days ago", False, "05-31", "05-31"),
        ("on Sat 20th of July", True, "07-20", "07-20"),
        ("due by the 1st", True, "07-01", "07-01"),
        ("in August", True, "08-01", "08-31"),
        ("on 25/12/2026", True, "12-25", "12-25"),
    ],
)
def test_a_day_counts_from_when_it_was_said(text, future, first, last):
    (when,) = find_days(text, WEDNESDAY, future=future)
    assert (str(when.first), str(when.last)) == (f"2026-{first}", f"2026-{last}")


@pytest.mark.parametrize(
    "text",
    [
        "on Saturdays",
        "every Monday",
        "I may go",
        "on 01/02/2026",
        "the 3rd floor",
        "down ten in the 4th",
        "a few years ago",
        "on 31 June",
        "I sat down",
    ],
)
def test_what_names_no_one_day_is_left_alone(text):
    assert find_days(text, WEDNESDAY, future=True) == []


def test_relative_days_are_written_out_and_others_stay_as_said():
    text = "Booked yesterday for January 9, to pay by tomorrow"
    days = find_days(text, WEDNESDAY, future=True)
    assert anchored(text, days) == "Booked on 2 June 2026 for January 9, to pay by 4 June 2026"
    assert days[1].first == date(2027, 1, 9)


@pytest.mark.parametrize(
    ("text", "value", "unit"),
    [
        ("spent $1,204.50 on 2 chairs", 1204.5, "USD"),
        ("on June 5 at 7:30 paid 12,50 €", 12.5, "EUR"),
        ("paid 30 pounds", 30, "GBP"),
        ("weighed 180 pounds", 180, "lb"),
        ("7,861 steps", 7861, "steps"),
        ("12k steps", 12000, "steps"),
        ("ran 5k", 5, "km"),
        ("₹1,50,000 for the bike", 150000, "INR"),
        ("read ten pages", 10, "pages"),
    ],
)
def test_an_amount_has_its_unit(text, value, unit):
    first = find_amounts(text)[0]
    assert (first.value, first.unit) == (value, unit)
