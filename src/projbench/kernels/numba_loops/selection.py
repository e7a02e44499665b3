"""CPU loops that build a neighbour graph."""

import numpy as np
import torch
from torch import Tensor

from projbench.kernels.numba_loops.compiling import parallel, prange, serial

Array = np.ndarray
_RUN = 32


def keep_nearest(
    block: Tensor, queries: Tensor, column: int, width: int, distances: Tensor, indices: Tensor
) -> None:
    """Merge a block's first ``width`` columns into the queries' unordered nearest lists.

    Row i of the block belongs to ``queries[i]``, and its first column to row ``column``.
    """
    _keep_nearest(block.numpy(), queries.numpy(), column, width, distances.numpy(), indices.numpy())


def symmetrise(indices: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """W + W.T in CSR form (row starts, columns, values), from a row of neighbours per point."""
    from scipy import sparse

    size, k = indices.shape
    starts = np.arange(0, (size + 1) * k, k, dtype=np.int32 if size * k < 2**30 else np.int64)
    graph = sparse.csr_array(
        (weights.numpy().ravel(), indices.numpy().ravel(), starts), shape=(size, size)
    )
    # Transposing sorts each row, and sorted rows add in one quick pass.
    transposed = graph.T.tocsr()
    total = transposed + transposed.T.tocsr()
    return (
        torch.from_numpy(total.indptr).long(),
        torch.from_numpy(total.indices).int(),
        torch.from_numpy(total.data),
    )


@serial
def _replace_farthest(distances: Array, indices: Array, distance: float, index: int) -> None:
    """The lists are max-heaps on distance."""
    slot = 0
    while 2 * slot + 1 < len(distances):
        left = 2 * slot + 1
        child = left + int(distances[min(left + 1, len(distances) - 1)] > distances[left])
        if distances[child] <= distance:
            break
        distances[slot], indices[slot] = distances[child], indices[child]
        slot = child
    distances[slot], indices[slot] = distance, index


@parallel
def _keep_nearest(
    block: Array, queries: Array, column: int, width: int, distances: Array, indices: Array
) -> None:
    for i in prange(len(queries)):
        query = queries[i]
        kept, kept_indices = distances[query], indices[query]
        for start in range(0, width, _RUN):
            run = block[i, start : min(start + _RUN, width)]
            farthest, nearer = kept[0], 0
            for j in range(len(run)):
                nearer |= int(run[j] < farthest) << j
            while nearer:
                lowest = nearer & -nearer
                nearer ^= lowest
                j = int(np.float64(lowest).view(np.int64) >> 52) - 1023  # the bit's place
                if run[j] < kept[0] and column + start + j != query:
                    _replace_farthest(kept, kept_indices, run[j], column + start + j)
