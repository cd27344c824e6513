"""Rows about many days."""

from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import partial
from statistics import mean

from nightfold.pipelines.building import job_for
from nightfold.pipelines.launch import instance_of
from nightfold.pipelines.requests import RANGE_END, RANGE_START
from nightfold.storage.home import Home
from timing.bench import YESTERDAY, Bench, Cost, command, fold, middle, timed

WARM_DAYS, COLD_DAYS = 9, 3
SINGLE_RUNS = 20  # of a day each, whose mean stands for all days


def history(bench: Bench) -> Iterator[str]:
    """One more day with 1,000 days behind. Goal: 1.5x the time with 10 behind."""
    further = [YESTERDAY - timedelta(n) for n in reversed(range(WARM_DAYS + COLD_DAYS))]
    homes = {days: bench.home(f"history-{days}") for days in (10, bench.sized(1000, 11))}
    for days, home in homes.items():
        bench.feed(home, bench.made_up(1, days, last=further[0] - timedelta(1)))
        fold(home)
    ways: list[tuple[str, list[date], Callable[[Home], Cost]]] = [
        ("in a warm process", further[:WARM_DAYS], fold),
        ("`nightfold run`", further[WARM_DAYS:], lambda home: command(home, "run")),
    ]
    for way, sample, work in ways:
        costs: dict[int, list[Cost]] = {days: [] for days in homes}
        for day in sample:
            for days, home in homes.items():
                bench.feed(home, bench.made_up(1, 1, last=day))
                costs[days].append(work(home))
        short, long = map(middle, costs.values())
        yield (
            f"{way}: {short.wall * 1000:,.0f} ms after 10 days, {long.wall * 1000:,.0f} ms after {max(homes):,}: "
            f"{long.wall / short.wall:.2f}x; CPU {long.cpu / short.cpu:.2f}x"
        )
    size = sum(file.stat().st_blocks for file in homes[max(homes)].path.glob("users/**/*")) * 512
    yield f"disk: {size / 1e6:.1f} MB for the longer history"


def _in_process(home: Home, first: date, last: date) -> Cost:
    """A run for a range, with the tags that a backfill from the UI has."""
    job, tags = job_for(str(home.path), "consolidate"), {RANGE_START: str(first), RANGE_END: str(last)}
    quiet = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
    with instance_of(home) as instance:
        return timed(partial(job.execute_in_process, quiet, instance, tags=tags))


def backfill(bench: Bench) -> Iterator[str]:
    """A 365-day backfill. Goal: 10x as fast as in-process runs of a day each, and empty days next to nothing."""
    count = bench.sized(365, 3)
    days = [YESTERDAY - timedelta(n) for n in reversed(range(count))]
    whole, single = bench.home("backfill"), bench.home("backfill-single")
    for home in whole, single:
        bench.feed(home, bench.made_up(1, count))
    ranged = command(whole, "run", "--from", days[0], "--to", days[-1])
    each = [_in_process(single, day, day) for day in days[: SINGLE_RUNS + 1]][1:]  # the first loads the engine
    wall, cpu, _ = (mean(figures) * count for figures in zip(*each, strict=True))
    yield f"{count} days as one `nightfold run`: {ranged}"
    yield f"as a run a day, extrapolated from {len(each)}: {wall:.0f} s"
    yield f"the backfill is {wall / ranged.wall:.1f}x as fast; CPU {cpu / ranged.cpu:.1f}x"

    def ends(name: str, first: date) -> Home:
        home = bench.home(name)
        bench.feed(home, [*bench.made_up(1, 1, last=first), *bench.made_up(1, 1)])
        return home

    ways: dict[str, Callable[[Home, date], Cost]] = {
        "`nightfold run`": lambda home, first: command(home, "run", "--from", first, "--to", days[-1]),
        "as the UI runs it": lambda home, first: _in_process(home, first, days[-1]),
    }
    for n, (way, work) in enumerate(ways.items()):
        near, far = (work(ends(f"ends-{n}-{first}", first), first).wall for first in (days[-2], days[0]))
        empty = (far - near) / (count - 2) * 1000
        yield f"{way}: two days {near:.1f} s, with {count - 2} empty ones between {far:.1f} s; {empty:.1f} ms each"
