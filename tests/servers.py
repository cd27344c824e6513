"""Starts nightfold's servers as a user would, and stops them."""

import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

NIGHTFOLD = Path(sys.executable).with_name("nightfold")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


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
