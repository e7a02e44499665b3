"""t-SNE's P: Gaussian affinities of a set perplexity over each row's neighbours, symmetrised."""

import math
from typing import NamedTuple

from torch import Tensor

from projbench.kernels.device import hot_loops


class Affinities(NamedTuple):
    """A symmetric matrix in CSR form, summing to 1."""

    starts: Tensor
    columns: Tensor
    values: Tensor


def joint_affinities(indices: Tensor, distances: Tensor, perplexity: float) -> Affinities:
    """Overwrites the squared ``distances``, which at a million rows are too large to copy."""
    for block in distances.split(2**20 if distances.is_cuda else 2048):
        block.copy_(conditional_affinities(block, perplexity))
    distances /= 2 * len(distances)
    return Affinities(*hot_loops(distances.device).symmetrise(indices, distances))


def conditional_affinities(distances: Tensor, perplexity: float) -> Tensor:
    """Solve each row's precision by Newton's method on its logarithm, kept within a bracket."""
    gaps = distances - distances.amin(dim=1, keepdim=True)
    gaps /= gaps.mean(dim=1, keepdim=True).clamp_min(1e-37)
    log_precision = gaps.new_full((len(gaps), 1), 1.5)
    low, high = log_precision - 21.5, log_precision + 58.5
    for _ in range(60):
        # Weights under e^-50 are nothing, and denormal numbers would slow every later step.
        energy = (gaps * log_precision.exp()).clamp_max_(50)
        weights = energy.neg().exp_()
        total = weights.sum(dim=1, keepdim=True)
        weighted = weights * energy
        mean = weighted.sum(dim=1, keepdim=True) / total
        variance = weighted.mul_(energy).sum(dim=1, keepdim=True) / total - mean * mean
        excess = total.log() + mean - math.log(perplexity)  # of the entropy
        # A row with more tied nearest neighbours than the perplexity can go no lower.
        settled = (excess.abs() < 1e-5) | ((excess > 0) & (mean < 1e-7))
        if settled.all():
            break
        low, high = log_precision.where(excess > 0, low), high.where(excess > 0, log_precision)
        guess = log_precision + (excess / variance.clamp_min(1e-12)).clamp_(-2, 2)
        guess = guess.where((guess > low) & (guess < high), (low + high) / 2)
        log_precision = log_precision.where(settled, guess)
    return weights.div_(total)
