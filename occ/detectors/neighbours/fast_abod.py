"""Angle-based outlier detection over the nearest neighbours (Kriegel et al. 2008; Park 2022, section 2.2)."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from occ.detectors.base import Grid
from occ.detectors.neighbours.abod import SAME_ROW
from occ.detectors.neighbours.base import NeighbourDetector
from occ.geometry import Geometry, Queries, Rows, as_dense
from occ.geometry.distances import csr_parts
from occ.geometry.jit import jit
from occ.steps import step

BLOCK_ENTRIES = 1 << 19


@jit
def _sparse_dots(rows: tuple, columns: int, near: np.ndarray) -> np.ndarray:
    """For each query, the dot products of its neighbours with one another."""
    starts, terms, values = rows
    dots, scratch = np.empty((len(near), near.shape[1], near.shape[1])), np.zeros(columns)
    for query in range(len(near)):
        for first in range(near.shape[1]):
            own = slice(starts[near[query, first]], starts[near[query, first] + 1])
            scratch[terms[own]] = values[own]
            for second in range(first + 1):
                other = slice(starts[near[query, second]], starts[near[query, second] + 1])
                held, weights, total = terms[other], values[other], 0.0
                for entry in range(len(held)):
                    total += scratch[held[entry]] * weights[entry]
                dots[query, first, second] = dots[query, second, first] = total
            scratch[terms[own]] = 0.0
    return dots


def _difference_dots(geometry: Geometry, rows: Rows, near: np.ndarray, squared: np.ndarray) -> np.ndarray:
    """(a - x) . (b - x) for each query x and each pair a, b of its neighbours."""
    if not geometry.is_sparse:
        differences = geometry.rows[near] - as_dense(rows)[:, None]
        return differences @ differences.mT
    dots = _sparse_dots(geometry.memo("parts", lambda: csr_parts(geometry.rows)), geometry.columns, near)
    halves = (squared - dots.diagonal(axis1=1, axis2=2)) / 2
    return dots + halves[:, :, None] + halves[:, None, :]


@step("fast_abod", learnt="training_rows=geometry_ k_")
class FastABOD(NeighbourDetector):
    """Minus the variance of equation 1 over the pairs of the `k` nearest training rows.

    As in ABOD, copies count once and a training row equal to the query is left out. Ties go by row number.
    """

    revision = 1
    collapses_copies = True
    min_rows = 4
    whole_settings = {"k": 3}

    def __init__(self, k: int = 10, rejection: float = 0.05) -> None:
        self.k = k
        self.rejection = rejection

    def grid(self, geometry: Geometry) -> Grid:
        return {"k": [k for k in (5, 10, 15, 20, 30) if k < self.basis(geometry).count] or [3]}

    @classmethod
    def _scores_together(cls, models: Sequence[Self], queries: Queries) -> np.ndarray:
        geometry, most = queries.geometry, max(model.k_ for model in models)
        spare = queries.own is None
        near, apart = queries.neighbours(most + spare).first(most + spare)
        same = SAME_ROW * geometry.spread**2
        places = np.arange(most) + (spare & (apart[:, :1] ** 2 <= same))
        near, squared = np.take_along_axis(near, places, 1), np.take_along_axis(apart, places, 1) ** 2
        weights = 1 / np.maximum(squared, same)
        # In this order, the pairs of the first k neighbours come first.
        firsts, seconds = np.tril_indices(most, -1)
        scores = np.empty((len(models), queries.count))
        width = most if geometry.is_sparse else max(most, geometry.columns)
        for part in queries.parts(max(1, BLOCK_ENTRIES // (most * width))):
            dots = _difference_dots(geometry, queries.rows[part], near[part], squared[part])
            angles = dots[:, firsts, seconds] * weights[part, firsts] * weights[part, seconds]
            for position, model in enumerate(models):
                scores[position, part] = -angles[:, : model.k_ * (model.k_ - 1) // 2].var(axis=1, ddof=1)
        return scores
