"""Real Redis, PostgreSQL and Celery workers, on loopback. Needs Debian's redis-server and postgresql, and the extra."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import dagster as dg
import pytest
from repos import files, places_holding, subjects
from servers import NIGHTFOLD, eventually, free_port, postgres, running

from nightfold.consolidate.scope import share_out
from nightfold.pipelines.launch import instance_of
from nightfold.storage.home import Home, User

USERS = ["ada", "bo", "cy", "dee"]
SAID = [
    "I live in Kirkenes.",
    "I love jazz.",
    "I need to renew my passport.",
    "I moved to Bergen.",
    "I spent $9 on lunch.",
]


@pytest.fixture
def servers(tmp_path):
    """The settings that name them."""
    assert shutil.which("redis-server"), "apt-get install redis-server"
    port = free_port()
    with postgres() as url, running("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", cwd=tmp_path):
        yield {"broker": f"redis://127.0.0.1:{port}/0", "postgres": url}


def write_settings(home, **settings):
    home.create()
    (home.path / "nightfold.toml").write_text("".join(f"{name} = {value!r}\n" for name, value in settings.items()))


def repos(home):
    return {user: (files(home.user(user).repo), subjects(home.user(user).repo)) for user in USERS}


def events(instance, run, kind):
    """Of the run's shards."""
    return [e.dagster_event for e in instance.all_logs(run, kind) if "fold_users" in (e.step_key or "")]


def takers(instance, run):
    found = [event.engine_event_data.metadata for event in events(instance, run, dg.DagsterEventType.ENGINE_EVENT)]
    return [entry["Celery worker"].value for entry in found if "Celery worker" in entry]


@contextmanager
def halfway(home):
    """Holds each of a run's two shards before its last user, once it has committed the first."""
    first, last = zip(*([User(home, key) for key in shard] for shard in share_out(home.pending.due(), 2)), strict=True)

    def through(user):
        with user.store() as store:
            return not store.waiting()

    with last[0].lock(), last[1].lock():
        yield lambda: eventually(lambda: all(map(through, first)))


@pytest.mark.servers
def test_two_workers_write_what_one_process_does_even_if_one_is_killed(servers, home, say, cli, tmp_path):
    alone = Home(tmp_path / "alone")

    def live(month):
        """Gives both homes the month's messages, and returns what one process makes of them."""
        log = tmp_path / f"{month}.csv"
        rows = [
            f"{user},2026-{month}-{day:02}T12:00:00Z,user,{SAID[(day + n) % len(SAID)]}"
            for n, user in enumerate(USERS)
            for day in range(1, 13)
        ]
        log.write_text("\n".join(["user,time,role,text", *rows]))
        for place in (home, alone):
            cli("import", log, "--home", place.path)
        cli("run", "--home", alone.path)
        return repos(alone)

    write_settings(alone, workers=1)
    write_settings(home, workers=1, **servers)
    with ExitStack() as stack:
        workers = [stack.enter_context(running(NIGHTFOLD, "worker")) for _ in range(2)]
        instance = stack.enter_context(instance_of(home))
        expected = live("01")
        with halfway(home) as reached:
            run = stack.enter_context(running(NIGHTFOLD, "run"))
            reached()
        assert run.wait(120) == 0
        assert len(set(takers(instance, instance.get_run_ids(limit=1)[0]))) == 2
        assert repos(home) == expected

        expected = live("02")
        with halfway(home) as reached:
            run = stack.enter_context(running(NIGHTFOLD, "run"))
            reached()
            os.killpg(workers[0].pid, signal.SIGKILL)
        (run_id,) = instance.get_run_ids(limit=1)
        eventually(lambda: events(instance, run_id, dg.DagsterEventType.STEP_SUCCESS))
        # The other worker would take the lost step too, but it looks for such steps only every 100 seconds.
        stack.enter_context(running(NIGHTFOLD, "worker", env=os.environ | {"NIGHTFOLD_STEP_SECONDS": "1"}))
        assert run.wait(180) == 0
        assert len(takers(instance, run_id)) == 3
        assert repos(home) == expected
        assert home.pending.due() == {}
        assert cli("sql", "SELECT count(*) FROM commits", "--json").stdout.count("96") == 1
    dump = subprocess.run(["pg_dump", servers["postgres"]], check=True, capture_output=True, text=True).stdout
    assert run_id in dump
    assert "Kirkenes" not in dump
    assert all(place.startswith("users/") for place in places_holding("Kirkenes", home.path))


@pytest.mark.servers
def test_a_server_that_is_down_is_named_without_its_password(servers, home, cli):
    for name, url in servers.items():
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            down = f"{url.partition(':')[0]}://ada:sesame@127.0.0.1:{closed.getsockname()[1]}/0"
            write_settings(home, **servers | {name: down})
            shown = cli("worker", code=1).output
        assert f"`{name}` setting" in shown
        assert "sesame" not in shown


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({}, "no broker"), ({"broker": "redis://127.0.0.1"}, "needs `postgres`"), ({"postgres": "db"}, "postgresql://")],
)
def test_a_worker_says_which_setting_it_lacks(home, cli, settings, cause):
    write_settings(home, **settings)
    assert cause in cli("worker", code=1).output
