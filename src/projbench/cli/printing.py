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

    folder, table = table.attrs["folder"], with_curves(table)
    metrics = [name for name in metric_columns(table) if name in _HEADINGS]
    costs = {
        "total_s": "total s",
        "setup_s": "setup s",
        "project_s": "project s",
        "peak_memory_mb": "MB",
    }
    if table["workers"].notna().any():
        costs |= {"rows_per_s": "rows/s", "parallel_efficiency": "efficiency"}
    if (table["probe"] != "").any():
        _print_probes(folder)
    for name, medians in summary(table[table["probe"] == ""], metrics).groupby(
        "dataset", sort=False
    ):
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


def _print_probes(folder: str) -> None:
    from projbench.analysis.probes import load_probes
    from projbench.report.probe_section import probe_sections

    for section in probe_sections(load_probes(folder)):
        print(
            section.title, *(result.sentence for result in section.results), sep="\n  ", end="\n\n"
        )


def print_changes(changes: "pd.DataFrame", markdown: bool) -> None:
    from projbench.report.changes import change_table, conclusion
    from projbench.report.tables import markdown_text

    table, sentences = change_table(changes), [conclusion(changes), *changes.attrs["notes"]]
    if markdown:
        print(f"**{sentences[0]}**", *map(markdown_text, sentences[1:]), end="\n\n")
        print(table.markdown() if table.rows else "", end="")
        return
    if table.rows:
        print_table(table.headings, table.rows)
    print(*sentences, sep="\n")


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
        "workers",
    ]
    groups = table.fillna({"train_size": 0, "workers": 0}).groupby(shown, sort=False)
    trials = groups.agg(
        repeats=("repeat", "size"), memory=("memory_mb", "max"), seconds=("estimated_s", "max")
    ).reset_index()
    rows = [
        [
            row.dataset,
            row.variant + f" on {row.workers:.0f}" * bool(row.workers),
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
