"""Forgetting erases every byte, for good, and nothing else."""

import json
from datetime import date

import pytest
from repos import files, git, notes, places_holding
from scripted import Scripted, rebuild

from nightfold import Memory, UnknownUserError, users
from nightfold.corrections import correct
from nightfold.doctor import examine
from nightfold.status import status

LOG = [
    ("2026-01-10", "user", "Lives in Oslo. {topic=city; about=Oslo}"),
    ("2026-04-02", "user", "Lives in Bergen. {topic=city; about=Bergen} && Loves jazz. {kind=preference; about=jazz}"),
    ("2026-04-02", "assistant", "Welcome to BERGEN! Shall I find a jazz club?"),
    ("2026-04-09", "user", "Zofia is a vet. {about=vet; subject=Zofia; relation=sister}"),
    ("2026-04-10", "assistant", "It is raining in Bergen today. Take a coat."),
]


class Cities(Scripted):
    def judge(self, pairs, meter):
        moves = {(a.id, b.id): "replaces" for a, b in pairs if a.topic == b.topic == "city" and a.about != b.about}
        yield next(super().judge(pairs, meter)) | moves


@pytest.fixture
def engine():
    return Cities()


@pytest.fixture
def log(tmp_path):
    lines = [
        {"user": user, "conversation": day, "id": f"m{n}", "time": f"{day}T12:0{n}:00Z", "role": role, "text": text}
        for user in ("ada", "bo")
        for n, (day, role, text) in enumerate(LOG if user == "ada" else LOG[:1])
    ]
    (path := tmp_path / "log.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


@pytest.fixture
def memory(cli, run, log):
    cli("import", log)
    run()
    return Memory("ada")


def told(memory):
    return [(fact.text, fact.status) for fact in memory.facts(history=True)]


@pytest.mark.parametrize("by", ["fact", "text"])
def test_it_is_gone_from_every_byte_and_stays_gone(memory, cli, run, log, home, engine, by):
    assert len(places_holding("bergen", home.path)) > 5
    assert memory.search("Bergen")
    shown = cli("forget", "ada", f"--{by}", memory.facts()[0].id if by == "fact" else "bergen", input="y\n").output
    assert "Lives in Bergen." in shown
    assert "clones" in shown
    assert places_holding("bergen", home.path) == set()
    assert not any("bergen" in hit.text.lower() for hit in memory.search("Bergen", history=True))
    left = [("Lives in Oslo.", "superseded"), ("Loves jazz.", "current"), ("Zofia is a vet.", "current")]
    assert told(memory) == left
    assert "Take a coat." in memory.search("coat")[0].text
    assert git(memory.path, "log", "--format=%(trailers:key=Run,valueonly)").split() == ["test-run"] * 4

    cli("import", log)
    run()
    rebuild(memory.user, engine)
    assert places_holding("bergen", home.path) == set()
    assert told(memory) == left
    assert list(examine(home)) == []


def test_a_name_goes_from_file_names_settings_and_late_logs(memory, cli, run, say, home):
    users.configure(home, "ada", buckets={"pets": "cats, Zofia's clinic"})
    say("2026-04-11", "Hello.", "contact", speaker="Zofia", conversation="chat with zofia", channel="zofia-phone")
    run()
    cli("forget", "ada", "--text", "Zofia", "--yes")
    say("2026-04-01", "Zofía rows. {about=rowing; subject=Zofía}")
    run()
    assert places_holding("zofi", home.path) == set()
    assert len(told(memory)) == 3


def test_a_conversation_goes_whole_and_may_go_on_afterwards(memory, cli, run, log, say, home):
    cli("forget", "ada", "--conversation", "2026-04-02", "--yes")
    cli("import", log)
    say("2026-04-02T18:00Z", "More jazz, from a fuller export.")
    say(memory.user.store().now().isoformat(), "Plays chess. {about=chess}", conversation="2026-04-02", id="new")
    run()
    assert places_holding("jazz", home.path) == set()
    assert [fact.text for fact in memory.facts()] == ["Zofia is a vet.", "Plays chess."]


def test_nothing_goes_without_a_yes(memory, cli):
    before = files(memory.path), git(memory.path, "rev-parse", "HEAD")
    for answer in ("n\n", ""):
        assert "nothing was erased" in cli("forget", "ada", "--text", "Bergen", input=answer, code=1).output
    assert "no conversation" in cli("forget", "ada", "--conversation", "typo", "--yes", code=1).output
    assert (files(memory.path), git(memory.path, "rev-parse", "HEAD")) == before


def test_a_request_hides_until_it_is_erased_or_withdrawn(memory, cli, run, say, home):
    say("2026-05-01", "Forget that I live in Bergen. {kind=forget; about=Bergen}")
    run()
    assert not [path for path, text in notes(memory.path).items() if "bergen" in text.lower()]
    assert not any("bergen" in hit.text.lower() for hit in memory.search("Bergen", history=True))
    assert not any("Bergen" in fact.text for fact in memory.facts(date(2026, 4, 5), history=True))
    (request,) = status(home).users[0].forget_requests
    assert request.age_days > 200
    correct(memory.user, request.id)
    assert ("Lives in Bergen.", "current") in told(memory)

    say("2026-05-02", "Do forget Bergen. {kind=forget; about=Bergen}")
    run()
    cli("forget", "ada", "--requested", "--yes")
    assert places_holding("bergen", home.path) == set()
    assert ("Lives in Oslo.", "superseded") in told(memory)
    assert status(home).users[0].forget_requests == []


def test_all_of_a_user_goes_and_the_id_starts_afresh(memory, cli, run, say, home):
    cli("user", "ada", "--name", "Ada Quill")
    assert json.loads(cli("forget", "ada", "--all", "--yes", "--json").stdout)["messages"] == len(LOG)
    assert places_holding("bergen", home.path) == places_holding("quill", home.path) == set()
    assert home.pending.due() == {}
    with pytest.raises(UnknownUserError):
        memory.facts()
    assert len(Memory("bo").facts()) == 1
    say("2026-06-01", "Plays chess. {about=chess}")
    run()
    assert told(memory) == [("Plays chess.", "current")]
    assert list(examine(home)) == []
