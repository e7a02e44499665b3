"""Chart specifications. Users' text enters only as data, never as a field name or expression."""

from typing import Any, NamedTuple

import altair as alt
import pandas as pd

from projbench.analysis.axes import Axis, fullest_size
from projbench.analysis.curves import over_repeats, real_rows
from projbench.analysis.verdicts import pareto_front
from projbench.metrics.catalogue import describe_metric
from projbench.report.formats import size_text
from projbench.report.styles import Style
from projbench.results.table import metric_columns

_STAGES = {"teacher_s": "teacher", "clustering_s": "clustering", "training_s": "training"}
_SHORT = "replace(format(datum.value, '.3~s'), 'k', 'K')"
_SIZE_LABEL = f"datum.value < 1 ? datum.value : {_SHORT}"
_COSTS = {
    "total_s": ("Total time (s)", "Setup plus projection: what laying out N rows costs."),
    "project_s": ("Projection alone (s)", "Leaves out the trained methods' setup."),
    "rows_per_s": ("Throughput (rows/s)", "Rows projected in a second, leaving out setup."),
    "peak_memory_mb": ("Peak memory (MB)", "The input, plus growth during the trial."),
    "peak_gpu_memory_mb": ("Peak GPU memory (MB)", "Growth on the card during the trial."),
}
_EFFICIENCY = "Parallel efficiency", "1 if W workers are W times as fast as one."
_CHOSEN = alt.selection_point("chosen", fields=["curve"], bind="legend")


class Figure(NamedTuple):
    slug: str
    caption: str
    spec: dict[str, Any]


