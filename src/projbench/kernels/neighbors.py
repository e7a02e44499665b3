"""A k-nearest-neighbour graph: exact while that is cheap, from an inverted file above that.

The inverted file sorts rows into k-means cells, and each row searches only its nearest cells. How
many is not a setting: it is measured, on sampled rows whose true neighbours are found first.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from projbench.kernels.device import hot_loops
from projbench.kernels.products import distance_factors, full_precision, query_factors, row_products

TARGET_RECALL = 0.97
# Keeps the cost linear in N on data with no cluster structure, at the price of recall.
MAX_CANDIDATES = 131_072
_CALIBRATION_ROWS = 512
_PAD = 64


class NeighborGraph(NamedTuple):
    """Row i of the graph is row ``order[i]`` of the input; near rows get near numbers."""

    order: Tensor
    indices: Tensor  # int32, in the graph's numbering, in no particular order
    distances: Tensor  # squared, each row in an arbitrary unit
    recall: float  # 1 when exact, else as found on the sampled rows


def neighbor_graph(rows: Tensor, k: int, seed: int, exact: bool | None = None) -> NeighborGraph:
    """Find each row's ``k`` nearest other rows. ``exact=None`` chooses by cost."""
    size, width = rows.shape
    if exact is None:
        exact = size**2 * (width + 100) <= exact_budget(rows.device)
    with full_precision(rows.device):
        graph, factors = _search(rows, k, seed, exact, torch.float32)
        # Tight groups far from the centre drown in float32's rounding, and beside one enormous
        # value, the others' squares fall below its range.
        reach, radii = graph.distances.amax(dim=1), factors[:, -1]
        if torch.any(reach < radii * 2.0**-14) or radii.median() < 2.0**-60:
            del graph, factors, radii
            graph, _ = _search(rows, k, seed, exact, torch.float64)
            _into_float32_range(graph.distances)
    return graph._replace(distances=graph.distances.clamp_min_(0).float())


def _into_float32_range(distances: Tensor) -> None:
    for block in distances.split(2**16):
        usual = block.clamp_min_(0).median(dim=1, keepdim=True).values
        unit = usual.where(usual > 0, block.amax(dim=1, keepdim=True)).clamp_min_(1e-300)
        block.div_(unit).clamp_max_(1e15)


def exact_budget(device: torch.device) -> float:
    """The multiplications up to which searching every pair is quicker than building cells."""
    return 8e12 if device.type == "cuda" else 1.3e11


def _search(
    rows: Tensor, k: int, seed: int, exact: bool, dtype: torch.dtype
) -> tuple[NeighborGraph, Tensor]:
    size, device = len(rows), rows.device
    shuffled = torch.randperm(size, generator=torch.Generator().manual_seed(seed)).to(device)
    factors = _centred_factors(rows, shuffled[:255], dtype)
    if exact:
        return NeighborGraph(
            torch.arange(size, device=device), *_all_pairs(factors, k), 1.0
        ), factors

    centres = _cell_centres(factors, shuffled)
    cell, order = _nearest_cells(factors, centres, 1)[:, 0].sort(stable=True)
    factors = factors[order]
    sample = shuffled[:_CALIBRATION_ROWS]
    probes, recall = _calibrate(factors, centres, cell, sample, k)
    if probes > len(centres) // 3:
        return NeighborGraph(order, *_all_pairs(factors, k), 1.0), factors
    return NeighborGraph(order, *_search_cells(factors, centres, cell, probes, k), recall), factors


def _centred_factors(rows: Tensor, sample: Tensor, dtype: torch.dtype) -> Tensor:
    centre = rows[sample].median(dim=0).values.to(torch.promote_types(rows.dtype, dtype))
    low, high = rows.aminmax()
    # Keeps squares within range. In float64 the largest go near its top, to leave room below.
    top = 498 if dtype == torch.float64 else 0
    unit = 2.0 ** min(1000, top - math.frexp(float(high) - float(low))[1])
    factors = rows.new_empty(len(rows), rows.shape[1] + 2, dtype=dtype)
    step = _block_rows(rows.device, rows.shape[1])
    for part, result in zip(rows.split(step), factors.split(step), strict=True):
        result.copy_(distance_factors((part - centre).mul_(unit).to(dtype)))
    return factors


