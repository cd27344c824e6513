"""What all rows share: logs of any size, homes, and clocks."""

import json
import resource
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cache, cached_property
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import corpora

from nightfold.consolidate.run import consolidate
from nightfold.engines import Engine, load_engine
from nightfold.log import Line
from nightfold.settings import Settings
from nightfold.storage.home import Home

NIGHTFOLD = Path(sys.executable).with_name("nightfold")
METERED: list[str | Path] = [sys.executable, "-I", Path(__file__).with_name("metered.py"), NIGHTFOLD]
DAILY = 20  # messages a user and day
YESTERDAY = datetime.now(UTC).date() - timedelta(1)


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float = 0  # of the largest process

    def __str__(self) -> str:
        return f"{self.wall:.1f} s, {self.cpu:.1f} s of CPU, {self.megabytes:.0f} MB a process"


def command(home: Home, *arguments: object) -> Cost:
    done = subprocess.run([*METERED, "--home", home.path, *map(str, arguments)], check=True, stdout=subprocess.PIPE)
    return Cost(*json.loads(done.stdout))


def timed(work: Callable[[], object]) -> Cost:
    """In this process. CPU time includes that of the commands it starts."""

    def cpu() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    wall, before = time.perf_counter(), cpu()
    work()
    return Cost(time.perf_counter() - wall, cpu() - before)


def middle(costs: Iterable[Cost]) -> Cost:
    return Cost(*map(median, zip(*costs, strict=True)))


@cache
def _warm_engine() -> Engine:
    return load_engine(Settings())


def fold(home: Home, engine: Engine | None = None) -> Cost:
    """Consolidates what is pending without Dagster, whose start-up would hide small differences."""

    def work() -> None:
        report = consolidate(home, engine or _warm_engine(), home.pending.due(), "benchmark")
        assert not (report.failed or report.halted), report

    return timed(work)


def wait_for(condition: Callable[[], object], server: subprocess.Popen[Any], pause: float = 0.2) -> None:
    while not condition():
        if server.poll() is not None:
            raise SystemExit("the server ended early; --keep keeps its log")
        time.sleep(pause)


@contextmanager
def serving(home: Home, name: str, costs: list[Cost] | None = None) -> Iterator[tuple[int, subprocess.Popen[Any]]]:
    """Runs `nightfold ui` or `nightfold serve` on a free port. Once it has ended, `costs` gets what it used."""

    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with home.path.with_suffix(".log").open("ab") as log:
        arguments: list[str | Path] = [*METERED, "--home", home.path, name, "--port", str(port)]
        server = subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=log)
    try:
        wait_for(listens, server)
        yield port, server
    finally:
        server.terminate()
        used = server.communicate()[0]
    if costs is not None:
        costs.append(Cost(*json.loads(used)))


@dataclass
class Bench:
    data: Path
    folder: Path
    scale: float
    mem0: Path | None

    def sized(self, full: int, least: int = 1) -> int:
        return max(least, round(full * self.scale))

    @cached_property
    def quarterly(self) -> list[corpora.Person]:
        return list(corpora.memora(self.data, "quarterly"))

    @cached_property
    def _talk(self) -> list[Line]:
        return [line for person in self.quarterly for line in person.lines]

    def made_up(self, users: int, days: int, daily: int = DAILY, last: date = YESTERDAY) -> Iterator[Line]:
        """Memora's talk, dealt out to other users and days. A user's day is the same in every log that has it."""
        for user in range(users):
            for day in (last - timedelta(n) for n in reversed(range(days))):
                start = datetime(day.year, day.month, day.day, tzinfo=UTC)
                first = (user * 389 - (YESTERDAY - day).days) * daily
                for n in range(daily):
                    line = self._talk[(first + n) % len(self._talk)]
                    placed = {"conversation": f"{day} {line.conversation}", "id": str(n), "user": f"user-{user}"}
                    yield line.model_copy(update=placed | {"time": start + timedelta(n / daily / 2)})

    def home(self, name: str) -> Home:
        (home := Home(self.folder / name)).create()
        return home

    def log(self, lines: Iterable[Line]) -> Path:
        return corpora.write_log(self.folder / "log.jsonl", lines)

    def feed(self, home: Home, lines: Iterable[Line]) -> Cost:
        return command(home, "import", self.log(lines))

    def peer(self, person: corpora.Person) -> dict[str, float]:
        """What mem0 takes to store this person's conversations, and to search them."""
        assert self.mem0
        sessions: dict[str | None, list[dict[str, str]]] = {}
        for line in person.lines:
            role = "user" if line.role == "user" else "assistant"
            sessions.setdefault(line.conversation, []).append({"role": role, "content": line.text})
        given = {
            "sessions": [[messages, person.facts[str(name)]] for name, messages in sessions.items()],
            "queries": [text for text, _ in person.questions],
        }
        script: list[str | Path] = [self.mem0, "-I", Path(__file__).with_name("peer.py")]
        done = subprocess.run(script, input=json.dumps(given).encode(), check=True, stdout=subprocess.PIPE)
        return dict(json.loads(done.stdout))
