"""Shepard correlation: Spearman's rho between the distances of pairs in the two spaces."""

from concurrent.futures import ThreadPoolExecutor
from itertools import batched

import numpy as np
import torch

from projbench.kernels.space import Space
from projbench.metrics.estimate import Estimate, from_influence

_THREADED_PAIRS = 200_000
_MOST_THREADS = 4  # each holds several arrays as long as the pairs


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

    def distances(space: Space) -> np.ndarray:
        return space.squared_distances(first, second).cpu().numpy()

    def correlate(values: np.ndarray) -> Estimate:
        return _correlate(in_data, _Ranking(values), pairs is None)

    in_data = _Ranking(distances(data))
    if len(layouts) == 1 or len(first) < _THREADED_PAIRS:
        return [correlate(distances(layout)) for layout in layouts]
    # Sorting is most of the work, and each sort takes one core.
    with ThreadPoolExecutor(min(_MOST_THREADS, torch.get_num_threads())) as pool:
        rounds = (pool.map(correlate, map(distances, some)) for some in batched(layouts, 8))
        return [estimate for estimates in rounds for estimate in estimates]


class _Ranking:
    """Mid-ranks scaled to [-1/2, 1/2]; tied values share one."""

    def __init__(self, values: np.ndarray) -> None:
        order = np.argsort(values)
        ascending = values[order]
        ends = np.append(np.flatnonzero(ascending[1:] != ascending[:-1]) + 1, len(values))
        self._order, self._counts = order, np.diff(ends, prepend=0)
        self.constant = len(ends) == 1
        self.ranks = self._spread((ends - self._counts / 2) / len(values) - 0.5)

    def _spread(self, by_tie: np.ndarray) -> np.ndarray:
        """From a value for each run of ties, in ascending order, to one for each draw."""
        found = np.empty(len(self._order))
        found[self._order] = by_tie if len(by_tie) == len(found) else by_tie.repeat(self._counts)
        return found

    def mean_above(self, weights: np.ndarray) -> np.ndarray:
        """What each draw adds to mean(ranks * weights) by raising the ranks of those above it."""
        sums = np.add.reduceat(weights[self._order], self._counts.cumsum() - self._counts)
        return self._spread((sums.sum() - sums.cumsum() + sums / 2) / len(weights))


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
