"""Parzen window density (Parzen 1962; Marques et al. 2023, section 3.1.1)."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from occ.detectors.kernel.base import KernelDetector
from occ.geometry import Geometry, Queries
from occ.steps import step


@step("parzen", learnt="training_rows=geometry_ width_ weights_")
class Parzen(KernelDetector):
    """Minus the log density under Gaussian kernels with standard deviation `width`.

    Unlike in the authors' code, a training row's score leaves its own kernel out.
    """

    revision = 1
    leaves_rows_out = True
    width_factor = 2.0
    row_limit = 100_000

    def __init__(self, width: float | None = None, rejection: float = 0.05) -> None:
        self.width = width
        self.rejection = rejection

    def _default_width(self, geometry: Geometry) -> float:
        """Scott's rule."""
        return geometry.spread / np.sqrt(geometry.columns) * geometry.count ** (-1 / (geometry.columns + 4))

    @classmethod
    def _learn_width(cls, models: Sequence[Self], geometry: Geometry, width: float) -> None:
        for model in models:
            model.weights_ = np.full(geometry.count, 1 / geometry.count)

    @classmethod
    def _scores_together(cls, models: Sequence[Self], queries: Queries) -> np.ndarray:
        widths = np.array([[model.width_] for model in models])
        log_volumes = queries.geometry.columns / 2 * np.log(2 * np.pi * widths**2)
        return super()._scores_together(models, queries) + log_volumes
