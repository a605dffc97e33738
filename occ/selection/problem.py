"""Normal rows, and the folds and pseudo-outliers made from them. It serves every detector, and has no labels."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from occ.calibration.splits import fold_numbers
from occ.errors import NotApplicable
from occ.geometry import Geometry, Queries, Rows
from occ.geometry.simplex import enclosing_ball
from occ.geometry.space import WIDE
from occ.selection import noise, sparse_noise
from occ.selection.shifting import shifted_points

FIRST_BLOCK = 1000
BLOCK_ENTRIES = 1 << 22
TABLE_BYTES = 700  # a row of a neighbour table at k = 50


@dataclass(frozen=True)
class Effort:
    """The defaults are the paper's."""

    folds: int = 10
    perturbed_copies: int = 10
    uniform_objects: int = 100_000


class Problem:
    def __init__(self, rows: Rows, seed: int = 0, effort: Effort | None = None) -> None:
        self.geometry = Geometry(rows, shared=True)
        self.seed, self.effort = seed, effort or Effort()
        self._points: dict[Hashable, Queries] = {}
        self._noise = sparse_noise if self.geometry.is_sparse and self.geometry.columns > WIDE else noise

    def release(self) -> None:
        for held_out in self.__dict__.get("folds", ()):
            held_out.geometry.release()
        self.geometry.release()

    @cached_property
    def folds(self) -> list[Queries]:
        """Each fold's held-out rows against the rest. Folds are contiguous, and copies stay together."""
        groups = self.geometry.copy_groups
        distinct = groups.max() + 1
        if distinct < 3:
            raise NotApplicable(f"Cross-validation needs at least 3 distinct rows, but n_samples={distinct}.")
        self.geometry.itself.keep()
        numbers = fold_numbers(groups, self.effort.folds)
        return [
            Queries(self.geometry.subset(np.flatnonzero(numbers != fold)), self.geometry.rows[numbers == fold])
            for fold in range(numbers.max() + 1)
        ]

    @cached_property
    def shifted(self) -> tuple[Queries, Queries]:
        inliers, outliers = shifted_points(self.geometry)
        return Queries(self.geometry, inliers), Queries(self.geometry, outliers)

    @cached_property
    def ball(self) -> noise.Ball:
        return enclosing_ball(self.geometry)

    @cached_property
    def _perturbation(self) -> tuple[float, list[int]]:
        return self._noise.choose_perturbation(self.geometry, self.ball, self.effort.perturbed_copies, self.seed)

    def _remembered(self, key: Hashable, make: Callable[[], Rows]) -> Queries:
        """Points are kept while memory allows, and otherwise drawn again from their seed."""
        if key in self._points:
            return self._points[key]
        queries = Queries(self.geometry, make())
        if self.geometry.budget.claim(queries, 8 * queries.rows.size + TABLE_BYTES * queries.count):
            self._points[key] = queries
        return queries

    def perturbed(self) -> Iterator[Queries]:
        level, copies = self._perturbation
        for copy in copies:
            yield self._remembered(copy, partial(self._noise.perturbed_copy, self.geometry, level, self.seed, copy))

    def uniform(self) -> Iterator[Queries]:
        """Blocks that double in size, so that a race can end early."""
        drawn, largest = 0, int(np.clip(BLOCK_ENTRIES // self.geometry.columns, 256, 16_000))
        while drawn < self.effort.uniform_objects:
            count = min(max(FIRST_BLOCK, drawn), largest, self.effort.uniform_objects - drawn)
            make = partial(self._noise.uniform_objects, self.geometry, self.ball, count, self.seed, drawn)
            yield self._remembered(("uniform", drawn), make)
            drawn += count
