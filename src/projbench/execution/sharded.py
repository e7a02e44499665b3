"""One trained model projecting the shards of one data set on several workers at once.

The workers move in step: all load a shard, then all project it. So they contend for the machine
as they would in use, loading stays outside the clock, and a step lasts as long as its slowest.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from projbench.data.dataset import Dataset
from projbench.execution.chain import ChainRun, Job, Projected, Shared, Started
from projbench.execution.clock import Cost
from projbench.execution.slots import Slot
from projbench.execution.supervisor import TrialError
from projbench.results.record import TrialRecord

# Starts ``answer`` on each other worker with its own arguments; the result waits for them all.
Crew = Callable[[list[tuple[Any, ...]]], Callable[[], list[Any]]]


class _Shard(NamedTuple):
    cost: Cost
    layout: np.ndarray
    labels: np.ndarray | None
    warmup_seconds: float


class ShardWorker(ChainRun):
    """Holds a copy of the model, and one shard at a time."""

    def answer(self, request: str, *arguments: Any) -> Any:
        """A fault is returned, not raised, so that it reaches the leader as it is."""
        try:
            return getattr(self, f"_{request}")(*arguments)
        except TrialError as error:
            return error

    def _adopt(self, model: bytes) -> str:
        self._slot.discard()
        self._begin(self._job.sizes[0]).call("adopt_model", model, doing="receiving the model")
        return self._facts["hardware"]

    def _load_shard(self, start: int, stop: int) -> None:
        rows = self._chain.split.rows(self._data, stop, start)
        self._load(rows, self._chain.context(stop), fitting=False)

    def _project_shard(self, start: int, stop: int, timeout: float) -> _Shard:
        cost, self._layout = self._timed(
            "projection",
            lambda: self._chain.split.rows(self._data, stop, start),
            timeout,
            "project",
            self._chain.context(stop),
        )
        return _Shard(cost, self._layout, self._labels, self._facts["warmup_s"])

    def _assess_shard(self, start: int, stop: int) -> tuple[dict[str, float], dict[str, Any]]:
        if stop <= start:
            return {}, {}
        return self._model_scores(start, stop, self._layout[: stop - start])


class ShardedRun(ShardWorker):
    """The first worker, which also trains the model and leads the others."""

    def __init__(self, job: Job, data: Dataset, slot: Slot, crew: Crew) -> None:
        super().__init__(job, data, slot)
        self._crew, self._workers = crew, job.chain.workers or 1
        self._assessed: list[tuple[int, dict[str, float], dict[str, Any]]] = []  # by shard
        self._fault = ""

    def _start(self, size: int) -> Iterator[Started | Shared]:
        yield from super()._start(size)
        assert self._child is not None
        self._model = self._child.call("export_model", doing="copying the model to the workers")
        self._hand_out(own_too=False)

    def _hand_out(self, own_too: bool) -> None:
        others = self._crew([("adopt", self._model)] * (self._workers - 1))
        if own_too:
            setup_facts = self._facts
            self._adopt(self._model)
            self._facts = setup_facts
        kinds = {*self._facts["hardware"].split(" + "), *_raising(others())}
        self._facts["hardware"] = " + ".join(sorted(kinds))

    def _measure(self, size: int) -> Projected:
        steps = -(-size // (self._workers * self._chain.shard_rows))
        edges = np.linspace(0, size, steps * self._workers + 1).astype(int).tolist()
        shards = list(pairwise(edges))
        scored = self._chain.scored_rows(size).scored
        total, done, self._assessed, self._fault = Cost(), [], [], ""
        began, assessing = time.perf_counter(), 0.0
        for first in range(0, len(shards), self._workers):
            spans = shards[first : first + self._workers]
            self._together("load_shard", spans)
            if (left := self._job.timeout - total.seconds) <= 0:
                message = f"projection passed the timeout of {self._job.timeout:g} s"
                raise TrialError("timeout", message)
            step = self._together("project_shard", [(*span, left) for span in spans])
            total = _followed_by(total, [shard.cost for shard in step])
            done += step
            assessing -= time.perf_counter()
            self._assess_step([(start, min(stop, scored)) for start, stop in spans])
            assessing += time.perf_counter()
        self._facts["streamed_s"] = time.perf_counter() - began - assessing
        self._facts["warmup_s"] = max(shard.warmup_seconds for shard in done)
        labels = None if done[0].labels is None else np.concatenate([s.labels for s in done])
        return Projected(total, np.concatenate([shard.layout for shard in done]), labels)

    def _assess_step(self, spans: list[tuple[int, int]]) -> None:
        if self._job.assesses and not self._fault:
            try:
                found = self._together("assess_shard", spans)
            except TrialError as error:
                self._fault = str(error)  # it may have cost a worker its process
                self._hand_out(own_too=True)
            else:
                self._assessed += [
                    (stop - start, scores, images)
                    for (start, stop), (scores, images) in zip(spans, found, strict=True)
                ]

    def _assess(self, record: TrialRecord, arrays: dict[str, np.ndarray]) -> None:
        record.model_scores, record.message = {} if self._job.assesses else None, self._fault
        if self._assessed and not self._fault:
            _, names, images = self._assessed[0]
            record.model_scores = {
                name: sum(rows * scores[name] for rows, scores, _ in self._assessed if scores)
                / record.n_scored
                for name in names
            }
            arrays |= images

    def _together(self, request: str, arguments: list[Any]) -> list[Any]:
        others = self._crew([(request, *each) for each in arguments[1:]])
        return _raising([self.answer(request, *arguments[0]), *others()])


def _raising(answers: list[Any]) -> list[Any]:
    for answer in answers:
        if isinstance(answer, TrialError):
            raise answer
    return answers


def _followed_by(total: Cost, step: list[Cost]) -> Cost:
    """Memory is that of the one worker that needed most."""
    return replace(
        total,
        seconds=total.seconds + max(cost.seconds for cost in step),
        cpu_seconds=total.cpu_seconds + sum(cost.cpu_seconds for cost in step),
        host_bytes=max(total.host_bytes, *(cost.host_bytes for cost in step)),
        gpu_bytes=max(total.gpu_bytes, *(cost.gpu_bytes for cost in step)),
        calls=step[0].calls,
    )
