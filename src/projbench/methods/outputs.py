"""Calling any estimator: seeding it, and taking what it returns as plain arrays."""

import random
import sys
from typing import Any

import numpy as np

from projbench.data.arrays import check_matrix
from projbench.errors import InputError


def seed_globally(seed: int) -> None:
    """For methods that take no seed and draw from a global generator."""
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def on_host(values: Any) -> np.ndarray:
    if hasattr(values, "detach"):
        values = values.detach().cpu()
    elif hasattr(values, "__cuda_array_interface__"):
        values = values.get() if hasattr(values, "get") else values.copy_to_host()
    return np.asarray(values.toarray() if hasattr(values, "toarray") else values)


def checked_layout(layout: np.ndarray, size: int) -> np.ndarray:
    if layout.shape != (size, 2):
        raise InputError(f"the layout has shape {layout.shape}, not {(size, 2)}")
    layout = check_matrix(layout, "the layout").matrix
    return np.array(layout, np.float32 if layout.dtype == np.float32 else np.float64, order="C")
