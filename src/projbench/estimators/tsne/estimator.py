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
    """t-SNE in two dimensions, on the CPU or CUDA.

    Parameters
    ----------
    perplexity : float, default 30
        Three times as many neighbours are used. It must be under the number of rows.
    max_iter : int, default 750
        All steps, the exaggerated ones included.
    early_exaggeration : float, default 12
        The factor on attraction in the early phase.
    early_exaggeration_iter : int, default 250
        The steps of that phase.
    exaggeration : float, default 1
        The factor after it.
    learning_rate : float or "auto", default "auto"
        On openTSNE's scale, which is four times scikit-learn's. ``"auto"`` is N over the current
        exaggeration (Belkina et al., 2019).
    momentum : float, default 0.8
        Of the descent.
    init : {"pca", "random"} or array of shape (rows, 2), default "pca"
        The starting layout.
    metric : {"euclidean", "cosine"}, default "euclidean"
        The distance between rows.
    neighbors : {"auto", "exact", "approximate"}, default "auto"
        ``"auto"`` searches exactly while that is cheaper.
    device : {"auto", "cpu", "cuda"}, default "auto"
        ``"auto"`` takes a GPU if torch finds one.
    random_state : int, RandomState or None
        Fixes the result on a given machine and thread count.

    Attributes
    ----------
    embedding_ : numpy.ndarray of shape (rows, 2)
        The layout.
    kl_divergence_ : float
        The final loss.
    n_iter_ : int
        The steps taken.
    neighbor_recall_ : float
        1 for exact neighbours, and otherwise measured on sampled rows.

    References
    ----------
    van der Maaten and Hinton (2008). Visualizing Data using t-SNE.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> TSNE(random_state=0).fit_transform(X[:300]).shape
    (300, 2)
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Lay out the rows, into ``embedding_``.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, features)
            The rows.
        y : None
            Ignored.

        Returns
        -------
        Self
            The fitted estimator.
        """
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
                descend(points, affinities, self.phases(len(points)), self.momentum)
                self.kl_divergence_ = kl_divergence(points, affinities)
                self.embedding_ = points[order.argsort()].cpu().numpy()
            self.n_iter_ = self.max_iter
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Lay out the rows.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, features)
            The rows.
        y : None
            Ignored.

        Returns
        -------
        numpy.ndarray of shape (rows, 2)
            The layout, as float32.
        """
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
