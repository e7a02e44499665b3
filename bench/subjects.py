"""Methods of known cost, for measuring the harness."""

import time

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
