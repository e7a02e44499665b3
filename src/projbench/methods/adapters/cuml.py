"""NVIDIA cuML's t-SNE and UMAP."""

from dataclasses import dataclass
from typing import Any, Literal

from projbench.methods.adapters.comparable import (
    EARLY_STEPS,
    MOMENTUM,
    LibraryTSNE,
    LibraryUMAP,
    describe_schedule,
)
from projbench.methods.base import Context, Method

_BRUTE_FORCE_ROWS = 50_000


class _Cuml(Method):
    devices = ("cuda",)
    module = "cuml"
    libraries = ("cuml-cu13", "cuml-cu12", "cuml")
    # It cannot share an environment with today's torch and Numba.
    remedy = "give it an environment of its own, as in 'cuml-umap[requires=[cuml-cu13==26.10.*]]'"
    compile_seconds = 120


@dataclass(kw_only=True, repr=False, eq=False)
class CumlTSNE(_Cuml, LibraryTSNE):
    summary = "cuML's t-SNE"

    def settings(self, context: Context) -> dict[str, Any]:
        return super().settings(context) | {
            "learning_rate": self.rate(context),
            # Otherwise it replaces the rate, the exaggeration and the number of neighbours.
            "learning_rate_method": "none",
            "n_neighbors": min(1023, self.neighbor_count(context)),
            "exaggeration_iter": EARLY_STEPS,
            "pre_momentum": MOMENTUM,
            "post_momentum": MOMENTUM,
            "min_grad_norm": 0.0,
            "method": "fft",
            "random_state": context.seed,
            "output_type": "numpy",
        }

    def descent_schedule(self, context: Context) -> str:
        return describe_schedule((self.rate(context), 2 * self.rate(context)), (MOMENTUM,) * 2)

    def build(self, context: Context) -> Any:
        from cuml.manifold import TSNE

        return TSNE(**self.settings(context))


@dataclass(kw_only=True, repr=False, eq=False)
class CumlUMAP(_Cuml, LibraryUMAP):
    build_algo: Literal["auto", "brute_force_knn", "nn_descent"] = "auto"
    init: Literal["spectral", "random"] = "spectral"

    summary = "cuML's UMAP"
    modes = ("direct", "trained")

    def settings(self, context: Context) -> dict[str, Any]:
        # Its own "auto" searches by brute force at any size once it is given a seed.
        by_size = "brute_force_knn" if context.rows <= _BRUTE_FORCE_ROWS else "nn_descent"
        return super().settings(context) | {
            "build_algo": by_size if self.build_algo == "auto" else self.build_algo,
            "random_state": context.seed,
            "output_type": "numpy",
        }

    def build(self, context: Context) -> Any:
        from cuml.manifold import UMAP

        return UMAP(**self.settings(context))

    def for_warmup(self, context: Context) -> tuple["CumlUMAP", int]:
        return self, _BRUTE_FORCE_ROWS + 1
