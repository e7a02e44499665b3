"""Methods of known cost, for measuring the harness."""

import os
import time
from typing import ClassVar

import numpy as np


class Trivial:
    def fit_transform(self, rows: np.ndarray) -> np.ndarray:
        return rows[:, 20:22]


class Sleeper:
    called = False

    def fit_transform(self, rows: np.ndarray) -> np.ndarray:
        time.sleep(0.2 if Sleeper.called else 3.2)
        Sleeper.called = True
        return rows[:, 20:22]


class Nap:
    """Sleeps only when timed; a warm-up is the first call that a process makes for it."""

    warm: ClassVar[set[float]] = set()

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    def fit_transform(self, rows: np.ndarray) -> np.ndarray:
        time.sleep(self.seconds * (self.seconds in Nap.warm))
        Nap.warm.add(self.seconds)
        return rows[:, 20:22]


class Slow:
    """Seeded, and slow enough to be interrupted."""

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit_transform(self, rows: np.ndarray) -> np.ndarray:
        time.sleep(0.3)
        return rows @ np.random.default_rng(self.random_state).random((rows.shape[1], 2))


class Planted:
    """The built-in t-SNE from an unseeded start, with faults that the environment switches on."""

    def fit_transform(self, rows: np.ndarray) -> np.ndarray:
        from projbench import TSNE

        # More work, not a pause: a planted pause measures as far more than its length.
        steps = round(750 * (1 + float(os.environ.get("MORE_STEPS", 0))))
        rng = np.random.default_rng()
        tsne = TSNE(init="random", max_iter=steps, random_state=rng.integers(2**31))
        layout = tsne.fit_transform(rows)
        misplaced = np.flatnonzero(rng.random(len(rows)) < float(os.environ.get("MISPLACE", 0)))
        layout[misplaced] = layout[rng.permutation(misplaced)]
        return layout
