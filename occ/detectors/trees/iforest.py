"""Isolation forest (Liu, Ting and Zhou 2008; Marques et al. 2023, section 3.2)."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from occ.detectors.base import Detector, Grid, fixed_seed, positions_by
from occ.detectors.trees.isolation_trees import grow_forest, path_length_sums
from occ.errors import OccError
from occ.geometry import Geometry, Queries
from occ.steps import step


@step("iforest", learnt="training_rows=geometry_ forest_")
class IForest(Detector):
    """Minus the mean path length over `trees` random trees.

    `subsample` is a count of rows for each tree, or a fraction if it is a float up to 1. Columns that are
    constant in a node are never drawn. Training rows are scored by all trees, theirs included.
    """

    revision = 1
    whole_settings = {"trees": 1}
    positive_settings = ("subsample",)

    def __init__(
        self,
        trees: int = 100,
        subsample: int | float = 256,
        rejection: float = 0.05,
        random_state: int | None = 0,
    ) -> None:
        self.trees = trees
        self.subsample = subsample
        self.rejection = rejection
        self.random_state = random_state

    def grid(self, geometry: Geometry) -> Grid:
        return {"subsample": [0.1, 0.25, 0.5, 0.75, 1.0], "trees": [10, 25, 50, 75, 100]}

    def _sample_size(self, count: int) -> int:
        if isinstance(self.subsample, float) and self.subsample > 1:
            raise OccError(f"IForest: subsample must be a whole count or a fraction up to 1, not {self.subsample}.")
        size = round(self.subsample * count) if isinstance(self.subsample, float) else self.subsample
        return int(min(max(size, 2), count))

    @classmethod
    def _learn_together(cls, models: Sequence[Self], geometry: Geometry) -> None:
        # The first t trees of a forest are a forest of t trees.
        kinds = [(model._sample_size(geometry.count), model.random_state) for model in models]
        for (size, seed), positions in positions_by(kinds).items():
            trees = max(models[position].trees for position in positions)
            forest = grow_forest(geometry.rows, trees, size, fixed_seed(seed))
            for position in positions:
                models[position].forest_ = forest

    @classmethod
    def _scores_together(cls, models: Sequence[Self], queries: Queries) -> np.ndarray:
        scores = np.empty((len(models), queries.count))
        for positions in positions_by([id(model.forest_) for model in models]).values():
            counts = np.array([models[position].trees for position in positions])
            sums = path_length_sums(models[positions[0]].forest_, queries.rows, counts)
            scores[positions] = -sums / counts[:, None]
        return scores
