"""Which rows a trial gets. They depend on the data, the seed and the size, and on nothing else.

After one seeded shuffle, size N is the first N rows and training rows are counted from the end.
Past the real rows, more are grown between neighbouring real ones; those are timed, never scored.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from projbench.data.dataset import BLOCK_ROWS, Dataset

GROWN = -1  # in place of a row number
_GROWTH_NEIGHBORS = 5
_UNSEEN, _TRAINING, _GROWTH = range(3)  # random streams


class Rows(NamedTuple):
    """Rows that are made a block at a time, so that only their receiver ever holds them all."""

    shape: tuple[int, int]
    dtype: np.dtype
    blocks: Iterator[tuple[np.ndarray, np.ndarray | None]]  # values and labels

    def collect(self) -> tuple[np.ndarray, np.ndarray | None]:
        values, labels = zip(*self.blocks, strict=True)
        return np.concatenate(values), None if labels[0] is None else np.concatenate(labels)


@dataclass(frozen=True)
class Split:
    seed: int
    pool: int  # rows set aside for training
    score_training: bool = False  # lay out and score the training rows, as the SSNP paper does

    def scored(self, data: Dataset, size: int) -> int:
        """How many of the first rows are scored."""
        if self.score_training:
            return min(size, self.pool)
        return size if data.size is None else min(size, data.size - self.pool)

    def rows(self, data: Dataset, size: int) -> Rows:
        return self._rows(data, size, self.score_training)

    def training_rows(self, data: Dataset, size: int) -> Rows:
        return self._rows(data, size, True)

    def row_numbers(self, data: Dataset, size: int) -> np.ndarray:
        """Where each of ``rows`` stands in the data set."""
        if data.size is None:
            return np.arange(size)
        real = self._order(data, self.score_training)[:size]
        return np.concatenate([real, np.full(size - len(real), GROWN)])

    def _order(self, data: Dataset, from_end: bool) -> np.ndarray:
        return np.random.default_rng(self.seed).permutation(data.size or 0)[
            :: -1 if from_end else 1
        ]

    def _rows(self, data: Dataset, size: int, from_end: bool) -> Rows:
        return Rows((size, data.features), data.dtype, self._blocks(data, size, from_end))

    def _blocks(
        self, data: Dataset, size: int, from_end: bool
    ) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        real = self._order(data, from_end)[:size]
        for start in range(0, len(real), BLOCK_ROWS):
            numbers = real[start : start + BLOCK_ROWS]
            yield data.prepared(data.rows[numbers]), _labels(data, numbers)
        for number, start in enumerate(range(len(real), size, BLOCK_ROWS)):
            if data.generator:
                stream = (self.seed, _TRAINING if from_end else _UNSEEN)
                values, labels = data.generator.block(stream, number)
                yield data.prepared(values[: size - start]), labels[: size - start]
            else:
                yield self._grown_block(data, number, size - start)

    def _grown_block(
        self, data: Dataset, number: int, wanted: int
    ) -> tuple[np.ndarray, np.ndarray | None]:
        assert data.neighbors is not None, "call growable() first"
        rng = np.random.default_rng([self.seed, _GROWTH, number])
        first, choice = (rng.integers(n, size=BLOCK_ROWS)[:wanted] for n in data.neighbors.shape)
        share = rng.uniform(0.1, 0.5, (BLOCK_ROWS, 1))[:wanted].astype(data.dtype)
        start = data.prepared(data.rows[first])
        grown = data.prepared(data.rows[data.neighbors[first, choice]])
        grown -= start
        grown *= share
        grown += start
        return data.prepared(grown), _labels(data, first)


def growable(data: Dataset) -> Dataset:
    """The data set with each real row's nearest neighbours, which growth runs toward."""
    from projbench.kernels.neighbors import neighbor_graph
    from projbench.kernels.products import as_tensor

    rows = as_tensor(data.prepared(data.rows))
    graph = neighbor_graph(rows, min(_GROWTH_NEIGHBORS, len(rows) - 1), seed=0)
    neighbors = graph.order[graph.indices.long()][graph.order.argsort()].sort(dim=1).values
    return replace(data, neighbors=neighbors.int().numpy())


def _labels(data: Dataset, numbers: np.ndarray) -> np.ndarray | None:
    return None if data.labels is None else data.labels[numbers]
