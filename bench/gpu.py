"""Every GPU test and GPU benchmark, within 8 minutes. Needs MNIST, but neither Ray nor the
report's libraries.

python -m bench.gpu [CASE...]
"""

import subprocess
import sys
import time

import numpy as np
import torch

from bench import plain
from bench.common import Table, generated, grown_mnist, shuffled, timed
from bench.tsne import exact_affinities, exact_kl
from projbench import NNP, SSNP, TSNE, Autoencoder, score
from projbench.data.synthetic import Blobs

THREE = ["trustworthiness", "continuity", "neighborhood_hit"]


def tests(table: Table) -> None:
    folders = ["tests/kernels", "tests/metrics", "tests/estimators", "tests/methods"]
    folders.append("tests/runner/test_clock.py")
    status = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-m", "gpu", *folders]
    ).returncode
    table.add("GPU tests", "pytest's exit status", status, "<= 0")


def tsne(table: Table) -> None:
    for case, (rows, labels), limit in [
        ("t-SNE; MNIST 70K", shuffled("mnist"), 1),
        ("t-SNE; blobs 1M x 50", generated(Blobs(), 1_000_000), 10),
    ]:
        TSNE(device="cuda", random_state=1).fit(rows)
        model = TSNE(device="cuda", random_state=0)
        seconds, layout = timed(model.fit_transform, rows, repeats=3)
        table.add(case, "host array to host array, s", seconds, f"<= {limit}")
        for stage, part in model.stage_seconds_.items():
            table.add(case, f"of which {stage}, s", part)
        table.add(case, "neighbour recall", model.neighbor_recall_, ">= 0.95")
        for name, estimate in score(rows, layout, labels, metrics=THREE, queries=20_000).items():
            table.add(case, name, estimate.value)
        if len(rows) <= 70_000:
            table.add(case, "KL", exact_kl(exact_affinities(rows), layout))


def scoring(table: Table) -> None:
    case, (rows, labels) = "scoring; 1M x 784", grown_mnist(1_000_000)
    layout = NNP(device="cuda", random_state=0).fit(rows[:10_000]).transform(rows)
    score(rows[:40_000], layout[:40_000], labels[:40_000], queries="all", device="cuda")
    seconds, exact = timed(score, rows, layout, labels, metrics=THREE, queries="all", device="cuda")
    table.add(case, "exact T, C and NH, s", seconds, "<= 60")
    seconds, sampled = timed(score, rows, layout, labels, device="cuda")
    table.add(case, "all metrics, sampled, s", seconds)
    table.add(case, "sampled T minus exact T", sampled[THREE[0]].value - exact[THREE[0]].value)


def networks(table: Table) -> None:
    rows, labels = grown_mnist(1_000_000)
    train, classes = rows[:5000], labels[:5000]
    teacher = TSNE(device="cuda", random_state=0).fit_transform(train)
    copy, _ = timed(lambda: torch.from_numpy(rows).cuda().shape, repeats=3)
    table.add("1M x 784", "plain host-to-device copy, s", copy)
    plain.train_autoencoder(train[:200], classes[:200], "cuda")
    for name, kind, params, target, baseline in [
        ("NNP", NNP, {"teacher": "precomputed"}, teacher, plain.train_nnp),
        ("SSNP", SSNP, {"labels": "given"}, classes, plain.train_autoencoder),
        ("AE", Autoencoder, {}, None, plain.train_autoencoder),
    ]:
        torch.manual_seed(0)
        slow, _ = timed(baseline, train, target, "cuda")
        table.add(f"{name}; MNIST 5K", "plain loop, s", slow)
        for recipe in "paper", "tuned":
            model = kind(recipe=recipe, device="cuda", random_state=0, **params)
            kind(**model.get_params() | {"epochs": 1}).fit(train, target).transform(rows[:100_000])
            seconds, _ = timed(model.fit, train, target)
            goal = ">= 5" if recipe == "tuned" else ""
            table.add(f"{name}; MNIST 5K", f"{recipe}: times faster to train", slow / seconds, goal)
            seconds, layout = timed(model.transform, rows, repeats=3)
            table.add(
                f"{name}; 1M x 784", f"{recipe}: projection over the copy", seconds / copy, "<= 1.3"
            )
            on_cpu = model.set_params(device="cpu").transform(rows[-50_000:])
            error = np.abs(layout[-50_000:] - on_cpu).max()
            table.add(
                f"{name}; 1M x 784", f"{recipe}: largest difference from the CPU", error, "<= 0.001"
            )


CASES = {case.__name__: case for case in (tests, tsne, networks, scoring)}

if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("torch finds no GPU here.")
    start, results = time.perf_counter(), Table("gpu", "cuda")
    for name in sys.argv[1:] or CASES:
        CASES[name](results)
    if not sys.argv[1:]:
        results.add("all of this", "minutes", (time.perf_counter() - start) / 60, "<= 8")
