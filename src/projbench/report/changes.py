"""A comparison of two runs, in words."""

from typing import Any

import pandas as pd

from projbench.report.formats import number_text, score_text, size_text
from projbench.report.tables import Table

_ORDER = ("worse", "changed", "better")


def change_table(changes: pd.DataFrame) -> Table:
    rows = [
        [verdict, row.dataset, _method(row, changes), size_text(row.n_samples), *_figures(row)]
        for verdict in _ORDER
        for row in changes[changes["verdict"] == verdict].itertuples()
    ]
    headings = ["verdict", "data", "method", "rows", "measure", "base", "new", "change"]
    return Table("changes", headings, rows, [3, 5, 6])


def conclusion(changes: pd.DataFrame) -> str:
    worse, better = (changes["verdict"].tolist().count(verdict) for verdict in ("worse", "better"))
    return (
        f"{worse or 'No'} regression{'s' * (worse != 1)} and {better or 'no'} "
        f"improvement{'s' * (better != 1)} in {changes.attrs['trials']:,} matched trials."
    )


def _method(row: Any, changes: pd.DataFrame) -> str:
    swept = pd.notna(row.train_size) and changes["train_size"].nunique() > 1
    trained = f", trained on {size_text(row.train_size)}" if swept else ""
    return row.variant + trained + (f", {row.workers:.0f} workers" if pd.notna(row.workers) else "")


def _figures(row: Any) -> list[str]:
    if row.kind == "status":
        return [row.measure, "", "", row.message]
    if row.kind == "quality":
        return [row.measure, score_text(row.base), score_text(row.new), f"{row.change:+.3f}"]
    change = f"{row.change:+.0%}"
    if abs(row.machine) >= 0.02:
        change += f", apart from the machine's {row.machine:+.0%}"
    return [row.measure, number_text(row.base), number_text(row.new), change]
