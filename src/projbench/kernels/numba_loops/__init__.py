"""The hot loops for the CPU. ``triton_loops`` has the same functions for CUDA."""

import numba
import torch

from projbench.kernels.numba_loops.distances import pair_distances, scan_tile, stress_sums
from projbench.kernels.numba_loops.forces import attraction, exact_repulsion, gather, spread
from projbench.kernels.numba_loops.selection import keep_nearest, symmetrise

__all__ = [
    "attraction",
    "exact_repulsion",
    "gather",
    "keep_nearest",
    "pair_distances",
    "scan_tile",
    "spread",
    "stress_sums",
    "symmetrise",
]


def follow_torch_threads() -> None:
    """Let ``torch.set_num_threads`` govern these loops too."""
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    if torch.get_num_threads() != threads:  # starting Numba's pool resets a shared OpenMP runtime
        torch.set_num_threads(threads)
