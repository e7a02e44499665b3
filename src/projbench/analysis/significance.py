"""Whether a measure moved by more than its noise, with many cells tested at once."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from projbench.analysis.drift import SHARES, TIMES, UNEXPLAINED, machine_share

_FALSE_DISCOVERIES = 0.05
_BORROWED_FREEDOM = 4  # the most weight that a method's other cells get in a cell's variance
_LENDING_FLOOR = 0.1  # of a cell's value; a smaller cell's noise is all stalls and rounding
_ASSUMED_FREEDOM = 20
_SECOND_TEST_SHARE = 0.1  # of the chance of a false alarm
_MEDIAN_VARIANCE = np.pi / 2  # at most, as a multiple of the mean's


class _Noise(NamedTuple):
    drift: float  # between two runs, which the repeats within them cannot show
    assumed: float  # between two trials, where there are no repeats to measure it
    floor: float  # a smaller absolute change is never one
    usual: float = 0  # between two trials, which steadies the estimate from a few repeats
    usual_freedom: int = 0


_NOISE = {
    "time": _Noise(0.04, 0.15, 0.002, UNEXPLAINED, 2),
    "memory": _Noise(0.02, 0.1, 10),
    "quality": _Noise(0.001, 0.007, 0),
}


def tested_cells(pairs: pd.DataFrame, measure: str, kind: str, limit: float) -> pd.DataFrame:
    """By cell: the change, its ``p`` if it passes the limit, and the chance that noise would."""
    noise, before, after = _NOISE[kind], pairs[measure], pairs[f"{measure}_new"]
    level = before if kind == "quality" else np.log(before)
    gap = after - before if kind == "quality" else np.log(after / before)
    rows = pairs[["cell", "identity"]].assign(**dict.fromkeys(SHARES, 0.0))
    if measure in TIMES:
        rows = rows.assign(**machine_share(pairs, measure, gap))
    rows = rows.assign(base=before, new=after, level=level, gap=gap - rows["machine"])
    by_cell = rows.groupby("cell")
    cells = by_cell[["base", "new", "gap", "machine", "distance"]].mean()
    change = cells["gap"] if kind == "quality" else np.expm1(cells["gap"])
    floor = (noise.floor / cells["base"]).fillna(0)
    least, lends = floor.clip(lower=limit), floor <= _LENDING_FLOOR
    paired = _Error.of(rows, "gap", noise, lends)
    # A fault that makes a measure erratic must not hide in the noise that it adds itself.
    if kind == "quality":
        typical, excess = by_cell["gap"].median(), _MEDIAN_VARIANCE
    else:  # stalls are too common to trust two repeats of three
        typical, excess = by_cell["gap"].min().clip(lower=0) + by_cell["gap"].max().clip(upper=0), 1
    base_alone = _Error.of(rows.assign(spent=0), "level", noise, lends, 2 * excess)
    second = base_alone.chance_of(typical).where(by_cell.size() >= 3, np.inf)
    first = paired.chance_of(cells["gap"])
    if measure in TIMES:
        # Closer cores slow nothing, so a rise in spite of them needs no guess at how they helped.
        at_least = cells["gap"] + cells["distance"]
        sure = _Error.of(rows.assign(doubt=rows["pace_doubt"]), "gap", noise, lends)
        first = np.fmin(first, sure.chance_of(at_least).where(at_least * cells["distance"] < 0))
    p = np.minimum(first / (1 - _SECOND_TEST_SHARE), second / _SECOND_TEST_SHARE)
    # Seeded methods mostly repeat their scores exactly, and such cells are no tests at all.
    moved = change != 0
    return cells[["base", "new"]].assign(
        change=change,
        machine=np.expm1(cells["machine"]),
        p=p.where(moved & (change.abs() >= least - 1e-12), np.inf),
        p_large=paired.chance_of(least if kind == "quality" else np.log1p(least)).where(moved, 0),
    )


class _Error(NamedTuple):
    """The variance of each cell's mean difference, and its degrees of freedom."""

    variance: pd.Series
    freedom: pd.Series

    @classmethod
    def of(
        cls, rows: pd.DataFrame, column: str, noise: _Noise, lends: pd.Series, by: float = 1
    ) -> "_Error":
        cells = rows.groupby("cell")
        count, method = cells.size(), cells["identity"].first()
        squares = cells[column].var().fillna(0) * (count - 1) * by
        own = count - 1 - cells["spent"].sum()
        # Three repeats say little about a variance, so a cell borrows from its method's others.
        offered = own * lends, squares * lends
        others, other_squares = (x.groupby(method).transform("sum") - x for x in offered)
        measured = own + others > 0
        others += noise.usual_freedom
        other_squares += noise.usual_freedom * noise.usual**2
        mine, theirs = squares / own, other_squares / others
        # Small sizes can be far noisier than large ones, whose calm then says little about them.
        lent = others.clip(upper=_BORROWED_FREEDOM) * (theirs / mine).clip(upper=1).fillna(1)
        freedom = own + lent
        spread = np.fmax(mine, (squares + lent * theirs.fillna(0)) / freedom)
        sampling = spread.where(measured, noise.assumed**2) / count
        total = sampling + noise.drift**2 + cells["doubt"].mean()
        # Welch and Satterthwaite's rule, with the drift and the doubt taken as known.
        freedom = freedom.where(measured, _ASSUMED_FREEDOM)
        return cls(total, (freedom * (total / sampling.clip(lower=1e-30)) ** 2).clip(upper=1000))

    def chance_of(self, gap: pd.Series) -> pd.Series:
        return 2 * special.stdtr(self.freedom, -gap.abs() / np.sqrt(self.variance))


def discoveries(p: np.ndarray, p_large: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's procedure, for tests that must also show a large change.

    Such a test errs at level p no more often than its noise is large, which is ``p_large``. So a
    steady measure, which could never raise a false alarm, takes no power from the others.
    """
    levels, bounds = np.sort(p[np.isfinite(p)]), np.sort(p_large)
    below = np.searchsorted(bounds, levels)
    expected = np.append(0, bounds.cumsum())[below] + levels * (len(bounds) - below)
    passed = expected <= _FALSE_DISCOVERIES * np.arange(1, len(levels) + 1)
    return p <= levels[passed & (levels <= _FALSE_DISCOVERIES)].max(initial=-1)
