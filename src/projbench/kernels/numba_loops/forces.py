"""CPU loops for t-SNE's forces. The kernel throughout is w = 1 / (1 + squared distance)."""

import numpy as np
import torch
from torch import Tensor

from projbench.kernels.constants import CHARGE_UNIT
from projbench.kernels.numba_loops.compiling import parallel, prange, serial

Array = np.ndarray
_ONE = np.float32(1)


def attraction(starts: Tensor, columns: Tensor, values: Tensor, points: Tensor) -> Tensor:
    """Each point's sum of p * w * (y_i - y_j) over its row of a CSR matrix."""
    force = torch.empty_like(points)
    packed = points.numpy().view(np.uint64).ravel()
    _attraction(
        starts.numpy(), columns.numpy().view(np.uint32), values.numpy(), packed, force.numpy()
    )
    return force


def exact_repulsion(points: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's sums of w^2 * (y_i - y_j) and of w over all points, itself included."""
    force, potential = torch.empty_like(points), points.new_empty(len(points))
    _exact_repulsion(*points.T.contiguous().numpy(), force.numpy(), potential.numpy())
    return force, potential


def spread(points: Tensor, origin: tuple[float, float], spacing: float, cells: int) -> Tensor:
    """A cells x cells grid on which each point has left a unit charge."""
    copies = max(1, min(torch.get_num_threads(), 8 * len(points) // cells**2))
    grids = torch.zeros(copies, cells, cells, dtype=torch.int64)
    _spread(points.numpy(), *origin, 1 / spacing, grids.numpy())
    return (grids[0] if copies == 1 else grids.sum(dim=0)).float().div_(CHARGE_UNIT)


def gather(
    points: Tensor, origin: tuple[float, float], spacing: float, field: Tensor
) -> tuple[Tensor, Tensor]:
    """Like ``exact_repulsion``, from the potential's spline coefficients on the grid.

    ``field`` has a row per cell; its rows may be longer than that.
    """
    force, potential = torch.empty_like(points), points.new_empty(len(points))
    _gather(points.numpy(), *origin, 1 / spacing, field.numpy(), force.numpy(), potential.numpy())
    return force, potential


@serial
def _unpack(point: np.uint64) -> tuple[np.float32, np.float32]:
    return np.uint32(point).view(np.float32), np.uint32(point >> np.uint64(32)).view(np.float32)


@serial
def _row_attraction(
    columns: Array, values: Array, packed: Array, point: np.uint64
) -> tuple[np.float32, np.float32]:
    x, y = _unpack(point)
    force_x = force_y = np.float32(0)
    for entry in range(len(columns)):
        other_x, other_y = _unpack(packed[columns[entry]])  # one load for both coordinates
        dx, dy = x - other_x, y - other_y
        pull = values[entry] / (_ONE + dx * dx + dy * dy)
        force_x += pull * dx
        force_y += pull * dy
    return force_x, force_y


@parallel
def _attraction(starts: Array, columns: Array, values: Array, packed: Array, force: Array) -> None:
    for i in prange(len(packed)):
        start, stop = starts[i], starts[i + 1]
        force[i, 0], force[i, 1] = _row_attraction(
            columns[start:stop], values[start:stop], packed, packed[i]
        )


@parallel
def _exact_repulsion(x: Array, y: Array, force: Array, potential: Array) -> None:
    for i in prange(len(x)):
        force_x = force_y = total = np.float32(0)
        for j in range(len(x)):
            dx, dy = x[i] - x[j], y[i] - y[j]
            w = _ONE / (_ONE + dx * dx + dy * dy)
            total += w
            force_x += w * w * dx
            force_y += w * w * dy
        force[i, 0], force[i, 1], potential[i] = force_x, force_y, total


@serial
def _weights(t: float) -> tuple[float, float, float, float]:
    """Six times the cubic B-spline at four nodes, for a point ``t`` past the second of them."""
    s = 1 - t
    return s * s * s, 4 + t * t * (3 * t - 6), 4 + s * s * (3 * s - 6), t * t * t


@serial
def _slopes(t: float) -> tuple[float, float, float, float]:
    """The derivatives of ``_weights``."""
    s = 1 - t
    return -3 * s * s, t * (9 * t - 12), s * (12 - 9 * s), 3 * t * t


@serial
def _locate(value: float, origin: float, scale: float, cells: int) -> tuple[np.uint64, float]:
    """The first of a point's four nodes along one axis, and its offset past the second."""
    place = min(max((value - origin) * scale, 1.0), cells - 3.0)
    return np.uint64(int(place) - 1), place - int(place)


@parallel
def _spread(points: Array, left: float, bottom: float, scale: float, grids: Array) -> None:
    copies, cells = grids.shape[0], grids.shape[1]
    for copy in prange(copies):
        grid = grids[copy]
        for i in range(len(points) * copy // copies, len(points) * (copy + 1) // copies):
            row, tx = _locate(points[i, 0], left, scale, cells)
            column, ty = _locate(points[i, 1], bottom, scale, cells)
            along_x, along_y = _weights(tx), _weights(ty)
            for a in range(4):
                share = along_x[a] * (CHARGE_UNIT / 36)
                for b in range(4):
                    grid[row + np.uint64(a), column + np.uint64(b)] += int(share * along_y[b] + 0.5)


@parallel
def _gather(
    points: Array,
    left: float,
    bottom: float,
    scale: float,
    field: Array,
    force: Array,
    potential: Array,
) -> None:
    for i in prange(len(points)):
        row, tx = _locate(points[i, 0], left, scale, len(field))
        column, ty = _locate(points[i, 1], bottom, scale, len(field))
        along_x, along_y, slope_x, slope_y = _weights(tx), _weights(ty), _slopes(tx), _slopes(ty)
        total = rise_x = rise_y = 0.0
        for a in range(4):
            level = rise = 0.0
            for b in range(4):
                node = field[row + np.uint64(a), column + np.uint64(b)]
                level += along_y[b] * node
                rise += slope_y[b] * node
            total += along_x[a] * level
            rise_x += slope_x[a] * level
            rise_y += along_x[a] * rise
        # The force is minus half the potential's gradient.
        force[i, 0], force[i, 1] = -scale / 72 * rise_x, -scale / 72 * rise_y
        potential[i] = total / 36
