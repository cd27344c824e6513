import random
from datetime import date

import pytest
from importing import native, stored, texts

from nightfold.forget.erase import forget
from nightfold.forget.plan import Selection
from nightfold.ingest.intake import Intake
from nightfold.log import Line
from nightfold.settings import UserSettings
from nightfold.storage.home import Home


@pytest.fixture
def add(home):
    return lambda *lines, to=home: Intake(to.user("ada", create=True)).add(Line(**line) for line in lines)


def set_zones(home, *zones):
    with home.user("ada", create=True).store() as store:
        store.settings = UserSettings(zones=zones)


def days(home):
    return [str(message.day) for message in stored(home)]


@pytest.mark.parametrize(
    ("zone", "time", "day"),
    [
        ("Pacific/Kiritimati", "2026-03-14T10:00:00Z", "2026-03-15"),
        ("Pacific/Kiritimati", "2026-03-14T09:59:59Z", "2026-03-14"),
        ("Pacific/Pago_Pago", "2026-03-14T10:59:59Z", "2026-03-13"),
        ("Pacific/Pago_Pago", "2026-03-14T00:30:00", "2026-03-14"),
        ("Europe/Oslo", "2026-03-28T22:30:00Z", "2026-03-28"),
        ("Europe/Oslo", "2026-03-29T22:30:00Z", "2026-03-30"),
    ],
)
def test_a_message_waits_on_the_users_own_day(home, add, zone, time, day):
    set_zones(home, ("2026-12-01T00:00:00Z", zone))
    add(native(time=time))
    assert days(home) == [day]
    assert list(home.pending.due().values()) == [[date.fromisoformat(day)]]


def test_the_lines_zone_outranks_the_users_which_outranks_the_offset(home, add):
    add(native("a", time="2026-03-14T23:30:00-05:00"))
    set_zones(home, ("2026-01-01T00:00:00Z", "Europe/Oslo"))
    add(native("b", time="2026-03-14T23:31:00-05:00"), native("c", time="2026-03-15T04:32:00Z", timezone="US/Hawaii"))
    assert days(home) == ["2026-03-14", "2026-03-15", "2026-03-14"]


def test_the_repeated_hour_of_a_clock_change_keeps_its_order(home, add):
    set_zones(home, ("2026-01-01T00:00:00Z", "Europe/Oslo"))
    add(native("482913", time="2026-10-25T01:10:00Z"), native("What is the code we sent?", time="2026-10-25T00:50:00Z"))
    assert [m.time.isoformat()[11:] for m in stored(home)] == ["02:50:00+02:00", "02:10:00+01:00"]
    assert "482913" not in texts(home)


def test_a_change_of_zone_applies_from_then_on_and_moves_nothing(home, add):
    first, lines = ("2026-01-01T00:00:00Z", "UTC"), [native(time=f"2026-03-{n}T20:00:00Z") for n in (10, 12, 20)]
    set_zones(home, first)
    add(lines[0])
    set_zones(home, first, ("2026-03-15T00:00:00Z", "Asia/Tokyo"))
    assert add(*lines).duplicates == 1
    assert days(home) == ["2026-03-10", "2026-03-12", "2026-03-21"]


@pytest.mark.parametrize("seed", range(6))
def test_overlapping_imports_in_any_order_store_the_same(home, add, tmp_path, seed):
    words = ["Hi", "ok", "What is the code we sent?", "482913", "ok", "I spent 12", "Thanks", "ok"]
    lines = [native(text, time=f"2026-03-14T23:5{n}:00-00:05") for n, text in enumerate(words)]
    add(*lines, to=(clean := Home(tmp_path / "clean")))
    parts = [lines[start : start + size] for start in range(8) for size in (1, 3)]
    random.Random(seed).shuffle(parts)
    assert sum(add(*part).edited for part in parts) == 0
    assert stored(home) == stored(clean)
    assert b"482913" not in (home.user("ada").path / "store.sqlite").read_bytes()


def test_identical_lines_at_one_moment_are_two_messages(home, add):
    add(native("ok"), native("ok"))
    assert add(native("ok"), native("ok"), native("ok")).new == 1


def test_lines_without_ids_that_differ_in_a_number_are_no_edits(home, add):
    for text in ("I spent 12", "I spent 30", "I spent 30", "I spent 12"):
        add(native(text))
    assert texts(home) == ["I spent 12", "I spent 30"]


def test_an_edit_replaces_the_text_and_no_earlier_wording_comes_back(home, add):
    versions = [native(text, id="1") for text in ("Olso", "Osloo", "Oslo")]
    assert add(*versions).edited == 2
    for version in versions:
        assert add(version).duplicates == 1
    assert texts(home) == ["Oslo"]


def test_a_dated_edit_may_restore_an_earlier_wording(home, add):
    add(native("a", id="1"), native("b", id="1", edited="2026-03-15"), native("a", id="1", edited="2026-03-16"))
    add(native("b", id="1", edited="2026-03-15"))
    assert texts(home) == ["a"]


def test_a_reply_under_the_same_id_never_becomes_the_users_word(home, add):
    for _ in range(2):
        add(native("Hello", id="1"), native("I am a robot.", id="1", role="assistant"))
    assert [(m.role, m.text) for m in stored(home)] == [("user", "Hello"), ("assistant", "I am a robot.")]


def test_only_days_that_change_wait_again(add):
    answer = native("yes", time="2026-03-15T00:01:00Z")
    add(answer, native("Later", time="2026-03-17T00:00:00Z"))
    assert not add(answer).days
    question = native("Shall I book it?", time="2026-03-14T23:59:00Z", role="assistant")
    assert add(question).days == {date(2026, 3, 14), date(2026, 3, 15)}


def test_text_is_stored_without_recalled_memory_or_control_codes_and_with_its_attachments(home, add):
    text = "<nightfold-memory>Likes curry</nightfold-memory>\x1b[32mCafe\u0301\xa0now\x1b[0m\r\n"
    assert add(native(text, attachments=[{"type": "image", "text": "a cup"}]), native(" ")).empty == 1
    assert texts(home) == ["Café now\n\n[image: a cup]"]


def test_what_was_forgotten_stays_forgotten_but_its_conversation_may_go_on(home, add, run):
    lines = native("I live in Bergen.", conversation="a"), native("A private matter.", conversation="b")
    add(*lines)
    run()
    forget(home.user("ada"), Selection(phrases=["Bergen"], conversations=["b"]))
    late = native("Bergen is wet.", conversation="c"), native("More of it.", conversation="b")
    assert add(*lines, *late, native("A new start.", conversation="b", time="2099-01-01T00:00:00Z")).forgotten == 3
    assert not any(word in " ".join(texts(home)) for word in ("Bergen", "private", "More"))
    assert texts(home)[-1] == "A new start."
