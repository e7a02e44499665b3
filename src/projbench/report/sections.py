"""What the page shows of each data set and swept axis."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from projbench.analysis.axes import swept_axes
from projbench.analysis.curves import real_rows, summary
from projbench.analysis.scaling import predictions, scaling_laws
from projbench.metrics.catalogue import describe_metric
from projbench.report.charts import Charts, Figure
from projbench.report.formats import number_text, score_text, size_text
from projbench.report.pictures import image_strip, layout_picture, shepard_picture
from projbench.report.styles import Style
from projbench.report.tables import Table
from projbench.results.store import Store
from projbench.results.table import metric_columns

_COSTS = {
    "total_s": "Total (s)",
    "setup_s": "Setup (s)",
    "project_s": "Project (s)",
    "peak_memory_mb": "Memory (MB)",
    "peak_gpu_memory_mb": "GPU (MB)",
}


class Picture(NamedTuple):
    caption: str
    source: str


class Section(NamedTuple):
    name: str
    detail: str
    figures: dict[str, list[Figure]]  # by heading
    tables: dict[str, Table]
    galleries: dict[str, list[Picture]]
    inverses: dict[str, str]


def headline_metrics(table: pd.DataFrame) -> list[str]:
    """Those that verdicts are given on. Trustworthiness drifts toward 1 as N grows; recall not."""
    judged = [
        name
        for name in metric_columns(table)
        if describe_metric(name).higher_is_better is not None and name != "shepard_correlation"
    ]
    return [name for name in ("trustworthiness", "knn_recall") if name in judged] or judged[:1]


def dataset_section(
    trials: pd.DataFrame,
    styles: dict[str, Style],
    stores: list[Store],
    predict: Sequence[int],
    most_pictures: int,
) -> Section:
    charts, predicted = Charts(trials, styles), predictions(trials, predict)
    figures = {
        "Time and memory": charts.cost(predicted),
        "Quality": charts.quality(),
        "Speed against quality": charts.trade_offs(headline_metrics(trials)),
    }
    tables = {
        "Scaling laws": _law_table(trials),
        "Predictions": _prediction_table(predicted),
        "Medians": _median_table(trials),
    }
    return Section(
        str(trials["dataset"].iloc[0]),
        f"{trials['n_features'].iloc[0]:,} features",
        figures,
        {heading: table for heading, table in tables.items() if table.rows},
        *_pictures(trials, styles, stores, most_pictures),
    )


def axis_sections(ok: pd.DataFrame, styles: dict[str, Style]) -> list[Section]:
    sections = []
    for axis in swept_axes(ok):
        charts = Charts(axis.trials, styles, axis)
        figures = {"Time and memory": charts.cost()}
        if axis.name != "workers":  # the layout is the same however many made it
            figures["Quality"] = charts.quality()
        name = f"{axis.title}: {axis.dataset}"
        sections.append(Section(name, f"at {size_text(axis.size)} rows", figures, {}, {}, {}))
    return sections


def _median_table(trials: pd.DataFrame) -> Table:
    metrics = metric_columns(trials)
    costs = _COSTS | {"rows_per_s": "Rows/s", "parallel_efficiency": "Parallel efficiency"}
    if trials["workers"].isna().all():
        del costs["rows_per_s"]
    costs = {name: title for name, title in costs.items() if trials[name].notna().any()}
    rows = [
        [f"{row['n_samples']:,}", row["curve"], str(row["repeats"])]
        + [number_text(row[name]) for name in costs]
        + [score_text(row[name]) for name in metrics]
        for row in summary(trials, metrics).to_dict("records")
    ]
    titles = [describe_metric(name).title for name in metrics]
    headings = ["Rows", "Method", "Repeats", *costs.values(), *titles]
    return Table("medians", headings, rows, [0, *range(2, len(headings))])


def _law_table(trials: pd.DataFrame) -> Table:
    def law(row: Any) -> list[str]:
        if row.flaw:
            return ["", f"none: {row.flaw}"]
        setup = f"{number_text(row.setup_s)} + " if row.setup_s else ""
        term = f"{number_text(row.project_s)} × (N / {size_text(row.largest)})^{row.exponent:.2f}"
        return [f"{row.exponent:.2f} ± {row.margin:.2f}", setup + term]

    rows = [[row.curve, *law(row)] for row in scaling_laws(trials).itertuples()]
    return Table("scaling-laws", ["Method", "Exponent", "Seconds for N rows"], rows, [1])


def _prediction_table(predicted: pd.DataFrame) -> Table:
    def text(row: Any) -> str:
        if row.withheld:
            return f"withheld: {row.withheld}"
        return f"about {number_text(row.value)} ({number_text(row.low)} to {number_text(row.high)})"

    rows = [
        [f"{size:,}", curve, *map(text, pair.itertuples())]
        for (size, curve), pair in predicted.sort_values("n_samples", kind="stable").groupby(
            ["n_samples", "curve"], sort=False
        )
    ]
    headings = ["Rows", "Method", "Predicted total (s)", "Predicted memory (MB)"]
    return Table("predictions", headings, rows, [0])


def _pictures(
    trials: pd.DataFrame, styles: dict[str, Style], stores: list[Store], most: int
) -> tuple[dict[str, list[Picture]], dict[str, str]]:
    """Of each curve at its largest size of real rows."""
    real = real_rows(trials)
    by_preference = (real if len(real) else trials).sort_values(
        ["n_samples", "repeat"], ascending=[False, True]
    )
    layouts, diagrams = [], []
    inverses: dict[str, str] = {}
    for row in by_preference.drop_duplicates("curve").sort_index().head(most).itertuples():
        if not stores[row.run].has_layout(row.key):
            continue
        arrays = stores[row.run].layout(row.key)
        caption = f"{row.curve}, {size_text(row.n_samples)} rows"
        layouts.append(Picture(caption, layout_picture(arrays["layout"], arrays.get("labels"))))
        if "distances" in arrays:
            diagram = shepard_picture(arrays["distances"], styles[row.curve].color)
            diagrams.append(Picture(caption, diagram))
        if "images" in arrays and row.repeat == by_preference["repeat"].iloc[0]:
            side = round(arrays["images"].shape[2] ** 0.5)
            inverses.setdefault("original", image_strip(arrays["images"][0], side))
            inverses[row.curve] = image_strip(arrays["images"][1], side)
    return {"Layouts": layouts, "Shepard diagrams": diagrams}, inverses
