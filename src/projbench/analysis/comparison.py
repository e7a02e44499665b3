"""What changed between two runs, or two variants, by more than their noise."""

import json
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from projbench.analysis.verdicts import LEAST_QUALITY, LEAST_TIME
from projbench.methods.spec import parse_spec
from projbench.metrics.catalogue import describe_metric
from projbench.results.table import metric_columns

_CELL = ["data_fingerprint", "identity", "n_samples", "train_size", "workers", "scored_on"]
_NAMING = ["dataset", "variant", "n_samples", "train_size", "workers"]
_FIGURES = ["base", "new", "change", "p", "repeats_needed"]
COLUMNS = [*_NAMING, "measure", "kind", *_FIGURES, "verdict", "message"]
_FLOORS = {"time": 0.002, "memory": 10, "quality": 0}  # a smaller absolute change is never one
_FALSE_DISCOVERIES = 0.05
_POWER = 0.8
_REPEATS = np.arange(3, 1001)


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


def pair_trials(base: pd.DataFrame, new: pd.DataFrame, any_method: bool = False) -> pd.DataFrame:
    """The base's trials, each beside its match (columns ending in ``_new``) if it has one."""
    keyed = []
    for table in base, new:
        methods = "" if any_method else list(map(_identity, table["method"], table["spec"]))
        table = table.assign(identity=methods)
        # Some probes give the same rows to several cases.
        table["identity"] += np.where(table["probe"] != "", table["dataset"], "")
        table["twin"] = table.groupby([*_CELL, "repeat"], dropna=False).cumcount()
        keyed.append(table)
    return (
        keyed[0].merge(keyed[1], "left", [*_CELL, "repeat", "twin"], suffixes=("", "_new")).copy()
    )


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
    """A row per cell and measure, each with its ``verdict``."""
    pairs = pairs.assign(cell=pairs.groupby([*_CELL, "twin"], dropna=False, sort=False).ngroup())
    both = pairs[(pairs["status"] == "ok") & (pairs["status_new"] == "ok")].copy()
    metrics = [name for name in metric_columns(both) if f"{name}_new" in both]
    measures = (_COSTS if costs else {}) | dict.fromkeys(metrics, "quality")
    parts = [_status_changes(pairs), _lost_scores(both)]
    if tests := [_paired_test(both, name, kind, limits) for name, kind in measures.items()]:
        cells = pd.concat(tests, ignore_index=True)
        # What cannot gate is judged apart, so that it costs the rest no power.
        families = cells.groupby(["kind", cells["measure"].map(_higher_is_better).isna()])
        parts += [_judged(family) for _, family in families]
    found = pd.concat(parts, ignore_index=True)[COLUMNS].fillna({"message": ""})
    return found.astype(dict.fromkeys(_FIGURES, float))


def _identity(method: str, spec: str) -> str:
    """By name, not path or version, since those are what is being compared."""
    return json.dumps([method, parse_spec(spec)[1] | {"requires": None}], sort_keys=True)


def _paired_test(both: pd.DataFrame, measure: str, kind: str, limits: Limits) -> pd.DataFrame:
    """By cell, a t-test on each repeat's difference; for time and memory, that of the logs."""
    before, after, ratio = both[measure], both[f"{measure}_new"], kind != "quality"
    usable = (before > 0) & (after > 0) if ratio else before.notna() & after.notna()
    if measure == "setup_s":  # one setup serves every size
        chains = both.groupby([name for name in _CELL if name != "n_samples"], dropna=False)
        usable &= both["n_samples"] == chains["n_samples"].transform("min")
    before, after = before[usable], after[usable]
    gap = np.log(after / before) if ratio else after - before
    by_cell = (
        both.loc[usable, ["cell", *_NAMING]].assign(base=before, new=after, gap=gap).groupby("cell")
    )
    cells = by_cell[_NAMING].first().join(by_cell[["base", "new", "gap"]].mean())
    repeats, spread, least = by_cell.size(), by_cell["gap"].std(), getattr(limits, kind)
    floor = (_FLOORS[kind] / cells["base"]).fillna(0)
    scale = np.log1p if ratio else np.asarray
    # Few repeats give the test little power, so a change far past any noise in all of them counts.
    far = np.maximum(floor, max(least, getattr(Limits(), kind)) * np.where(repeats > 1, 5, 8))
    smallest = np.maximum(by_cell["gap"].min(), -by_cell["gap"].max())
    t = cells["gap"].abs() * np.sqrt(repeats) / spread.clip(lower=1e-15)
    return cells.assign(
        measure=measure,
        kind=kind,
        change=np.expm1(cells["gap"]) if ratio else cells["gap"],
        p=2 * stats.t.sf(t, repeats - 1),
        repeats=repeats,
        spread=spread,
        least=scale(floor.clip(lower=least)),
        obvious=smallest >= scale(far),
    )


def _judged(cells: pd.DataFrame) -> pd.DataFrame:
    size, least, repeats = cells["gap"].abs(), cells["least"] - 1e-12, cells["repeats"]
    # Seeded methods mostly repeat their scores exactly, and such cells are no tests at all.
    tested = cells["p"].notna() & (size > 0)
    significant = pd.Series(False, cells.index)
    if tested.any():
        significant[tested] = (
            stats.false_discovery_control(cells["p"][tested]) <= _FALSE_DISCOVERIES
        )
    counts = (significant | cells["obvious"]) & (size >= least) & (size > 0)
    margin = stats.t.ppf(0.95, repeats - 1) * cells["spread"] / np.sqrt(repeats)
    gates = cells["measure"].map(_higher_is_better).notna()
    unsure = ~counts & gates & (size + margin.fillna(0) > least.clip(lower=0))
    # The repeats that would find the change, or the least one, were it the only one in the family.
    level = _FALSE_DISCOVERIES / max(1, tested.sum()) / 2
    reach = np.sqrt(_REPEATS) / (
        stats.t.isf(level, _REPEATS - 1) + stats.t.ppf(_POWER, _REPEATS - 1)
    )
    place = np.searchsorted(reach, (cells["spread"] / np.maximum(size, least)).fillna(reach[2]))
    needed = np.maximum(_REPEATS[place.clip(max=len(_REPEATS) - 1)], repeats + 1)
    verdicts = np.where(counts, list(map(_verdict, cells["measure"], cells["gap"])), "")
    return cells.assign(
        verdict=np.where(unsure, "inconclusive", verdicts),
        repeats_needed=needed.where(unsure),
        message=needed.map("about {} repeats would settle it".format).where(unsure, ""),
    )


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
