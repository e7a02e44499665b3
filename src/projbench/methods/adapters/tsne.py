"""The built-in t-SNE."""

import sys
from dataclasses import dataclass, replace
from typing import Any, Self

from projbench.estimators.tsne.settings import TSNESettings, perplexity_problem
from projbench.methods.adapters.comparable import describe_schedule
from projbench.methods.base import Context, Method


@dataclass(kw_only=True, repr=False, eq=False)
class BuiltInTSNE(TSNESettings, Method):
    summary = "t-SNE, built in"
    devices = ("cpu", "cuda")
    module = "torch"
    libraries = ("torch", "numba", "triton", "scikit-learn", "scipy")
    sources = ("estimators/tsne", "kernels")
    compile_seconds = 120

    def settings(self, context: Context) -> dict[str, Any]:
        return super().settings(context) | {"device": context.device, "random_state": context.seed}

    def descent_schedule(self, context: Context) -> str:
        (_, _, early), (_, _, late) = self.phases(context.rows)
        return describe_schedule((early, late), (self.momentum,) * 2)

    def build(self, context: Context) -> Any:
        from projbench.estimators.tsne.estimator import TSNE

        return TSNE(**self.settings(context))

    def skip_reason(self, context: Context) -> str | None:
        return perplexity_problem(self.perplexity, context.rows)

    def working_bytes(self, context: Context) -> int:
        if context.device == "cuda":
            return 0
        return context.rows * int(8 * context.features + 90 * self.perplexity)

    def for_warmup(self, context: Context) -> tuple[Self, int]:
        if context.device == "cuda":
            return self, sys.maxsize  # cuFFT plans each grid size on first use
        return replace(self, max_iter=20), 15_000  # past the largest exact search of wide rows
