"""A method of known GPU time and memory, for measuring the runner."""

import time

import numpy as np
import torch


class Planted:
    """Queues its work and returns at once. It prints the time by the card's own timer."""

    def __init__(self, megabytes: int, products: int, device: str = "cpu") -> None:
        self.device, self.size, self.products = device, megabytes * 250_000, products

    def fit_transform(self, rows: np.ndarray) -> np.ndarray:
        self._began = self._now()
        block = torch.zeros(self.size, device=self.device)
        for _ in range(self.products):
            block.mul_(2)
        self._ended = self._now()
        return rows[:, :2]

    def __del__(self) -> None:
        if hasattr(self, "_ended") and self.device == "cuda":
            self._ended.synchronize()
            print(self._began.elapsed_time(self._ended) / 1000)
        elif hasattr(self, "_ended"):
            print(self._ended - self._began)

    def _now(self) -> "torch.cuda.Event | float":
        if self.device != "cuda":
            return time.perf_counter()
        (event := torch.cuda.Event(enable_timing=True)).record()
        return event
