"""Each probe's number, from the layouts that its cases gave."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from projbench.analysis.curves import with_curves
from projbench.results.store import Store
from projbench.results.table import load_results
from projbench.suite.probes import Case

_COLUMNS = ["probe", "subject", "curve", "case", "measure", "in_data", "value", "low", "high"]
_USUAL_CASE = "perplexity 30"


def silhouette(points: np.ndarray, labels: np.ndarray) -> float:
    """Of the two true clusters; a poison point belongs to neither."""
    from sklearn.metrics import silhouette_score

    return float(silhouette_score(points[labels < 2], labels[labels < 2]))


def outlier_strength(points: np.ndarray, labels: np.ndarray) -> float:
    """The outlier's distance to the nearest other point, over the diameter of the others."""
    from scipy.spatial.distance import pdist

    rest, outlier = points[labels == 0].astype(np.float64), points[labels == 1]
    diameter = pdist(rest).max()
    return float(np.linalg.norm(rest - outlier, axis=1).min() / diameter) if diameter else np.inf


def disparity(first: np.ndarray, second: np.ndarray) -> float:
    """Procrustes: 0 if shifting, turning and scaling match their common rows, and at most 1."""
    from scipy.spatial import procrustes

    common = min(len(first), len(second))
    if not (np.ptp(first[:common], axis=0).any() and np.ptp(second[:common], axis=0).any()):
        return np.nan  # a layout that collapsed to one point
    return float(procrustes(first[:common], second[:common])[2])


_OF_ONE_CASE: dict[str, tuple[str, Callable[[np.ndarray, np.ndarray], float]]] = {
    "impostor": ("silhouette", silhouette),
    "poison": ("silhouette", silhouette),
    "outlier": ("outlier strength", outlier_strength),
}


def describe_case(case: Case) -> dict[str, Any]:
    """What a report needs to know of a case, which has the layouts but not the data."""
    in_data = None
    if case.probe in _OF_ONE_CASE and case.data.labels is not None:
        in_data = round(_OF_ONE_CASE[case.probe][1](case.data.rows, case.data.labels), 6)
    return {"probe": case.probe, "subject": case.subject, "case": case.name, "in_data": in_data}


def load_probes(folder: str | Path) -> pd.DataFrame:
    """Read the numbers of a run of probes.

    Parameters
    ----------
    folder : str or Path
        The run's folder.

    Returns
    -------
    pandas.DataFrame
        A row per probe, method and case, with the median and range over repeats. A disparity is
        from the probe's first case, or from perplexity 30. ``key`` names a layout.
    """
    store, table = Store(folder), load_results(folder)
    cases = store.manifest().get("probes", {})
    ok, rows = table[(table["status"] == "ok") & (table["probe"] != "")], []
    if len(ok):
        about = pd.DataFrame([cases[name] for name in ok["dataset"]], ok.index).drop(
            columns="probe"
        )
        ok = with_curves(ok).join(about)
        for (probe, subject, curve), trials in ok.groupby(
            ["probe", "subject", "curve"], sort=False
        ):
            measure, numbers = _numbers(probe, trials, store)
            for case, repeats in trials.assign(number=numbers).groupby("case", sort=False):
                first, spread = repeats.iloc[0], repeats["number"].agg(["median", "min", "max"])
                known = [probe, subject, curve, case, measure, first["in_data"]]
                rows.append([*known, *spread, len(repeats), first["key"]])
    found = pd.DataFrame(rows, columns=[*_COLUMNS, "repeats", "key"]).astype({"in_data": float})
    order = list(dict.fromkeys(case["probe"] for case in cases.values()))
    return found.sort_values("probe", key=lambda names: names.map(order.index), kind="stable")


def _numbers(probe: str, trials: pd.DataFrame, store: Store) -> tuple[str, list[float]]:
    arrays = {(row.case, row.repeat): store.layout(row.key) for row in trials.itertuples()}
    each = list(zip(trials["case"], trials["repeat"], strict=True))
    if probe in _OF_ONE_CASE:
        name, measure = _OF_ONE_CASE[probe]
        return name, [measure(arrays[at]["layout"], arrays[at]["labels"]) for at in each]
    reference = _USUAL_CASE if _USUAL_CASE in set(trials["case"]) else each[0][0]
    return "disparity", [
        disparity(arrays[reference, repeat]["layout"], arrays[case, repeat]["layout"])
        if case != reference and (reference, repeat) in arrays
        else np.nan
        for case, repeat in each
    ]
