"""A full disk is one line on the terminal, whichever library meets it."""

import errno
import os
import sqlite3
from pathlib import Path

import pytest
import sqlalchemy

from nightfold.admin.status import user_status
from nightfold.storage.space import DISK_FULL, is_disk_full


def test_a_run_on_a_full_disk_says_so_and_the_next_one_works(cli, say, home):
    def allow_no_growth(database, _):
        database.execute("PRAGMA max_page_count = 1")

    say("2026-03-14", "ok")
    sqlalchemy.event.listen(sqlalchemy.Engine, "connect", allow_no_growth)
    try:
        assert cli("run", code=1).output == f"Error: {DISK_FULL}\n"
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "connect", allow_no_growth)
    cli("run")
    assert not home.pending.due()


def test_a_user_whose_day_meets_a_full_disk_has_that_as_the_cause(say, run, home, engine, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    say("2026-03-14", "Rows. {about=sport}")
    monkeypatch.setattr(engine, "observe", no_room)
    run(fails=True)
    assert user_status(home.user("ada"), []).cause == DISK_FULL


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's device that is always full")
def test_a_full_disk_is_found_behind_another_error():
    with pytest.raises(OSError) as full:
        Path("/dev/full").write_text("x")
    wrapped = RuntimeError("the step failed")
    wrapped.__cause__ = full.value
    assert is_disk_full(wrapped, None)


def test_a_failed_read_on_a_disk_with_room_is_not_called_a_full_disk(tmp_path):
    assert not is_disk_full(sqlite3.OperationalError("disk I/O error"), tmp_path)
