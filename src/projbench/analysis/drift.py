"""How much of a change in time was the machine's doing, and how sure that is."""

import json

import numpy as np
import pandas as pd

TIMES = ("setup_s", "project_s")
SHARES = ["machine", "doubt", "spent", "distance", "pace_doubt"]
# How a busy call's log time follows the log pace and the log handover, before any trial is seen.
_USUAL_SLOPES = np.array([0.85, 0.12])
_METHODS_DIFFER = np.array([0.25, 0.11])
_CELLS_DIFFER = np.array([0.12, 0.03])
UNEXPLAINED = 0.07  # of one pair's log ratio
_OTHER_LOAD = 1.5  # times the busy cores; a call slows its own cores if they are hyperthreads


def machine_share(pairs: pd.DataFrame, measure: str, gap: pd.Series) -> pd.DataFrame:
    """For each pair, the part of ``gap``, its log ratio of times, that the readings explain.

    ``doubt`` is the variance of that part's mean over the cell, and ``spent`` the pair's share of
    the degrees of freedom that the fit used. Slopes are fitted among a cell's repeats, never
    between cells, so that a real change cannot be taken for the machine's. ``distance`` is the
    handover's part of ``machine``, and ``pace_doubt`` the doubt without it.
    """
    found = pd.DataFrame(0.0, pairs.index, SHARES)
    for _, shifts in _shifts(pairs, measure.removesuffix("_s")).groupby(pairs["identity"]):
        rows = shifts.index
        usual = shifts.groupby(pairs["cell"]).transform("mean").to_numpy()
        within = (shifts.to_numpy() - usual) / UNEXPLAINED
        covariance = np.linalg.inv(within.T @ within + np.diag(_METHODS_DIFFER**-2))
        evidence = within.T @ gap[rows].to_numpy(float) / UNEXPLAINED
        slopes = covariance @ (evidence + _USUAL_SLOPES / _METHODS_DIFFER**2)
        parts = shifts.to_numpy() * slopes.clip(min=0)
        found.loc[rows, "machine"], found.loc[rows, "distance"] = parts.sum(axis=1), parts[:, 1]
        unsure = covariance + np.diag(_CELLS_DIFFER**2)
        found.loc[rows, "doubt"] = (usual @ unsure * usual).sum(axis=1)
        found.loc[rows, "pace_doubt"] = usual[:, 0] ** 2 * unsure[0, 0]
        found.loc[rows, "spent"] = (within @ covariance * within).sum(axis=1)
    return found


def _shifts(pairs: pd.DataFrame, phase: str) -> pd.DataFrame:
    """Log ratios of the two readings, each as far as the call could feel it."""

    def ratio(column: str) -> pd.Series:
        return np.log((pairs[f"{column}_new"] / pairs[column]).astype(float))

    pace, handover = f"{phase}_pace_s", f"{phase}_handover_s"
    alike = pairs["hardware"] == pairs["hardware_new"]
    alike &= pairs["versions"].map(_python) == pairs["versions_new"].map(_python)
    alike &= pairs[handover].isna() == pairs[f"{handover}_new"].isna()  # format 2 had another loop
    busy = pairs[["effective_threads", "effective_threads_new"]].astype(float)
    alike &= busy.max(axis=1).clip(lower=1) <= _OTHER_LOAD * busy.min(axis=1).clip(lower=1)
    cores = busy.mean(axis=1)
    shifts = [ratio(pace) * cores.clip(0, 1), ratio(handover) * (cores - 1).clip(0, 1)]
    return pd.concat([shift.where(alike) for shift in shifts], axis=1).fillna(0)


def _python(versions: str) -> str:
    return str(json.loads(versions or "{}").get("python"))
