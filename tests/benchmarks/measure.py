"""Timing and memory, and a command line that picks benchmarks by name."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import numpy as np
import psutil


def median_seconds(work, repeats=5):
    """After one call to warm up."""
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def synct(*arguments, code=None):
    """Run a whole command. Returns its seconds, and the most gigabytes that it and its children held at once.

    `code` is a folder with another copy of the package, in which the command then runs.
    """
    # Without the path, its child processes would import the installed package.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPATH": str(code)}
    elsewhere = {"cwd": code, "env": environment} if code else {}
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen(
            [sys.executable, "-m", "synct_gui", *map(str, arguments)], stdout=log, stderr=subprocess.STDOUT, **elsewhere
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            time.sleep(0.03)
        log.seek(0)
        assert process.returncode == 0, log.read().decode()
    return time.perf_counter() - start, peak / 1e9


def run_named(*benchmarks):
    for benchmark in benchmarks:
        if benchmark.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            print(f"# {benchmark.__name__}", flush=True)
            benchmark()
