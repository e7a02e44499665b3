"""``projbench score``: a layout and its data, both from files."""

from pathlib import Path
from typing import Any

import numpy as np

from projbench.data.catalogue import PUBLIC, load_dataset
from projbench.data.files import read_layout, read_table
from projbench.errors import InputError
from projbench.metrics.catalogue import METRICS
from projbench.metrics.estimate import Estimate
from projbench.results.store import atomic_write


def score_files(
    data: str, layout: Path, label: str | None, per_row: Path | None = None, **options: Any
) -> dict[str, Estimate]:
    """``data`` may also name a public set. ``per_row`` is a CSV file for each row's own scores."""
    if data in PUBLIC and not Path(data).exists():
        if label:
            raise InputError(f"{data} is built in and has its own labels; leave out --label.")
        public = load_dataset(data, data)
        rows, labels = public.rows, public.labels
    else:
        rows, labels, _ = read_table(Path(data).expanduser(), label)
    points, numbers = read_layout(layout.expanduser())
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
            table = np.column_stack(list(columns.values()))
            np.savetxt(file, table, "%.10g", ",", header=",".join(columns), comments="")
    return scores
