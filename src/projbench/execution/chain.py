"""Measure one chain of trials: set the method up once, then project at each size."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import psutil

from projbench.data.dataset import Dataset
from projbench.data.split import Rows
from projbench.execution.clock import Cost
from projbench.execution.imports import Hashes
from projbench.execution.slots import Slot
from projbench.execution.supervisor import Child, TrialError
from projbench.methods.base import Context
from projbench.metrics.pairs import PAIRED_ROWS, paired_distances
from projbench.results.record import Status, TrialRecord
from projbench.suite.trials import Chain

_LOADING_SECONDS = 120  # importing a library is not the method's time to lose
_MODEL_METRICS = {"inverse_mse", "label_accuracy"}


class Started(NamedTuple):
    size: int
    doing: str


class Shared(NamedTuple):
    """A teacher's layout or a clustering, with what it cost and where."""

    result: np.ndarray
    cost: Cost
    hardware: str


class Projected(NamedTuple):
    cost: Cost
    layout: np.ndarray
    labels: np.ndarray | None


class Finished(NamedTuple):
    record: TrialRecord
    arrays: dict[str, np.ndarray] | None = None
    imports: Hashes | None = None


@dataclass(frozen=True)
class Job:
    chain: Chain
    sizes: tuple[int, ...]  # those of the chain that are still to run
    timeout: float
    memory: float  # bytes; the most that any worker can offer
    metrics: tuple[str, ...] = ()
    commit: str = ""
    run_id: str = ""
    given_files: Hashes | None = None
    shared: Shared | None = None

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
            versions=chain.code[1],
            commit=self.commit,
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            timeout=self.timeout,
            memory_limit_mb=self.memory / 1e6,
        )


def after_limit(size: int, status: str) -> str:
    """The reason for skipping the sizes above one that hit a limit."""
    what, remedy = (
        ("timed out", "raise --timeout")
        if status == "timeout"
        else ("ran out of memory", "use a larger machine")
    )
    return f"it {what} at {size:,} rows: {remedy}"


def too_large(needed: float, room: float) -> str:
    return (
        f"it needs about {needed / 1e9:,.1f} GB of memory and can have {room / 1e9:,.1f} GB: "
        "use a smaller size or a larger machine"
    )


