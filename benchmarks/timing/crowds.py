"""Rows about many users, and about the daemon."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path

import dagster as dg

from nightfold.encoder import load_encoder
from nightfold.engines import Meter, Reading
from nightfold.engines.embedded.engine import EmbeddedEngine
from nightfold.model import Episode, Resolution
from nightfold.pipelines.building import build
from nightfold.pipelines.launch import instance_of
from nightfold.reconcile.working_set import WorkingSet
from nightfold.resources import HomeResource
from nightfold.storage.home import Home
from nightfold.storage.repo import MAIN
from timing.bench import DAILY, YESTERDAY, Bench, Cost, command, fold, middle, serving, timed, wait_for

CROWD, ACTIVE, REPEATS = 10_000, 100, 3
FIRST_NIGHT = YESTERDAY - timedelta(REPEATS)


def _crowd(bench: Bench) -> Path:
    return bench.log(bench.made_up(bench.sized(CROWD), 1, last=FIRST_NIGHT))


def night(bench: Bench) -> Iterator[str]:
    """10,000 new users with 20 messages each, from one inbox file, through the real daemon."""
    home, log, users, used = bench.home("crowd"), _crowd(bench), bench.sized(CROWD), list[Cost]()

    def finished() -> bool:
        runs = instance.get_runs()
        assert not any(run.is_failure for run in runs), "a run failed"
        return len(runs) > 1 and all(run.is_finished for run in runs) and not home.pending.due()

    with serving(home, "ui", used) as (_, daemon), instance_of(home) as instance:
        log.rename(home.inbox / log.name)
        wall = timed(lambda: wait_for(finished, daemon, pause=2)).wall
    assert sum((user.repo / ".git" / MAIN).exists() for user in home.users()) == users
    yield f"{users:,} users: {wall:.0f} s from the file's arrival to the end of the last run"
    yield f"{used[0].cpu / users * 1000:.0f} ms of CPU a user with everything; {used[0].megabytes:.0f} MB a process"
    size = sum(file.stat().st_blocks for file in home.path.glob("users/**/*")) * 512
    yield f"disk: {size / users / 1000:.0f} kB a user"


class _Clocked(EmbeddedEngine):
    cpu = 0.0

    def observe(self, episodes: Sequence[Episode], meter: Meter) -> Iterator[Reading]:
        answers: list[Reading] = []
        self.cpu += timed(partial(answers.extend, super().observe(episodes, meter))).cpu
        return iter(answers)

    def reconcile(self, working_set: WorkingSet, meter: Meter) -> Iterator[Resolution]:
        answers: list[Resolution] = []
        self.cpu += timed(partial(answers.extend, super().reconcile(working_set, meter))).cpu
        return iter(answers)


def _plain_git(home: Home, folder: Path) -> float:
    """CPU seconds for `git add` and `git commit` of each user's files, in repos that hold the night before."""
    plain = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    plain |= {f"GIT_{who}_{what}": "plain" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}

    def changed(source: str, target: str) -> None:
        if not Path(target).exists() or Path(target).read_bytes() != Path(source).read_bytes():
            shutil.copyfile(source, target)

    cpu = 0.0
    for user in home.users():
        copy = folder / user.key
        git = partial(subprocess.run, cwd=copy, env=plain, check=True, stdout=subprocess.DEVNULL)
        shutil.copytree(user.repo, copy, False, shutil.ignore_patterns(".git"), changed, dirs_exist_ok=True)
        if not (copy / ".git").exists():
            git(["git", "init", "--initial-branch=main"])
        for arguments in ["add", "--all"], ["commit", "--allow-empty", "--message=A night"]:
            cpu += timed(partial(git, ["git", *arguments])).cpu
    return cpu


def overhead(bench: Bench) -> Iterator[str]:
    """CPU a user and night, outside the engine. Goal: 4x a plain `git add` and `git commit` of the same files."""
    home, users = bench.home("overhead"), bench.sized(150, 20)
    engine = _Clocked(home.settings)
    bench.feed(warm := bench.home("overhead-warm"), bench.made_up(1, 3, last=FIRST_NIGHT - timedelta(1)))
    fold(warm, engine)
    for n in range(3):
        bench.feed(home, bench.made_up(users, 1, last=FIRST_NIGHT + timedelta(n)))
        load_encoder(home.settings.encoder).encode.cache_clear()
        engine.cpu = 0
        ours, git = (
            cpu / users * 1000
            for cpu in (fold(home, engine).cpu - engine.cpu, _plain_git(home, bench.folder / "plain"))
        )
        yield (
            f"night {n + 1}, {DAILY} messages: {ours:.1f} ms against {git:.1f} ms, {ours / git:.2f}x; "
            f"the engine takes {engine.cpu / users * 1000:.1f} ms more"
        )


def _tick(home: Home) -> Cost:
    definitions, resources = build(home), {"nightfold_home": HomeResource(path=str(home.path))}

    def work() -> None:
        for sensor in map(definitions.resolve_sensor_def, ("new_files", "pending_days")):
            sensor.evaluate_tick(dg.build_sensor_context(instance, definitions=definitions, resources=resources))

    with instance_of(home) as instance:
        return middle(timed(work) for _ in range(9))


def idle(bench: Bench) -> Iterator[str]:
    """A run and a sensor tick for 100 active users among 10,000 idle ones. Goal: 1.5x the same without those."""
    crowd, few, active = bench.home("crowd"), bench.home("few"), min(ACTIVE, bench.sized(CROWD) // 2 or 1)
    if not crowd.keys():  # `night` leaves it behind
        command(crowd, "import", _crowd(bench))
        command(crowd, "run")
    bench.feed(few, bench.made_up(active, 1, last=FIRST_NIGHT))
    command(few, "run")
    ticks, runs = [list[Cost](), list[Cost]()], [list[Cost](), list[Cost]()]
    for n in range(1, REPEATS):
        for k, home in enumerate((few, crowd)):
            bench.feed(home, bench.made_up(active, 1, last=FIRST_NIGHT + timedelta(n)))
            ticks[k].append(_tick(home))
            runs[k].append(command(home, "run"))
    for name, costs in ("sensor tick", ticks), ("`nightfold run`", runs):
        alone, among = map(middle, costs)
        yield (
            f"{name}: {alone.wall * 1000:,.0f} ms for {active} users, {among.wall * 1000:,.0f} ms among "
            f"{len(crowd.keys()):,}: {among.wall / alone.wall:.2f}x; CPU {among.cpu / alone.cpu:.2f}x"
        )


def latency(bench: Bench) -> Iterator[str]:
    """From a file in the inbox to its commit, with the daemon's default settings. Goal: about two minutes."""
    home, log = bench.home("latency"), bench.log(bench.made_up(1, 1))

    def ticked() -> bool:
        states = [state for state in instance.all_instigator_state() if state.instigator_name == "new_files"]
        return any(instance.get_ticks(state.instigator_origin_id, state.selector_id) for state in states)

    with serving(home, "ui") as (_, daemon), instance_of(home) as instance:
        wait_for(ticked, daemon)
        time.sleep(3)
        log.rename(home.inbox / log.name)
        took = timed(lambda: wait_for(lambda: any(home.path.glob(f"users/*/repo/.git/{MAIN}")), daemon))
    yield f"{took.wall:.0f} s, for a file that arrives just after a tick"
