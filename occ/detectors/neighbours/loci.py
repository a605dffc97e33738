"""Local correlation integral (Papadimitriou et al. 2003; Marques et al. 2023, section 3.2.1).

Exact up to EXACT_ROWS training rows. Above that, a row is tried at about RADII of its own critical radii,
and its neighbours' counts come from a table at LEVELS radii.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from occ.detectors.base import Detector, Grid
from occ.errors import OccError
from occ.geometry import Geometry, Queries
from occ.geometry.jit import jit
from occ.steps import step

EXACT_ROWS = 128
RADII = 64
LEVELS = 1024
MIN_SAMPLE = 5
# Covers the rounding of stored distances, so that d / alpha <= r holds wherever it does exactly.
SLACK = 1 + 4e-9


@step("neighbour_counts", learnt="levels counts ranks")
class CountTable(NamedTuple):
    levels: np.ndarray  # squared counting radii, rising from zero
    counts: np.ndarray  # counts[level, j] rows lie within that radius of row j, itself included
    ranks: np.ndarray  # the neighbours whose distances give a row's radii


def _towards_ends(count: int, size: int) -> np.ndarray:
    """About `size` of the numbers below `count`: all those near either end, and ever fewer between."""
    reach = np.log(count)
    return np.unique(np.round(expit(np.linspace(-reach - 1, reach + 1, size)) * (count - 1)).astype(np.int64))


@jit
def _counts_within(ordered: np.ndarray, levels: np.ndarray, counts: np.ndarray, first: int) -> None:
    for i in range(len(ordered)):
        row, inside = ordered[i], 0
        for level in range(len(levels)):
            while inside < len(row) and row[inside] <= levels[level]:
                inside += 1
            counts[level, first + i] = inside + 1


def count_table(geometry: Geometry, exact: bool) -> CountTable:
    count = geometry.count
    sample = np.unique(geometry.between(slice(None, None, 1 if exact else max(1, count // 256))))
    if exact:
        levels, ranks = sample, np.arange(count)
    else:
        # Quantiles alone would leave the gap between two clusters without a level.
        even = np.linspace(0, geometry.extent[1] * SLACK, LEVELS // 2) ** 2
        levels = np.union1d(sample[_towards_ends(len(sample), LEVELS // 2)], even)
        ranks = _towards_ends(count, RADII // 2)
    counts = np.empty((len(levels), count), np.uint16)
    for part, squared in geometry.itself.blocks():
        _counts_within(np.sort(squared, axis=1), levels, counts, part.start)
    return CountTable(levels, counts, ranks)


@jit
def _rank_of(ordered: np.ndarray, value: float) -> int:
    """How many entries are at most `value`, by a search without branches."""
    low, size = 0, len(ordered)
    while size > 1:
        half = size // 2
        low += half * (ordered[low + half] <= value)
        size -= half
    return low + (ordered[low] <= value)


@jit
def _deviations(squared: np.ndarray, ordered: np.ndarray, table: CountTable, alpha: float) -> np.ndarray:
    """A training row's own entry is infinite, which makes it an ordinary query against the other rows."""
    levels, counts, ranks = table
    scores = np.zeros(len(squared))
    for i in range(len(squared)):
        row, rising = squared[i], ordered[i]
        last = len(row) - 1 - (rising[-1] == np.inf)
        for scale in (1.0, 1.0 / alpha**2):
            for rank in ranks:
                radius = rising[min(rank, last)] * scale * SLACK
                size = 1 + _rank_of(rising, radius)
                own = 1 + _rank_of(rising, radius * alpha**2)
                if size < MIN_SAMPLE:
                    continue
                others = counts[_rank_of(levels, radius * alpha**2) - 1]
                total = squares = 0.0
                for j in range(len(row)):
                    excess = np.float64(np.int32(others[j]) - np.int32(own)) if row[j] <= radius else 0.0
                    total += excess
                    squares += excess * excess
                mean = total / size
                spread = np.sqrt(max(squares / size - mean * mean, 0.0))
                scores[i] = max(scores[i], mean / (spread + 1e-10))
            if alpha == 1.0:
                break
    return scores


@step("loci", learnt="training_rows=geometry_ table_")
class LOCI(Detector):
    """The most, over radii r, that a row's count within alpha r falls below its neighbours', in deviations.

    The score cannot pass the square root of the row count, so distant rows tie there. Copies count once.
    """

    revision = 1
    leaves_rows_out = True
    collapses_copies = True
    min_rows = 3
    row_limit = 30_000
    positive_settings = ("alpha",)

    def __init__(self, alpha: float = 0.5, exact_rows: int = EXACT_ROWS, rejection: float = 0.05) -> None:
        self.alpha = alpha
        self.exact_rows = exact_rows
        self.rejection = rejection

    def grid(self, geometry: Geometry) -> Grid:
        return {"alpha": [0.1, 0.25, 0.5, 0.75, 1.0]}

    def check_settings(self) -> None:
        super().check_settings()
        if self.alpha > 1:
            raise OccError(f"LOCI: alpha must be at most 1, not {self.alpha}.")
        if not 0 <= self.exact_rows <= 1000:
            raise OccError(f"LOCI: exact_rows must be from 0 to 1000, not {self.exact_rows}.")

    def _learn(self, geometry: Geometry) -> None:
        exact = geometry.count <= self.exact_rows
        self.table_ = geometry.memo(("loci", exact), lambda: count_table(geometry, exact))

    @classmethod
    def _scores_together(cls, models: Sequence[Self], queries: Queries) -> np.ndarray:
        scores = np.empty((len(models), queries.count))
        for part, squared in queries.blocks():
            ordered = np.sort(squared, axis=1)
            for position, model in enumerate(models):
                scores[position, part] = _deviations(squared, ordered, model.table_, float(model.alpha))
        return scores
