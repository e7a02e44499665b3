"""How well reports predict, how fast they build, and how well ``compare`` judges.

python -m bench.reports [CASE...]
"""

import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from itertools import combinations, pairwise
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd

from bench.common import RESULTS, Table, timed
from bench.harness import SUBJECTS
from projbench import compare, run
from projbench.analysis.curves import with_curves
from projbench.analysis.scaling import predictions
from projbench.results.store import Store


def held_out(table: Table) -> None:
    trials = with_curves(pd.read_csv(RESULTS.parent / "scaling" / "results.csv"))
    largest = trials["n_samples"].max()
    predicted = predictions(trials[trials["n_samples"] < largest], [largest])
    measured = trials[trials["n_samples"] == largest].groupby(["dataset", "curve"])
    for measure, rows in predicted.groupby("measure", sort=False):
        rows = rows.join(measured[measure].median().rename("truth"), ["dataset", "curve"])
        given, case = rows.dropna(subset="value"), f"{measure} at {largest:,} rows, held out"
        errors = (given["value"] / given["truth"] - 1).abs()
        table.add(case, "curves", len(rows))
        table.add(case, "withheld", len(rows) - len(given))
        table.add(case, "median error", errors.median(), "<= 0.25" * (measure == "total_s"))
        table.add(case, "largest error", errors.max())
        table.add(
            case,
            "share within their interval",
            given["truth"].between(given["low"], given["high"]).mean(),
        )


def large_report(table: Table) -> None:
    """Fifteen methods on three data sets: real trials of one, stored again under other names."""
    with tempfile.TemporaryDirectory() as folder:
        sizes = ["500", "1k", "2k", "5k", "10k", "20k", "50k", "100k"]
        found = run(
            datasets=["blobs", "manifolds", "blobs[features=8]"],
            methods=["pca"],
            sizes=sizes,
            out=folder,
        )
        store, rng, plan = Store(folder), np.random.default_rng(0), []
        manifest = store.manifest()
        for key in found["key"]:
            record, arrays, scores = (
                store.trial(key),
                store.layout(key),
                store.scores(key, manifest["scoring"]),
            )
            for number in range(15):
                name, seconds = (
                    f"method {number}",
                    record.project_s * (1 + number) * rng.uniform(0.9, 1.1),
                )
                plan.append(f"{key}{number:02}")
                times = {"project_s": seconds, "total_s": record.setup_s + seconds}
                mode = "trained" if number % 2 else "direct"
                store.put_trial(
                    replace(record, key=plan[-1], variant=name, mode=mode, **times), arrays
                )
                store.put_scores(plan[-1], manifest["scoring"], scores)
        store.put_manifest(manifest | {"plan": plan})
        command = [sys.executable, "-m", "projbench", "report", folder, "--predict", "1M"]
        case = f"report of {len(plan):,} trials"
        table.add(
            case, "the whole command, s", timed(subprocess.run, command, check=True)[0], "<= 15"
        )
        table.add(case, "MB", Path(folder, "report.html").stat().st_size / 1e6, "<= 10")


class _Fault(NamedTuple):
    name: str
    title: str
    variable: str
    amount: str
    measure: str
    size: str

    def rows(self, base: Path, new: Path) -> pd.DataFrame:
        return compare(base, new).query("variant == 'Planted' and measure == @self.measure")


_FAULTS = [
    _Fault("slow", "a planted 30% slowdown", "MORE_STEPS", "0.32", "project_s", "<= 0.35"),
    _Fault(
        "poor",
        "a planted 0.02 drop in quality",
        "MISPLACE",
        "0.023",
        "trustworthiness",
        ">= -0.023",
    ),
]


def _measured(folder: Path, threads: int, **faults: str) -> Path:
    """Every run starts its own Ray and its own processes, as in two CI jobs."""
    with mock.patch.dict(os.environ, faults):
        methods = [f"{SUBJECTS}:Planted", "ae", "pca"]
        run(methods=methods, sizes=[400, 850], threads=threads, out=folder, report=False)
    return folder


def compared(table: Table, threads: int) -> None:
    """Twenty-one runs of unchanged code, and after every fourth a slower and a poorer one.

    The size of each fault is checked too, or a larger one would make the catch easy.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(os.environ.get("PROJBENCH_KEEP_RUN", scratch))
        bases, faulty = [], {fault: [] for fault in _FAULTS}
        for number in range(21):
            bases.append(_measured(folder / f"base{number:02}", threads))
            for fault in _FAULTS if number % 4 == 3 else []:
                setting = {fault.variable: fault.amount}
                planted = _measured(folder / f"{fault.name}{number:02}", threads, **setting)
                faulty[fault].append((bases[-1], planted))
        case = f"unchanged code; threads={threads}"
        alarms = sum("worse" in _verdicts(*pair) for pair in pairwise(bases))
        table.add(case, "false alarms in 20 comparisons", alarms, "<= 1")
        # An improvement stands in for a regression with the runs swapped, which is not tried.
        every = [_verdicts(*pair) for pair in combinations(bases, 2)]
        share = np.mean([[way in found for way in ("worse", "better")] for found in every])
        table.add(case, "share of all 420 pairings", share, "<= 0.05")
        for fault, pairs in faulty.items():
            case = f"{fault.title}; threads={threads}"
            found = [fault.rows(*pair) for pair in pairs]
            every = [fault.rows(base, planted) for base in bases for _, planted in pairs]
            table.add(case, "mean change", pd.concat(every)["change"].mean(), fault.size)
            table.add(case, "caught, of 5 comparisons", _caught(found), ">= 5")
            table.add(case, "share of all 105 pairings", _caught(every) / len(every))


def _verdicts(base: Path, new: Path) -> set[str]:
    return set(compare(base, new)["verdict"])


def _caught(comparisons: list[pd.DataFrame]) -> int:
    return sum((rows["verdict"] == "worse").any() for rows in comparisons)


CASES = {case.__name__: case for case in (held_out, large_report)} | {
    f"compared_{threads}": partial(compared, threads=threads) for threads in (1, 2)
}

if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        CASES[name](Table("reports"))
