"""Kill import, run, rebuild and forget at seeded points, make their writes fail, and count the recoveries. Needs Linux.

    python benchmarks/crashes.py [--kills 200] [--seed 0] [OPERATION ...]

A kill is SIGKILL, to the process and its git, after a call into the operating system, SQLite or DuckDB. A file-size
limit stands in for a full disk. The home has recovered when a run and the same command, with no repair by hand, give
the files of an undisturbed home, `git fsck` and `doctor` find nothing, and the ledger has each commit once.
"""

import argparse
import random
import shutil
import signal
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from crashes import OPERATIONS, attempt, carry_on, prepare

SIZE_LIMITS = [100, 2_000, 8_000, 20_000, 40_000, 60_000, 80_000, 100_000, 130_000, 180_000]  # bytes
COLUMNS = ["steps", "killed", "disk full", "not stopped", "recovered", "failed"]


def disturb(folder: Path, operation: str, kills: int, chance: random.Random) -> Counter[str]:
    template, home = folder / "template", folder / "home"
    prepare(template, operation)
    code, steps = attempt(template, home, operation)
    assert code == 0
    expected, counts = carry_on(home, operation), Counter(steps=steps)

    def trial(**disturbance: int) -> None:
        shutil.rmtree(home)
        code, _ = attempt(template, home, operation, **disturbance)
        counts[{0: "not stopped", -signal.SIGKILL: "killed"}.get(code, "disk full")] += 1
        try:
            assert carry_on(home, operation) == expected
            counts["recovered"] += bool(code)
        except Exception:
            counts["failed"] += 1
            print(f"{operation}, {disturbance}: {traceback.format_exc()}", file=sys.stderr)

    for step in chance.sample(range(1, steps), steps - 1):
        if counts["killed"] < kills:  # the number of steps varies a little, so a late kill can miss
            trial(kill_at=step)
    for limit in SIZE_LIMITS:
        trial(size_limit=limit)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operations", nargs="*", default=list(OPERATIONS), metavar="OPERATION")
    parser.add_argument("--kills", type=int, default=200, help="in all, shared among the operations")
    parser.add_argument("--seed", type=int, default=0)
    arguments, total = parser.parse_args(), Counter[str]()
    print(" " * 10 + "".join(f"{column:>13}" for column in COLUMNS))
    for operation in [*arguments.operations, "all"]:
        counts = total
        if operation != "all":
            with tempfile.TemporaryDirectory() as folder:
                kills, chance = (
                    arguments.kills // len(arguments.operations),
                    random.Random(f"{arguments.seed} {operation}"),
                )
                total.update(counts := disturb(Path(folder), operation, kills, chance))
        print(f"{operation:10}" + "".join(f"{counts[column]:13}" for column in COLUMNS), flush=True)
    sys.exit(bool(total["failed"]))


if __name__ == "__main__":
    main()
