"""Dense layers as plain tensors: a module's bookkeeping would cost more than these products."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from projbench.kernels.principal_axes import principal_axes

_MASKS = 1021  # dropout masks drawn ahead; drawing one per row costs as much as the first layer

_PCA_SPREAD = 3.0

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda values: values,
    "tanh": torch.tanh,
    "relu": torch.relu,
    "leaky_relu": lambda values: functional.leaky_relu(values, 0.3),  # Keras's slope
    "sigmoid": torch.sigmoid,
}


class Layer(NamedTuple):
    weight: Tensor  # outputs x inputs
    bias: Tensor


def new_layers(
    widths: Sequence[int], init: str, generator: torch.Generator, device: torch.device
) -> list[Layer]:
    layers = []
    for inputs, outputs in pairwise(widths):
        limit = {
            "he": math.sqrt(6 / inputs),
            "glorot": math.sqrt(6 / (inputs + outputs)),
            "uniform": 0.05,
        }[init]
        weight = torch.empty(outputs, inputs).uniform_(-limit, limit, generator=generator)
        bias = torch.full((outputs,), 1e-4)
        layers.append(Layer(*(part.to(device).requires_grad_() for part in (weight, bias))))
    return layers


def forward(
    layers: Sequence[Layer], values: Tensor, product: Callable[..., Tensor] = functional.linear
) -> Tensor:
    """ReLU after every layer but the last."""
    for layer in layers[:-1]:
        values = product(values, *layer).relu_()
    return product(values, *layers[-1])


def input_dropout(
    share: float, features: int, generator: torch.Generator, device: torch.device
) -> Callable[[Tensor, Tensor], Tensor]:
    if not share:
        return lambda given, _: given
    kept = torch.rand(_MASKS, features, generator=generator) >= share
    masks = (kept / (1 - share)).to(device)
    # The batch's shuffled row numbers, moved along by one, are fresh random numbers for free.
    return lambda given, batch: masks.index_select(0, batch.roll(1) % _MASKS).mul_(given)


@torch.no_grad()
def start_as_pca(encoder: list[Layer], inputs: Tensor, generator: torch.Generator) -> None:
    """Make the encoder begin as PCA, whose global order training then refines instead of tearing.

    Each component passes through two ReLU units of every layer, one for each sign.
    """
    axes = principal_axes(inputs, generator)[2]
    axes = axes / (inputs @ axes[:, 0]).std().clamp_min(1e-6) * _PCA_SPREAD
    signs = torch.tensor([[1.0, 0], [0, 1], [-1, 0], [0, -1]], device=inputs.device)
    encoder[0].weight[:4] = signs @ axes.T
    for weight, _ in encoder[1:-1]:
        weight[:4] *= 0.1
        weight[:4, :4] = torch.eye(4, device=inputs.device)
    encoder[-1].weight.mul_(0.1)
    encoder[-1].weight[:, :4] = signs.T
