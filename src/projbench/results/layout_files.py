"""A layout as a file to take away, with each row's ID."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from projbench.errors import InputError
from projbench.results.store import atomic_write
from projbench.results.table import FORMULA_START

_SUFFIXES = (".npy", ".csv", ".tsv", ".parquet")


def layout_outputs(path: Path) -> list[Path]:
    """An array has no room for IDs, so they go beside it, in NAME.ids.npy."""
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"Cannot write {path}: end its name with {', '.join(_SUFFIXES)}.")
    return [path, path.with_suffix(".ids.npy")] if path.suffix.lower() == ".npy" else [path]


def write_layout(path: Path, layout: np.ndarray, ids: np.ndarray | None, name: str | None) -> None:
    suffix = path.suffix.lower()
    if suffix == ".npy":
        _, beside = layout_outputs(path)
        with (
            nullcontext() if ids is None else atomic_write(beside) as id_file,
            atomic_write(path) as file,
        ):
            np.save(file, layout, allow_pickle=False)
            if id_file and ids is not None:
                np.save(
                    id_file, ids.astype(str) if ids.dtype == object else ids, allow_pickle=False
                )
            beside.unlink(missing_ok=True)  # at no moment may older IDs stand beside this layout
        return
    columns = {"x": layout[:, 0], "y": layout[:, 1]}
    if ids is not None:
        unnamed = not name or name in columns or name.startswith(("Unnamed: ", "__index_level_"))
        columns = {"id" if unnamed else str(name): ids} | columns
    table = pa.table(columns)
    with atomic_write(path) as file:
        if suffix == ".parquet":
            parquet.write_table(table, file)
            return
        if table.schema.types[0] == pa.string():
            table = table.set_column(0, table.column_names[0], _inert(table.column(0)))
        names = _inert(pa.array(table.column_names)).to_pylist()
        options = csv.WriteOptions(delimiter="\t" if suffix == ".tsv" else ",")
        csv.write_csv(table.rename_columns(names), file, options)


def _inert(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, f"^({FORMULA_START})", r"'\1")
