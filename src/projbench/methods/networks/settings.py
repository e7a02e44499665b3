"""The networks' parameters and recipes. A parameter left at None takes its recipe's value."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

from projbench.errors import unknown_name
from projbench.methods.settings import Count, NonNegative, Positive, Share, Steps

ARCHITECTURES = {
    "standard": (256, 512, 256),
    "small-straight": (120, 120, 120),
    "small-wide": (90, 180, 90),
    "small-bottleneck": (150, 60, 150),
    "medium-straight": (240, 240, 240),
    "medium-wide": (180, 360, 180),
    "medium-bottleneck": (300, 120, 300),
    "large-straight": (480, 480, 480),
    "large-wide": (360, 720, 360),
    "large-bottleneck": (600, 240, 600),
}

Clustering = Literal["kmeans", "agglomerative", "dbscan", "gmm", "spectral", "affinity"]

_PAPER = {
    "batch_size": 32,
    "learning_rate": 1e-3,
    "schedule": "constant",
    "standardize": False,
    "init": "he",
}
_TUNED = {"schedule": "one-cycle", "standardize": True, "init": "he"}


@dataclass(kw_only=True, repr=False, eq=False)
class NetworkSettings:
    recipe: Literal["tuned", "paper"] = "tuned"
    epochs: Count | None = None
    batch_size: Count | None = None
    optimizer: Literal["adam", "sgd"] = "adam"
    learning_rate: Positive | None = None
    momentum: Share = 0.9  # for SGD
    schedule: Literal["constant", "one-cycle"] | None = None
    standardize: bool | None = None
    init: Literal["he", "glorot", "uniform"] | None = None
    l2: NonNegative = 0.0

    paper: ClassVar[dict[str, Any]]

    def tuned(self, rows: int) -> dict[str, Any]:
        raise NotImplementedError

    def resolved(self, rows: int) -> Self:
        """With the recipe's values filled in, for this many training rows."""
        recipe = self.paper if self.recipe == "paper" else self.tuned(rows)
        return replace(self, **{k: v for k, v in recipe.items() if getattr(self, k) is None})


@dataclass(kw_only=True, repr=False, eq=False)
class NNPSettings(NetworkSettings):
    teacher: str = "tsne"  # a method's spec, or "precomputed"
    architecture: str | tuple[Count, ...] | None = None
    loss: Literal["mae", "mse", "logcosh", "huber"] = "mae"
    huber_delta: Positive = 1.0
    l1: NonNegative = 0.0
    max_norm: NonNegative = 0.0  # 0 for none
    noise_before: NonNegative = 0.0
    noise_after: NonNegative | None = None
    dropout: Share | None = None  # of the inputs
    patience: Steps | None = None  # 0 turns early stopping off
    validation_share: Share = 0.05

    paper: ClassVar[dict[str, Any]] = _PAPER | {
        "architecture": "large-bottleneck",
        "epochs": 1000,
        "noise_after": 0.01,
        "dropout": 0.0,
        "patience": 10,
    }

    def tuned(self, rows: int) -> dict[str, Any]:
        return _TUNED | {
            "architecture": (256, 128, 64),
            "epochs": 60,
            "batch_size": _batch(rows, 40, 256),
            "learning_rate": 4e-3,
            "noise_after": 0.0,
            "dropout": 0.3,
            "patience": 0,
        }

    def widths(self) -> tuple[int, ...]:
        if not isinstance(self.architecture, str):
            return tuple(self.architecture or ())
        if self.architecture not in ARCHITECTURES:
            raise unknown_name("architecture", self.architecture, ARCHITECTURES)
        return ARCHITECTURES[self.architecture]


@dataclass(kw_only=True, repr=False, eq=False)
class AutoencoderSettings(NetworkSettings):
    hidden: tuple[Count, ...] | None = None  # the encoder's widths; the decoder mirrors them
    bottleneck: Literal["linear", "tanh", "relu", "leaky_relu", "sigmoid"] | None = None

    paper: ClassVar[dict[str, Any]] = _PAPER | {
        "hidden": (512, 128, 32),
        "bottleneck": "linear",
        "init": "glorot",
        "epochs": 10,
    }

    def tuned(self, rows: int) -> dict[str, Any]:
        return _TUNED | {
            "hidden": (256, 128, 64),
            "bottleneck": "linear",
            "init": "glorot",
            "epochs": 10,
            "batch_size": _batch(rows, 12, 128),
            "learning_rate": 4e-3,
        }


@dataclass(kw_only=True, repr=False, eq=False)
class SSNPSettings(AutoencoderSettings):
    labels: Literal["given", Clustering] = "kmeans"
    n_clusters: Count | None = None  # 20; in a run, twice the number of classes if that is known
    eps: Positive = 5.0  # for DBSCAN
    clustering_params: dict[str, Any] | None = None  # passed on to scikit-learn's class

    paper: ClassVar[dict[str, Any]] = AutoencoderSettings.paper | {
        "bottleneck": "tanh",
        "init": "he",
        "n_clusters": 20,
    }

    def tuned(self, rows: int) -> dict[str, Any]:
        return super().tuned(rows) | {"n_clusters": 20, "epochs": 8}


def _batch(rows: int, steps: int, largest: int) -> int:
    """Large batches are cheaper per row, but a small set still needs some steps in an epoch."""
    return max(16, min(largest, rows // steps // 8 * 8))
