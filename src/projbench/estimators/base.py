"""What the four built-in estimators share."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state

from projbench.estimators.parameters import check_parameters
from projbench.kernels.device import on_device, resolve_device


@dataclass(kw_only=True, repr=False, eq=False)
class Projection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A scikit-learn transformer with two outputs, whose parameters are dataclass fields."""

    device: str = "auto"
    random_state: Any = None

    @contextmanager
    def _fitting(self) -> Iterator[tuple[torch.device, int]]:
        """Check the parameters, and give this fit's device and seed."""
        check_parameters(self)
        device = resolve_device(self.device)
        seed = int(check_random_state(self.random_state).randint(np.iinfo(np.int32).max))
        self.stage_seconds_: dict[str, float] = {}
        # A caller's no_grad, autocast or float64 default must not reach the fit.
        default_dtype = torch.get_default_dtype()
        torch.set_default_dtype(torch.float32)
        try:
            with on_device(device), torch.enable_grad(), torch.autocast(device.type, enabled=False):
                yield device, seed
        finally:
            torch.set_default_dtype(default_dtype)
        self._n_features_out = 2

    @contextmanager
    def _stage(self, name: str, device: torch.device) -> Iterator[None]:
        start = time.perf_counter()
        yield
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        self.stage_seconds_[name] = time.perf_counter() - start

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
