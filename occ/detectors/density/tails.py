"""Detectors that take each column alone, and so see what a distance over many columns dilutes."""

import numpy as np

from occ.calibration.tails import UpperTails, counts_below
from occ.detectors.base import Detector
from occ.geometry import Geometry, Queries, Rows, as_dense
from occ.steps import step


def _ordered_columns(geometry: Geometry) -> np.ndarray:
    return geometry.memo("ordered", lambda: np.ascontiguousarray(np.sort(geometry.dense, axis=0).T))


@step("tails", learnt="training_rows=geometry_")
class Tails(Detector):
    """The mean over columns of minus the log of the share of training rows that lie as far out on that side.

    It is ECOD (Li et al. 2022) against the training rows alone. The score is bounded, so distant rows tie.
    """

    revision = 1
    leaves_rows_out = True
    min_rows = 1

    def __init__(self, rejection: float = 0.05) -> None:
        self.rejection = rejection

    def _outlier_scores(self, queries: Queries) -> np.ndarray:
        ordered, values = _ordered_columns(queries.geometry), np.ascontiguousarray(as_dense(queries.rows).T)
        count, spare = queries.geometry.count, queries.own is None
        beyond = np.minimum(counts_below(ordered, np.nextafter(values, np.inf)), count - counts_below(ordered, values))
        return -np.log((beyond + spare) / (count + spare)).mean(axis=0)


@step("worst_column", learnt="training_rows=geometry_")
class WorstColumn(Detector):
    """The largest surprise in any column's own tails, which go on exponentially, fitted to the outer `tail` share."""

    revision = 1
    min_rows = 1
    positive_settings = ("tail",)

    def __init__(self, tail: float = 0.05, rejection: float = 0.05) -> None:
        self.tail = tail
        self.rejection = rejection

    def surprises(self, rows: Rows) -> np.ndarray:
        """A row for each column."""
        ordered, values = _ordered_columns(self.geometry_), as_dense(rows).T
        upper, lower = self.geometry_.memo(
            self.tail, lambda: [UpperTails(side, self.tail) for side in (ordered, -ordered[:, ::-1])]
        )
        surprises, flat = np.maximum(upper(values), lower(-values)), ordered[:, 0] == ordered[:, -1]
        # A column that never varied has no tail. A first yes in it must not outweigh every wild reading.
        gaps = np.abs(values[flat] - ordered[flat, :1])
        surprises[flat] = np.minimum(surprises[flat], np.log(self.geometry_.count + 1) + np.log1p(gaps))
        return surprises

    def _outlier_scores(self, queries: Queries) -> np.ndarray:
        return self.surprises(queries.rows).max(axis=0)
