"""Labels that come in a file of their own: one column, or that and an ID."""

from pathlib import Path

import numpy as np

from projbench.data.formats.table import ReadOptions, Table
from projbench.errors import InputError

type Columns = list[tuple[str, np.ndarray]]


def read_labels(path: Path, reader: str, rows: int) -> Table:
    """A table with labels, with IDs if the file has any, and with no rows."""
    if reader == "numpy_files":
        from projbench.data.formats.numpy_files import read_arrays

        arrays = list(read_arrays(path).values())
        if len(arrays) != 1:
            raise InputError(f"A label file holds one array, but {path} has {len(arrays)}.")
        return Table(None, np.atleast_1d(arrays[0]))
    if reader not in ("parquet", "delimited"):
        raise InputError(f"Cannot take labels from {path}: save them as .npy, .csv or .parquet.")
    columns, index = (
        _parquet_columns(path) if reader == "parquet" else (_text_columns(path, rows), None)
    )
    if not 1 <= len(columns) <= 2:
        raise InputError(
            f"A label file has the labels and at most an ID, but {path} has {len(columns)} columns."
        )
    *others, (name, labels) = sorted(columns, key=lambda column: -len(set(map(str, column[1]))))
    id_name, ids = others[0] if others else (None, None)
    return Table(None, labels, name, ids, id_name, pandas_index=index)


def _parquet_columns(path: Path) -> tuple[Columns, np.ndarray]:
    import pandas as pd

    from projbench.data.formats.arrow_tables import index_values

    try:
        frame = pd.read_parquet(path)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    columns = [(str(name), values.to_numpy()) for name, values in frame.items()]
    if len(columns) == 1 and not isinstance(frame.index, pd.RangeIndex):
        columns.insert(0, (str(frame.index.name or ""), frame.index.to_numpy()))
    return columns, index_values(frame.index)


def _text_columns(path: Path, rows: int) -> Columns:
    from projbench.data.formats.delimited import read_cells

    lines = read_cells(path, ReadOptions())
    names = [""] * len(lines[-1])
    # One line too many is a header, unless it says what other lines say. pandas' own is 0.
    if len(lines) == rows + 1:
        last = lines[0][-1]
        if last == "0" or all(line[-1] != last for line in lines[1:]):
            names = (names + lines.pop(0))[-len(names) :]
    for row, line in enumerate(lines):
        if len(line) != len(names):
            raise InputError(f"Data row {row + 1} of {path} has too few cells, or too many.")
    return list(zip(names, map(np.array, zip(*lines, strict=True)), strict=True))
