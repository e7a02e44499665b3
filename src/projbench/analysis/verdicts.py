"""What is fastest, what is best, and when setup pays off: from differences paired by seed."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from projbench.analysis.curves import real_rows, with_curves
from projbench.metrics.catalogue import describe_metric

LEAST_REPEATS = 3
# The least differences that matter: a share of the time, and a step in a score.
LEAST_TIME = 0.1
LEAST_QUALITY = 0.01
_MODES = ("trained", "direct")
_LEADERS = ["dataset", "n_samples", "measure", "leader", "value", "rival", "rival_value"]
_PAYOFFS = ["dataset", "trained", "direct", "largest", "crossing", "sure_from", "sure_slower"]


def leaders(table: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """Per data set, size and measure: the curve with the best median, and any nearest rival.

    ``decided`` says that it beats every other curve; ``repeats`` is the fewest pairs behind that.
    ``tied`` says that the rival is too near to matter, however sure the difference.
    """
    ok, rows = table[table["status"] == "ok"], []
    for measure in ["total_s", *metrics]:
        timed = measure == "total_s"
        trials = (ok if timed else real_rows(ok)).dropna(subset=measure)
        if trials["curve"].nunique() < 2:
            continue
        for (dataset, size), cell in trials.groupby(["dataset", "n_samples"], sort=False):
            values = _by_seed(
                _one_worker_count_each(cell if timed else _scored_alike(cell)), measure
            )
            if values.shape[1] < 2:
                if timed and trials["variant"].nunique() > 1:
                    alone = [values.columns[0], values.median().iloc[0], "", np.nan]
                    rows.append([dataset, size, measure, *alone, False, False, len(values), False])
                continue
            sign = 1 if timed or not describe_metric(measure).higher_is_better else -1
            costs, medians = np.log(values) if timed else sign * values, values.median()
            first, *others = (sign * medians).sort_values(kind="stable").index
            gaps = costs[others].to_numpy() - costs[[first]].to_numpy()
            least = np.log1p(LEAST_TIME) if timed else LEAST_QUALITY
            ahead, near = _decided(gaps, least), np.ma.filled(abs(_mean(gaps)) < least, False)
            # The nearest that it ties with, or else does not beat, or else the nearest.
            place = int(near.argmax() if near.any() else ahead.argmin())
            rival = others[place]
            found = [dataset, size, measure, first, medians[first], rival, medians[rival]]
            repeats = int(np.isfinite(gaps).sum(axis=0).min())
            rows.append([*found, ahead.all(), near[place], repeats, cell["device"].nunique() > 1])
    return pd.DataFrame(rows, columns=[*_LEADERS, "decided", "tied", "repeats", "mixed_devices"])


def payoffs(table: pd.DataFrame) -> pd.DataFrame:
    """Each trained curve against each direct one, over the sizes that both ran.

    ``crossing`` is the size from which the trained median stays lower: 0 if it always is, and NaN
    if it is not at ``largest``. ``sure_from`` is the measured size from which that is decided.
    """
    rows = []
    for dataset, trials in table[table["status"] == "ok"].groupby("dataset", sort=False):
        facts = trials.drop_duplicates("curve").set_index("curve")
        times = np.log(trials.pivot_table("total_s", "seed", ["curve", "n_samples"]))
        curves = {
            mode: {c: times[c] for c in facts.index[facts["mode"] == mode]} for mode in _MODES
        }
        for trained, ours in curves["trained"].items():
            for direct, theirs in curves["direct"].items():
                if len(sizes := ours.columns.intersection(theirs.columns).sort_values()):
                    savings = theirs[sizes].to_numpy() - ours[sizes].to_numpy()
                    lead = (theirs[sizes].median() - ours[sizes].median()).to_numpy()
                    repeats = int(np.isfinite(savings[:, -1]).sum())
                    mixed = facts["device"][trained] != facts["device"][direct]
                    found = _payoff(sizes.to_numpy(), lead, savings)
                    rows.append([dataset, trained, direct, *found, repeats, mixed])
    return pd.DataFrame(rows, columns=[*_PAYOFFS, "repeats", "mixed_devices"])


class Loss(NamedTuple):
    """A metric on which one curve is worse than another, as medians."""

    metric: str
    size: int
    value: float
    rival: str
    rival_value: float


def losses(
    table: pd.DataFrame, curve: str, rivals: list[str], metrics: list[str], largest: int
) -> list[Loss]:
    """What choosing ``curve`` costs against the best rival, at the largest size that they share."""
    trials = real_rows(table[(table["status"] == "ok") & (table["n_samples"] <= largest)])
    found = []
    for metric in metrics:
        scored = trials[trials["curve"].isin([curve, *rivals])].dropna(subset=metric)
        sign = 1 if describe_metric(metric).higher_is_better else -1
        for size, cell in reversed(list(scored.groupby("n_samples"))):
            medians = _scored_alike(cell).groupby("curve")[metric].median()
            if curve in medians and len(medians) > 1:
                best = (sign * medians).idxmax()
                if abs(medians[best] - medians[curve]) >= LEAST_QUALITY:
                    found.append(Loss(metric, size, medians[curve], best, medians[best]))
                break
    return found


def pareto_front(seconds: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """Whether nothing else is at least as fast and as good, and better in one of the two."""
    as_good = (seconds <= seconds[:, None]) & (merit >= merit[:, None])
    return np.logical_not((as_good & ~as_good.T).any(axis=1))


def _payoff(sizes: np.ndarray, lead: np.ndarray, savings: np.ndarray) -> list[Any]:
    crossing, start = np.nan, _start_of_last_run(lead > 0)
    if start == 0:
        crossing = 0
    elif start < len(sizes):
        around = slice(start - 1, start + 1)
        crossing = np.exp(np.interp(0, lead[around], np.log(sizes[around])))
    least = np.log1p(LEAST_TIME)
    sure = max(start, _start_of_last_run(_decided(savings, least)))
    sure_from = sizes[sure] if sure < len(sizes) else np.nan
    return [sizes[-1], crossing, sure_from, _decided(-savings, least)[-1]]


def _start_of_last_run(holds: np.ndarray) -> int:
    return int(np.flatnonzero(np.append(True, ~holds))[-1])


def _one_worker_count_each(cell: pd.DataFrame) -> pd.DataFrame:
    """A method does not compete with itself on other numbers of workers: its fastest stands."""
    if cell["workers"].isna().all():
        return cell
    family = with_curves(cell, along="workers")["curve"]
    seconds = cell.groupby("curve")["total_s"].transform("median")
    return cell[seconds == seconds.groupby(family).transform("min")]


def _scored_alike(cell: pd.DataFrame) -> pd.DataFrame:
    """Only like scores compete: those of unseen rows, ranked among the most rows, at one k."""
    if (unseen := cell["scored_on"] == "unseen").any():
        cell = cell[unseen]
    cell = cell[cell["n_ranked"] == cell["n_ranked"].max()]
    return cell[cell["k"] == cell["k"].iloc[0]]


def _by_seed(cell: pd.DataFrame, measure: str) -> pd.DataFrame:
    return cell.groupby(["seed", "curve"], sort=False)[measure].mean().unstack()


def _mean(differences: np.ndarray) -> np.ndarray:
    return np.ma.masked_invalid(differences).mean(axis=0)


def _decided(differences: np.ndarray, least: float) -> np.ndarray:
    """Per column: whether the mean reaches ``least``, and its 95% interval lies above zero."""
    pairs = np.ma.masked_invalid(differences)
    count = np.maximum(pairs.count(axis=0), 2)
    margin = special.stdtrit(count - 1, 0.975) * pairs.std(axis=0, ddof=1) / np.sqrt(count)
    mean = _mean(differences)
    return (count >= LEAST_REPEATS) & np.ma.filled((mean > margin) & (mean >= least), False)