class ChainRun:
    def __init__(self, job: Job, data: Dataset, slot: Slot) -> None:
        self._job, self._chain, self._data, self._slot = job, job.chain, data, slot
        self._shared = job.shared
        self._child: Child | None = None  # set while it holds this chain's model
        self._facts: dict[str, Any] = {}  # the record's fields that the chain's trials share
        self._setup = Cost()
        self._labels: np.ndarray | None = None

    def __iter__(self) -> Iterator[Started | Shared | Finished]:
        stop: tuple[Status, str] | None = None
        for size in self._job.sizes:
            if stop:
                yield Finished(self._record(size, *stop))
                continue
            setting_up = False
            try:
                self._check_room(size)
                if self._child is None:
                    setting_up = True
                    yield from self._start(size)
                    setting_up = False
                yield Started(size, "projecting")
                yield self._project(size)
            except TrialError as error:
                if error.status != "skipped":
                    # Whatever it left behind must not reach the next trial.
                    self._slot.discard()
                    self._child = None
                if error.status in ("timeout", "out_of_memory"):
                    stop = ("skipped", after_limit(size, error.status))
                elif setting_up:
                    stop = (error.status, str(error))
                yield Finished(self._record(size, error.status, str(error)))
        if self._child and self._child.alive:
            self._child.call("clear")

    def _record(self, size: int, status: Status = "ok", message: str = "") -> TrialRecord:
        record = self._job.record(self._data, size, status, message)
        known = self._facts if status == "ok" else self._facts.keys() & {"hardware", "cpu", "gpu"}
        return replace(record, **{name: self._facts[name] for name in known})

    def _check_room(self, size: int) -> None:
        needed = self._chain.bytes_needed(size, self._data.dtype.itemsize)
        if self._child:
            self._child.call("unload")
        room = min(psutil.virtual_memory().available, self._slot.memory_limit or np.inf)
        if needed > room:
            raise TrialError("skipped", too_large(needed, room))

    def _begin(self, size: int) -> Child:
        variant, context = self._chain.variant, self._chain.context(size)
        # A process of an earlier run may hold code or files that have changed since.
        identity = variant.target, self._chain.code, self._job.run_id
        self._child = child = self._slot.child("measuring", identity)
        allowance = self._job.timeout + variant.method.compile_seconds + _LOADING_SECONDS
        self._facts = child.call("begin", variant, context, doing="loading", timeout=allowance)
        return child

    def _start(self, size: int) -> Iterator[Started | Shared]:
        chain, variant, context = self._chain, self._chain.variant, self._chain.context(size)
        yield Started(size, "setting up" if chain.train_size else "loading")
        child = self._begin(size)
        if chain.train_size is None:
            return

        def training_rows() -> Rows:
            return chain.split.training_rows(self._data, context.rows)

        self._load(training_rows(), context, fitting=True)
        first, prepared = Cost(), None
        if chain.shared_key:
            # A time from other hardware cannot be charged here.
            if self._shared is None or self._shared.hardware != self._facts["hardware"]:
                cost, result = self._timed(
                    "setup", training_rows, self._job.timeout, "prepare", context
                )
                self._shared = Shared(result, cost, self._facts["hardware"])
                yield self._shared
                child.load(training_rows())
            prepared, first, _ = self._shared
            self._facts[f"{variant.method.stage}_s"] = first.seconds
        left = max(self._job.timeout - first.seconds, 1e-3)
        cost, epochs = self._timed("setup", training_rows, left, "set_up", context, prepared)
        self._setup = first.then(cost)
        self._facts |= {"training_s": cost.seconds, "epochs": epochs}

    def _load(self, rows: Rows, context: Context, fitting: bool) -> None:
        assert self._child is not None
        self._labels = self._child.load(rows)
        allowance = self._job.timeout + self._chain.variant.method.compile_seconds
        self._facts["warmup_s"] = self._child.call(
            "warm_up", context, fitting, doing="warm-up", timeout=allowance
        )

    def _timed(self, doing: str, rows: Any, timeout: float, *request: Any) -> tuple[Cost, Any]:
        """If the call turns out to have compiled code, it was a warm-up, and is made again."""
        assert self._child is not None
        # Shards are projected on several workers' cores at once.
        paced = self._chain.device == "cpu" and not (self._chain.workers and doing == "projection")
        call = self._child.paced_call if paced else self._child.call
        cost, result = call(*request, doing=doing, timeout=timeout)
        if cost.compile_seconds > 0.01 * cost.seconds:
            self._facts["warmup_s"] = self._child.call("count_as_warmup", cost.seconds)
            self._child.load(rows())
            cost, result = call(*request, doing=doing, timeout=timeout)
        return cost, result

    def _measure(self, size: int) -> Projected:
        split, context = self._chain.split, self._chain.context(size)
        self._load(split.rows(self._data, size), context, fitting=False)
        cost, layout = self._timed(
            "projection",
            lambda: split.rows(self._data, size),
            self._job.timeout,
            "project",
            context,
        )
        return Projected(cost, layout, self._labels)

    def _project(self, size: int) -> Finished:
        chain, data = self._chain, self._data
        cost, layout, labels = self._measure(size)
        total = self._setup.then(cost)
        record = replace(
            self._record(size),
            setup_s=self._setup.seconds,
            project_s=cost.seconds,
            total_s=total.seconds,
            cpu_s=total.cpu_seconds,
            setup_pace_s=self._setup.pace or None,
            project_pace_s=cost.pace or None,
            setup_handover_s=self._setup.handover or None,
            project_handover_s=cost.handover or None,
            timed_calls=cost.calls,
            effective_threads=total.cpu_seconds / total.seconds,
            peak_memory_mb=total.host_bytes / 1e6,
            peak_gpu_memory_mb=total.gpu_bytes / 1e6 if chain.device == "cuda" else None,
        )
        arrays = {"layout": layout, "rows": chain.split.row_numbers(data, size).astype(np.int32)}
        if labels is not None:
            arrays["labels"] = labels.astype(np.int32)
        if chain.repeat == 0:  # the report has the layouts but not the data
            first = chain.split.rows(data, min(record.n_scored, PAIRED_ROWS)).collect()[0]
            arrays["distances"] = paired_distances(first, layout)
        assert self._child is not None
        imports = self._child.call("loaded_code")
        self._assess(record, arrays)
        if self._child and self._job.assesses:  # an inverse may import more
            imports = self._child.call("loaded_code")
        return Finished(record, arrays, imports)

    def _assess(self, record: TrialRecord, arrays: dict[str, np.ndarray]) -> None:
        """A broken inverse or classifier is noted, and leaves the timing and the layout valid."""
        if not self._job.assesses:
            return
        record.model_scores, scored = {}, record.n_scored
        try:
            record.model_scores, images = self._model_scores(0, scored, arrays["layout"][:scored])
            arrays |= images
        except TrialError as error:
            record.message = str(error)
            self._child = self._child if self._child and self._child.alive else None

    def _model_scores(
        self, start: int, stop: int, layout: np.ndarray
    ) -> tuple[dict[str, float], dict[str, np.ndarray]]:
        assert self._child is not None
        if not self._child.call("has_model_scores"):
            return {}, {}
        self._child.load(self._chain.split.rows(self._data, stop, start))
        images = self._data.image_side is not None
        return self._child.call(
            "assess", layout, images, doing="inverse or classifier", timeout=self._job.timeout
        )
