"""The parts of language that are regular: the third person, dates and amounts."""

from datetime import date

import pytest

from nightfold.engines.labels import timed
from nightfold.language.amounts import find_amounts
from nightfold.language.dates import anchored, days_named, find_days
from nightfold.language.voice import Voice, is_plain, restate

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
    ("said", "plain"),
    [
        ("I really love my job", True),
        ("need to ring the bank", True),
        ("My sister works at the port", True),
        ("I deffo love it", False),
        ("I cook and clean", False),
        ("ours retired", False),
        ("My wife and I met at sea", False),
        ("I told them my plan", False),
        ("I like your idea", False),
    ],
)
def test_only_one_clause_with_a_known_verb_is_plain_enough_to_restate(said, plain):
    assert is_plain(said, Voice()) == plain


@pytest.mark.parametrize(
    ("text", "future", "first", "last"),
    [
        ("yesterday", False, "06-02", "06-02"),
        ("the day after tomorrow", True, "06-05", "06-05"),
        ("on Friday", True, "06-05", "06-05"),
        ("on Friday", False, "05-29", "05-29"),
        ("next Friday", True, "06-12", "06-12"),
        ("last Wednesday", False, "05-27", "05-27"),
        ("he is away till the 2nd", False, "07-02", "07-02"),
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
        ("paid it last nite", False, "06-02", "06-02"),
        ("by wed", True, "06-10", "06-10"),
        ("by sat", True, "06-06", "06-06"),
        ("tues dec 1", True, "12-01", "12-01"),
        ("Dec. 1", True, "12-01", "12-01"),
        ("end of sept", True, "09-30", "09-30"),
        ("mid-july", True, "07-11", "07-20"),
        ("in early oct", True, "10-01", "10-10"),
        ("August twentieth", True, "08-20", "08-20"),
        ("the twenty-first of July", True, "07-21", "07-21"),
        ("due on the fifth", True, "06-05", "06-05"),
        ("friday the 19th", True, "06-19", "06-19"),
        ("on the 31st", True, "07-31", "07-31"),
        ("starting aug", True, "08-01", "08-31"),
        ("new job starts in sept", False, "09-01", "09-30"),
        ("off sugar since feb", True, "02-01", "02-28"),
        ("moved here in feb", False, "02-01", "02-28"),
        ("pushed to october", True, "10-01", "10-31"),
        ("in 3 wks", True, "06-24", "06-24"),
        ("in twenty one days", True, "06-24", "06-24"),
        ("next wknd", True, "06-13", "06-14"),
        ("July 10-14", True, "07-10", "07-14"),
        ("I usually cycle but Friday I need the car", True, "06-05", "06-05"),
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
        "in his last year at school",
        "employee of the month",
        "I usually bake at the weekend",
        "her last week of term",
        "down ten in the 4th",
        "a few years ago",
        "on 31 June",
        "I sat down",
        "out in the sun",
        "a gift from Jan",
        "talk to April",
        "this may help",
        "I may first ask",
        "she was the first to arrive",
        "got it on the second try",
        "I like the first one, less keen on the second",
        "the invoice for March",
        "at the office Tuesday and Thursday",
        "gym mon/wed/fri",
        "open Monday to Friday",
        "we swim Saturday and Sunday",
        "every other Tuesday",
        "every Monday and Thursday",
        "I usually shop on Friday",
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
        ("keep the car below 28k", 28000, None),
        ("we run a 40k budget", 40000, None),
        ("walked 8k this morning", 8, "km"),
        ("did my first 10k", 10, "km"),
        ("steps today: 9k", 9000, "steps"),
        ("my step goal is 9,000", 9000, "steps"),
        ("gave 300 to my stepdaughter", 300, None),
        ("paid 900 to fix the porch steps", 900, None),
        ("the quote was sixty three thousand", 63000, None),
        ("two hundred and fifty bucks", 250, "USD"),
        ("a hundred quid", 100, "GBP"),
        ("twelve dollars and fifty cents", 12.5, "USD"),
        ("about five grand", 5000, None),
        ("sold for $1.2m", 1200000, "USD"),
        ("swam 1500m", 1500, "m"),
        ("swam 800 yds", 800, "yards"),
        ("slept seven and a half hours", 7.5, "hours"),
    ],
)
def test_an_amount_has_its_unit(text, value, unit):
    first = find_amounts(text)[0]
    assert (first.value, first.unit) == (value, unit)


