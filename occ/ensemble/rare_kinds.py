"""Small clusters of normal rows that stand apart. Rare as they are, the user has said that they are good."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from occ.geometry import Queries
from occ.geometry.cells import CellGeometry
from occ.steps import step

_NEIGHBOURS = 8
_FEWEST_ROWS = 10
_SHARE_SEARCHED = 0.03


@step("rare_kinds", learnt="rows reaches")
@dataclass(frozen=True)
class RareKinds:
    """A new row is of such a kind if it lies within the reach of one of its rows, in the `view`."""

    view: str
    rows: CellGeometry
    reaches: np.ndarray

    @classmethod
    def among(cls, view: str, rows: np.ndarray, reaches: np.ndarray) -> Self | None:
        """From the rows that have a reach."""
        known = ~np.isnan(reaches)
        return cls(view, CellGeometry(rows[known], True, 8), reaches[known]) if known.any() else None

    def hold(self, rows: np.ndarray) -> np.ndarray:
        k = min(_NEIGHBOURS, self.rows.count)
        near, apart = Queries(self.rows, rows).neighbours(k).first(k)
        return np.asarray((apart**2 <= self.reaches[near]).any(axis=1))


def rare_reaches(rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """NaN but for high-scoring rows whose neighbours lead only to each other. A long tail leads back to the middle."""
    from scipy.sparse.csgraph import connected_components

    reaches, high = np.full(len(rows), np.nan), np.argsort(-scores)[: int(_SHARE_SEARCHED * len(rows))]
    if len(high) < _FEWEST_ROWS:
        return reaches
    table = Queries(CellGeometry(rows, True, 8), rows[high], own=high).neighbours(_NEIGHBOURS)
    near, apart = table.first(_NEIGHBOURS)
    links = sparse.coo_array((np.ones(near.size), (high.repeat(_NEIGHBOURS), near.ravel())), shape=(len(rows),) * 2)
    kinds = connected_components(links, directed=False)[1]
    sizes = np.bincount(kinds)
    is_kind = ((np.bincount(kinds[high], minlength=len(sizes)) == sizes) & (sizes >= _FEWEST_ROWS))[kinds[high]]
    reaches[high[is_kind]] = 1.2 * apart[is_kind, -1] ** 2 + 1e-9
    return reaches
