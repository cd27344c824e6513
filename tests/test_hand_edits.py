"""No edit stops memory, and nothing that a person types is lost."""

import random
import re
import shutil

import pytest
from repos import files, git, notes, places_holding
from scripted import rebuild

from nightfold import Memory
from nightfold.admin.doctor import examine
from nightfold.admin.status import status
from nightfold.storage import checkout

HOME, DINING, TASKS = "knowledge/facts/home.md", "knowledge/preferences/dining.md", "workstreams/active/home.md"
INES, SHED, DAY = "entities/people/ines.md", "workstreams/active/garden-shed.md", "timeline/daily/2026-02-01.md"
PLUMS = "Loves plums. {kind=preference; about=plums; stance=like; topic=dining}"


@pytest.fixture
def memory(say, run):
    say("2026-01-10", "Lives in Oslo. {about=home; topic=city}")
    say("2026-02-01", "Loves curry. {kind=preference; about=curry; stance=like; topic=dining}")
    say("2026-02-01", "Loves figs. {kind=preference; about=figs; stance=like; topic=dining}")
    say("2026-02-01", "Needs to call the plumber. {kind=task; about=plumber; owner=user; topic=home}")
    say("2026-04-02", "Lives in Bergen. {about=home; topic=city}")
    say("2026-04-02", "Ines is a vet. {about=vet; subject=Ines; relation=sister}")
    say("2026-04-02", "Is building a shed. {about=shed; workstream=Garden shed}")
    say("2026-04-02", "Ines lends a saw. {about=saw; subject=Ines; workstream=Garden shed}")
    say("2026-04-02", "Drew the roof plan. {kind=work; about=roof; workstream=Garden shed}", "assistant")
    run()
    return Memory("ada")


@pytest.fixture
def repo(memory):
    return memory.path


def current(memory):
    return {fact.text for fact in memory.facts()}


def edit(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new, 1))


