"""What NNP, SSNP and the autoencoder share: their inputs, their encoder and ``transform``."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor

from projbench.data.arrays import dense, refuse_masked
from projbench.estimators.base import Projection
from projbench.estimators.networks.inference import Stack
from projbench.estimators.networks.layers import ACTIVATIONS
from projbench.kernels.device import resolve_device
from projbench.kernels.outliers import far_rows
from projbench.kernels.products import as_tensor


def usual_rows(rows: np.ndarray) -> np.ndarray | slice:
    """An index of the rows to learn from. The far ones are still projected."""
    far = far_rows(as_tensor(rows)).numpy()
    return ~far if far.any() else slice(None)


class Scaling(NamedTuple):
    """(x - shift) / scale. One scale serves all features, so the rows keep their geometry."""

    shift: np.ndarray
    scale: float

    @classmethod
    def to_unit_cube(cls, rows: np.ndarray) -> "Scaling":
        low, high = rows.min(axis=0).astype(np.float64), rows.max(axis=0).astype(np.float64)
        span = float((high - low).max())
        if low.min() >= 0 and high.max() <= 1 and span > 0.5:
            return cls(np.zeros_like(low), 1.0)
        return cls(low, span or 1.0)

    def __call__(self, rows: np.ndarray, device: torch.device) -> Tensor:
        values = as_tensor(rows).to(device)
        if self.scale == 1 and not self.shift.any():
            return values.float()
        return (values - torch.from_numpy(self.shift).to(values)).div_(self.scale).float()

    def standardized(self, unit_rows: Tensor) -> tuple[Tensor, "Scaling"]:
        """Rows centred and brought to a set overall spread, and the scaling that gives them."""
        mean = unit_rows.mean(dim=0)
        centred = unit_rows - mean
        spread = 2 * float(centred.square().mean().sqrt()) or 1.0
        shift = self.shift + self.scale * mean.double().cpu().numpy()
        return centred.div_(spread), Scaling(shift, self.scale * spread)


@dataclass(kw_only=True, repr=False, eq=False)
class Network(Projection):
    def transform(self, X: Any) -> np.ndarray:
        """Project rows, seen or not.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, features)
            With the features that it was trained on.

        Returns
        -------
        numpy.ndarray of shape (rows, 2)
            The layout, as float32.
        """
        check_is_fitted(self, "encoder_")
        refuse_masked(X, "X")
        rows = validate_data(self, X, reset=False, accept_sparse="csr", ensure_all_finite=False)
        return self.encoder_.apply(rows, resolve_device(self.device), ACTIVATIONS[self._activation])

    def _set_encoder(self, encoder: Stack, activation: str, epochs: int) -> None:
        if not all(np.isfinite(part).all() for layer in encoder.layers for part in layer):
            raise FloatingPointError("Training diverged. Lower learning_rate.")
        self.encoder_, self._activation, self.epochs_ = encoder, activation, epochs

    def _training_rows(self, X: Any) -> np.ndarray:
        refuse_masked(X, "X")
        kinds = [np.float32, np.float64]
        return dense(validate_data(self, X, accept_sparse="csr", dtype=kinds, ensure_min_samples=2))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if str(self.device).startswith("cuda") and not torch.cuda.is_available():
            warnings.warn("No GPU here: this model's device is now 'cpu'.", stacklevel=2)
            self.device = "cpu"
