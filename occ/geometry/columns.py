"""Statistics of columns, and standardised rows. Sparse rows need only their stored values and a count of zeros."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from occ.geometry import Rows, as_dense
from occ.geometry.distances import squared_lengths
from occ.steps import step


def column_range(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    by_column = rows.tocsc() if sparse.issparse(rows) else rows
    return as_dense(by_column.min(axis=0)), as_dense(by_column.max(axis=0))


def central_moment(rows: Rows, mean: np.ndarray, power: int) -> np.ndarray:
    """For an even power."""
    if not sparse.issparse(rows):
        return ((rows - mean) ** power).mean(axis=0)
    count, columns = rows.shape
    stored = np.bincount(rows.indices, np.abs(rows.data - mean[rows.indices]) ** power, columns)
    zeros = count - np.bincount(rows.indices, minlength=columns)
    return (stored + zeros * mean**power) / count


@dataclass(frozen=True)
class Centred:
    """`rows - offset`, never formed. Dense rows come centred, with an offset of zero."""

    rows: Rows
    offset: np.ndarray

    def times(self, matrix: np.ndarray) -> np.ndarray:
        return self.rows @ matrix - self.offset @ matrix

    def transposed_times(self, matrix: np.ndarray) -> np.ndarray:
        return self.rows.T @ matrix - np.multiply.outer(self.offset, matrix.sum(axis=0))

    def squared_lengths(self) -> np.ndarray:
        return squared_lengths(self.rows) - 2 * (self.rows @ self.offset) + self.offset @ self.offset

    def take_columns(self, columns: np.ndarray) -> "Centred":
        return Centred(self.rows[:, columns], self.offset[columns])


@step("standardiser", learnt="mean scale varying is_sparse")
@dataclass(frozen=True)
class Standardiser:
    """Columns to mean 0 and variance 1. A constant column keeps its units, as in scikit-learn."""

    mean: np.ndarray
    scale: np.ndarray
    varying: np.ndarray
    is_sparse: bool

    @classmethod
    def of(cls, rows: Rows) -> Self:
        low, high = column_range(rows)
        mean = np.where(low < high, rows.mean(axis=0), low)
        deviation = np.sqrt(central_moment(rows, mean, 2))
        varies = (low < high) & (deviation > 0)
        return cls(mean, np.where(varies, deviation, 1.0), np.flatnonzero(varies), sparse.issparse(rows))

    def __call__(self, rows: Rows) -> Centred:
        if not self.is_sparse:
            return Centred((as_dense(rows) - self.mean) / self.scale, np.zeros(len(self.mean)))
        scaled = sparse.csr_array(rows, copy=True)
        scaled.data /= self.scale[scaled.indices]
        return Centred(scaled, self.mean / self.scale)
