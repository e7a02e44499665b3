"""The papers' networks as anyone would first write them in PyTorch: the baseline for training."""

import copy
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional


def _stack(widths: list[int], he: bool) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layer = nn.Linear(inputs, outputs)
        (nn.init.kaiming_uniform_ if he else nn.init.xavier_uniform_)(layer.weight)
        nn.init.constant_(layer.bias, 1e-4)
        layers += [layer, nn.ReLU()]
    return nn.Sequential(*layers[:-1])


def train_nnp(rows: np.ndarray, layout: np.ndarray, device: str) -> nn.Module:
    x = torch.tensor(rows, device=device)
    y = torch.tensor((layout - layout.min(axis=0)) / np.ptp(layout, axis=0), device=device)
    held, kept = torch.randperm(len(x), device=device).tensor_split([len(x) // 20])
    inputs = torch.cat([x[kept], x[kept] + 0.01 * torch.randn_like(x[kept])])
    targets = y[kept].repeat(2, 1)
    model = nn.Sequential(_stack([x.shape[1], 600, 240, 600, 2], True), nn.Sigmoid()).to(device)
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, eps=1e-7)
    best, best_loss, waited = model, np.inf, 0
    while waited < 10:
        for batch in torch.randperm(len(inputs), device=device).split(32):
            optimizer.zero_grad()
            functional.l1_loss(model(inputs[batch]), targets[batch]).backward()
            optimizer.step()
        with torch.no_grad():
            loss, waited = float(functional.l1_loss(model(x[held]), y[held])), waited + 1
        if loss < best_loss:
            best, best_loss, waited = copy.deepcopy(model), loss, 0
    return best


def train_autoencoder(rows: np.ndarray, classes: np.ndarray | None, device: str) -> nn.Module:
    """SSNP if there are classes."""
    x, ssnp = torch.tensor(rows, device=device), classes is not None
    encoder = nn.Sequential(
        _stack([x.shape[1], 512, 128, 32, 2], ssnp), nn.Tanh() if ssnp else nn.Identity()
    )
    decoder = nn.Sequential(_stack([2, 32, 128, 512], ssnp), nn.ReLU())
    heads = [_stack([512, x.shape[1]], ssnp)]
    if classes is not None:
        y = torch.tensor(classes, device=device).long()
        heads.append(_stack([512, int(y.max()) + 1], ssnp))
    optimizer = torch.optim.Adam(
        nn.ModuleList([encoder, decoder, *heads]).to(device).parameters(), 1e-3, eps=1e-7
    )
    for _ in range(10):
        for batch in torch.randperm(len(x), device=device).split(32):
            optimizer.zero_grad()
            hidden = decoder(encoder(x[batch]))
            loss = functional.binary_cross_entropy_with_logits(heads[0](hidden), x[batch])
            if ssnp:
                loss = loss + functional.cross_entropy(heads[1](hidden), y[batch])
            loss.backward()
            optimizer.step()
    return encoder


@torch.no_grad()
def project(model: nn.Module, rows: np.ndarray, device: str) -> np.ndarray:
    parts: list[Tensor] = [model(part.to(device)) for part in torch.from_numpy(rows).split(2048)]
    return torch.cat(parts).cpu().numpy()
