"""Chart specifications. Users' text enters only as data, never as a field name or expression."""

from typing import Any, NamedTuple

import altair as alt
import pandas as pd

from projbench.analysis.curves import over_repeats, real_rows
from projbench.metrics.catalogue import METRICS
from projbench.report.formats import size_text
from projbench.results.table import metric_columns

# Okabe and Ito's colour-blind-safe set, without its yellow, and one of Tol's.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#882255")
_SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down", "triangle-left")
_STAGES = {"teacher_s": "teacher", "clustering_s": "clustering", "training_s": "training"}
_SIZE_LABEL = "replace(format(datum.value, '.3~s'), 'k', 'K')"


class Figure(NamedTuple):
    slug: str
    caption: str
    spec: dict[str, Any]


class Charts:
    """One data set's figures. ``curves`` lists the whole report's, so that each keeps its look."""

    def __init__(self, table: pd.DataFrame, curves: list[str]) -> None:
        self._table = table[table["status"] == "ok"]
        self._name = str(table["dataset"].iloc[0])
        shown = [(i, name) for i, name in enumerate(curves) if name in set(self._table["curve"])]
        self._colors, self._shapes = (
            alt.Scale(
                domain=[name for _, name in shown], range=[looks[i % len(looks)] for i, _ in shown]
            )
            for looks in (PALETTE, _SHAPES)
        )

    def cost(self) -> list[Figure]:
        wanted = [
            ("total_s", "Total time (s)", "Setup plus projection: what laying out N rows costs."),
            ("project_s", "Projection alone (s)", "Leaves out the trained methods' setup."),
            ("peak_memory_mb", "Peak memory (MB)", "The input, plus growth during the trial."),
            ("peak_gpu_memory_mb", "Peak GPU memory (MB)", "Growth on the card during the trial."),
        ]
        figures = [
            Figure(column, caption, self._curves(self._table, column, title, log=True))
            for column, title, caption in wanted
            if (self._table[column] > 0).any()
        ]
        if (self._table["mode"] == "trained").any():
            figures.insert(2, Figure("setup_s", "Paid once, whatever N is.", self._setup()))
        return figures

    def quality(self) -> list[Figure]:
        real, figures = real_rows(self._table), []
        for column in metric_columns(real):
            metric = METRICS[column.partition("@")[0]]
            caption = (
                f"{metric.meaning}. {'Higher' if metric.higher_is_better else 'Lower'} is better."
            )
            figures.append(
                Figure(column, caption, self._curves(real, column, metric_title(column)))
            )
        return figures

    def _curves(
        self, table: pd.DataFrame, column: str, title: str, log: bool = False
    ) -> dict[str, Any]:
        points = over_repeats(table[table[column] > 0] if log else table, column)
        chosen = alt.selection_point("chosen", fields=["curve"], bind="legend")
        scale = alt.Scale(type="log", nice=False, padding=10) if log else alt.Scale(zero=False)
        y_axis = alt.Axis(format=",~g", tickCount=5) if log else alt.Axis(format=".4~g")
        legend = alt.Legend(title=None, orient="bottom", columns=2, labelLimit=230, symbolLimit=60)
        ticks = _spaced(sorted(int(size) for size in points["n_samples"].unique()))
        base = alt.Chart(_data(points)).encode(
            alt.X(
                "n_samples:Q",
                title="Rows",
                scale=alt.Scale(type="log", nice=False, padding=14),
                axis=alt.Axis(values=ticks, labelExpr=_SIZE_LABEL, labelOverlap=True),
            ),
            alt.Y("value:Q", title=title, scale=scale, axis=y_axis),
            alt.Color("curve:N", scale=self._colors, legend=legend),
            opacity=alt.when(chosen).then(alt.value(1)).otherwise(alt.value(0.08)),
        )
        tooltip = [
            alt.Tooltip("curve:N", title="method"),
            alt.Tooltip("n_samples:Q", title="rows", format=","),
            *(
                alt.Tooltip(f"{name}:Q", format=".4~g")
                for name in ("value", "low", "high", "repeats")
            ),
        ]
        layers = [
            base.mark_line(strokeWidth=1.8),
            base.mark_rule().encode(alt.Y("low:Q", title=title), alt.Y2("high:Q")),
            base.mark_point(filled=True, size=50)
            .encode(alt.Shape("curve:N", scale=self._shapes, legend=legend), tooltip=tooltip)
            .add_params(chosen),
        ]
        grown = table[table["n_samples"] > table["n_real"]]
        if len(grown):
            real = int(grown["n_real"].max())
            mark = alt.Chart(alt.Data(values=[{"n_samples": real}])).encode(x="n_samples:Q")
            note = f"grown past {size_text(real)}"
            layers += [
                mark.mark_rule(strokeDash=[4, 4], color="#777"),
                mark.mark_text(text=note, y=0, dy=-7, color="#555"),
            ]
        return self._finish(alt.layer(*layers), title)

    def _setup(self) -> dict[str, Any]:
        trained = self._table[self._table["mode"] == "trained"].drop_duplicates(["curve", "repeat"])
        stages = trained.groupby("curve")[list(_STAGES)].median().rename(columns=_STAGES)
        bars = stages.reset_index().melt("curve", var_name="stage", value_name="seconds").dropna()
        shades = alt.Scale(domain=list(_STAGES.values()), range=["#332288", "#999933", "#AAAAAA"])
        chart = (
            alt.Chart(_data(bars))
            .mark_bar()
            .encode(
                alt.X("seconds:Q", title="Setup (s)"),
                alt.Y("curve:N", title=None, axis=alt.Axis(labelLimit=200)),
                alt.Color("stage:N", scale=shades, legend=alt.Legend(title=None, orient="bottom")),
                tooltip=["curve:N", "stage:N", alt.Tooltip("seconds:Q", format=".3~g")],
            )
        )
        return self._finish(chart, "Setup time", width=300, height=max(120, 26 * len(stages)))

    def _finish(
        self, chart: Any, title: str, width: int = 400, height: int = 260
    ) -> dict[str, Any]:
        heading = alt.Title(f"{title.partition(' (')[0]}: {self._name}", anchor="start", limit=420)
        sized = chart.properties(width=width, height=height, title=heading)
        return (
            sized.configure_axis(gridColor="#ececec")
            .configure_view(stroke=None)
            .to_dict(validate=False)
        )


def metric_title(column: str) -> str:
    name, _, k = column.partition("@")
    return METRICS[name].title + (f", k = {k}" if k else "")


def _data(frame: pd.DataFrame) -> alt.Data:
    return alt.Data(values=frame.drop(columns="dataset", errors="ignore").to_dict("records"))


def _spaced(sizes: list[int]) -> list[int]:
    """Measured sizes as ticks, thinned so that their labels stay apart."""
    least, ticks = (sizes[-1] / sizes[0]) ** (1 / 12), sizes[:1]
    for size in sizes[1:]:
        if size >= ticks[-1] * least:
            ticks.append(size)
    return ticks
