"""Kills a process at a chosen step of its work, or fills its disk, and checks what the next run makes of it."""

import os
import resource
import shutil
import signal
import sys
import threading
from datetime import date
from multiprocessing import get_context

from lives import life
from repos import files, git, places_holding
from scripted import Scripted, rebuild

from nightfold.admin.doctor import examine
from nightfold.consolidate.run import consolidate
from nightfold.forget.erase import forget
from nightfold.forget.plan import Selection
from nightfold.ingest.formats.items import Answers
from nightfold.ingest.importer import import_path
from nightfold.storage.home import Home
from nightfold.storage.ledger import Ledger

TODAY = date(2026, 6, 1)
SYSTEM, STORAGE = ("posix", "_posixsubprocess"), ("sqlite3", "_io", "_duckdb")
HARMLESS = ("fspath", "stat", "lstat", "getpid", "fetchall", "urandom", "read")
_forks = get_context("forkserver")
_forks.set_forkserver_preload(
    [
        "nightfold.admin.doctor",
        "nightfold.forget.erase",
        "nightfold.ingest.importer",
        "nightfold.admin.rebuild",
    ]
)


def _import(home, half=1):
    (log := home.path.parent / f"{home.path.name}.jsonl").write_text(
        "".join(line.model_dump_json() + "\n" for line in life(3, 8)[half::2])
    )
    assert not import_path(home, log, Answers()).report.failed


def _run(home):
    assert not consolidate(home, Scripted(), home.pending.due(), "run", today=TODAY).failed


OPERATIONS = {
    "import": _import,
    "run": _run,
    "rebuild": lambda home: rebuild(home.user("ada"), Scripted()),
    "forget": lambda home: forget(home.user("ada"), Selection(phrases=["Graz"])),
}


def prepare(path, operation):
    """A home in which the operation is next."""
    home = Home(path)
    _import(home, 0)
    _run(home)
    for earlier in ["import", "run"][: list(OPERATIONS).index(operation)]:
        OPERATIONS[earlier](home)


def _work(path, operation, kill_at, size_limit, steps):
    """A step is a call into the operating system, SQLite or DuckDB."""

    def count(frame, event, function):
        owner = type(getattr(function, "__self__", None)).__module__
        outward = event == "c_return" and (function.__module__ in SYSTEM or owner in STORAGE)
        if outward and function.__name__ not in HARMLESS:
            steps.value += 1
            if steps.value == kill_at:
                os.killpg(0, signal.SIGKILL)  # its own group: this process and the git that it started

    os.setsid()
    if size_limit:
        sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
        resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit))
    threading.setprofile(count)  # a rebuild works in a thread
    sys.setprofile(count)
    OPERATIONS[operation](Home(path))


def attempt(template, path, operation, kill_at=None, size_limit=None):
    """Runs the operation on a copy of the template. Returns the process's exit code and the steps that it took."""
    shutil.copytree(template, path)
    steps = _forks.Value("i", 0, lock=False)
    process = _forks.Process(target=_work, args=(path, operation, kill_at, size_limit, steps))
    process.start()
    process.join()
    return process.exitcode, steps.value


def carry_on(path, operation):
    """Does what an operator would: the scheduled run, and the command that failed. Returns the files that result."""
    home = Home(path)
    _run(home)
    OPERATIONS[operation](home)
    _run(home)
    repo = home.user("ada").repo
    git(repo, "fsck", "--strict")
    assert home.pending.due() == {}
    assert list(examine(home)) == []
    ledger = Ledger(home)
    recorded = sorted(row["commit"] for row in ledger.query('SELECT "commit" FROM commits'))
    assert recorded == sorted(git(repo, "rev-list", "HEAD").split())
    if operation == "forget":
        assert places_holding("Graz", home.path) == set()
    return files(repo), ledger.query("SELECT sum(messages) AS observed FROM metrics") if operation == "run" else None
