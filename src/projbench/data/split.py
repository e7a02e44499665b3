"""Which rows a trial gets. They depend on the data, the seed and the size, and on nothing else.

After one seeded shuffle, size N is the first N rows and training rows are counted from the end.
Past the real rows, more are grown between neighbouring real ones; those are timed, never scored.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from projbench.data.arrays import dense, is_sparse
from projbench.data.dataset import BLOCK_ROWS, Dataset
from projbench.data.limits import require_memory
from projbench.data.shards import Part, Selection, Shards

GROWN = -1  # in place of a row number
_GROWTH_NEIGHBORS = 5
_BLOCK_VALUES = 2**24
_UNSEEN, _TRAINING, _GROWTH = range(3)  # random streams


class Rows(NamedTuple):
    """Rows that are made a block at a time, so that only their receiver ever holds them all."""

    shape: tuple[int, int]
    dtype: np.dtype
    blocks: Iterator[tuple[np.ndarray, np.ndarray | None]]  # values and labels

    def collect(self) -> tuple[np.ndarray, np.ndarray | None]:
        rows, labels, start = np.empty(self.shape, self.dtype), [], 0
        for values, block_labels in self.blocks:
            rows[start : start + len(values)] = values
            start += len(values)
            labels += [] if block_labels is None else [block_labels]
        return rows, np.concatenate(labels) if labels else None


@dataclass(frozen=True)
class Split:
    seed: int
    pool: int  # rows set aside for training
    score_training: bool = False  # lay out and score the training rows, as the SSNP paper does

    def rows(self, data: Dataset, size: int, start: int = 0) -> Rows:
        """The first ``size`` rows, or those of them from ``start`` on."""
        return self._rows(data, start, size, self.score_training)

    def training_rows(self, data: Dataset, size: int) -> Rows:
        return self._rows(data, 0, size, True)

    def streamed(self, data: Dataset, size: int) -> Shards:
        """``rows`` as a matrix that makes each block again whenever it is needed."""

        def block(start: int) -> np.ndarray:
            return self.rows(data, min(size, start + BLOCK_ROWS), start).collect()[0]

        parts = [
            Part(min(BLOCK_ROWS, size - start), partial(block, start))
            for start in range(0, size, BLOCK_ROWS)
        ]
        return Shards(parts, data.features, data.dtype)

    def row_numbers(self, data: Dataset, size: int) -> np.ndarray:
        """Where each of ``rows`` stands in the data set."""
        if data.size is None:
            return np.arange(size)
        real = self._order(data, self.score_training)[:size]
        return np.concatenate([real, np.full(size - len(real), GROWN)])

    def training_numbers(self, data: Dataset, size: int) -> np.ndarray:
        return self._order(data, True)[:size]

    def _order(self, data: Dataset, from_end: bool) -> np.ndarray:
        if data.in_order:
            return np.arange(data.size or 0)
        return _shuffled(self.seed, data.size or 0)[:: -1 if from_end else 1]

    def _rows(self, data: Dataset, start: int, stop: int, from_end: bool) -> Rows:
        blocks = self._blocks(data, start, stop, from_end)
        return Rows((stop - start, data.features), data.dtype, blocks)

    def _blocks(
        self, data: Dataset, start: int, stop: int, from_end: bool
    ) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        real = self._order(data, from_end)[:stop]
        step = max(1, min(BLOCK_ROWS, _BLOCK_VALUES // data.features))
        for first in range(start, len(real), step):
            numbers = real[first : first + step]
            yield data.prepared(data.rows[numbers]), _labels(data, numbers)
        for number in range(max(0, start - len(real)) // BLOCK_ROWS, _blocks_in(stop - len(real))):
            first = len(real) + number * BLOCK_ROWS
            part = slice(max(0, start - first), stop - first)
            labels: np.ndarray | None
            if data.generator:
                stream = (self.seed, _TRAINING if from_end else _UNSEEN)
                values, labels = data.generator.block(stream, number)
                yield data.prepared(values[part]), labels[part]
            else:
                values, labels = self._grown_block(data, number, part.stop)
                yield values[part], None if labels is None else labels[part]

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

    needed = 3 * (data.size or 0) * data.features * data.dtype.itemsize
    require_memory(needed, f"Growing {data.name}", "Keep --sizes within its own rows")
    rows = as_tensor(data.prepared(data.rows))
    graph = neighbor_graph(rows, min(_GROWTH_NEIGHBORS, len(rows) - 1), seed=0)
    neighbors = graph.order[graph.indices.long()][graph.order.argsort()].sort(dim=1).values
    return replace(data, neighbors=neighbors.int().numpy())


def only_rows(data: Dataset, numbers: np.ndarray) -> Dataset:
    """The data set as it goes to the workers: with these rows, in the type they were stored in."""
    if is_sparse(data.rows):
        return data
    whole = len(numbers) == data.size
    needed = len(numbers) * data.features * data.rows.dtype.itemsize
    in_place = whole and isinstance(data.rows, np.ndarray)
    doing = f"Holding {len(numbers):,} rows of {data.name} for the workers"
    require_memory(needed * (1 if in_place else 2), doing, "Use smaller --sizes or fewer --repeats")
    if whole:
        return replace(data, rows=dense(data.rows))
    return replace(data, rows=Selection(data.rows.shape, numbers, data.rows[numbers]))


@lru_cache(maxsize=1)
def _shuffled(seed: int, size: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(size)


def _blocks_in(rows: int) -> int:
    return -(-rows // BLOCK_ROWS)


def _labels(data: Dataset, numbers: np.ndarray) -> np.ndarray | None:
    return None if data.labels is None else data.labels[numbers]
