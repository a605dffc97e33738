"""Auto-encoder with one hidden layer (Japkowicz et al. 1995; Marques et al. 2023, section 3.1.3)."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from occ.detectors.neural.base import NetworkDetector
from occ.detectors.neural.lbfgs import Evaluate, minimise
from occ.geometry import Queries
from occ.geometry.jit import jit
from occ.geometry.lanes import add_row_products, multiply, padded, transposed_blocks
from occ.steps import step

VALIDATION_SHARE = 0.15
BLOCK = 448  # rows that stay in cache through both passes; a power of two would crowd a few of its sets


def _initial_weights(columns: int, hidden: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The encoder and the decoder, a row for each hidden unit. The encoder's last column is its bias."""
    rng = np.random.default_rng([seed, hidden])
    limit = np.sqrt(6 / (columns + hidden))
    return rng.uniform(-limit, limit, (hidden, columns + 1)), rng.uniform(-limit, limit, (hidden, columns))


@jit
def _layers(weights: np.ndarray, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Views of the encoder and the decoder, whose last row is its bias."""
    split = (len(weights) - columns) // (2 * columns + 1) * (columns + 1)
    return weights[:split].reshape(-1, columns + 1), weights[split:].reshape(-1, columns)


@jit
def _tanh(value: Any) -> Any:
    """In single precision and fit to vectorise: Lambert's fraction for half the value, then doubled."""
    single = np.float32
    half = min(max(value, single(-9)), single(9)) * single(0.5)
    square = half * half
    above = half * (((square + single(378)) * square + single(17325)) * square + single(135135))
    below = ((single(28) * square + single(3150)) * square + single(62370)) * square + single(135135)
    return single(2) * above * below / (above * above + below * below)


@jit
def _evaluate(blocks: np.ndarray, count: int, trained: int, weights: np.ndarray) -> tuple[float, np.ndarray, float]:
    """Rows past `trained` are held out. Without any, the training error stands in for theirs."""
    columns, size, gradient = blocks.shape[1] - 1, blocks.shape[2], np.zeros_like(weights)
    (encoder, decoder), (encoder_gradient, decoder_gradient) = _layers(weights, columns), _layers(gradient, columns)
    hidden, loss, held_out = len(encoder), 0.0, 0.0
    codes, slopes = padded(hidden + 1, size, weights), padded(hidden, size, weights)
    errors, squares = padded(columns, size, weights), np.empty(size, np.float32)
    codes[hidden] = 1
    for block in range(len(blocks)):
        inputs, present, learnt = blocks[block], min(count - block * size, size), min(trained - block * size, size)
        multiply(encoder, inputs, codes, present)
        flat = codes[:hidden].reshape(-1)
        for i in range(len(flat)):
            flat[i] = _tanh(flat[i])
        multiply(decoder.T, codes, errors, present)
        squares[:] = 0
        for column in range(columns):
            for i in range(size):
                error = errors[column, i] - inputs[column, i]
                squares[i] += error * error
                errors[column, i] = error if i < learnt else np.float32(0)
        for i in range(present):
            loss, held_out = loss + squares[i] * (i < learnt), held_out + squares[i] * (i >= learnt)
        if learnt > 0:
            learnt = -(-learnt // 16) * 16  # whole vectors; the errors there are zero
            multiply(decoder[:hidden], errors, slopes, learnt)
            for unit in range(hidden):
                for i in range(size):
                    slopes[unit, i] *= np.float32(1) - codes[unit, i] * codes[unit, i]
            add_row_products(slopes, inputs, encoder_gradient, learnt)
            add_row_products(codes, errors, decoder_gradient, learnt)
    gradient *= np.float32(2 / (trained * columns))
    loss /= trained * columns
    return loss, gradient, held_out / ((count - trained) * columns) if trained < count else loss


def _by_torch(rows: np.ndarray, trained: int, device: Any) -> Evaluate:
    import torch

    inputs = torch.tensor(rows, device=device)

    def evaluate(weights: np.ndarray) -> tuple[float, np.ndarray, float]:
        layers = [torch.tensor(each, device=device, requires_grad=True) for each in _layers(weights, len(rows.T) - 1)]
        errors = ((inputs @ layers[0].T).tanh() @ layers[1][:-1] + layers[1][-1] - inputs[:, :-1]).square()
        loss, held_out = errors[:trained].mean(), errors[trained % len(rows) :].mean()
        gradient = torch.cat([part.flatten() for part in torch.autograd.grad(loss, layers)])
        return loss.item(), gradient.cpu().numpy(), held_out.item()

    return evaluate


@step("autoencoder", learnt="training_rows=geometry_ low_ span_ encoder_ decoder_ bias_")
class AutoEncoder(NetworkDetector):
    """The squared reconstruction error, in the columns' own units, of a tanh layer of `hidden` units.

    Columns are mapped to [-1, 1]. Full-batch L-BFGS, in place of the authors' BFGS, runs until the error
    is 1e-5, or has failed six times to improve on a held-out 15% of the rows; the best weights are kept.
    """

    revision = 2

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
        count, columns = rows.shape
        shuffled = np.c_[2 * np.random.default_rng(seed).permutation(rows) - 1, np.ones(count)].astype(np.float32)
        trained = count - int(VALIDATION_SHARE * count)
        if device is None:
            evaluate: Evaluate = partial(_evaluate, transposed_blocks(shuffled, min(count, BLOCK)), count, trained)
        else:
            evaluate = _by_torch(shuffled, trained, device)
        for model in models:
            parts = *_initial_weights(columns, model.hidden, seed), shuffled[:, :-1].mean(axis=0)
            best, model.loss_curve_ = minimise(evaluate, np.concatenate(parts, None, dtype=np.float32), model.epochs)
            model.encoder_, decoder = (layer.astype(float) for layer in _layers(best, columns))
            model.decoder_, model.bias_ = decoder[:-1], decoder[-1]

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
