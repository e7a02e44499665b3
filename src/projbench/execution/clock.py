"""Timing one call: wall time, CPU time and peak memory, with the GPU's work included."""

import os
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from projbench.execution.memory import PeakMemory

# A shorter call is repeated, and the median taken: one stall of its threads can last 30 ms.
_ENOUGH_SECONDS = 0.1
_MOST_CALLS = 15
_LARGEST_COPY = 2**26  # bytes; a larger input is not copied, and so is timed once


@dataclass(frozen=True)
class Cost:
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    host_bytes: int = 0  # the input, plus growth
    gpu_bytes: int = 0
    calls: int = 0
    compile_seconds: float = 0.0  # how much of ``seconds`` Numba spent compiling
    host_kept: int = 0  # still held afterwards, by a model for instance
    gpu_kept: int = 0
    pace: float = 0.0  # these two are a PaceWatch's readings, or 0 without any
    handover: float = 0.0

    def then(self, other: "Cost") -> "Cost":
        """The cost of this work followed by the other."""
        read = [cost for cost in (self, other) if cost.pace]
        read_seconds = sum(cost.seconds for cost in read) or 1
        return Cost(
            self.seconds + other.seconds,
            self.cpu_seconds + other.cpu_seconds,
            max(self.host_bytes, self.host_kept + other.host_bytes),
            max(self.gpu_bytes, self.gpu_kept + other.gpu_bytes),
            other.calls,
            self.compile_seconds + other.compile_seconds,
            self.host_kept + other.host_kept,
            self.gpu_kept + other.gpu_kept,
            sum(cost.pace * cost.seconds for cost in read) / read_seconds,
            sum(cost.handover * cost.seconds for cost in read) / read_seconds,
        )


def measure(
    ready: Callable[[], Callable[[np.ndarray], Any]],
    rows: np.ndarray,
    synchronize: Callable[[], None] | None = None,
) -> tuple[Cost, Any]:
    """Time ``ready()(rows)``; ``ready`` runs outside the clock. ``rows`` may be written to.

    ``synchronize`` waits for the GPU, and is given exactly when the work uses one.
    """
    pristine = rows.copy() if rows.nbytes <= _LARGEST_COPY else None
    compiling: list[float] = []

    def once(call: Callable[[np.ndarray], Any]) -> tuple[float, float, Any]:
        if synchronize:
            synchronize()
        cpu, start = _cpu_seconds(), time.perf_counter()
        result = call(rows)
        if synchronize:
            synchronize()
        return time.perf_counter() - start, _cpu_seconds() - cpu, result

    references = sys.getrefcount(rows)
    with PeakMemory(cuda=synchronize is not None) as memory, _numba_timer(compiling.append):
        seconds, cpu, result = once(ready())
    keeps_input = sys.getrefcount(rows) > references
    walls, cpus = [seconds], [cpu]
    while pristine is not None and sum(walls) < _ENOUGH_SECONDS and len(walls) < _MOST_CALLS:
        np.copyto(rows, pristine)
        seconds, cpu, result = once(ready())
        walls.append(seconds)
        cpus.append(cpu)
    cost = Cost(
        statistics.median(walls),
        statistics.median(cpus),
        rows.nbytes + memory.host,
        memory.gpu,
        len(walls),
        sum(compiling),
        memory.host_kept + rows.nbytes * keeps_input,
        memory.gpu_kept,
    )
    return cost, result


def _cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def _numba_timer(report: Callable[[float], None]) -> AbstractContextManager[Any]:
    if "numba" not in sys.modules:
        return nullcontext()
    from numba.core import event

    return event.install_timer("numba:compiler_lock", report)
