"""The networks' projection beside its bare matrix products, and the tuned recipes beside a plain
PyTorch loop at the papers' settings: on unseen rows, as means over three seeds.

python -m bench.networks [projection] [DATASET | FILE.npz]...
"""

import sys
from pathlib import Path

import numpy as np
import torch
from sklearn.cluster import KMeans

from bench import plain
from bench.common import Table, grown_mnist, peak_memory, shuffled, timed
from projbench import NNP, SSNP, TSNE, Autoencoder, score_layouts
from projbench.kernels.products import row_products

METRICS = ["trustworthiness", "continuity", "neighborhood_hit"]
# The estimator, and how many times faster it should train and project.
NETWORKS = {
    "NNP": (lambda **params: NNP(teacher="precomputed", **params), 4, 2),
    "SSNP": (lambda **params: SSNP(labels="given", **params), 3, 1),
    "SSNP, k-means": (SSNP, 3, 1),
    "AE": (Autoencoder, 2, 1),
}


def bare_products(rows: np.ndarray, weights: list[torch.Tensor]) -> None:
    for values in torch.from_numpy(rows).split(2048):
        for weight in weights:
            values = row_products(values, weight)


def projection(table: Table) -> None:
    rows, labels = grown_mnist(1_000_000)
    targets = {"NNP": rows[:2000, 400:402], "SSNP": labels[:2000], "AE": None}
    for recipe in "paper", "tuned":
        for name, target in targets.items():
            model = NETWORKS[name][0](recipe=recipe, epochs=1, device="cpu").fit(
                rows[:2000], target
            )
            weights = [torch.from_numpy(weight) for weight, _ in model.encoder_.layers]
            model.transform(rows[:10_000])
            with peak_memory() as memory:
                seconds, layout = timed(model.transform, rows)
            case = f"{name}, {recipe}; 1M x 784"
            table.add(case, "projection, s", seconds)
            table.add(
                case,
                "over its bare products",
                seconds / timed(bare_products, rows, weights)[0],
                "<= 1.25",
            )
            table.add(
                case, "MB beyond input and output", (memory.host - layout.nbytes) / 1e6, "<= 300"
            )


def recipes(table: Table, dataset: str) -> None:
    rows, labels = shuffled(dataset)
    size = min(5000, len(rows) // 2)
    train, unseen = rows[:size], slice(size, size + 10_000)
    many = np.resize(rows[unseen], (min(50_000, 5 * 10**7 // rows.shape[1]), rows.shape[1]))
    figures: dict[str, list[list[float]]] = {name: [] for name in NETWORKS}
    for seed in range(3):
        targets = {
            "NNP": TSNE(device="cpu", random_state=seed).fit_transform(train),
            "SSNP": labels[:size],
            "SSNP, k-means": KMeans(2 * len(np.unique(labels)), random_state=seed).fit_predict(
                train
            ),
            "AE": None,
        }
        for name, (make, _, _) in NETWORKS.items():
            given = {"prepared" if name == "SSNP, k-means" else "y": targets[name]}
            make(epochs=1, device="cpu").fit(train, **given).transform(many)
            torch.manual_seed(seed)
            baseline = plain.train_nnp if name == "NNP" else plain.train_autoencoder
            slow, theirs = timed(baseline, train, targets[name], "cpu")
            fast, ours = timed(make(device="cpu", random_state=seed).fit, train, **given)
            layouts = {
                "plain": plain.project(theirs, rows[unseen], "cpu"),
                "tuned": ours.transform(rows[unseen]),
            }
            scores = score_layouts(rows[unseen], layouts, labels[unseen], metrics=METRICS)
            projecting = (
                timed(plain.project, theirs, many, "cpu")[0],
                timed(ours.transform, many)[0],
            )
            values = [scores[kind][metric].value for metric in METRICS for kind in layouts]
            figures[name].append([slow, fast, *projecting, *values])
    for name, (_, training, projecting_goal) in NETWORKS.items():
        case, means = f"{name}; {Path(dataset).stem}", np.mean(figures[name], axis=0).reshape(-1, 2)
        table.add(case, "tuned training, s", means[0, 1])
        table.add(case, "times faster to train", means[0, 0] / means[0, 1], f">= {training}")
        table.add(
            case, "times faster to project", means[1, 0] / means[1, 1], f">= {projecting_goal}"
        )
        for metric, (before, after) in zip(METRICS, means[2:], strict=True):
            must_gain = name == "NNP" and dataset == "mnist" and metric != "continuity"
            table.add(case, f"{metric}", after)
            table.add(
                case,
                f"{metric} minus the plain loop's",
                after - before,
                f">= {0.01 if must_gain else -0.005}",
            )


if __name__ == "__main__":
    for case in sys.argv[1:] or ["projection", "mnist", "fashion-mnist", "reuters", "digits"]:
        if case == "projection":
            projection(Table("networks"))
        else:
            recipes(Table("networks"), case)
