"""Deep SVDD (Ruff et al. 2018; Marques et al. 2023, section 3.1.4)."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from occ.detectors.neural.base import NetworkDetector, stacked, unstacked
from occ.geometry import Queries
from occ.steps import step

BATCH = 100
LEAK = 0.01
EPSILON = 1e-4
SLOW_FROM_EPOCH = 50


def _initial_weights(columns: int, hidden: int, seed: int) -> list[np.ndarray]:
    rng = np.random.default_rng([seed, hidden])
    sizes = [columns, hidden, hidden // 2, max(1, min(hidden // 4, columns - 2))]
    return [rng.uniform(-1, 1, (outputs, inputs)) / np.sqrt(inputs) for inputs, outputs in pairwise(sizes)]


def _outputs(rows: np.ndarray, weights: Sequence[np.ndarray], offsets: Sequence[Any]) -> np.ndarray:
    """Evaluation mode, with each normalisation folded into its layer."""
    for layer, offset in zip(weights[:-1], offsets, strict=True):
        rows = rows @ layer.T
        rows -= offset
        np.maximum(rows, LEAK * rows, out=rows)
    return rows @ weights[-1].T


def _centre(rows: np.ndarray, weights: Sequence[np.ndarray]) -> np.ndarray:
    centre = _outputs(rows, weights, (0.0, 0.0)).mean(axis=0)
    # A coordinate near zero could be met by zero weights, which would learn nothing.
    return np.where(np.abs(centre) < 0.1, 0.1 * np.sign(centre), centre)


@step("deep_svdd", learnt="training_rows=geometry_ low_ span_ weights_ offsets_ centre_")
class DeepSVDD(NetworkDetector):
    """The squared distance to a fixed centre, after three layers without biases, trained to shrink it.

    As in the authors' code: columns mapped to [0, 1], batch normalisation, Adam, and no pretraining.
    """

    revision = 1
    whole_settings = {"hidden": 2, "epochs": 1}

    def __init__(
        self,
        hidden: int = 32,
        epochs: int = 150,
        device: str = "cpu",
        rejection: float = 0.05,
        random_state: int | None = 0,
    ) -> None:
        self.hidden = hidden
        self.epochs = epochs
        self.device = device
        self.rejection = rejection
        self.random_state = random_state

    @classmethod
    def _rows_at_once(cls, count: int) -> int:
        return min(count, BATCH)

    @classmethod
    def _train(cls, models: Sequence[Self], rows: np.ndarray, seed: int, device: Any) -> None:
        import torch
        from torch.nn import functional

        initial = [_initial_weights(rows.shape[1], model.hidden, seed) for model in models]
        centres = [_centre(rows, weights) for weights in initial]
        by_layer = list(zip(*initial, strict=True))
        layers = [stacked(layer, device).requires_grad_() for layer in by_layer]
        means = [torch.zeros(layer.shape[:2], device=device) for layer in layers[:2]]
        variances = [torch.ones_like(mean) for mean in means]
        inputs, target = stacked([rows], device)[0], stacked(centres, device)[:, :, None]
        optimiser = torch.optim.Adam(layers, lr=1e-3, weight_decay=5e-7, fused=True)

        def activated(values: Any, layer: int) -> Any:
            flat, mean, variance = values.view(1, -1, batch), means[layer].view(-1), variances[layer].view(-1)
            normalised = functional.batch_norm(flat, mean, variance, training=True, eps=EPSILON)
            return functional.leaky_relu(normalised, LEAK).view(len(models), -1, batch)

        rng, batch = np.random.default_rng(seed), min(BATCH, len(rows))
        steps = len(rows) // batch
        losses = torch.zeros(models[0].epochs, len(models), device=device)
        for epoch in range(models[0].epochs):
            optimiser.param_groups[0]["lr"] = 1e-3 if epoch < SLOW_FROM_EPOCH else 1e-4
            for part in inputs[rng.permutation(len(rows))[: steps * batch]].split(batch):
                first = activated(layers[0].flatten(0, 1) @ part.T, 0)
                outputs = layers[2] @ activated(layers[1] @ first, 1)
                errors = outputs.detach() - target
                optimiser.zero_grad()
                outputs.backward(errors * (2 / batch))
                optimiser.step()
                losses[epoch] += errors.square().sum(dim=(1, 2)) / (batch * steps)

        scales = [(variance + EPSILON).rsqrt() for variance in variances]
        folded = [layers[0] * scales[0][:, :, None], layers[1] * scales[1][:, :, None], layers[2]]
        weights = [
            unstacked(layer, [array.shape for array in arrays]) for layer, arrays in zip(folded, by_layer, strict=True)
        ]
        offsets = [unstacked(means[i] * scales[i], [array.shape[:1] for array in by_layer[i]]) for i in range(2)]
        for position, model in enumerate(models):
            model.weights_ = [layer[position] for layer in weights]
            model.offsets_ = [layer[position] for layer in offsets]
            model.centre_, model.loss_curve_ = centres[position], losses[:, position].tolist()

    @classmethod
    def _scores_together(cls, models: Sequence[Self], queries: Queries) -> np.ndarray:
        scores = np.empty((len(models), queries.count))
        for part, rows in queries.dense_blocks(width=256):
            mapped = (rows - models[0].low_) / models[0].span_
            for position, model in enumerate(models):
                errors = _outputs(mapped, model.weights_, model.offsets_) - model.centre_
                scores[position, part] = np.vecdot(errors, errors)
        return scores
