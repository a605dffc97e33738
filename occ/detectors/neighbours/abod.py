"""Exact angle-based outlier detection (Kriegel et al. 2008; Marques et al. 2023, section 3.2.4).

The variance over all pairs has a closed form in the coordinates, at N D^2 a query, and another in the
distances, at N^2 a query. The cheaper one is used.
"""

import numpy as np

from occ.detectors.base import Detector
from occ.geometry import Geometry, Queries, as_dense
from occ.geometry.jit import jit
from occ.steps import step

MAX_MATRIX_ROWS = 6000
# A training row this near, as a share of the squared spread, counts as the query itself.
SAME_ROW = 1e-11


@jit
def _sums_from_coordinates(columns: np.ndarray, queries: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Over ordered pairs of u = (x - z) / |x - z|^2: the sum of the products, and of their squares."""
    sums = np.empty((2, len(queries)))
    vectors, total = np.empty_like(columns), np.empty(len(columns))
    for i in range(len(queries)):
        # The nearest row is added apart: its own product, which must cancel, can swamp all the rest.
        weight = weights[i].copy()
        nearest = np.argmax(weight)
        longest = (columns[:, nearest] - queries[i]) * weight[nearest]
        weight[nearest] = 0.0
        for column in range(len(columns)):
            source, target, origin, running = columns[column], vectors[column], queries[i, column], 0.0
            for j in range(len(weight)):
                target[j] = (source[j] - origin) * weight[j]
                running += target[j]
            total[column] = running
        moments = vectors @ vectors.T
        sums[0, i] = total @ total - weight.sum() + 2.0 * (longest @ total)
        sums[1, i] = moments.ravel() @ moments.ravel() - weight @ weight + 2.0 * (longest @ (moments @ longest))
    return sums


def _sums_from_distances(matrix: np.ndarray, matrix_squared: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The same sums, from u_i . u_j = (w_i + w_j - w_i w_j D_ij) / 2 with w the inverse squared distances."""
    others = np.count_nonzero(weights, axis=1) - 1
    squares, spread = weights**2, weights @ matrix
    total, total_squares = weights.sum(axis=1), squares.sum(axis=1)
    products = others * total - np.vecdot(spread, weights) / 2
    squared = (
        2 * (others - 1) * total_squares
        + 2 * total**2
        - 4 * np.vecdot(spread, squares)
        + np.vecdot(squares @ matrix_squared, squares)
    )
    return np.array([products, squared / 4])


@step("abod", learnt="training_rows=geometry_")
class ABOD(Detector):
    """Minus the variance of distance-weighted angles to all pairs of training rows.

    Copies count once, and a training row equal to the query is left out.
    """

    revision = 1
    leaves_rows_out = True
    collapses_copies = True
    min_rows = 3
    row_limit = 30_000

    def __init__(self, rejection: float = 0.05) -> None:
        self.rejection = rejection

    def _outlier_scores(self, queries: Queries) -> np.ndarray:
        geometry: Geometry = queries.geometry
        by_distances = geometry.count <= MAX_MATRIX_ROWS and geometry.columns**2 > geometry.count
        if by_distances:
            matrix = geometry.matrix()
            matrix_squared = matrix**2
        else:
            columns = np.ascontiguousarray(geometry.dense.T)
        scores = np.empty(queries.count)
        for part, squared in queries.blocks(least_rows=256 if by_distances else 16):
            weights = 1.0 / np.where(squared > SAME_ROW * geometry.spread**2, squared, np.inf)
            if by_distances:
                sums = _sums_from_distances(matrix, matrix_squared, weights)
            else:
                sums = _sums_from_coordinates(columns, np.array(as_dense(queries.rows[part])), weights)
            used = np.count_nonzero(weights, axis=1)
            pairs = np.maximum(used * (used - 1) / 2, 1)
            variance = (sums[1] / 2 - (sums[0] / 2) ** 2 / pairs) / np.maximum(pairs - 1, 1)
            scores[part] = -np.where(pairs > 1, np.maximum(variance, 0.0), 0.0)
        return scores
