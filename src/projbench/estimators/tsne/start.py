"""Where t-SNE's points begin."""

import numpy as np
import torch
from torch import Tensor

from projbench.data.arrays import check_matrix
from projbench.errors import InputError
from projbench.kernels.outliers import far_rows
from projbench.kernels.principal_axes import principal_axes
from projbench.kernels.products import full_precision

_SPREAD = 1e-4
MAX_GIVEN_SPAN = 1000.0


def starting_layout(rows: Tensor, init: str | np.ndarray, seed: int) -> Tensor:
    generator = torch.Generator().manual_seed(seed)
    noise = torch.randn(len(rows), 2, generator=generator).to(rows.device)
    if not isinstance(init, str):
        return _given(init, len(rows)).to(rows.device)
    if init == "random":
        return noise * _SPREAD
    centre, unit, axes = principal_axes(rows, generator)
    step = max(1, (2**26 if rows.is_cuda else 2**18) // rows.shape[1])
    with full_precision(rows.device):
        points = torch.cat([(part - centre).div_(unit).float() @ axes for part in rows.split(step)])
    if (far := far_rows(rows)).any():
        points = points.nan_to_num_().clamp(*points[~far].aminmax(dim=0))
    # The jitter lets equal rows part, and gives data on a line a second dimension.
    return (points / points[:, 0].std().clamp_min(1e-30) + noise / 100) * _SPREAD


def _given(init: np.ndarray, size: int) -> Tensor:
    points = check_matrix(init, "init").matrix.astype(np.float64)
    if points.shape != (size, 2):
        raise InputError(f"init must have shape ({size}, 2), not {points.shape}.")
    span = np.ptp(points, axis=0).max()
    if not 0 < span <= MAX_GIVEN_SPAN:
        raise InputError(
            f"init spans {span:g} units, and t-SNE can start from more than 0 up to "
            f"{MAX_GIVEN_SPAN:g}. Rescale it; a standard deviation of 1e-4 is usual."
        )
    return torch.tensor(points - points.mean(axis=0), dtype=torch.float32).contiguous()
