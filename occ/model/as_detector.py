"""The pipeline that `occ fit` ships, as a detector that a study can name: `occ_fit`."""

import warnings
from typing import Any

import numpy as np

from occ.detectors import Detector
from occ.geometry import Geometry, Queries, Rows
from occ.model.estimator import AutoOneClass


class ShippedPipeline(Detector):
    """`AutoOneClass` with these settings, where `rejection` is its false-alarm rate.

    A corpus comes as plain counts or, where it has `texts`, as one column of places among those.
    """

    revision = 1
    has_own_boundary = True
    leaves_rows_out = True
    min_rows = 10
    texts: Any = None

    def __init__(
        self,
        detector: str = "auto",
        criterion: str | None = None,
        time_budget: float = 60.0,
        embeddings: str | None = None,
        rejection: float = 0.01,
        random_state: int | None = 0,
    ) -> None:
        self.detector = detector
        self.criterion = criterion
        self.time_budget = time_budget
        self.embeddings = embeddings
        self.rejection = rejection
        self.random_state = random_state

    def _input(self, rows: Rows) -> Any:
        return rows if self.texts is None else [self.texts[at] for at in rows[:, 0].astype(int)]

    def _learn(self, geometry: Geometry) -> None:
        settings = self.get_params()
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # on rows too few for the rate
            self.pipeline_ = AutoOneClass(max(settings.pop("rejection"), 1e-6), **settings).fit(
                self._input(geometry.rows)
            )
        self.training_threshold_ = self.pipeline_.threshold_

    def _outlier_scores(self, queries: Queries) -> np.ndarray:
        if queries.own is not None:
            return self.pipeline_.training_scores(self._input(queries.rows))
        return self.pipeline_.outlier_score(self._input(queries.rows))
