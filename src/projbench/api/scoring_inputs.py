"""Data, layouts and labels, from files or from memory, with their rows in one order."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from projbench.data.arrays import as_matrix, check_block
from projbench.data.files import column_order, label_table, read_layout
from projbench.data.formats.table import ReadOptions, Table, listed
from projbench.data.labels import check_labels, normalised
from projbench.data.limits import require_memory
from projbench.data.matching import has_key, is_bare, matching_order
from projbench.data.shards import Shards
from projbench.errors import InputError
from projbench.suite.sources import open_source, parse_source


class Inputs:
    """``numbers`` are the data's rows that a run's stored layout shows; None means all of them."""

    def __init__(self, data: Any, layouts: Mapping[str, Any], labels: Any) -> None:
        name = _name(data, "the data")
        self._table = table = open_source(data, labels)
        size, features = table.rows.shape
        self.notes = [f"{name}: {size:,} rows, {features:,} features ({table.note})"]
        self.sources: list[str | Path] = list(table.sources)
        placed = {role: self._open_layout(given, role) for role, given in layouts.items()}
        self.numbers = next(iter(placed.values()))[1]
        if not all(np.array_equal(numbers, self.numbers) for _, numbers in placed.values()):  # type: ignore[arg-type]
            raise InputError("The layouts are of different rows, so score them one at a time.")
        if self.numbers is not None and self.numbers.max() >= size:
            raise InputError(
                f"The layout names row {self.numbers.max()}, which {name} does not have."
            )
        self._anchor, first = table, next(iter(placed.values()))[0]
        if is_bare(table) and has_key(first):
            # Bare rows are taken to be in the first layout's order, which the rest then follow.
            self._anchor = first
            if table.label_table and table.labels is not None:
                order = matching_order(first, table.label_table, "labels")
                table = table._replace(labels=table.labels[order])
        self.layouts = {
            role: self._aligned(found, _name(layouts[role], role))
            for role, (found, _) in placed.items()
        }
        self.rows, self.labels = _held(table.rows, name), table.labels
        if self.numbers is not None:
            self.rows = self.rows[self.numbers]
            self.labels = None if self.labels is None else self.labels[self.numbers]

    def reconstruction(self, given: Any) -> Any:
        table = open_source(given)
        rebuilt = self._aligned(table, "the reconstruction")
        order = column_order(self._table.columns, table.columns)
        return rebuilt[:, order] if order else rebuilt

    def predicted(self, given: Any) -> np.ndarray:
        name, table = "the predicted labels", label_table(given)
        guesses = normalised(check_labels(table.labels, self.rows.shape[0], name))
        return guesses[matching_order(self._anchor, table, name)]

    def _open_layout(self, given: Any, role: str) -> tuple[Table, np.ndarray | None]:
        source = given
        params: dict[str, Any] = {}
        if isinstance(given, str | os.PathLike):
            source, params = parse_source(os.fspath(given))
        elif isinstance(given, Mapping) and "dataset" in given:
            params = dict(given)
            source = params.pop("dataset")
        table, numbers = read_layout(source, ReadOptions.of(params), self._table.id_name, role)
        self.sources += table.sources
        if len(table.columns) > 2:
            self.notes.append(f"{_name(given, role)}: a layout in {listed(table.columns)}")
        return table, numbers

    def _aligned(self, table: Table, name: str) -> Any:
        return _held(table.rows, name)[matching_order(self._anchor, table, name)]


def _name(given: Any, role: str) -> str:
    return os.fspath(given) if isinstance(given, str | os.PathLike) else role


def _held(rows: Any, name: str) -> Any:
    """Scoring takes rows in random order, so those that must be decoded are decoded once."""
    if not isinstance(rows, Shards):
        return as_matrix(rows, name)
    needed = rows.shape[0] * rows.shape[1] * rows.dtype.itemsize
    require_memory(needed, f"Scoring {name}", "Save it as one .npy file, which stays on disk")
    held = rows[:]
    for start in range(0, len(held), 4096):  # while a fault's file and column are still known
        check_block(held[start : start + 4096], start, rows, name, "euclidean")
    return held
