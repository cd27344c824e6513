"""Homes of earlier releases open whole.

data/format-1.tar.xz was written by release 0.1.0 (4bb9a8a): its demo, a late log, a correction, a struck fact, a
todo, a hand edit, a forgotten phrase and a day left pending. facts.json is what that release read from it.
"""

import json
import tarfile
from dataclasses import asdict
from datetime import date
from pathlib import Path

import pytest
from repos import files, git

from nightfold import Memory
from nightfold.admin.doctor import examine
from nightfold.storage.home import Home


@pytest.fixture
def released(tmp_path):
    with tarfile.open(Path(__file__).parent / "data" / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return json.loads((tmp_path / "facts.json").read_text())


def assert_whole(released):
    for user, facts in released["facts"].items():
        found = Memory(user).facts(date.fromisoformat(released["day"]), history=True)
        kept = [json.loads(json.dumps({name: asdict(f)[name] for name in facts[0]}, default=str)) for f in found]
        assert kept == facts and len(facts) > 5


def test_a_reader_finds_every_fact_with_its_id_and_text(released):
    assert_whole(released)
    assert Memory("ada").search("where do I live")


def test_a_run_brings_the_repos_along_without_a_model_and_keeps_their_history(released, run, engine):
    engine.free, heads = False, {user.id: git(user.repo, "rev-parse", "HEAD") for user in Home().users()}
    run()
    assert [message.text for message in engine.observed] == ["Still to be read."] and not engine.shown
    assert_whole(released)
    for user in Home().users():
        assert heads[user.id].strip() in git(user.repo, "rev-list", "HEAD")
        assert json.loads(files(user.repo)[".nightfold/settings.json"])["format"] == 2
    assert list(examine(Home())) == [] and Home().pending.due() == {}


def test_a_backup_of_the_stores_alone_is_enough(released, cli):
    for user in Home().users():
        user.index.unlink()
        user.repo.rename(user.path / "moved away")
    cli("doctor", "--rewrite")
    assert_whole(released)


def test_an_edit_made_before_the_upgrade_is_taken_in(released, run):
    note = Home().user("ada").repo / next(f["path"] for f in released["paths"] if "Bergen" in f["text"])
    note.write_text(note.read_text().replace("Bergen", "Tromsø"))
    run()
    assert any("Tromsø" in fact.text for fact in Memory("ada").facts())
