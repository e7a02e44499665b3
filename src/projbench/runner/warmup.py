"""One-off costs, such as imports and compiling, which a process pays once for each variant."""

import copy
import gc
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from projbench.runner.protocol import Job

seconds: defaultdict[str, float] = defaultdict(float)  # by variant
_done: set[tuple[Any, ...]] = set()
model: list[Any] = []  # the one that the last warm-up trained


def warm_up(job: Job, rows: np.ndarray, labels: list[Any], fit: bool, trained: Any) -> None:
    """Run the coming call's code on another instance and other rows, unless that has been done."""
    context = job.context if fit or trained is not None else replace(job.context, rows=len(rows))
    method, most = job.variant.method.for_warmup(context)
    count = min(len(rows), most)
    if (case := (job.variant.label, fit, count, rows.shape[1], rows.dtype)) in _done:
        return
    _done.add(case)
    with charged_to(job):
        # Like the trial's rows but equal to none, so that no cache keyed on the data is filled.
        others = rows[:count] + (np.roll(rows[:count], 1, axis=0) - rows[:count]) / 16
        given = [each[:count].copy() for each in labels]
        if trained is not None:
            (model[0] if model else _twin(trained)).transform(others)
        elif fit:
            model[:] = [method.seeded(replace(context, rows=count))]
            model[0].fit(others, *given)
        else:
            method.seeded(replace(context, rows=count)).fit_transform(others, *given)


@contextmanager
def charged_to(job: Job) -> Iterator[None]:
    start = time.perf_counter()
    yield
    if job.timed:
        # Libraries' many objects would make each later collection take a tenth of a second.
        gc.collect()
        gc.freeze()
        seconds[job.variant.label] += time.perf_counter() - start


def _twin(trained: Any) -> Any:
    with suppress(Exception):
        return copy.deepcopy(trained)
    return trained
