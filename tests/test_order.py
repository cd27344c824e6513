"""The same logs give the same files in any order of arrival, and a rerun is free."""

import random
from datetime import date
from itertools import groupby

import pytest
from lives import life
from repos import files, git
from scripted import Scripted

from nightfold import Memory
from nightfold.admin.doctor import examine
from nightfold.consolidate.run import consolidate
from nightfold.ingest.intake import Intake
from nightfold.notes import layout
from nightfold.storage.home import Home


def deliver(path, batches, today):
    home, engine = Home(path), Scripted()
    for batch in batches:
        Intake(home.user("ada", create=True)).add(batch)
        report = consolidate(home, engine, home.pending.due(), "run", today=today)
        assert not report.failed
    return home


@pytest.mark.parametrize("seed", range(6))
def test_any_order_of_arrival_gives_the_same_files(tmp_path, monkeypatch, seed):
    if seed % 2:  # notes split and archive early
        for name, value in {"ONE_PAGE": 3, "PART": 2, "RECENT_PAST": 1}.items():
            monkeypatch.setattr(layout, name, value)
    lines, chance = life(seed), random.Random(seed)
    today = lines[-1].time.date() if seed % 3 else date(2026, 6, 1)
    days = [list(found) for _, found in groupby(lines, lambda line: line.time.date())]
    scattered = chance.sample(lines, len(lines))
    orders = {
        "day by day": days,
        "backwards": days[::-1],
        "shuffled and repeated": chance.sample(days + days[:4], len(days) + 4),
        "scattered": [scattered[n::5] for n in range(5)],
    }
    expected = files(deliver(tmp_path / "range", [lines], today).user("ada").repo)
    assert any(path.startswith("knowledge/") for path in expected)
    for name, batches in orders.items():
        home = deliver(tmp_path / name, batches, today)
        assert files(home.user("ada").repo) == expected, name
    assert list(examine(home)) == []  # what was kept up step by step equals what the journal gives at once


def test_a_rerun_asks_nothing_and_commits_nothing(home, engine, run):
    user, engine.free = home.user("ada", create=True), False
    Intake(user).add(life(1))
    run()
    head, asked = git(user.repo, "rev-parse", "HEAD"), (len(engine.observed), len(engine.shown))
    Intake(user).add(life(1))
    assert home.pending.due() == {}
    with user.store() as store, store.transaction():
        store.wait(store.days())
    run()
    assert (git(user.repo, "rev-parse", "HEAD"), (len(engine.observed), len(engine.shown))) == (head, asked)


@pytest.mark.parametrize("free", [True, False])
def test_a_late_log_appends_commits_and_does_not_beat_a_newer_statement(say, run, engine, home, free):
    engine.free = free
    say("2026-04-02", "Lives in Bergen. {about=home; topic=city}")
    say("2026-04-05", "Likes jazz. {kind=preference; about=jazz; stance=like}")
    run()
    memory = Memory("ada")
    head, shown = git(memory.path, "rev-parse", "HEAD"), memory.facts()[0].id
    engine.observed.clear(), engine.shown.clear()
    say("2026-01-10", "Lives in Oslo. {about=home; topic=city}")
    say("2026-03-10", "Lives in Bergen. {about=home; topic=city}")
    run()
    assert head.strip() in git(memory.path, "rev-list", "HEAD~2")
    assert [(f.text, f.status, f.until) for f in memory.facts(history=True)][:2] == [
        ("Lives in Oslo.", "superseded", date(2026, 3, 10)),
        ("Lives in Bergen.", "current", None),
    ]
    assert memory.fact(shown).since == date(2026, 3, 10)
    assert len(engine.observed) == 2
    assert free or len(engine.shown) <= 4  # each late day, and one more for each
