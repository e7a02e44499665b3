"""The Ray tasks. Each supervises a measuring process, and streams what it learns to the driver."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import ray

from projbench.data.dataset import Dataset
from projbench.execution.chain import ChainRun, Finished, Job
from projbench.execution.score_batch import Group, score_groups
from projbench.execution.slots import Slot, claim_slot


class Claim(NamedTuple):
    threads: int
    cuda: bool
    memory_limit: float | None


# The driver does the retrying: it knows which trials are stored, and Ray would retry a task
# that was killed for lack of memory without end.
@ray.remote(max_retries=0)
def measure_chain(claim: Claim, data: Dataset, job: Job) -> Iterator[Any]:
    with _slot(claim) as slot:
        for event in ChainRun(job, data, slot):
            if isinstance(event, Finished):
                event.record.node = ray.get_runtime_context().get_node_id()[:12]
            yield event


@ray.remote(max_retries=0)
def score_batch(
    claim: Claim, data: Dataset, groups: list[Group], options: dict[str, Any]
) -> Iterator[Any]:
    with _slot(claim) as slot:
        yield from score_groups(groups, data, options, "cuda" if claim.cuda else "cpu", slot)


def _slot(claim: Claim) -> AbstractContextManager[Slot]:
    session = ray._private.worker.global_worker.node.get_session_dir_path()
    return claim_slot(Path(session) / "projbench-cores", *claim)
