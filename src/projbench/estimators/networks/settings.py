"""The networks' parameters and recipes. A parameter left at None takes its recipe's value."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

from projbench.estimators.parameters import Count, NonNegative, Positive, Share, Steps, Widths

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
    "dropout": 0.0,
    "init": "he",
    "l2": 0.0,
}
_SMALL_SET = 2000
_WIDE = 2500
_TUNED = {"schedule": "one-cycle", "standardize": True, "init": "glorot", "l2": 0.0}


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
    l2: NonNegative | None = None
    dropout: Share | None = None  # of the inputs

    paper: ClassVar[dict[str, Any]]

    def tuned(self, rows: int, features: int) -> dict[str, Any]:
        raise NotImplementedError

    def resolved(self, rows: int, features: int) -> Self:
        """With the recipe's values filled in, for training data of this shape."""
        recipe = self.paper if self.recipe == "paper" else self.tuned(rows, features)
        return replace(self, **{k: v for k, v in recipe.items() if getattr(self, k) is None})


@dataclass(kw_only=True, repr=False, eq=False)
class NNPSettings(NetworkSettings):
    teacher: Any = "tsne"
    architecture: Widths | Literal[*ARCHITECTURES] | None = None  # type: ignore[valid-type]
    loss: Literal["mae", "mse", "logcosh", "huber"] = "mae"
    huber_delta: Positive = 1.0
    l1: NonNegative = 0.0
    max_norm: NonNegative = 0.0  # 0 for none
    noise_before: NonNegative = 0.0
    noise_after: NonNegative | None = None
    patience: Steps | None = None  # 0 turns early stopping off
    validation_share: Share = 0.05

    paper: ClassVar[dict[str, Any]] = _PAPER | {
        "architecture": "large-bottleneck",
        "epochs": 1000,
        "noise_after": 0.01,
        "patience": 10,
    }

    def tuned(self, rows: int, features: int) -> dict[str, Any]:
        recipe = _TUNED | {
            "architecture": (192, 128, 128, 64),
            "epochs": 80,
            "batch_size": _batch(rows, 4, 256),
            "learning_rate": 5e-3,
            "noise_after": 0.0,
            "dropout": _dropout(features, 0.4),
            "patience": 0,
        }
        if features >= _WIDE:  # most directions never occur in training, and noise smooths them
            return recipe | {"noise_after": 0.03, "dropout": 0.6, "epochs": 50}
        return recipe | {"epochs": 60} if rows < _SMALL_SET else recipe

    def widths(self) -> tuple[int, ...]:
        if isinstance(self.architecture, str):
            return ARCHITECTURES[self.architecture]
        return tuple(self.architecture or ())


@dataclass(kw_only=True, repr=False, eq=False)
class AutoencoderSettings(NetworkSettings):
    hidden: Widths | None = None  # the encoder's widths; the decoder mirrors them
    bottleneck: Literal["linear", "tanh", "relu", "leaky_relu", "sigmoid"] | None = None
    pca_start: bool | None = None

    paper: ClassVar[dict[str, Any]] = _PAPER | {
        "hidden": (512, 128, 32),
        "pca_start": False,
        "bottleneck": "linear",
        "init": "glorot",
        "epochs": 10,
    }

    def tuned(self, rows: int, features: int) -> dict[str, Any]:
        recipe = _TUNED | {
            "hidden": (128, 64, 64),
            "bottleneck": "linear",
            "batch_size": _batch(rows, 5, 128),
            "dropout": _dropout(features, 0.15),
        }
        if rows < _SMALL_SET:  # it gets so few steps that they must be bolder
            return recipe | {"pca_start": False, "epochs": 20, "learning_rate": 1.4e-2}
        return recipe | {"pca_start": True, "epochs": 14, "learning_rate": 7e-3}


@dataclass(kw_only=True, repr=False, eq=False)
class SSNPSettings(AutoencoderSettings):
    labels: Literal["given", Clustering] = "kmeans"
    n_clusters: Count | None = None  # 20; in a run, twice the number of classes if that is known
    label_weight: Positive | None = None  # of the labels' loss, beside the reconstruction's
    balance: bool | None = None  # scale that weight and l2 to the reconstruction's loss
    eps: Positive = 5.0  # for DBSCAN
    clustering_params: dict[str, Any] | None = None  # passed on to scikit-learn's class

    paper: ClassVar[dict[str, Any]] = AutoencoderSettings.paper | {
        "bottleneck": "tanh",
        "init": "he",
        "n_clusters": 20,
        "label_weight": 1.0,
        "balance": False,
    }

    def tuned(self, rows: int, features: int) -> dict[str, Any]:
        recipe = super().tuned(rows, features) | {
            "n_clusters": 20,
            "balance": True,
            "pca_start": True,
            "batch_size": _batch(rows, 6, 96),
            "learning_rate": 7e-3,
            "epochs": 14,
        }
        if self.labels == "given":
            longer = {} if rows < _SMALL_SET else {"learning_rate": 4e-3, "epochs": 16}
            return recipe | {"label_weight": 0.5} | longer
        # Sharpening the borders of mere clusters tears neighbourhoods apart for no gain.
        if rows < _SMALL_SET:
            return recipe | {"label_weight": 0.2, "learning_rate": 1e-2}
        return recipe | {"label_weight": 0.03, "l2": 0.002, "epochs": 18}


def _batch(rows: int, steps: int, largest: int) -> int:
    """Large batches are cheaper per row, but a small set still needs some steps in an epoch."""
    return max(16, min(largest, -(-rows // steps)))


def _dropout(features: int, most: float) -> float:
    """It helps where features repeat one another, and would destroy rows that have only a few."""
    return round(most * min(1, max(0, features - 8) / 120), 2)
