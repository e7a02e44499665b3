"""Dense layers as plain tensors: a module's bookkeeping would cost more than these products."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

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
