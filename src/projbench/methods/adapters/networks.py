"""The built-in networks."""

from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from projbench.errors import InputError
from projbench.methods.base import Context, Method
from projbench.methods.networks.settings import (
    AutoencoderSettings,
    NetworkSettings,
    NNPSettings,
    SSNPSettings,
)
from projbench.methods.settings import Count
from projbench.methods.spec import format_spec
from projbench.methods.variant import Variant


@dataclass(kw_only=True, repr=False, eq=False)
class _NetworkMethod(NetworkSettings, Method):
    estimator: ClassVar[str]
    devices = ("cpu", "cuda")
    modes = ("trained",)
    module = "torch"
    libraries = ("torch", "scikit-learn")
    sources = ("methods/networks", "kernels")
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
        return lambda rows, _: model.classes_[pairwise_distances_argmin(rows, centres)]


@dataclass(kw_only=True, repr=False, eq=False)
class NNPMethod(NNPSettings, _NetworkMethod):
    summary = "Neural Network Projection, built in"
    estimator = "NNP"
    stage = "teacher"
    compile_seconds = 400  # the teacher's

    def check(self) -> None:
        if self.teacher == "precomputed":
            raise InputError("a run has no layout to give; name a method as the teacher.")
        Variant.of(self.teacher)
        self.widths()

    def _teaching(self, context: Context) -> tuple[Variant, Context]:
        teacher = Variant.teacher(self.teacher)
        rows = context.rows * (2 if self.noise_before else 1)
        return teacher, teacher.beside(replace(context, rows=rows))

    def unavailable(self) -> str | None:
        reason = Variant.teacher(self.teacher).method.unavailable()
        return reason and f"its teacher cannot run: {reason}"

    def skip_reason(self, context: Context) -> str | None:
        teacher, lesson = self._teaching(context)
        reason = teacher.skip_reason(lesson)
        return reason and f"its teacher cannot run: {reason}"

    def working_bytes(self, context: Context) -> int:
        teacher, lesson = self._teaching(context)
        return max(super().working_bytes(context), teacher.method.working_bytes(lesson))

    def for_warmup(self, context: Context) -> tuple[Self, int]:
        teacher, lesson = self._teaching(context)
        cheap, rows = super().for_warmup(context)
        twin, teacher_rows = teacher.method.for_warmup(lesson)
        changed = {k: v for k, v in vars(twin).items() if v != getattr(teacher.method, k)}
        spec = format_spec(teacher.target, teacher.requested | changed)
        return replace(cheap, teacher=spec), max(rows, teacher_rows)

    def shared_settings(self, context: Context) -> dict[str, Any]:
        return {"teacher": self.teacher, "noise_before": self.noise_before}

    def import_folder(self) -> str | None:
        return Variant.teacher(self.teacher).method.import_folder()

    def code_files(self) -> list[Path]:
        return Variant.teacher(self.teacher).method.code_files()

    def named_paths(self) -> list[str]:
        return Variant.teacher(self.teacher).method.named_paths()

    def versions(self) -> dict[str, str]:
        return super().versions() | Variant.teacher(self.teacher).method.versions()

    def source_hash(self) -> str:
        return f"{super().source_hash()}+{Variant.teacher(self.teacher).method.source_hash()}"
