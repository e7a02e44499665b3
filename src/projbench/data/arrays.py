"""Check the arrays that users hand over, without copying large ones."""

import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from projbench.data.shards import Shards
from projbench.errors import InputError, unknown_name

DISTANCES = ("euclidean", "cosine")
_BLOCK_VALUES = 2**18


class Checked(NamedTuple):
    matrix: Any  # a 2-D array, a sparse matrix in CSR form, or Shards
    magnitude: float  # its largest absolute value


def is_sparse(value: Any) -> bool:
    # SciPy takes a while to import, and whoever holds a sparse matrix has done so already.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


def dense(matrix: Any) -> np.ndarray:
    if isinstance(matrix, Shards):
        return matrix[:]
    return matrix.toarray() if is_sparse(matrix) else matrix


def row_blocks(matrix: Any, step: int) -> Iterator[tuple[int, Any]]:
    """Each ``step`` rows, after the number of the first."""
    starts = range(0, matrix.shape[0], step)
    if isinstance(matrix, Shards):
        return zip(starts, matrix.blocks(step), strict=True)
    return ((start, matrix[start : start + step]) for start in starts)


def as_matrix(value: Any, name: str) -> Any:
    """A table of numbers, from an array, data frame, tensor or sparse matrix. None is read."""
    matrix = value
    if not isinstance(value, Shards):
        matrix = value.tocsr() if is_sparse(value) else _numbers(value, name)
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(
            f"{name} must be a table of rows and columns; its shape is {matrix.shape}."
        )
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {matrix.dtype}.")
    return matrix


def check_matrix(
    value: Any, name: str, distance: str = "euclidean", visit: Callable[[Any], None] | None = None
) -> Checked:
    """Accept a table of finite numbers. ``visit`` is shown its rows as they go by."""
    matrix, magnitude = as_matrix(value, name), 0.0
    step = 2**16 if is_sparse(matrix) else max(1, _BLOCK_VALUES // matrix.shape[1])
    for start, block in row_blocks(matrix, step):
        magnitude = max(magnitude, check_block(block, start, matrix, name, distance))
        if visit:
            visit(block)
    return Checked(matrix, magnitude)


def check_block(block: Any, start: int, matrix: Any, name: str, distance: str) -> float:
    """Check the rows of ``matrix`` from ``start`` on; returns their largest absolute value."""
    if distance not in DISTANCES:
        raise unknown_name("distance", distance, DISTANCES)
    if block.dtype == np.float16 and not is_sparse(block):
        # NumPy's float16 arithmetic is very slow, but less their signs, the bits sort alike.
        sizes = block.view(np.uint16) & 0x7FFF
        magnitude = float(sizes.max().view(np.float16))
    else:
        sizes, magnitude = block, float(np.maximum(-float(block.min()), float(block.max())))
    if not np.isfinite(magnitude):
        row, column, found = _first_non_finite(block)
        if isinstance(matrix, Shards):
            found = "an empty cell or NaN" if found == "NaN" else found
            raise InputError(f"There is {found} at {matrix.describe(start + row, column)}.")
        raise InputError(
            f"{name} has {found} at row {start + row}, column {column} (counting from 0)."
        )
    if distance == "cosine":
        filled = (sizes != 0).sum(axis=1) if is_sparse(sizes) else sizes.any(axis=1)
        for row in np.flatnonzero(filled == 0)[:1]:
            raise InputError(
                f"Row {start + row} of {name} is all zeros, so it has no cosine distance. "
                "Remove such rows, or use Euclidean distance."
            )
    return magnitude


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1, so that Euclidean order is cosine order."""
    scaled = rows / np.abs(rows).max(axis=1, keepdims=True)  # keeps the squares within range
    scaled /= np.linalg.norm(scaled, axis=1, keepdims=True)
    return scaled


class Ranges(NamedTuple):
    """Each column's least value and its span."""

    low: np.ndarray
    span: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> "Ranges":
        low, high = rows.min(axis=0).astype(np.float64), rows.max(axis=0).astype(np.float64)
        return cls(low, np.where(high > low, high - low, 1))

    def scaled(self, rows: np.ndarray) -> np.ndarray:
        working = np.result_type(rows.dtype, np.float32)
        scaled = np.subtract(rows, self.low.astype(working), dtype=working)
        scaled /= self.span.astype(working)
        return scaled.astype(np.float32, copy=False)


def min_max(rows: np.ndarray) -> np.ndarray:
    """Each column scaled to [0, 1] in float32; a constant column becomes zeros."""
    return Ranges.of(rows).scaled(rows)


def refuse_masked(value: Any, name: str) -> None:
    """Converting such an array drops its mask, and uses whatever lies beneath."""
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        row = np.argwhere(np.atleast_1d(value.mask))[0][0]
        raise InputError(
            f"There is a masked cell at row {row} of {name} (counting from 0). "
            "Fill such cells in, or leave their rows out."
        )


def as_array(value: Any, name: str) -> np.ndarray:
    refuse_masked(value, name)
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if str(value.dtype) == "torch.bfloat16" else value
    return np.asarray(value)


def _numbers(value: Any, name: str) -> np.ndarray:
    refuse_masked(value, name)
    try:
        array = as_array(value, name)
        return array.astype(np.float64) if array.dtype.kind == "O" else array
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a table of numbers: {error}") from error


def _first_non_finite(block: Any) -> tuple[int, int, str]:
    if is_sparse(block):
        entries = block.tocoo()
        first = np.flatnonzero(~np.isfinite(entries.data))[0]
        row, column, value = entries.row[first], entries.col[first], entries.data[first]
    else:
        row, column = np.argwhere(~np.isfinite(block))[0]
        value = block[row, column]
    return int(row), int(column), "NaN" if np.isnan(value) else "an infinity"
