"""The matrix product that neighbour search, scoring and projection spend their time in."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

# Below this many multiplications, preparing a oneDNN call costs more than it saves.
_SMALL_PRODUCT = 4_000_000


def row_products(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """``left @ right.T + bias``, as a contiguous matrix."""
    rows, width = left.shape
    if left.is_cuda or left.dtype != torch.float32 or rows * right.numel() < _SMALL_PRODUCT:
        return functional.linear(left, right, bias)
    # torch.mm goes to MKL, which leaves AVX-512 unused on AMD chips. A 1 x 1 convolution is the
    # same product through oneDNN, and runs 2.5 times as fast there.
    image = left.contiguous().view(1, rows, 1, width).permute(0, 3, 1, 2)
    result = functional.conv2d(image, right.contiguous()[:, :, None, None], bias)
    return result.permute(0, 2, 3, 1).reshape(rows, len(right)).contiguous()


def distance_factors(rows: Tensor) -> Tensor:
    """Rows extended to ``[x, 1, |x|^2]``: the column side of a squared-distance product."""
    extended = rows.new_empty(len(rows), rows.shape[1] + 2)
    extended[:, :-2] = rows
    extended[:, -2] = 1
    extended[:, -1] = torch.linalg.vector_norm(rows, dim=1).square_()
    return extended


def query_factors(factors: Tensor) -> Tensor:
    """``[-2q, |q|^2, 1]``, whose product with ``distance_factors`` is the squared distance."""
    queries = factors * -2
    queries[:, -2] = factors[:, -1]
    queries[:, -1] = 1
    return queries


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Hold products to IEEE float32, whatever TF32, bfloat16 or autocast the caller has set."""
    backends = torch.backends
    settings = [backends.cuda.matmul, backends.mkldnn.matmul, backends.mkldnn.conv]  # type: ignore[attr-defined]
    before = [setting.fp32_precision for setting in settings]
    try:
        for setting in settings:
            setting.fp32_precision = "ieee"
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        for setting, value in zip(settings, before, strict=True):
            setting.fp32_precision = value


def as_tensor(array: np.ndarray) -> Tensor:
    """A tensor for reading only, sharing the array's memory if it is contiguous."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        contiguous = np.ascontiguousarray(array)
        # A reversed axis of length one counts as contiguous, yet torch refuses its stride.
        return torch.from_numpy(contiguous.reshape(-1).reshape(contiguous.shape))
