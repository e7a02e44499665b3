"""A data set: rows that exist, or rows that can be generated in any number."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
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
    """Has either ``rows`` (any matrix that is indexed by rows) or a ``generator``."""

    name: str
    fingerprint: str
    features: int
    classes: int | None = None  # None without labels
    rows: Any = None
    labels: np.ndarray | None = None  # class numbers from 0; -1 for a row with no label
    generator: Generator | None = None
    cosine: bool = False
    needs_float64: bool = False
    note: str = ""  # how it was read
    image_side: int | None = None  # if rows are square images
    neighbors: np.ndarray | None = None  # of each real row; present when the set must grow
    in_order: bool = False  # never shuffled, so that a probe changes one thing only
    sources: tuple[Any, ...] = ()  # the files, folders and patterns that it was read from

    @property
    def size(self) -> int | None:
        """The number of real rows; None if there is no end to them."""
        return None if self.rows is None else int(self.rows.shape[0])

    @property
    def partly_labelled(self) -> bool:
        return self.labels is not None and bool((self.labels < 0).any())

    def as_stored(self) -> "Dataset":
        """With its rows neither normalised nor rounded, as ``score`` would be given them."""
        wide = self.rows is not None and not np.can_cast(self.rows.dtype, np.float32)
        return replace(self, cosine=False, needs_float64=wide)

    def prepared(self, rows: Any) -> np.ndarray:
        """Rows as every method and teacher sees them."""
        rows = dense(rows)
        if self.cosine:
            rows = unit_rows(rows.astype(np.result_type(rows.dtype, np.float32)))
        return np.ascontiguousarray(rows, dtype=self.dtype)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float64 if self.needs_float64 else np.float32)


class Fingerprint:
    """A short hash of arrays, sparse matrices and plain values."""

    def __init__(self) -> None:
        self._digest = hashlib.sha256()

    def begin_array(self, array: Any) -> Callable[[np.ndarray], None]:
        """Returns what to call with its rows, a block at a time."""
        self._digest.update(_heading(array))
        return lambda block: self._digest.update(np.ascontiguousarray(block).data)

    def finish(self, *parts: Any) -> str:
        for part in parts:
            for piece in _pieces(part):
                self._digest.update(piece)
        return self._digest.hexdigest()[:16]


def fingerprint(*parts: Any) -> str:
    return Fingerprint().finish(*parts)


def _heading(array: Any) -> bytes:
    return f"{array.dtype}{array.shape}".encode()


def _pieces(part: Any) -> Iterator[Any]:
    if is_sparse(part):
        for member in part.shape, part.indptr, part.indices, part.data:
            yield from _pieces(member)
    elif isinstance(part, np.ndarray):
        yield _heading(part)
        for start in range(0, len(part), 16 * BLOCK_ROWS):
            yield np.ascontiguousarray(part[start : start + 16 * BLOCK_ROWS]).data
    else:
        yield repr(part).encode()
