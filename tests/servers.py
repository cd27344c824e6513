"""Starts servers on loopback, nightfold's as a user would, and stops them."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from nightfold import NightfoldError

NIGHTFOLD = Path(sys.executable).with_name("nightfold")
PATIENCE = 240  # seconds


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def eventually(condition, seconds=PATIENCE):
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
def chromium(**viewport):
    """Yields a page that can reach loopback only."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        )
        page = browser.new_page(viewport=viewport)
        page.set_default_timeout(PATIENCE * 1000)
        yield page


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


class Webhook(ThreadingHTTPServer):
    """Keeps what is posted, and answers with the statuses in `next`, then with 204. For None it hangs."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Hook)
        self.posts, self.next, self.released = [], [], threading.Event()


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if status := self.server.next.pop(0) if self.server.next else 204:
            self.send_response(status)
            self.end_headers()
        else:
            self.server.released.wait()

    def log_message(self, *_):
        pass
