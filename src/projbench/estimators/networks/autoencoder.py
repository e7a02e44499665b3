"""An autoencoder with a 2-D bottleneck, which SSNP extends with a second head."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor
from torch.nn import functional

from projbench.data.arrays import check_matrix
from projbench.errors import InputError
from projbench.estimators.networks.inference import Stack
from projbench.estimators.networks.layers import (
    ACTIVATIONS,
    Layer,
    forward,
    input_dropout,
    new_layers,
    start_as_pca,
)
from projbench.estimators.networks.network import Network, Scaling, usual_rows
from projbench.estimators.networks.settings import AutoencoderSettings
from projbench.estimators.networks.training import train
from projbench.kernels.device import resolve_device

_USUAL_VARIANCE = 0.05  # of a feature in [0, 1]; images have somewhat more


@dataclass(kw_only=True, repr=False, eq=False)
class Autoencoder(AutoencoderSettings, Network):
    """An autoencoder whose 2-D bottleneck is the layout.

    Parameters
    ----------
    hidden : tuple of int, optional
        The encoder's widths; the decoder mirrors them.
    bottleneck : {"linear", "tanh", "relu", "leaky_relu", "sigmoid"}, optional
        The activation of the 2-D layer.
    pca_start : bool, optional
        Start the encoder as PCA.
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
    epochs_ : int
        The epochs run.

    References
    ----------
    Espadoto, Hirata and Telea (2021). Self-Supervised Dimensionality Reduction with Neural Networks
    and Pseudo-labeling.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> Autoencoder(epochs=2).fit_transform(X).shape
    (1797, 2)
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train the network.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (rows, features)
            The training rows.
        y : None
            Ignored.

        Returns
        -------
        Self
            The fitted estimator.
        """
        with self._fitting() as (device, seed), self._stage("training", device):
            rows = self._training_rows(X)
            self._train(rows[usual_rows(rows)], None, device, seed)
        return self

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Map layout points back to rows.

        Parameters
        ----------
        X : array of shape (points, 2)
            Points of the layout.

        Returns
        -------
        numpy.ndarray of shape (points, features)
            In the units of the training data.
        """
        rebuilt = self._decode(X, "decoder_", torch.sigmoid)
        shift, scale = self._unit_cube
        rebuilt = rebuilt.astype(self._dtype, copy=False)
        rebuilt *= scale
        rebuilt += shift.astype(self._dtype)
        return rebuilt

    def _decode(self, layout: Any, head: str, finish: Any) -> np.ndarray:
        check_is_fitted(self, head)
        points = check_matrix(layout, "the layout").matrix
        if points.shape[1] != 2:
            raise InputError(f"A layout has 2 columns, not {points.shape[1]}.")
        return getattr(self, head).apply(points, resolve_device(self.device), finish)

    def _train(
        self, rows: np.ndarray, classes: np.ndarray | None, device: torch.device, seed: int
    ) -> None:
        """``classes`` are numbers from 0; with them, the decoder also learns to classify."""
        settings: Any = self.resolved(*rows.shape)
        generator, features = torch.Generator().manual_seed(seed), rows.shape[1]
        self._unit_cube, self._dtype = Scaling.to_unit_cube(rows), rows.dtype
        targets = self._unit_cube(rows, device).clamp(0, 1)
        inputs, scaling = targets, self._unit_cube

        def stack(*widths: int) -> list[Layer]:
            return new_layers(widths, settings.init, generator, device)

        encoder = stack(features, *settings.hidden, 2)
        *decoder, rebuilder = stack(2, *reversed(settings.hidden), features)
        labels = None if classes is None else torch.from_numpy(classes).to(device)
        classifier = [] if classes is None else stack(settings.hidden[0], int(classes.max()) + 1)
        share = 1.0
        if classes is not None and settings.balance:
            # On sparse rows the reconstruction's loss is so small that the others would drown it.
            share = min(1.0, float(targets.var(dim=0).mean()) / _USUAL_VARIANCE)
        if settings.standardize:
            inputs, scaling = scaling.standardized(targets)
            # Starting from the mean row spares the first epochs from learning it.
            rebuilder.bias.data.copy_(targets.mean(dim=0).logit(eps=1e-4))
        if settings.pca_start and min(settings.hidden) >= 4:
            start_as_pca(encoder, inputs, generator)
        drop = input_dropout(settings.dropout, features, generator, device)
        squash = ACTIVATIONS[settings.bottleneck]

        def loss_of(batch: Tensor) -> Tensor:
            given = inputs.index_select(0, batch)
            hidden = forward(decoder, squash(forward(encoder, drop(given, batch)))).relu_()
            loss = functional.binary_cross_entropy_with_logits(
                functional.linear(hidden, *rebuilder),
                given if inputs is targets else targets.index_select(0, batch),
            )
            if labels is not None:
                mistakes = functional.cross_entropy(forward(classifier, hidden), labels[batch])
                loss = loss.add(mistakes, alpha=share * settings.label_weight)
            if settings.l2:
                loss = loss + share * settings.l2 * encoder[-1].weight.square().sum()
            return loss

        layers = [*encoder, *decoder, rebuilder, *classifier]
        epochs = train(layers, loss_of, len(rows), settings, generator)
        self._set_encoder(Stack.freeze(encoder, *scaling), settings.bottleneck, epochs)
        self.decoder_ = Stack.freeze([*decoder, rebuilder])
        if classifier:
            self.classifier_ = Stack.freeze([*decoder, *classifier])
