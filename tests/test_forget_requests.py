"""A request to forget hides what it covers of all that was said before it, and `--requested` erases at least that."""

import json
from datetime import UTC, date, datetime, timedelta

import pytest
from repos import notes, places_holding
from scripted import rebuild

from nightfold import Memory
from nightfold.admin.doctor import examine
from nightfold.admin.status import status
from nightfold.api.corrections import correct

LIFE = [
    ("2026-01-05", "user", "Lives in Ghent. {about=Ghent; topic=city}"),
    ("2026-01-06", "user", "Takes warfarin. {about=warfarin; topic=health}"),
    ("2026-01-06", "assistant", "Then keep your spinach steady. Shall I list the leafy greens?"),
    ("2026-01-07", "user", "Off warfarin now. {about=warfarin; topic=health; retracts=true}"),
    (
        "2026-01-08",
        "user",
        "Has psoriasis. {about=psoriasis; topic=health} && Plays the cello. {about=cello; topic=music}",
    ),
    ("2026-01-09", "assistant", "For your psoriasis, bathe in oatmeal. Coal tar helps too."),
    ("2026-01-10", "user", "Paid $64 for physio. {kind=measurement; about=physio; topic=health; value=64; unit=USD}"),
    ("2026-01-11", "user", "Should a doctor look at this mole?"),
    ("2026-01-12", "user", "Ingrid has asthma. {about=asthma; topic=health; subject=Ingrid; relation=sister}"),
    ("2026-02-01", "user", "Bill is a roofer. {about=roofer; subject=Bill; relation=ex-husband}"),
    ("2026-02-02", "user", "My ex-husband keeps ferrets. {about=ferrets; subject=; relation=ex-husband}"),
    ("2026-02-03", "user", "Must return the ladder to Bill. {kind=task; about=ladder; owner=user}"),
    ("2026-02-04", "user", "Must pay the water bill. {kind=task; about=water; owner=user}"),
    ("2026-02-05", "user", "Admires Bill Murray. {kind=preference; about=Murray; topic=film}"),
    ("2026-02-06", "user", "Why does Bill ignore my voicemails?"),
    ("2026-02-07", "user", "Earns $91,500 a year. {about=pay; topic=income}"),
    ("2026-02-08", "assistant", "On 91,500 you could afford the duplex."),
    ("2026-02-09", "user", "Rows in Ghent harbour. {about=rowing; topic=fitness}"),
]
# Each request, with the words that it must hide and those that it must leave.
REQUESTS = {
    "facts": ("{kind=forget; about=psoriasis}", "psoriasis oatmeal coal", "cello warfarin physio"),
    "common word": ("{kind=forget; about=Ghent}", "Lives", "Rows harbour"),
    "attribute": ("{kind=forget; covers=topic; topic=income}", "Earns duplex", "physio water"),
    "topic": (
        "{kind=forget; covers=topic; topic=health; about=medical history}",
        "warfarin spinach leafy psoriasis oatmeal physio mole",
        "asthma cello Ghent",
    ),
    "a thing, taken for its topic": (
        "{kind=forget; covers=topic; topic=health; about=psoriasis}",
        "psoriasis oatmeal",
        "warfarin physio mole",
    ),
    "an attribute, taken for its topic": ("{kind=forget; covers=topic; topic=money; about=salary}", "Earns", "water"),
    "person": (
        "{kind=forget; covers=person; subject=Bill}",
        "roofer ferrets ladder voicemails ex-husband",
        "water Murray asthma",
    ),
    "everything": ("{kind=forget; covers=everything}", "Ghent spinach cello mole Ingrid Murray voicemails duplex", ""),
}


@pytest.fixture
def memory(say, run):
    for day, role, text in LIFE:
        say(day, text, role)
    run()
    return Memory("ada")


def readable(memory, word):
    """Whether any way of reading gives the word."""
    texts = [
        *notes(memory.path).values(),
        *(fact.text for day in (None, date(2026, 2, 20)) for fact in memory.facts(day, history=True)),
        *(hit.text for hit in memory.search(word, history=True)),
        memory.context(word),
        *(memory.context(conversation=day) for day, _, text in LIFE if word in text),
    ]
    return word.lower() in " ".join(texts).lower()


def past(memory):
    changes = memory.history(limit=100)
    patches = (patch.diff for change in changes for patch in memory.diff(commit=change.commit))
    return " ".join([*(line for change in changes for line in change.details), *patches])


