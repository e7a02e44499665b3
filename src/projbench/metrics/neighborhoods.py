"""Metrics of each row's k nearest neighbours. Every function gives one score per query."""

from typing import NamedTuple

import numpy as np


class Neighborhoods(NamedTuple):
    """A row per query and a column per neighbour, nearest first."""

    size: int  # rows in all
    data_ranks: np.ndarray  # of the layout's neighbours, in the data
    layout_ranks: np.ndarray  # of the data's neighbours, in the layout
    rough_ranks: np.ndarray | None  # like data_ranks, but estimated, and for many more rows


def trustworthiness(found: Neighborhoods, k: int) -> np.ndarray:
    """Venna and Kaski (2001): how far in the data the layout's false neighbours really are."""
    return rank_score(found.data_ranks[:, :k], found.size)


def continuity(found: Neighborhoods, k: int) -> np.ndarray:
    """Trustworthiness with the two spaces exchanged."""
    return rank_score(found.layout_ranks[:, :k], found.size)


def knn_recall(found: Neighborhoods, k: int) -> np.ndarray:
    return (found.data_ranks[:, :k] <= k).mean(axis=1)


def rank_score(ranks: np.ndarray, size: int) -> np.ndarray:
    k = ranks.shape[1]
    worst = k * (2 * size - 3 * k - 1) / 2
    return 1 - np.maximum(ranks - k, 0).sum(axis=1) / worst
