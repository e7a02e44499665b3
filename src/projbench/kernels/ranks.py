"""Exact nearest neighbours and ranks by counting, with no sort and no N x N matrix.

Distances come from float32 products, a tile at a time. Any that rounding could have put on the
wrong side of a comparison are settled by direct float64 differences, so the answer is the same on
every device and for every tile size. Of two rows at one distance, the earlier position is closer.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from projbench.kernels.constants import UNDERFLOW
from projbench.kernels.device import hot_loops
from projbench.kernels.products import full_precision, query_factors, row_products
from projbench.kernels.space import Space, Tile
from projbench.kernels.tally import Tally

# Called with squared distances, their first query and column, and how often each pair counts.
BlockVisitor = Callable[[Tensor, int, int, int], None]


def nearest_and_ranks(
    space: Space,
    queries: Tensor,
    k: int,
    wanted: Tensor,
    visit: BlockVisitor | None = None,
    among: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Each query's ``k`` nearest positions, nearest first, and the ranks (from 1) of ``wanted``.

    ``queries`` are ascending positions; ``wanted`` has a row of positions for each. With
    ``among``, only that many of the first positions compete.
    """
    if not (k or wanted.shape[1] or visit):
        return wanted, wanted
    loops = hot_loops(space.device)
    rounding = _rounding_bound(space.width)
    tally = _start_tally(space, queries, k, wanted, rounding)
    side = space.tile_side
    everyone = len(queries) == space.size
    needs_product = not space.narrow or visit is not None
    # When every row is a query, one product serves a tile and its mirror image.
    mirrored = everyone and space.width >= 128 and among is None
    height = side if everyone else 2 * side

    def scan(block: Tensor | None, asking: Tile, first: int, tile: Tile, column: int) -> None:
        part = tally.part(first, first + len(asking.rows))
        loops.scan_tile(None if space.narrow else block, asking, tile, column, part, rounding)

    with full_precision(space.device):
        for first in range(0, len(queries), height):
            stop = first + height
            asking = space.tile(first) if everyone else space.tile_at(queries[first:stop])
            left = query_factors(asking.factors)
            for column in range(first if mirrored else 0, among or space.size, side):
                tile = space.tile(column).first((among or space.size) - column)
                block = row_products(left, tile.factors) if needs_product else None
                twice = mirrored and column != first
                scan(block, asking, first, tile, column)
                if block is not None and twice:
                    scan(block.T.contiguous(), tile, column, asking, first)
                if block is not None and visit is not None:
                    visit(block, first, column, 2 if twice else 1)

    by_position, slots = tally.nearest.sort(dim=1)
    order = tally.nearest_distance.gather(1, slots).argsort(dim=1, stable=True)
    return by_position.gather(1, order), tally.closer + 1


def _rounding_bound(width: int) -> float:
    """Bounds a product's error, relative to ``(|q| + |x|)^2``.

    The worst case up to 64 terms; past that, the probabilistic bound of Higham and Mary (2019),
    which grows with the root of the length, at eight standard deviations.
    """
    return (min(width, 8 * math.sqrt(width)) + 12) * 2.0**-24


def _start_tally(space: Space, queries: Tensor, k: int, wanted: Tensor, rounding: float) -> Tally:
    step = 2 * space.tile_side
    radius = torch.cat(
        [space.centred(space.take(part)).norm(dim=1) for part in queries.split(step)]
    )
    askers = queries.repeat_interleave(wanted.shape[1])
    limit = space.squared_distances(askers, wanted.flatten()).view(wanted.shape)
    # A row at distance d from q lies within |q| + d of the centre.
    slack = rounding * (2 * radius[:, None] + limit.sqrt()) ** 2 + UNDERFLOW
    return Tally(
        position=queries,
        radius=radius,
        wanted=wanted.contiguous(),
        limit=limit,
        low=(limit - slack).float(),
        high=(limit + slack).float(),
        closer=torch.zeros_like(limit, dtype=torch.int64),
        nearest=queries.new_full((len(queries), k), space.size),
        nearest_distance=limit.new_full((len(queries), k), math.inf),
    )
