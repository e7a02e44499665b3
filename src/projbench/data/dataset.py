"""A data set: rows that exist, or rows that can be generated in any number."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from projbench.data.arrays import dense, is_sparse, unit_rows

BLOCK_ROWS = 2048


class Generator(Protocol):
    """Makes block ``number`` of an endless stream; equal arguments give equal rows."""

    @property
    def features(self) -> int: ...

    def block(self, stream: tuple[int, ...], number: int) -> tuple[np.ndarray, np.ndarray]: ...


@dataclass(frozen=True)
class Dataset:
    """Has either ``rows`` (an array or CSR matrix) or a ``generator``."""

    name: str
    fingerprint: str
    features: int
    classes: int | None = None  # None without labels
    rows: Any = None
    labels: np.ndarray | None = None  # class numbers from 0
    generator: Generator | None = None
    cosine: bool = False
    needs_float64: bool = False
    note: str = ""  # how it was read
    image_side: int | None = None  # if rows are square images
    neighbors: np.ndarray | None = None  # of each real row; present when the set must grow

    @property
    def size(self) -> int | None:
        """The number of real rows; None if there is no end to them."""
        return None if self.rows is None else int(self.rows.shape[0])

    def prepared(self, rows: Any) -> np.ndarray:
        """Rows as every method, teacher and score sees them."""
        rows = dense(rows)
        if self.cosine:
            rows = unit_rows(rows.astype(np.result_type(rows.dtype, np.float32)))
        return np.ascontiguousarray(rows, dtype=self.dtype)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float64 if self.needs_float64 else np.float32)


def fingerprint(*parts: Any) -> str:
    """A short hash of arrays, sparse matrices and plain values."""
    digest = hashlib.sha256()
    for part in parts:
        for piece in _pieces(part):
            digest.update(piece)
    return digest.hexdigest()[:16]


def _pieces(part: Any) -> Iterator[Any]:
    if is_sparse(part):
        for member in part.shape, part.indptr, part.indices, part.data:
            yield from _pieces(member)
    elif isinstance(part, np.ndarray):
        yield f"{part.dtype}{part.shape}".encode()
        for start in range(0, len(part), 16 * BLOCK_ROWS):
            yield np.ascontiguousarray(part[start : start + 16 * BLOCK_ROWS]).data
    else:
        yield repr(part).encode()
