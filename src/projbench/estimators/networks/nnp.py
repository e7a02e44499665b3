"""Neural Network Projection."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from projbench.data.arrays import check_matrix, min_max
from projbench.errors import InputError, unknown_name
from projbench.estimators.networks.inference import Stack
from projbench.estimators.networks.layers import Layer, forward, input_dropout, new_layers
from projbench.estimators.networks.network import Network, Scaling, usual_rows
from projbench.estimators.networks.settings import NNPSettings
from projbench.estimators.networks.training import train
from projbench.estimators.tsne.estimator import TSNE


@dataclass(kw_only=True, repr=False, eq=False)
class NNP(NNPSettings, Network):
    """Neural Network Projection: a network that learns to imitate another method's layout.

    The output is that layout scaled to [0, 1] on each axis.

    Parameters
    ----------
    teacher : str or callable, default "tsne"
        A function from rows to their layout, or ``"precomputed"`` to take it as ``y`` in ``fit``.
        ``projbench.NNP`` also takes any method's spec, such as ``"umap[n_neighbors=30]"``.
    architecture : str or tuple of int, optional
        The hidden layers' widths, or a name from the paper such as ``"large-bottleneck"``.
    loss : {"mae", "mse", "logcosh", "huber"}, default "mae"
        Between the output and the teacher's layout.
    huber_delta : float, default 1
        Where the Huber loss turns linear.
    l1, max_norm : float, default 0
        The weight of the L1 penalty, and a limit on each unit's incoming weights.
    noise_before, noise_after : float, optional
        σ of a noisy copy of the rows, added before or after the teacher runs.
    patience : int, optional
        Epochs without gain before training stops; 0 turns early stopping off.
    validation_share : float, default 0.05
        The rows held out for early stopping.
    recipe : {"tuned", "paper"}, default "tuned"
        Fills each parameter that is left at None. ``"paper"`` is the published recipe.
    epochs, batch_size : int, optional
        Passes over the training rows, and rows in a step.
    optimizer : {"adam", "sgd"}, default "adam"
        SGD uses ``momentum``.
    learning_rate : float, optional
        The highest rate of the schedule.
    momentum : float, default 0.9
        For SGD.
    schedule : {"constant", "one-cycle"}, optional
        How the rate changes during training.
    standardize : bool, optional
        Centre the inputs and set their overall spread.
    init : {"he", "glorot", "uniform"}, optional
        How the weights start.
    l2 : float, optional
        The weight of the penalty on squared weights.
    dropout : float, optional
        The share of the inputs that is dropped.
    device : {"auto", "cpu", "cuda"}, default "auto"
        ``"auto"`` takes a GPU if torch finds one.
    random_state : int, RandomState or None
        Fixes the result on a given machine and thread count.

    Attributes
    ----------
    teacher_layout_ : numpy.ndarray
        The teacher's layout, as given.
    epochs_ : int
        The epochs run.

    References
    ----------
    Espadoto, Hirata and Telea (2020). Deep Learning Multidimensional Projections.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> NNP(teacher="precomputed", epochs=2).fit(X, X[:, 20:22]).transform(X).shape
    (1797, 2)
    """

    def prepare(self, X: Any) -> np.ndarray:
        """Make the teacher's layout that ``fit`` would make, so that several fits can share it.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, features)
            The training rows.

        Returns
        -------
        numpy.ndarray
            What to pass to ``fit`` as ``prepared``.
        """
        with self._fitting() as (device, seed):
            return self._teach(self._with_noise_before(self._training_rows(X), seed), device, seed)

    def fit(self, X: Any, y: Any = None, prepared: np.ndarray | None = None) -> Self:
        """Run the teacher, and train the network on its layout.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, features)
            The training rows.
        y : array of shape (rows, 2), optional
            Their layout, if the teacher is ``"precomputed"``.
        prepared : numpy.ndarray, optional
            What ``prepare`` returned.

        Returns
        -------
        Self
            The fitted estimator.
        """
        with self._fitting() as (device, seed):
            clean = self._training_rows(X)
            rows = self._with_noise_before(clean, seed)
            if self.teacher == "precomputed":
                if y is None or self.noise_before:
                    raise InputError(
                        "teacher='precomputed' needs the layout as y, and no noise_before."
                    )
                prepared = _checked_layout(y, len(rows))
            elif prepared is None:
                with self._stage("teacher", device):
                    prepared = self._teach(rows, device, seed)
            self.teacher_layout_ = prepared
            with self._stage("training", device):
                usual, copies = usual_rows(clean), len(rows) // len(clean)
                if not isinstance(usual, slice):
                    usual = np.tile(usual, copies)
                rows = rows[usual]
                self._train(rows, min_max(prepared[usual]), len(rows) // copies, device, seed)
        return self

    def _with_noise_before(self, rows: np.ndarray, seed: int) -> np.ndarray:
        if not self.noise_before:
            return rows
        noise = np.random.default_rng(seed).standard_normal(rows.shape, dtype=np.float32)
        return np.concatenate(
            [
                rows,
                rows
                + noise * self.noise_before * Scaling.to_unit_cube(rows[usual_rows(rows)]).scale,
            ]
        )

    def _teach(self, rows: np.ndarray, device: torch.device, seed: int) -> np.ndarray:
        return _checked_layout(self._teacher_layout(rows.copy(), device, seed), len(rows))

    def _teacher_layout(self, rows: np.ndarray, device: torch.device, seed: int) -> np.ndarray:
        if callable(self.teacher):
            return self.teacher(rows)
        if self.teacher != "tsne":
            raise unknown_name("teacher", self.teacher, ["tsne", "precomputed"])
        return TSNE(device=device.type, random_state=seed).fit_transform(rows)

    def _train(
        self, rows: np.ndarray, layout: np.ndarray, originals: int, device: torch.device, seed: int
    ) -> None:
        settings: Any = self.resolved(originals, rows.shape[1])
        generator = torch.Generator().manual_seed(seed)
        scaling = Scaling.to_unit_cube(rows)
        inputs, targets = scaling(rows, device), torch.from_numpy(layout).to(device)
        noise_scale = settings.noise_after * scaling.scale
        if settings.standardize:
            inputs, scaling = scaling.standardized(inputs)

        # A row's noisy copies go where it goes, or validation would see its training rows.
        held = math.ceil(settings.validation_share * originals) if settings.patience else 0
        rank = torch.randperm(originals, generator=generator).repeat(len(rows) // originals)
        validating = (rank < min(held, originals - 1)).to(device)
        checks, answers = inputs[validating], targets[validating]
        if held:
            inputs, targets = inputs[~validating], targets[~validating]
        if settings.noise_after:
            noise = torch.randn(inputs.shape, generator=generator).to(device)
            inputs = torch.cat([inputs, inputs + noise * (noise_scale / scaling.scale)])
            targets = targets.repeat(2, 1)

        widths = (rows.shape[1], *settings.widths(), 2)
        layers = new_layers(widths, settings.init, generator, device)
        error = _error_function(settings.loss, settings.huber_delta)
        drop = input_dropout(settings.dropout, rows.shape[1], generator, device)
        penalised = layers[min(1, len(layers) - 2)].weight  # the second hidden layer's

        def loss_on(given: Tensor, wanted: Tensor) -> Tensor:
            loss = error(forward(layers, given).sigmoid(), wanted)
            if settings.l1:
                loss = loss + settings.l1 * penalised.abs().sum()
            if settings.l2:
                loss = loss + settings.l2 * penalised.square().sum()
            return loss

        epochs = train(
            layers,
            lambda batch: loss_on(drop(inputs.index_select(0, batch), batch), targets[batch]),
            len(inputs),
            settings,
            generator,
            constrain=(lambda: _limit_norms(layers, settings.max_norm))
            if settings.max_norm
            else None,
            validate=(lambda: loss_on(checks, answers)) if len(checks) else None,
            patience=settings.patience,
        )
        self._set_encoder(Stack.freeze(layers, *scaling), "sigmoid", epochs)


def _checked_layout(given: Any, size: int) -> np.ndarray:
    layout = check_matrix(given, "the teacher's layout").matrix
    if layout.shape != (size, 2):
        raise InputError(f"The teacher's layout must have shape {(size, 2)}, not {layout.shape}.")
    return layout


def _error_function(name: str, delta: float) -> Callable[[Tensor, Tensor], Tensor]:
    functions: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
        "mae": functional.l1_loss,
        "mse": functional.mse_loss,
        "logcosh": lambda output, wanted: (output - wanted).cosh().log().mean(),
        "huber": lambda output, wanted: functional.huber_loss(output, wanted, delta=delta),
    }
    return functions[name]


def _limit_norms(layers: list[Layer], limit: float) -> None:
    """Each hidden unit's incoming weights are held to this length."""
    for weight, _ in layers[:-1]:
        weight /= weight.norm(dim=1, keepdim=True).div_(limit).clamp_min_(1)
