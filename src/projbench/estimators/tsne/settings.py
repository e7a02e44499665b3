"""t-SNE's parameters."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Gt, Lt

from projbench.estimators.parameters import Count, Positive, Share, Steps

Perplexity = Annotated[float, Gt(0), Lt(1000)]


@dataclass(kw_only=True, repr=False, eq=False)
class TSNESettings:
    perplexity: Perplexity = 30.0
    max_iter: Count = 750  # in all, the exaggerated steps included
    early_exaggeration: Positive = 12.0
    early_exaggeration_iter: Steps = 250
    exaggeration: Positive = 1.0  # after the early phase
    learning_rate: Positive | Literal["auto"] = "auto"
    momentum: Share = 0.8
    init: Literal["pca", "random"] | np.ndarray = "pca"
    metric: Literal["euclidean", "cosine"] = "euclidean"
    neighbors: Literal["auto", "exact", "approximate"] = "auto"

    def phases(self, size: int) -> list[tuple[int, float, float]]:
        """The steps, exaggeration and learning rate of the early phase and the late one."""
        early = min(self.early_exaggeration_iter, self.max_iter)
        return [
            (steps, factor, size / factor if self.learning_rate == "auto" else self.learning_rate)
            for steps, factor in [
                (early, self.early_exaggeration),
                (self.max_iter - early, self.exaggeration),
            ]
        ]


def perplexity_problem(perplexity: float, rows: int) -> str | None:
    if perplexity < rows:
        return None
    return f"perplexity {perplexity:g} needs more than {rows} rows; lower it or add rows"
