"""Self-Supervised Network Projection."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from projbench.data.labels import check_labels, is_missing, normalised
from projbench.errors import InputError
from projbench.estimators.networks.autoencoder import Autoencoder
from projbench.estimators.networks.clustering import pseudo_labels
from projbench.estimators.networks.network import usual_rows
from projbench.estimators.networks.settings import SSNPSettings


@dataclass(kw_only=True, repr=False, eq=False)
class SSNP(SSNPSettings, Autoencoder):
    """Self-Supervised Network Projection: an autoencoder that also learns labels.

    Parameters
    ----------
    labels : str, default "kmeans"
        ``"given"`` takes ``y`` from ``fit``. Otherwise the clustering that makes the labels:
        ``kmeans``, ``agglomerative``, ``dbscan``, ``gmm``, ``spectral`` or ``affinity``.
    n_clusters : int, optional
        20 in both recipes.
    label_weight : float, optional
        Of the labels' loss, beside the reconstruction's.
    balance : bool, optional
        Lower that weight and ``l2`` where the features vary little.
    eps : float, default 5
        For DBSCAN.
    clustering_params : dict, optional
        Passed to scikit-learn's class.
    hidden : tuple of int, optional
        The encoder's widths; the decoder mirrors them.
    bottleneck : {"linear", "tanh", "relu", "leaky_relu", "sigmoid"}, optional
        The activation of the 2-D layer.
    pca_start : bool, optional
        Start the encoder as PCA.
    recipe : {"tuned", "paper"}, default "tuned"
        Fills each parameter that is left at None. ``"paper"`` is the published recipe.
    epochs, batch_size : int, optional
        Passes over the training rows, and rows in a step.
    optimizer : {"adam", "sgd"}, default "adam"
        SGD uses ``momentum``.
    learning_rate : float, optional
        The highest rate of the schedule.
    momentum : float, default 0.9
        For SGD.
    schedule : {"constant", "one-cycle"}, optional
        How the rate changes during training.
    standardize : bool, optional
        Centre the inputs and set their overall spread.
    init : {"he", "glorot", "uniform"}, optional
        How the weights start.
    l2 : float, optional
        The weight of the penalty on squared weights.
    dropout : float, optional
        The share of the inputs that is dropped.
    device : {"auto", "cpu", "cuda"}, default "auto"
        ``"auto"`` takes a GPU if torch finds one.
    random_state : int, RandomState or None
        Fixes the result on a given machine and thread count.

    Attributes
    ----------
    training_labels_ : numpy.ndarray
        The labels that it learnt from.
    classes_ : numpy.ndarray
        Their distinct values.

    References
    ----------
    Espadoto, Hirata and Telea (2021). Self-Supervised Dimensionality Reduction with Neural Networks
    and Pseudo-labeling.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> SSNP(labels="given", epochs=2).fit(X, y).predict(X).shape
    (1797,)
    """

    def prepare(self, X: Any) -> np.ndarray:
        """Do the clustering that ``fit`` would do, so that several fits can share it.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, features)
            The training rows.

        Returns
        -------
        numpy.ndarray
            What to pass to ``fit`` as ``prepared``.
        """
        with self._fitting() as (_, seed):
            rows = self._training_rows(X)
            return pseudo_labels(rows, self.resolved(*rows.shape), seed)

    def fit(self, X: Any, y: Any = None, prepared: np.ndarray | None = None) -> Self:
        """Cluster the rows unless labels are given, and train the network.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, features)
            The training rows.
        y : array of shape (rows,), optional
            Their labels, if ``labels`` is ``"given"``.
        prepared : numpy.ndarray, optional
            What ``prepare`` returned.

        Returns
        -------
        Self
            The fitted estimator.
        """
        with self._fitting() as (device, seed):
            rows = self._training_rows(X)
            if self.labels == "given":
                if y is None:
                    raise InputError(
                        "labels='given' requires y to be passed, but the target y is None."
                    )
                prepared = y
            elif prepared is None:
                with self._stage("clustering", device):
                    prepared = pseudo_labels(rows, self.resolved(*rows.shape), seed)
            with self._stage("training", device):
                self.training_labels_ = normalised(check_labels(prepared, len(rows)))
                for row in np.flatnonzero(is_missing(self.training_labels_))[:1]:
                    raise InputError(f"Row {row} of y has no label (counting from 0).")
                usual = usual_rows(rows)
                if self.labels == "given" and not isinstance(usual, slice):
                    # A class that lies far out as a whole is no accident.
                    names, counts = np.unique(self.training_labels_, return_counts=True)
                    absent = np.setdiff1d(names[counts > 1], self.training_labels_[usual])
                    usual |= np.isin(self.training_labels_, absent)
                self.classes_, numbers = np.unique(
                    self.training_labels_[usual], return_inverse=True
                )
                self._train(rows[usual], numbers, device, seed)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Classify rows.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, features)
            With the features that it was trained on.

        Returns
        -------
        numpy.ndarray of shape (rows,)
            Each row's label, or its cluster if the labels came from clustering.
        """
        numbers = self._decode(self.transform(X), "classifier_", lambda z: z.argmax(dim=1))
        return self.classes_[numbers]
