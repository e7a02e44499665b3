"""``projbench score``: a layout and its data, both from files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from projbench.data.arrays import check_block
from projbench.data.files import order_by_id, read_layout
from projbench.data.formats.table import ReadOptions, listed
from projbench.data.limits import require_memory
from projbench.data.shards import Shards
from projbench.errors import InputError
from projbench.metrics.catalogue import METRICS
from projbench.metrics.estimate import Estimate
from projbench.results.store import atomic_write
from projbench.suite.sources import open_source, parse_source


def score_files(
    data: str,
    layout: str | Path,
    label: str | None,
    per_row: Path | None = None,
    note: Callable[[str], None] = lambda _: None,
    **options: Any,
) -> dict[str, Estimate]:
    """``data`` may also name a public set. ``per_row`` is a CSV file for each row's own scores."""
    table = open_source(data, label)
    path, params = parse_source(str(layout))
    placed, numbers = read_layout(path, ReadOptions.of(params), table.id_name)
    note(f"{data}: {table.rows.shape[0]:,} rows, {table.rows.shape[1]:,} features ({table.note})")
    if len(columns := getattr(placed.rows, "columns", ())) > 2:
        note(f"{path}: a layout in {listed(columns)}")
    rows, labels, points = _held(table.rows, data), table.labels, _held(placed.rows, path)
    points = points[order_by_id(table, placed, path)]
    if numbers is not None:
        if numbers.max() >= rows.shape[0]:
            raise InputError(f"{layout} names row {numbers.max()}, which {data} does not have.")
        rows, labels = rows[numbers], None if labels is None else labels[numbers]

    from projbench.metrics.scorer import ROW_METRICS
    from projbench.metrics.scoring import score, score_rows

    scores = score(rows, points, labels, **options)
    if not scores:
        raise InputError(f"{options['metrics'][0]} needs {METRICS[options['metrics'][0]].needs}.")
    if per_row:
        by_row = [name for name in options.get("metrics") or ROW_METRICS if name in ROW_METRICS]
        chosen: dict[str, Any] = options | {
            "metrics": by_row or None,
            "queries": options.get("queries") or "all",
        }
        columns = score_rows(rows, points, labels, **chosen)
        if numbers is not None:
            columns["row"] = numbers[columns["row"]]
        with atomic_write(per_row) as file:
            values = np.column_stack(list(columns.values()))
            np.savetxt(file, values, "%.10g", ",", header=",".join(columns), comments="")
    return scores


def _held(rows: Any, name: str) -> Any:
    """Scoring takes rows in random order, so those that must be decoded are decoded once."""
    if not isinstance(rows, Shards):
        return rows
    needed = rows.shape[0] * rows.shape[1] * rows.dtype.itemsize
    require_memory(needed, f"Scoring {name}", "Save it as one .npy file, which stays on disk")
    held = rows[:]
    for start in range(0, len(held), 4096):  # while a fault's file and column are still known
        check_block(held[start : start + 4096], start, rows, name, "euclidean")
    return held
