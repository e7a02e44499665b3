"""Sort a chain's trials into those that stand, those that cannot run, and those to be run."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from projbench.data.dataset import Dataset
from projbench.errors import InputError
from projbench.results.record import TrialRecord
from projbench.results.store import Store
from projbench.runner.chain import ChainTask, too_large
from projbench.scheduling.capacity import Capacity
from projbench.scheduling.staleness import Staleness
from projbench.suite.schema import Suite


@dataclass(frozen=True)
class ChainPlan:
    task: ChainTask  # its sizes are those to be run; there may be none
    stored: list[TrialRecord]
    skipped: list[TrialRecord]
    superseded: list[TrialRecord]  # stored under a key that is about to be used again


def plan_chain(
    task: ChainTask,
    data: Dataset,
    suite: Suite,
    capacity: Capacity,
    store: Store,
    staleness: Staleness,
    note: Callable[[str], None],
) -> ChainPlan:
    """``task`` has all of its chain's sizes."""
    chain = task.chain
    stored, skipped, superseded, to_run, limit = [], [], [], [], None
    for size in task.sizes:
        earlier = store.trial(chain.key(size))
        if (
            earlier
            and _still_stands(earlier, task, store, note)
            and not staleness.is_stale(earlier, chain.variant)
        ):
            stored.append(earlier)
            if earlier.status != "ok":
                limit = limit or after_limit(size, earlier.status)
            continue
        if earlier and earlier.status == "ok":
            superseded.append(earlier)
        if reason := limit or _obstacle(task, data, size, suite, capacity):
            skipped.append(task.record(data, size, "skipped", reason))
        else:
            to_run.append(size)
    return ChainPlan(replace(task, sizes=tuple(to_run)), stored, skipped, superseded)


def _still_stands(
    record: TrialRecord, task: ChainTask, store: Store, note: Callable[[str], None]
) -> bool:
    """A limit that was hit is not tried again until it has been raised."""
    if record.status == "timeout":
        return task.timeout <= record.timeout
    if record.status == "out_of_memory":
        # Only a limit that the suite set is sure to be the cause; free memory comes and goes.
        return "memory_limit_gb" in record.message and task.memory / 1e6 <= record.memory_limit_mb
    if task.assesses and record.model_scores is None:
        return False  # those scores need the model, which is gone
    if record.model_scores and record.n_scored != task.chain.scored_rows(record.n_samples).scored:
        return False  # and they were taken on other rows
    try:
        return (
            record.status == "ok"
            and store.has_layout(record.key)
            and bool(store.layout(record.key))
        )
    except InputError as damage:
        note(str(damage))
        return False


def after_limit(size: int, status: str) -> str:
    """The reason for skipping the sizes above one that hit a limit."""
    if status == "timeout":
        return f"it timed out at {size:,} rows: raise --timeout"
    return f"it ran out of memory at {size:,} rows: use a larger machine"


def _obstacle(
    task: ChainTask, data: Dataset, size: int, suite: Suite, capacity: Capacity
) -> str | None:
    chain, variant = task.chain, task.chain.variant
    # A cluster's workers may have libraries that this machine lacks; they check for themselves.
    if capacity.machine and not variant.environment and (reason := variant.method.unavailable()):
        return reason
    if reason := variant.skip_reason(chain.context(size)):
        return reason
    if chain.device == "cuda":
        asked = variant.requested.get("device", suite.device)
        if asked == "cpu":
            return f"{variant.name} runs only on a GPU: leave out --device cpu"
        if not capacity.gpus and (capacity.machine or asked == "auto"):
            return (
                "there is no GPU that torch can use: use a CUDA machine, or join one with --address"
            )
    needed, workers = chain.bytes_needed(size, data.dtype.itemsize), chain.workers or 1
    if workers > size // 2:
        return f"{size:,} rows are too few to share among {workers} workers"
    if capacity.machine and workers > 1:
        request = {"CPU": float(chain.threads)} | ({"GPU": 1.0} if chain.device == "cuda" else {})
        if (room := capacity.machine.room_for(request)) < workers:
            return (
                f"this machine has room for {room} of {workers} workers: "
                "lower --threads, or join a cluster with --address"
            )
        if workers * needed > (machine := capacity.machine.resources["memory"]):
            return too_large(workers * needed, machine)
    return too_large(needed, task.memory) if needed > task.memory else None
