"""A chain of trials as a job for the runner, and the runner's events as records."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np

from projbench.cgroups import free_memory
from projbench.data.dataset import Dataset
from projbench.data.split import Rows
from projbench.metrics.pairs import PAIRED_ROWS, paired_distances
from projbench.results.record import Status, TrialRecord
from projbench.runner.monitor import monitored
from projbench.runner.process import close_idle
from projbench.runner.protocol import (
    Assessed,
    Cost,
    Fitted,
    Hashes,
    Imported,
    Job,
    Load,
    Phase,
    Prepared,
    Projected,
    Ready,
    TrialError,
)
from projbench.runner.resources import Grant
from projbench.runner.trial import run_trials
from projbench.suite.trials import Chain

_MODEL_METRICS = {"inverse_mse", "label_accuracy"}


class Finished(NamedTuple):
    record: TrialRecord
    arrays: dict[str, np.ndarray] | None = None
    log: str = ""
    in_setup: bool = False  # it went wrong in what all the chain's trials need


@dataclass(frozen=True)
class ChainTask:
    chain: Chain
    sizes: tuple[int, ...]  # those of the chain that are still to run
    timeout: float
    memory: float  # bytes; the most that any worker can offer
    metrics: tuple[str, ...] = ()
    commit: str = ""
    run_id: str = ""
    given_files: Hashes | None = None
    prepared: Prepared | None = None

    def job(self, data: Dataset) -> Job:
        chain, trials = self.chain, tuple((Load(0, size),) for size in self.sizes)
        job = Job(chain.variant, chain.context(self.sizes[0]), trials, self.timeout)
        assessed = chain.scored_rows(self.sizes[-1]).scored * self.assesses
        images = data.image_side is not None
        return replace(job, assessed_rows=assessed, keep_images=images, prepared=self.prepared)

    @property
    def code(self) -> str:
        """Equal for tasks that may share a process. An earlier run's may hold outdated code."""
        return repr((self.chain.variant.target, self.chain.code, self.run_id))

    @property
    def assesses(self) -> bool:
        return self.chain.train_size is not None and bool(_MODEL_METRICS & set(self.metrics))

    def record(
        self, data: Dataset, size: int, status: Status = "ok", message: str = ""
    ) -> TrialRecord:
        """A trial's record before anything is measured."""
        chain, variant, params = self.chain, self.chain.variant, self.chain.params(size)
        return TrialRecord(
            dataset=chain.dataset,
            method=variant.name,
            variant=variant.label,
            params=params,
            mode=variant.mode,
            n_samples=size,
            n_scored=chain.scored_rows(size).scored,
            n_ranked=chain.scored_rows(size).ranked,
            n_features=chain.features,
            train_size=chain.train_size,
            repeat=chain.repeat,
            device=chain.device,
            threads=chain.threads,
            status=status,
            message=message,
            workers=chain.workers,
            probe=chain.probe,
            recipe=getattr(variant.method, "recipe", None),
            supervised=variant.supervised,
            n_real=min(size, data.size or size),
            scored_on="training" if chain.split.score_training else "unseen",
            distance="cosine" if data.cosine else "euclidean",
            seed=chain.split.seed,
            key=chain.key(size),
            implementation=variant.target,
            spec=variant.spec,
            source_hash=chain.code[0],
            data_fingerprint=data.fingerprint,
            versions={} if variant.environment else chain.code[1],
            requires="\n".join(variant.environment.pins if variant.environment else ()),
            commit=self.commit,
            run_id=self.run_id,
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            timeout=self.timeout,
            memory_limit_mb=self.memory / 1e6,
        )


def too_large(needed: float, room: float) -> str:
    return (
        f"it needs about {needed / 1e9:,.1f} GB of memory and can have {room / 1e9:,.1f} GB: "
        "use a smaller size or a larger machine"
    )


