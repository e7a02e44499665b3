"""What changed between two runs by more than their noise."""

import json
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

from projbench.errors import InputError
from projbench.methods.spec import parse_spec
from projbench.metrics.catalogue import describe_metric
from projbench.results.table import metric_columns

_CELL = ["data_fingerprint", "identity", "n_samples", "train_size", "workers", "scored_on"]
_FALSE_DISCOVERIES = 0.05
_BORROWED_FREEDOM = 4  # the most weight that a method's other cells get in a cell's variance
COLUMNS = ["dataset", "variant", "n_samples", "train_size", "workers"]
COLUMNS += ["measure", "kind", "base", "new", "change", "verdict", "message"]
_NONE = pd.DataFrame(columns=[*COLUMNS[:-2], "p"])


class Limits(NamedTuple):
    """Smaller changes are ignored: shares of time and memory, and a difference in quality."""

    time: float = 0.1
    memory: float = 0.1
    quality: float = 0.01


class _Noise(NamedTuple):
    drift: float  # between two runs, which the repeats within them cannot show
    assumed: float  # between two trials, where there are no repeats to measure it
    floor: float  # a smaller absolute change is never one


_NOISE = {
    "time": _Noise(0.04, 0.15, 0.002),
    "memory": _Noise(0.02, 0.1, 10),
    "quality": _Noise(0.001, 0.007, 0),
}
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
    tests = pd.concat([_test(both, measure, kind) for measure, kind in measures.items()] or [_NONE])
    tests = tests.reset_index(drop=True)
    # Seeded methods mostly repeat their scores exactly, and such cells are no tests at all.
    moved = tests["change"] != 0
    tests["q"] = 1.0
    if moved.any():
        tests.loc[moved, "q"] = stats.false_discovery_control(tests.loc[moved, "p"].astype(float))
    tests["verdict"] = [_verdict(row, limits) for row in tests.itertuples()]
    found = pd.concat(
        [_status_changes(pairs), _lost_scores(both), tests.assign(message="")], ignore_index=True
    )
    return found[COLUMNS].astype({"base": float, "new": float, "change": float})


def _identity(method: str, spec: str) -> str:
    """By name, not path, since two checkouts of one method lie in different folders."""
    return json.dumps([method, parse_spec(spec)[1]], sort_keys=True)


def _test(both: pd.DataFrame, measure: str, kind: str) -> pd.DataFrame:
    usable = both[measure].notna() & both[f"{measure}_new"].notna()
    if kind != "quality":
        usable &= (both[measure] > 0) & (both[f"{measure}_new"] > 0)
    elif "@" not in measure:
        usable &= both["k"] == both["k_new"]
    if measure == "setup_s":  # one setup serves every size
        chains = both.groupby([name for name in _CELL if name != "n_samples"], dropna=False)
        usable &= both["n_samples"] == chains["n_samples"].transform("min")
    rows, noise = both[usable], _NOISE[kind]
    before, after = rows[measure], rows[f"{measure}_new"]
    rows = rows.assign(gap=after - before if kind == "quality" else np.log(after / before))
    cells = rows.groupby("cell").agg(
        **{name: (name, "first") for name in [*COLUMNS[:5], "identity"]},
        base=(measure, "mean"),
        new=(f"{measure}_new", "mean"),
        gap=("gap", "mean"),
        variance=("gap", "var"),
        pairs=("gap", "size"),
    )
    # Three repeats say little about a variance, so a cell borrows from its method's others.
    own = cells["pairs"] - 1
    squares = cells["variance"].fillna(0) * own
    others, other_squares = (
        x.groupby(cells["identity"]).transform("sum") - x for x in (own, squares)
    )
    borrowed = others.clip(upper=_BORROWED_FREEDOM)
    freedom = own + borrowed
    pooled = (squares + borrowed * other_squares / others.clip(lower=1)) / freedom.clip(lower=1)
    sampling = pooled.where(freedom > 0, noise.assumed**2) / cells["pairs"]
    total = sampling + noise.drift**2
    # Welch and Satterthwaite's rule, with the drift taken as known.
    freedom = freedom.where(freedom > 0, 10) * (total / sampling.clip(lower=1e-30)) ** 2
    return cells.assign(
        measure=measure,
        kind=kind,
        change=cells["gap"] if kind == "quality" else np.expm1(cells["gap"]),
        p=2 * special.stdtr(freedom.clip(upper=1000), -cells["gap"].abs() / np.sqrt(total)),
    )


def _verdict(row: NamedTuple, limits: Limits) -> str:
    test = row._asdict()
    kind, change = test["kind"], test["change"]
    large = abs(change) >= getattr(limits, kind) - 1e-12
    if (
        test["q"] > _FALSE_DISCOVERIES
        or not large
        or abs(test["new"] - test["base"]) < _NOISE[kind].floor
    ):
        return ""
    higher_is_better = kind == "quality" and describe_metric(test["measure"]).higher_is_better
    # Shepard correlation swings too far between runs to hold anything to it.
    if higher_is_better is None or test["measure"] == "shepard_correlation":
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
        rows.append([*first[COLUMNS[:5]], "status", "status", *[np.nan] * 3, verdict, message])
    return pd.DataFrame(rows, columns=COLUMNS)


def _lost_scores(both: pd.DataFrame) -> pd.DataFrame:
    """A score that is gone may hide any drop. Shepard correlation gates nothing."""
    rows = []
    for name in (name for name in metric_columns(both) if name != "shepard_correlation"):
        lost = both[name].notna() & (both[f"{name}_new"].isna() if f"{name}_new" in both else True)
        for _, first in both[lost].drop_duplicates("cell").iterrows():
            found = [name, "status", *[np.nan] * 3, "worse", "it was not scored in the new run"]
            rows.append([*first[COLUMNS[:5]], *found])
    return pd.DataFrame(rows, columns=COLUMNS)
