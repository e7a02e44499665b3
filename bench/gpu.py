"""Every GPU test and GPU benchmark, within ten minutes. Needs MNIST.

python -m bench.gpu [--rehearse] [CASE...]

``--rehearse`` needs no GPU: it takes the same steps on the CPU with few rows, and keeps nothing.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from bench import plain
from bench.common import RESULTS, Table, generated, grown_mnist, shuffled, timed
from bench.local_cluster import local_cluster
from bench.tsne import exact_affinities, exact_kl
from projbench import NNP, SSNP, TSNE, Autoencoder, run, score
from projbench.data.synthetic import Blobs
from projbench.methods.base import Context
from projbench.methods.outputs import on_host
from projbench.methods.variant import Variant
from projbench.results.table import as_csv

REHEARSAL = "--rehearse" in sys.argv
DEVICE = "cpu" if REHEARSAL else "cuda"
SMALL, MEDIUM, LARGE = (200, 500, 2000) if REHEARSAL else (10_000, 70_000, 1_000_000)
THREE = ["trustworthiness", "continuity", "neighborhood_hit"]


def runner(table: Table) -> None:
    """``run`` on planted work, and then on the built-in methods."""
    megabytes, products = (200, 20) if REHEARSAL else (8000, 200)
    method = f"{Path(__file__).parent}/planted_gpu.py:Planted[{megabytes=},{products=}]"
    options = {"device": DEVICE, "repeats": 1, "report": False, "timeout": 120}
    with tempfile.TemporaryDirectory() as folder:
        row = run(methods=[method], sizes=[100], out=folder, **options).iloc[0]
        if row["status"] != "ok":
            sys.exit(f"The planted method did not run: {row['message']}")
        own = float(Path(folder, "logs", f"{row['key']}.txt").read_text().split()[-1])
        memory = row["peak_memory_mb" if REHEARSAL else "peak_gpu_memory_mb"]
        table.add("planted", "error in time", abs(row["project_s"] / own - 1), "<= 0.02")
        table.add("planted", "error in memory", abs(memory / megabytes - 1), "<= 0.05")
        data, sizes = "digits" if REHEARSAL else "mnist", [SMALL, MEDIUM, LARGE]
        methods = ["tsne", "nnp", "ssnp", "ae"]
        found = run(datasets=[data], methods=methods, sizes=sizes, out=folder, **options)
    table.add("run; MNIST to 1M", "trials that are not ok", (found["status"] != "ok").sum(), "<= 0")
    for row in found[found["n_samples"] == LARGE].itertuples():
        table.add("run; MNIST to 1M", f"{row.method}: total s at 1M", row.total_s)
    if REHEARSAL:
        with local_cluster() as cluster, tempfile.TemporaryDirectory() as folder:
            cluster.add_node(num_cpus=1, num_gpus=1)
            options |= {"device": "cuda", "address": cluster.address, "out": folder}
            print("On a pretend GPU:", run(methods=[method], sizes=[100], **options)["message"][0])
    else:
        (RESULTS / "gpu-run.csv").write_text(as_csv(found))


def tests(table: Table) -> None:
    places = "kernels", "metrics", "estimators", "methods", "runner/test_clock.py"
    command = sys.executable, "-m", "pytest", "-q", "-m", "gpu"
    done = subprocess.run([*command, *(f"tests/{place}" for place in places)])
    table.add("GPU tests", "pytest's exit status", done.returncode, "<= 0")
    sys.exit(done.returncode)


def tsne(table: Table) -> None:
    for case, (rows, labels), limit in [
        ("t-SNE; MNIST 70K", (part[:MEDIUM] for part in shuffled("mnist")), 1),
        ("t-SNE; blobs 1M x 50", generated(Blobs(), LARGE), 10),
    ]:
        TSNE(device=DEVICE, random_state=1).fit(rows)
        model = TSNE(device=DEVICE, random_state=0)
        seconds, layout = timed(model.fit_transform, rows, repeats=3)
        table.add(case, "host array to host array, s", seconds, f"<= {limit}")
        for stage, part in model.stage_seconds_.items():
            table.add(case, f"of which {stage}, s", part)
        table.add(case, "neighbour recall", model.neighbor_recall_, ">= 0.95")
        for name, estimate in score(rows, layout, labels, metrics=THREE, queries=2 * SMALL).items():
            table.add(case, name, estimate.value)
        if len(rows) <= MEDIUM:
            table.add(case, "KL", exact_kl(exact_affinities(rows), layout))


def peers(table: Table) -> None:
    """Each GPU library that is installed, beside the built-in t-SNE."""
    rows, labels = (part[:SMALL] for part in shuffled("mnist"))
    for name in "tsne", "tsnecuda", "cuml-tsne", "cuml-umap", "torchdr-umap":
        variant, context = Variant.of(name), Context(*rows.shape, device=DEVICE)
        if reason := variant.method.unavailable() or variant.skip_reason(context):
            print(f"{name} is left out: {reason}")
            continue
        variant.method.build(context).fit_transform(rows[::-1].copy())
        seconds, layout = timed(variant.method.build(context).fit_transform, rows)
        table.add(f"{name}; MNIST 10K", "host array to host array, s", seconds)
        quality = score(rows, on_host(layout), labels, metrics=THREE[:1])[THREE[0]]
        table.add(f"{name}; MNIST 10K", THREE[0], quality.value)


def networks(table: Table) -> None:
    rows, labels = _large_mnist()
    train, classes = rows[:SMALL], labels[:SMALL]
    teacher = TSNE(device=DEVICE, random_state=0).fit_transform(train)
    copy, _ = timed(lambda: torch.from_numpy(rows).to(DEVICE, copy=True).shape, repeats=3)
    table.add("1M x 784", "plain host-to-device copy, s", copy)
    plain.train_autoencoder(train[:200], classes[:200], DEVICE)
    for name, kind, params, target, baseline in [
        ("NNP", NNP, {"teacher": "precomputed"}, teacher, plain.train_nnp),
        ("SSNP", SSNP, {"labels": "given"}, classes, plain.train_autoencoder),
        ("AE", Autoencoder, {}, None, plain.train_autoencoder),
    ]:
        torch.manual_seed(0)
        slow, _ = timed(baseline, train, target, DEVICE)
        table.add(f"{name}; MNIST 10K", "plain loop, s", slow)
        model = kind(device=DEVICE, random_state=0, **params)
        kind(**model.get_params() | {"epochs": 1}).fit(train, target).transform(rows[:100_000])
        seconds, _ = timed(model.fit, train, target)
        table.add(f"{name}; MNIST 10K", "tuned: times faster to train", slow / seconds, ">= 10")
        seconds, layout = timed(model.transform, rows, repeats=3)
        case = f"{name}; 1M x 784"
        table.add(case, "tuned: projection over the copy", seconds / copy, "<= 1.25")
        error = np.abs(layout[-50_000:] - model.set_params(device="cpu").transform(rows[-50_000:]))
        table.add(case, "tuned: largest difference from the CPU", error.max(), "<= 0.001")


def scoring(table: Table) -> None:
    case, (rows, labels) = "scoring; 1M x 784", _large_mnist()
    layout = NNP(device=DEVICE, random_state=0).fit(rows[:SMALL]).transform(rows)
    score(rows[:40_000], layout[:40_000], labels[:40_000], queries="all", device=DEVICE)
    seconds, exact = timed(score, rows, layout, labels, metrics=THREE, queries="all", device=DEVICE)
    table.add(case, "exact T, C and NH, s", seconds, "<= 60")
    seconds, sampled = timed(score, rows, layout, labels, device=DEVICE)
    table.add(case, "all metrics, sampled, s", seconds)
    table.add(case, "sampled T minus exact T", sampled[THREE[0]].value - exact[THREE[0]].value)


def _large_mnist() -> tuple[np.ndarray, ...]:
    return tuple(part[:LARGE] for part in shuffled("mnist")) if REHEARSAL else grown_mnist(LARGE)


CASES = {case.__name__: case for case in (runner, tests, networks, peers, tsne, scoring)}

if __name__ == "__main__":
    if not REHEARSAL and not torch.cuda.is_available():
        sys.exit("torch finds no GPU here. To take the same steps on the CPU, pass --rehearse.")
    chosen = [name for name in sys.argv[1:] if name != "--rehearse"]
    if len(chosen) == 1:
        CASES[chosen[0]](Table("gpu", DEVICE, keep=not REHEARSAL))
        sys.exit()
    # A process each, so that one that fails, or still holds the card, costs the others nothing.
    start, command = (
        time.perf_counter(),
        [sys.executable, "-m", "bench.gpu", *["--rehearse"] * REHEARSAL],
    )
    failed = [name for name in chosen or CASES if subprocess.run([*command, name]).returncode]
    if not chosen:
        minutes = (time.perf_counter() - start) / 60
        Table("gpu", DEVICE, keep=not REHEARSAL).add("all of this", "minutes", minutes, "<= 10")
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
