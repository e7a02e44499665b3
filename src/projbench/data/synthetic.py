"""Generated sets of any size. Their shape and scale are fixed; only the draws follow the seed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from projbench.data.dataset import BLOCK_ROWS
from projbench.errors import InputError

MAX_FEATURES = 20_000
MAX_CLASSES = 1000


class _Checked:
    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            most = {"features": MAX_FEATURES, "classes": MAX_CLASSES}.get(name)
            if most and not (type(value) is int and 1 <= value <= most):
                raise InputError(
                    f"{name} must be a whole number from 1 to {most:,}, not {value!r}."
                )
            if type(value) not in (int, float) or not 0 < value < 1e6:
                raise InputError(f"{name} must be a number above 0, not {value!r}.")


@dataclass(frozen=True)
class Blobs(_Checked):
    """Round Gaussian clusters, centred uniformly in [-10, 10] as by ``make_blobs``.

    One fixed scale maps nearly all values into [0, 1].
    """

    features: int = 50
    classes: int = 10
    spread: float = 2.0

    summary = "Generated: round Gaussian clusters; takes features, classes and spread"

    @cached_property
    def _centres(self) -> np.ndarray:
        shape = (self.classes, self.features)
        return np.random.default_rng(0).uniform(-10, 10, shape).astype(np.float32)

    def block(self, stream: tuple[int, ...], number: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([*stream, number])
        labels = rng.integers(self.classes, size=BLOCK_ROWS)
        rows = rng.standard_normal((BLOCK_ROWS, self.features), dtype=np.float32)
        rows *= self.spread
        rows += self._centres[labels]
        return rows / (20 + 8 * self.spread) + 0.5, labels


@dataclass(frozen=True)
class Manifolds(_Checked):
    """Curved, nested clusters: families of classes, each class a few bent 4-D sheets.

    The classes of one family wind through one another, so a linear map separates only families.
    """

    features: int = 50
    classes: int = 12
    noise: float = 0.05

    summary = "Generated: curved, nested clusters; takes features, classes and noise"

    @cached_property
    def _sheets(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Each sheet's centre, wave vectors, phases and the directions its waves move in."""
        rng, waves = np.random.default_rng(0), 24
        label = np.arange(3 * self.classes) // 3

        def draw(count: int, *shape: int) -> np.ndarray:
            return rng.standard_normal((count, *shape), dtype=np.float32)

        centres = 0.9 * draw(label[-1] // 3 + 1, self.features)[label // 3]
        centres += 0.25 * draw(self.classes, self.features)[label]
        centres += 0.2 * draw(len(label), self.features)
        directions = draw(self.classes, waves, self.features)[label] * (2 / waves) ** 0.5
        phases = 3 * draw(self.classes, waves)[label]
        return centres, 0.9 * draw(self.classes, 4, waves)[label], phases, directions

    def block(self, stream: tuple[int, ...], number: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([*stream, number])
        centres, wave_vectors, phases, directions = self._sheets
        sheet = rng.integers(len(centres), size=BLOCK_ROWS)
        place = rng.standard_normal((BLOCK_ROWS, 4), dtype=np.float32)
        rows = rng.standard_normal((BLOCK_ROWS, self.features), dtype=np.float32) * self.noise
        for index, centre in enumerate(centres):
            members = sheet == index
            # einsum, unlike BLAS, gives the same sums with any number of threads.
            angles = np.einsum("ij,jk", place[members], wave_vectors[index]) + phases[index]
            rows[members] += centre + np.einsum("ij,jk", np.sin(angles), directions[index])
        return rows / 12 + 0.5, sheet // 3
