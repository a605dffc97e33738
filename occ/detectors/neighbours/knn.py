"""Global kNN (Ramaswamy, Rastogi and Shim 2000; Marques et al. 2023, section 3.2.2)."""

import numpy as np

from occ.detectors.neighbours.base import NeighbourDetector
from occ.geometry import Queries
from occ.steps import step


@step("knn", learnt="training_rows=geometry_ k_")
class KNN(NeighbourDetector):
    """The distance to the k-th nearest training row. Copies of a row count as neighbours."""

    revision = 1

    def __init__(self, k: int = 5, average: bool = False, rejection: float = 0.05) -> None:
        self.k = k
        self.average = average
        self.rejection = rejection

    def _outlier_scores(self, queries: Queries) -> np.ndarray:
        table = queries.neighbours(self.k_)
        return table.first(self.k_)[1].mean(axis=1) if self.average else table.kth_distance(self.k_)
