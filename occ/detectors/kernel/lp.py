"""Linear programming data description (Pekalska, Tax and Duin 2002; Marques et al. 2023, section 3.1.2).

The dual spreads the greatest mass over the rows such that none has a similarity above 1 to it, and none holds more
than 1 / (rejection N) of it. Each constraint is a prototype, and its multiplier that prototype's weight.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Self

import numpy as np

from occ.detectors.kernel.base import KernelDetector
from occ.detectors.kernel.dual_simplex import DualSimplex
from occ.detectors.kernel.interior_point import interior_optimum
from occ.geometry import Geometry
from occ.geometry.jit import jit
from occ.geometry.lanes import exp, padded
from occ.steps import step

NEGLIGIBLE = 1e-10
TOLERANCE = 1e-7
LEAST_SPAN = 1e-9
SMALLEST_ISLAND = 128
# From so many rows, and so great a mean share of a row in its own sum of similarities, the simplex is the slower.
INTERIOR_ROWS, INTERIOR_SHARE = 800, 0.13


@jit
def _fill_similarities(squared: np.ndarray, rate: float, floor: float, out: np.ndarray, crowding: np.ndarray) -> None:
    """1 - tanh(d^2 / (2 width^2)), stretched so that `floor` becomes 0, and each row's sum."""
    for i in range(len(squared)):
        total = 0.0
        for j in range(squared.shape[1]):
            gaussian = exp(-rate * squared[i, j])
            out[i, j] = (2 * gaussian / (1 + gaussian) - floor) * (1 / (1 - floor)) * (gaussian > NEGLIGIBLE)
            total += out[i, j]
        crowding[i] = total


@jit
def _islands(kernel: np.ndarray) -> Iterator[np.ndarray]:
    """Sets of rows with no similarity to any other. Small ones are put together."""
    order, first, found = np.arange(len(kernel)), 0, 0
    for done in range(len(order)):
        if done == found and found - first >= SMALLEST_ISLAND:
            yield order[first:found]
            first = found
        found = max(found, done + 1)
        for place in range(found, len(order)):
            if kernel[order[done], order[place]]:
                order[found], order[place] = order[place], order[found]
                found += 1
    yield order[first:]


class _Island:
    """A programme of its own, but for the cap that all share."""

    def __init__(self, kernel: np.ndarray, crowding: np.ndarray, rows: np.ndarray) -> None:
        self.rows = np.sort(rows)
        if len(rows) < len(kernel):
            whole, kernel, crowding = kernel, padded(len(rows), len(rows), kernel), crowding[self.rows]
            for target, row in zip(kernel, self.rows, strict=True):
                target[: len(rows)] = whole[row, self.rows]
        is_spread = len(rows) >= INTERIOR_ROWS and (1 / crowding).mean() > INTERIOR_SHARE
        self.simplex = None if is_spread else DualSimplex(kernel, crowding)
        self.interior, self.most_mass = partial(interior_optimum, kernel[:, : len(rows)], crowding), np.inf

    def solve(self, cap: float) -> tuple[np.ndarray, float]:
        """The multipliers, and the slope of the greatest mass in `cap`, which only ever falls."""
        if self.simplex and (solution := self.simplex.solve(cap)):
            return solution
        self.simplex = None
        if self.most_mass > cap:
            masses, self.weights, self.slope = self.interior(cap)
            self.most_mass = masses.max()
        return self.weights, self.slope


def _optimal_weights(kernel: np.ndarray, crowding: np.ndarray, rejections: Sequence[float]) -> Iterator[np.ndarray]:
    """For rising rejections. The cap depends on the greatest mass, which is concave in it: Newton's steps find both."""
    islands = [_Island(kernel, crowding, rows) for rows in _islands(kernel)]
    weights = np.zeros(len(kernel))

    def solve(cap: float) -> tuple[float, float]:
        slopes = np.zeros(len(islands))
        for place, island in enumerate(islands):
            weights[island.rows], slopes[place] = island.solve(cap)
        return cap, slopes.sum()

    cap, slope = solve(2.0)  # no mass can exceed 1
    for rejection in rejections:
        while weights.sum() < (1 - TOLERANCE) * cap * (rejection * len(kernel) - slope):
            cap, slope = solve(weights.sum() / (rejection * len(kernel) - slope))
        kept = weights * (weights > 1e-9 * weights.max())
        yield kept / kept.sum()


@step("lp", learnt="training_rows=geometry_ width_ weights_")
class LP(KernelDetector):
    """A sparse mixture of the dissimilarities tanh(d^2 / (2 width^2)) to prototypes among the rows.

    The score is -log(1 - mixture), which orders rows as the mixture does but does not saturate.
    """

    revision = 2
    has_own_boundary = True
    is_sigmoid = True
    row_limit = 8000

    def __init__(self, width: float | None = None, rejection: float = 0.05) -> None:
        self.width = width
        self.rejection = rejection

    @classmethod
    def _learn_width(cls, models: Sequence[Self], geometry: Geometry, width: float) -> None:
        squared, crowding = geometry.matrix(), np.empty(geometry.count)
        kernel = padded(geometry.count, geometry.count, squared)
        # Stretching changes no weight, and keeps a wide kernel's differences above the solver's tolerance.
        floor = 1 - np.tanh(max(squared.max() / (2 * width**2), LEAST_SPAN))
        _fill_similarities(squared, 1 / width**2, floor, kernel, crowding)
        del squared
        models = sorted(models, key=lambda model: model.rejection)
        solutions = _optimal_weights(kernel, crowding, [model.rejection for model in models])
        for model, weights in zip(models, solutions, strict=True):
            held = np.flatnonzero(weights)
            sums = weights[held] @ kernel[held] if len(held) < len(kernel) / 4 else weights @ kernel
            model.weights_ = weights
            boundary = np.sort(sums[: len(kernel)])[int(model.rejection * geometry.count + 1e-9)]
            model.boundary_ = float(floor + (1 - floor) * boundary)
            model.training_threshold_ = float(-np.log(model.boundary_) + 10 * TOLERANCE)
