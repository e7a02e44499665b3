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
    """An autoencoder that also learns labels (Espadoto, Hirata and Telea, 2021).

    ``labels`` names a clustering algorithm, or is ``"given"`` to take ``y`` from ``fit``.
    After fitting, ``training_labels_`` holds the labels that it learnt from.
    """

    def prepare(self, X: Any) -> np.ndarray:
        """The clustering that ``fit`` would do, which several fits can share as ``prepared``."""
        with self._fitting() as (_, seed):
            rows = self._training_rows(X)
            return pseudo_labels(rows, self.resolved(*rows.shape), seed)

    def fit(self, X: Any, y: Any = None, prepared: np.ndarray | None = None) -> Self:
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
        """Each row's label, or its cluster if the labels came from clustering."""
        numbers = self._decode(self.transform(X), "classifier_", lambda z: z.argmax(dim=1))
        return self.classes_[numbers]
