"""Starts servers on loopback, nightfold's as a user would, and stops them."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from nightfold import NightfoldError

NIGHTFOLD = Path(sys.executable).with_name("nightfold")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def eventually(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError, KeyError, NightfoldError):
            if found := condition():
                return found
        time.sleep(0.5)
    pytest.fail("timed out")


@contextmanager
def running(*command, stop=signal.SIGKILL, **options):
    with subprocess.Popen(list(map(str, command)), start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, stop)


@contextmanager
def postgres(password="Pr4wn-c0cktail"):
    """Yields its URL."""
    programs, port = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None), free_port()
    assert programs, "apt-get install postgresql"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(password)
        owner = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(folder, "postgres")
            owner |= {"user": "postgres", "group": "postgres"}
        options = ["-N", "-E", "UTF8", "-A", "md5", "--pwfile", "password", "-U", "tests"]
        subprocess.run([programs / "initdb", *options, "db"], check=True, **owner)
        local = ["-h", "127.0.0.1", "-p", str(port)]
        with running(programs / "postgres", "-D", "db", "-F", "-k", "", *local, stop=signal.SIGINT, **owner):
            ready = [programs / "pg_isready", "-U", "tests", "-d", "postgres", *local]
            eventually(lambda: subprocess.run(ready).returncode == 0)
            yield f"postgresql://tests:{password}@127.0.0.1:{port}/postgres"


@contextmanager
def started(*arguments, **options):
    process = subprocess.Popen([NIGHTFOLD, *map(str, arguments)], text=True, **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait(60)


@contextmanager
def serving(home, port=0, log=None):
    """Yields the link that `nightfold serve` prints."""
    with started("serve", "--home", home, "--port", port, stdout=subprocess.PIPE, stderr=log) as process:
        yield process.stdout.readline().split()[1]
