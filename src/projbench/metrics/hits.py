"""Neighbourhood hit. Rows with no label take no part: neither as queries nor as neighbours."""

import numpy as np
import torch

from projbench.kernels.ranks import nearest_and_ranks
from projbench.kernels.space import Space


def same_class(classes: np.ndarray, queries: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """Per query and neighbour, nearest first. ``classes`` are by position."""
    return classes[neighbors] == classes[queries, None]


def labelled_neighbors(
    layout: Space, labelled: np.ndarray, queries: np.ndarray, k: int
) -> np.ndarray:
    """Each query's nearest among the ``labelled`` positions, of which it is one."""
    points = layout.take(torch.from_numpy(labelled).to(layout.device)).cpu().numpy()
    space = Space(points, np.arange(len(points)), layout.device, float(np.abs(points).max()))
    asking = torch.from_numpy(np.searchsorted(labelled, queries)).to(layout.device)
    nearest = nearest_and_ranks(space, asking, k, asking.new_empty(len(asking), 0))[0]
    return labelled[nearest.cpu().numpy()]
