"""What changed between two runs by more than their noise."""

import json
from typing import NamedTuple

import numpy as np
import pandas as pd

from projbench.analysis.significance import discoveries, tested_cells
from projbench.analysis.verdicts import LEAST_QUALITY, LEAST_TIME
from projbench.errors import InputError
from projbench.methods.spec import parse_spec
from projbench.metrics.catalogue import describe_metric
from projbench.results.table import metric_columns

_CELL = ["data_fingerprint", "identity", "n_samples", "train_size", "workers", "scored_on"]
_NAMING = ["dataset", "variant", "n_samples", "train_size", "workers"]
COLUMNS = [*_NAMING, "measure", "kind", "base", "new", "change", "machine", "verdict", "message"]
DOUBTFUL = "it looks worse, but noise could explain that"
_NONE = pd.DataFrame(columns=[*COLUMNS[:-2], "p", "p_large"])


class Limits(NamedTuple):
    """Smaller changes are ignored: shares of time and memory, and a difference in quality."""

    time: float = LEAST_TIME
    memory: float = 0.1
    quality: float = LEAST_QUALITY


_COSTS = {
    "setup_s": "time",
    "project_s": "time",
    "peak_memory_mb": "memory",
    "peak_gpu_memory_mb": "memory",
}


def pair_trials(base: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """The base's trials, each beside its match (columns ending in ``_new``) if it has one."""
    keyed = []
    for table in base, new:
        table = table.assign(identity=list(map(_identity, table["method"], table["spec"])))
        # Some probes give the same rows to several cases.
        table["identity"] += np.where(table["probe"] != "", table["dataset"], "")
        table["twin"] = table.groupby([*_CELL, "repeat"], dropna=False).cumcount()
        keyed.append(table)
    on = [*_CELL, "repeat", "twin"]
    pairs = keyed[0].merge(keyed[1], "left", on, suffixes=("", "_new")).copy()
    if pairs["status_new"].isna().all():
        raise InputError(
            "No trial of the two runs has the same data, method, parameters and size. "
            "Run one suite twice."
        )
    return pairs


def other_hardware(pairs: pd.DataFrame) -> tuple[str, str] | None:
    """The first pair that ran on different hardware or threads, as each side's description."""
    both = pairs[(pairs["status"] == "ok") & (pairs["status_new"] == "ok")]
    for row in both.itertuples():
        if (row.hardware, row.threads) != (row.hardware_new, row.threads_new):
            return (
                f"{row.hardware} with {row.threads:g} threads",
                f"{row.hardware_new} with {row.threads_new:g} threads",
            )
    return None


def changes(pairs: pd.DataFrame, limits: Limits, costs: bool = True) -> pd.DataFrame:
    """A row per cell and measure, whose ``verdict`` is worse, better, changed or empty."""
    pairs = pairs.assign(cell=pairs.groupby([*_CELL, "twin"], dropna=False, sort=False).ngroup())
    both = pairs[(pairs["status"] == "ok") & (pairs["status_new"] == "ok")].copy()
    metrics = [name for name in metric_columns(both) if f"{name}_new" in both]
    measures = (_COSTS if costs else {}) | dict.fromkeys(metrics, "quality")
    parts = [_test(both, measure, kind, limits) for measure, kind in measures.items()]
    tests = pd.concat(parts or [_NONE], ignore_index=True)
    tests["verdict"] = ""
    # What cannot gate is judged apart, so that it costs the rest no power.
    for _, family in tests.groupby(tests["measure"].map(_higher_is_better).isna()):
        real = family[discoveries(*family[["p", "p_large"]].to_numpy(float).T)]
        tests.loc[real.index, "verdict"] = list(map(_verdict, real["measure"], real["change"]))
    tests["message"] = np.where(_doubtful(tests), DOUBTFUL, "")
    found = pd.concat([_status_changes(pairs), _lost_scores(both), tests], ignore_index=True)
    return found[COLUMNS].astype(dict.fromkeys(["base", "new", "change", "machine"], float))


def _identity(method: str, spec: str) -> str:
    """By name, not path, since two checkouts of one method lie in different folders."""
    return json.dumps([method, parse_spec(spec)[1]], sort_keys=True)


def _test(both: pd.DataFrame, measure: str, kind: str, limits: Limits) -> pd.DataFrame:
    usable = both[measure].notna() & both[f"{measure}_new"].notna()
    if kind != "quality":
        usable &= (both[measure] > 0) & (both[f"{measure}_new"] > 0)
    if measure == "setup_s":  # one setup serves every size
        chains = both.groupby([name for name in _CELL if name != "n_samples"], dropna=False)
        usable &= both["n_samples"] == chains["n_samples"].transform("min")
    rows = both[usable]
    cells = tested_cells(rows, measure, kind, getattr(limits, kind))
    return cells.join(rows.groupby("cell")[_NAMING].first()).assign(measure=measure, kind=kind)


def _doubtful(tests: pd.DataFrame) -> list[bool]:
    """Changes for the worse of twice the usual least size, which the test still let pass."""
    return [
        not test.verdict
        and np.isfinite(test.p)
        and abs(test.change) + max(test.machine, 0) >= 2 * getattr(Limits(), test.kind)
        and _verdict(test.measure, test.change) == "worse"
        for test in tests.itertuples()
    ]


def _higher_is_better(measure: str) -> bool | None:
    # Shepard correlation swings too far between runs to hold anything to it.
    if measure == "shepard_correlation":
        return None
    return measure not in _COSTS and describe_metric(measure).higher_is_better


def _verdict(measure: str, change: float) -> str:
    if (higher_is_better := _higher_is_better(measure)) is None:
        return "changed"
    return "better" if (change > 0) == higher_is_better else "worse"


def _status_changes(pairs: pd.DataFrame) -> pd.DataFrame:
    was, now = pairs["status"] == "ok", pairs["status_new"].fillna("missing")
    pairs = pairs.assign(now=now)[(was != (now == "ok"))]
    rows = []
    for (_, status), trials in pairs.groupby(["cell", "now"], sort=False):
        first, count = trials.iloc[0], f"{len(trials)} trial{'s' * (len(trials) > 1)}"
        message = f"{count} went from {first['status']} to {status}"
        if status not in ("ok", "missing"):
            message += f": {first['message_new']}"
        verdict = "better" if status == "ok" else "worse"
        rows.append(_status_row(first, "status", verdict, message))
    return pd.DataFrame(rows, columns=COLUMNS)


def _lost_scores(both: pd.DataFrame) -> pd.DataFrame:
    """A score that is gone may hide any drop. Shepard correlation gates nothing."""
    rows = []
    for name in (name for name in metric_columns(both) if name != "shepard_correlation"):
        lost = both[name].notna() & (both[f"{name}_new"].isna() if f"{name}_new" in both else True)
        for _, first in both[lost].drop_duplicates("cell").iterrows():
            rows.append(_status_row(first, name, "worse", "it was not scored in the new run"))
    return pd.DataFrame(rows, columns=COLUMNS)


def _status_row(trial: pd.Series, measure: str, verdict: str, message: str) -> dict[str, object]:
    found = {"measure": measure, "kind": "status", "verdict": verdict, "message": message}
    return trial[_NAMING].to_dict() | found
