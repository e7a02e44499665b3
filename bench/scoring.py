"""The scorer beside scikit-learn, ZADU and its own matrix product, warm.

python -m bench.scoring
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.manifold import trustworthiness

from bench.common import Table, generated, grown_mnist, peak_memory, shuffled, timed
from projbench import NNP, TSNE, score, score_layouts
from projbench.data.synthetic import Manifolds
from projbench.kernels.products import row_products

THREE = ["trustworthiness", "continuity", "neighborhood_hit"]


def beside_peers(table: Table) -> None:
    from zadu import zadu

    case, (rows, labels) = (
        "exact T, C, NH; MNIST 10K",
        (part[:10_000] for part in shuffled("mnist")),
    )
    layout = TSNE(device="cpu", random_state=0).fit_transform(rows)
    ours, found = timed(score, rows, layout, labels, metrics=THREE, device="cpu", repeats=5)
    table.add(case, "projbench, s", ours)
    theirs, value = timed(trustworthiness, rows, layout, n_neighbors=7, repeats=3)
    table.add(case, "scikit-learn's T alone, s", theirs)
    table.add(case, "times faster than scikit-learn", theirs / ours, ">= 6")
    table.add(case, "difference from its T", abs(value - found["trustworthiness"].value), "<= 1e-5")
    spec = [{"id": name, "params": {"k": 7}} for name in ("tnc", "nh")]
    zadu.ZADU(spec, rows[:500]).measure(layout[:500], labels[:500])
    theirs, _ = timed(lambda: zadu.ZADU(spec, rows).measure(layout, labels))
    table.add(case, "ZADU's three, s", theirs)
    table.add(case, "times faster than ZADU", theirs / ours, ">= 50")


def bare_product(rows: np.ndarray, queries: int) -> float:
    """The quicker of the two ways that torch has of multiplying."""
    matrix = torch.from_numpy(rows)

    def multiply(product: object, part: torch.Tensor) -> None:
        for tile in part.split(1024):
            product(matrix[:queries], tile)

    ways = [row_products, torch.nn.functional.linear]
    return timed(
        multiply, min(ways, key=lambda way: timed(multiply, way, matrix[:30_000])[0]), matrix
    )[0]


def million_rows(table: Table) -> None:
    case, (rows, labels) = "all metrics; 1M x 784", grown_mnist(1_000_000)
    layout = NNP(device="cpu", random_state=0).fit(rows[:10_000]).transform(rows)
    with peak_memory() as memory:
        seconds, found = timed(score, rows, layout, labels, device="cpu")
    table.add(case, "projbench, s", seconds)
    table.add(case, "over the bare product", seconds / bare_product(rows, 2000), "<= 1.6")
    table.add(case, "GB beyond the input", memory.host / 1e9, "<= 1")
    for name in THREE[:2]:
        table.add(
            case, f"half-width of {name}", (found[name].high - found[name].low) / 2, "<= 0.002"
        )


def ten_layouts(table: Table) -> None:
    case, (rows, labels) = "ten layouts; MNIST 70K", shuffled("mnist")
    components = PCA(11, random_state=0).fit_transform(rows)
    layouts = {str(i): components[:, i : i + 2] for i in range(10)}  # poor layouts cost the most
    one, _ = timed(score, rows, layouts["0"], labels, device="cpu", repeats=3)
    ten, _ = timed(score_layouts, rows, layouts, labels, device="cpu", repeats=3)
    table.add(case, "one layout, s", one)
    table.add(case, "ten over one", ten / one, "<= 3")


def whole_process(table: Table) -> None:
    rows = shuffled("mnist")[0][:1000]
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("rows.npy", "layout.npy")]
        np.save(files[0], rows)
        np.save(files[1], PCA(2).fit_transform(rows))
        command = [sys.executable, "-m", "projbench", "score", *files]
        seconds, _ = timed(subprocess.run, command, check=True, capture_output=True, repeats=3)
    table.add("projbench score; 1K rows", "whole process, s", seconds, "<= 4")


def widths(table: Table) -> None:
    for features, size in (16, 1_000_000), (50, 1_000_000), (5000, 100_000):
        rows, labels = generated(Manifolds(features=features), size)
        layout = PCA(2, random_state=0).fit(rows[:2000]).transform(rows)
        small, large = (
            timed(score, rows[:n], layout[:n], labels[:n], queries=2000, device="cpu")[0]
            for n in (size // 10, size)
        )
        case = f"{size:,} x {features:,}"
        table.add(case, "all metrics, 2,000 queries, s", large)
        table.add(case, "over a tenth of the rows", large / small, "<= 12")


CASES = {
    case.__name__: case for case in (beside_peers, million_rows, ten_layouts, whole_process, widths)
}

if __name__ == "__main__":
    warm = shuffled("mnist")[0][-3000:]
    score(warm, warm[:, 400:402], device="cpu")
    for name in sys.argv[1:] or CASES:
        CASES[name](Table("scoring"))
