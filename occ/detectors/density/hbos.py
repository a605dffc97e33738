"""Histogram-based outlier score (Goldstein and Dengel 2012; Park 2022, section 2.3)."""

import numpy as np
from scipy import sparse

from occ.detectors.base import Detector, Grid
from occ.geometry import Geometry, Queries
from occ.geometry.columns import column_range
from occ.steps import step


@step("hbos", learnt="training_rows=geometry_ low_ high_ counts_")
class HBOS(Detector):
    """Equation 2, with `bins` bins of equal width in each column.

    Every count is raised by 1, so that an empty bin, or a value outside the training range, costs a finite
    amount. A training row is left out of its own bins.
    """

    revision = 1
    whole_settings = {"bins": 2}

    def __init__(self, bins: int = 10, rejection: float = 0.05) -> None:
        self.bins = bins
        self.rejection = rejection

    def grid(self, geometry: Geometry) -> Grid:
        return {"bins": [3, 5, 10, 20, 40]}

    def _slots(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Places in the flattened counts. Each column's last slot is for values outside its range."""
        low, high = self.low_[columns], self.high_[columns]
        inside = np.clip(values, low, high)
        numbers = np.minimum(((inside - low) / np.where(high > low, high - low, 1.0) * self.bins), self.bins - 1)
        return np.where(inside == values, numbers.astype(np.intp), self.bins) + columns * np.intp(self.bins + 1)

    def _learn(self, geometry: Geometry) -> None:
        rows, columns = geometry.rows, np.arange(geometry.columns)
        self.low_, self.high_ = column_range(rows)
        slots = self._slots(rows.data, rows.indices) if geometry.is_sparse else self._slots(rows, columns)
        self.counts_ = np.bincount(slots.ravel(), minlength=len(columns) * (self.bins + 1)).reshape(len(columns), -1)
        unstored = geometry.count - self.counts_.sum(axis=1)
        self.counts_.ravel()[self._slots(np.zeros(len(columns)), columns)] += unstored

    def _outlier_scores(self, queries: Queries) -> np.ndarray:
        heights = np.maximum(self.counts_ + (queries.own is None), 1)
        costs = np.log(heights.max(axis=1, keepdims=True) / heights).ravel()
        rows, columns = queries.rows, np.arange(len(heights))
        if not sparse.issparse(rows):
            return np.concatenate([costs[self._slots(block, columns)].sum(1) for _, block in queries.dense_blocks()])
        of_zero = costs[self._slots(np.zeros(len(columns)), columns)]
        extra = costs[self._slots(rows.data, rows.indices)] - of_zero[rows.indices]
        return of_zero.sum() + sparse.csr_array((extra, rows.indices, rows.indptr), rows.shape).sum(axis=1)