class Charts:
    """The figures of one data set's trials, against N or along another swept axis."""

    def __init__(
        self, table: pd.DataFrame, styles: dict[str, Style], axis: Axis | None = None
    ) -> None:
        self._table, self._axis = table, axis
        self._name = str(table["dataset"].iloc[0]) + (
            f", {size_text(axis.size)} rows" if axis else ""
        )
        self._x = "x" if axis else "n_samples"
        firsts = table.drop_duplicates("curve")
        names = list(firsts["curve"])
        chosen = [styles[name] for name in firsts["styled_as" if axis else "curve"]]
        self._colors, self._shapes, self._dashes = (
            alt.Scale(domain=names, range=list(part)) for part in zip(*chosen, strict=True)
        )
        columns = 2 if max(map(len, names)) <= 36 else 1
        self._legend = alt.Legend(
            title=None, orient="bottom", columns=columns, labelLimit=440 // columns, symbolLimit=60
        )

    def cost(self, predicted: pd.DataFrame | None = None) -> list[Figure]:
        figures = [
            Figure(column, caption, self._curves(self._table, column, title, True, predicted))
            for column, (title, caption) in _COSTS.items()
            if (self._table[column] > 0).any()
        ]
        if self._axis and self._axis.name == "workers":
            title, caption = _EFFICIENCY
            spec = self._curves(self._table, "parallel_efficiency", title)
            figures.insert(3, Figure("parallel_efficiency", caption, spec))
        elif not self._axis and (self._table["mode"] == "trained").any():
            figures.insert(3, Figure("setup_s", "Paid once, whatever N is.", self._setup()))
        return figures

    def quality(self) -> list[Figure]:
        real, figures = real_rows(self._table), []
        for column in metric_columns(real):
            metric = describe_metric(column)
            better = {True: " Higher is better.", False: " Lower is better.", None: ""}
            caption = f"{metric.meaning}.{better[metric.higher_is_better]}"
            figures.append(Figure(column, caption, self._curves(real, column, metric.title)))
        return figures

    def trade_offs(self, metrics: list[str]) -> list[Figure]:
        figures = []
        for column in metrics:
            scored = real_rows(self._table).dropna(subset=column)
            if scored["curve"].nunique() > 1:
                caption = (
                    "The line joins those that no other method beats on both time and quality."
                )
                figures.append(Figure(f"pareto-{column}", caption, self._pareto(scored, column)))
        return figures

    def _curves(
        self,
        table: pd.DataFrame,
        column: str,
        title: str,
        log: bool = False,
        predicted: pd.DataFrame | None = None,
    ) -> dict[str, Any]:
        points = over_repeats(table[table[column] > 0] if log else table, column, self._x)
        ahead = points.iloc[:0] if predicted is None else predicted.query("measure == @column")
        ahead = ahead.dropna(subset="value")
        places = sorted({*points[self._x].tolist(), *ahead[self._x].tolist()})
        x_scale = alt.Scale(type="log" if places[0] > 0 else "linear", nice=False, padding=14)
        x_axis = alt.Axis(values=_spaced(places), labelExpr=_SIZE_LABEL, labelOverlap=True)
        x_title = self._axis.title if self._axis else "Rows"
        base = self._base(points).encode(
            alt.X(f"{self._x}:Q", title=x_title, scale=x_scale, axis=x_axis),
            alt.Y("value:Q", title=title, **_number_axis(log)),
        )
        tooltip = _tooltip({self._x: x_title, "value": "median", "low": "low", "high": "high"})
        spread = alt.Y("low:Q", title=title), alt.Y2("high:Q")
        dashes = alt.StrokeDash("curve:N", scale=self._dashes, legend=self._legend)
        layers = [
            base.mark_line(strokeWidth=1.8).encode(dashes),
            base.mark_rule().encode(*spread),
            self._marks(base, tooltip),
        ]
        if len(ahead):
            layers = [_shade(places[-1], points), *layers, *self._predicted(base, points, ahead)]
        grown = table[table["n_samples"] > table["n_real"]]
        if len(grown) and not self._axis:
            real = int(grown["n_real"].max())
            mark = alt.Chart(alt.Data(values=[{"n_samples": real}])).encode(x="n_samples:Q")
            layers += [
                mark.mark_rule(strokeDash=[4, 4], color="#777"),
                mark.mark_text(text=f"grown past {size_text(real)}", y=0, dy=-7, color="#555"),
            ]
        return self._finish(alt.layer(*layers), title)

    def _predicted(self, base: alt.Chart, measured: pd.DataFrame, ahead: pd.DataFrame) -> list[Any]:
        """Hollow marks on dotted lines, so that none can be taken for a measurement."""
        ahead = ahead[["curve", "n_samples", "value", "low", "high"]]
        last = measured.sort_values("n_samples").drop_duplicates("curve", keep="last")
        beyond = ahead["n_samples"] > ahead["curve"].map(last.set_index("curve")["n_samples"])
        lines = base.properties(data=_data(pd.concat([last[ahead.columns], ahead[beyond]])))
        marks = base.properties(data=_data(ahead))
        tooltip = _tooltip(
            {"n_samples": "Rows", "value": "predicted", "low": "low", "high": "high"}
        )
        shapes = alt.Shape("curve:N", scale=self._shapes, legend=self._legend)
        return [
            lines.mark_line(strokeWidth=1.2, strokeDash=[1, 3]),
            marks.mark_rule(strokeWidth=0.8).encode(alt.Y("low:Q"), alt.Y2("high:Q")),
            marks.mark_point(filled=False, size=55, strokeWidth=1.2).encode(
                shapes, tooltip=tooltip
            ),
        ]

    def _pareto(self, scored: pd.DataFrame, column: str) -> dict[str, Any]:
        size, metric = fullest_size(scored, ["curve"]), describe_metric(column)
        cell = scored[scored["n_samples"] == size]
        points = over_repeats(cell, column).assign(
            seconds=lambda found: found["curve"].map(cell.groupby("curve")["total_s"].median())
        )
        merit = points["value"].to_numpy() * (1 if metric.higher_is_better else -1)
        front = points[pareto_front(points["seconds"].to_numpy(), merit)]
        place = (
            alt.X("seconds:Q", title="Total time (s)", **_number_axis(log=True)),
            alt.Y("value:Q", title=metric.title, **_number_axis(log=False)),
        )
        base = self._base(points).encode(*place)
        layers = [
            alt.Chart(_data(front))
            .mark_line(interpolate="step-after", color="#999")
            .encode(*place),
            base.mark_rule().encode(alt.Y("low:Q", title=metric.title), alt.Y2("high:Q")),
            self._marks(base, _tooltip({"seconds": "seconds", "value": "median"}), size=110),
        ]
        return self._finish(
            alt.layer(*layers), f"{metric.title} and time at {size_text(size)} rows"
        )

    def _base(self, points: pd.DataFrame) -> alt.Chart:
        return alt.Chart(_data(points)).encode(
            alt.Color("curve:N", scale=self._colors, legend=self._legend),
            opacity=alt.when(_CHOSEN).then(alt.value(1)).otherwise(alt.value(0.06)),
        )

    def _marks(self, base: alt.Chart, tooltip: list[alt.Tooltip], size: int = 50) -> alt.Chart:
        shapes = alt.Shape("curve:N", scale=self._shapes, legend=self._legend)
        marks = base.mark_point(filled=True, size=size).encode(shapes, tooltip=tooltip)
        return marks.add_params(_CHOSEN)

    def _setup(self) -> dict[str, Any]:
        trained = self._table[self._table["mode"] == "trained"].drop_duplicates(["curve", "seed"])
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
        return self._finish(chart, "Setup time", width=280, height=max(120, 22 * len(stages)))

    def _finish(
        self, chart: Any, title: str, width: int = 400, height: int = 260
    ) -> dict[str, Any]:
        # Set on the result, since each of Altair's setters copies the whole chart.
        heading = f"{title.partition(' (')[0]}: {self._name}"
        return chart.to_dict(validate=False) | {
            "width": width,
            "height": height,
            "title": {"text": heading, "anchor": "start", "limit": 460},
            "config": {"axis": {"gridColor": "#ececec"}, "view": {"stroke": None}},
        }


