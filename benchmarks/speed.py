"""Time nightfold against a peer, against plain git, and against itself at other sizes. Needs Linux.

    python benchmarks/speed.py DATA [ROW ...] [--scale 0.05] [--mem0 PYTHON] [--keep DIR]

DATA is laid out as corpora.py says. PYTHON is the interpreter of another environment, with `pip install mem0ai==2.2.1`.
Times are wall times unless they say CPU, so the machine should be otherwise idle.
"""

import argparse
import os
import platform
import re
import tempfile
import time
from pathlib import Path

from timing import crowds, days, reads, volume
from timing.bench import Bench

ROWS = {
    row.__name__: row
    for row in (
        volume.throughput,
        days.history,
        crowds.night,
        crowds.overhead,
        crowds.idle,
        days.backfill,
        crowds.latency,
        volume.scaling,
        reads.reads,
    )
}


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    machine = f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}, {memory:.0f} GB"
    return f"{machine}, Python {platform.python_version()}, load {os.getloadavg()[0]:.1f} at the start"


def main() -> None:
    listed = "\n".join(f"  {name:11} {row.__doc__}" for name, row in ROWS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"rows:\n{listed}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("rows", nargs="*", help="all of them, if none is named")
    parser.add_argument("--scale", type=float, default=1, help="a share of the full size, for a quick look")
    parser.add_argument("--mem0", type=Path, metavar="PYTHON")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder, in which the homes are left")
    options = parser.parse_intermixed_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no row {', '.join(sorted(unknown))}; choose from {', '.join(ROWS)}")
    if not options.scale > 0 or (options.keep and options.keep.exists()):
        parser.error("--scale must be above 0, and the folder of --keep must be new")
    for name in [name for name in os.environ if name.startswith("NIGHTFOLD_") and name != "NIGHTFOLD_ENCODER"]:
        del os.environ[name]
    print(f"{hardware()}; scale {options.scale:g}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.data, (options.keep or Path(scratch)).absolute(), options.scale, options.mem0)
        bench.folder.mkdir(parents=True, exist_ok=True)
        for name in options.rows or ROWS:
            print(f"\n{name}: {ROWS[name].__doc__}", flush=True)
            start = time.perf_counter()
            for line in ROWS[name](bench):
                print(f"  {line}", flush=True)
            print(f"  (this row took {time.perf_counter() - start:.0f} s)")


if __name__ == "__main__":
    main()
