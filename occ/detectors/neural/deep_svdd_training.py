"""An epoch of Deep SVDD under Adam, compiled and by torch.

A trainer holds float32 `layers`, and each hidden layer's running `moments`: a row of means and one of variances.
Batches come transposed and padded with zeros.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from occ.geometry.jit import jit
from occ.geometry.lanes import add_row_products, multiply, padded

LEAK = 0.01
EPSILON = 1e-4
WEIGHT_DECAY = 5e-7

single = np.float32


@jit
def _activate(values: np.ndarray, batch: int, moments: np.ndarray, scales: np.ndarray) -> None:
    """Batch normalisation and the leaky ReLU, in place. The padding stays zero."""
    for unit in range(len(values)):
        total = squares = single(0)
        for i in range(values.shape[1]):
            total += values[unit, i]
        mean = total / single(batch)
        for i in range(values.shape[1]):
            values[unit, i] = values[unit, i] - mean if np.int32(i) < np.int32(batch) else single(0)
            squares += values[unit, i] * values[unit, i]
        scales[unit] = scale = single(1) / np.sqrt(squares / single(batch) + single(EPSILON))
        for i in range(values.shape[1]):
            values[unit, i] *= scale if values[unit, i] > 0 else scale * single(LEAK)
        moments[0, unit] += 0.1 * (mean - moments[0, unit])
        moments[1, unit] += 0.1 * (squares / single(batch - 1) - moments[1, unit])


@jit
def _through_activation(slopes: np.ndarray, values: np.ndarray, batch: int, scales: np.ndarray) -> None:
    """Turns the slopes at what `_activate` gave into those at what it took."""
    for unit in range(len(values)):
        total = along = single(0)
        for i in range(values.shape[1]):
            along += slopes[unit, i] * values[unit, i]
            slopes[unit, i] *= single(1) if values[unit, i] > 0 else single(LEAK)
            total += slopes[unit, i]
        mean, along, scale = total / single(batch), along / single(batch), scales[unit]
        for i in range(values.shape[1]):
            explained = mean + values[unit, i] * (along if values[unit, i] > 0 else along * single(1 / LEAK))
            slopes[unit, i] = scale * (slopes[unit, i] - explained) if np.int32(i) < np.int32(batch) else single(0)


@jit
def _adam_step(state: np.ndarray, rate: float, step: int) -> None:
    """`state` is the weights, their gradient, which this clears, and Adam's two averages."""
    weights, gradient, first, second = state[0].ravel(), state[1].ravel(), state[2].ravel(), state[3].ravel()
    length, unbias = single(rate / (1 - 0.9**step)), single(1 / (1 - 0.999**step))
    for j in range(len(weights)):
        slope, gradient[j] = gradient[j] + single(WEIGHT_DECAY) * weights[j], 0
        first[j] += single(0.1) * (slope - first[j])
        second[j] += single(0.001) * (slope * slope - second[j])
        weights[j] -= length * first[j] / (np.sqrt(second[j] * unbias) + single(1e-8))


@jit
def _run_epoch(
    states: tuple, moments: tuple, centre: np.ndarray, batches: np.ndarray, batch: int, rate: float, steps: int
) -> float:
    ends = np.cumsum(np.array([0, states[0].shape[1], states[1].shape[1], states[2].shape[1]]))
    values, slopes = padded(ends[3], batch, batches), padded(ends[3], batch, batches)
    scales, loss, whole = np.empty(ends[3], single), 0.0, -(-batch // 16) * 16
    for step in range(len(batches)):
        for layer in range(3):
            own, inputs = slice(ends[layer], ends[layer + 1]), values[ends[layer - 1] :] if layer else batches[step]
            multiply(states[layer][0], inputs, values[own], batch)
            if layer < 2:
                _activate(values[own], batch, moments[layer], scales[own])
        outputs, errors = values[ends[2] :], slopes[ends[2] :]
        for unit in range(len(centre)):
            for i in range(batch):
                error = outputs[unit, i] - centre[unit]
                loss += error * error
                errors[unit, i] = error * single(2 / batch)
        for layer in range(2, -1, -1):
            own, below = slice(ends[layer], ends[layer + 1]), slice(ends[layer - 1], ends[layer])
            add_row_products(slopes[own], values[below] if layer else batches[step], states[layer][1], whole)
            if layer:
                multiply(states[layer][0].T, slopes[own], slopes[below], batch)
                _through_activation(slopes[below], values[below], batch, scales[below])
            _adam_step(states[layer], rate, steps + step + 1)
    return loss / (batch * len(batches))


class CompiledTrainer:
    def __init__(self, weights: Sequence[np.ndarray], centre: np.ndarray) -> None:
        self._states = tuple(np.array([layer, *[0 * layer] * 3], single) for layer in weights)
        self.layers = [state[0] for state in self._states]
        self.moments = tuple(np.array([[0] * len(layer), [1] * len(layer)], single) for layer in weights[:2])
        self._centre, self._steps = centre.astype(single), 0

    def run_epoch(self, batches: np.ndarray, batch: int, rate: float) -> float:
        """Returns the mean loss."""
        loss = _run_epoch(self._states, self.moments, self._centre, batches, batch, rate, self._steps)
        self._steps += len(batches)
        return loss


class TorchTrainer(CompiledTrainer):
    def __init__(self, weights: Sequence[np.ndarray], centre: np.ndarray, device: Any) -> None:
        import torch

        super().__init__(weights, centre)
        self._layers = [torch.tensor(layer, device=device, requires_grad=True) for layer in self.layers]
        self._moments = [torch.tensor(pair, device=device) for pair in self.moments]
        self._target = torch.tensor(self._centre, device=device)
        self._optimiser = torch.optim.Adam(self._layers, weight_decay=WEIGHT_DECAY)

    def run_epoch(self, batches: np.ndarray, batch: int, rate: float) -> float:
        from torch.nn import functional

        self._optimiser.param_groups[0]["lr"], total = rate, 0.0
        for values in self._target.new_tensor(batches[:, :, :batch]).mT:
            for layer, (mean, variance) in zip(self._layers, self._moments, strict=False):
                normalised = functional.batch_norm(values @ layer.T, mean, variance, training=True, eps=EPSILON)
                values = functional.leaky_relu(normalised, LEAK)
            loss = (values @ self._layers[2].T - self._target).square().sum() / batch
            self._optimiser.zero_grad()
            loss.backward()
            self._optimiser.step()
            total += loss.item()
        self.layers = [layer.detach().cpu().numpy() for layer in self._layers]
        self.moments = tuple(pair.cpu().numpy() for pair in self._moments)
        return total / len(batches)
