"""Auto-encoder with one hidden layer (Japkowicz et al. 1995; Marques et al. 2023, section 3.1.3)."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from occ.detectors.neural.base import NetworkDetector, stacked, unstacked
from occ.detectors.neural.stacked_lbfgs import Evaluation, minimise_stacked
from occ.geometry import Queries
from occ.steps import step

VALIDATION_SHARE = 0.15


def _initial_weights(columns: int, hidden: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The encoder and the decoder, a row for each hidden unit. The encoder's last column is its bias."""
    rng = np.random.default_rng([seed, hidden])
    limit = np.sqrt(6 / (columns + hidden))
    return rng.uniform(-limit, limit, (hidden, columns + 1)), rng.uniform(-limit, limit, (hidden, columns))


@step("autoencoder", learnt="training_rows=geometry_ low_ span_ encoder_ decoder_ bias_")
class AutoEncoder(NetworkDetector):
    """The squared reconstruction error, in the columns' own units, of a tanh layer of `hidden` units.

    Columns are mapped to [-1, 1]. Full-batch L-BFGS, in place of the authors' BFGS, runs until the error
    is 1e-5, or has failed six times to improve on a held-out 15% of the rows; the best weights are kept.
    """

    revision = 1

    def __init__(
        self,
        hidden: int = 10,
        epochs: int = 1000,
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
        import torch

        count, columns = rows.shape
        shuffled = np.c_[2 * np.random.default_rng(seed).permutation(rows) - 1, np.ones(count)]
        inputs = stacked([shuffled.T], device)[0]
        trained = count - int(VALIDATION_SHARE * count)
        is_trained = np.arange(count) < trained
        # Without rows to hold out, the training error stands in for the held-out one.
        is_checked = ~is_trained if trained < count else is_trained
        shares = np.c_[is_trained / trained, is_checked / is_checked.sum()] / columns
        averaging, slope_of_square = stacked([shares], device)[0], stacked([2 * shares[:, 0]], device)[0]
        targets, transposed, doubled = inputs[:-1], inputs.T, 2 * inputs
        initial = [_initial_weights(columns, model.hidden, seed) for model in models]
        encoders, decoders = zip(*initial, strict=True)
        hidden = max(model.hidden for model in models)
        sizes = [hidden * (columns + 1), hidden * columns, columns]

        def layers(weights: np.ndarray) -> tuple[Any, Any, Any]:
            encoder, decoder, bias = torch.from_numpy(weights).to(device).split_with_sizes(sizes, 1)
            return encoder.view(-1, hidden, columns + 1), decoder.view(-1, hidden, columns), bias.unsqueeze(2)

        def evaluate(weights: np.ndarray) -> Evaluation:
            encoder, decoder, bias = layers(weights)
            # This is tanh; torch's own is several times slower on some processors.
            codes = encoder.reshape(-1, columns + 1).mm(doubled).sigmoid_().mul_(2).sub_(1).view(-1, hidden, count)
            errors = (bias - targets).baddbmm_(decoder.mT, codes)
            losses = (errors * errors).sum(1).mm(averaging).cpu().numpy().T.copy()
            errors *= slope_of_square
            slopes = torch.ops.aten.tanh_backward.default(decoder.bmm(errors), codes)
            parts = slopes.view(-1, count).mm(transposed), codes.bmm(errors.mT), errors.sum(2)
            gradients = np.concatenate([part.cpu().numpy().reshape(len(weights), -1) for part in parts], axis=1)
            return losses[0], gradients, losses[1]

        biases = targets.mean(dim=1).expand(len(models), -1)
        start = torch.cat([stacked(encoders, device).flatten(1), stacked(decoders, device).flatten(1), biases], 1)
        with torch.inference_mode():
            best, curves = minimise_stacked(evaluate, start.cpu().numpy(), models[0].epochs)
        shapes = zip(*((encoder.shape, decoder.shape, (columns, 1)) for encoder, decoder in initial), strict=True)
        learned = zip(*map(unstacked, layers(best), shapes), strict=True)
        for model, (encoder, decoder, bias), curve in zip(models, learned, curves, strict=True):
            model.encoder_, model.decoder_, model.bias_, model.loss_curve_ = (
                encoder,
                decoder,
                bias[:, 0],
                curve,
            )

    @classmethod
    def _scores_together(cls, models: Sequence[Self], queries: Queries) -> np.ndarray:
        scores = np.empty((len(models), queries.count))
        low, span = models[0].low_, models[0].span_
        for part, rows in queries.dense_blocks(width=256):
            mapped = 2 * (rows - low) / span - 1
            for position, model in enumerate(models):
                codes = np.tanh(mapped @ model.encoder_[:, :-1].T + model.encoder_[:, -1])
                errors = codes @ model.decoder_
                errors += model.bias_
                errors -= mapped
                scores[position, part] = np.square(errors, out=errors) @ (span / 2) ** 2
        return scores
