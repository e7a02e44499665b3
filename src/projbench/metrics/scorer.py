"""One pass over the data's distances, serving every metric, every k and every layout."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import torch

from projbench.data.arrays import check_labels, check_matrix
from projbench.data.shards import Shards
from projbench.errors import InputError
from projbench.kernels.device import on_device, resolve_device
from projbench.kernels.ranks import nearest_and_ranks
from projbench.kernels.space import Space
from projbench.metrics import neighborhoods
from projbench.metrics.catalogue import METRICS
from projbench.metrics.estimate import Estimate, corrected_mean, mean_of_rows
from projbench.metrics.neighborhoods import Neighborhoods
from projbench.metrics.registered import plugin_score
from projbench.metrics.sampling import MAX_K, ROUGH_RIVALS, Queries, plan_sampling
from projbench.metrics.shepard import shepard_correlations
from projbench.metrics.streamed import StreamedSpace
from projbench.metrics.stress import ExactStress, sampled_stress

ROW_METRICS = ("trustworthiness", "continuity", "neighborhood_hit", "knn_recall")
# Separate random streams, so that leaving one metric out changes no other.
_TIES, _QUERIES, _SHEPARD, _STRESS = range(4)


class Scorer:
    """Scans once, when made. Rows are handled in a seeded order, which is what breaks ties."""

    def __init__(
        self,
        rows: Any,
        layouts: dict[str, Any],
        labels: Any,
        *,
        k: int | Sequence[int],
        metrics: list[str],
        queries: Queries,
        distance: str,
        seed: int,
        device: str,
    ) -> None:
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}.")
        # A run's own rows: checked when they were loaded, and shuffled.
        streamed = isinstance(rows, Shards)
        self.matrix, magnitude = (rows, 0) if streamed else check_matrix(rows, "the data", distance)
        self._size, width = self.matrix.shape
        self._seed, self._device = seed, resolve_device(device)
        self._order = np.arange(self._size)
        if not streamed:
            self._rng(_TIES).shuffle(self._order)
        self.labels = None if labels is None else check_labels(labels, self._size)
        self._metrics = [m for m in metrics if m != "neighborhood_hit" or labels is not None]
        by_row = any(name in self._metrics for name in ROW_METRICS)
        self._suffixes = _check_k(k, self._size) if by_row else {}
        self._sampling = plan_sampling(self._size, width, queries)
        drawn = self._rng(_QUERIES).choice(self._size, self._sampling.rough_queries, replace=False)
        self._queries = np.sort(drawn[: self._sampling.queries])
        self._rough_queries = np.sort(drawn) if "trustworthiness" in metrics else self._queries
        self._query_slots = np.searchsorted(self._rough_queries, self._queries)
        self._given_layouts, self._cosine = list(layouts.values()), distance == "cosine"
        self._layouts = [self._layout_space(layout, name) for name, layout in layouts.items()]
        self._data = (
            StreamedSpace(rows, self._device)
            if streamed
            else Space(self.matrix, self._order, self._device, magnitude, distance == "cosine")
        )
        exact = "stress" in self._metrics and len(self._queries) == self._size
        self._exact_stress = ExactStress(self._layouts) if exact else None
        with on_device(self._device):
            self._found = self._scan()

    @property
    def query_rows(self) -> np.ndarray:
        """The row numbers that ``row_scores`` belong to."""
        return self._order[self._queries]

    def row_scores(self, layout: int) -> dict[str, np.ndarray]:
        found, scores = self._found[layout], {}
        for name in (name for name in ROW_METRICS if name in self._metrics):
            extra: tuple[np.ndarray, ...] = ()
            if name == "neighborhood_hit" and self.labels is not None:
                extra = (self.labels[self._order], self._queries)
            for k, suffix in self._suffixes.items():
                scores[name + suffix] = getattr(neighborhoods, name)(found, k, *extra)
        return scores

    def estimates(self) -> list[dict[str, Estimate]]:
        results = [self._row_means(layout) for layout in range(len(self._layouts))]
        with on_device(self._device):
            for name, measure in ("shepard_correlation", self._shepard), ("stress", self._stress):
                if name in self._metrics:
                    for result, estimate in zip(results, measure(), strict=True):
                        result[name] = estimate
        for name in (name for name in self._metrics if name not in METRICS):
            for result, layout in zip(results, self._given_layouts, strict=True):
                result[name] = plugin_score(name, self.matrix, layout, self.labels, self._cosine)
        return results

    def _row_means(self, layout: int) -> dict[str, Estimate]:
        scores, rough_ranks = self.row_scores(layout), self._found[layout].rough_ranks
        means = {name: mean_of_rows(values, self._size) for name, values in scores.items()}
        if rough_ranks is not None:
            for k, suffix in self._suffixes.items():
                name = f"trustworthiness{suffix}"
                rough = neighborhoods.rank_score(rough_ranks[:, :k], self._size)
                errors = scores[name] - rough[self._query_slots]
                means[name] = corrected_mean(rough, errors, self._size)
        return means

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, stream] if stream else self._seed)

    def _layout_space(self, layout: Any, name: str) -> Space:
        points, magnitude = check_matrix(layout, name)
        if points.shape[0] != self._size:
            raise InputError(f"The data has {self._size} rows, but {name} has {points.shape[0]}.")
        if points.shape[1] not in (2, 3):
            raise InputError(f"A layout has 2 or 3 columns, but {name} has {points.shape[1]}.")
        if self._size < 3:
            raise InputError(f"Scoring needs at least 3 rows; the data has {self._size}.")
        return Space(points, self._order, self._device, magnitude)

    def _scan(self) -> list[Neighborhoods]:
        queries, rough_queries, slots = (
            torch.from_numpy(part).to(self._device)
            for part in (self._queries, self._rough_queries, self._query_slots)
        )

        def k_for(*names: str) -> int:
            return max(self._suffixes) if any(name in self._metrics for name in names) else 0

        nothing = queries.new_empty(len(rough_queries), 0)
        layout_k = k_for("trustworthiness", "knn_recall", "neighborhood_hit")
        in_layouts = [
            nearest_and_ranks(one, rough_queries, layout_k, nothing)[0] for one in self._layouts
        ]
        ranked = torch.cat(in_layouts, dim=1) if k_for("trustworthiness", "knn_recall") else nothing
        self._data.expect(torch.cat([rough_queries, ranked.flatten()]))
        in_data, data_ranks = nearest_and_ranks(
            self._data, queries, k_for("continuity"), ranked[slots], self._exact_stress
        )
        rough_ranks: list[Any] = [None] * len(in_layouts)
        if len(rough_queries) > len(queries):
            # Positions are in random order, so the first few are a sample of all the rows.
            rivals = min(self._size, ROUGH_RIVALS)
            closer = nearest_and_ranks(self._data, rough_queries, 0, ranked, among=rivals)[1] - 1
            rough_ranks = np.hsplit(1 + closer.cpu().numpy() * self._size / rivals, len(in_layouts))
        found = []
        for layout, near, ranks, rough in zip(
            self._layouts,
            in_layouts,
            data_ranks.tensor_split(len(in_layouts), 1),
            rough_ranks,
            strict=True,
        ):
            parts = near[slots], ranks, nearest_and_ranks(layout, queries, 0, in_data)[1]
            neighbors, in_the_data, in_the_layout = (part.cpu().numpy() for part in parts)
            found.append(Neighborhoods(self._size, neighbors, in_the_data, in_the_layout, rough))
        return found

    def _shepard(self) -> list[Estimate]:
        pairs = None if self._sampling.sort_all_pairs else self._sampling.pairs
        return shepard_correlations(self._data, self._layouts, pairs, self._rng(_SHEPARD))

    def _stress(self) -> list[Estimate]:
        if self._exact_stress is not None:
            return self._exact_stress.estimates()
        return [
            sampled_stress(self._data, layout, self._sampling.pairs, self._rng(_STRESS))
            for layout in self._layouts
        ]


def _check_k(k: int | Sequence[int], size: int) -> dict[int, str]:
    """Each k with what it adds to a metric's name: nothing if it is alone, else ``@k``."""
    several = isinstance(k, Sequence | np.ndarray) and not isinstance(k, str)
    values: list[Any] = list(k) if several else [k]  # type: ignore[arg-type]
    if not values or not all(isinstance(v, Integral) and 1 <= int(v) <= MAX_K for v in values):
        raise InputError(f"k must be a whole number from 1 to {MAX_K}, or a list of them: {k!r}.")
    if 2 * max(values) >= size:
        raise InputError(f"k = {max(values)} must be under half the number of rows ({size}).")
    return {int(value): f"@{value}" if several else "" for value in values}
