"""Sweeps under kills, on many workers, and of many trials.

python -m bench.cluster [CASE...]
"""

import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from bench.common import Table
from bench.harness import SUBJECTS, run_command
from bench.local_cluster import autoscaled, local_cluster
from projbench import load_results, run
from projbench.results.table import metric_columns
from projbench.scheduling.cluster import connected
from projbench.scheduling.observer import Observer


def kills(table: Table) -> None:
    rng, done = random.Random(0), Counter()
    victims = rng.sample(["worker", "node", "driver"] * 7, 20)
    options = ["--method", f"{SUBJECTS}:Slow", "--method", "pca", "--dataset", "digits"]
    options += ["--sizes", "200,400,600,800", "--repeats", "50", "--threads", "1"]
    calm = run_command(*options)[2].set_index("key")
    with local_cluster() as cluster, tempfile.TemporaryDirectory() as folder:
        nodes, log = [cluster.add_node(num_cpus=1) for _ in range(2)], Path(folder, "log")
        out = Path(folder, "run")

        def start() -> subprocess.Popen[bytes]:
            command = [sys.executable, "-m", "projbench", "run", *options, "--out", out]
            with log.open("a") as file:
                return subprocess.Popen(
                    [*command, "--address", cluster.address],
                    stdout=file,
                    stderr=file,
                    # A shell's background job would inherit an ignored SIGINT.
                    preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
                )

        def stored() -> dict[Path, bytes]:
            records = {path: path.read_bytes() for path in out.glob("trials/*.json")}
            return {path: text for path, text in records.items() if b'"status": "ok"' in text}

        driver, before, rewritten = start(), {}, set()
        while done.total() < 20 and driver.poll() is None:
            time.sleep(rng.uniform(0.1, 0.8))
            now, busy = stored(), _busy_workers()
            rewritten |= {path for path, text in before.items() if now.get(path) != text}
            if len(now) == len(before) or not busy:
                continue  # each kill should hit a sweep that is moving
            before, victim = now, victims[done.total()]
            if victim == "worker":
                with suppress(psutil.NoSuchProcess):
                    rng.choice(busy).kill()
            elif victim == "node":
                cluster.remove_node(nodes.pop(rng.randrange(2)), allow_graceful=False)
                nodes.append(cluster.add_node(num_cpus=1))
            else:
                driver.send_signal(rng.choice([signal.SIGINT, signal.SIGTERM, signal.SIGKILL]))
                driver.wait()
                driver = start()
            done[victim] += 1
        driver.wait()
        rewritten |= {path for path, text in before.items() if path.read_bytes() != text}
        rough = load_results(out, include_stale=True).query("status == 'ok'").set_index("key")
        endings = Counter(
            line.rpartition(": ")[0] for line in log.read_text().splitlines() if line.endswith(" s")
        )
    case, metrics = f"kills in {len(calm)} trials", metric_columns(calm)
    table.add(case, "kills", done.total(), ">= 20")
    for victim in "worker", "node", "driver":
        table.add(case, f"of a {victim}", done[victim])
    table.add(case, "trials lost", len(calm.index.difference(rough.index)), "<= 0")
    twice = len(rewritten) + len(rough.index.difference(calm.index))
    table.add(case, "trials duplicated", twice + sum(n > 1 for n in endings.values()), "<= 0")
    same = np.isclose(rough.reindex(calm.index)[metrics], calm[metrics], 0, 0, equal_nan=True)
    table.add(case, "scores unlike the undisturbed run's", (~same).sum(), "<= 0")
    table.add(
        case, "their largest difference", (rough[metrics] - calm[metrics]).abs().max(axis=None)
    )


def _busy_workers() -> list[psutil.Process]:
    busy = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            busy += [process] * ("measure_chain" in "".join(process.cmdline()[:1]))
    return busy


class _Stopwatch(Observer):
    """From the end of planning to the last trial, with the driver's memory on the way."""

    def planned(self, *_: int) -> None:
        self.began, self.resident = time.perf_counter(), []

    def finished(self, _: Any) -> None:
        self.seconds = time.perf_counter() - self.began
        self.resident.append(psutil.Process().memory_info().rss)


