"""After a kill, a full disk, an overlap or a restore, the next run needs no repair by hand."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import crashes
import pytest
from lives import life
from repos import files, git, places_holding
from scripted import Scripted

from nightfold import Memory
from nightfold.admin.doctor import examine
from nightfold.admin.users import configure
from nightfold.api.corrections import correct
from nightfold.consolidate.run import consolidate
from nightfold.ingest.intake import Intake
from nightfold.storage import ledger, repo
from nightfold.storage.erasure import erased_until
from nightfold.storage.home import Home

MANUAL = Path(__file__).parent.parent / "docs" / "safety.md"


@pytest.mark.parametrize("operation", crashes.OPERATIONS)
def test_a_kill_or_a_full_disk_loses_and_doubles_nothing(tmp_path, operation):
    crashes.prepare(template := tmp_path / "template", operation)
    code, steps = crashes.attempt(template, tmp_path / "calm", operation)
    assert code == 0
    expected, chance = crashes.carry_on(tmp_path / "calm", operation), random.Random(operation)
    for step in [chance.randrange(1, steps // 2), *chance.sample(range(steps * 4 // 5, steps * 19 // 20), 2)]:
        assert crashes.attempt(template, tmp_path / str(step), operation, kill_at=step)[0] == -signal.SIGKILL
        assert crashes.carry_on(tmp_path / str(step), operation) == expected, step
    assert crashes.attempt(template, tmp_path / "full", operation, size_limit=30_000)[0] == 1
    assert crashes.carry_on(tmp_path / "full", operation) == expected


def test_runs_imports_and_readers_overlap_and_no_reader_sees_half_a_day(home, say, run):
    def pair(n):
        return f"Lives in town {n}. {{about=home; topic=city}} && Works at firm {n}. {{about=work; topic=employer}}"

    def write(days):
        for n in days:
            say(str(date(2026, 1, 1) + timedelta(n)), pair(n), id=f"d{n}")
            own = Home()
            assert not consolidate(own, Scripted(), own.pending.due(), "run").failed

    def read():
        memory, seen = Memory("ada"), set()
        while not finished.wait(0.005):
            town, firm = (fact.text.split()[-1] for fact in memory.facts())
            assert town == firm
            seen.add(town)
        return seen

    write([0])
    finished = threading.Event()
    with ThreadPoolExecutor() as pool:
        reader = pool.submit(read)
        try:
            list(pool.map(write, [range(1, 10, 2), range(2, 10, 2)]))
        finally:
            finished.set()
    assert len(reader.result()) > 1
    assert [fact.text for fact in Memory("ada").facts()] == ["Lives in town 9.", "Works at firm 9."]
    assert home.pending.due() == {}
    assert list(examine(home)) == []


@pytest.fixture
def user(home, run):
    Intake(user := home.user("ada", create=True)).add(life(2, 6))
    run()
    return user


def test_a_backup_without_what_is_derived_restores_elsewhere(user, home, tmp_path, monkeypatch, run):
    facts = Memory("ada").facts(history=True)
    with tarfile.open(tmp_path / "backup.tar", "w") as tar:
        tar.add(home.path, "restored", filter=lambda entry: None if entry.name.endswith("index.sqlite") else entry)
    shutil.rmtree(home.path)
    with tarfile.open(tmp_path / "backup.tar") as tar:
        tar.extractall(tmp_path, filter="tar")
    monkeypatch.setenv("NIGHTFOLD_HOME", str(tmp_path / "restored"))
    assert Memory("ada").facts(history=True) == facts
    Intake(Home().user("ada")).add(life(5, 3))
    run()
    assert list(examine(Home())) == []


def test_the_manuals_backup_is_safe_during_a_run_and_restores(user, home, tmp_path, monkeypatch, run, engine, cli):
    script = re.search(r"```sh\n(# Back up.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    reconcile, backup = engine.reconcile, tmp_path / "backup"

    def meanwhile(working_set, meter):
        if not backup.exists():
            subprocess.run(["sh", "-ec", script], env=os.environ | {"BACKUP": str(backup)}, check=True)
        return reconcile(working_set, meter)

    correct(user, Memory("ada").facts()[0].id, "I keep bees")
    (erased := Memory("ben", create=True)).forget_all()
    Intake(user).add(life(5, 3))
    engine.reconcile = meanwhile
    run()
    monkeypatch.setenv("NIGHTFOLD_HOME", str(backup))
    cli("doctor", "--rewrite")
    engine.observed.clear()
    run()
    assert files(Home().user("ada").repo) == files(user.repo)
    assert (engine.observed, list(examine(Home()))) == ([], [])
    assert Home().pending.first_month() == home.pending.first_month()
    assert erased_until(Home().by_key(erased.user.key))


def test_a_store_from_an_earlier_moment_than_its_repo_is_named(user, say, run, cli):
    earlier = (user.path / "store.sqlite").read_bytes()
    say("2026-07-01", "Rows. {about=rowing}")
    run()
    (user.path / "store.sqlite").write_bytes(earlier)
    assert "ahead of the store" in cli("doctor", code=1).output
    shutil.rmtree(user.repo)
    cli("doctor", "--rewrite")
    assert cli("doctor").output == "All is in order.\n"


def test_doctor_makes_a_damaged_index_and_ledger_again(user, home, cli):
    facts, lineage = Memory("ada").facts(), cli("sql", "SELECT * FROM lineage ORDER BY observation").output
    user.index.write_bytes(b"not a database" * 100)
    for table in ("commit_rows", "lineage_rows"):
        next((home.path / "ledger" / table).iterdir()).write_bytes(b"PAR1")
    assert len(json.loads(cli("doctor", "--json").output)) == 4
    assert cli("doctor").output == "All is in order.\n"
    assert (Memory("ada").facts(), cli("sql", "SELECT * FROM lineage ORDER BY observation").output) == (facts, lineage)


def test_doctor_writes_a_lost_repo_again_only_when_told_to(user, cli):
    before = files(user.repo)
    shutil.rmtree(user.repo)
    assert "--rewrite" in cli("doctor", code=1).output
    cli("doctor", "--rewrite")
    assert files(user.repo) == before


def test_a_newer_format_is_refused_by_name(user, home, cli, run, say):
    settings = user.repo / ".nightfold" / "settings.json"
    settings.write_text(settings.read_text().replace('"format": 2', '"format": 3'))
    say("2026-07-01", "Hello.")
    run(fails=True)
    assert f"{user.repo} has format 3" in cli("status", "--check", code=1).output
    stamp = home.path / "home.json"
    stamp.write_text(stamp.read_text().replace('"format": 2', '"format": 7'))
    assert f"{home.path} has format 7" in cli("facts", "ada", code=1).output


def test_packs_and_ledger_files_are_merged_as_they_gather(home, say, run, monkeypatch):
    monkeypatch.setattr(repo, "MOST_PACKS", 3)
    monkeypatch.setattr(ledger, "MOST_FILES", 3)
    for n in range(1, 9):
        say(f"2026-01-0{n}", f"Owns stamp {n}. {{about=stamp {n}}}")
        run()
    assert len(list(home.user("ada").repo.glob(".git/objects/pack/*.pack"))) <= 3
    assert len(list(home.path.glob("ledger/commit_rows/*"))) <= 3
    assert list(examine(home)) == []


def test_users_words_stay_in_their_own_folders(home, say, cli, tmp_path):
    ids = ["../quokka", "Numbat", "numbat", "wömbat 😀", "dingo" * 400, "--bilby'; DROP TABLE x"]
    log = tmp_path / "platypus.jsonl"
    said = [
        {"user": user, "conversation": f"echidna{n}", "text": f"My sister Zq{n}x lives in Zq{n}xville."}
        for n, user in enumerate(ids)
    ]
    log.write_text("".join(json.dumps(line | {"time": "2026-03-02T12:00Z", "role": "user"}) + "\n" for line in said))
    cli("import", log)
    cli("run")
    broken = home.user(ids[0])
    (broken.repo / "PROFILE.md").write_text("Zq0x")
    (broken.repo / "entities/people/zq0x.md").write_text("broken")
    cli("run")
    git(broken.repo, "switch", "-c", "Zq0x")
    (broken.repo / "PROFILE.md").write_text("Zq0x again")
    assert "not on its branch" in cli("run", code=1).output
    for n, user in enumerate(ids):
        assert {place.split("/")[1] for place in places_holding(f"Zq{n}x", home.path)} == {home.user(user).key}
        assert f"Zq{n}xville" in Memory(user).facts()[0].text
    for word in ("quokka", "numbat", "mbat 😀", "dingodingo", "bilby", "echidna", "platypus"):
        assert {place.split("/")[0] for place in places_holding(word, home.path)} == {"users"}, word
    assert home.path.stat().st_mode & 0o777 == 0o700
    assert "'--bilby" in cli("sql", "--csv", "SELECT user FROM commits").output


@pytest.mark.parametrize("damage", ["store overwritten", "store emptied", "repo removed"])
def test_one_users_damage_is_named_and_stops_nobody_else(user, home, say, run, cli, damage):
    say("2026-07-01", "Hello.")
    say("2026-07-01", "Rows. {about=rowing}", user="bo")
    if damage == "repo removed":
        shutil.rmtree(user.repo)
    else:
        (user.path / "store.sqlite").write_bytes(b"noise" * 999 * (damage == "store overwritten"))
    assert list(run(fails=True).failed) == [user.key]
    assert len(Memory("bo").facts()) == 1
    assert "restore" in cli("status", "--user", user.key, "--check", code=1).output
    assert str(user.path) in cli("doctor", code=1).output
    assert "bo" in cli("sql", "FROM lineage").output
    assert "Error: " in cli("correct", "ada", "x", code=1).output


def test_a_damaged_stamp_and_unusable_arguments_are_named(user, home, cli):
    assert "UTF-8" in cli("remember", "\udcff", "I row", code=1).output
    assert "not valid text" in cli("correct", "ada", "\udcff", code=1).output
    assert "empty" in cli("sql", " ", code=1).output
    (home.path / "home.json").write_text("")
    assert "home.json is damaged" in cli("status", code=1).output


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_a_run_leaves_one_flag_for_the_next_expiry_and_no_other(home, say, run, zone):
    configure(home, "ada", timezone=zone)
    today = datetime.now(ZoneInfo(zone)).date()
    for n in (0, 1):
        say("2026-01-01", f"Has exam {n}. {{kind=event; about=exam {n}; expires={today + timedelta(n)}}}")
    run()
    note = home.user("ada").repo / Memory("ada").facts()[0].path
    note.write_text(note.read_text().replace("# General", "# General\n- [ ] Buy pencils"))
    run()
    assert len(list(home.path.glob("pending/*/*"))) == 1 and home.pending.due() == {}
    with home.user("ada").store() as store:
        assert store.next_expiry.astimezone(ZoneInfo(zone)).isoformat().startswith(f"{today + timedelta(1)}T00:00")
