"""The members for a table. They see it in two views, and neither depends on the columns' units."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from occ.detectors.auto.local_models import local_scores, sampled_neighbours
from occ.geometry import Geometry, Queries, Rows, as_dense
from occ.geometry.manhattan import ManhattanGeometry

NAMES = ("process", "hull", "whitened process", "density ratio", "whitened ratio", "tails")
NEIGHBOURS = 64
WHITENED_NEIGHBOURS = 32
DENSITY_NEIGHBOURS = 10
RATIO_POWER = 8
CONSTANT_SCALE = 0.3  # of the median column's, for a column that never varied


def _tamed(rows: np.ndarray) -> np.ndarray:
    """Wild values pulled in, so that a few bad rows cannot flatten a column's scale."""
    ordered, cut = np.sort(rows, axis=0), len(rows) // 40
    low, high = ordered[cut], ordered[-1 - cut]
    reach = np.where(high > low, 3 * (high - low), np.inf)
    return np.clip(rows, low - reach, high + reach)


def _local_residuals(rows: np.ndarray) -> np.ndarray:
    """What the nearest rows fail to predict: the spread within a cluster, without that between clusters."""
    if len(rows) < 2:
        return rows
    sample, near = sampled_neighbours(Geometry(rows), 5)
    return rows[sample] - sum(rows[column] for column in near.T) / near.shape[1]


def _whitening(residuals: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Axes, and how far to shrink along each, to whiten the residuals' covariance plus a ridge."""
    rows, columns = residuals.shape
    ridge = (0.1 + columns / count) * np.mean(residuals**2) + 1e-12
    tall = columns <= rows
    variances, axes = np.linalg.eigh((residuals.T @ residuals if tall else residuals @ residuals.T) / rows)
    kept = variances > 1e-6 * ridge
    variances, axes = variances[kept], axes[:, kept]
    if not tall:
        axes = residuals.T @ axes / np.sqrt(variances * rows)
    return np.ascontiguousarray(axes), 1 - np.sqrt(ridge / (variances + ridge))


def _typical_squared(geometry: Geometry) -> float:
    squared = geometry.between(np.arange(0, geometry.count, 1 + geometry.count // 64))
    return float(np.median(squared[squared > 0])) if squared.any() else 1.0


def _nearest(queries: Queries) -> tuple[np.ndarray, np.ndarray]:
    """Each query's nearest rows, and its mean distance to them."""
    k = min(DENSITY_NEIGHBOURS, queries.geometry.count - (queries.own is not None))
    near, apart = queries.neighbours(k).first(k)
    return near, (apart**2 if isinstance(queries.geometry, ManhattanGeometry) else apart).mean(axis=1)


@dataclass
class TableMembers:
    growth: ClassVar = RATIO_POWER  # far away, the steepest member grows as this power of the distance
    least_spread: ClassVar = 0.04  # of a member's middle score: on a grid, nearly all rows score alike

    rows: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    deviation: np.ndarray
    axes: np.ndarray
    shrinkage: np.ndarray
    widths: np.ndarray
    spacing: np.ndarray  # in each view, each row's mean distance to its neighbours

    @property
    def is_whitened(self) -> bool:
        return len(self.widths) == 2

    @property
    def names(self) -> list[str]:
        return [name for name in NAMES if self.is_whitened or "whitened" not in name]

    @classmethod
    def fit(cls, rows: np.ndarray, whiten: bool) -> Self:
        tamed = _tamed(rows)
        centre, span, deviation = tamed.mean(axis=0), np.ptp(tamed, axis=0), tamed.std(axis=0)
        varies = span > 1e-12 * np.abs(centre)
        deviation, span = (
            np.where(varies, spread, CONSTANT_SCALE * np.median(spread[varies]) if varies.any() else 1.0)
            for spread in (deviation, span)
        )
        residuals = _local_residuals((tamed - centre) / deviation)
        local = np.sqrt(np.mean(residuals**2, axis=0) + 0.05 * np.mean(residuals**2) + 1e-12)
        # The geometric mean of the local spread and the range: neither clusters nor rare values rule it.
        scale = np.sqrt(np.where(varies, local, np.median(local)) * deviation * span)
        axes, shrinkage = _whitening(residuals, len(rows)) if whiten else (np.empty(0), np.empty(0))
        members = cls(rows, centre, scale, deviation, axes, shrinkage, np.ones(1 + whiten), np.ones((1 + whiten, 1)))
        members.widths = np.array([_typical_squared(geometry) for geometry in members.geometries])
        if len(rows) > 1:
            members.spacing = np.array([_nearest(geometry.itself)[1] for geometry in members.geometries])
        for geometry in members.geometries:
            geometry.release()
        return members

    def _views(self, rows: np.ndarray) -> list[np.ndarray]:
        centred = rows - self.centre
        if not self.is_whitened:
            return [centred / self.scale]
        standard = centred / self.deviation
        return [centred / self.scale, standard - (standard @ self.axes * self.shrinkage) @ self.axes.T]

    @cached_property
    def geometries(self) -> list[Geometry]:
        scaled, *whitened = self._views(self.rows)
        return [ManhattanGeometry(scaled), *map(Geometry, whitened)]

    @cached_property
    def ordered_columns(self) -> np.ndarray:
        return np.ascontiguousarray(np.sort(self.rows, axis=0).T)

    def _tails(self, rows: np.ndarray) -> np.ndarray:
        """The mean over columns of -log of the share of training rows that lie as far out on that side."""
        count, total = len(self.rows), np.zeros(len(rows))
        for ordered, values in zip(self.ordered_columns, rows.T, strict=True):
            beyond = np.minimum(ordered.searchsorted(values, "right"), count - ordered.searchsorted(values, "left"))
            total -= np.log((beyond + 1) / (count + 1))
        return total / rows.shape[1]

    def scores(self, rows: Rows) -> np.ndarray:
        """A row for each of `names`.

        Distances rank ordinary rows best. The powers let the ratios decide alarms, since a row that breaks with
        its neighbours is more telling than one in the sparse tail of a column.
        """
        rows = as_dense(rows)
        views = list(map(Queries, self.geometries, self._views(rows)))
        distances = [*np.sqrt(local_scores(views[0], NEIGHBOURS, 4 * self.widths[0], noise=0.003, with_hull=True))]
        if self.is_whitened:
            distances += [*local_scores(views[1], WHITENED_NEIGHBOURS, self.widths[1], noise=0.001) ** 0.25]
        ratios = [
            reach / (spacing[near].mean(axis=1) + 1e-9 * spacing.max() + 1e-100)
            for (near, reach), spacing in zip(map(_nearest, views), self.spacing, strict=True)
        ]
        return np.array([*distances, *np.minimum(ratios, 1e30) ** RATIO_POWER, self._tails(rows)])
