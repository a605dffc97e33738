"""One-class support vector machine (Schölkopf et al. 2001; Park 2022, section 2.4)."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from occ.detectors.base import Grid
from occ.detectors.kernel.base import KernelDetector, gaussian_in_place
from occ.detectors.kernel.svdd import PRECISION, SVDD
from occ.errors import OccError
from occ.geometry import Geometry
from occ.geometry.simplex import minimise_on_simplex
from occ.steps import step


@step("ocsvm", learnt="training_rows=geometry_ width_ weights_")
class OCSVM(KernelDetector):
    """Minus the log of the weighted sum of the kernels exp(-d^2 / width^2). The programme is SVDD's.

    No weight exceeds 1 / (nu N). Unlike in SVDD, `rejection` only places the threshold. A `width` of None is
    the root of the number of columns, which is the paper's gamma = 1 / nf.
    """

    revision = 1
    positive_settings = ("width", "nu")  # type: ignore[assignment]
    row_limit = SVDD.row_limit

    def __init__(self, width: float | None = None, nu: float = 0.5, rejection: float = 0.05) -> None:
        self.width = width
        self.nu = nu
        self.rejection = rejection

    def check_settings(self) -> None:
        super().check_settings()
        if self.nu is None or self.nu > 1:
            raise OccError(f"OCSVM: nu must be above 0 and at most 1, not {self.nu!r}.")

    def grid(self, geometry: Geometry) -> Grid:
        return {"width": [factor * geometry.spread for factor in (4.0, 2.0, 1.0, 0.5, 0.25)], "nu": [0.9, 0.5, 0.1]}

    def _default_width(self, geometry: Geometry) -> float:
        return np.sqrt(geometry.columns)

    @classmethod
    def _learn_width(cls, models: Sequence[Self], geometry: Geometry, width: float) -> None:
        shares = sorted({model.nu for model in models}, reverse=True)
        caps = [1 / max(share * geometry.count, 1.0) for share in shares]
        solutions = minimise_on_simplex(geometry, lambda block: gaussian_in_place(block, width**-2), caps, PRECISION)
        for model in models:
            weights = solutions[shares.index(model.nu)][0]
            model.weights_ = np.where(weights < 1e-14, 0.0, weights)
