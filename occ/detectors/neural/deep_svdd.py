"""Deep SVDD (Ruff et al. 2018; Marques et al. 2023, section 3.1.4)."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from occ.detectors.neural.base import NetworkDetector
from occ.detectors.neural.deep_svdd_training import EPSILON, LEAK, CompiledTrainer, TorchTrainer
from occ.geometry import Queries
from occ.geometry.lanes import transposed_blocks
from occ.steps import step

BATCH = 100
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

    revision = 2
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
    def _train(cls, models: Sequence[Self], rows: np.ndarray, seed: int, device: Any) -> None:
        trainers = []
        for model in models:
            weights = _initial_weights(rows.shape[1], model.hidden, seed)
            model.centre_, model.loss_curve_ = _centre(rows, weights), []
            trainers.append(
                CompiledTrainer(weights, model.centre_)
                if device is None
                else TorchTrainer(weights, model.centre_, device)
            )
        rng, batch, single = np.random.default_rng(seed), min(BATCH, len(rows)), rows.astype(np.float32)
        for epoch in range(models[0].epochs):
            batches = transposed_blocks(single[rng.permutation(len(rows))[: len(rows) // batch * batch]], batch)
            for model, trainer in zip(models, trainers, strict=True):
                model.loss_curve_.append(trainer.run_epoch(batches, batch, 1e-3 if epoch < SLOW_FROM_EPOCH else 1e-4))
        for model, trainer in zip(models, trainers, strict=True):
            *inner, last = trainer.layers
            scales = [1 / np.sqrt(variance.astype(float) + EPSILON) for _, variance in trainer.moments]
            model.weights_ = [
                *(layer * scale[:, None] for layer, scale in zip(inner, scales, strict=True)),
                last.astype(float),
            ]
            model.offsets_ = [mean * scale for (mean, _), scale in zip(trainer.moments, scales, strict=True)]

    @classmethod
    def _scores_together(cls, models: Sequence[Self], queries: Queries) -> np.ndarray:
        scores = np.empty((len(models), queries.count))
        for part, rows in queries.dense_blocks(width=256):
            mapped = (rows - models[0].low_) / models[0].span_
            for position, model in enumerate(models):
                errors = _outputs(mapped, model.weights_, model.offsets_) - model.centre_
                scores[position, part] = np.vecdot(errors, errors)
        return scores
