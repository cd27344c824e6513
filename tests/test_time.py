import json
from datetime import UTC, date, datetime, timedelta, timezone

import pytest

from nightfold import Admin, Memory


@pytest.fixture
def load(cli, tmp_path):
    """Imports lines of (time, conversation, text), and returns what the command printed."""

    def import_lines(*lines, options=()):
        rows = ({"time": str(time), "role": "user", "conversation": name, "text": text} for time, name, text in lines)
        (log := tmp_path / "log.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        return cli("import", log, "--user", "ada", *options).output

    return import_lines


EVENING = "2026-03-05T02:30:00Z", "c", "I have a dentist appointment tomorrow."  # of the 4th, in Denver


def times():
    with Memory("ada").user.store() as store:
        return [message.time.isoformat() for message in store.messages()]


def test_import_says_when_it_had_no_zone(load, cli):
    assert "no time zone is known for 1 message" in load(EVENING)
    assert "zone" not in load(("2026-03-06T09:00:00Z", "c", "Hello."), options=["--timezone", "Asia/Tokyo"])
    cli("user", "ada", "--timezone", "America/Denver")
    assert "zone" not in load(("2026-03-07T09:00:00Z", "c", "Hello."))


def test_rebuild_mends_the_days_once_a_zone_is_set(load, cli):
    load(EVENING, ("2026-03-05T02:35:00Z", "c", "I live in Boulder."))
    (memory := Memory("ada")).consolidate()
    plan, home = memory.facts(history=True)
    assert (plan.since, plan.happens) == (date(2026, 3, 5), date(2026, 3, 6))
    memory.correct(home.id, "I live in Golden.")
    cli("user", "ada", "--timezone", "America/Denver")
    cli("rebuild", "ada", "--preview")
    assert times()[0] == "2026-03-05T02:30:00+00:00"
    cli("rebuild", "ada")
    plan, home, corrected = memory.facts(history=True)
    assert (plan.since, plan.happens) == (date(2026, 3, 4), date(2026, 3, 5))
    assert (home.since, home.status, corrected.text) == (date(2026, 3, 4), "superseded", "Lives in Golden.")
    assert memory.notes("comms/chat") == ["comms/chat/2026-03-04.md"]
    assert {hit.day for hit in memory.search("dentist", history=True)} == {date(2026, 3, 4)}
    assert (Admin().status().users[0].pending, Admin().doctor()) == ([], [])
    assert "0 new" in load(EVENING)


def test_a_wall_clock_keeps_its_day_and_a_named_zone_stays(load, cli):
    load(("2026-03-05T02:30:00", "a", "Hello."))
    load(("2026-03-06T02:30:00Z", "b", "Hello."), options=["--timezone", "Asia/Tokyo"])
    cli("user", "ada", "--timezone", "America/Denver")
    cli("rebuild", "ada")
    assert times() == ["2026-03-05T02:30:00-07:00", "2026-03-06T11:30:00+09:00"]


def test_a_message_from_the_far_future_is_reported_and_outranks_nothing(load, cli):
    earlier = datetime.now(timezone(timedelta(hours=2))) - timedelta(1)
    printed = load((earlier, "real", "I live in Ghent."), ("2090-01-01T10:00:00-09:00", "odd", "I live in Nome."))
    assert "1 dated further in the future" in printed
    assert "1 messages dated in the future" in cli("status").output
    (memory := Memory("ada")).consolidate()
    block = memory.context("where do I live?")
    assert ("## Conversation real" in block, "Nome" in block) == (True, False)
    memory.add("Hello.")
    assert times()[1].endswith("+02:00")


@pytest.mark.parametrize("hours", [0.05, 10, 24])
def test_a_message_dated_ahead_does_not_outrank_a_later_remember(load, hours):
    printed = load((datetime.now(UTC) + timedelta(hours=hours), "odd", "I live in Nome."))
    assert ("in the future" in printed) == (hours > 1)
    (memory := Memory("ada")).remember("I live in Ghent.")
    memory.consolidate()
    assert [fact.text for fact in memory.facts()] == ["Lives in Ghent."]


def test_messages_dated_ahead_keep_their_order_and_go_before_what_is_said_now(load):
    now = datetime.now(UTC)
    ahead = [(now + timedelta(hours=9), "z", "first"), (now + timedelta(hours=10), "a", "second")]
    load((now, "real", "third"), *ahead)
    with Memory("ada").user.store() as store:
        assert [message.text for message in store.messages()] == ["first", "second", "third"]
        assert store.latest_conversation() == "real"
    assert "0 new" in load(*ahead)
