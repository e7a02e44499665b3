"""CUDA loops over tiles of distances: ranks, exact neighbours and the sums behind stress."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from projbench.kernels.constants import DROPPED_BITS, UNDERFLOW
from projbench.kernels.tally import Tally, Tile
from projbench.kernels.triton_loops.compiling import kernel

_DROPPED_BITS = tl.constexpr(DROPPED_BITS)
_HALF_UNIT = tl.constexpr(1 << (DROPPED_BITS - 1))
_UNDERFLOW = tl.constexpr(UNDERFLOW)
_INFINITY = tl.constexpr(float("inf"))
_SLOTS = 8  # wanted rows that one program counts for
_RUN = 256  # columns it reads at once


def pair_distances(rows: Tensor, first: Tensor, second: Tensor) -> Tensor:
    result = rows.new_empty(len(first), dtype=torch.float64)
    if len(first):
        width = rows.shape[1]
        _pair_distances[len(first),](rows, first, second, result, width, _lanes(width), num_warps=1)
    return result


def scan_tile(
    block: Tensor | None, queries: Tile, tile: Tile, column: int, tally: Tally, rounding: float
) -> None:
    (height, width), size = queries.rows.shape, len(tile.rows)
    source = tile.factors[:, :-2].T.contiguous() if block is None else block
    shared = (
        source,
        queries.factors,
        queries.rows,
        tile.rows,
        tally.position,
        size,
        width,
        column,
        int(queries.whole and tile.whole),
    )
    options = {"AXES": width * (block is None), "LANES": _lanes(width), "RUN": _RUN, "num_warps": 1}
    if slots := tally.wanted.shape[1]:
        _count_closer[height, triton.cdiv(slots, _SLOTS)](
            *shared,
            tally.wanted,
            tally.limit,
            tally.low,
            tally.high,
            tally.closer,
            slots,
            SLOTS=_SLOTS,
            **options,
        )
    if k := tally.nearest.shape[1]:
        _update_nearest[height,](
            *shared,
            tally.radius,
            rounding,
            tally.nearest,
            tally.nearest_distance,
            k,
            SLOTS=triton.next_power_of_2(k),
            **options,
        )


def stress_sums(block: Tensor, queries: Tensor, columns: Tensor) -> Tensor:
    sums = block.new_empty(len(queries), 3)
    _stress_sums[len(queries),](
        block, queries, columns.T.contiguous(), sums, len(columns), queries.shape[1], 1024
    )
    return sums.double().sum(dim=0)


def _lanes(width: int) -> int:
    return 32 if width <= 32 else 256


@triton.jit
def _settled(a: tl.tensor, b: tl.tensor, width: int, LANES: tl.constexpr) -> tl.tensor:
    total = tl.zeros([LANES], tl.float64)
    start = 0
    while start < width:
        feature = start + tl.arange(0, LANES)
        left = tl.load(a + feature, feature < width, 0.0).to(tl.float64)
        difference = left - tl.load(b + feature, feature < width, 0.0).to(tl.float64)
        total += difference * difference
        start += LANES
    bits = tl.sum(total, 0).to(tl.int64, bitcast=True) + _HALF_UNIT
    return (bits >> _DROPPED_BITS << _DROPPED_BITS).to(tl.float64, bitcast=True)


@kernel
def _pair_distances(
    rows: tl.tensor,
    first: tl.tensor,
    second: tl.tensor,
    result: tl.tensor,
    width: int,
    LANES: tl.constexpr,
) -> None:
    pair = tl.program_id(0)
    a, b = rows + tl.load(first + pair) * width, rows + tl.load(second + pair) * width
    tl.store(result + pair, _settled(a, b, width, LANES))


@triton.jit
def _estimates(
    source: tl.tensor, point: tl.tensor, i: tl.tensor, j: tl.tensor, size: int, AXES: tl.constexpr
) -> tl.tensor:
    """Squared distances from query i to columns j: read from a block, or made from coordinates."""
    if AXES == 0:
        distances = tl.load(source + i * size + j, j < size, 0.0)
    else:
        distances = tl.zeros(j.shape, tl.float32)
        for axis in tl.static_range(AXES):
            difference = tl.load(source + axis * size + j, j < size, 0.0) - tl.load(point + axis)
            distances += difference * difference
    return distances


@kernel
def _count_closer(
    source: tl.tensor,
    query_points: tl.tensor,
    query_rows: tl.tensor,
    rows: tl.tensor,
    position: tl.tensor,
    size: int,
    width: int,
    column: int,
    exact: int,
    wanted: tl.tensor,
    limit: tl.tensor,
    low: tl.tensor,
    high: tl.tensor,
    closer: tl.tensor,
    slots: int,
    SLOTS: tl.constexpr,
    AXES: tl.constexpr,
    LANES: tl.constexpr,
    RUN: tl.constexpr,
) -> None:
    i = tl.program_id(0).to(tl.int64)
    point, own = query_points + i * (width + 2), (tl.load(position + i) - column).to(tl.int32)
    slot = tl.program_id(1) * SLOTS + tl.arange(0, SLOTS)
    used, entry = slot < slots, i * slots + slot
    lows, highs = tl.load(low + entry, used, 0.0), tl.load(high + entry, used, -_INFINITY)
    limits, targets = tl.load(limit + entry, used, 0.0), tl.load(wanted + entry, used, 0) - column
    count = tl.zeros([SLOTS], tl.int32)
    start = 0
    while start < size:
        j = start + tl.arange(0, RUN)
        distances = _estimates(source, point, i, j, size, AXES)
        distances = tl.where((j < size) & (j != own), distances, _INFINITY)
        under = distances[None, :] < lows[:, None]
        doubtful = (distances[None, :] <= highs[:, None]) & ~under
        # One reduction carries both counts: doubts in the upper half of the word.
        both = tl.sum(under.to(tl.int32) + (doubtful.to(tl.int32) << 16), 1)
        count += both & 0xFFFF
        if tl.max(both, 0) > 0xFFFF:
            pending = tl.where(tl.max(doubtful.to(tl.int32), 0) > 0, j, size)
            other = tl.min(pending, 0)
            while other < size:
                estimate = tl.sum(tl.where(j == other, distances, 0.0), 0)
                distance = estimate.to(tl.float64)
                if exact == 0:
                    row = rows + other.to(tl.int64) * width
                    distance = _settled(query_rows + i * width, row, width, LANES)
                nearer = (distance < limits) | ((distance == limits) & (other < targets))
                in_doubt = (estimate >= lows) & (estimate <= highs) & (other != targets)
                count += (nearer & in_doubt).to(tl.int32)
                pending = tl.where(j == other, size, pending)
                other = tl.min(pending, 0)
        start += RUN
    tl.store(closer + entry, tl.load(closer + entry, used, 0) + count, used)


@triton.jit
def _reach(distance: tl.tensor, radius: tl.tensor, rounding: float) -> tl.tensor:
    span = 2 * radius + tl.sqrt(distance.to(tl.float32))
    reach = distance.to(tl.float32) + rounding * span * span + _UNDERFLOW
    return tl.where(distance == 0, -_INFINITY, reach)


@kernel
def _update_nearest(
    source: tl.tensor,
    query_points: tl.tensor,
    query_rows: tl.tensor,
    rows: tl.tensor,
    position: tl.tensor,
    size: int,
    width: int,
    column: int,
    exact: int,
    radii: tl.tensor,
    rounding: float,
    nearest: tl.tensor,
    nearest_distance: tl.tensor,
    k: int,
    SLOTS: tl.constexpr,
    AXES: tl.constexpr,
    LANES: tl.constexpr,
    RUN: tl.constexpr,
) -> None:
    i = tl.program_id(0).to(tl.int64)
    point, own = query_points + i * (width + 2), (tl.load(position + i) - column).to(tl.int32)
    radius, slot = tl.load(radii + i), tl.arange(0, SLOTS)
    kept = tl.load(nearest_distance + i * k + slot, slot < k, -1.0)
    # Empty slots get distinct numbers, so that exactly one is the last in tie order.
    positions = tl.load(nearest + i * k + slot, slot < k, 0)
    positions = tl.where(kept == _INFINITY, (1 << 40) + slot.to(tl.int64), positions)
    farthest = tl.max(kept, 0)
    reach = _reach(farthest, radius, rounding)
    start = 0
    while start < size:
        j = start + tl.arange(0, RUN)
        distances = _estimates(source, point, i, j, size, AXES)
        distances = tl.where((j < size) & (j != own), distances, _INFINITY)
        other = tl.min(tl.where(distances < reach, j, size), 0)
        while other < size:
            distance = tl.sum(tl.where(j == other, distances, 0.0), 0).to(tl.float64)
            if exact == 0:
                row = rows + other.to(tl.int64) * width
                distance = _settled(query_rows + i * width, row, width, LANES)
            if distance < farthest:
                last = tl.max(tl.where(kept == farthest, positions, -1), 0)
                replaced = (positions == last) & (slot < k)
                kept = tl.where(replaced, distance, kept)
                positions = tl.where(replaced, (column + other).to(tl.int64), positions)
                farthest = tl.max(kept, 0)
                reach = _reach(farthest, radius, rounding)
            other = tl.min(tl.where((distances < reach) & (j > other), j, size), 0)
        start += RUN
    tl.store(nearest_distance + i * k + slot, kept, slot < k)
    tl.store(nearest + i * k + slot, positions, slot < k)


@kernel
def _stress_sums(
    block: tl.tensor,
    points: tl.tensor,
    coordinates: tl.tensor,
    sums: tl.tensor,
    size: int,
    AXES: tl.constexpr,
    RUN: tl.constexpr,
) -> None:
    i = tl.program_id(0).to(tl.int64)
    data_sum = tl.zeros([RUN], tl.float32)
    cross_sum = tl.zeros([RUN], tl.float32)
    layout_sum = tl.zeros([RUN], tl.float32)
    start = 0
    while start < size:
        j = start + tl.arange(0, RUN)
        data = tl.maximum(_estimates(block, points, i, j, size, 0), 0.0)
        layout = tl.where(j < size, _estimates(coordinates, points + i * AXES, i, j, size, AXES), 0)
        data_sum += data
        cross_sum += tl.sqrt(data) * tl.sqrt(layout)
        layout_sum += layout
        start += RUN
    tl.store(sums + 3 * i, tl.sum(data_sum, 0))
    tl.store(sums + 3 * i + 1, tl.sum(cross_sum, 0))
    tl.store(sums + 3 * i + 2, tl.sum(layout_sum, 0))
