"""The built-in networks."""

from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from projbench.errors import InputError
from projbench.estimators.networks.settings import (
    AutoencoderSettings,
    NetworkSettings,
    NNPSettings,
    SSNPSettings,
)
from projbench.methods.base import Context, Method
from projbench.methods.settings import Count
from projbench.methods.variant import Spec


@dataclass(kw_only=True, repr=False, eq=False)
class _NetworkMethod(NetworkSettings, Method):
    estimator: ClassVar[str]
    devices = ("cpu", "cuda")
    modes = ("trained",)
    module = "torch"
    libraries = ("torch", "scikit-learn")
    sources = ("estimators/networks", "kernels")
    compile_seconds = 120
    seconds_per_row = 1e-5

    def settings(self, context: Context) -> dict[str, Any]:
        chosen = Method.settings(self.resolved(context.rows, context.features), context)
        return chosen | {"device": context.device, "random_state": context.seed}

    def build(self, context: Context) -> Any:
        return getattr(import_module("projbench"), self.estimator)(**self.settings(context))

    def working_bytes(self, context: Context) -> int:
        return 8 * context.rows * context.features

    def for_warmup(self, context: Context) -> tuple[Self, int]:
        return replace(
            self.resolved(context.rows, context.features), epochs=1
        ), 2**17 if context.device == "cuda" else 4096


@dataclass(kw_only=True, repr=False, eq=False)
class AutoencoderMethod(AutoencoderSettings, _NetworkMethod):
    summary = "Autoencoder with a 2-D bottleneck, built in"
    estimator = "Autoencoder"


@dataclass(kw_only=True, repr=False, eq=False)
class SSNPMethod(SSNPSettings, _NetworkMethod):
    clusters_per_class: Count = 2  # gives n_clusters, when that is not set

    summary = "Self-Supervised Network Projection, built in"
    estimator = "SSNP"
    stage = "clustering"

    def supervised(self) -> bool:
        return self.labels == "given"

    def settings(self, context: Context) -> dict[str, Any]:
        chosen = super().settings(context) | {"n_clusters": self._clusters(context)}
        del chosen["clusters_per_class"]
        return chosen

    def _clusters(self, context: Context) -> int:
        return self.n_clusters or self.clusters_per_class * (context.classes or 10)

    def working_bytes(self, context: Context) -> int:
        pair_bytes = {"agglomerative": 8, "affinity": 16}.get(self.labels, 0)
        return super().working_bytes(context) + pair_bytes * context.rows**2

    def for_warmup(self, context: Context) -> tuple[Self, int]:
        cheap, rows = super().for_warmup(context)
        slow_clustering = self.labels not in ("given", "kmeans")
        return replace(cheap, n_clusters=self._clusters(context)), 1024 if slow_clustering else rows

    def shared_settings(self, context: Context) -> dict[str, Any] | None:
        if self.supervised():
            return None
        chosen = self.settings(context)
        return {name: chosen[name] for name in ("labels", "n_clusters", "eps", "clustering_params")}

    def cluster_assigner(self, model: Any, training_rows: np.ndarray) -> Any:
        """Under k-means, a new row's label is its nearest centre; other clusterings give none."""
        if self.labels != "kmeans":
            return None
        from sklearn.metrics import pairwise_distances_argmin

        members = (model.training_labels_ == label for label in model.classes_)
        centres = np.stack([training_rows[member].mean(axis=0) for member in members])
        return lambda rows: model.classes_[pairwise_distances_argmin(rows, centres)]


@dataclass(kw_only=True, repr=False, eq=False)
class NNPMethod(NNPSettings, _NetworkMethod):
    teacher: str = "tsne"
    _teacher: Any = None  # its Variant, which carries a user's files to the workers

    summary = "Neural Network Projection, built in"
    estimator = "NNP"
    stage = "teacher"
    compile_seconds = 400  # the teacher's

    def check(self) -> None:
        if self.teacher == "precomputed":
            raise InputError("a run has no layout to give; name a method as the teacher.")
        Spec.parse(self.teacher)

    def build(self, context: Context) -> Any:
        return super().build(context).set_params(teacher=self._teacher)

    def _teacher_context(self, context: Context) -> Context:
        rows = context.rows * (2 if self.noise_before else 1)
        return self._teacher.as_teacher(replace(context, rows=rows))

    def unavailable(self) -> str | None:
        reason = self._teacher.method.unavailable()
        return reason and f"its teacher cannot run: {reason}"

    def skip_reason(self, context: Context) -> str | None:
        reason = self._teacher.skip_reason(self._teacher_context(context))
        return reason and f"its teacher cannot run: {reason}"

    def working_bytes(self, context: Context) -> int:
        teaching = self._teacher.method.working_bytes(self._teacher_context(context))
        return max(super().working_bytes(context), teaching)

    def for_warmup(self, context: Context) -> tuple[Self, int]:
        cheap, rows = super().for_warmup(context)
        twin, teacher_rows = self._teacher.method.for_warmup(self._teacher_context(context))
        return replace(cheap, _teacher=replace(self._teacher, method=twin)), max(rows, teacher_rows)

    def shared_settings(self, context: Context) -> dict[str, Any]:
        return {"teacher": self.teacher, "noise_before": self.noise_before}

    def import_folder(self) -> str | None:
        return self._teacher.method.import_folder()

    def code_files(self) -> list[Path]:
        return self._teacher.method.code_files()

    def named_paths(self) -> list[str]:
        return self._teacher.method.named_paths()

    def versions(self) -> dict[str, str]:
        return super().versions() | self._teacher.method.versions()

    def source_hash(self) -> str:
        return f"{super().source_hash()}+{self._teacher.method.source_hash()}"
