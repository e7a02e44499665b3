"""Brute-force float64 versions of the metrics and of t-SNE, written from their definitions."""

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.distance import pdist, squareform
from scipy.stats import entropy, spearmanr


def distances(rows, metric="euclidean"):
    rows = np.asarray(rows.toarray() if hasattr(rows, "toarray") else rows, np.float64)
    if metric == "cosine":
        rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        squared = np.round(pdist(rows, "sqeuclidean"), 25)
    else:
        squared = pdist(rows, "sqeuclidean")
    mantissa, exponent = np.frexp(squared)  # equal to eleven digits is a tie
    return np.sqrt(np.ldexp(np.round(mantissa * 2**39) / 2**39, exponent))


def ranks(condensed, seed):
    """ranks[i, j]: j's place among i's neighbours, ties going to the earlier in a seeded order."""
    square = squareform(condensed)
    np.fill_diagonal(square, -1)
    order = np.random.default_rng(seed).permutation(len(square))
    return order[np.argsort(square[:, order], axis=1, kind="stable")].argsort(axis=1)


def row_scores(rows, layout, labels=None, k=7, metric="euclidean", seed=0):
    high, low = ranks(distances(rows, metric), seed), ranks(distances(layout), seed)
    n = len(high)
    near_high, near_low = (high > 0) & (high <= k), (low > 0) & (low <= k)
    scale = 2 / (k * (2 * n - 3 * k - 1))
    scores = {
        "trustworthiness": 1 - scale * ((high - k) * (near_low & ~near_high)).sum(axis=1),
        "continuity": 1 - scale * ((low - k) * (near_high & ~near_low)).sum(axis=1),
        "knn_recall": (near_high & near_low).sum(axis=1) / k,
    }
    if labels is not None:
        scores["neighborhood_hit"] = (near_low & (labels[:, None] == labels)).sum(axis=1) / k
    return scores


def scores(rows, layout, labels=None, k=7, metric="euclidean", seed=0):
    found = {
        name: v.mean() for name, v in row_scores(rows, layout, labels, k, metric, seed).items()
    }
    d, e = distances(rows, metric), distances(layout)
    if np.ptp(d) and np.ptp(e):
        found["shepard_correlation"] = spearmanr(d, e).statistic
    if d.any():
        d, e = d / d.max(), e / (e.max() or 1)
        best = (d @ e) / (e @ e) if e.any() else 0
        found["stress"] = np.sum((d - best * e) ** 2) / (d @ d)
    return found


def tsne_p(rows, perplexity):
    """Dense P over each row's 3 x perplexity nearest neighbours."""
    squared = squareform(pdist(np.asarray(rows, np.float64), "sqeuclidean"))
    np.fill_diagonal(squared, np.inf)
    p = np.zeros_like(squared)
    for i, row in enumerate(squared):
        near = np.argsort(row)[: min(len(row) - 1, int(3 * perplexity))]
        gaps = row[near] - row[near].min()
        log_beta = brentq(
            lambda b, gaps=gaps: entropy(np.exp(-np.exp(b) * gaps)) - np.log(perplexity), -30, 30
        )
        p[i, near] = np.exp(-np.exp(log_beta) * gaps)
    p /= p.sum(axis=1, keepdims=True)
    return (p + p.T) / (2 * len(p))


def tsne_kl_and_gradient(p, layout):
    layout = np.asarray(layout, np.float64)
    w = 1 / (1 + squareform(pdist(layout, "sqeuclidean")))
    np.fill_diagonal(w, 0)
    q = w / w.sum()
    pull = (p - q) * w
    kl = np.sum(p[p > 0] * np.log(p[p > 0] / q[p > 0]))
    return kl, 4 * (pull.sum(axis=1)[:, None] * layout - pull @ layout)
