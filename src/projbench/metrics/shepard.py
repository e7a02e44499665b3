"""Shepard correlation: Spearman's rho between the distances of pairs in the two spaces."""

import numpy as np
import torch

from projbench.kernels.space import Space
from projbench.metrics.estimate import Estimate, from_influence


def shepard_correlations(
    data: Space,
    layouts: list[Space],
    scored: np.ndarray,
    pairs: int | None,
    rng: np.random.Generator,
) -> list[Estimate]:
    """Over all pairs of a ``scored`` position and any other if ``pairs`` is None, else that many.

    Each sampled pair is drawn on its own from all pairs, so the draws are independent even when
    they share a row, which the pairs among a set of sampled rows would not be.
    """
    if pairs is None:
        first, second = torch.triu_indices(data.size, data.size, 1, device=data.device)
        if len(scored) < data.size:  # a pair counts once for each end that is scored
            is_scored = torch.from_numpy(np.bincount(scored, minlength=data.size)).to(data.device)
            counts = is_scored[first] + is_scored[second]
            first, second = first.repeat_interleave(counts), second.repeat_interleave(counts)
    else:
        drawn = scored[rng.integers(len(scored), size=pairs)]
        other = (drawn + rng.integers(1, data.size, size=pairs)) % data.size
        first, second = torch.from_numpy(np.stack([drawn, other])).to(data.device)

    def ranking(space: Space) -> _Ranking:
        return _Ranking(space.squared_distances(first, second).cpu().numpy())

    in_data = ranking(data)
    return [_correlate(in_data, ranking(layout), pairs is None) for layout in layouts]


class _Ranking:
    """Mid-ranks scaled to [-1/2, 1/2]; tied values share one."""

    def __init__(self, values: np.ndarray) -> None:
        _, self._group, counts = np.unique(values, return_inverse=True, return_counts=True)
        self.constant = len(counts) == 1
        self.ranks = ((counts.cumsum() - counts / 2) / len(values) - 0.5)[self._group]

    def mean_above(self, weights: np.ndarray) -> np.ndarray:
        """What each draw adds to mean(ranks * weights) by raising the ranks of those above it."""
        sums = np.bincount(self._group, weights)
        return ((sums.sum() - sums.cumsum() + sums / 2) / len(weights))[self._group]


def _correlate(data: _Ranking, layout: _Ranking, exact: bool) -> Estimate:
    for ranking, name in (data, "data"), (layout, "layout"):
        if ranking.constant:
            which = "distances" if exact else "sampled distances"
            return Estimate.undefined(f"all {which} in the {name} are equal")
    u, v = data.ranks, layout.ranks
    uu, vv = float(np.mean(u * u)), float(np.mean(v * v))
    rho = min(1.0, max(-1.0, float(np.mean(u * v)) / (uu * vv) ** 0.5))
    if exact:
        return Estimate.exact(rho)
    influence = (u * v + data.mean_above(v) + layout.mean_above(u)) / (uu * vv) ** 0.5
    influence -= rho * (u * u / 2 + data.mean_above(u)) / uu
    influence -= rho * (v * v / 2 + layout.mean_above(v)) / vv
    return from_influence(rho, influence, -1, 1)