def append(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a") as opened:
        opened.write(text)


def drop_line(file, word):
    file.write_text("".join(line for line in file.read_text().splitlines(keepends=True) if word not in line))


def outcome(home):
    return status(home).users[0].edits[-1].outcome


TEXTS = {
    DINING: [
        ("# Dining\n", "# Gastronomy\n"),
        ("\nupdated:", "\ntags:\n  - savoury\nrating: 5\nupdated:"),
        ("\n- Loves curry", "\nA word on tapas.\nSee [the guide](nowhere.md).\n\n- Loves curry"),
        (None, "\n## Recipes\n\n1. Soak the chickpeas\n\n```\n- 200 g tahini\n\n## salt\n```\n"),
    ],
    HOME: [("type: fact", "type: dwelling\nodd: [unclosed"), (None, "\n> [!note] Skylight leaks\n")],
    "PROFILE.md": [("\n## ", "\nI keep odd hours, owlish ones. " + "Truly. " * 2500 + "\n\n## ")],
    "MEMORY.md": [(None, "\nSee also my zettelkasten.\n")],
    "README.md": [(None, "\nBacked up on the microserver.\n")],
    DAY: [(None, "- Saw a kingfisher\n")],
    INES: [("The user's sister.", "My favourite stepsister.")],
    SHED: [(None, "\n| timber | price |\n| --- | --- |\n| larch | 40 |\n")],
    "knowledge/facts/Wine cellar.md": [(None, "# Cellar\n\n- Barolo, six bottles\n")],
}
WORDS = (
    "Gastronomy savoury tapas chickpeas tahini dwelling unclosed Skylight owlish zettelkasten microserver kingfisher"
)
WORDS += " stepsister larch Barolo"


@pytest.mark.parametrize("committed", [False, True])
def test_text_stays_where_it_was_typed_and_is_found_and_forgotten(memory, repo, say, run, cli, home, engine, committed):
    before = current(memory)
    for path, changes in TEXTS.items():
        for old, new in changes:
            edit(repo / path, old, new) if old else append(repo / path, new)
    typed = {path: [w for w in WORDS.split() if w in (repo / path).read_text()] for path in TEXTS}
    if committed:
        git(repo, "add", ".")
        git(repo, "commit", "-m", "Mine")
    say("2026-05-01", PLUMS)
    run()
    first = notes(repo)
    assert current(memory) == before | {"Loves plums."}
    assert re.search(
        r"(?s)rating: 5\n.*---\n# Gastronomy\n\nA word.*curry.*plums.*\n\n## Recipes.*salt\n```\n$", first[DINING]
    )
    assert "The user's sister" not in first[INES]

    append(repo / DINING, "\n")
    rebuild(memory.user, engine)
    cli("forget", "ada", "--text", "Oslo", "--yes")
    assert notes(repo)[DINING] == first[DINING]
    assert {path: [w for w in WORDS.split() if w in notes(repo)[path]] for path in TEXTS} == typed
    assert [word for word in WORDS.split() if not any(word in hit.text for hit in memory.search(word))] == []
    assert (list(examine(home)), status(home).problems) == ([], [])

    cli("forget", "ada", *(f"--text={word}" for word in WORDS.split()), "--yes")
    assert [word for word in WORDS.split() if places_holding(word, home.path)] == []
    assert "A word on [forgotten]." in notes(repo)[DINING]


def test_text_that_is_changed_or_removed_again_is_no_longer_found(memory, repo, run):
    for path in (DINING, DAY, "MEMORY.md"):
        append(repo / path, "\nAsk about quinces.\n")
    run()
    edit(repo / DINING, "quinces", "medlars")
    drop_line(repo / DAY, "quinces")
    drop_line(repo / "MEMORY.md", "quinces")
    run()
    assert "quinces" not in str([notes(repo), memory.search("quinces")])
    assert notes(repo)[DINING].count("medlars") == 1


def test_bullets_under_a_new_heading_are_facts_and_stay_there(memory, repo, say, run):
    append(repo / DINING, "\n## Never\n- I hate liver\n")
    run()
    say("2026-05-01", PLUMS)
    run()
    assert "Hates liver." in current(memory)
    assert re.search(r"plums.*\n\n## Never\n- Hates liver\. \(.*\n$", notes(repo)[DINING])


@pytest.mark.parametrize("path", [DINING, INES, "PROFILE.md", DAY, ".nightfold/settings.json", "timeline", "knowledge"])
def test_what_is_deleted_comes_back_with_its_facts(memory, repo, run, home, path):
    before = memory.facts(history=True), files(repo)
    shutil.rmtree(repo / path) if (repo / path).is_dir() else (repo / path).unlink()
    run()
    assert (memory.facts(history=True), files(repo)) == before
    assert "nothing is lost" in outcome(home)


@pytest.mark.parametrize("text", ["", "\n", "# Food\n", "Starting over.\n"])
def test_emptying_a_note_loses_no_fact(memory, repo, run, text):
    before = current(memory)
    (repo / DINING).write_text(text)
    run()
    assert current(memory) == before
    assert all(part in notes(repo)[DINING] for part in ("Loves curry.", "aliases: [food", text))


def test_a_renamed_note_keeps_its_facts_and_takes_the_name_as_its_title(memory, repo, run, home):
    before = current(memory)
    moved = (repo / DINING).rename(repo / "knowledge/Good food.md")
    append(moved, "- I love quinces\n")
    run()
    assert current(memory) == before | {"Loves quinces."}
    assert "\n# Good food\n" in notes(repo)[DINING]
    assert not moved.exists()
    assert DINING in outcome(home)


def test_a_copy_and_files_elsewhere_are_left_alone(memory, repo, run, home):
    before, own = current(memory), ["ideas.md", "knowledge/preferences/dining 1.md"]
    for path in own:
        shutil.copy(repo / DINING, repo / path)
    run()
    assert (current(memory), status(home).users[0].foreign_files) == (before, own)


@pytest.mark.parametrize("name", ["maya.md", "Maya.md"])
def test_a_page_for_somebody_new_becomes_theirs(memory, repo, say, run, home, name):
    append(repo / "entities/people" / name, "# Maya\n\nMet at the regatta.\n\n- Maya plays the oboe\n")
    run()
    say("2026-05-01", "Maya is a pilot. {about=pilot; subject=Maya}")
    run()
    assert {fact.text for fact in memory.facts() if fact.subject == "Maya"} == {
        "Maya plays the oboe.",
        "Maya is a pilot.",
    }
    assert [path for path in notes(repo) if "maya" in path.lower()] == ["entities/people/maya.md"]
    assert all(
        notes(repo)["entities/people/maya.md"].count(word) == 1 for word in ("regatta", "oboe", "pilot", "# Maya")
    )
    assert list(examine(home)) == []


def test_a_page_of_ones_own_is_joined_by_what_belongs_there_and_may_be_deleted(memory, repo, say, run):
    append(repo / "timeline/daily/2026-05-01.md", "Slept badly.\n")
    append(repo / "knowledge/scraps.md", "- buy twine\n")
    run()
    (repo / "knowledge/scraps.md").unlink()
    say("2026-05-01", PLUMS)
    run()
    assert re.search(r"(?s)Slept badly.*plums", notes(repo)["timeline/daily/2026-05-01.md"])
    assert "twine" not in str([notes(repo), memory.search("twine")])


@pytest.mark.parametrize(
    ("path", "encoding"), [(HOME, "utf-16"), (".nightfold/journal/2026/2026-04-02.jsonl", "utf-8")]
)
def test_what_cannot_be_read_as_a_note_is_set_aside(memory, repo, run, home, path, encoding):
    before = (repo / path).read_text()
    (repo / path).write_text(mine := before.replace("Bergen", "Paris"), encoding)
    run()
    (aside,) = status(home).users[0].foreign_files
    assert ((repo / path).read_text(), (repo / aside).read_text(encoding)) == (before, mine)
    assert aside in outcome(home)


@pytest.mark.parametrize("day", ["2026-02-01", "2026-05-01"])
def test_a_stale_buffer_deletes_and_reverts_nothing(memory, repo, say, run, day):
    buffers = {path: (repo / path).read_text() for path in (DINING, HOME, TASKS, DAY, "PROFILE.md", "MEMORY.md")}
    append(repo / DINING, "- I love quinces\n\nAsk the grocer.\n")
    say(day, PLUMS)
    say("2026-05-01", "Lives in Voss. {about=home; topic=city} && Called them. {kind=event; about=plumber}")
    run()
    before, pages = current(memory), notes(repo)
    for path, text in buffers.items():
        (repo / path).write_text(text)
    run()
    assert (current(memory), notes(repo)) == (before, pages)
    (repo / DINING).write_text(re.sub(r"- Loves figs.*\n", "- I hate liver\n", buffers[DINING]))
    run()
    assert current(memory) == before - {"Loves figs."} | {"Hates liver."}
    assert "Ask the grocer." in notes(repo)[DINING]


def test_the_newest_bullet_of_the_same_day_can_be_deleted(memory, repo, say, run):
    say("2026-02-01", PLUMS)
    run()
    drop_line(repo / DINING, "plums")
    run()
    assert "Loves plums." not in current(memory)


def test_saving_again_from_one_buffer_doubles_nothing_and_mends_a_typo(memory, repo, run):
    before, buffer = current(memory), (repo / DINING).read_text()
    for typed in ("- I love qiunces\n", "- I love quinces\n", "- I love quinces\n- I hate liver\n"):
        (repo / DINING).write_text(buffer + typed)
        run()
    assert sorted(fact.text for fact in memory.facts()) == sorted({*before, "Loves quinces.", "Hates liver."})


@pytest.mark.parametrize("command", ["run", "forget"])
def test_a_note_saved_while_nightfold_writes_is_kept(memory, repo, say, run, cli, home, monkeypatch, command):
    name = "check_out" if command == "run" else "replace_history"
    write = getattr(checkout, name)

    def meanwhile(*arguments):
        patch.undo()
        append(repo / DINING, "- I hate liver\n")
        append(repo / DAY, "\nA fine day.\n")
        return write(*arguments)

    figs = next(fact.id for fact in memory.facts() if "figs" in fact.text)
    with monkeypatch.context() as patch:
        patch.setattr(checkout, name, meanwhile)
        if command == "run":
            say("2026-02-01", PLUMS)
            run()
        else:
            cli("forget", "ada", "--fact", figs, "--yes")
    assert {"Hates liver.", "Loves curry.", "Loves plums." if command == "run" else "Loves curry."} <= current(memory)
    assert notes(repo)[DAY].count("A fine day.") == 1
    assert bool(places_holding("figs", home.path)) == (command == "run")


def test_a_buffer_from_before_a_forgetting_brings_nothing_back(memory, repo, run, cli, home):
    append(repo / INES, "\nOwes me a kayak.\n")
    run()
    buffers = {path: text for path, text in notes(repo).items() if "ines" in text.lower()}
    cli("forget", "ada", "--text", "Ines", "--yes")
    before = current(memory)
    for path, text in buffers.items():
        append(repo / path, "")
        (repo / path).write_text(text)
    run()
    assert current(memory) == before
    assert places_holding("kayak", home.path) == places_holding("lends", home.path) == set()
    assert not [path for path, text in notes(repo).items() if "ines" in f"{path} {text}".lower()]


def test_a_request_to_forget_covers_what_was_typed_before_it(memory, repo, run, cli, home):
    append(repo / INES, "\nOwes me a kayak.\n")
    append(repo / DINING, "\nInes hates marzipan.\n\n## Shops\nThe grocer shuts early.\n")
    run()
    memory.add("Forget Ines. {kind=forget; covers=person; subject=Ines}")
    run()
    assert [word for word in ("kayak", "marzipan", "grocer") if word in str(notes(repo))] == ["grocer"]
    cli("forget", "ada", "--requested", "--yes")
    assert [word for word in ("kayak", "marzipan", "grocer") if places_holding(word, home.path)] == ["grocer"]


def test_the_profile_can_be_corrected_like_a_note(memory, repo, run):
    edit(repo / "PROFILE.md", "Bergen", "Tromsø")
    append(repo / "PROFILE.md", "\n## Autonomy\n- Never book flights without asking\n")
    run()
    assert [text for text in current(memory) if "Lives" in text] == ["Lives in Tromsø."]
    assert [fact.kind for fact in memory.facts() if "flights" in fact.text] == ["procedure"]
    assert [notes(repo)["PROFILE.md"].count(word) for word in ("flights", "## Autonomy")] == [1, 1]


def test_a_fact_is_ended_and_brought_back_by_moving_its_bullet(memory, repo, run):
    edit(repo / DINING, "- Loves figs", "\n## No longer true\n- Loves figs")
    edit(repo / DINING, "- Loves curry.", "- ~~Loves curry.~~")
    run()
    assert [fact.status for fact in memory.facts(history=True) if "Loves" in fact.text] == ["ended", "ended"]
    text = (repo / DINING).read_text()
    (repo / DINING).write_text(re.sub(r"(## No longer true\n)- Until [\d-]+: (.*\n)", r"- \2\1", text))
    run()
    assert [text for text in current(memory) if "Loves" in text] == ["Loves curry."]


def test_a_projects_page_takes_edits_to_all_that_it_lists(memory, repo, run, home):
    edit(repo / SHED, "lends a saw", "lends a drill")
    edit(repo / SHED, "With [", "Behind the house, with [")
    drop_line(repo / SHED, "roof plan")
    append(repo / SHED, "- [ ] Order the felt\n- The budget is $900\n")
    run()
    page = notes(repo)[SHED]
    assert "lends a drill" in notes(repo)[INES]
    assert [page.count(part) for part in ("drill", "Behind the house", "- [ ] Order the felt", "$900")] == [1, 1, 1, 1]
    assert not any(part in page for part in ("roof plan", "With ["))
    assert "Ines lends a saw." not in current(memory)
    assert "2 bullets added" in outcome(home)


def test_markup_in_a_bullet_is_no_part_of_its_fact(memory, repo, run):
    before = current(memory)
    edit(repo / DINING, "Loves curry", "Loves **curry**")
    append(repo / DINING, "- Eats at [Nido](https://nido.example) with [[ines|Ines]]\n")
    run()
    assert current(memory) == before | {"Eats at Nido (https://nido.example) with Ines."}


@pytest.mark.parametrize("due", ["2031-03-05", "5 March 2031"])
def test_a_task_takes_a_due_day_however_it_is_written(memory, repo, run, due):
    edit(repo / TASKS, "owner: user", f"owner: Ines, due {due}")
    run()
    assert [(fact.owner, str(fact.happens)) for fact in memory.facts() if fact.owner] == [("Ines", "2031-03-05")]


def test_a_file_that_git_ignores_is_not_overwritten(memory, repo, say, run):
    append(repo / ".gitignore", "2026-05-01.md\n")
    append(repo / "timeline/daily/2026-05-01.md", "Slept badly.\n")
    say("2026-05-01", PLUMS)
    run()
    assert re.search(r"(?s)Slept badly.*plums", (repo / "timeline/daily/2026-05-01.md").read_text())


def test_a_bullet_cut_from_one_note_and_pasted_into_another_stays_a_fact(memory, repo, run):
    append(repo / INES, re.search(r"- Loves figs.*\n", (repo / DINING).read_text())[0])
    drop_line(repo / DINING, "figs")
    run()
    assert [fact.path for fact in memory.facts() if "figs" in fact.text] == [INES]


@pytest.mark.parametrize(
    "command", [("reset", "--hard", "HEAD~1"), ("revert", "--no-edit", "HEAD"), ("commit", "--amend", "-m", "Mine")]
)
def test_undoing_a_commit_stops_nothing_and_loses_nothing(memory, repo, say, run, home, command):
    before = current(memory)
    git(repo, *command)
    say("2026-05-01", PLUMS)
    run()
    assert (current(memory), list(examine(home))) == (before | {"Loves plums."}, [])


TYPED = [
    "@",
    "- @",
    "  - @",
    "- [ ] @",
    "- [x] @",
    "# @",
    "## @",
    "### @",
    "@: yes",
    "> @",
    "1. @",
    "```@",
    "\t@",
    "| @ |",
]


@pytest.mark.parametrize("seed", range(3))
def test_no_mix_of_edits_stops_a_run_or_loses_a_typed_word(memory, repo, run, home, seed):
    chance = random.Random(seed)
    for turn in range(4):
        typed = []
        for n, (path, text) in enumerate(chance.sample(sorted(notes(repo).items()), 8)):
            lines = text.split("\n")
            for _ in range(chance.randrange(3)):
                line = lines.pop(chance.randrange(len(lines)))
                lines[chance.randrange(len(lines) + 1) : 0] = [line] * chance.randrange(3)
            typed.append(word := f"quux{'abcd'[turn]}{'abcdefgh'[n]}")
            at = chance.randrange(len(lines))
            lines[at] += chance.choice([f" {word}", *(f"\n{shape.replace('@', word)}" for shape in TYPED)])
            (repo / path).write_text("\n".join(lines))
        run()
        pages = str(notes(repo)).lower()
        assert [word for word in typed if word not in pages] == []
    assert list(examine(home)) == []
