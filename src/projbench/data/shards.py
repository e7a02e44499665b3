"""Matrices that are not held whole. They are indexed by rows only."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_READERS = min(4, os.cpu_count() or 1)
_BYTES_AT_ONCE = 2**29


class Part(NamedTuple):
    size: int
    read: Callable[[], np.ndarray]
    file: str = ""
    first_row: int = 0  # within that file


class Shards:
    """Parts, one below the other, each read when asked for. The last one read is remembered."""

    ndim = 2

    def __init__(
        self, parts: Sequence[Part], width: int, dtype: np.dtype, columns: Sequence[str] = ()
    ) -> None:
        self.parts, self.columns = [part for part in parts if part.size], tuple(columns)
        self._starts = np.cumsum([0, *(part.size for part in self.parts)])
        self.shape, self.dtype = (int(self._starts[-1]), width), np.dtype(dtype)
        self._last: tuple[int, np.ndarray] | None = None

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: slice | np.ndarray) -> np.ndarray:
        numbers = np.arange(*index.indices(len(self))) if isinstance(index, slice) else index
        if (numbers[1:] < numbers[:-1]).any():
            distinct, places = np.unique(numbers, return_inverse=True)
            return self[distinct][places]
        edges = np.searchsorted(numbers, self._starts)
        touched = np.flatnonzero(np.diff(edges)).tolist()
        consecutive = isinstance(index, slice) and index.step is None

        def taken(part: int) -> np.ndarray:
            within = numbers[edges[part] : edges[part + 1]] - self._starts[part]
            return self._read(part)[slice(within[0], within[-1] + 1) if consecutive else within]

        def fill(part: int) -> None:
            rows[edges[part] : edges[part + 1]] = taken(part)

        if len(touched) == 1:  # as with an array, a slice may be a view
            return np.ascontiguousarray(taken(touched[0]), self.dtype)
        rows = np.empty((len(numbers), self.shape[1]), self.dtype)
        if len(touched) > 2:
            with ThreadPoolExecutor(_READERS) as readers:
                list(readers.map(fill, touched[:-1]))
            touched = touched[-1:]  # last, so that it is the one remembered
        for part in touched:
            fill(part)
        return rows

    def blocks(self, step: int) -> Iterator[np.ndarray]:
        """All the rows, ``step`` at a time."""
        pieces: list[np.ndarray] = []
        missing = step
        for rows in self._parts_in_order():
            while len(rows) >= missing:
                yield np.concatenate([*pieces, rows[:missing]], dtype=self.dtype)
                rows, pieces, missing = rows[missing:], [], step
            pieces.append(rows.copy())
            missing -= len(rows)
        if missing < step:
            yield np.concatenate(pieces, dtype=self.dtype)

    def _parts_in_order(self) -> Iterator[np.ndarray]:
        """Several are read at once, but none meanwhile: that would stall a network's threads."""
        largest = max(part.size for part in self.parts) * self.shape[1] * self.dtype.itemsize
        count = max(1, min(_READERS, _BYTES_AT_ONCE // largest))
        numbers = range(len(self.parts))
        with ThreadPoolExecutor(_READERS) as readers:
            for first in numbers[::count]:
                yield from list(readers.map(self._read, numbers[first : first + count]))

    def describe(self, row: int, column: int) -> str:
        """Where a value stands, as whoever opens the file would look for it."""
        number = int(np.searchsorted(self._starts, row, side="right")) - 1
        part = self.parts[number]
        row += part.first_row - int(self._starts[number])
        if not self.columns:
            return f"row {row}, column {column} (counting from 0) of {part.file}"
        return cell_place(part.file, row, self.columns[column])

    def _read(self, part: int) -> np.ndarray:
        last = self._last
        if last is None or last[0] != part:
            self._last = last = part, self.parts[part].read()
        return last[1]


@dataclass(frozen=True)
class Selection:
    """Some of a matrix's rows, under their original numbers."""

    shape: tuple[int, int]
    numbers: np.ndarray  # ascending
    rows: np.ndarray

    @property
    def dtype(self) -> np.dtype:
        return self.rows.dtype

    def __getitem__(self, numbers: np.ndarray) -> np.ndarray:
        return self.rows[np.searchsorted(self.numbers, numbers)]


def cell_place(file: object, row: int, column: str) -> str:
    return f"data row {row + 1}, column {column!r} of {file}"
