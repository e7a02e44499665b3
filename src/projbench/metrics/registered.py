"""Metrics that other packages register: functions of the rows, a layout and the labels."""

import math
from typing import Any

import numpy as np

from projbench.data.arrays import as_matrix, dense, unit_rows
from projbench.data.shards import Shards
from projbench.metrics.estimate import Estimate
from projbench.plugins import load_plugin


def plugin_score(
    name: str, rows: Any, layout: Any, labels: np.ndarray | None, cosine: bool, first: int
) -> Estimate:
    """A metric that breaks is undefined, with the reason, and leaves the others standing."""
    if isinstance(rows, Shards):
        return Estimate.undefined("the rows are too many to hand to it at once")
    metric, rows = load_plugin("metrics", name), dense(rows)
    given = [unit_rows(rows) if cosine else rows, as_matrix(layout, "the layout"), labels]
    try:
        found = metric(*(None if array is None else array[:first].copy() for array in given))
        estimate = found if isinstance(found, Estimate) else Estimate.exact(found)
    except Exception as error:
        return Estimate.undefined(f"it raised {error!r}")
    usable = estimate.reason or math.isfinite(estimate.value)
    return estimate if usable else Estimate.undefined(f"it returned {estimate.value}")
