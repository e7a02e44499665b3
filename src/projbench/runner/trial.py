"""What happens to a trial, in order. It runs in the measuring process, or in ``embed``'s own."""

import sys
from collections.abc import Callable
from dataclasses import replace
from math import isfinite
from numbers import Real
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from projbench.methods.base import Context
from projbench.methods.outputs import checked_layout, on_host
from projbench.runner import clock, hardware, warmup
from projbench.runner.model_scores import assess
from projbench.runner.protocol import (
    Cost,
    Fitted,
    Job,
    Load,
    Notify,
    Phase,
    Prepared,
    Projected,
    Ready,
    TrialError,
)

_IMPORT_SECONDS = 120  # loading a library is not the method's time to lose
_loaded: dict[tuple[str, str], Ready] = {}

# From the labels that the method may see, if any, to the call that is timed.
type MakeCall = Callable[..., Callable[[np.ndarray], Any]]


class Model(NamedTuple):
    estimator: Any
    cluster_of: Callable[[np.ndarray], np.ndarray] | None  # if it learnt to predict clusters


def run_trials(job: Job, notify: Notify) -> None:
    """Load the method, set it up if it is trained, and project each trial's rows."""
    notify(Phase("loading", job.timeout + job.variant.method.compile_seconds + _IMPORT_SECONDS))
    if (key := (job.variant.label, job.context.device)) not in _loaded or not job.timed:
        _loaded[key] = _load_method(job)
    notify(ready := _loaded[key])
    estimator = cluster_of = None
    if job.model:
        estimator, cluster_of = cloudpickle.loads(job.model)
    elif job.variant.mode == "trained":
        estimator, cluster_of = _set_up(job, notify, ready.hardware)
    for shards in job.trials:
        layouts = [_project(job, notify, estimator, shard) for shard in shards]
        notify(assess(job, notify, estimator, cluster_of, zip(shards, layouts, strict=True)))
    warmup.model.clear()


def _load_method(job: Job) -> Ready:
    variant, method, cuda = job.variant, job.variant.method, job.context.device == "cuda"
    if reason := method.unavailable():
        raise TrialError("skipped", reason)
    gpu = hardware.card().name if cuda else ""
    with warmup.charged_to(job):
        try:
            method.build(job.context)
        except (ImportError, OSError) as error:
            remedy = "add its package to requires" if variant.environment else method.remedy
            reason = f"{variant.name} cannot load ({error}): {remedy}"
            raise TrialError("skipped", reason) from error
    if cuda and "torch" in sys.modules and (reason := hardware.torch_problem(sys.modules["torch"])):
        raise TrialError("skipped", reason)
    versions = method.versions() | (variant.environment.versions() if variant.environment else {})
    versions["python"] = sys.version.split()[0]
    return Ready(hardware.describe(job.context.device), hardware.cpu_model(), gpu, versions)


def _set_up(job: Job, notify: Notify, where: str) -> Model:
    method, context, prepared = job.variant.method, job.context, job.prepared
    training = Load(0, context.rows, training=True)
    if method.shared_settings(context) is not None and not (
        prepared and prepared.hardware == where
    ):
        cost, result, _, _ = _timed(job, notify, training, lambda: method.seeded(context).prepare)
        notify(prepared := Prepared(result, cost, where))
    shared = {"prepared": prepared.result} if prepared else {}

    def make_call(*labels: np.ndarray) -> Callable[[np.ndarray], Any]:
        estimator = method.seeded(context)
        return lambda rows: (estimator, estimator.fit(rows, *labels, **shared))[0]

    spent = prepared.cost.seconds if prepared else 0
    cost, estimator, rows, _ = _timed(job, notify, training, make_call, spent=spent)
    model = Model(estimator, method.cluster_assigner(estimator, rows))
    exported = cloudpickle.dumps(tuple(model)) if job.export_model else None
    notify(Fitted(prepared and prepared.cost, cost, getattr(estimator, "epochs_", None), exported))
    return model


def _project(job: Job, notify: Notify, trained: Any, shard: Load) -> np.ndarray:
    method, size = job.variant.method, shard.stop - shard.start
    context: Context = job.context if trained is not None else replace(job.context, rows=size)

    def make_call(*labels: np.ndarray) -> Callable[[np.ndarray], Any]:
        if trained is not None:
            return lambda rows: (on_host(trained.transform(rows)), None)
        estimator = method.seeded(context)
        return lambda rows: (on_host(estimator.fit_transform(rows, *labels)), estimator)

    cost, (layout, estimator), _, labels = _timed(job, notify, shard, make_call, trained)
    layout, loss = checked_layout(layout, size), getattr(estimator, "kl_divergence_", None)
    facts: dict[str, Any] = {
        "params": method.settings(context),
        "schedule": method.descent_schedule(context),
    }
    facts["kl_divergence"] = float(loss) if isinstance(loss, Real) and isfinite(loss) else None
    warmup_seconds = warmup.seconds[job.variant.label]
    notify(Projected(cost, layout, labels, facts, warmup_seconds))
    return layout


def _timed(
    job: Job, notify: Notify, load: Load, make_call: MakeCall, trained: Any = None, spent: float = 0
) -> tuple[Cost, Any, np.ndarray, np.ndarray | None]:
    """Load, warm up, and call on the clock. Returns the cost, the result, the rows and labels."""
    doing = "setup" if load.training else "projection"
    rows, labels = notify(load)

    def seen_labels() -> list[np.ndarray]:
        return [labels.copy()] if job.variant.supervised else []

    def measured() -> tuple[Cost, Any]:
        notify(Phase(doing, job.timeout - spent))
        if not job.timed:
            return Cost(), make_call(*seen_labels())(rows)
        return clock.measure(lambda: make_call(*seen_labels()), rows, job.context.device, notify)

    if job.timed:
        notify(Phase("warm-up", job.timeout + job.variant.method.compile_seconds))
        warmup.warm_up(job, rows, seen_labels(), load.training, trained)
    with clock.numba_compiling() as compiling:
        cost, result = measured()
    if job.timed and sum(compiling) > 0.01 * cost.seconds:  # so it was a warm-up after all
        warmup.seconds[job.variant.label] += cost.seconds
        rows = result = None  # never two copies
        rows, labels = notify(load)
        cost, result = measured()
    return cost, result, rows, labels
