"""The scikit-learn face of the built-in t-SNE."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from sklearn.utils.validation import validate_data

from projbench.data.arrays import check_matrix, dense, refuse_masked, unit_rows
from projbench.errors import InputError
from projbench.estimators.base import Projection
from projbench.estimators.tsne.affinities import joint_affinities
from projbench.estimators.tsne.descent import descend, kl_divergence
from projbench.estimators.tsne.settings import TSNESettings, perplexity_problem
from projbench.estimators.tsne.start import starting_layout
from projbench.kernels.neighbors import neighbor_graph
from projbench.kernels.products import as_tensor


@dataclass(kw_only=True, repr=False, eq=False)
class TSNE(TSNESettings, Projection):
    """t-SNE (van der Maaten and Hinton, 2008) in two dimensions, on the CPU or CUDA.

    ``max_iter`` counts all steps, of which ``early_exaggeration_iter`` are exaggerated.
    ``learning_rate="auto"`` is N over the current exaggeration (Belkina et al., 2019), on
    openTSNE's scale, which is four times scikit-learn's. ``init`` may be an (N, 2) array.

    After fitting: ``embedding_``, ``kl_divergence_``, ``n_iter_``, and ``neighbor_recall_``,
    which is 1 for exact neighbours and otherwise measured on sampled rows.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        with self._fitting() as (device, seed), torch.no_grad():
            with self._stage("neighbors", device):
                rows = as_tensor(self._checked_rows(X)).to(device)
                start = starting_layout(rows, self.init, seed)
                k = min(len(rows) - 1, max(1, int(3 * self.perplexity)))
                exact = None if self.neighbors == "auto" else self.neighbors == "exact"
                order, indices, distances, self.neighbor_recall_ = neighbor_graph(
                    rows, k, seed, exact
                )
            with self._stage("affinities", device):
                affinities = joint_affinities(indices, distances, self.perplexity)
                del rows, indices, distances
            with self._stage("descent", device):
                points = start[order]
                descend(points, affinities, self._phases(len(points)), self.momentum)
                self.kl_divergence_ = kl_divergence(points, affinities)
                self.embedding_ = points[order.argsort()].cpu().numpy()
            self.n_iter_ = self.max_iter
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X).embedding_

    def _checked_rows(self, X: Any) -> np.ndarray:
        refuse_masked(X, "X")
        rows = validate_data(
            self, X, accept_sparse="csr", dtype=[np.float32, np.float64], ensure_min_samples=2
        )
        if problem := perplexity_problem(self.perplexity, rows.shape[0]):
            raise InputError(f"{problem}.")
        if self.metric == "cosine":
            return unit_rows(dense(check_matrix(rows, "X", "cosine").matrix))
        return dense(rows)

    def _phases(self, size: int) -> list[tuple[int, float, float]]:
        early = min(self.early_exaggeration_iter, self.max_iter)
        return [
            (steps, factor, size / factor if self.learning_rate == "auto" else self.learning_rate)
            for steps, factor in [
                (early, self.early_exaggeration),
                (self.max_iter - early, self.exaggeration),
            ]
        ]
