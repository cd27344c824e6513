"""Time `context` over HTTP while a backfill of the same users runs, and afterwards.

    python benchmarks/context_latency.py DATA [--period monthly]

DATA holds Memora (geniesinc/Memora, Apache-2.0), as benchmarks/corpora.py describes. As in a live chat, a message is
posted before each request, so no answer comes from a warm view. Every other request has a query.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from statistics import quantiles

import httpx2
from corpora import Person, memora

from nightfold.ingest.intake import Intake
from nightfold.storage.home import Home

NIGHTFOLD, PAUSE, IDLE_SECONDS = str(Path(sys.executable).with_name("nightfold")), 0.1, 30


def measure(title: str, client: httpx2.Client, people: list[Person], going: Callable[[], bool]) -> None:
    times: dict[bool, list[float]] = {False: [], True: []}
    said = [[line.text for line in person.lines if line.role == "user"] for person in people]
    for turn in itertools.takewhile(lambda _: going(), itertools.count()):
        n, asks = turn // 2 % len(people), bool(turn % 2)
        user, text = {"user": people[n].user}, said[n][turn % len(said[n])]
        line = {"time": datetime.now(UTC).isoformat(), "role": "user", "text": text, "conversation": "live"}
        client.post("/v1/messages", params=user, json={"messages": [line]}).raise_for_status()
        start = time.perf_counter()
        client.post("/v1/tools/context", params=user, json={"query": text if asks else None}).raise_for_status()
        times[asks].append(1000 * (time.perf_counter() - start))
        time.sleep(PAUSE)
    for asks, found in times.items():
        cuts, kind = quantiles(found, n=20, method="inclusive"), "with a query" if asks else "without"
        print(f"{title}, {kind}: p50 {cuts[9]:.0f} ms, p95 {cuts[18]:.0f} ms, max {max(found):.0f} ms, n {len(found)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--period", default="monthly", choices=["weekly", "monthly", "quarterly"])
    arguments = parser.parse_args()
    people = list(memora(arguments.data, arguments.period))
    print(f"{len(people)} users, {sum(len(person.lines) for person in people):,} messages")
    with tempfile.TemporaryDirectory() as home:
        for person in people:
            Intake(Home(home).user(person.user, create=True)).add(person.lines)
        command = [NIGHTFOLD, "--home", home]
        server = subprocess.Popen([*command, "serve", "--port", "0"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        try:
            assert server.stdout
            address, token = server.stdout.readline().decode().split()[1].split("/?token=")
            with httpx2.Client(base_url=address, headers={"Authorization": f"Bearer {token}"}, timeout=120) as client:
                for person in people:  # loads the encoder and each user's messages
                    client.post("/v1/tools/context", params={"user": person.user}, json={"query": "hello"})
                with subprocess.Popen([*command, "run"]) as backfill:
                    measure("during the backfill", client, people, lambda: backfill.poll() is None)
                end = time.monotonic() + IDLE_SECONDS
                measure("afterwards", client, people, lambda: time.monotonic() < end)
        finally:
            server.terminate()
            server.wait()


if __name__ == "__main__":
    main()
