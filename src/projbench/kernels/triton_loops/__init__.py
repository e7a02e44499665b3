"""The hot loops for CUDA. ``numba_loops`` has, and documents, the same functions for the CPU."""

from projbench.kernels.triton_loops.distances import pair_distances, scan_tile, stress_sums
from projbench.kernels.triton_loops.forces import attraction, exact_repulsion, gather, spread
from projbench.kernels.triton_loops.selection import keep_nearest, symmetrise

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
