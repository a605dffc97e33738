"""Squared Euclidean distances from matrix products, dense or sparse.

Every value is rounded to 30 bits. Distances that are equal in exact arithmetic then compare equal,
whatever batch or BLAS kernel produced them, so ties need no tolerance anywhere above.
"""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from occ.geometry.jit import jit

Rows: TypeAlias = Any  # a float64 ndarray or CSR array

SPARE_BITS = 22
SPARE_MASK = (1 << SPARE_BITS) - 1
# Below this share of the two squared lengths, a dot product has cancelled too many digits.
CANCELLED = 1e-5
# A sparse column this full is cheaper in a dense product.
FULL_COLUMN = 0.15


def as_dense(rows: Rows) -> np.ndarray:
    return rows.toarray() if sparse.issparse(rows) else rows


def stack_rows(parts: list[Rows]) -> Rows:
    return sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


def squared_lengths(rows: Rows) -> np.ndarray:
    if sparse.issparse(rows):
        return sparse.csr_array((rows.data**2, rows.indices, rows.indptr), rows.shape).sum(axis=1)
    return np.einsum("ij,ij->i", rows, rows)


@jit
def round_in_place(values: np.ndarray) -> None:
    bits = values.view(np.int64)
    for j in range(len(bits)):
        bits[j] = (bits[j] + (1 << (SPARE_BITS - 1))) & ~SPARE_MASK


@jit
def _from_dots(row: np.ndarray, length: float, lengths: np.ndarray, cancelled: float) -> int:
    """Turns dot products into squared distances, zeroes those that cancelled, and counts them."""
    count = 0
    for j in range(len(row)):
        total = length + lengths[j]
        value = total - 2.0 * row[j]
        lost = value <= cancelled * total
        row[j] = 0.0 if lost else value
        count += lost
    return count


@jit
def _finish_dense(
    dots: np.ndarray, queries: np.ndarray, rows: np.ndarray, centre: np.ndarray, lengths: np.ndarray
) -> None:
    for i in range(len(dots)):
        row, query = dots[i], queries[i]
        length = 0.0
        for column in range(len(query)):
            length += (query[column] - centre[column]) ** 2
        remaining = _from_dots(row, length, lengths, CANCELLED)
        j = 0
        while remaining:
            if row[j] == 0.0:
                total = 0.0
                for column in range(len(query)):
                    total += (query[column] - rows[j, column]) ** 2
                row[j] = total
                remaining -= 1
            j += 1
        round_in_place(row)


@jit
def _finish_sparse(
    dots: np.ndarray, queries: tuple, postings: tuple, query_lengths: np.ndarray, lengths: np.ndarray
) -> None:
    starts, columns, values = queries
    posting_starts, posting_rows, posting_values = postings
    for i in range(len(dots)):
        row = dots[i]
        for entry in range(starts[i], starts[i + 1]):
            first, last = posting_starts[columns[entry]], posting_starts[columns[entry] + 1]
            holders, weights, value = posting_rows[first:last], posting_values[first:last], values[entry]
            for posting in range(len(holders)):
                row[holders[posting]] += value * weights[posting]
        _from_dots(row, query_lengths[i], lengths, 1e-13)
        round_in_place(row)


def csr_parts(rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fixed dtypes compile once, and unsigned indices need no check for negative values."""
    return rows.indptr.astype(np.int64), rows.indices.astype(np.uint32), rows.data


class DenseDistances:
    def __init__(self, rows: np.ndarray) -> None:
        # A middle value of each column, unlike the mean, keeps whole numbers whole.
        sample = np.sort(rows[:: max(1, len(rows) // 16)], axis=0)
        self.centre = sample[len(sample) // 2]
        self.rows, self.centred = rows, rows - self.centre
        self.lengths = squared_lengths(self.centred)

    def to(self, queries: Rows) -> np.ndarray:
        queries = np.ascontiguousarray(as_dense(queries))
        return self._finished((queries - self.centre) @ self.centred.T, queries)

    def pairwise(self) -> np.ndarray:
        # NumPy halves the work of X @ X.T but mirrors the result slowly, which pays only on wide rows.
        if self.rows.shape[1] < 200:
            return self.to(self.rows)
        return self._finished(self.centred @ self.centred.T, self.rows)

    def _finished(self, dots: np.ndarray, queries: np.ndarray) -> np.ndarray:
        _finish_dense(dots, queries, self.rows, self.centre, self.lengths)
        return dots


class SparseDistances:
    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.lengths = squared_lengths(rows)
        is_full = np.bincount(rows.indices, minlength=rows.shape[1]) > FULL_COLUMN * rows.shape[0]
        self.full_columns = np.flatnonzero(is_full)
        self.full_part = rows[:, self.full_columns].toarray()
        rest = rows.copy()
        rest.data[is_full[rest.indices]] = 0.0
        rest.eliminate_zeros()
        self.postings = csr_parts(rest.tocsc())

    def to(self, queries: Rows) -> np.ndarray:
        queries = sparse.csr_array(queries)
        dots = queries[:, self.full_columns].toarray() @ self.full_part.T
        _finish_sparse(dots, csr_parts(queries), self.postings, squared_lengths(queries), self.lengths)
        return dots

    def pairwise(self) -> np.ndarray:
        return self.to(self.rows)
