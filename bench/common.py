"""Data, clocks and the results table for the benchmarks."""

import csv
import operator
import os
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import psutil
import torch

from projbench.data.catalogue import load_dataset
from projbench.data.dataset import Dataset, Generator
from projbench.data.split import Split, growable
from projbench.runner.hardware import describe
from projbench.runner.usage import Usage, release_memory

RESULTS = Path(os.environ.get("BENCH_RESULTS") or Path(__file__).parents[1] / "results" / "bench")
_TESTS = {">=": operator.ge, "<=": operator.le}


@cache
def shuffled(name: str) -> tuple[np.ndarray, np.ndarray]:
    """A public set or a file as dense rows in a fixed random order, with its labels."""
    data = load_dataset(name, name)
    order = np.random.default_rng(0).permutation(data.size)
    return data.prepared(data.rows[order]), data.labels[order]


def generated(generator: Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
    return _first_rows(Dataset("", "", generator.features, generator=generator), size)


@cache
def grown_mnist(size: int) -> tuple[np.ndarray, np.ndarray]:
    return _first_rows(growable(load_dataset("mnist", "mnist")), size)


def _first_rows(data: Dataset, size: int) -> tuple[np.ndarray, np.ndarray]:
    return Split(seed=0, pool=0).rows(data, size).collect()


def timed(
    work: Callable[..., Any], *args: Any, repeats: int = 1, **kwargs: Any
) -> tuple[float, Any]:
    """The median seconds of a call, with any GPU work finished, and its last result."""
    seconds = []
    for _ in range(repeats):
        _finish_gpu_work()
        start = time.perf_counter()
        result = work(*args, **kwargs)
        _finish_gpu_work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


@contextmanager
def peak_memory() -> Iterator[SimpleNamespace]:
    """Afterwards, ``host`` is this process's growth in bytes, and ``host_peak`` its whole size."""
    release_memory("cpu")
    process, found = psutil.Process(), SimpleNamespace()
    before, usage = process.memory_info().rss, Usage(process)
    yield found
    found.host = usage.finish().host_bytes
    found.host_peak = before + found.host


def _finish_gpu_work() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


class Table:
    """Prints each figure as it comes, and keeps ``results/bench/NAME.csv`` up to date.

    A figure replaces its own earlier row only, so cases can be run one at a time.
    """

    def __init__(self, name: str, device: str = "cpu", keep: bool = True) -> None:
        self._path, self._keep = RESULTS / f"{name}.csv", keep
        self._device = device
        self._rows: dict[tuple[str, str], dict[str, str]] = {}
        if self._path.exists():
            with self._path.open(newline="") as file:
                self._rows = {(row["case"], row["figure"]): row for row in csv.DictReader(file)}

    def add(self, case: str, figure: str, value: float, target: str = "") -> None:
        """``target`` is like ``">= 10"``."""
        relation, _, limit = target.partition(" ")
        met = ("yes" if _TESTS[relation](value, float(limit)) else "NO") if target else ""
        row = {"case": case, "figure": figure, "value": f"{value:.4g}", "target": target}
        # Only now, since naming a card takes a CUDA context, which a measurement might see.
        hardware = f"{describe(self._device)}, {torch.get_num_threads()} threads"
        self._rows[case, figure] = {**row, "met": met, "hardware": hardware}
        print(f"{case:26} {figure:48} {row['value']:>9} {target:>10} {met}", flush=True)
        if not self._keep:
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("w", newline="") as file:
            writer = csv.DictWriter(file, [*row, "met", "hardware"], lineterminator="\n")
            writer.writeheader()
            writer.writerows(self._rows.values())
