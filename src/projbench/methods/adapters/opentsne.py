"""openTSNE, which can also place new rows in a finished layout."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from projbench.errors import install_command
from projbench.methods.adapters.comparable import (
    EARLY_STEPS,
    MOMENTUM,
    LibraryTSNE,
    describe_schedule,
)
from projbench.methods.base import Context


@dataclass(kw_only=True, repr=False, eq=False)
class OpenTSNE(LibraryTSNE):
    neighbors: Literal["auto", "exact", "annoy", "pynndescent", "hnsw"] = "auto"
    negative_gradient_method: Literal["auto", "bh", "fft"] = "auto"

    summary = "openTSNE"
    modes = ("direct", "trained")
    module = "openTSNE"
    libraries = ("openTSNE", "scikit-learn", "scipy")
    remedy = install_command("openTSNE")

    def settings(self, context: Context) -> dict[str, Any]:
        chosen = super().settings(context)
        chosen["initialization"] = chosen.pop("init")
        chosen["n_iter"] = chosen.pop("max_iter") - EARLY_STEPS
        return chosen | {
            "early_exaggeration_iter": EARLY_STEPS,
            "n_jobs": context.threads,
            "random_state": context.seed,
        }

    def descent_schedule(self, context: Context) -> str:
        if self.learning_rate != "auto":
            return super().descent_schedule(context)
        rates = context.rows / self.early_exaggeration, context.rows
        return describe_schedule(rates, (MOMENTUM,) * 2)

    def build(self, context: Context) -> Any:
        import openTSNE

        return _Estimator(openTSNE.TSNE(**self.settings(context)))


class _Estimator:
    """openTSNE's ``fit`` returns the layout, and it is the layout that has ``transform``."""

    def __init__(self, tsne: Any) -> None:
        self._tsne = tsne

    def fit(self, rows: np.ndarray) -> Self:
        self._layout = self._tsne.fit(rows)
        return self

    def transform(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self._layout.transform(rows))

    def fit_transform(self, rows: np.ndarray) -> np.ndarray:
        layout = self._tsne.fit(rows)
        self.kl_divergence_ = layout.kl_divergence
        return np.asarray(layout)
