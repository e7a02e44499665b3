"""Users' own arrays, from NumPy files. Nothing is ever unpickled."""

import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from projbench.data.arrays import check_labels
from projbench.errors import InputError, unknown_name

SUFFIXES = (".npy", ".npz")
_LABEL_NAMES = ("y", "labels", "label", "target")


class Table(NamedTuple):
    rows: Any
    labels: np.ndarray | None
    note: str  # which parts of the file were used


def read_table(path: Path, label: str | None = None) -> Table:
    """``label`` is an array's name in the file, or a file of its own."""
    arrays = _read_arrays(path)
    if {"format", "data", "shape"} <= arrays.keys():
        from scipy import sparse

        arrays = {"X": sparse.load_npz(path).tocsr()}
    if label is None:
        label = next((name for name in _LABEL_NAMES if _is_column(arrays.get(name))), None)
    labels = (
        None if label is None else arrays.pop(label) if label in arrays else _labels(label, arrays)
    )
    tables = [name for name, array in arrays.items() if array.ndim == 2]
    if len(arrays) > 1 and len(tables) != 1 and "X" not in tables:
        found = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise InputError(f"{path} should have one 2-D array, or one named X. It has: {found}.")
    if not arrays:
        raise InputError(f"{path} holds no rows.")
    chosen = "X" if "X" in tables else (tables or list(arrays))[0]
    rows = arrays.pop(chosen)
    notes = [f"labels from {label}" if label else "no labels"]
    if arrays:
        notes.append(f"rows from {chosen}; left out {', '.join(arrays)}")
    if labels is not None and rows.ndim == 2:
        labels = check_labels(labels, rows.shape[0], f"the labels in {label}")
    return Table(rows, labels, "; ".join(notes))


def read_layout(path: Path) -> tuple[Any, np.ndarray | None]:
    """A layout, and its points' row numbers if it is one that a run stored; grown rows are cut."""
    arrays = _read_arrays(path)
    if not {"layout", "rows"} <= arrays.keys():
        return read_table(path).rows, None
    real = arrays["rows"] >= 0
    return arrays["layout"][real], arrays["rows"][real]


def _is_column(array: Any) -> bool:
    return array is not None and array.shape[1:] in ((), (1,))


def _labels(label: str, arrays: dict[str, Any]) -> np.ndarray:
    path = Path(label).expanduser()
    if len(arrays) > 1 and not path.suffix:
        raise unknown_name("label array", label, arrays)
    found = _read_arrays(path)
    if len(found) != 1:
        raise InputError(f"A label file holds one array, but {path} has {len(found)}.")
    return next(iter(found.values()))


def _read_arrays(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot read {path}: save it as {' or '.join(SUFFIXES)} with NumPy.")
    try:
        contents = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(contents, np.ndarray):
            return {"X": np.asarray(contents)}
        with contents:
            return dict(contents)
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        pickled = "pickle" in str(error) or "Python objects" in str(error)
        cause = "it is not a plain array of numbers or text" if pickled else error
        raise InputError(f"Cannot read {path}: {cause}.") from error
