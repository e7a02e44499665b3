"""CUDA loops that build a neighbour graph."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from projbench.kernels.triton_loops.compiling import kernel

_INFINITY = tl.constexpr(float("inf"))


def keep_nearest(
    block: Tensor, queries: Tensor, column: int, width: int, distances: Tensor, indices: Tensor
) -> None:
    k = distances.shape[1]
    _keep_nearest[len(queries),](
        block,
        queries,
        distances,
        indices,
        block.stride(0),
        column,
        width,
        k,
        SLOTS=triton.next_power_of_2(k),
        RUN=256,
        num_warps=1,
    )


def symmetrise(indices: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    size = len(indices)
    rows = torch.arange(size, device=indices.device)[:, None]
    keys = torch.cat([rows * size + indices, indices.long() * size + rows]).flatten()
    keys, slots = keys.unique(return_inverse=True)
    # An entry has at most two terms, so the order of the atomic additions cannot matter.
    values = weights.new_zeros(len(keys)).index_add_(0, slots, weights.flatten().repeat(2))
    starts = torch.searchsorted(keys, torch.arange(size + 1, device=keys.device) * size)
    return starts, (keys % size).int(), values


@kernel
def _keep_nearest(
    block: tl.tensor,
    queries: tl.tensor,
    distances: tl.tensor,
    indices: tl.tensor,
    stride: int,
    column: int,
    width: int,
    k: int,
    SLOTS: tl.constexpr,
    RUN: tl.constexpr,
) -> None:
    i = tl.program_id(0).to(tl.int64)
    query, slot = tl.load(queries + i), tl.arange(0, SLOTS)
    kept = tl.load(distances + query * k + slot, slot < k, -_INFINITY)
    kept_indices = tl.load(indices + query * k + slot, slot < k, 0)
    farthest = tl.max(kept, 0)
    start = 0
    while start < width:
        j = start + tl.arange(0, RUN)
        run = tl.load(block + i * stride + j, (j < width) & (column + j != query), _INFINITY)
        nearest = tl.min(run, 0)
        while nearest < farthest:
            source = tl.min(tl.where(run == nearest, j, width), 0)
            replaced = slot == tl.min(tl.where(kept == farthest, slot, SLOTS), 0)
            kept = tl.where(replaced, nearest, kept)
            kept_indices = tl.where(replaced, column + source, kept_indices)
            run = tl.where(j == source, _INFINITY, run)
            nearest, farthest = tl.min(run, 0), tl.max(kept, 0)
        start += RUN
    tl.store(distances + query * k + slot, kept, slot < k)
    tl.store(indices + query * k + slot, kept_indices, slot < k)
