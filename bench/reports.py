"""How well reports predict, how fast they build, and how well ``compare`` judges.

python -m bench.reports [CASE...]
"""

import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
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


def comparisons(table: Table) -> None:
    """Every run starts its own Ray and its own processes, as in two CI jobs."""
    with tempfile.TemporaryDirectory() as scratch:

        def measured(name: object, **faults: str) -> Path:
            with mock.patch.dict(os.environ, faults):
                methods = [f"{SUBJECTS}:Planted", "ae", "pca"]
                run(methods=methods, sizes=[400, 850], out=Path(scratch, str(name)), report=False)
            return Path(scratch, str(name))

        unchanged = [measured(number) for number in range(21)]
        alarms = [(compare(*unchanged[i : i + 2])["verdict"] == "worse").any() for i in range(20)]
        table.add("unchanged code", "false alarms in 20 comparisons", sum(alarms), "<= 1")
        for case, measure, faults in [
            ("a planted 30% slowdown", "project_s", {"SLOW_DOWN": "0.3"}),
            ("a planted 0.02 drop in quality", "trustworthiness", {"MISPLACE": "0.023"}),
        ]:
            found = pd.concat(
                compare(unchanged[i], measured(f"{measure}{i}", **faults)).assign(run=i)
                for i in range(3)
            ).query("variant == 'Planted' and measure == @measure")
            table.add(case, "mean change", found["change"].mean())
            caught = found.query("verdict == 'worse'")["run"].nunique()
            table.add(case, "caught, of 3 comparisons", caught, ">= 3")


CASES = {case.__name__: case for case in (held_out, large_report, comparisons)}

if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        CASES[name](Table("reports"))