def run_job(job: Job, task: ChainTask, data: Dataset, grant: Grant) -> Iterator[Any]:
    """The events of the task's job, or of one worker's part of it."""
    chain = task.chain

    def rows(load: Load) -> Rows:
        if load.training:
            return chain.split.training_rows(data, load.stop)
        return chain.split.rows(data, load.stop, load.start)

    unchecked = {shards[0] for shards in job.trials} | {Load(0, job.context.rows, True)}
    for event in monitored(run_trials, job, grant, rows, chain.variant.environment, task.code):
        if isinstance(event, Load) and event in unchecked:
            unchecked.remove(event)
            needed = chain.bytes_needed(event.stop - event.start, data.dtype.itemsize)
            if needed > free_memory() / 2:
                close_idle()
            if needed > (room := min(free_memory(), grant.memory_limit)):
                raise TrialError("skipped", too_large(needed, room))
        if isinstance(event, Ready):
            event = event._replace(cores=",".join(map(str, grant.cores)) * grant.pinned)
        yield event


def records(
    task: ChainTask, data: Dataset, events: Iterable[Any]
) -> Iterator[Phase | Prepared | Imported | Finished]:
    """A Finished for each trial, up to the first that goes wrong."""
    sizes, facts = list(task.sizes), dict[str, Any]()
    fitted = projected = None
    try:
        for event in events:
            match event:
                case Phase("setup" | "projection") | Prepared() | Imported():
                    yield event
                case Ready():
                    facts = event._asdict()
                case Fitted():
                    fitted = event
                case Projected():
                    projected = event
                case Assessed() if projected:
                    record = replace(task.record(data, sizes.pop(0)), **facts)
                    yield _finished(task, data, record, fitted, projected, event)
                    projected = None
    except TrialError as error:
        if not sizes:
            return
        record = replace(task.record(data, sizes[0]), **facts)
        if projected:  # the inverse or classifier ended the process
            assessed = Assessed({}, None, error.message, error.log)
            yield _finished(task, data, record, fitted, projected, assessed)
        else:
            record = replace(record, status=error.status, message=error.message)
            yield Finished(
                record, None, error.log, not (fitted if task.chain.train_size else facts)
            )


def _finished(
    task: ChainTask,
    data: Dataset,
    record: TrialRecord,
    fitted: Fitted | None,
    projected: Projected,
    assessed: Assessed,
) -> Finished:
    chain, cost, setup = task.chain, projected.cost, Cost()
    if fitted:
        setup = (fitted.preparing or Cost()).then(fitted.training)
        record.training_s, record.epochs = fitted.training.seconds, fitted.epochs
        if fitted.preparing:
            setattr(record, f"{chain.variant.method.stage}_s", fitted.preparing.seconds)
    total, means = setup.then(cost), {k: v / record.n_scored for k, v in assessed.totals.items()}
    record = replace(
        record,
        message=assessed.problem,
        **projected.facts,
        warmup_s=projected.warmup_seconds,
        setup_s=setup.seconds,
        project_s=cost.seconds,
        total_s=total.seconds,
        cpu_s=total.cpu_seconds,
        effective_threads=total.cpu_seconds / total.seconds,
        timed_calls=cost.calls,
        streamed_s=projected.streamed_seconds,
        peak_memory_mb=total.host_bytes / 1e6,
        peak_gpu_memory_mb=total.gpu_bytes / 1e6 if chain.device == "cuda" else None,
        model_scores=means if task.assesses else None,
    )
    numbers = chain.split.row_numbers(data, record.n_samples).astype(np.int32)
    arrays = {"layout": projected.layout, "rows": numbers}
    if projected.labels is not None:
        arrays["labels"] = projected.labels.astype(np.int32)
    if assessed.images is not None:
        arrays["images"] = assessed.images
    if chain.repeat == 0:  # the report has the layouts but not the data
        first = chain.split.rows(data, min(record.n_scored, PAIRED_ROWS)).collect()[0]
        arrays["distances"] = paired_distances(first, projected.layout)
    return Finished(record, arrays, assessed.log)
