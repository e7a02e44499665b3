"""Scaling laws, and what they predict at sizes that were not run."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

_FITTED_SIZES = 3  # the largest; fixed costs flatten a curve at smaller ones
_LEAST_SPAN = 3  # of the fitted sizes, largest over smallest
_LEAST_MARGIN = 0.1  # in the exponent, and in the level
_MOST_BEND = 0.75  # between the exponents of the two fitted stretches
_WIDEST = 4  # a prediction whose interval spans more than this factor says too little
_NOTHING = np.full(3, np.nan)


class Law(NamedTuple):
    """A power law through a curve's largest sizes. Its fields are logarithms where they can be."""

    sizes: np.ndarray
    medians: np.ndarray
    exponent: float
    level: float  # at the largest size
    bend: float  # how much the exponent changes along the fitted sizes
    scatter: float

    @classmethod
    def fit(cls, sizes: pd.Series, values: pd.Series) -> "Law | None":
        logs = np.log(values.clip(lower=1e-9)).groupby(np.log(sizes.to_numpy(float)))
        medians, ranges = logs.median(), logs.max() - logs.min()
        every_x, every_y = medians.index.to_numpy(), medians.to_numpy()
        if len(medians) < 2:
            return None
        # Sizes close together say little about a slope, so enough are taken to span a range.
        near = np.flatnonzero(every_x[-1] - every_x >= np.log(_LEAST_SPAN))
        first = max(0, min(len(every_x) - _FITTED_SIZES, near[-1] if len(near) else 0))
        x, y = every_x[first:] - every_x[-1], every_y[first:]
        exponent, level = np.polyfit(x, y, 1)
        ends = np.unique([0, np.abs(x - x[0] / 2)[:-1].argmin(), len(x) - 1])
        bend = np.ptp(np.diff(y[ends]) / np.diff(x[ends]))
        scatter = max(np.abs(y - level - exponent * x).max(), ranges.iloc[first:].median() / 2)
        return cls(every_x, every_y, float(exponent), float(level), float(bend), float(scatter))

    @property
    def flaw(self) -> str:
        if len(self.sizes) < _FITTED_SIZES or np.ptp(self.sizes) < np.log(_LEAST_SPAN) - 1e-9:
            return f"it needs {_FITTED_SIZES} sizes, the largest {_LEAST_SPAN} times the smallest"
        return "the largest sizes do not follow one power law" if self.bend > _MOST_BEND else ""

    @property
    def exponent_margin(self) -> float:
        return max(_LEAST_MARGIN, self.bend / 2)

    def predict(self, size: int) -> np.ndarray:
        """The value, and the low and high ends of its interval."""
        place, margin = np.log(size), max(_LEAST_MARGIN, self.scatter)
        if (beyond := place - self.sizes[-1]) > 0:
            value = self.level + max(0.0, self.exponent) * beyond
            margin += self.exponent_margin * beyond
        else:
            value = np.interp(place, self.sizes, self.medians)
        return np.exp(value + np.array([0, -margin, margin]))


def scaling_laws(table: pd.DataFrame) -> pd.DataFrame:
    """Per curve: the exponent of its projection time, or the reason that there is none."""
    rows = []
    for (dataset, curve), trials in _curves(table):
        if law := Law.fit(trials["n_samples"], trials["project_s"]):
            found = [np.nan] * 2 if law.flaw else [law.exponent, law.exponent_margin]
            largest = [trials["n_samples"].max(), np.exp(law.level)]
            rows.append([dataset, curve, *found, trials["setup_s"].median(), *largest, law.flaw])
    columns = ["dataset", "curve", "exponent", "margin", "setup_s", "largest", "project_s", "flaw"]
    return pd.DataFrame(rows, columns=columns)


def predictions(table: pd.DataFrame, sizes: Sequence[int]) -> pd.DataFrame:
    """A row per curve, size and measure. One that is withheld has NaN, and says why."""
    rows = []
    for (dataset, curve), trials in _curves(table):
        for size in sizes:
            for measure, predict in ("total_s", _time), ("peak_memory_mb", _memory):
                estimate, reason = predict(trials, size)
                if not reason and size < trials["n_samples"].min():
                    reason = "it is below the sizes that were measured"
                if not reason and estimate[2] > _WIDEST * estimate[1]:
                    reason = f"its interval would span more than a factor of {_WIDEST}"
                rows.append(
                    [dataset, curve, size, measure, *(_NOTHING if reason else estimate), reason]
                )
    columns = ["dataset", "curve", "n_samples", "measure", "value", "low", "high", "withheld"]
    return pd.DataFrame(rows, columns=columns)


def _curves(table: pd.DataFrame) -> "pd.api.typing.DataFrameGroupBy":
    return table[table["status"] == "ok"].groupby(["dataset", "curve"], sort=False)


def _time(trials: pd.DataFrame, size: int) -> tuple[np.ndarray, str]:
    if not (law := Law.fit(trials["n_samples"], trials["project_s"])):
        return _NOTHING, "only one size was measured"
    setup = trials["setup_s"]
    margins = np.array([1, 1 - _LEAST_MARGIN, 1 + _LEAST_MARGIN])
    return law.predict(size) + margins * [setup.median(), setup.min(), setup.max()], law.flaw


def _memory(trials: pd.DataFrame, size: int) -> tuple[np.ndarray, str]:
    """A trained method's peak is that of its setup, until the rows themselves outgrow it."""
    peaks = trials.groupby("n_samples")["peak_memory_mb"].median()
    if not (law := Law.fit(trials["n_samples"], trials["peak_memory_mb"])):
        return _NOTHING, "only one size was measured"
    first, largest = trials.iloc[0], peaks.index[-1]
    growing = peaks[peaks > 1.05 * peaks.min()] if first["mode"] == "trained" else peaks
    if size <= largest or set(peaks.index[-_FITTED_SIZES:]) <= set(growing.index):
        return law.predict(size), law.flaw
    if pd.notna(first["workers"]):
        return _NOTHING, "shards stream, so it does not follow the number of rows"
    peak, rows_mb = peaks.iloc[-1], size * (first["n_features"] + 2) * 4 / 1e6
    least = max(peak, rows_mb)
    value = max(least, peak * size / largest) if len(growing) else least
    return np.array([value, 0.9 * least, 1.1 * max(value, peak + rows_mb)]), ""
