"""Methods of known cost, for measuring the harness."""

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


class CPUBound:
    """Native code that releases the interpreter's lock."""

    def __init__(self, steps: int, side: str = "") -> None:
        self.steps = steps

    def fit_transform(self, rows: np.ndarray) -> np.ndarray:
        values, results = np.linspace(0, 1, 20_000), np.empty(20_000)
        for _ in range(self.steps):
            np.sin(values, out=results)
        return rows[:, 20:22]


class GILBound(CPUBound):
    """Pure Python, which any other Python thread would hold up."""

    def fit_transform(self, rows: np.ndarray) -> np.ndarray:
        for _ in range(self.steps):
            sum(number * number for number in range(3000))
        return rows[:, 20:22]