def _number_axis(log: bool) -> dict[str, Any]:
    if not log:
        return {"scale": alt.Scale(zero=False), "axis": alt.Axis(format=".4~g")}
    label = f"datum.label && datum.value >= 1e4 ? {_SHORT} : datum.label"
    axis = alt.Axis(format=",~g", tickCount=5, labelExpr=label, labelOverlap=True)
    return {"scale": alt.Scale(type="log", nice=False, padding=10), "axis": axis}


def _shade(end: float, measured: pd.DataFrame) -> alt.LayerChart:
    span = alt.Data(values=[{"n_samples": int(measured["n_samples"].max()), "end": end}])
    band = alt.Chart(span).mark_rect(color="#f3f0e8").encode(x="n_samples:Q", x2="end:Q")
    note = alt.Chart(span).mark_text(text="predicted", y=0, dy=-7, align="right", color="#555")
    return band + note.encode(x="end:Q")


def _tooltip(titles: dict[str, str]) -> list[alt.Tooltip]:
    numbers = [
        alt.Tooltip(f"{name}:Q", title=title, format=",.4~r") for name, title in titles.items()
    ]
    return [alt.Tooltip("curve:N", title="method"), *numbers]


def _data(frame: pd.DataFrame) -> alt.Data:
    return alt.Data(values=frame.drop(columns="dataset", errors="ignore").to_dict("records"))


def _spaced(places: list[float]) -> list[float]:
    """Measured places as ticks, thinned so that their labels stay apart."""
    if places[0] <= 0:
        return places
    least, ticks = (places[-1] / places[0]) ** (1 / 12), places[:1]
    for place in places[1:]:
        if place >= ticks[-1] * least:
            ticks.append(place)
    return ticks
