"""t-SNE's repulsive forces: summed exactly for few points, by FFT on a grid for many.

Points leave their charge on a grid through cubic B-splines. One convolution with the Student-t
kernel gives the potential; its spline's slope is the force, and its sum is Q's normaliser. A step
therefore costs one forward and one inverse transform.
"""

import math

import torch
from torch import Tensor

from projbench.kernels.device import hot_loops

SPACING = 0.4
_FINEST_SPACING = SPACING / 4
# Transforms are twice these sizes. Each has small prime factors, and none is a large power of
# two, whose strides collide in the cache.
_GRID_SIZES = (
    48,
    60,
    72,
    80,
    96,
    108,
    120,
    135,
    144,
    160,
    180,
    200,
    216,
    240,
    270,
    288,
    300,
    320,
    360,
    400,
    432,
    480,
    540,
    600,
    720,
    800,
    900,
    1080,
    1200,
    1440,
    1800,
    2160,
)
_PAIRS_PER_CELL = 80  # exact pairs that cost as much as one grid cell
_EXACT_ON_CUDA = 12_000  # up to here, one kernel beats the grid's many launches


class Repulsion:
    def __init__(self, device: torch.device) -> None:
        self._loops = hot_loops(device)
        self._exact = False
        self._origin = (0.0, 0.0)
        self._grid = (0, 0.0)  # cells along a side, and their spacing
        self._spectrum = torch.empty(0)

    def plan(self, points: Tensor, steps: int, exact: bool | None = None) -> None:
        """Fit the grid to the points, with room for ``steps`` steps. Only this waits for a GPU."""
        (left, bottom), (right, top) = _bounds(points)
        span = max(right - left, top - bottom)
        span += (steps - 1) * min(1.5, 0.5 + span)
        spacing = _FINEST_SPACING
        while spacing < SPACING and span / spacing + 5 > _GRID_SIZES[0]:
            spacing *= 2
        # Past the largest grid, cells widen: accuracy gives way before memory does.
        while span / spacing + 5 > _GRID_SIZES[-1]:
            spacing *= 1.25
        sizes = _GRID_SIZES[::3] + _GRID_SIZES[-1:] if points.is_cuda else _GRID_SIZES
        cells = next(size for size in sizes if span / spacing + 5 <= size)
        if exact is None:
            affordable = _EXACT_ON_CUDA**2 if points.is_cuda else _PAIRS_PER_CELL * (cells**2 + 1e4)
            exact = len(points) ** 2 <= affordable
        self._exact = exact
        if exact:
            return
        half = (cells - 1) * spacing / 2
        self._origin = ((left + right) / 2 - half, (bottom + top) / 2 - half)
        if self._grid != (cells, spacing):
            self._grid = (cells, spacing)
            self._spectrum = _kernel_spectrum(cells, spacing, points.device)

    def __call__(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Each point's sum of w^2 (y_i - y_j), and the sum of w over all pairs."""
        if self._exact:
            force, potential = self._loops.exact_repulsion(points)
        else:
            cells, spacing = self._grid
            charge = self._loops.spread(points, self._origin, spacing, cells)
            # Axis by axis, so that the rows that are only padding are never transformed.
            waves = torch.fft.fft(torch.fft.rfft(charge, n=2 * cells), n=2 * cells, dim=0)
            torch.view_as_real(waves).mul_(self._spectrum)
            field = torch.fft.irfft(torch.fft.ifft(waves, dim=0)[:cells]).contiguous()
            force, potential = self._loops.gather(points, self._origin, spacing, field)
        return force, potential.sub_(1).sum().clamp_min_(1e-12)


def _bounds(points: Tensor) -> list[list[float]]:
    axes = points.T.contiguous()  # reducing along the long axis is much quicker this way round
    return torch.stack([axes.amin(dim=1), axes.amax(dim=1)]).tolist()


def _kernel_spectrum(cells: int, spacing: float, device: torch.device) -> Tensor:
    """The kernel's transform, divided by the blur of spreading and gathering."""
    cycles = torch.fft.fftfreq(2 * cells, device=device, dtype=torch.float64)
    squares = (cycles * (2 * cells * spacing)).square()
    spectrum = torch.fft.rfft2(1 / (1 + squares[:, None] + squares)).real
    blur = ((2 + torch.cos(2 * math.pi * cycles)) / 3).square()
    spectrum = (spectrum / blur[:, None] / blur[: cells + 1]).float()
    # Laid out like the transform that it multiplies, with a copy for the imaginary part.
    return torch.stack([spectrum.T, spectrum.T], dim=2).transpose(0, 1)
