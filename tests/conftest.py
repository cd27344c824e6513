import itertools
import os
import threading

import pytest
from click.testing import CliRunner
from loopback import KEY, Server
from scripted import Scripted, day
from servers import Webhook

from nightfold.admin.status import user_status
from nightfold.consolidate.run import consolidate, mark_hand_edits
from nightfold.ingest.intake import Intake
from nightfold.interfaces.cli import main
from nightfold.log import Line
from nightfold.storage.home import Home, User


@pytest.fixture(autouse=True)
def _own_environment(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("NIGHTFOLD_", "OPENAI_", "DAGSTER_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("NIGHTFOLD_HOME", str(tmp_path / "home"))


@pytest.fixture
def home():
    return Home()


@pytest.fixture
def cli():
    """Runs a command in this process, and checks its exit code."""

    def invoke(*arguments, code=0, **options):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
        assert result.exit_code == code, result.output
        return result

    return invoke


@pytest.fixture
def engine():
    return Scripted()


@pytest.fixture
def server(monkeypatch):
    """The home's engine is `openai`, and talks to this server."""
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name, value in {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": KEY, "NIGHTFOLD_ENGINE": "openai"}.items():
            monkeypatch.setenv(name, value)
        yield server
        server.shutdown()


@pytest.fixture
def webhook(monkeypatch):
    with Webhook() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("NIGHTFOLD_WEBHOOK", f"http://127.0.0.1:{server.server_port}/hooks/T0ken")
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def say(home):
    """Stores a message. `when` is a day or a time; its conversation is its day unless one is given."""
    count = itertools.count()

    def store(when, text, role="user", user="ada", **more):
        n = next(count)
        time = when if "T" in when else f"{when}T12:{n // 60 % 60:02}:{n % 60:02}Z"
        fields = {"conversation": when[:10], "id": f"m{n}"} | more
        return Intake(home.user(user, create=True)).add([Line(time=time, role=role, text=text, **fields)])

    return store


@pytest.fixture
def run(engine):
    """Consolidates what is pending, without Dagster, and insists that it all worked unless told otherwise."""

    def consolidate_pending(today=None, using=None, fails=False):
        mark_hand_edits(home := Home())
        report = consolidate(home, using or engine, home.pending.due(), "test-run", today=today and day(today))
        assert bool(report.failed) == fails, [user_status(User(home, key), []).cause for key in report.failed]
        return report

    return consolidate_pending
