"""Tables for the terminal. Cells are never wrapped or cut, so the output can be piped."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from projbench.report.formats import number_text, score_text, size_text

if TYPE_CHECKING:
    import pandas as pd

_HEADINGS = {
    "trustworthiness": "trust",
    "continuity": "cont",
    "neighborhood_hit": "hit",
    "shepard_correlation": "shepard",
}


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]], words: int = 99) -> None:
    """The first ``words`` columns are set to the left, and the rest, numbers, to the right."""
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    for row in [headings, ["-" * width for width in widths], *rows]:
        cells = (
            cell.ljust(width) if place < words else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        print("  ".join(cells).rstrip())
    print()


def print_summary(table: "pd.DataFrame") -> None:
    from projbench.analysis.curves import summary, with_curves
    from projbench.results.table import metric_columns

    table = with_curves(table)
    metrics = [name for name in metric_columns(table) if name in _HEADINGS]
    costs = {
        "total_s": "total s",
        "setup_s": "setup s",
        "project_s": "project s",
        "peak_memory_mb": "MB",
    }
    for name, medians in summary(table, metrics).groupby("dataset", sort=False):
        rows = [
            [row["curve"], size_text(row["n_samples"]), *(number_text(row[cost]) for cost in costs)]
            + [score_text(row[metric]) for metric in metrics]
            for row in medians.to_dict("records")
        ]
        print_table(
            [str(name), "rows", *costs.values(), *map(_HEADINGS.__getitem__, metrics)], rows, 1
        )
    noted = table[(table["status"] != "ok") | (table["message"] != "")]
    for (variant, status, message), trials in noted.groupby(
        ["variant", "status", "message"], sort=False
    ):
        print(f"{variant}, {len(trials)} {'noted' if status == 'ok' else status}: {message}")


def print_plan(table: "pd.DataFrame") -> None:
    shown = [
        "dataset",
        "variant",
        "mode",
        "device",
        "action",
        "message",
        "threads",
        "n_samples",
        "train_size",
    ]
    groups = table.fillna({"train_size": 0}).groupby(shown, sort=False)
    trials = groups.agg(
        repeats=("repeat", "size"), memory=("memory_mb", "max"), seconds=("estimated_s", "max")
    ).reset_index()
    rows = [
        [
            row.dataset,
            row.variant,
            row.mode,
            row.device,
            row.action,
            str(row.threads),
            size_text(row.n_samples),
            size_text(row.train_size) if row.train_size else "",
            str(row.repeats),
            number_text(row.memory),
            number_text(row.seconds),
        ]
        for row in trials.itertuples()
    ]
    headings = ["data", "method", "mode", "device", "plan", "threads", "rows", "train", "repeats"]
    print_table([*headings, "needs MB", "about s"], rows, 5)
    for variant, message in (
        table.query("action == 'skip'")[["variant", "message"]].drop_duplicates().to_numpy()
    ):
        print(f"{variant} is skipped: {message}")
    print(f"{(table['action'] == 'run').sum()} of {len(table)} trials would run.")
