"""Support vector data description (Tax and Duin 2004; Marques et al. 2023, section 3.1.2)."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from occ.detectors.kernel.base import KernelDetector, gaussian_in_place
from occ.geometry import Geometry
from occ.geometry.simplex import minimise_on_simplex
from occ.steps import step

PRECISION = 1e-5


@step("svdd", learnt="training_rows=geometry_ width_ weights_")
class SVDD(KernelDetector):
    """The smallest sphere under the kernel exp(-d^2 / width^2), leaving out at most `rejection` of the rows.

    The score is -log g, with g the weighted sum of kernels; it orders rows as their distance to the centre
    does. `boundary_` is g on the sphere. Rows on it, to the solver's precision, are accepted.
    """

    revision = 1
    has_own_boundary = True
    central_ties = True  # at the widest of many tied widths, the pseudo-outliers are only just rejected
    row_limit = 50_000

    def __init__(self, width: float | None = None, rejection: float = 0.05) -> None:
        self.width = width
        self.rejection = rejection

    @classmethod
    def _learn_width(cls, models: Sequence[Self], geometry: Geometry, width: float) -> None:
        ordered = sorted(models, key=lambda model: -model.rejection)
        caps = [1 / max(model.rejection * geometry.count, 1.0) for model in ordered]
        solutions = minimise_on_simplex(
            geometry, lambda squared: gaussian_in_place(squared, 1 / width**2), caps, PRECISION
        )
        for model, cap, (weights, sums, gap) in zip(ordered, caps, solutions, strict=True):
            weights[weights < 1e-14] = 0.0
            # Optimality puts the boundary between the rows that hold weight and those that could take more.
            lowest_inside = sums.min(where=weights < cap * (1 - 1e-9), initial=1.0)
            model.weights_ = weights
            model.boundary_ = float((sums[weights > 0].max() + lowest_inside) / 2)
            model.training_threshold_ = float(-np.log(model.boundary_ - gap))
