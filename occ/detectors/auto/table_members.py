"""The members for a table. They see it in two views, and neither depends on the columns' units."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from occ.detectors.auto.local_models import local_scores, sampled_neighbours
from occ.geometry import Geometry, Queries, Rows, as_dense
from occ.geometry.manhattan import ManhattanGeometry

NEIGHBOURS = 32
DENSITY_NEIGHBOURS = 10
BEYOND_RANGE = 2.0  # a step outside a column's training range counts this many times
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


@dataclass
class TableMembers:
    names: ClassVar = ("process", "hull", "whitened process", "whitened hull", "density ratio", "centre")
    least_spread: ClassVar = 0.02  # of a member's middle score: on a grid, nearly all rows score alike

    rows: np.ndarray
    centre: np.ndarray
    low: np.ndarray
    high: np.ndarray
    scale: np.ndarray
    deviation: np.ndarray
    axes: np.ndarray
    shrinkage: np.ndarray
    widths: np.ndarray
    spacing: np.ndarray  # each row's mean distance to its neighbours

    @classmethod
    def fit(cls, rows: np.ndarray) -> Self:
        tamed = _tamed(rows)
        centre, low, high, deviation = tamed.mean(axis=0), tamed.min(axis=0), tamed.max(axis=0), tamed.std(axis=0)
        varies = high - low > 1e-12 * np.abs(centre)
        deviation, span = (
            np.where(varies, spread, CONSTANT_SCALE * np.median(spread[varies]) if varies.any() else 1.0)
            for spread in (deviation, high - low)
        )
        residuals = _local_residuals((tamed - centre) / deviation)
        local = np.sqrt(np.mean(residuals**2, axis=0) + 0.05 * np.mean(residuals**2) + 1e-12)
        # The geometric mean of the local spread and the range: neither clusters nor rare values rule it.
        scale = np.sqrt(np.where(varies, local, np.median(local)) * deviation * span)
        members = cls(rows, centre, low, high, scale, deviation, *_whitening(residuals, len(rows)), *np.ones((2, 1)))
        members.widths = np.array([_typical_squared(geometry) for geometry in members.geometries])
        if len(rows) > 1:
            k = min(DENSITY_NEIGHBOURS, len(rows) - 1)
            members.spacing = (members.geometries[0].itself.neighbours(k).first(k)[1] ** 2).mean(axis=1)
            members.geometries[0].release()
        return members

    def _views(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inside = np.clip(rows, self.low, self.high)
        stretched = inside + BEYOND_RANGE * (rows - inside) - self.centre
        standard = stretched / self.deviation
        return stretched / self.scale, standard - (standard @ self.axes * self.shrinkage) @ self.axes.T

    @cached_property
    def geometries(self) -> tuple[Geometry, Geometry]:
        scaled, whitened = self._views(self.rows)
        return ManhattanGeometry(scaled), Geometry(whitened)

    def scores(self, rows: Rows) -> np.ndarray:
        scaled, whitened = map(Queries, self.geometries, self._views(as_dense(rows)))
        process, hull = local_scores(scaled, NEIGHBOURS, self.widths[0], noise=0.01, with_hull=True)
        whitened_process, whitened_hull = local_scores(
            whitened, NEIGHBOURS, self.widths[1], noise=0.001, with_hull=True
        )
        k = min(DENSITY_NEIGHBOURS, len(self.rows))
        near, apart = scaled.neighbours(k).first(k)
        ratio = (apart**2).mean(axis=1) / (self.spacing[near].mean(axis=1) + 1e-9 * self.widths[0])
        centre = np.abs(scaled.rows).mean(axis=1)
        return np.array([process, hull, np.sqrt(whitened_process), whitened_hull, ratio, centre])
