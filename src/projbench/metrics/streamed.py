"""Scoring rows that are too many to hold, and have to be made again for every pass."""

import numpy as np
import torch
from torch import Tensor

from projbench.data.shards import Shards
from projbench.kernels.space import Space


class StreamedSpace(Space):
    """The rows must be in random order already, so that a scan reads them from first to last.

    Fetching a few scattered rows costs nearly a whole pass, so they are fetched together.
    """

    may_reside = False

    def __init__(self, rows: Shards, device: torch.device, cosine: bool) -> None:
        self._held: tuple[Tensor, Tensor] | None = None
        super().__init__(
            rows, np.arange(len(rows)), device, float(np.abs(rows[:1000]).max()), cosine
        )

    def expect(self, positions: Tensor) -> None:
        if self._slots(positions) is None:
            self._held = None
            distinct = positions.unique()
            self._held = distinct, super().take(distinct)

    def take(self, positions: Tensor) -> Tensor:
        slots = self._slots(positions)
        return super().take(positions) if slots is None or not self._held else self._held[1][slots]

    def squared_distances(self, first: Tensor, second: Tensor) -> Tensor:
        self.expect(torch.cat([first, second]))
        return super().squared_distances(first, second)

    def _slots(self, positions: Tensor) -> Tensor | None:
        if self._held is None or not len(self._held[0]):
            return None
        held = self._held[0]
        slots = torch.searchsorted(held, positions.contiguous()).clamp_max_(len(held) - 1)
        return slots if torch.equal(held[slots], positions) else None
