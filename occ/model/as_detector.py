"""The pipeline that `occ fit` ships, as a detector that a study can name: `occ_fit`."""

import warnings

import numpy as np

from occ.detectors import Detector
from occ.geometry import Geometry, Queries
from occ.model.estimator import AutoOneClass


class ShippedPipeline(Detector):
    """`AutoOneClass` with these settings, where `rejection` is its false-alarm rate. A corpus comes as plain counts."""

    revision = 1
    has_own_boundary = True
    leaves_rows_out = True
    takes_counts = True
    min_rows = 10

    def __init__(
        self,
        detector: str = "auto",
        criterion: str | None = None,
        time_budget: float = 60.0,
        rejection: float = 0.01,
        random_state: int | None = 0,
    ) -> None:
        self.detector = detector
        self.criterion = criterion
        self.time_budget = time_budget
        self.rejection = rejection
        self.random_state = random_state

    def _learn(self, geometry: Geometry) -> None:
        settings = self.get_params()
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # on rows too few for the rate
            self.pipeline_ = AutoOneClass(max(settings.pop("rejection"), 1e-6), **settings).fit(geometry.rows)
        self.training_threshold_ = self.pipeline_.threshold_

    def _outlier_scores(self, queries: Queries) -> np.ndarray:
        if queries.own is not None:
            return self.pipeline_.training_scores(queries.rows)
        return self.pipeline_.outlier_score(queries.rows)
