"""Threads for kernels that release the GIL.

Numba's own `parallel=True` aborts the process when two threads call it at once on its workqueue layer.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import count, pairwise
from threading import Event

from synct_gui.core.progress import SILENT, Progress

THREADS_VARIABLE = "SYNCT_THREADS"
HELPER_NAME = "synct-helper"
# A solve calls thousands of times, so idle threads are kept. It grows, so that rays never queue behind a simulation.
_HELPERS = ThreadPoolExecutor(1024, HELPER_NAME)


def thread_count() -> int:
    """The cores this process may use, which on a cluster are fewer than the machine's."""
    if (share := os.environ.get(THREADS_VARIABLE, "")).isdecimal():
        return max(1, int(share))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], progress: Progress = SILENT
) -> list[Result]:
    """The caller works too, so it never waits for a free thread. Of several errors, the first item's is raised."""
    progress.check()
    turns, stop = count(), Event()
    results: dict[int, Result] = {}
    errors: dict[int, Exception] = {}

    def take_turns(reported: Progress) -> None:
        while not stop.is_set() and (index := next(turns)) < len(items):
            try:
                results[index] = work(items[index])
            except Exception as error:
                errors[index] = error
                stop.set()
            reported.report(len(results) / len(items))

    helpers = [_HELPERS.submit(take_turns, SILENT) for _ in range(min(thread_count(), len(items)) - 1)]
    try:
        take_turns(progress)
    finally:
        stop.set()
        wait([helper for helper in helpers if not helper.cancel()])
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(len(items))]


def spans(length: int, longest: int | None = None) -> list[slice]:
    """Cut range(length) into even pieces: at least one a thread, and none over `longest`."""
    pieces = min(length, max(thread_count(), -(-length // (longest or max(length, 1)))))
    return [slice(*ends) for ends in pairwise(length * i // max(pieces, 1) for i in range(pieces + 1))]
