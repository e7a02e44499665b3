"""What the clock surrounds: one call, from host array to host array."""

import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from projbench.runner.hardware import card
from projbench.runner.protocol import ClockStarts, ClockStopped, Cost, Notify
from projbench.runner.usage import release_memory

# A shorter call is repeated, and the median taken: one stall of its threads can last 30 ms.
_ENOUGH_SECONDS = 0.1
_MOST_CALLS = 15
_LARGEST_COPY = 2**26  # bytes; a larger input is not copied, and so is timed once

type Call = Callable[[np.ndarray], Any]


def stopwatch(call: Call, rows: np.ndarray, device: str) -> tuple[float, float, Any]:
    """Wall seconds, CPU seconds and the result."""
    wait_for_device = card().synchronize if device == "cuda" else lambda: None
    wait_for_device()
    cpu, start = _cpu_seconds(), time.perf_counter()
    result = call(rows)
    wait_for_device()
    return time.perf_counter() - start, _cpu_seconds() - cpu, result


def measure(
    ready: Callable[[], Call], rows: np.ndarray, device: str, notify: Notify
) -> tuple[Cost, Any]:
    """Time ``ready()(rows)``; ``ready`` runs outside the clock. ``rows`` may be written to."""
    pristine = rows.copy() if rows.nbytes <= _LARGEST_COPY else None
    references, before = sys.getrefcount(rows), release_memory(device)
    notify(ClockStarts(card().uuid if device == "cuda" else ""))
    wall, cpu, result = stopwatch(ready(), rows, device)
    after = release_memory(device)
    seen: Cost = notify(ClockStopped())
    keeps_input = sys.getrefcount(rows) > references
    walls, cpus = [wall], [cpu]
    while pristine is not None and sum(walls) < _ENOUGH_SECONDS and len(walls) < _MOST_CALLS:
        np.copyto(rows, pristine)
        wall, cpu, result = stopwatch(ready(), rows, device)
        walls.append(wall)
        cpus.append(cpu)
    # On the GPU: torch's tensors exactly, and whatever the driver saw beyond torch's reserve.
    cost = Cost(
        statistics.median(walls),
        statistics.median(cpus) + seen.cpu_seconds,
        seen.host_bytes + rows.nbytes,
        after.peak - before.held + max(0, seen.gpu_bytes - after.reserved_peak + before.reserved),
        seen.host_kept + rows.nbytes * keeps_input,
        after.held - before.held + max(0, seen.gpu_kept - after.reserved + before.reserved),
        len(walls),
    )
    return cost, result


@contextmanager
def numba_compiling() -> Iterator[list[float]]:
    """Afterwards, the list has the seconds that Numba spent compiling."""
    seconds: list[float] = []
    with ExitStack() as stack:
        if event := sys.modules.get("numba.core.event"):
            stack.enter_context(event.install_timer("numba:compiler_lock", seconds.append))
        yield seconds


def _cpu_seconds() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system
