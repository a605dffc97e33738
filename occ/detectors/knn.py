"""Global kNN (Ramaswamy, Rastogi and Shim 2000; Marques et al. 2023, section 3.2.2)."""

import numpy as np

from occ.detectors.neighbour_base import NeighbourDetector
from occ.geometry import Queries


class KNN(NeighbourDetector):
    """The distance to the k-th nearest training row. Copies of a row count as neighbours."""

    def __init__(self, k: int = 5, rejection: float = 0.05) -> None:
        self.k = k
        self.rejection = rejection

    def _outlier_scores(self, queries: Queries) -> np.ndarray:
        return queries.neighbours(self.k_).kth_distance(self.k_)
