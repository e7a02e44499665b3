"""Settings that make the t-SNE libraries, and the UMAP ones, do the same amount of work."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from projbench.estimators.tsne.settings import Perplexity, perplexity_problem
from projbench.methods.base import Context, Method
from projbench.methods.settings import Count, NonNegative, Positive

EARLY_STEPS = 250
MOMENTUM = 0.8


def describe_schedule(rates: tuple[float, float], momenta: tuple[float, float]) -> str:
    """During the early exaggeration, and after it. Rates are on openTSNE's scale."""
    return "rate {:,.0f} then {:,.0f}; momentum {:g} then {:g}".format(*rates, *momenta)


@dataclass(kw_only=True, repr=False, eq=False)
class LibraryTSNE(Method):
    """The built-in t-SNE's defaults: 250 exaggerated steps, 500 plain ones, 3 x perplexity
    neighbours. ``learning_rate`` is on openTSNE's scale for every library."""

    perplexity: Perplexity = 30.0
    max_iter: Count = 750
    early_exaggeration: Positive = 12.0
    learning_rate: Positive | Literal["auto"] = "auto"
    init: Literal["pca", "random"] = "pca"

    seconds_per_row = 2e-3

    def rate(self, context: Context) -> float:
        automatic = max(context.rows / self.early_exaggeration, 200.0)
        return automatic if self.learning_rate == "auto" else self.learning_rate

    def descent_schedule(self, context: Context) -> str:
        return describe_schedule((self.rate(context),) * 2, (MOMENTUM,) * 2)

    def neighbor_count(self, context: Context) -> int:
        return min(int(3 * self.perplexity), context.rows - 1)

    def skip_reason(self, context: Context) -> str | None:
        if self.max_iter <= EARLY_STEPS:
            return f"max_iter counts the {EARLY_STEPS} exaggerated steps, so it must be larger"
        return perplexity_problem(self.perplexity, context.rows)

    def working_bytes(self, context: Context) -> int:
        return context.rows * int(150 * self.perplexity) * (context.device == "cpu")

    def for_warmup(self, context: Context) -> tuple[Self, int]:
        """These are compiled ahead of time, so there is only loading to do."""
        rows = 10_000 if context.device == "cuda" else 1100
        return replace(self, max_iter=EARLY_STEPS + 1), max(rows, int(3 * self.perplexity) + 1)


@dataclass(kw_only=True, repr=False, eq=False)
class LibraryUMAP(Method):
    """The number of epochs is fixed: the libraries' own rule puts a step in every curve."""

    n_neighbors: Count = 15
    min_dist: NonNegative = 0.1
    spread: Positive = 1.0
    negative_sample_rate: Count = 5
    n_epochs: Count = 200

    def skip_reason(self, context: Context) -> str | None:
        if self.n_neighbors < context.rows:
            return None
        return f"{self.n_neighbors} neighbours need more than {context.rows} rows"

    def working_bytes(self, context: Context) -> int:
        return context.rows * 50 * self.n_neighbors * (context.device == "cpu")
