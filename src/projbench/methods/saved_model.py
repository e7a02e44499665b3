"""A trained model in a file. The networks and PCA are plain arrays; any other is a pickle."""

import json
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import cloudpickle
import numpy as np

from projbench.data.arrays import Ranges
from projbench.errors import InputError
from projbench.methods.user_code import USER_MODULE

_FORMAT = 2


@dataclass(frozen=True)
class Model:
    estimator: Any  # anything with ``transform``
    spec: str
    distance: str
    features: int
    columns: tuple[str, ...]  # empty if they had no names
    ranges: Ranges | None = None  # what its training rows were scaled by
    format: int = _FORMAT  # the first did not keep the ranges

    def save(self, file: IO[bytes]) -> None:
        about = {
            name: value for name, value in vars(self).items() if name not in ("estimator", "ranges")
        }
        if plain := _as_layers(self.estimator):
            about["activation"], arrays = plain
        else:
            module = type(self.estimator).__module__
            if module.startswith(USER_MODULE):  # its file may be gone by the time it is used
                cloudpickle.register_pickle_by_value(sys.modules[module])
            arrays = {"pickle": np.frombuffer(cloudpickle.dumps(self.estimator), np.uint8)}
        arrays |= self.ranges._asdict() if self.ranges else {}
        np.savez(file, allow_pickle=False, about=json.dumps(about), **arrays)

    @classmethod
    def load(cls, path: Path, device: str, trust: bool) -> "Model":
        try:
            with np.load(path, allow_pickle=False) as contents:
                arrays = dict(contents)
            about = json.loads(str(arrays.pop("about")))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is not a model that --save-model wrote.") from error
        if about["format"] not in range(1, _FORMAT + 1):
            raise InputError(f"{path} is from a newer projbench. Upgrade.")
        if "pickle" not in arrays:
            estimator = _Layers(arrays, about.pop("activation"), device)
        elif trust:
            estimator = cloudpickle.loads(arrays["pickle"].tobytes())
        else:
            raise InputError(
                f"{path} holds a pickle of {about['spec']}, and loading one can run any code. "
                "If you know where it came from, pass --trust-model."
            )
        ranges = Ranges(arrays["low"], arrays["span"]) if "span" in arrays else None
        return cls(estimator, ranges=ranges, **about | {"columns": tuple(about["columns"])})


class _Layers:
    def __init__(self, arrays: dict[str, np.ndarray], activation: str, device: str) -> None:
        from projbench.estimators.networks.inference import Stack
        from projbench.estimators.networks.layers import ACTIVATIONS
        from projbench.kernels.device import resolve_device

        count = sum(name.startswith("weight") for name in arrays)
        layers = tuple((arrays[f"weight{i}"], arrays[f"bias{i}"]) for i in range(count))
        self._stack = Stack(layers, arrays.get("shift"))
        self._device, self._finish = resolve_device(device), ACTIVATIONS[activation]

    def transform(self, rows: np.ndarray) -> np.ndarray:
        return self._stack.apply(rows, self._device, self._finish)


def _as_layers(estimator: Any) -> tuple[str, dict[str, Any]] | None:
    kind = type(estimator)
    if kind.__module__.startswith(("projbench.estimators.networks.", "projbench.methods.nnp")):
        layers, shift = estimator.encoder_.layers, estimator.encoder_.shift
        activation = estimator._activation
    elif (kind.__module__, kind.__name__) == ("sklearn.decomposition._pca", "PCA"):
        spread = np.sqrt(estimator.explained_variance_)[:, None] if estimator.whiten else 1
        layers = [((estimator.components_ / spread).astype(np.float32), np.zeros(2, np.float32))]
        shift, activation = estimator.mean_, "linear"
    else:
        return None
    arrays = {} if shift is None else {"shift": shift}
    for place, (weight, bias) in enumerate(layers):
        arrays |= {f"weight{place}": weight, f"bias{place}": bias}
    return activation, arrays
