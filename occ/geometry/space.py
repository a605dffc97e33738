"""A training set, and queries against it, with what has been computed about them."""

from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from occ.errors import NotApplicable
from occ.geometry.budget import Budget, Timing
from occ.geometry.copies import row_groups
from occ.geometry.distances import SPARE_MASK, DenseDistances, Rows, SparseDistances, as_dense
from occ.geometry.neighbours import Neighbours, nearest_keys, neighbour_table
from occ.geometry.tree import build_tree, keys_from_tree
from occ.steps import step

SHARED_BYTES = 512 << 20
MAX_DENSE_BYTES = 512 << 20
BLOCK_ENTRIES = 1 << 16
WIDE = 100

T = TypeVar("T")


@step("euclidean_rows", learnt="rows")
class Geometry:
    """Training rows. With `shared`, distance matrices are kept, within a budget, for the next asker."""

    manhattan = False

    def __init__(self, rows: Rows, *, shared: bool = False) -> None:
        if rows.shape[0] > SPARE_MASK:
            raise NotApplicable(f"A detector learns from at most {SPARE_MASK:,} rows. Pass a sample.")
        self.rows = rows
        self.count, self.columns = rows.shape
        self.is_sparse = sparse.issparse(rows)
        self.budget = Budget(SHARED_BYTES if shared else 0)
        self._memo: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple:
        return type(self), (self.rows,)

    def memo(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    def release(self) -> None:
        """Drops all that can be computed again, and keeps no more. That ends cycles which would delay freeing it."""
        for value in self._memo.values():
            if isinstance(value, Geometry):
                value.release()
        self._memo.clear()
        vars(self).pop("distances", None)
        self.budget = Budget(0)

    @cached_property
    def distances(self) -> DenseDistances | SparseDistances:
        return SparseDistances(self.rows) if self.is_sparse else DenseDistances(self.rows)

    @property
    def itself(self) -> "Queries":
        """The training rows as queries, each leaving itself out."""
        return self.memo("itself", lambda: Queries(self, self.rows, own=np.arange(self.count)))

    @property
    def _kept(self) -> np.ndarray | None:
        """Asks without making `itself`, whose cycle would keep the rows in memory until the next collection."""
        return getattr(self._memo.get("itself"), "kept", None)

    @property
    def dense(self) -> np.ndarray:
        if self.is_sparse and 8 * self.count * self.columns > MAX_DENSE_BYTES:
            raise NotApplicable(
                f"This method needs dense rows, and {self.count:,} x {self.columns:,} is over "
                f"{MAX_DENSE_BYTES >> 20} MB. Use one that takes sparse rows, such as knn, lof or svdd."
            )
        return self.memo("dense", lambda: as_dense(self.rows))

    def between(self, chosen: np.ndarray | slice) -> np.ndarray:
        """A fresh array of squared distances from the chosen training rows to all, zero to themselves."""
        numbers = np.arange(self.count)[chosen]
        if self._kept is not None:
            squared = self._kept[numbers]
        elif isinstance(chosen, slice) and len(numbers) == self.count:
            squared = self.distances.pairwise()
        else:
            squared = self.distances.to(self.rows[chosen])
        squared[np.arange(len(numbers)), numbers] = 0.0
        return squared

    def matrix(self) -> np.ndarray:
        """All squared distances. Callers state the size limit that makes this safe."""
        self.itself.keep()
        return self.between(slice(None))

    def subset(self, chosen: np.ndarray) -> "Geometry":
        part = Geometry(self.rows[chosen])
        part.budget = self.budget
        kept = self._kept
        # Slicing beats a new product only when the rows are wide.
        if kept is not None and self.columns > WIDE and self.budget.claim(part.itself, 8 * len(chosen) ** 2):
            with self.budget.timed() as part.itself._kept_timing:
                part.itself.kept = kept[chosen].take(chosen, axis=1)
        return part

    @cached_property
    def copy_groups(self) -> np.ndarray:
        """For each row, the number of the distinct row that it equals, in order of first appearance."""
        # Rows whose first columns sum differently cannot be copies, which settles most tables at once.
        if not self.is_sparse and len(np.unique(self.rows[:, :8].sum(axis=1))) == self.count:
            return np.arange(self.count)
        return row_groups(self.rows)

    @property
    def distinct(self) -> "Geometry":
        groups = self.copy_groups
        if groups[-1] == self.count - 1:
            return self
        return self.memo("distinct", lambda: self.subset(np.unique(groups, return_index=True)[1]))

    def tree_pays(self, k: int) -> bool:
        """Whether a k-d tree beats matrix products: many rows that fill few dimensions."""
        if self.is_sparse or self.columns > 16 or self.count < 1000:
            return False
        return self.count > (250 + 12 * k) * 2**self._filled_dimensions

    def nearest_keys(self, queries: "Queries", k: int) -> Iterator[np.ndarray]:
        if not self.tree_pays(k):
            yield from (nearest_keys(squared, k) for _, squared in queries.blocks(keep=self.columns > WIDE))
            return
        tree = self.memo("tree", lambda: build_tree(self.rows))
        for part in queries.parts(4096):
            own = None if queries.own is None else queries.own[part]
            yield keys_from_tree(tree, as_dense(queries.rows[part]), own, k)

    @cached_property
    def _filled_dimensions(self) -> float:
        covariance = np.atleast_2d(np.cov(self.rows[:: 1 + self.count // 1000].T))
        return float(np.trace(covariance) ** 2 / (covariance**2).sum()) if covariance.any() else np.inf

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The smallest and the largest distance between two distinct rows."""
        nearest, farthest = np.inf, 0.0
        for _, squared in self.itself.blocks():
            nearest = min(nearest, squared.min(where=squared > 0, initial=np.inf))
            farthest = max(farthest, squared.max(where=squared < np.inf, initial=0.0))
        if farthest == 0:
            raise NotApplicable("All training rows are the same. Give at least 2 distinct rows.")
        return float(np.sqrt(nearest)), float(np.sqrt(farthest))

    @cached_property
    def spread(self) -> float:
        """The root mean squared distance to the mean row, or 1 where all rows are the same."""
        mean = self.rows.mean(axis=0)
        if self.is_sparse:
            variance = (self.rows.data**2).sum() / self.count - mean @ mean
        else:
            variance = self.rows.var(axis=0).sum()
        return float(np.sqrt(variance)) if variance > 0 else 1.0


class Queries:
    """Rows to score against a geometry. `own[i]` is the training row that query i is, and leaves out."""

    _kept_timing: Timing
    _table_timing: Timing

    def __init__(self, geometry: Geometry, rows: Rows, own: np.ndarray | None = None) -> None:
        self.geometry, self.rows, self.own = geometry, rows, own
        self.count: int = rows.shape[0]
        self.kept: np.ndarray | None = None
        self._table: Neighbours | None = None
        self._twin: Queries | None = None

    def against(self, geometry: Geometry) -> "Queries":
        if geometry is self.geometry:
            return self
        if self._twin is None or self._twin.geometry is not geometry:
            self._twin = Queries(geometry, self.rows)
        return self._twin

    def keep(self) -> None:
        budget = self.geometry.budget
        if self.kept is not None:
            budget.reuse(self._kept_timing)
        elif budget.claim(self, 8 * self.count * self.geometry.count):
            with budget.timed() as self._kept_timing:
                self.kept = self._squared(slice(0, self.count))

    def _squared(self, part: slice) -> np.ndarray:
        whole_square = self.own is not None and part.stop - part.start == self.geometry.count
        distances = self.geometry.distances
        squared = distances.pairwise() if whole_square else distances.to(self.rows[part])
        if self.own is not None:
            squared[np.arange(len(squared)), self.own[part]] = np.inf
        return squared

    def parts(self, size: int) -> Iterator[slice]:
        return (slice(start, min(start + size, self.count)) for start in range(0, self.count, size))

    def blocks(self, keep: bool = True, least_rows: int = 16) -> Iterator[tuple[slice, np.ndarray]]:
        """Squared distances in cache-sized blocks, to read only. A row's own entry is infinite."""
        geometry = self.geometry
        if keep:
            self.keep()
        size = max(least_rows, BLOCK_ENTRIES // geometry.count)
        # Wide or sparse products need many rows at once to run at full speed.
        product_size = size if geometry.columns <= WIDE else max(size, (1 << 22) // geometry.count)
        for outer in self.parts(self.count if self.kept is not None else product_size):
            squared = self.kept if self.kept is not None else self._squared(outer)
            for start in range(0, len(squared), size):
                block = squared[start : start + size]
                yield slice(outer.start + start, outer.start + start + len(block)), block

    def dense_blocks(self, width: int = 0) -> Iterator[tuple[slice, np.ndarray]]:
        """Dense rows, few enough that `width` numbers for each of them stay small."""
        size = max(16, (1 << 19) // max(width, self.geometry.columns))
        for part in self.parts(size):
            yield part, np.ascontiguousarray(as_dense(self.rows[part]))

    def neighbours(self, k: int) -> Neighbours:
        if self._table is not None and self._table.k >= k:
            self.geometry.budget.reuse(self._table_timing)
            return self._table
        with self.geometry.budget.timed() as self._table_timing:
            self._table = neighbour_table(self.geometry.nearest_keys(self, k), k)
        return self._table
