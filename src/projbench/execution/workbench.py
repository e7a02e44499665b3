"""The measuring process's side of a trial. Each public method is one request, with one timeout."""

import copy
import gc
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import cloudpickle
import numpy as np

from projbench.data.arrays import check_matrix
from projbench.data.dataset import Dataset
from projbench.data.split import Split
from projbench.errors import InputError
from projbench.execution.clock import Cost, measure
from projbench.execution.hardware import cpu_model, describe_hardware, gpu_model
from projbench.execution.imports import Hashes, ImportLog
from projbench.methods.base import Context, Method
from projbench.methods.outputs import checked_layout, on_host, seed_globally
from projbench.methods.variant import Variant
from projbench.metrics.model_outputs import inverse_mse, label_accuracy

_ASSESSED_VALUES = 2**23  # at a time
_SHOWN_IMAGES = 10


class Unusable(Exception):
    """The method cannot run on this worker; the trial is skipped."""


class Workbench:
    """``rows`` and ``labels`` are the private copy that the supervisor sent last."""

    def __init__(self) -> None:
        self.rows = np.empty((0, 0))
        self.labels: np.ndarray | None = None
        self._warmed: set[tuple[Any, ...]] = set()
        self._warmup_seconds: dict[str, float] = {}
        self._model: Any = None
        self._warm_model: Any = None
        self._true_labels: Any = None
        self._imports = ImportLog()

    def begin(self, variant: Variant, context: Context) -> dict[str, Any]:
        """Load the method's library, and say what it will run on."""
        start = time.perf_counter()
        self.clear()
        self._variant, self._home = variant, variant.method.import_folder()
        if reason := variant.method.unavailable():
            raise Unusable(reason)
        self._synchronize = cuda_synchronizer() if context.device == "cuda" else None
        try:
            with _importing():
                variant.method.build(context)
        except (ImportError, OSError) as error:
            raise Unusable(
                f"{variant.name} cannot load ({error}): {variant.method.remedy}"
            ) from error
        if variant.label not in self._warmup_seconds:
            self._charge_warmup(start)
        versions = variant.method.versions() | {"python": sys.version.split()[0]}
        return {
            "hardware": describe_hardware(context.device),
            "cpu": cpu_model(),
            "gpu": gpu_model() if context.device == "cuda" else "",
            "versions": versions,
        }

    def warm_up(self, context: Context, fitting: bool) -> float:
        """Run the coming call's code on other rows and another instance, unless this process
        already has at that size. Returns all the one-off time that it has spent on the variant."""
        variant, start = self._variant, time.perf_counter()
        method, most = variant.method.for_warmup(context)
        count = min(len(self.rows), most)
        job = (variant.label, fitting, count, context.features, self.rows.dtype)
        if job not in self._warmed:
            rows, labels = _other_rows(self.rows[:count]), self._labels_for(count)
            if fitting:
                self._warm_model = self._build(method, replace(context, rows=count))
                self._fit(self._warm_model, rows, labels)
            elif variant.mode == "direct":
                self._build(method, replace(context, rows=count)).fit_transform(rows, *labels)
            else:
                (self._warm_model or _twin(self._model)).transform(rows)
            if self._synchronize:
                self._synchronize()
            self._warmed.add(job)
            self._charge_warmup(start)
        return self._warmup_seconds[variant.label]

    def count_as_warmup(self, seconds: float) -> float:
        self._warmup_seconds[self._variant.label] += seconds
        return self._warmup_seconds[self._variant.label]

    def prepare(self, context: Context) -> tuple[Cost, np.ndarray]:
        """The teacher's layout or the clustering."""
        method = self._variant.method
        return measure(lambda: self._build(method, context).prepare, self.rows, self._synchronize)

    def set_up(self, context: Context, prepared: np.ndarray | None) -> tuple[Cost, int | None]:
        labels, method = self._labels_for(len(self.rows)), self._variant.method
        shared = {} if prepared is None else {"prepared": prepared}

        def ready() -> Callable[[np.ndarray], Any]:
            model = self._build(method, context)
            return lambda rows: self._fit(model, rows, labels, **shared)

        cost, self._model = measure(ready, self.rows, self._synchronize)
        if self._variant.supervised:
            self._true_labels = lambda _, labels: labels
        else:
            self._true_labels = method.cluster_assigner(self._model, self.rows)
        return cost, getattr(self._model, "epochs_", None)

    def project(self, context: Context) -> tuple[Cost, np.ndarray]:
        labels = self._labels_for(len(self.rows))

        def ready() -> Callable[[np.ndarray], Any]:
            if self._variant.mode == "trained":
                return lambda rows: on_host(self._model.transform(rows))
            model = self._build(self._variant.method, context)
            return lambda rows: on_host(model.fit_transform(rows, *labels))

        cost, layout = measure(ready, self.rows, self._synchronize)
        return cost, checked_layout(layout, len(self.rows))

    def loaded_code(self) -> Hashes:
        return self._imports.hashes(self._home)

    def export_model(self) -> bytes:
        """For the other workers of a sharded trial; it is never stored."""
        return cloudpickle.dumps((self._model, self._true_labels))

    def adopt_model(self, exported: bytes) -> None:
        self._model, self._true_labels = cloudpickle.loads(exported)

    def stream(self, data: Dataset, split: Split, size: int, labels: np.ndarray | None) -> None:
        """In place of loading rows that are too many to hold."""
        self.rows, self.labels = split.streamed(data, size), labels  # type: ignore[assignment]

    def has_model_scores(self) -> bool:
        return hasattr(self._model, "inverse_transform") or self._classifies()

    def assess(self, layout: np.ndarray, images: bool) -> tuple[dict[str, float], dict[str, Any]]:
        """The scores that need the model, on all of ``rows``; and a few images mapped back."""
        totals: dict[str, float] = {}
        arrays = {}
        step = max(1, _ASSESSED_VALUES // self.rows.shape[1])
        for start in range(0, len(self.rows), step):
            part = slice(start, start + step)
            rows, found = self.rows[part], {}
            if hasattr(self._model, "inverse_transform"):
                rebuilt = on_host(self._model.inverse_transform(layout[part].copy()))
                found["inverse_mse"] = inverse_mse(rows, check_matrix(rebuilt, "the inverse")[0])
                if images and not start:
                    arrays["images"] = np.stack([rows[:_SHOWN_IMAGES], rebuilt[:_SHOWN_IMAGES]])
            if self._classifies():
                truth = self._true_labels(rows, None if self.labels is None else self.labels[part])
                found["label_accuracy"] = label_accuracy(truth, on_host(self._model.predict(rows)))
            for name, estimate in found.items():
                totals[name] = totals.get(name, 0) + estimate.value * len(rows)
        return {name: total / len(self.rows) for name, total in totals.items()}, arrays

    def score(self, layouts: dict[str, np.ndarray], options: dict[str, Any]) -> dict[str, Any]:
        with _importing():
            from projbench.metrics.scorer import Scorer

        try:
            scores = Scorer(self.rows, layouts, self.labels, **options).estimates()
        except InputError as error:
            raise Unusable(str(error)) from error
        return {
            key: {name: estimate.to_json() for name, estimate in estimates.items()}
            for key, estimates in zip(layouts, scores, strict=True)
        }

    def unload(self) -> None:
        self.rows, self.labels = np.empty((0, 0)), None

    def clear(self) -> None:
        """Hold as little as possible while idle."""
        self.unload()
        self._model = self._warm_model = self._true_labels = None

    def _classifies(self) -> bool:
        return self._true_labels is not None and hasattr(self._model, "predict")

    def _labels_for(self, count: int) -> tuple[np.ndarray, ...]:
        """As arguments: none, unless the method is declared supervised."""
        if self.labels is None or not self._variant.supervised:
            return ()
        return (self.labels[:count].copy(),)

    def _fit(self, model: Any, rows: np.ndarray, labels: tuple[Any, ...], **shared: Any) -> Any:
        model.fit(rows, *labels, **shared)
        return model

    def _build(self, method: Method, context: Context) -> Any:
        seed_globally(context.seed, context.device)
        return method.build(context)

    def _charge_warmup(self, start: float) -> None:
        label = self._variant.label
        self._warmup_seconds[label] = (
            self._warmup_seconds.get(label, 0) + time.perf_counter() - start
        )
        # Libraries' many objects would make each later collection take a tenth of a second.
        gc.collect()
        gc.freeze()


def cuda_synchronizer() -> Callable[[], None]:
    import torch

    if not torch.cuda.is_available():
        raise Unusable(
            f"torch {torch.__version__} finds no usable GPU on this worker: install a CUDA build "
            "of torch and the NVIDIA driver"
        )
    return torch.cuda.synchronize


@contextmanager
def _importing() -> Iterator[None]:
    """A sixth of a large import's time goes to collections that find nothing."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _twin(model: Any) -> Any:
    """Another instance to warm up, if the model can be copied."""
    with suppress(Exception):
        return copy.deepcopy(model)
    return model


def _other_rows(rows: np.ndarray) -> np.ndarray:
    """Rows like these but equal to none, so that no cache keyed on the data can be filled."""
    return rows + (np.roll(rows, 1, axis=0) - rows) / 16
