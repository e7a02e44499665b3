"""How fast the cores are right now. A shared machine's change by a half from second to second."""

import os
import statistics
import time

import psutil

_MOST_CORES = 8


def pace() -> float:
    """Seconds for a fixed loop on the slowest of this thread's cores, which the rest wait for."""
    if not hasattr(os, "sched_setaffinity"):
        return _loop_seconds()
    cores, slowest = os.sched_getaffinity(0), 0.0
    home = psutil.Process().cpu_num()  # visited last, since other threads may be on the rest
    try:
        for core in sorted(cores, key=lambda core: core == home)[-_MOST_CORES:]:
            os.sched_setaffinity(0, {core})
            slowest = max(slowest, _loop_seconds())
    finally:
        os.sched_setaffinity(0, cores)
    return slowest


def _loop_seconds() -> float:
    """Plain Python, so that no library under test can change it. Stored paces assume this loop."""
    seconds = []
    for _ in range(5):
        start, total = time.perf_counter(), 0
        for number in range(2000):
            total += number * number
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)
