"""The members for sparse rows, taken as documents: only a row's direction counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from occ.detectors.auto.local_models import local_scores
from occ.geometry import Geometry, Queries, Rows
from occ.geometry.distances import squared_lengths

NEIGHBOURS = 64
CROWD = 30


def _directions(rows: Rows, empty_column: int) -> Rows:
    """Rows of length 1. An empty row points along a spare column, so it is far from every document."""
    rows = sparse.csr_array(rows)
    lengths = np.sqrt(squared_lengths(rows))
    spare = sparse.csr_array(np.outer(lengths == 0, np.arange(2) == empty_column), dtype=float)
    return sparse.hstack([sparse.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ rows, spare], format="csr")


@dataclass
class TextMembers:
    names: ClassVar = ("process", "hull", "crowd")

    rows: Rows

    @classmethod
    def fit(cls, rows: Rows) -> Self:
        return cls(rows)

    @cached_property
    def geometry(self) -> Geometry:
        return Geometry(_directions(self.rows, 0))

    def scores(self, rows: Rows) -> np.ndarray:
        return self._scores(Queries(self.geometry, _directions(rows, 1)))

    def left_out_scores(self) -> np.ndarray:
        return self._scores(Queries(self.geometry, self.geometry.rows, own=np.arange(self.geometry.count)))

    def _scores(self, queries: Queries) -> np.ndarray:
        process, hull = local_scores(queries, NEIGHBOURS, width=2.0, noise=1.0, penalty=5.0)
        k = min(CROWD, self.geometry.count - (queries.own is not None))
        return np.array([process, hull, queries.neighbours(k).first(k)[1].mean(axis=1)])
