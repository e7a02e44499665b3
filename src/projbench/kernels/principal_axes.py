"""The two directions of greatest variance, quickly and on either device."""

import torch
from torch import Tensor

from projbench.kernels.outliers import far_rows
from projbench.kernels.products import full_precision, row_products

_SAMPLE_ROWS = 20_000


def principal_axes(rows: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """By subspace iteration on a sample: ``(rows - centre) / unit @ axes`` are the components."""
    chosen = torch.randperm(len(rows), generator=generator)[:_SAMPLE_ROWS].to(rows.device)
    sample = rows[chosen]
    if (far := far_rows(sample)).any():
        sample = sample[~far]
    centre = sample.mean(dim=0)
    unit = sample.sub_(centre).abs().max().clamp_min(1e-30)
    sample = sample.div_(unit).float()
    basis = torch.randn(rows.shape[1], 16, generator=generator).to(sample)
    with full_precision(rows.device):
        for _ in range(4):
            basis = torch.linalg.qr((row_products(sample, basis.T).T @ sample).T).Q
        scores = row_products(sample, basis.T).double()
        turn = torch.linalg.eigh((scores.T @ scores).cpu()).eigenvectors.flip(1)[:, :2]
        axes = basis @ turn.to(basis)
    axes = axes * axes.gather(0, axes.abs().argmax(dim=0, keepdim=True)).sign()
    return centre, unit, torch.nn.functional.pad(axes, (0, 2 - axes.shape[1]))
