"""umap-learn."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from projbench.methods.adapters.comparable import LibraryUMAP
from projbench.methods.base import Context, version
from projbench.methods.settings import Positive


@dataclass(kw_only=True, repr=False, eq=False)
class UMAPLearn(LibraryUMAP):
    compatibility_layout: bool = False  # True is the slower pipeline of umap-learn 0.5
    metric: str = "euclidean"
    init: Literal["auto", "spectral", "random", "pca", "tswspectral", "recursive"] = "auto"
    learning_rate: Positive = 1.0
    force_approximation_algorithm: bool = False

    summary = "umap-learn"
    modes = ("direct", "trained")
    module = "umap"
    libraries = ("umap-learn", "pynndescent", "numba", "scikit-learn", "scipy")
    compile_seconds = 400

    def settings(self, context: Context) -> dict[str, Any]:
        chosen = super().settings(context) | {"n_jobs": context.threads}
        chosen["random_state"] = context.seed
        if not (version("umap-learn") or "").startswith("0.5."):
            return chosen | {"nearest_neighbor_backend": "pynndescent"}
        del chosen["compatibility_layout"]  # that release has no other pipeline
        return chosen | {"init": "spectral" if self.init == "auto" else self.init}

    def build(self, context: Context) -> Any:
        from umap import UMAP

        return _Estimator(UMAP(**self.settings(context)))

    def for_warmup(self, context: Context) -> tuple[Self, int]:
        return self, 5000  # from 4,096 rows it compiles an approximate search


class _Estimator:
    def __init__(self, umap: Any) -> None:
        self._umap = umap

    def fit(self, rows: np.ndarray) -> Self:
        self._umap.fit(rows)
        # The first transform builds the search index, which is setup and not projection.
        self._umap.transform(rows[:2] * 0.75 + rows[2:4] * 0.25)
        return self

    def transform(self, rows: np.ndarray) -> np.ndarray:
        return self._umap.transform(rows)

    def fit_transform(self, rows: np.ndarray) -> np.ndarray:
        return self._umap.fit_transform(rows)
