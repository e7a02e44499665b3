"""The built-in t-SNE beside scikit-learn and openTSNE: warm, same threads, all at defaults.

python -m bench.tsne [CASE...]
"""

import sys
from collections.abc import Callable

import numpy as np
import torch

from bench.common import Table, generated, peak_memory, shuffled, timed
from projbench import TSNE, score_layouts
from projbench.data.synthetic import Blobs
from projbench.estimators.tsne.affinities import Affinities, joint_affinities
from projbench.kernels.device import hot_loops, resolve_device
from projbench.kernels.neighbors import neighbor_graph

# Data set, rows, peers, and how many times faster than the faster peer.
CASES = {
    "mnist-1k": ("mnist", 1_000, ["scikit-learn", "openTSNE"], 3),
    "mnist-3k": ("mnist", 3_000, ["scikit-learn", "openTSNE"], 3),
    "mnist-10k": ("mnist", 10_000, ["scikit-learn", "openTSNE"], 10),
    "mnist-70k": ("mnist", 70_000, ["openTSNE"], 8),
    "fashion-10k": ("fashion-mnist", 10_000, ["scikit-learn", "openTSNE"], 3),
    "fashion-70k": ("fashion-mnist", 70_000, ["openTSNE"], 3),
    "reuters-8k": ("reuters", 8_432, ["scikit-learn", "openTSNE"], 3),
    "blobs-1m": ("blobs", 1_000_000, ["openTSNE"], 5),
}
_COMPARED = ("projbench", "openTSNE")


def peer(name: str, seed: int = 0) -> Callable[[np.ndarray], np.ndarray]:
    import openTSNE
    from sklearn import manifold

    threads = torch.get_num_threads()
    if name == "openTSNE":
        return lambda rows: np.array(openTSNE.TSNE(n_jobs=threads, random_state=seed).fit(rows))
    return manifold.TSNE(n_jobs=threads, random_state=seed).fit_transform


def exact_affinities(rows: np.ndarray) -> Affinities:
    graph = neighbor_graph(torch.from_numpy(rows).to(resolve_device("auto")), 90, 0, exact=True)
    return joint_affinities(graph.indices, graph.distances, 30)


def exact_kl(affinities: Affinities, layout: np.ndarray) -> float:
    starts, columns, p = affinities
    points = torch.tensor(layout, dtype=torch.float32, device=p.device).contiguous()
    normaliser = (hot_loops(p.device).exact_repulsion(points)[1].double() - 1).sum()
    squares = (points.repeat_interleave(starts.diff(), 0) - points[columns]).square().sum(1)
    return float(torch.xlogy(p.double(), p * (1 + squares) * normaliser).sum())


def true_recall(rows: np.ndarray) -> float:
    """Of the approximate search, on 1,000 rows, against scikit-learn's brute force."""
    from sklearn.neighbors import NearestNeighbors

    graph = neighbor_graph(torch.from_numpy(rows), 90, 0, exact=False)
    sample = np.random.default_rng(1).choice(len(rows), 1000, replace=False)
    order = graph.order.numpy()
    search = NearestNeighbors(n_neighbors=91, algorithm="brute").fit(rows)
    truth = search.kneighbors(rows[order[sample]], return_distance=False)
    found = order[graph.indices.numpy()[sample]]
    return float(np.mean([np.isin(a, b).mean() for a, b in zip(found, truth, strict=True)]))


def compare_quality(
    table: Table,
    case: str,
    rows: np.ndarray,
    labels: np.ndarray,
    layouts: dict[str, list[np.ndarray]],
) -> None:
    """Means over each library's layouts, which are one per seed."""
    flat = {f"{name} {i}": one for name in _COMPARED for i, one in enumerate(layouts[name])}
    metrics = ["trustworthiness", "neighborhood_hit"]
    scores = score_layouts(rows, flat, labels, metrics=metrics, queries=20_000)
    for metric in metrics:
        ours, theirs = np.reshape([found[metric].value for found in scores.values()], (2, -1)).mean(
            1
        )
        table.add(case, metric, ours)
        table.add(case, f"{metric} minus openTSNE's", ours - theirs, ">= -0.003")
    if len(rows) <= 70_000:
        affinities = exact_affinities(rows)
        ours, theirs = np.reshape(
            [exact_kl(affinities, one) for one in flat.values()], (2, -1)
        ).mean(1)
        table.add(case, "KL", ours)
        table.add(case, "KL over openTSNE's", ours / theirs, "<= 1.01")


def run_case(table: Table, case: str) -> None:
    name, size, peers, factor = CASES[case]
    rows, labels = generated(Blobs(), size) if name == "blobs" else shuffled(name)
    rows, labels = rows[:size], labels[:size]
    model = TSNE(device="cpu", random_state=0)
    with peak_memory() as memory:
        seconds, ours = timed(model.fit_transform, rows, repeats=1 if size > 70_000 else 3)
    table.add(case, "projbench, s", seconds)
    if name == "blobs":
        table.add(case, "whole process's peak, GB", memory.host_peak / 1e9, "<= 6")
    layouts, fastest = {"projbench": [ours]}, np.inf
    for library in peers:
        theirs, layout = timed(peer(library), rows)
        layouts[library] = [layout]
        table.add(case, f"{library}, s", theirs)
        fastest = min(fastest, theirs)
    table.add(case, "times faster than the faster peer", fastest / seconds, f">= {factor}")

    # On a thousand rows, one seed's scores vary by more than the margin.
    for seed in range(1, 10_000 // size):
        layouts["projbench"].append(TSNE(device="cpu", random_state=seed).fit_transform(rows))
        layouts["openTSNE"].append(peer("openTSNE", seed)(rows))
    compare_quality(table, case, rows, labels, layouts)
    if size == 70_000 or name == "reuters":
        table.add(case, "recall of the approximate search", true_recall(rows), ">= 0.95")


def main(cases: list[str]) -> None:
    table = Table("tsne")
    other_rows = generated(Blobs(), 5000)[0]
    TSNE(device="cpu", neighbors="approximate").fit(other_rows)
    for library in "scikit-learn", "openTSNE":
        peer(library)(other_rows[:1000])
    for case in cases:
        run_case(table, case)


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
