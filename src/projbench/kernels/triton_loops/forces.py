"""CUDA loops for t-SNE's forces."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from projbench.kernels.constants import CHARGE_UNIT
from projbench.kernels.triton_loops.compiling import kernel

_CHARGE_UNIT = tl.constexpr(CHARGE_UNIT)
_POINTS = 32  # per program


def attraction(starts: Tensor, columns: Tensor, values: Tensor, points: Tensor) -> Tensor:
    force = torch.empty_like(points)
    _attraction[len(points),](
        starts, columns, values, points.view(torch.int64), force, RUN=128, num_warps=1
    )
    return force


def exact_repulsion(points: Tensor) -> tuple[Tensor, Tensor]:
    force, potential = torch.empty_like(points), points.new_empty(len(points))
    _exact_repulsion[len(points),](
        points.view(torch.int64), force, potential, len(points), RUN=256, num_warps=1
    )
    return force, potential


def spread(points: Tensor, origin: tuple[float, float], spacing: float, cells: int) -> Tensor:
    # While the layout is small, all points hit the same few cells; copies thin out the queue.
    copies = max(1, min(256, 2**21 // cells**2, len(points) // 1024))
    grids = points.new_zeros(copies, cells, cells, dtype=torch.int64)
    _spread[triton.cdiv(len(points), _POINTS),](
        points, grids, len(points), cells, copies, *origin, 1 / spacing, _POINTS
    )
    return (grids[0] if copies == 1 else grids.sum(dim=0)) / CHARGE_UNIT


def gather(
    points: Tensor, origin: tuple[float, float], spacing: float, field: Tensor
) -> tuple[Tensor, Tensor]:
    force, potential = torch.empty_like(points), points.new_empty(len(points))
    _gather[triton.cdiv(len(points), _POINTS),](
        points,
        field,
        force,
        potential,
        len(points),
        len(field),
        field.stride(0),
        *origin,
        1 / spacing,
        _POINTS,
    )
    return force, potential


@triton.jit
def _unpack(point: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    x = point.to(tl.int32).to(tl.float32, bitcast=True)
    return x, (point >> 32).to(tl.int32).to(tl.float32, bitcast=True)


@kernel
def _attraction(
    starts: tl.tensor,
    columns: tl.tensor,
    values: tl.tensor,
    packed: tl.tensor,
    force: tl.tensor,
    RUN: tl.constexpr,
) -> None:
    i = tl.program_id(0)
    x, y = _unpack(tl.load(packed + i))
    start, stop = tl.load(starts + i), tl.load(starts + i + 1)
    force_x, force_y = tl.zeros([RUN], tl.float32), tl.zeros([RUN], tl.float32)
    while start < stop:
        entry = start + tl.arange(0, RUN)
        other = tl.load(columns + entry, entry < stop, 0)
        other_x, other_y = _unpack(tl.load(packed + other, entry < stop, 0))
        dx, dy = x - other_x, y - other_y
        pull = tl.load(values + entry, entry < stop, 0.0) / (1 + dx * dx + dy * dy)
        force_x += pull * dx
        force_y += pull * dy
        start += RUN
    tl.store(force + 2 * i, tl.sum(force_x, 0))
    tl.store(force + 2 * i + 1, tl.sum(force_y, 0))


@kernel
def _exact_repulsion(
    packed: tl.tensor, force: tl.tensor, potential: tl.tensor, size: int, RUN: tl.constexpr
) -> None:
    i = tl.program_id(0)
    x, y = _unpack(tl.load(packed + i))
    force_x, force_y = tl.zeros([RUN], tl.float32), tl.zeros([RUN], tl.float32)
    total = tl.zeros([RUN], tl.float32)
    start = 0
    while start < size:
        j = start + tl.arange(0, RUN)
        other_x, other_y = _unpack(tl.load(packed + j, j < size, 0))
        dx, dy = x - other_x, y - other_y
        w = tl.where(j < size, 1 / (1 + dx * dx + dy * dy), 0.0)
        total += w
        force_x += w * w * dx
        force_y += w * w * dy
        start += RUN
    tl.store(force + 2 * i, tl.sum(force_x, 0))
    tl.store(force + 2 * i + 1, tl.sum(force_y, 0))
    tl.store(potential + i, tl.sum(total, 0))


@triton.jit
def _spline(
    value: tl.tensor, origin: float, scale: float, cells: tl.tensor, node: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Along one axis: the cell, weight and slope of each point's node 0, 1, 2 or 3."""
    # A layout starts far smaller than a cell, so the offset within a cell needs float64.
    place = (value.to(tl.float64) - origin) * scale
    place = tl.minimum(tl.maximum(place, 1.0), (cells - 3).to(tl.float64))[:, None]
    cell = place.to(tl.int32) - 1 + node[None, :]
    offset = place - cell
    gap = tl.abs(offset)
    rest = 2 - gap
    weight = tl.where(gap < 1, 4 + gap * gap * (3 * gap - 6), rest * rest * rest) / 6
    slope = tl.where(gap < 1, gap * (3 * gap - 4), -rest * rest) / 2
    return cell, weight, tl.where(offset < 0, -slope, slope)


@kernel
def _spread(
    points: tl.tensor,
    grids: tl.tensor,
    size: int,
    cells: int,
    copies: int,
    left: float,
    bottom: float,
    scale: float,
    POINTS: tl.constexpr,
) -> None:
    i, node = tl.program_id(0) * POINTS + tl.arange(0, POINTS), tl.arange(0, 16)
    x, y = tl.load(points + 2 * i, i < size, 0.0), tl.load(points + 2 * i + 1, i < size, 0.0)
    row, along_x, _ = _spline(x, left, scale, cells, node // 4)
    column, along_y, _ = _spline(y, bottom, scale, cells, node % 4)
    charge = (along_x * along_y * _CHARGE_UNIT + 0.5).to(tl.int64)
    target = grids + ((i % copies)[:, None] * cells + row) * cells + column
    tl.atomic_add(target, charge, (i < size)[:, None], sem="relaxed")


@kernel
def _gather(
    points: tl.tensor,
    field: tl.tensor,
    force: tl.tensor,
    potential: tl.tensor,
    size: int,
    cells: int,
    stride: int,
    left: float,
    bottom: float,
    scale: float,
    POINTS: tl.constexpr,
) -> None:
    i, node = tl.program_id(0) * POINTS + tl.arange(0, POINTS), tl.arange(0, 16)
    x, y = tl.load(points + 2 * i, i < size, 0.0), tl.load(points + 2 * i + 1, i < size, 0.0)
    row, along_x, slope_x = _spline(x, left, scale, cells, node // 4)
    column, along_y, slope_y = _spline(y, bottom, scale, cells, node % 4)
    values = tl.load(field + row * stride + column)
    tl.store(force + 2 * i, -0.5 * scale * tl.sum(slope_x * along_y * values, 1), i < size)
    tl.store(force + 2 * i + 1, -0.5 * scale * tl.sum(along_x * slope_y * values, 1), i < size)
    tl.store(potential + i, tl.sum(along_x * along_y * values, 1), i < size)