def _block_rows(device: torch.device, width: int) -> int:
    """Rows per block of this width: enough to fill a GPU, few enough for a CPU's cache."""
    return max(_PAD, (2**27 if device.type == "cuda" else 2**20) // width // _PAD * _PAD)


def _empty_lists(factors: Tensor, size: int, k: int) -> tuple[Tensor, Tensor]:
    return factors.new_full((size, k), -1, dtype=torch.int32), factors.new_full((size, k), math.inf)


def _all_pairs(factors: Tensor, k: int) -> tuple[Tensor, Tensor]:
    size, keep = len(factors), hot_loops(factors.device).keep_nearest
    indices, distances = _empty_lists(factors, size, k)
    numbers = torch.arange(size, device=factors.device)
    side = 16384 if factors.is_cuda else 1024
    for first in range(0, size, side):
        left, asking = query_factors(factors[first : first + side]), numbers[first : first + side]
        for column in range(first, size, side):
            block = row_products(left, factors[column : column + side])
            keep(block, asking, column, block.shape[1], distances, indices)
            if column != first:
                mirrored = numbers[column : column + side]
                keep(block.T.contiguous(), mirrored, first, len(asking), distances, indices)
    return indices, distances


def _cell_centres(factors: Tensor, shuffled: Tensor) -> Tensor:
    """A few rounds of k-means on a sample, in the form of ``distance_factors``."""
    count = max(1, round(math.sqrt(len(factors))))
    sample = factors[shuffled[: 48 * count]]
    centres = sample[:count]
    for _ in range(6):
        cell = _nearest_cells(sample, centres, 1)[:, 0].long()
        # Accumulating by index_put_ gives the same sums on every run, on CUDA too.
        sums = torch.zeros_like(centres).index_put_((cell,), sample, accumulate=True)
        sums = sums[sums[:, -2] > 0]
        centres = distance_factors(sums[:, :-2] / sums[:, -2:-1])
    return centres


def _nearest_cells(factors: Tensor, centres: Tensor, count: int) -> Tensor:
    targets = query_factors(centres)
    cells = factors.new_empty(len(factors), count, dtype=torch.int16)
    step = _block_rows(factors.device, len(centres))
    for part, result in zip(factors.split(step), cells.split(step), strict=True):
        block = row_products(part, targets)
        result.copy_(block.topk(count, dim=1, largest=False, sorted=False).indices)
    return cells


def _calibrate(
    factors: Tensor, centres: Tensor, cell: Tensor, sample: Tensor, k: int
) -> tuple[int, float]:
    """The fewest cells to search that reach the target recall on the sample, and that recall."""
    left = query_factors(factors[sample])
    indices, distances = _empty_lists(factors, len(factors), k)
    keep, step = hot_loops(factors.device).keep_nearest, _block_rows(factors.device, len(sample))
    for column in range(0, len(factors), step):
        block = row_products(left, factors[column : column + step])
        keep(block, sample, column, block.shape[1], distances, indices)
    cell_rank = row_products(left, centres).argsort(dim=1).argsort(dim=1)
    needed = cell_rank.gather(1, cell[indices[sample].long()].long()).flatten()
    recall = needed.bincount(minlength=len(centres)).cumsum(dim=0) / len(needed)
    most = max(1, MAX_CANDIDATES * len(centres) // len(factors))
    probes = min(int((recall < TARGET_RECALL).sum()) + 1, most)
    return probes, float(recall[probes - 1])


def _search_cells(
    factors: Tensor, centres: Tensor, cell: Tensor, probes: int, k: int
) -> tuple[Tensor, Tensor]:
    size, device = len(factors), factors.device
    keep = hot_loops(device).keep_nearest
    indices, distances = _empty_lists(factors, size, k)
    bounds = [0, *cell.bincount(minlength=len(centres)).cumsum(dim=0).tolist()]

    def search(asking: Tensor, start: int, stop: int) -> None:
        # Shapes are padded, since oneDNN compiles code for each new one.
        width = stop - start
        padded = -(-width // _PAD) * _PAD
        targets = query_factors(factors[torch.arange(start, start + padded, device=device) % size])
        for part in asking.split(_block_rows(device, max(padded, factors.shape[1]))):
            gathered = factors.new_empty(-(-len(part) // _PAD) * _PAD, factors.shape[1])
            gathered[len(part) :] = 0
            torch.index_select(factors, 0, part, out=gathered[: len(part)])
            keep(row_products(gathered, targets), part, start, width, distances, indices)

    # Rows are taken in batches so that their lists of cells stay small.
    batch = max(1, (2**28 if factors.is_cuda else 2**24) // probes)
    for first in range(0, size, batch):
        visits = _nearest_cells(factors[first : first + batch], centres, probes).flatten()
        counts = visits.bincount(minlength=len(centres)).tolist()
        visitors = visits.argsort(stable=True).div_(probes, rounding_mode="floor").add_(first)
        for number, asking in enumerate(visitors.split(counts)):
            if len(asking) and bounds[number] < bounds[number + 1]:
                search(asking, bounds[number], bounds[number + 1])

    # A row whose cells held fewer than k others, such as an outlier, searches everything.
    short = (indices.amin(dim=1) < 0).nonzero()[:, 0]
    if len(short):
        indices[short], distances[short] = -1, math.inf
        for start in range(0, size, 4096):
            search(short, start, min(start + 4096, size))
    return indices, distances
