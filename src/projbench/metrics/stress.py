"""Normalised stress: sum((d - a e)^2) / sum(d^2) at the best scale a.

d is a distance in the data and e the same pair's in the layout.
"""

import numpy as np
import torch
from torch import Tensor

from projbench.kernels.device import hot_loops
from projbench.kernels.space import Space
from projbench.metrics.estimate import Estimate, from_influence

_NO_DISTANCES = Estimate.undefined("all rows of the data are equal")


class ExactStress:
    """Adds up every pair of a query and another row as the distance scan's blocks go by."""

    def __init__(self, layouts: list[Space], queries: np.ndarray) -> None:
        self._queries = torch.from_numpy(queries).to(layouts[0].device)
        self._points = [
            layout.centred(layout.take(torch.arange(layout.size, device=layout.device)))
            for layout in layouts
        ]
        self._sums = torch.zeros(len(layouts), 3, dtype=torch.float64, device=layouts[0].device)

    def __call__(self, block: Tensor, first: int, column: int, weight: int) -> None:
        add_up = hot_loops(block.device).stress_sums
        height, width = block.shape
        for sums, points in zip(self._sums, self._points, strict=True):
            queries = points[self._queries[first : first + height]]
            sums += weight * add_up(block, queries, points[column : column + width])

    def estimates(self) -> list[Estimate]:
        return [
            Estimate.exact(_stress(*sums)) if sums[0] else _NO_DISTANCES
            for sums in self._sums.tolist()
        ]


def sampled_stress(
    data: Space, layout: Space, scored: np.ndarray, pairs: int, rng: np.random.Generator
) -> Estimate:
    """From independent pairs, drawn more often where a row lies far out and weighted back.

    One far outlier can carry most of the sums, and a uniform sample would miss it and be sure of
    itself. Since d^2 is at most twice the two rows' squared radii, every weighted term is bounded.
    """
    chance = np.ones(data.size)
    for space in data, layout:
        radii = space.squared_radii().double().cpu().numpy()
        chance += radii / (radii.mean() or 1)
    steps = chance.cumsum()
    first = np.searchsorted(steps, rng.random(pairs) * steps[-1])
    second = (first + rng.integers(1, data.size, size=pairs)) % data.size
    is_scored = np.bincount(scored, minlength=data.size)
    weight = (is_scored[first] + is_scored[second]) / 2 / (chance[first] + chance[second])
    ends = torch.from_numpy(np.stack([first, second])).to(data.device)
    d, e = (space.squared_distances(*ends).sqrt().cpu().numpy() for space in (data, layout))
    dd, de, ee = (float(np.mean(weight * product)) for product in (d * d, d * e, e * e))
    if not dd:
        return _NO_DISTANCES
    value = _stress(dd, de, ee)
    residual = d - e * (de / ee if ee else 0)
    return from_influence(value, weight * (residual**2 - value * d * d) / dd, 0, 1)


def _stress(dd: float, de: float, ee: float) -> float:
    return max(0.0, 1 - (de / dd) * (de / ee)) if ee else 1.0
