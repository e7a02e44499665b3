"""One pass over the data's distances, serving every metric, every k and every layout."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import torch

from projbench.data.arrays import check_matrix
from projbench.data.shards import Shards
from projbench.errors import InputError
from projbench.kernels.device import on_device, resolve_device
from projbench.kernels.ranks import nearest_and_ranks
from projbench.kernels.space import Space
from projbench.metrics import neighborhoods
from projbench.metrics.catalogue import METRICS
from projbench.metrics.estimate import Estimate, corrected_mean, mean_of_rows
from projbench.metrics.hits import labelled_neighbors, same_class
from projbench.metrics.neighborhoods import Neighborhoods
from projbench.metrics.registered import plugin_score
from projbench.metrics.sampling import MAX_K, ROUGH_RIVALS, Queries, plan_sampling
from projbench.metrics.shepard import shepard_correlations
from projbench.metrics.streamed import StreamedSpace
from projbench.metrics.stress import ExactStress, sampled_stress

ROW_METRICS = ("trustworthiness", "continuity", "neighborhood_hit", "knn_recall")
# Separate random streams, so that leaving one metric out changes no other.
_TIES, _QUERIES, _SHEPARD, _STRESS, _LABELLED = range(5)


class Scorer:
    """Scans once, when made. Rows are handled in a seeded order, which is what breaks ties.

    ``classes`` are class numbers, negative for a row with none. With ``first``, only that many of
    the first rows are scored, though every row is a neighbour. A registered metric gets the
    scored rows, with their ``labels`` if those are given, and else their class numbers.
    """

    def __init__(
        self,
        rows: Any,
        layouts: dict[str, Any],
        classes: np.ndarray | None,
        *,
        k: int | Sequence[int],
        metrics: list[str],
        queries: Queries,
        distance: str,
        seed: int,
        device: str,
        first: int | None = None,
        labels: np.ndarray | None = None,
    ) -> None:
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}.")
        # A run's own rows: checked when they were loaded, and shuffled.
        streamed = isinstance(rows, Shards)
        self._matrix, magnitude = (
            (rows, 0) if streamed else check_matrix(rows, "the data", distance)
        )
        self._size, width = self._matrix.shape
        self._seed, self._device = seed, resolve_device(device)
        self._order = np.arange(self._size)
        if not streamed:
            self._rng(_TIES).shuffle(self._order)
        self._classes, self._labels = classes, classes if labels is None else labels
        self._scored = np.flatnonzero(self._order < (first or self._size))  # as positions
        self._metrics = [m for m in metrics if m != "neighborhood_hit" or classes is not None]
        by_row = any(name in self._metrics for name in ROW_METRICS)
        self._suffixes = _check_k(k, self._size) if by_row else {}
        self._sampling = plan_sampling(self._size, width, queries)
        drawn = self._draw(self._scored, self._sampling.rough_queries, _QUERIES)
        self._queries = np.sort(drawn[: self._sampling.queries])
        self._rough_queries = np.sort(drawn) if "trustworthiness" in metrics else self._queries
        self._query_slots = np.searchsorted(self._rough_queries, self._queries)
        self._given_layouts, self._cosine = list(layouts.values()), distance == "cosine"
        self._layouts = [self._layout_space(layout, name) for name, layout in layouts.items()]
        self._data = (
            StreamedSpace(rows, self._device, self._cosine)
            if streamed
            else Space(self._matrix, self._order, self._device, magnitude, distance == "cosine")
        )
        exact = "stress" in self._metrics and len(self._queries) == len(self._scored)
        self._exact_stress = ExactStress(self._layouts, self._queries) if exact else None
        self._nearest: list[np.ndarray] = []  # each layout's neighbours of the queries
        with on_device(self._device):
            self._found = self._scan()

    @property
    def query_rows(self) -> np.ndarray:
        """The row numbers that ``row_scores`` belong to."""
        return self._order[self._queries]

    def row_scores(self, layout: int) -> dict[str, np.ndarray]:
        wanted = (name for name in ROW_METRICS if name in self._metrics)
        return {
            name: row for metric in wanted for name, row in self._by_row(metric, layout).items()
        }

    def _by_row(self, metric: str, layout: int) -> dict[str, np.ndarray]:
        if metric == "neighborhood_hit":
            return self._hits(layout, self._queries)
        measure, found = getattr(neighborhoods, metric), self._found[layout]
        return {metric + suffix: measure(found, k) for k, suffix in self._suffixes.items()}

    def estimates(self) -> list[dict[str, Estimate]]:
        results = [self._row_means(layout) for layout in range(len(self._layouts))]
        with on_device(self._device):
            for name, measure in ("shepard_correlation", self._shepard), ("stress", self._stress):
                if name in self._metrics:
                    for result, estimate in zip(results, measure(), strict=True):
                        result[name] = estimate
        for name in (name for name in self._metrics if name not in METRICS):
            for result, layout in zip(results, self._given_layouts, strict=True):
                result[name] = plugin_score(
                    name, self._matrix, layout, self._labels, self._cosine, len(self._scored)
                )
        return results

    def _row_means(self, layout: int) -> dict[str, Estimate]:
        means: dict[str, Estimate] = {}
        for metric in (name for name in ROW_METRICS if name in self._metrics):
            if metric == "neighborhood_hit":
                means |= self._mean_hits(layout)
            else:
                for name, values in self._by_row(metric, layout).items():
                    means[name] = mean_of_rows(values, len(self._scored))
        rough_ranks = self._found[layout].rough_ranks
        if rough_ranks is not None:
            scores = self._by_row("trustworthiness", layout)
            for k, suffix in self._suffixes.items():
                name = f"trustworthiness{suffix}"
                rough = neighborhoods.rank_score(rough_ranks[:, :k], self._size)
                errors = scores[name] - rough[self._query_slots]
                means[name] = corrected_mean(rough, errors, len(self._scored))
        return means

    def _mean_hits(self, layout: int) -> dict[str, Estimate]:
        assert self._classes is not None
        labelled = self._scored[self._classes[self._order[self._scored]] >= 0]
        unlabelled, queries = len(self._scored) - len(labelled), self._queries
        if unlabelled:  # so few rows may have a label that the common queries would miss them
            queries = np.sort(self._draw(labelled, len(queries), _LABELLED))
        return {
            name: replace(mean_of_rows(values, len(labelled)), unlabelled=unlabelled)
            if len(values) and not np.isnan(values).any()
            else Estimate.undefined("too few rows have a label")
            for name, values in self._hits(layout, queries).items()
        }

    def _hits(self, layout: int, queries: np.ndarray) -> dict[str, np.ndarray]:
        """NaN for a query with no label."""
        assert self._classes is not None
        classes, most = self._classes[self._order], max(self._suffixes)
        labelled, asking = np.flatnonzero(classes >= 0), classes[queries] >= 0
        hits = np.full((len(queries), most), np.nan)
        if len(labelled) == self._size:
            hits[:] = same_class(classes, queries, self._nearest[layout])
        elif len(labelled) > 2 * most and asking.any():
            with on_device(self._device):
                near = labelled_neighbors(self._layouts[layout], labelled, queries[asking], most)
            hits[asking] = same_class(classes, queries[asking], near)
        return {
            f"neighborhood_hit{end}": hits[:, :k].mean(axis=1) for k, end in self._suffixes.items()
        }

    def _draw(self, positions: np.ndarray, count: int, stream: int) -> np.ndarray:
        return self._rng(stream).choice(positions, min(count, len(positions)), replace=False)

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
            self._nearest.append(neighbors)
            found.append(Neighborhoods(self._size, in_the_data, in_the_layout, rough))
        return found

    def _shepard(self) -> list[Estimate]:
        pairs = None if self._sampling.sort_all_pairs else self._sampling.pairs
        return shepard_correlations(
            self._data, self._layouts, self._scored, pairs, self._rng(_SHEPARD)
        )

    def _stress(self) -> list[Estimate]:
        if self._exact_stress is not None:
            return self._exact_stress.estimates()
        return [
            sampled_stress(
                self._data, layout, self._scored, self._sampling.pairs, self._rng(_STRESS)
            )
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
