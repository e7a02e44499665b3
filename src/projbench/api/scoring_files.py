"""``projbench score``: a layout and its data, both from files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from projbench.api.scoring_inputs import Inputs
from projbench.errors import InputError
from projbench.metrics.catalogue import METRICS
from projbench.metrics.estimate import Estimate
from projbench.overwriting import refuse_overwriting
from projbench.results.store import atomic_write


def score_files(
    data: str,
    layout: str | Path,
    label: str | None,
    per_row: Path | None = None,
    note: Callable[[str], None] = lambda _: None,
    **options: Any,
) -> dict[str, Estimate]:
    """``data`` may also name a public set. ``per_row`` is a CSV file for each row's own scores."""
    inputs = Inputs(data, {"the layout": layout}, label)
    if per_row:
        refuse_overwriting([per_row := per_row.expanduser()], inputs.sources)
    for text in inputs.notes:
        note(text)

    from projbench.api.scoring import row_columns, scorer_of
    from projbench.metrics.scorer import ROW_METRICS

    scores = scorer_of(inputs, **options).estimates()[0]
    if not scores:
        raise InputError(f"{options['metrics'][0]} needs {METRICS[options['metrics'][0]].needs}.")
    if per_row:
        by_row = [name for name in options.get("metrics") or ROW_METRICS if name in ROW_METRICS]
        chosen: dict[str, Any] = options | {
            "metrics": by_row or ROW_METRICS,
            "queries": options.get("queries") or "all",
        }
        columns = row_columns(inputs, scorer_of(inputs, **chosen))
        with atomic_write(per_row) as file:
            values = np.column_stack(list(columns.values()))
            np.savetxt(file, values, "%.10g", ",", header=",".join(columns), comments="")
    return scores
