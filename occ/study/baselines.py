"""Other tools' automatic choices, run as their users would run them, for studies to compare against."""

import warnings

import numpy as np

from occ.detectors import Detector
from occ.detectors.external import depends_on_batch
from occ.geometry import Geometry, Queries, as_dense


class ADEngine(Detector):
    """PyOD's ADEngine: it profiles the rows, plans a detector and fits it.

    It may plan one that scores a batch against itself, so this is a baseline and no one-class model.
    """

    def __init__(self, rejection: float = 0.05, random_state: int | None = 0) -> None:
        self.rejection = rejection
        self.random_state = random_state

    def _learn(self, geometry: Geometry) -> None:
        from pyod.utils.ad_engine import ADEngine as Engine

        engine = Engine(random_state=self.random_state)
        with warnings.catch_warnings(action="ignore"):
            plan = engine.plan_detection(engine.profile_data(geometry.dense))
            self.planned_ = engine.build_detector(plan).fit(geometry.dense)
            self.scores_batch_ = depends_on_batch(self.planned_.decision_function, geometry.dense)

    def _outlier_scores(self, queries: Queries) -> np.ndarray:
        if queries.own is not None:
            return self.planned_.decision_scores_
        with warnings.catch_warnings(action="ignore"):
            return self.planned_.decision_function(as_dense(queries.rows))
