"""Calling any estimator: seeding it, and taking what it returns as plain arrays."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from projbench.data.arrays import check_matrix
from projbench.errors import InputError


def seed_globally(seed: int, device: str) -> None:
    """For methods that take no seed and draw from a global generator."""
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        (torch if device == "cuda" else torch.default_generator).manual_seed(seed)


@contextmanager
def generators_kept() -> Iterator[None]:
    """The global generators end as they began, whatever seeds them or draws from them meanwhile."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.callback(_restore_torch, _torch_states())
        yield


def _torch_states() -> dict[Any, Any]:
    """Of the generators that exist: neither torch nor CUDA is started for this."""
    torch = sys.modules.get("torch")
    generators = [torch.default_generator, *torch.cuda.default_generators] if torch else []
    return {generator: generator.get_state() for generator in generators}


def _restore_torch(before: dict[Any, Any]) -> None:
    for generator in _torch_states():
        if generator in before:
            generator.set_state(before[generator])
        else:
            generator.seed()  # as random as if it had just been made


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
