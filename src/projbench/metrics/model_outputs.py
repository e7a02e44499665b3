"""Metrics of what some methods give besides a layout. Both are cheap, so always exact."""

from dataclasses import replace
from typing import Any

import numpy as np

from projbench.data.arrays import dense, unit_rows
from projbench.data.labels import is_missing
from projbench.errors import InputError
from projbench.metrics.estimate import Estimate


def inverse_mse(rows: Any, reconstruction: Any, cosine: bool = False) -> Estimate:
    """Mean squared error over rows and features; under cosine distance, of the unit rows."""
    size, width = rows.shape
    step, total = max(1, 2**18 // width), 0.0
    for start in range(0, size, step):
        given, rebuilt = (
            dense(part[start : start + step]).astype(np.float64) for part in (rows, reconstruction)
        )
        total += np.square(unit_rows(given) - rebuilt if cosine else given - rebuilt).sum()
    return Estimate.exact(total / (size * width))


def label_accuracy(labels: np.ndarray, predicted: np.ndarray) -> Estimate:
    if (labels.dtype.kind == "U") != (predicted.dtype.kind == "U"):
        raise InputError("The labels and the predicted labels must both be text, or both numbers.")
    known = ~is_missing(labels)
    accuracy = Estimate.exact(np.mean(labels[known] == predicted[known]))
    return replace(accuracy, unlabelled=int((~known).sum()))
