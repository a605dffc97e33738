"""The common part of detectors that read a neighbour table."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from occ.detectors.base import Detector, Grid
from occ.geometry import Geometry, Queries

NEIGHBOUR_COUNTS = range(2, 51, 2)


class NeighbourDetector(Detector):
    """`k` never counts the row itself unless a method says so. `k_` is `k`, cut to what the rows allow."""

    leaves_rows_out = True
    whole_settings = {"k": 1}
    row_limit = 200_000
    k: int
    k_: int

    def grid(self, geometry: Geometry) -> Grid:
        count = self.basis(geometry).count
        return {"k": [k for k in NEIGHBOUR_COUNTS if k < count] or [self.whole_settings["k"]]}

    def rows_needed(self) -> int:
        return max(self.min_rows, self.k + 1)

    @classmethod
    def _learn_together(cls, models: Sequence[Self], geometry: Geometry) -> None:
        for model in models:
            model.k_ = int(min(model.k, geometry.count - 1))
        geometry.itself.neighbours(max(model.k_ for model in models))
        super()._learn_together(models, geometry)

    @classmethod
    def _scores_together(cls, models: Sequence[Self], queries: Queries) -> np.ndarray:
        queries.neighbours(max(model.k_ for model in models))
        return super()._scores_together(models, queries)
