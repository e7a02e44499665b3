"""CPU loops over tiles of distances: ranks, exact neighbours and the sums behind stress."""

import numpy as np
import torch
from torch import Tensor

from projbench.kernels.constants import DROPPED_BITS, UNDERFLOW
from projbench.kernels.numba_loops.compiling import parallel, prange, serial
from projbench.kernels.tally import Tally, Tile

Array = np.ndarray
_NO_BLOCK = np.empty((0, 0), np.float32)
_RUN = 64  # columns tested at once, with vector instructions, before any is looked at alone
_GROUP = 16  # queries that share one scratch row


def pair_distances(rows: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """Settled squared distances between ``rows[first]`` and ``rows[second]``."""
    result = torch.empty(len(first), dtype=torch.float64)
    _pair_distances(rows.numpy(), first.numpy(), second.numpy(), result.numpy())
    return result


def scan_tile(
    block: Tensor | None, queries: Tile, tile: Tile, column: int, tally: Tally, rounding: float
) -> None:
    """Update the tally with a tile that starts at position ``column``.

    ``block`` holds float32 squared distances; for narrow rows it is None and they are made here.
    """
    _scan_tile(
        _NO_BLOCK if block is None else block.numpy(),
        queries.factors.numpy(),
        tile.factors[:, :-2].T.contiguous().numpy() if block is None else _NO_BLOCK,
        queries.rows.numpy(),
        tile.rows.numpy(),
        queries.whole and tile.whole,
        column,
        rounding,
        *(field.numpy() for field in tally),
    )


def stress_sums(block: Tensor, queries: Tensor, columns: Tensor) -> Tensor:
    """Sums of d^2, d * e and e^2 over a block of d^2; e is the distance between layout points."""
    sums = torch.empty(len(queries), 3, dtype=torch.float64)
    _stress_sums(block.numpy(), queries.numpy(), columns.T.contiguous().numpy(), sums.numpy())
    return sums.sum(dim=0)


@serial
def _settled(a: Array, b: Array) -> float:
    total = 0.0
    for feature in range(len(a)):
        difference = np.float64(a[feature]) - np.float64(b[feature])
        total += difference * difference
    bits = np.float64(total).view(np.int64) + (1 << (DROPPED_BITS - 1))
    return np.int64(bits >> DROPPED_BITS << DROPPED_BITS).view(np.float64)


@parallel
def _pair_distances(rows: Array, first: Array, second: Array, result: Array) -> None:
    for pair in prange(len(first)):
        result[pair] = _settled(rows[first[pair]], rows[second[pair]])


@serial
def _narrow_distances(point: Array, coordinates: Array, result: Array) -> None:
    result[:] = 0
    for axis in range(len(coordinates)):
        values, origin = coordinates[axis], point[axis]
        for j in range(len(result)):
            difference = values[j] - origin
            result[j] += difference * difference


@serial
def _count(distances: Array, low: float, high: float) -> tuple[int, int]:
    """How many distances are under ``low``, and how many from there up to ``high``."""
    under, up_to = np.int32(0), np.int32(0)
    for j in range(len(distances)):
        under = np.int32(under + (distances[j] < low))
        up_to = np.int32(up_to + (distances[j] <= high))
    return int(under), int(up_to - under)


@serial
def _reach(distance: float, radius: float, rounding: float) -> np.float32:
    """The largest float32 estimate that a row nearer than ``distance`` could have."""
    return np.float32(distance + rounding * (2 * radius + np.sqrt(distance)) ** 2 + UNDERFLOW)


@parallel
def _scan_tile(
    block: Array,
    query_points: Array,
    coordinates: Array,
    query_rows: Array,
    rows: Array,
    exact: bool,
    column: int,
    rounding: float,
    position: Array,
    radius: Array,
    wanted: Array,
    limit: Array,
    low: Array,
    high: Array,
    closer: Array,
    nearest: Array,
    nearest_distance: Array,
) -> None:
    for group in prange((len(query_rows) + _GROUP - 1) // _GROUP):
        scratch = np.empty(len(rows), np.float32)
        for i in range(group * _GROUP, min((group + 1) * _GROUP, len(query_rows))):
            distances = block[i] if len(block) else scratch
            if not len(block):
                _narrow_distances(query_points[i], coordinates, scratch)
            own = position[i] - column
            for slot in range(wanted.shape[1]):
                under, doubtful = _count(distances, low[i, slot], high[i, slot])
                if 0 <= own < len(rows) and distances[own] < low[i, slot]:
                    under -= 1
                if doubtful:
                    under += _settle_doubts(
                        distances,
                        query_rows[i],
                        rows,
                        exact,
                        own,
                        wanted[i, slot] - column,
                        limit[i, slot],
                        low[i, slot],
                        high[i, slot],
                    )
                closer[i, slot] += under
            if nearest.shape[1]:
                _update_nearest(
                    distances,
                    query_rows[i],
                    rows,
                    exact,
                    own,
                    column,
                    radius[i],
                    rounding,
                    nearest[i],
                    nearest_distance[i],
                )


@serial
def _settle_doubts(
    distances: Array,
    query: Array,
    rows: Array,
    exact: bool,
    own: int,
    wanted: int,
    limit: float,
    low: float,
    high: float,
) -> int:
    """How many of the rows between ``low`` and ``high`` are really closer than the wanted one."""
    closer = 0
    for start in range(0, len(distances), _RUN):
        if not _count(distances[start : start + _RUN], low, high)[1]:
            continue
        for j in range(start, min(start + _RUN, len(distances))):
            if (low <= distances[j]) & (distances[j] <= high) and j != own and j != wanted:
                distance = np.float64(distances[j]) if exact else _settled(query, rows[j])
                closer += int(distance < limit or (distance == limit and j < wanted))
    return closer


@serial
def _update_nearest(
    distances: Array,
    query: Array,
    rows: Array,
    exact: bool,
    own: int,
    column: int,
    radius: float,
    rounding: float,
    nearest: Array,
    nearest_distance: Array,
) -> None:
    """Keeps the list sorted. Positions arrive in ascending order, so a tie never displaces."""
    reach = _reach(nearest_distance[-1], radius, rounding)
    if nearest_distance[-1] == 0 or not _count(distances, reach, reach)[0]:
        return
    for start in range(0, len(distances), _RUN):
        if not _count(distances[start : start + _RUN], reach, reach)[0]:
            continue
        for j in range(start, min(start + _RUN, len(distances))):
            if distances[j] >= reach or j == own:
                continue
            distance = np.float64(distances[j]) if exact else _settled(query, rows[j])
            slot = len(nearest) - 1
            if distance >= nearest_distance[slot]:
                continue
            while slot and nearest_distance[slot - 1] > distance:
                nearest[slot], nearest_distance[slot] = (
                    nearest[slot - 1],
                    nearest_distance[slot - 1],
                )
                slot -= 1
            nearest[slot], nearest_distance[slot] = column + j, distance
            reach = _reach(nearest_distance[-1], radius, rounding)


@parallel
def _stress_sums(block: Array, points: Array, coordinates: Array, sums: Array) -> None:
    for group in prange((len(points) + _GROUP - 1) // _GROUP):
        layout = np.empty(block.shape[1], np.float32)
        for i in range(group * _GROUP, min((group + 1) * _GROUP, len(points))):
            _narrow_distances(points[i], coordinates, layout)
            data_sum = cross_sum = layout_sum = np.float32(0)
            for j in range(len(layout)):
                squared = max(block[i, j], np.float32(0))
                data_sum += squared
                cross_sum += np.sqrt(squared) * np.sqrt(layout[j])
                layout_sum += layout[j]
            sums[i, 0], sums[i, 1], sums[i, 2] = data_sum, cross_sum, layout_sum
