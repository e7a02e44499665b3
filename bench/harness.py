"""What the harness itself costs, through the command line.

python -m bench.harness [CASE...]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy import stats

from bench.common import Table, timed
from bench.subjects import CPUBound, GILBound
from projbench import load_results, run
from projbench.results.record import TrialRecord
from projbench.scheduling.cluster import connected
from projbench.scheduling.observer import Observer

SUBJECTS = Path(__file__).parent / "subjects.py"
_RELEASE = "561f0a0"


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


def steps_for(kind: type, seconds: float) -> int:
    return round(500 * seconds / timed(kind(500).fit_transform, np.zeros((1, 30)), repeats=7)[0])


class _BareLoop(Observer):
    """Times the call in a plain process after each trial, with Ray and the runner paused.

    The two sides are then half a second apart, so that the machine's drift falls on both.
    """

    def __init__(self, kind: type, steps: int) -> None:
        self.ratios: list[float] = []
        self._program = (
            "import timeit, numpy, subjects\n"
            f"method, rows = subjects.{kind.__name__}({steps}), numpy.zeros((200, 64))\n"
            f"subjects.{kind.__name__}({steps // 10}).fit_transform(rows)\n"
            "print(timeit.timeit(lambda: method.fit_transform(rows), number=1))"
        )

    def finished(self, record: TrialRecord) -> None:
        others = psutil.Process().children()
        others += [worker for server in others for worker in server.children()]
        with ExitStack() as paused:
            for process in others:
                with suppress(psutil.Error):
                    process.suspend()
                    paused.callback(process.resume)
            command = [sys.executable, "-c", self._program]
            bare = float(subprocess.check_output(command, cwd=SUBJECTS.parent))
        self.ratios.append(record.project_s / bare)


@connected(None)
def undisturbed(table: Table) -> None:
    for kind in CPUBound, GILBound:
        watch = _BareLoop(kind, steps := steps_for(kind, 0.5))
        for _ in range(10):  # a process has a speed of its own, so each side gets many
            with tempfile.TemporaryDirectory() as folder:
                method = f"{SUBJECTS}:{kind.__name__}[steps={steps}]"
                run(
                    methods=[method],
                    sizes=[200],
                    repeats=8,
                    out=folder,
                    report=False,
                    observer=watch,
                )
        case = f"{kind.__name__}, 0.5 s; {len(watch.ratios)} pairs"
        table.add(case, "in run over a bare loop, median", np.median(watch.ratios), "<= 1.02")
        bounds = stats.quantile_test(watch.ratios).confidence_interval()
        table.add(case, "its 95% interval, from", bounds.low)
        table.add(case, "its 95% interval, to", bounds.high)


def overhead(table: Table) -> None:
    """The difference between runs of 20 and of 420 trials, with their scores and the report."""
    options: dict[str, Callable[[int], list[str]]] = {
        "repeats": lambda count: ["--sizes", "200", "--repeats", str(count)],
        "sizes": lambda count: [
            "--sizes",
            ",".join(map(str, range(100, 100 + count))),
            "--repeats",
            "1",
        ],
    }
    for case, some in options.items():
        few, many = (run_command("--method", f"{SUBJECTS}:Trivial", *some(n))[0] for n in (20, 420))
        table.add(f"more trivial {case}", "s a further trial", (many - few) / 400, "<= 0.02")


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


def quick_overhead(table: Table) -> None:
    """Beside release 0.3.0, from this repository's history."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", _RELEASE, "src"])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
        sides = {"0.3.0": {"PYTHONPATH": f"{folder}/src"}, "now": {}}
        turns = [{name: _outside(**side) for name, side in sides.items()} for _ in range(3)]
    seconds = pd.DataFrame(turns[1:]).mean()  # the first turn compiles
    for name, value in seconds.items():
        table.add("quick, warm", f"{name}: s outside timed calls and warm-ups", value)
    table.add("quick, warm", "now over 0.3.0", seconds["now"] / seconds["0.3.0"], "<= 0.5")


def _outside(**environment: str) -> float:
    wall, _, trials = run_command(**environment)
    setups = trials.groupby(["dataset", "variant"])["setup_s"].first().sum()
    calls = (trials["project_s"] * trials["timed_calls"]).sum()
    return wall - setups - calls - trials.groupby("variant")["warmup_s"].max().sum()


CASES = {
    case.__name__: case for case in (sleeper, undisturbed, overhead, memory, quick, quick_overhead)
}

if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        CASES[name](Table("harness"))