def speed_up(table: Table) -> None:
    lengths = np.random.default_rng(0).uniform(1, 12, 160).round(3).tolist()
    with local_cluster() as cluster, tempfile.TemporaryDirectory() as folder:
        for _ in range(2):
            cluster.add_node(num_cpus=8, num_gpus=4)
        found = run(
            methods=[{"method": f"{SUBJECTS}:Nap", "seconds": lengths}],
            sizes=[100],
            repeats=1,
            threads=1,
            resources={"GPU": 1},  # a pretend GPU can place a trial, but never be its device
            address=cluster.address,
            out=folder,
            report=False,
            observer=(watch := _Stopwatch()),
        )
    case = f"{len(found)} sleeps of 1 to 12 s; 8 pretend GPUs"
    table.add(case, "s", watch.seconds)
    table.add(
        case, "share of the ideal speed-up", found["project_s"].sum() / 8 / watch.seconds, ">= 0.9"
    )


def three_nodes(table: Table) -> None:
    with local_cluster() as cluster, tempfile.TemporaryDirectory() as folder:
        for _ in range(3):
            cluster.add_node(num_cpus=1)
        options = {"address": cluster.address, "out": folder, "report": False, "sizes": [100]}
        method, watch = f"{SUBJECTS}:Nap[seconds=1]", _Stopwatch()
        found = run(methods=[method], repeats=60, observer=watch, **options)
    share = found["project_s"].sum() / 3 / watch.seconds
    table.add("60 sleeps of 1 s; 3 nodes", "share of the ideal speed-up", share, ">= 0.9")


def first_demand(table: Table) -> None:
    with (
        autoscaled({"cpu": {"CPU": 1}}, 3, 300) as cluster,
        tempfile.TemporaryDirectory() as folder,
    ):
        options = {"sizes": [100], "repeats": 60, "out": folder, "report": False}
        start = time.perf_counter()
        with connected(cluster.address), ThreadPoolExecutor(1) as pool:
            running = pool.submit(run, methods=[f"{SUBJECTS}:Nap[seconds=1]"], **options)
            while not (cluster.demand() or cluster.workers() or running.done()):
                time.sleep(0.05)
            seconds, found = time.perf_counter() - start, running.result()
    case = "an autoscaler, from no workers"
    table.add(case, "s from connecting to the first demand", seconds, "<= 5")
    table.add(case, "nodes that took trials, of 3", found["node"].nunique(), ">= 3")


def many_trials(table: Table) -> None:
    cost = {}
    for trials in 1000, 10_000:
        with local_cluster() as cluster, tempfile.TemporaryDirectory() as folder:
            for _ in range(2):
                cluster.add_node(num_cpus=1)
            start, watch = time.perf_counter(), _Stopwatch()
            sizes = list(range(100, 200, 10))
            run(
                methods=[f"{SUBJECTS}:Trivial"],
                sizes=sizes,
                repeats=trials // 10,
                address=cluster.address,
                out=folder,
                observer=watch,
            )
            cost[trials] = (time.perf_counter() - start) / trials
        case = f"{trials:,} trivial trials"
        table.add(case, "s a trial, with scores and report", cost[trials])
        table.add(case, "driver's MB at the last trial", watch.resident[-1] / 1e6)
    growth = (watch.resident[-1] - watch.resident[999]) / 1e6
    table.add(case, "driver's growth after the first 1,000, MB", growth, "<= 20")
    table.add(case, "cost a trial, over that at 1,000", cost[10_000] / cost[1000], "<= 1.5")


def streaming(table: Table) -> None:
    options = ["--dataset", "blobs[features=784]", "--method", "ssnp", "--sizes", "10M"]
    options += ["--workers", "1,2", "--repeats", "1"]
    seconds, peak, found = run_command(*options, watch_every=2)
    case = "SSNP on 10M x 784"
    table.add(case, "the whole command, s", seconds)
    table.add(case, "peak summed PSS, GB", peak / 1e9, "<= 24")
    for row in found.itertuples():
        for name in "rows_per_s", "parallel_efficiency", "n_scored", "trustworthiness":
            table.add(case, f"{row.workers:.0f} workers: {name}", getattr(row, name))


def finished_run(table: Table) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run_command("--out", folder)
        table.add("quick", "again, when finished, s", run_command("--out", folder)[0], "<= 5")


CASES = {
    case.__name__: case
    for case in (kills, speed_up, three_nodes, first_demand, many_trials, streaming, finished_run)
}

if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        CASES[name](Table("cluster"))
