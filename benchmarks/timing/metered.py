"""Runs a command, and prints its wall time, the CPU time of all its processes, and the memory of the largest.

A process of its own, because Linux counts a parent's memory towards its child's peak.
"""

import ctypes
import json
import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress

SET_CHILD_SUBREAPER = 36

if __name__ == "__main__":
    ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 1)  # or processes that outlive the command would go uncounted
    start, command = time.perf_counter(), subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
    signal.signal(signal.SIGTERM, lambda *_: command.send_signal(signal.SIGINT))
    code, wall = command.wait(), time.perf_counter() - start
    with suppress(ChildProcessError):
        while True:
            os.wait()
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(json.dumps([wall, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024]))
    sys.exit(code)