@pytest.mark.parametrize("name", REQUESTS)
def test_it_hides_what_it_covers_and_no_more_and_all_of_that_is_erased(memory, say, run, cli, home, name):
    fields, gone, kept = REQUESTS[name]
    say("2026-03-01", f"Wipe that, please. {fields}")
    say("2026-03-01", f"Done: no more {gone.split()[0]}.", "assistant")
    say("2026-03-01", "Brews kombucha. {about=kombucha}")
    run()
    gone, kept = gone.split(), [*kept.split(), "kombucha"]
    assert [word for word in [*gone, *kept] if readable(memory, word)] == kept
    history = past(memory)
    assert [word for word in [*gone, "kombucha"] if word in history] == ["kombucha"]
    cli("forget", "ada", "--requested", "--yes")
    assert [word for word in gone if places_holding(word, home.path)] == []
    assert [word for word in kept if not readable(memory, word)] == []
    assert (status(home).users[0].forget_requests, list(examine(home))) == ([], [])


@pytest.mark.parametrize("name", ["topic", "person", "everything"])
@pytest.mark.parametrize("erased", [False, True])
def test_a_late_log_is_covered_and_what_is_said_afterwards_is_not(memory, say, run, cli, engine, name, erased):
    say("2026-03-01", f"Wipe that, please. {REQUESTS[name][0]}")
    run()
    if erased:
        cli("forget", "ada", "--requested", "--yes")
    say("2026-01-20", "Caught shingles from Bill. {about=shingles; topic=health}")
    say(
        "2026-03-05", "Has psoriasis. {about=psoriasis; topic=health} && Bill is a roofer. {about=roofer; subject=Bill}"
    )
    say("2026-03-06", "Bill rang about the psoriasis lotion.")
    run()
    for _ in range(2):
        current = [fact.text for fact in memory.facts()]
        assert {"Has psoriasis.", "Bill is a roofer."} <= set(current)
        assert "shingles" not in " ".join(current)
        assert "lotion" in memory.search("lotion")[0].text
        assert ("ex-husband" in notes(memory.path)["entities/people/bill.md"]) == (name == "topic")
        rebuild(memory.user, engine)


def test_what_is_told_again_after_a_request_is_remembered_at_once(memory, say, run):
    say("2026-03-01", "Forget my psoriasis. {kind=forget; about=psoriasis}")
    run()
    memory.remember("I have psoriasis on one elbow")
    assert "elbow" in memory.context()
    memory.forget(requested=True)
    run()
    assert any("psoriasis on one elbow" in fact.text for fact in memory.facts())


def test_the_order_of_messages_decides_when_they_share_a_timestamp(say, run):
    for text in ("I hum sea shanties.", "Wipe it all. {kind=forget; covers=everything}", "I whittle spoons."):
        say("2026-03-01T09:00Z", text)
    run()
    memory = Memory("ada")
    for _ in range(2):
        assert (readable(memory, "shanties"), readable(memory, "whittle")) == (False, True)
        memory.forget(requested=True)


def test_a_persons_own_messages_and_name_go_with_them(memory, say, run, cli, home):
    say("2026-02-10", "The gutters are done.", "contact", speaker="Bill", conversation="chat with Bill")
    say("2026-03-01", f"Wipe that, please. {REQUESTS['person'][0]}")
    run()
    assert not readable(memory, "gutters")
    assert not readable(memory, "with Bill")
    cli("forget", "ada", "--requested", "--yes")
    assert places_holding("gutters", home.path) == places_holding("with Bill", home.path) == set()


def test_a_withdrawn_request_gives_everything_back(memory, say, run, home):
    before = memory.facts(history=True)
    say("2026-03-01", f"Wipe that, please. {REQUESTS['everything'][0]}")
    run()
    assert memory.facts(history=True) == []
    correct(memory.user, status(home).users[0].forget_requests[0].id)
    assert (memory.facts(history=True), list(examine(home))) == (before, [])


def test_status_says_what_a_request_found_and_fails_once_it_is_overdue(memory, say, run, cli, monkeypatch):
    asked = (datetime.now(UTC) - timedelta(3)).isoformat()
    say(asked, f"Drop Bill. {REQUESTS['person'][0]}")
    say(asked, "Drop my yacht. {kind=forget; about=yacht}")
    run()
    shown = cli("status", "--check").output
    assert "It found 3 facts and 6 messages" in shown
    assert "It found nothing" in shown
    monkeypatch.setenv("NIGHTFOLD_FORGET_DAYS", "2")
    found = json.loads(cli("status", "--check", "--json", code=1).stdout)
    assert (found["users"][0]["state"], len(found["problems"])) == ("overdue", 1)
    cli("forget", "ada", "--requested", "--yes")
    cli("status", "--check")
