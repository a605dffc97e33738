"""Local outlier factor (Breunig et al. 2000; Marques et al. 2023, section 3.2.1)."""

import numpy as np

from occ.detectors.neighbours.base import NeighbourDetector
from occ.geometry import Geometry, Queries
from occ.geometry.jit import jit
from occ.geometry.neighbours import end_of_ties
from occ.steps import step


@jit
def _reach_and_density(
    table: tuple, k: int, reaches: np.ndarray, densities: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Over each query's neighbours: the mean reachability distance and the mean density."""
    starts, rows, distances = table
    mean_reach, mean_density = np.empty(len(starts) - 1), np.empty(len(starts) - 1)
    for query in range(len(mean_reach)):
        end = end_of_ties(starts, distances, query, k)
        near, apart = rows[starts[query] : end], distances[starts[query] : end]
        reach = density = 0.0
        for place in range(len(near)):
            reach += max(apart[place], reaches[near[place]])
            density += densities[near[place]]
        mean_reach[query], mean_density[query] = reach / len(near), density / len(near)
    return mean_reach, mean_density


@step("lof", learnt="training_rows=geometry_ k_ reaches_ densities_")
class LOF(NeighbourDetector):
    """The neighbours' density over the row's own.

    Rows that tie with the k-th neighbour are neighbours too. Copies count once, so densities are finite.
    """

    revision = 1
    collapses_copies = True

    def __init__(self, k: int = 20, rejection: float = 0.05) -> None:
        self.k = k
        self.rejection = rejection

    def _learn(self, geometry: Geometry) -> None:
        table = geometry.itself.neighbours(self.k_)
        self.reaches_ = table.kth_distance(self.k_)
        reach, _ = _reach_and_density(table.parts, self.k_, self.reaches_, self.reaches_)
        self.densities_ = 1.0 / (reach + 1e-12 * reach.max() + 1e-100)

    def _outlier_scores(self, queries: Queries) -> np.ndarray:
        table = queries.neighbours(self.k_)
        reach, density = _reach_and_density(table.parts, self.k_, self.reaches_, self.densities_)
        return reach * density
