"""A comparison of two runs, in words."""

from typing import Any

import pandas as pd

from projbench.report.formats import number_text, score_text, size_text
from projbench.report.tables import Table

_ORDER = ("worse", "inconclusive", "changed", "better")


def change_table(changes: pd.DataFrame) -> Table:
    """An inconclusive change is listed only if it would matter as it was measured."""
    small = changes["change"].abs() < changes["kind"].map(changes.attrs["limits"]).astype(float)
    shown = changes[(changes["verdict"] != "inconclusive") | ~small]
    rows = [
        [verdict, row.dataset, _method(row, changes), size_text(row.n_samples), *_figures(row)]
        for verdict in _ORDER
        for row in shown[shown["verdict"] == verdict].itertuples()
    ]
    headings = ["verdict", "data", "method", "rows", "measure", "base", "new", "change"]
    return Table("changes", headings, rows, [3, 5, 6])


def conclusion(changes: pd.DataFrame) -> str:
    worse, better = (changes["verdict"].tolist().count(verdict) for verdict in ("worse", "better"))
    text = (
        f"{worse or 'No'} regression{'s' * (worse != 1)} and {better or 'no'} "
        f"improvement{'s' * (better != 1)} in {changes.attrs['trials']:,} matched trials."
    )
    if len(needed := changes["repeats_needed"].dropna()):
        text += (
            f" Inconclusive: {len(needed):,} of {len(changes):,} comparisons; "
            f"about {needed.max():,.0f} repeats would settle that."
        )
    return text


def _method(row: Any, changes: pd.DataFrame) -> str:
    swept = pd.notna(row.train_size) and changes["train_size"].nunique() > 1
    trained = f", trained on {size_text(row.train_size)}" if swept else ""
    return row.variant + trained + (f", {row.workers:.0f} workers" if pd.notna(row.workers) else "")


def _figures(row: Any) -> list[str]:
    if row.kind == "status":
        return [row.measure, "", "", row.message]
    remark = f"; {row.message}" * bool(row.message)
    if row.kind == "quality":
        return [row.measure, *map(score_text, (row.base, row.new)), f"{row.change:+.3f}{remark}"]
    return [row.measure, *map(number_text, (row.base, row.new)), f"{row.change:+.0%}{remark}"]
