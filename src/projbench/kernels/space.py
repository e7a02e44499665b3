"""Rows of any storage, served in a fixed order as tiles for the distance scan."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from projbench.kernels.device import hot_loops
from projbench.kernels.products import as_tensor, distance_factors
from projbench.kernels.tally import Tile

# Up to this many columns, the loops subtract coordinates instead of reading a matrix product.
NARROW = 4
_HOST_BUDGET = 256 * 2**20
_GATHER_BYTES = 16 * 2**20


class Space:
    """A dense, memory-mapped or sparse matrix, addressed by position in ``order``.

    ``magnitude`` is the largest absolute value. With ``cosine``, rows are scaled to unit length.
    """

    may_reside = True  # whether the matrix is worth converting whole, if there is room

    def __init__(
        self,
        matrix: Any,
        order: np.ndarray,
        device: torch.device,
        magnitude: float,
        cosine: bool = False,
    ) -> None:
        self.size, self.width = matrix.shape
        self.device = device
        self.narrow = self.width <= NARROW
        self._matrix, self._cosine = matrix, cosine
        self._order = torch.from_numpy(order).to(device)
        # A power of two changes no comparison, and keeps squares within float32's range.
        extreme = not cosine and magnitude > 0 and not 2.0**-20 < magnitude < 2.0**30
        self._exponent = -math.frexp(magnitude)[1] if extreme else 0
        fits_float32 = np.can_cast(matrix.dtype, np.float32) and not (cosine or extreme)
        self._dtype = np.dtype(np.float32 if fits_float32 else np.float64)

        budget = torch.cuda.mem_get_info(device)[0] // 4 if device.type == "cuda" else _HOST_BUDGET
        fits = self.may_reside and self.size * self.width * self._dtype.itemsize <= budget
        usable_in_place = (
            device.type == "cpu"
            and isinstance(matrix, np.ndarray)
            and matrix.flags.c_contiguous
            and matrix.dtype == self._dtype
            and not (cosine or extreme)
        )
        self._resident = self._convert(matrix) if fits or usable_in_place else None
        self._tiles: dict[int, Tile] | None = {} if fits else None
        # The median ignores far outliers, and leaves zeros and whole numbers as they are.
        sample = self.take(self._positions(0, 255))
        self._centre = sample.median(dim=0).values
        self._squared_radii = torch.full((self.size,), math.nan, device=device)
        self.tile_side = self._choose_tile_side()

    def _choose_tile_side(self) -> int:
        """Enough rows to fill a GPU, few enough to stay in a CPU's cache."""
        if self.device.type == "cuda":
            return max(256, min(16384, 2**27 // self.width))
        return 4096 if self.narrow else max(64, min(1024, 2**23 // self.width))

    def _positions(self, start: int, stop: int) -> Tensor:
        return torch.arange(start, min(stop, self.size), device=self.device)

    def _convert(self, part: Any) -> Tensor:
        part = part.astype(self._dtype, copy=False)
        dense = part if isinstance(part, np.ndarray) else part.toarray()
        rows = as_tensor(np.ldexp(dense, self._exponent) if self._exponent else dense)
        rows = rows.to(self.device)
        if self._cosine:
            # Dividing by the largest entry first makes multiples of one row identical.
            rows = rows / rows.abs().amax(dim=1, keepdim=True)
            rows /= torch.linalg.vector_norm(rows, dim=1, keepdim=True)
        return rows

    def take(self, positions: Tensor) -> Tensor:
        if self._resident is not None:
            return self._resident.index_select(0, self._order[positions])
        return self._convert(self._matrix[self._order[positions].cpu().numpy()])

    def expect(self, positions: Tensor) -> None:
        """These rows are about to be taken, some of them many times."""

    def centred(self, rows: Tensor) -> Tensor:
        return (rows - self._centre).float()

    def tile_at(self, positions: Tensor) -> Tile:
        rows = self.take(positions)
        factors = distance_factors(self.centred(rows))
        whole = bool(
            _is_whole(rows[0])
            and factors[:, -1].max() < 2**21
            and _is_whole(rows)
            and _is_whole(self._centre)
        )
        if whole:
            factors[:, -1] = factors[:, :-2].square().sum(dim=1)  # the root of a norm rounds
        return Tile(rows, factors, whole)

    def tile(self, start: int) -> Tile:
        if self._tiles is not None and start in self._tiles:
            return self._tiles[start]
        stop = start + self.tile_side
        tile = self.tile_at(self._positions(start, stop))
        self._squared_radii[start:stop] = tile.factors[:, -1]
        if self._tiles is not None:
            self._tiles[start] = tile
        return tile

    def squared_radii(self) -> Tensor:
        """Each row's squared distance from the centre; a by-product of reading the tiles."""
        if self._squared_radii.isnan().any():
            for start in range(0, self.size, self.tile_side):
                self.tile(start)
        return self._squared_radii

    def squared_distances(self, first: Tensor, second: Tensor) -> Tensor:
        """Settled float64 squared distances between pairs of positions."""
        measure = hot_loops(self.device).pair_distances
        if self._resident is not None:
            return measure(self._resident, self._order[first], self._order[second])
        step = max(1, _GATHER_BYTES // (self.width * self._dtype.itemsize))
        parts = []
        for left, right in zip(first.split(step), second.split(step), strict=True):
            positions, slots = torch.cat([left, right]).unique(return_inverse=True)
            parts.append(measure(self.take(positions), slots[: len(left)], slots[len(left) :]))
        return torch.cat(parts)


def _is_whole(values: Tensor) -> bool:
    return torch.equal(values, values.round())
