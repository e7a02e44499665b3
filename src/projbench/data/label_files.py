"""Labels that come in a file of their own: one column, or two of which the first is an ID."""

from pathlib import Path

import numpy as np

from projbench.data.formats.table import ReadOptions
from projbench.errors import InputError


def read_labels(path: Path, reader: str, rows: int) -> tuple[np.ndarray, np.ndarray | None]:
    """The labels, and their IDs if the file has any."""
    if reader == "numpy_files":
        from projbench.data.formats.numpy_files import read_arrays

        arrays = list(read_arrays(path).values())
        if len(arrays) != 1:
            raise InputError(f"A label file holds one array, but {path} has {len(arrays)}.")
        return arrays[0], None
    if reader == "parquet":
        import pandas as pd

        try:
            columns = [values.to_numpy() for _, values in pd.read_parquet(path).items()]
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {path}: {error}") from error
    elif reader == "delimited":
        columns = _text_columns(path, rows)
    else:
        raise InputError(f"Cannot take labels from {path}: save them as .npy, .csv or .parquet.")
    if not 1 <= len(columns) <= 2:
        raise InputError(
            f"A label file has the labels, and at most an ID before them, but {path} has "
            f"{len(columns)} columns."
        )
    return columns[-1], columns[0] if len(columns) == 2 else None


def _text_columns(path: Path, rows: int) -> list[np.ndarray]:
    from projbench.data.formats.delimited import read_cells

    lines = read_cells(path, ReadOptions())
    # One line too many is a header, unless it says what other lines say.
    if len(lines) == rows + 1:
        name = lines[0][-1]
        if name == "0" != lines[0][0] or all(line[-1] != name for line in lines[1:]):
            lines = lines[1:]
    for row, line in enumerate(lines):
        if len(line) != len(lines[0]) or not line[-1]:
            raise InputError(f"Data row {row + 1} of {path} has no label, or is unlike the first.")
    return [np.array(column) for column in zip(*lines, strict=True)]
