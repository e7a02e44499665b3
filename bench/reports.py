"""How well reports predict, how fast they build, and how well ``compare`` judges.

python -m bench.reports [CASE...]
"""

import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bench.common import RESULTS, Table, timed
from bench.harness import SUBJECTS, steps_for
from bench.subjects import CPUBound
from projbench import compare, run
from projbench.analysis.curves import with_curves
from projbench.analysis.scaling import predictions
from projbench.results.store import Store
from projbench.scheduling.cluster import connected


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


@connected(None)
def between(table: Table) -> None:
    """Twenty runs of a method, the same again and one with 25% more work, at five repeats."""
    steps, flagged, changes = steps_for(CPUBound, 0.5), Counter(), []
    sides = {"old": steps, "same": steps, "slow": round(1.25 * steps)}
    methods = [
        f"{SUBJECTS}:CPUBound[steps={n},side={name},name={name}]" for name, n in sides.items()
    ]
    for _ in range(20):
        with tempfile.TemporaryDirectory() as folder:
            run(methods=methods, sizes=[200], repeats=5, out=folder, report=False)
            same, slow = (compare(folder, between=("old", name)) for name in ("same", "slow"))
        time = slow.set_index("measure").loc["project_s"]
        changes.append(time["change"])
        flagged["slow"] += time["verdict"] == "worse"
        flagged["same"] += same["verdict"].isin(["worse", "better"]).any()
        flagged["unsure"] += (same["verdict"] == "inconclusive").any()
    case = "--between; 5 repeats of 0.5 s"
    table.add(case, "a 25% slowdown caught, of 20", flagged["slow"], ">= 18")
    table.add(case, "its mean size as measured", np.mean(changes))
    table.add(case, "equal code flagged, of 20", flagged["same"], "<= 1")
    table.add(case, "equal code inconclusive, of 20", flagged["unsure"])


CASES = {case.__name__: case for case in (held_out, large_report, between)}

if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        CASES[name](Table("reports"))
