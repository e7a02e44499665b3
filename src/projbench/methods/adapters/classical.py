"""scikit-learn's PCA, MDS and Isomap."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from projbench.methods.base import Context, Method
from projbench.methods.settings import Count, Positive


@dataclass(kw_only=True, repr=False, eq=False)
class PCA(Method):
    svd_solver: Literal["auto", "full", "covariance_eigh", "arpack", "randomized"] = "auto"
    whiten: bool = False

    summary = "scikit-learn's PCA"
    modes = ("trained", "direct")
    seconds_per_row = 1e-6

    def settings(self, context: Context) -> dict[str, Any]:
        return super().settings(context) | {"n_components": 2, "random_state": context.seed}

    def build(self, context: Context) -> Any:
        from sklearn import decomposition

        return decomposition.PCA(**self.settings(context))

    def skip_reason(self, context: Context) -> str | None:
        return "PCA cannot make 2 components from 1 feature(s)" if context.features < 2 else None


class _Quadratic(Method):
    """Holds several N x N matrices of float64 at once."""

    seconds_per_row = 1e-2

    def working_bytes(self, context: Context) -> int:
        return 4 * 8 * context.rows**2

    def for_warmup(self, context: Context) -> tuple[Self, int]:
        return self, 500


@dataclass(kw_only=True, repr=False, eq=False)
class MDS(_Quadratic):
    max_iter: Count = 300
    eps: Positive = 1e-6
    init: Literal["classical_mds", "random"] = "classical_mds"

    summary = "scikit-learn's metric MDS"

    def settings(self, context: Context) -> dict[str, Any]:
        return super().settings(context) | {"n_init": 1, "random_state": context.seed}

    def build(self, context: Context) -> Any:
        from sklearn import manifold

        return manifold.MDS(**self.settings(context))


@dataclass(kw_only=True, repr=False, eq=False)
class Isomap(_Quadratic):
    n_neighbors: Count = 5

    summary = "scikit-learn's Isomap"
    modes = ("direct", "trained")

    def settings(self, context: Context) -> dict[str, Any]:
        return super().settings(context) | {"n_jobs": context.threads}

    def build(self, context: Context) -> Any:
        from sklearn import manifold

        return manifold.Isomap(**self.settings(context))

    def skip_reason(self, context: Context) -> str | None:
        if self.n_neighbors < context.rows:
            return None
        return f"{self.n_neighbors} neighbours need more than {context.rows} rows"
