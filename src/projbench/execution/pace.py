"""How fast a trial's cores are while it runs. A shared machine's change from second to second."""

import os
import statistics
import threading
import time
from contextlib import suppress
from dataclasses import replace
from itertools import cycle
from typing import Self

import numpy as np
import psutil

from projbench.execution.clock import Cost

_LEAST_WAIT = 0.025
_WAIT_GROWTH = 0.02  # of the time so far, so that a long call is hardly disturbed
_LONGEST_REST = 1.0
_VAIN_REST_SHARE = 0.02  # of a worker's time
_FAR = 2.2  # times what the handover takes within one core
_NUMBERS = bytes(range(256)) * 10
_HANDED_VALUES = 2**15  # 256 KiB, which fits one core's own cache


class Placement:
    """A host may move a virtual machine's busy cores to different chips, which slows a parallel
    call by half or more. They stay there while they work, but a rest can bring them back."""

    def __init__(self) -> None:
        self._began, self._in_vain = time.perf_counter(), 0.0

    def settle(self, cores: list[int]) -> None:
        start = time.perf_counter()
        # Some hardware's cores are always far apart.
        patience = _LONGEST_REST + _VAIN_REST_SHARE * (start - self._began)
        if len(cores) < 2 or not hasattr(os, "sched_setaffinity") or self._in_vain > patience:
            return
        while _idle_handover(cores)[1]:
            if (rested := time.perf_counter() - start) > _LONGEST_REST:
                self._in_vain += rested
                return
            time.sleep(_LEAST_WAIT)


class PaceWatch:
    """Takes readings on the cores of another process, where they need nothing of its GIL.

    Stored readings assume these two tasks exactly. Neither runs a library under test.
    """

    def __init__(self, pid: int, cores: list[int], placement: Placement) -> None:
        self._pid, self._cores, self._placement = pid, cores, placement
        self._readings: list[tuple[float, float, float, float]] = []
        self._finished = threading.Event()
        self._reader = threading.Thread(target=self._read_until_finished, daemon=True)

    def __enter__(self) -> Self:
        self._placement.settle(self._cores)
        self._reader.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self._reader.join()

    def added_to(self, cost: Cost) -> Cost:
        if not self._readings:
            return cost
        waits, main, other, handovers = np.array(self._readings).T
        # Speeds are averaged, not times, so that one interrupted reading counts for little.
        shared = np.clip(cost.cpu_seconds / cost.seconds - 1, 0, 1) / 2
        speed = np.average((1 - shared) / main + shared / other, weights=waits)
        usual = np.clip(handovers, *np.quantile(handovers, [0.2, 0.8], method="nearest"))
        handover = np.exp(np.average(np.log(usual), weights=waits))
        idle, far = _idle_handover(self._cores)
        if not far:  # then only the call's own memory traffic can have slowed it
            handover = min(handover, idle)
        return replace(cost, pace=float(1 / speed), handover=float(handover))

    def _read_until_finished(self) -> None:
        if not (self._cores and hasattr(os, "sched_setaffinity")):
            return
        began, wait, last = time.perf_counter(), _LEAST_WAIT, -1
        values, partners = np.zeros(_HANDED_VALUES, np.int64), cycle(self._cores)
        with suppress(psutil.Error, OSError):  # the process died, or a core was taken away
            watched = psutil.Process(self._pid)
            while not self._finished.wait(wait):
                main, other = watched.cpu_num(), next(partners)
                other = next(partners) if other == main else other
                first, last = (main, other) if main == last else (other, main)
                os.sched_setaffinity(0, {first})
                loops, handover = {first: _loop_seconds()}, _handover_seconds(values, last)
                loops = loops if last == first else loops | {last: _loop_seconds()}
                self._readings.append((wait, loops[main], loops[other], handover))
                wait = max(_LEAST_WAIT, _WAIT_GROWTH * (time.perf_counter() - began))


def _idle_handover(cores: list[int]) -> tuple[float, bool]:
    """Between the first core and the last while no call runs, and whether that is far."""
    own, values = os.sched_getaffinity(0), np.zeros(_HANDED_VALUES, np.int64)
    route = [cores[0], cores[-1]] * 2 + [cores[0]] * 2
    try:
        *hops, within = (_handover_seconds(values, core) for core in route)
    finally:
        os.sched_setaffinity(0, own)
    between = statistics.median(hops[2:])  # the first hops are unsteady
    return between, between > _FAR * within


def _handover_seconds(values: np.ndarray, core: int) -> float:
    """Moves this thread to the core, and times its changing what the last one just wrote."""
    values += 1
    os.sched_setaffinity(0, {core})
    # Touching each page, and NumPy's code, leaves only the fetching to be timed.
    values[::512] += 1
    values[:64] += 1
    start = time.perf_counter()
    values += 1
    return time.perf_counter() - start


def _loop_seconds() -> float:
    """Its numbers are so small that none is allocated, which the heap's state could slow."""
    for numbers in _NUMBERS[:256], _NUMBERS:  # the first warms the core's caches
        start, total = time.perf_counter(), 0
        for number in numbers:
            total = (total ^ number) & 127
    return time.perf_counter() - start
