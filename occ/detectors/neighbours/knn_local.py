"""Local kNN, or the k-nearest-neighbour data description (Tax 2001; Marques et al. 2023, section 3.1.2)."""

import numpy as np

from occ.detectors.neighbours.base import NeighbourDetector
from occ.geometry import Geometry, Queries
from occ.geometry.jit import jit
from occ.geometry.neighbours import end_of_ties
from occ.steps import step


@jit
def _ratios(table: tuple, k: int, reaches: np.ndarray) -> np.ndarray:
    starts, rows, distances = table
    scores = np.empty(len(starts) - 1)
    for query in range(len(scores)):
        end = end_of_ties(starts, distances, query, k)
        place, total = end - 1, 0.0
        while place >= starts[query] and distances[place] == distances[end - 1]:
            total += distances[place] / reaches[rows[place]]
            place -= 1
        scores[query] = total / (end - 1 - place)
    return scores


@step("knn_local", learnt="training_rows=geometry_ k_ reaches_")
class LocalKNN(NeighbourDetector):
    """The distance to the k-th neighbour, over that neighbour's own k-th distance.

    Rows that tie for the k-th place are averaged. Copies count once, so no divisor is zero.
    """

    revision = 1
    collapses_copies = True

    def __init__(self, k: int = 5, rejection: float = 0.05) -> None:
        self.k = k
        self.rejection = rejection

    def _learn(self, geometry: Geometry) -> None:
        reaches = geometry.itself.neighbours(self.k_).kth_distance(self.k_)
        self.reaches_ = np.maximum(reaches, 1e-12 * reaches.max() + 1e-100)

    def _outlier_scores(self, queries: Queries) -> np.ndarray:
        return _ratios(queries.neighbours(self.k_).parts, self.k_, self.reaches_)
