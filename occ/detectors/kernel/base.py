"""The common part of detectors whose score is minus the log of a weighted sum of kernels."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from occ.detectors.base import Detector, Grid, positions_by
from occ.geometry import Geometry, Queries
from occ.geometry.jit import jit
from occ.geometry.lanes import exp

UNDERFLOWED = 1e-240


@jit
def _to_kernels(values: np.ndarray, rate: float, is_sigmoid: bool) -> float:
    """From squared distances, in place, divided by the nearest one's Gaussian. Returns the log of that."""
    bits = values.view(np.int64)
    least = bits[0]
    for j in range(len(bits)):  # they order as their bits do, and an integer minimum vectorises
        least = min(least, bits[j])
    nearest = np.int64(least).view(np.float64)
    shift = nearest if nearest < np.inf else 0.0
    for j in range(len(values)):
        values[j] = exp((shift - values[j]) * rate)
    if is_sigmoid:
        half = np.exp(-rate * shift) / 2 if rate * shift < 40 else 0.0
        for j in range(len(values)):
            values[j] /= 0.5 + values[j] * half
    return -rate * shift


@jit
def _log_sums(squared: np.ndarray, held: np.ndarray, weights: np.ndarray, rate: float, is_sigmoid: bool) -> np.ndarray:
    """A row for each row of `weights`, which are those of the columns `held`."""
    logs, kernels = np.empty((len(weights), len(squared))), np.empty(len(held))
    for i in range(len(squared)):
        if len(held) == squared.shape[1]:
            for j in range(len(held)):
                kernels[j] = squared[i, j]
        else:
            for j in range(len(held)):
                kernels[j] = squared[i, held[j]]
        log_factor = _to_kernels(kernels, rate, is_sigmoid)
        for model in range(len(weights)):
            total = 0.0
            for j in range(len(held)):
                total += weights[model, j] * kernels[j]
            logs[model, i] = np.log(total) + log_factor
            if total < UNDERFLOWED:  # the nearest row has weight in another model only, so this needs its own shift
                own, total = np.empty(len(held)), 0.0
                for j in range(len(held)):
                    own[j] = squared[i, held[j]] if weights[model, j] else np.inf
                own_factor = _to_kernels(own, rate, is_sigmoid)
                for j in range(len(held)):
                    total += weights[model, j] * own[j]
                logs[model, i] = np.log(total) + own_factor
    return logs


@jit
def _exponentiate(values: np.ndarray, factor: float) -> np.ndarray:
    for j in range(len(values)):
        values[j] = exp(factor * values[j])
    return values


def gaussian_in_place(squared: np.ndarray, rate: float) -> np.ndarray:
    return _exponentiate(squared.reshape(-1), -rate).reshape(squared.shape)


class KernelDetector(Detector):
    """`width` is in distance units; None takes the root mean squared distance to the mean row.

    `weights_` sum to 1. A training row's score leaves its own weight out and rescales the others. Sums are
    taken in logs, so distant rows keep their order.
    """

    positive_settings = ("width",)
    width_factor: ClassVar[float] = 1.0  # the kernel falls as exp(-d^2 / (width_factor * width^2))
    is_sigmoid: ClassVar[bool] = False  # the kernel is 2g / (1 + g), for that Gaussian g
    width: float | None
    width_: float
    weights_: np.ndarray

    def grid(self, geometry: Geometry) -> Grid:
        nearest, farthest = geometry.extent
        return {"width": list(dict.fromkeys(np.linspace(farthest, nearest, 25).tolist()))}

    def _default_width(self, geometry: Geometry) -> float:
        return geometry.spread

    @classmethod
    def _learn_together(cls, models: Sequence[Self], geometry: Geometry) -> None:
        for model in models:
            model.width_ = float(model.width or model._default_width(geometry))
        for width, positions in positions_by([model.width_ for model in models]).items():
            cls._learn_width([models[position] for position in positions], geometry, width)

    @classmethod
    def _learn_width(cls, models: Sequence[Self], geometry: Geometry, width: float) -> None:
        raise NotImplementedError

    @classmethod
    def _scores_together(cls, models: Sequence[Self], queries: Queries) -> np.ndarray:
        geometry = queries.geometry
        weights = np.array([model.weights_ for model in models])
        scores = np.empty((len(models), queries.count))
        support = np.flatnonzero(weights.any(axis=0))
        if len(support) < geometry.count / 2 and queries.kept is None and not geometry.is_sparse:
            reduced = Queries(Geometry(geometry.rows[support]), queries.rows)
        else:
            support, reduced = np.arange(geometry.count), queries
        groups = []
        for width, positions in positions_by([model.width_ for model in models]).items():
            held = np.flatnonzero(weights[positions][:, support].any(axis=0))
            rate, held_weights = 1 / (cls.width_factor * width**2), weights[positions].take(support[held], axis=1)
            groups.append((rate, np.array(positions), held.astype(np.uint32), held_weights))
        for part, squared in reduced.blocks():
            if reduced is not queries and queries.own is not None:
                squared[queries.own[part, None] == support] = np.inf
            for rate, places, columns, held_weights in groups:
                scores[places, part] = -_log_sums(squared, columns, held_weights, rate, cls.is_sigmoid)
        if queries.own is not None:
            own = weights[:, queries.own]
            # A row that holds all the weight cannot be left out; its own kernel is 1.
            scores = np.where(own < 1 - 1e-9, scores + np.log1p(-np.minimum(own, 1 - 1e-9)), 0.0)
        return scores
