"""Gaussian mixture (Marques et al. 2023, section 3.1.1)."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from occ.detectors.base import Detector, Grid, fixed_seed
from occ.detectors.density.mixture import Mixture, component_distances, fit_mixture, left_out_distances
from occ.geometry import Geometry, Queries
from occ.steps import step


@step("gmm", learnt="training_rows=geometry_ centre_ mixture_")
class GMM(Detector):
    """The smallest squared Mahalanobis distance to any component, as in the authors' code.

    EM with full covariances starts from k-means++ seeds. `ridge` is added to every variance; it is
    absolute, so it swamps columns on a much smaller scale. Unlike in that code, a training row's score leaves
    the row out of the means and covariances.
    """

    revision = 2
    centre_: np.ndarray
    mixture_: Mixture
    whole_settings = {"components": 1, "max_iterations": 1}
    positive_settings = ("ridge",)

    def __init__(
        self,
        components: int = 1,
        ridge: float = 0.01,
        max_iterations: int = 1000,
        rejection: float = 0.05,
        random_state: int | None = 0,
    ) -> None:
        self.components = components
        self.ridge = ridge
        self.max_iterations = max_iterations
        self.rejection = rejection
        self.random_state = random_state

    def grid(self, geometry: Geometry) -> Grid:
        return {"components": list(range(1, min(25, max(1, geometry.count - 1)) + 1))}

    def rows_needed(self) -> int:
        return self.components + 1

    @classmethod
    def _learn_together(cls, models: Sequence[Self], geometry: Geometry) -> None:
        centre = geometry.dense.mean(axis=0)
        centred = geometry.dense - centre
        for model in models:
            model.centre_ = centre
            model.mixture_ = fit_mixture(
                centred, model.components, model.ridge, model.max_iterations, fixed_seed(model.random_state)
            )

    @classmethod
    def _scores_together(cls, models: Sequence[Self], queries: Queries) -> np.ndarray:
        scores = np.empty((len(models), queries.count))
        if queries.own is not None:
            centred = queries.geometry.dense - models[0].centre_
            for position, model in enumerate(models):
                distances = left_out_distances(centred, model.mixture_).min(axis=0)
                # Infinite only where every row has a component of its own.
                scores[position] = np.nan_to_num(distances[queries.own], posinf=0.0)
            return scores
        for part, rows in queries.dense_blocks(width=256):
            centred = rows - models[0].centre_
            for position, model in enumerate(models):
                scores[position, part] = component_distances(centred, model.mixture_).min(axis=0)
        return scores
