"""What the harness itself costs, through the command line.

python -m bench.harness [CASE...]
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from bench.common import Table
from projbench import load_results

SUBJECTS = Path(__file__).parent / "subjects.py"


def run_command(
    *options: str, watch_every: float = 0, **environment: str
) -> tuple[float, float, pd.DataFrame]:
    """Seconds for the whole command, its peak summed PSS in bytes, and its table.

    Reading the PSS takes a core from the run for a while, so it is done only if asked for.
    """
    with tempfile.TemporaryDirectory() as folder:
        start, peak = time.perf_counter(), 0
        folder = dict(pairwise(options)).get("--out", folder)
        process = psutil.Popen(
            [sys.executable, "-m", "projbench", "run", "--strict", "--out", folder, *options],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | environment,
        )
        while process.poll() is None:
            if watch_every:
                with suppress(psutil.Error):
                    family = [process, *process.children(recursive=True)]
                    peak = max(peak, sum(member.memory_full_info().pss for member in family))
            time.sleep(watch_every or 0.1)
        if process.returncode:
            sys.exit(f"projbench run {' '.join(options)} exited with {process.returncode}")
        return time.perf_counter() - start, peak, load_results(folder)


def sleeper(table: Table) -> None:
    seconds = run_command("--method", f"{SUBJECTS}:Sleeper", "--sizes", "500,1k,5k")[2]["project_s"]
    table.add("sleeps 0.2 s; 3 s more once", "shortest reported, s", seconds.min(), ">= 0.2")
    table.add("sleeps 0.2 s; 3 s more once", "longest reported, s", seconds.max(), "<= 0.21")


def overhead(table: Table) -> None:
    sizes = ",".join(map(str, np.arange(100, 300)))
    for case, options in {
        "200 trivial repeats": ["--sizes", "200", "--repeats", "200"],
        "200 trivial sizes": ["--sizes", sizes, "--repeats", "1"],
    }.items():
        seconds = run_command("--method", f"{SUBJECTS}:Trivial", *options)[0]
        table.add(case, "s a trial, with start-up, scores and report", seconds / 200, "<= 0.1")


def memory(table: Table) -> None:
    methods = [option for name in ("nnp", "ssnp", "ae", "pca") for option in ("--method", name)]
    peak = run_command(
        "--dataset", "mnist", "--sizes", "1M", "--repeats", "1", *methods, watch_every=0.1
    )[1]
    table.add("MNIST grown to 1M x 784", "peak summed PSS, GB", peak / 1e9, "<= 8")


def quick(table: Table) -> None:
    with tempfile.TemporaryDirectory() as cache:  # empty, as after installing
        table.add("quick", "first run, s", run_command(NUMBA_CACHE_DIR=cache)[0], "<= 240")
        table.add(
            "quick", "later run, in a new folder, s", run_command(NUMBA_CACHE_DIR=cache)[0], "<= 90"
        )


CASES = {case.__name__: case for case in (sleeper, overhead, memory, quick)}

if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        CASES[name](Table("harness"))
