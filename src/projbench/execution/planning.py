"""Sort a chain's trials into those that stand, those that cannot run, and those to be run."""

from dataclasses import dataclass, replace

from projbench.data.dataset import Dataset
from projbench.execution.chain import Job, after_limit, too_large
from projbench.execution.hardware import Node
from projbench.execution.staleness import Staleness
from projbench.results.record import TrialRecord
from projbench.results.store import Store
from projbench.suite.schema import Suite


@dataclass(frozen=True)
class Capacity:
    nodes: list[Node]  # live ones, and kinds that an autoscaler may add
    embedded: bool  # this machine is all there will be

    @property
    def gpus(self) -> bool:
        return any(node.gpus for node in self.nodes)

    def memory(self, suite: Suite) -> float:
        """Ray's figure for a node leaves out its object store, so a cluster's is not relied on."""
        machine = self.nodes[0].resources["memory"] if self.embedded else 1e15
        return min(machine, (suite.memory_limit_gb or 1e6) * 1e9)


@dataclass(frozen=True)
class ChainPlan:
    job: Job  # its sizes are those to be run; there may be none
    stored: list[TrialRecord]
    skipped: list[TrialRecord]
    superseded: list[TrialRecord]  # stored under a key that is about to be used again


def plan_chain(
    job: Job, data: Dataset, suite: Suite, capacity: Capacity, store: Store, staleness: Staleness
) -> ChainPlan:
    """``job`` has all of its chain's sizes."""
    chain = job.chain
    stored, skipped, superseded, to_run, limit = [], [], [], [], None
    for size in job.sizes:
        earlier = store.trial(chain.key(size))
        if (
            earlier
            and _still_stands(earlier, job, store)
            and not staleness.is_stale(earlier, chain.variant.method)
        ):
            stored.append(earlier)
            if earlier.status != "ok":
                limit = limit or after_limit(size, earlier.status)
            continue
        if earlier and earlier.status == "ok":
            superseded.append(earlier)
        if reason := limit or _obstacle(job, data, size, suite, capacity):
            skipped.append(job.record(data, size, "skipped", reason))
        else:
            to_run.append(size)
    return ChainPlan(replace(job, sizes=tuple(to_run)), stored, skipped, superseded)


def _still_stands(record: TrialRecord, job: Job, store: Store) -> bool:
    """A limit that was hit is not tried again until it has been raised."""
    if record.status == "timeout":
        return job.timeout <= record.timeout
    if record.status == "out_of_memory":
        # Only a limit that the suite set is sure to be the cause; free memory comes and goes.
        return "memory_limit_gb" in record.message and job.memory / 1e6 <= record.memory_limit_mb
    if job.assesses and record.model_scores is None:
        return False  # those scores need the model, which is gone
    if record.model_scores and record.n_scored != job.chain.scored_rows(record.n_samples).scored:
        return False  # and they were taken on other rows
    return record.status == "ok" and store.has_layout(record.key)


def _obstacle(job: Job, data: Dataset, size: int, suite: Suite, capacity: Capacity) -> str | None:
    chain, variant = job.chain, job.chain.variant
    # A cluster's workers may have libraries that this machine lacks; they check for themselves.
    if capacity.embedded and (reason := variant.method.unavailable()):
        return reason
    if reason := variant.skip_reason(chain.context(size)):
        return reason
    if chain.device == "cuda":
        asked = variant.requested.get("device", suite.device)
        if asked == "cpu":
            return f"{variant.name} runs only on a GPU: leave out --device cpu"
        if not capacity.gpus and (capacity.embedded or asked == "auto"):
            return (
                "there is no GPU that torch can use: use a CUDA machine, or join one with --address"
            )
    needed, workers = chain.bytes_needed(size, data.dtype.itemsize), chain.workers or 1
    if workers > size // 2:
        return f"{size:,} rows are too few to share among {workers} workers"
    if capacity.embedded and workers > 1:
        request = {"CPU": float(chain.threads)} | ({"GPU": 1.0} if chain.device == "cuda" else {})
        if (room := capacity.nodes[0].room_for(request)) < workers:
            return (
                f"this machine has room for {room} of {workers} workers: "
                "lower --threads, or join a cluster with --address"
            )
        if workers * needed > (machine := capacity.nodes[0].resources["memory"]):
            return too_large(workers * needed, machine)
    return too_large(needed, job.memory) if needed > job.memory else None
