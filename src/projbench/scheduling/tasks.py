"""The Ray tasks. Each monitors a measuring process, and streams what it learns to the driver."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import ray
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from projbench.data.dataset import Dataset
from projbench.runner.chain import ChainTask, records, run_job
from projbench.runner.protocol import Job, TrialError
from projbench.runner.resources import granted
from projbench.runner.scoring import Group, score_groups
from projbench.runner.shards import sharded_events

_CLOSING_SECONDS = 10


class Claim(NamedTuple):
    threads: int
    cuda: bool
    memory_limit: float = float("inf")


class Placed(NamedTuple):
    node: str


# The driver does the retrying: it knows which trials are stored, and Ray would retry a task
# that was killed for lack of memory without end.
@ray.remote(max_retries=0)
def measure_chain(claim: Claim, data: Dataset, task: ChainTask) -> Iterator[Any]:
    yield Placed(ray.get_runtime_context().get_node_id())
    with granted(*claim) as grant:
        yield from records(task, data, run_job(task.job(data), task, data, grant))


@ray.remote(max_retries=0, num_cpus=0)
def measure_sharded(
    claim: Claim, data_ref: list[Any], task: ChainTask, options: dict[str, Any]
) -> Iterator[Any]:
    """Leads a worker in each bundle of its placement group."""
    yield Placed(ray.get_runtime_context().get_node_id())
    group: Any = ray.util.get_current_placement_group()
    workers = [
        _ShardWorker.options(  # type: ignore[attr-defined]
            **options | {"scheduling_strategy": PlacementGroupSchedulingStrategy(group, bundle)}
        ).remote(claim, data_ref[0], task)
        for bundle in range(task.chain.workers or 1)
    ]

    def advance(jobs: list[Job | None], kind: type) -> list[list[Any]]:
        answers = ray.get([w.advance.remote(j, kind) for w, j in zip(workers, jobs, strict=False)])
        for error in (answer for answer in answers if isinstance(answer, TrialError)):
            raise error
        return answers

    data = ray.get(data_ref[0])
    events = sharded_events(task.job(data), len(workers), task.chain.shard_rows, advance)
    yield from records(task, data, events)
    closing = [worker.close.remote() for worker in workers]
    ray.wait(closing, num_returns=len(closing), timeout=_CLOSING_SECONDS)


@ray.remote
class _ShardWorker:
    def __init__(self, claim: Claim, data: Dataset, task: ChainTask) -> None:
        self._held = ExitStack()
        self._arguments = task, data, self._held.enter_context(granted(*claim))

    def advance(self, job: Job | None, kind: type) -> list[Any] | TrialError:
        if job:
            self._events = run_job(job, *self._arguments)
        events: list[Any] = []
        try:
            while not (events and isinstance(events[-1], kind)):
                events.append(next(self._events))
        except TrialError as error:
            return error
        return events

    def close(self) -> None:
        """Free the cores before Ray hands them on."""
        self._held.close()


@ray.remote(max_retries=0)
def score_batch(
    claim: Claim, data: Dataset, groups: list[Group], options: dict[str, Any], code: str
) -> Iterator[Any]:
    try:
        with granted(*claim) as grant:
            yield from score_groups(groups, data, options, code, grant)
    except TrialError as error:
        yield error