@pytest.mark.parametrize(
    ("text", "future", "days"),
    [
        ("we leave Aug 14, back on the 21st", True, "2026-08-14 2026-08-21"),
        ("we leave Dec 27. Back on the 3rd", True, "2026-12-27 2027-01-03"),
        ("the wedding is Sept 19, we fly on the 17th", True, "2026-09-19 2026-09-17"),
        ("the fair is Oct 28, register by the 2nd", True, "2026-10-28 2026-10-02"),
        ("leaving Aug 14, back Sunday", True, "2026-08-14 2026-08-16"),
        ("from the 12th to the 16th of October", True, "2026-10-12 2026-10-16"),
        ("from Nov 3 2028 until Feb 9", True, "2028-11-03 2029-02-09"),
        ("from Nov 3 to Feb 9, 2019", False, "2018-11-03 2019-02-09"),
        ("from jan to march", True, "2027-01-01 2027-03-01"),
        ("born 9 Aug 1990, party on 8 August", True, "1990-08-09 2026-08-08"),
        ("The exam is Aug 14. Rent is due on the 21st", True, "2026-08-14 2026-06-21"),
        ("away Monday to Wednesday", True, "2026-06-08 2026-06-10"),
        ("I'll be home Monday and Thursday", True, "2026-06-08 2026-06-11"),
        ("I ran Monday and Tuesday", False, "2026-06-01 2026-06-02"),
    ],
)
def test_a_date_takes_what_it_lacks_from_the_one_beside_it(text, future, days):
    assert " ".join(str(when.first) for when in find_days(text, WEDNESDAY, future=future)) == days


@pytest.mark.parametrize(
    ("quote", "year"), [("the February launch", 2027), ("we launched in February", 2026), ("lancé en février", 2026)]
)
def test_a_bare_month_from_a_model_follows_the_quotes_tense(quote, year):
    (when,) = days_named("February", quote, date(2026, 12, 9), future=False)
    assert when.first == date(year, 2, 1)


@pytest.mark.parametrize(
    ("label", "topic", "text", "expires"),
    [
        ("state", "travel", "staying at a hotel for now", "06-18"),
        ("state", "health", "taking lithium these days", None),
        ("state", "allergy", "reacting to shellfish lately", None),
        ("state", "home", "staying with Jo, my ex is stalking me", None),
        ("state", "health", "on a heart monitor starting Friday", None),
        ("state", "health", "my ankle is broken, x-ray on Friday", None),
        ("plan", "health", "going to start lithium in July", None),
        ("plan", "health", "dentist on Friday", "06-06"),
        ("state", "health", "on crutches until Friday", "06-06"),
        ("state", "health", "on crutches this week", "06-08"),
        ("state", "health", "on penicillin for ten days", "06-14"),
        ("state", "health", "I've had a cough for 3 weeks", None),
        ("state", "health", "coughing for 3 weeks now", None),
        ("state", "fitness", "no lifting for 8 wks", "07-30"),
        ("state", "health", "in a cast for 4-6 weeks", "07-16"),
        ("fact", "health", "the doctor said no driving for a month", "07-04"),
        ("rule", "schedule", "don't book mornings for the next two weeks", "06-18"),
        ("state", "travel", "in Lyon two more months", "08-04"),
        ("plan", "travel", "going to Lyon on July 1 for two weeks", "07-16"),
        ("rule", "admin", "keep receipts for 3 years", None),
        ("state", "health", "I've had cramps on and off for four days", None),
        ("state", "health", "no baths for two weeks after the operation", None),
        ("fact", "home", "lived in Lyon for 3 years", None),
        ("state", "work", "remote Tuesday and Thursday", None),
        ("plan", "fitness", "gym mon/wed/fri", None),
    ],
)
def test_a_statement_expires_when_it_says_and_health_never_on_a_timer(label, topic, text, expires):
    when = next(iter(find_days(text, WEDNESDAY, future=True)), None)
    assert timed(label, when, WEDNESDAY, text, topic)[2] == (expires and date.fromisoformat(f"2026-{expires}"))


def test_what_is_due_before_a_month_is_due_as_the_month_before_ends():
    (when,) = find_days(text := "renew the visa before sept", WEDNESDAY, future=True)
    assert timed("task", when, WEDNESDAY, text, "admin")[1] == date(2026, 8, 31)


def test_a_part_of_a_month_is_written_no_more_exactly_than_it_was_said():
    text = "moving in mid-july"
    assert anchored(text, find_days(text, WEDNESDAY, future=True)) == "moving in mid July 2026"


@pytest.mark.parametrize(
    ("text", "worded"),
    [
        ("From tomorrow, cycles.", "From 4 June 2026, cycles."),
        ("Is off half of tomorrow.", "Is off half of 4 June 2026."),
    ],
)
def test_an_anchored_day_fits_its_sentence(text, worded):
    assert anchored(text, find_days(text, WEDNESDAY, future=True)) == worded


def test_a_pause_ends_nothing_and_lasts_as_long_as_was_said():
    assert timed("over", None, WEDNESDAY, "no swimming for two weeks", "fitness") == ("state", None, date(2026, 6, 18))
    assert timed("over", None, WEDNESDAY, "haven't swum for two years", "fitness") == ("over", None, None)


def test_a_later_clause_does_not_push_its_date_into_the_next_year():
    text = "It slips to Feb 20, as the lab is shut until mid February"
    assert [when.first.year for when in find_days(text, date(2026, 12, 10), future=True)] == [2027, 2027]
