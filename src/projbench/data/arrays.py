"""Check the arrays that users hand over, without copying large ones."""

import sys
from typing import Any, NamedTuple

import numpy as np

from projbench.errors import InputError, unknown_name

DISTANCES = ("euclidean", "cosine")
_BLOCK_VALUES = 2**18


class Checked(NamedTuple):
    matrix: Any  # a 2-D array, or a sparse matrix in CSR form
    magnitude: float  # its largest absolute value


def is_sparse(value: Any) -> bool:
    # SciPy takes a while to import, and whoever holds a sparse matrix has done so already.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


def dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if is_sparse(matrix) else matrix


def check_matrix(value: Any, name: str, distance: str = "euclidean") -> Checked:
    """Accept a finite table of numbers: an array, data frame, tensor or sparse matrix."""
    if distance not in DISTANCES:
        raise unknown_name("distance", distance, DISTANCES)
    matrix = value.tocsr() if is_sparse(value) else _numbers(value, name)
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(
            f"{name} must be a table of rows and columns; its shape is {matrix.shape}."
        )
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {matrix.dtype}.")
    magnitude = 0.0
    step = 2**16 if is_sparse(matrix) else max(1, _BLOCK_VALUES // matrix.shape[1])
    for start in range(0, matrix.shape[0], step):
        block = matrix[start : start + step]
        if block.dtype == np.float16:
            block = block.astype(np.float32)  # NumPy's float16 reductions are very slow
        low, high = float(block.min()), float(block.max())
        if not np.isfinite([low, high]).all():
            row, column, found = _first_non_finite(block)
            raise InputError(
                f"{name} has {found} at row {start + row}, column {column} (counting from 0)."
            )
        if distance == "cosine" and (empty := np.flatnonzero((block != 0).sum(axis=1) == 0)).size:
            raise InputError(
                f"Row {start + empty[0]} of {name} is all zeros, so it has no cosine distance. "
                "Remove such rows, or use Euclidean distance."
            )
        magnitude = max(magnitude, -low, high)
    return Checked(matrix, magnitude)


def check_labels(labels: Any, rows: int, name: str = "labels") -> np.ndarray:
    """One label a row, text or numbers, none missing."""
    values = _as_array(labels)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.shape != (rows,):
        raise InputError(f"There are {rows} rows, but the shape of {name} is {values.shape}.")
    if values.dtype.kind in "fO":
        import pandas as pd

        if (missing := np.flatnonzero(pd.isna(values))).size:
            raise InputError(f"Row {missing[0]} of {name} has no label (counting from 0).")
    if values.dtype.kind == "O":
        values = np.array(values.tolist())  # numbers stay numbers
    return values.astype(str) if values.dtype.kind in "OS" else values


def unit_rows(rows: np.ndarray) -> np.ndarray:
    """Rows scaled to length 1, so that Euclidean order is cosine order."""
    scaled = rows / np.abs(rows).max(axis=1, keepdims=True)  # keeps the squares within range
    scaled /= np.linalg.norm(scaled, axis=1, keepdims=True)
    return scaled


def min_max(rows: np.ndarray) -> np.ndarray:
    """Each column scaled to [0, 1] in float32; a constant column becomes zeros."""
    low, high = rows.min(axis=0).astype(np.float64), rows.max(axis=0).astype(np.float64)
    working = np.result_type(rows.dtype, np.float32)
    scaled = np.subtract(rows, low.astype(working), dtype=working)
    scaled /= np.where(high > low, high - low, 1).astype(working)
    return scaled.astype(np.float32, copy=False)


def _as_array(value: Any) -> np.ndarray:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if str(value.dtype) == "torch.bfloat16" else value
    return np.asarray(value)


def _numbers(value: Any, name: str) -> np.ndarray:
    try:
        array = _as_array(value)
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
