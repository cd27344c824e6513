"""Rows about many messages."""

from collections.abc import Iterator
from dataclasses import replace

import corpora

from timing.bench import DAILY, Bench, Cost, command

PEER_MESSAGES = 8000  # mem0 slows down as it fills, so a short log is in its favour


def load_quarterly(bench: Bench) -> tuple[int, Cost, Cost]:
    lines = [line for person in bench.quarterly for line in person.lines[: bench.sized(len(person.lines))]]
    home = bench.home("quarterly")
    return len(lines), bench.feed(home, lines), command(home, "run")


def throughput(bench: Bench) -> Iterator[str]:
    """Import and run Memora quarterly. Goal: 2x the messages a second of mem0, in 1 GB a process."""
    count, imported, ran = load_quarterly(bench)
    rate = count / (imported.wall + ran.wall)
    yield f"import {count:,} messages: {imported}"
    yield f"run: {ran}"
    yield f"all in: {rate:,.0f} messages/s, and {count / (imported.cpu + ran.cpu):,.0f} a second of CPU"
    if bench.mem0:
        first, chats = bench.quarterly[0], list(corpora.locomo(bench.data))
        sample = replace(first, lines=first.lines[: bench.sized(PEER_MESSAGES)])
        home, lines = bench.home("chats"), [line for chat in chats for line in chat.lines]
        on_chats = len(lines) / (bench.feed(home, lines).wall + command(home, "run").wall)
        for name, person, ours in ("Memora", sample, rate), ("LoCoMo", replace(chats[0], questions=[]), on_chats):
            theirs = bench.peer(person)["messages a second"]
            yield f"{name}: {ours:,.0f} messages/s; mem0 on {len(person.lines):,}: {theirs:,.0f}; {ours / theirs:.2f}x"


def scaling(bench: Bench) -> Iterator[str]:
    """Import and run ten times the users, days or messages a day. Goal: 12x the time."""

    def cost(users: int = 1, days: int = 1, daily: int = DAILY) -> Cost:
        home = bench.home(f"scaling-{users}-{days}-{daily}")
        (home.path / "nightfold.toml").write_text("workers = 1\n")  # so that both sizes start the same processes
        imported, ran = bench.feed(home, bench.made_up(users, days, daily)), command(home, "run")
        return Cost(imported.wall + ran.wall, imported.cpu + ran.cpu, max(imported.megabytes, ran.megabytes))

    least = cost()
    yield f"start-up, which is one user-day: {least}"
    for name, label, full in ("users", "users", 50), ("days", "days", 70), ("daily", "messages a day", 3000):
        size = bench.sized(full, 2)
        small, large = cost(**{name: size}), cost(**{name: size * 10})
        net = (large.cpu - least.cpu) / (small.cpu - least.cpu)
        yield (
            f"{size:,} to {size * 10:,} {label}: {small.wall:.1f} to {large.wall:.1f} s, "
            f"{large.wall / small.wall:.1f}x; CPU beyond start-up {net:.1f}x; "
            f"{small.megabytes:.0f} to {large.megabytes:.0f} MB"
        )
