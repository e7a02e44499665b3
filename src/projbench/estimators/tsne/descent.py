"""Gradient descent on KL(P || Q), with momentum and a gain per coordinate (Jacobs, 1988)."""

import torch
from torch import Tensor

from projbench.estimators.tsne.affinities import Affinities
from projbench.estimators.tsne.repulsion import Repulsion
from projbench.kernels.device import hot_loops

MAX_STEP = 5.0
_STEPS_PER_PLAN = {"cpu": 1, "cuda": 25}


def gradient(
    points: Tensor, affinities: Affinities, repulsion: Repulsion, exaggeration: float = 1.0
) -> Tensor:
    """A quarter of the gradient: the convention under which the learning rate is N / 12."""
    pull = hot_loops(points.device).attraction(*affinities, points)
    push, normaliser = repulsion(points)
    return pull.mul_(exaggeration).addcdiv_(push, normaliser, value=-1)


def descend(
    points: Tensor, affinities: Affinities, phases: list[tuple[int, float, float]], momentum: float
) -> None:
    """Move ``points`` in place through phases of (steps, exaggeration, learning rate)."""
    repulsion, interval = Repulsion(points.device), _STEPS_PER_PLAN[points.device.type]
    velocity, gains = torch.zeros_like(points), torch.ones_like(points)
    for steps, exaggeration, rate in phases:
        for step in range(steps):
            if step % interval == 0:
                repulsion.plan(points, interval)
            slope = gradient(points, affinities, repulsion, exaggeration)
            steady = (velocity * slope).lt_(0)  # as 1.0 or 0.0
            gains = gains.mul(0.8).add_(0.01).lerp_(gains.add_(0.2), steady)
            velocity.mul_(momentum).addcmul_(gains, slope, value=-rate)
            _cap_length(velocity)
            points += velocity
            if step % 5 == 0:
                # A layout that shrinks while exaggerated needs float32's precision near zero.
                points -= points.mean(dim=0)
    points -= points.mean(dim=0)


def _cap_length(velocity: Tensor) -> None:
    if velocity.is_cuda or velocity.abs().max() > MAX_STEP / 2**0.5:  # a GPU is not asked to wait
        velocity /= velocity.norm(dim=1, keepdim=True).div_(MAX_STEP).clamp_min_(1)


def kl_divergence(points: Tensor, affinities: Affinities) -> float:
    repulsion = Repulsion(points.device)
    repulsion.plan(points, 1)
    total = repulsion(points)[1].double().log()
    starts, columns, values = affinities
    plane = torch.view_as_complex(points)
    rows = 2**19 if points.is_cuda else 2**11
    for first in range(0, len(points), rows):
        bounds = starts[first : first + rows + 1]
        entries = slice(int(bounds[0]), int(bounds[-1]))
        gap = plane[first : first + rows].repeat_interleave(bounds.diff())
        gap -= plane.index_select(0, columns[entries])
        p = values[entries]
        total += torch.xlogy(p, p * (1 + gap.real.square() + gap.imag.square())).sum()
    return float(total)
