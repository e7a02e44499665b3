"""The Ray tasks. Each supervises a measuring process, and streams what it learns to the driver."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import ray
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from projbench.data.dataset import Dataset
from projbench.execution.chain import ChainRun, Finished, Job
from projbench.execution.score_batch import Group, score_groups
from projbench.execution.sharded import ShardedRun, ShardWorker
from projbench.execution.slots import Slot, claim_slot

_CLOSING_SECONDS = 10


class Claim(NamedTuple):
    threads: int
    cuda: bool
    memory_limit: float | None


# The driver does the retrying: it knows which trials are stored, and Ray would retry a task
# that was killed for lack of memory without end.
@ray.remote(max_retries=0)
def measure_chain(claim: Claim, data: Dataset, job: Job) -> Iterator[Any]:
    with _slot(claim) as slot:
        yield from _signed(ChainRun(job, data, slot))


@ray.remote(max_retries=0)
def measure_sharded(
    claim: Claim, data: Dataset, job: Job, options: dict[str, Any], data_ref: list[Any]
) -> Iterator[Any]:
    """Runs in the first bundle of a placement group, and starts a helper in each other one."""
    group: Any = ray.util.get_current_placement_group()
    helpers = [
        _Helper.options(  # type: ignore[attr-defined]
            **options | {"scheduling_strategy": PlacementGroupSchedulingStrategy(group, bundle)}
        ).remote(claim, data_ref[0], job)
        for bundle in range(1, job.chain.workers or 1)
    ]

    def crew(requests: list[tuple[Any, ...]]) -> Callable[[], list[Any]]:
        answers = [h.answer.remote(*each) for h, each in zip(helpers, requests, strict=True)]
        return lambda: ray.get(answers) if answers else []

    with _slot(claim) as slot:
        yield from _signed(ShardedRun(job, data, slot, crew))
    if closing := [helper.close.remote() for helper in helpers]:
        ray.wait(closing, num_returns=len(closing), timeout=_CLOSING_SECONDS)


@ray.remote
class _Helper:
    def __init__(self, claim: Claim, data: Dataset, job: Job) -> None:
        self._held = ExitStack()
        self._worker = ShardWorker(job, data, self._held.enter_context(_slot(claim)))

    def answer(self, *request: Any) -> Any:
        return self._worker.answer(*request)

    def close(self) -> None:
        """Free the cores before Ray hands them on."""
        Slot.discard()
        self._held.close()


@ray.remote(max_retries=0)
def score_batch(
    claim: Claim, data: Dataset, groups: list[Group], options: dict[str, Any], code: str
) -> Iterator[Any]:
    device = "cuda" if claim.cuda else "cpu"
    with _slot(claim) as slot:
        yield from score_groups(groups, data, options, code, device, slot)


def _signed(events: Iterable[Any]) -> Iterator[Any]:
    for event in events:
        if isinstance(event, Finished):
            event.record.node = ray.get_runtime_context().get_node_id()[:12]
        yield event


def _slot(claim: Claim) -> AbstractContextManager[Slot]:
    session = ray._private.worker.global_worker.node.get_session_dir_path()
    return claim_slot(Path(session) / "projbench-cores", *claim)
