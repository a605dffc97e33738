"""The common part of detectors whose score is minus the log of a weighted sum of kernels."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from occ.detectors.base import Detector, Grid, positions_by
from occ.geometry import Geometry, Queries
from occ.geometry.jit import jit

# Lower exponents give subnormal numbers, which are slow.
LOWEST_EXPONENT = -600.0
UNDERFLOWED = 1e-240


@jit
def _exponents(squared: np.ndarray, nearest: np.ndarray, rate: float, out: np.ndarray) -> np.ndarray:
    for i in range(len(squared)):
        source, target, shift = squared[i], out[i], nearest[i]
        for j in range(len(source)):
            exponent = (shift - source[j]) * rate
            target[j] = exponent if exponent > LOWEST_EXPONENT else LOWEST_EXPONENT
    return out


def gaussian_in_place(squared: np.ndarray, rate: float) -> np.ndarray:
    flat = squared.reshape(1, -1)
    return np.exp(_exponents(flat, np.zeros(1), rate, flat), out=flat).reshape(squared.shape)


class KernelDetector(Detector):
    """`width` is in distance units; None takes the root mean squared distance to the mean row.

    `weights_` sum to 1. A training row's score leaves its own weight out and rescales the others. Sums are
    taken in logs, so distant rows keep their order.
    """

    positive_settings = ("width",)
    width_factor: ClassVar[float] = 1.0  # the kernel falls as exp(-d^2 / (width_factor * width^2))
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

    @staticmethod
    def _reshape_kernel(kernels: np.ndarray, log_factors: np.ndarray) -> None:
        """Turns Gaussians, each row divided by exp(log_factor), into the method's kernel, in place."""

    @classmethod
    def _log_sums(cls, squared: np.ndarray, nearest: np.ndarray, weights: np.ndarray, rate: float) -> np.ndarray:
        kernels = _exponents(squared, nearest, rate, np.empty_like(squared))
        np.exp(kernels, out=kernels)
        cls._reshape_kernel(kernels, -rate * nearest)
        sums = weights @ kernels.T
        logs = np.log(sums) - rate * nearest
        # The nearest row may carry weight in another model only; then this one needs its own shift.
        for model in np.flatnonzero(sums.min(axis=1) < UNDERFLOWED) if len(weights) > 1 else ():
            lost, held = sums[model] < UNDERFLOWED, np.flatnonzero(weights[model])
            part = squared[lost].take(held, axis=1)
            logs[model, lost] = cls._log_sums(part, _nearest(part), weights[model, held][None], rate)[0]
        return logs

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
            groups.append((1 / (cls.width_factor * width**2), positions, held, weights[positions][:, support[held]]))
        for part, squared in reduced.blocks():
            if reduced is not queries and queries.own is not None:
                squared[queries.own[part, None] == support] = np.inf
            nearest = _nearest(squared)
            for rate, positions, held, held_weights in groups:
                some = squared if len(held) == len(support) else squared.take(held, axis=1)
                shift = nearest if some is squared else _nearest(some)
                scores[positions, part] = -cls._log_sums(some, shift, held_weights, rate)
        if queries.own is not None:
            own = weights[:, queries.own]
            # A row that holds all the weight cannot be left out; its own kernel is 1.
            scores = np.where(own < 1 - 1e-9, scores + np.log1p(-np.minimum(own, 1 - 1e-9)), 0.0)
        return scores


def _nearest(squared: np.ndarray) -> np.ndarray:
    nearest = squared.min(axis=1)
    nearest[nearest == np.inf] = 0.0
    return nearest
