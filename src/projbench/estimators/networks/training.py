"""The one training loop."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from projbench.estimators.networks.layers import Layer

_EAGER_STEPS = 2  # before a capture, so that the optimiser's state and cuBLAS's handles exist


def train(
    layers: Sequence[Layer],
    loss_of: Callable[[Tensor], Tensor],
    rows: int,
    settings: Any,
    generator: torch.Generator,
    *,
    constrain: Callable[[], None] | None = None,
    validate: Callable[[], Tensor] | None = None,
    patience: int = 0,
) -> int:
    """Minimise ``loss_of(row numbers)`` under resolved settings; returns the epochs run.

    With ``validate``, stops after ``patience`` epochs without gain and restores the best weights.
    """
    parameters = [part for layer in layers for part in layer]
    device = parameters[0].device
    rate = torch.tensor(float(settings.learning_rate), device=device)
    optimizer = _optimizer(parameters, settings, rate)

    def eager_step(batch: Tensor) -> None:
        for parameter in parameters:
            parameter.grad = None
        loss_of(batch).backward()
        optimizer.step()
        if constrain:
            with torch.no_grad():
                constrain()

    step = _GraphedStep(eager_step) if device.type == "cuda" else eager_step
    total = settings.epochs * math.ceil(rows / settings.batch_size)
    done, best_loss, best_epoch, best = 0, math.inf, 0, None
    for epoch in range(1, settings.epochs + 1):
        order = torch.randperm(rows, generator=generator).to(device, non_blocking=True)
        for batch in order.split(settings.batch_size):
            if settings.schedule == "one-cycle":
                rate.fill_(settings.learning_rate * _one_cycle((done + 0.5) / total))
            step(batch)
            done += 1
        if validate:
            with torch.no_grad():
                loss = float(validate())
            if loss < best_loss:
                best_loss, best_epoch, best = loss, epoch, [p.detach().clone() for p in parameters]
            elif epoch - best_epoch >= patience:
                break
    for parameter, value in zip(parameters, best or parameters, strict=True):
        parameter.grad = None
        parameter.requires_grad_(False).copy_(value)
    return epoch


def _optimizer(parameters: list[Tensor], settings: Any, rate: Tensor) -> torch.optim.Optimizer:
    if settings.optimizer == "sgd":
        return torch.optim.SGD(parameters, rate, momentum=settings.momentum, fused=True)
    return torch.optim.Adam(parameters, rate, eps=1e-7, fused=True, capturable=rate.is_cuda)


def _one_cycle(progress: float) -> float:
    """Up over the first fifth of training, then down to nothing."""
    return min(progress / 0.2, (1 - progress) / 0.8)


@cache
def _capture_stream(card: int) -> torch.cuda.Stream:
    """One for all fits, since cuBLAS keeps a workspace for every stream that it has seen."""
    return torch.cuda.Stream(card)


class _GraphedStep:
    """Replays the step as one CUDA graph per batch size: its kernels take less time to run than
    to launch."""

    def __init__(self, step: Callable[[Tensor], None]) -> None:
        self._step, self._steps_taken = step, 0
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor]] = {}
        self._stream = _capture_stream(torch.cuda.current_device())

    def __call__(self, batch: Tensor) -> None:
        self._steps_taken += 1
        if len(batch) not in self._graphs:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                if self._steps_taken <= _EAGER_STEPS:
                    self._step(batch)
                else:
                    self._capture(batch.clone())
            torch.cuda.current_stream().wait_stream(self._stream)
        if len(batch) in self._graphs:
            graph, slot = self._graphs[len(batch)]
            slot.copy_(batch)
            graph.replay()

    def _capture(self, slot: Tensor) -> None:
        # torch.cuda.graph would also collect garbage and empty the cache, which takes longer
        # than a short training run. Thread-local mode lets other threads use CUDA meanwhile.
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin(capture_error_mode="thread_local")
        try:
            self._step(slot)
        finally:
            graph.capture_end()
        self._graphs[len(slot)] = graph, slot
