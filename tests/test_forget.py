"""Forgetting erases every byte, for good, and nothing else."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date

import pytest
from msgspec.structs import replace as amended
from repos import files, git, notes, places_holding
from scripted import Scripted, rebuild

from nightfold import Memory, UnknownUserError
from nightfold.admin import users
from nightfold.admin.doctor import examine
from nightfold.admin.status import status
from nightfold.api.corrections import correct
from nightfold.forget.erase import forget
from nightfold.forget.plan import Selection
from nightfold.forget.whole_user import forget_all
from nightfold.language.phrases import Phrase, blank, marked_spans, mentions
from nightfold.query.search import corpus

LOG = [
    ("2026-01-10", "user", "Lives in Oslo. {topic=city; about=Oslo}"),
    ("2026-04-02", "user", "Lives in Bergen. {topic=city; about=Bergen} && Loves jazz. {kind=preference; about=jazz}"),
    ("2026-04-02", "assistant", "Welcome to BERGEN! Shall I find a jazz club?"),
    ("2026-04-09", "user", "Zofia is a vet. {about=vet; subject=Zofia; relation=sister}"),
    ("2026-04-10", "assistant", "It is raining in Bergen today. Take a coat."),
]


class Cities(Scripted):
    def relation(self, earlier, later):
        moved = earlier.topic == later.topic == "city" and earlier.about != later.about
        return "replaces" if moved else super().relation(earlier, later)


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


@pytest.mark.parametrize(
    ("phrase", "text", "left"),
    [
        ("O'Brien-Smith", "Ask o’brien smith's son.", "Ask _'s son."),
        ("Zofia", "zofia.k@mail.no, x.no/Zofia_2, ~/zofia/a", "_.k@mail.no, x.no/__2, ~/_/a"),
        ("555 0142", "Ring 5550142 or (555) 01-42, not 55501429.", "Ring _ or (_, not 55501429."),
        ("New York", "#NewYork, new-york.html", "#_, _.html"),
        ("Sam", "It's am, Sam. Same.", "It's am, _. Same."),
        ("北京", "我住在北京市", "我住在_市"),
        ("राम", "राम रोम में है", "_ रोम में है"),
    ],
)
def test_a_phrase_is_found_however_it_is_written(phrase, text, left):
    assert blank(text, marked_spans(text, [Phrase.of(phrase)])).replace("[forgotten]", "_") == left
    assert mentions(text, [phrase])


@pytest.mark.parametrize("by", ["--fact", "--text", "--conversation"])
def test_it_goes_from_edits_drafts_and_caches_too_and_the_rest_stays(memory, cli, run, say, home, monkeypatch, by):
    class Sweeping(Cities):
        name = "sweeping"

        def observe(self, episodes, meter):
            for reading in super().observe(episodes, meter):
                said = {message.key: message.text for message in reading.messages}
                whole = [amended(o, id=o.id[::-1], quote=said[o.sources[0].key]) for o in reading.observations]
                yield replace(reading, observations=whole)

    monkeypatch.setattr(corpus, "MIN_NEW_TO_SAVE", 1)
    say("2026-03-01", "Keeps an axolotl. {about=axolotl} && Rows. {about=rowing}", conversation="pets")
    run()
    name = next(fact.id for fact in memory.facts() if "axolotl" in fact.text)
    rebuild(memory.user, Sweeping(), preview=True)
    correct(memory.user, name)
    (memory.user.path / ".1.draft").write_text("axolotl, from a search cache that a crash cut short")
    note = memory.path / "entities/people/zofia.md"
    note.write_text(note.read_text() + "- Plays the oboe\n")
    say("2026-05-01", "Plays chess. {about=chess}")
    cli("forget", "ada", by, {"--fact": name, "--text": "axolotl", "--conversation": "pets"}[by], "--yes")
    assert places_holding("axolotl", home.path) == set()
    run()
    assert {"Plays the oboe.", "Plays chess."} < {fact.text for fact in memory.facts()}
    assert (("Rows.", "current") in told(memory)) == (by != "--conversation")
    rebuild(memory.user, Sweeping())
    assert places_holding("axolotl", home.path) == set()
    assert list(examine(home)) == []


def test_what_is_left_is_named(memory, cli, say):
    say("2026-05-01", "I took Bergensbanen to Bergen.")
    git(memory.path, "remote", "add", "origin", "../elsewhere")
    (memory.path / ".gitignore").write_text("*~")
    (memory.path / "PROFILE.md~").write_text("Bergen")
    shown = cli("forget", "ada", "--fact", memory.facts()[0].id, "--yes").output
    assert all(part in shown for part in ("remote origin", "PROFILE.md~", "“Bergen” in 1 more"))
    assert "bergensbanen" in cli("forget", "ada", "--text", "Bergen", "--yes").output
    assert git(memory.path, "remote") == "origin\n"


def test_every_conversation_can_go_twice_and_memory_goes_on(memory, cli, run, say, home):
    say("2099-01-01", "Misdated.", conversation="2026-04-02")
    for _ in range(2):
        cli("forget", "ada", *(f"--conversation={day}" for day, _, _ in LOG), "--yes")
    assert (told(memory), memory.search("Oslo"), list(examine(home))) == ([], [], [])
    say(memory.user.store().now().isoformat(), "Plays chess. {about=chess}", conversation="2026-04-02", id="new")
    run()
    assert (told(memory), list(examine(home))) == ([("Plays chess.", "current")], [])


def test_runs_go_on_while_a_person_decides_and_an_unseen_request_is_not_erased(memory, say, run):
    def meanwhile(_):
        say("2026-05-01", "Forget Bergen. {kind=forget; about=Bergen}")
        with ThreadPoolExecutor() as pool:
            return pool.submit(run).result()

    forget(memory.user, Selection(requested=True), meanwhile)
    correct(memory.user, status(memory.user.home).users[0].forget_requests[0].id)
    assert ("Lives in Bergen.", "current") in told(memory)


def test_all_of_a_user_goes_while_runs_go_on_and_with_a_damaged_store(memory, cli, run, say, home):
    for n in range(1, 9):
        say(f"2026-05-0{n}", f"Owns stamp {n}. {{about=stamp {n}}}")
    with ThreadPoolExecutor() as pool:
        for done in [pool.submit(run), pool.submit(forget_all, memory.user), pool.submit(run)]:
            done.result()
    (home.user("bo").path / "store.sqlite").write_bytes(b"Oslo" * 999)
    cli("forget", "bo", "--all", "--yes")
    assert places_holding("oslo", home.path) == set()
    assert (home.keys(), home.pending.due(), cli("sql", "--json", "FROM commits").output) == ([], {}, "[]\n")


def test_a_fact_goes_from_what_the_assistant_said_of_it_in_other_words(say, run, cli, home):
    say("2026-05-01", "Did you renew your passport? It is sunny.", "assistant")
    say("2026-05-01", "Needs to renew it. {kind=task; about=renew my passport}")
    run()
    cli("forget", "ada", "--fact", Memory("ada").facts()[0].id, "--yes")
    assert places_holding("passport", home.path) == set()
    assert places_holding("sunny", home.path)


@pytest.mark.parametrize(
    ("said", "value"),
    [
        ("The address is 14 Quillfeather Lane, Bergen.", "14 Quillfeather Lane"),
        ("lives at 14 quillfeather lane since 3 March 2026", "14 quillfeather lane"),
        ("The address is Storgata 14b in town.", "Storgata 14b"),
        ("The number is 555 0142 now.", "555 0142"),
        ("Write to a.quill@mail.no.", "a.quill@mail.no"),
    ],
)
def test_a_request_also_covers_later_echoes_of_the_value(say, run, cli, home, said, value):
    say("2026-05-01", f"{said} {{about=details}}")
    say("2026-05-02", f"I gave the shop {value}.", "assistant")
    say("2026-05-02", "They open on 3 March 2026.", "assistant")
    say("2026-05-03", "Forget them. {kind=forget; about=details}")
    run()
    memory = Memory("ada")
    assert not [path for path, text in notes(memory.path).items() if value in text]
    assert not any(value in hit.text for hit in memory.search(f"shop {value}"))
    cli("forget", "ada", "--requested", "--yes")
    assert places_holding(value, home.path) == set()
    assert "They open on 3 March 2026." in memory.search("when do they open")[0].text


def test_forgetting_the_word_memory_leaves_what_was_told_directly(memory, cli):
    cli("remember", "ada", "I row")
    assert "Nothing stored matches" in cli("forget", "ada", "--text", "memory", "--yes").output


def test_an_erased_message_stays_gone_under_other_ids(memory, cli, run, log, home):
    cli("forget", "ada", "--fact", memory.facts()[0].id, "--yes")
    log.write_text(
        log.read_text().replace('"conversation": "', '"conversation": "copy-').replace('"id": "', '"id": "c')
    )
    assert "forgotten" in cli("import", log).output
    run()
    assert places_holding("bergen", home.path) == set()
