"""Views of the numbers and 0/1 levels. None of them depends on the columns' units."""

from dataclasses import dataclass

import numpy as np

from occ.features.arrays import Features
from occ.features.profile import MAX_RELATED_COLUMNS, inverse_correlation
from occ.features.views.base import View
from occ.geometry import Geometry, Rows
from occ.geometry.local_models import sampled_neighbours
from occ.steps import step


def _tamed(rows: np.ndarray) -> np.ndarray:
    """Wild values pulled in, so that a few bad rows cannot flatten a column's scale."""
    ordered, cut = np.sort(rows, axis=0), len(rows) // 40
    low, high = ordered[cut], ordered[-1 - cut]
    reach = np.where(high > low, 3 * (high - low), np.inf)
    return np.clip(rows, low - reach, high + reach)


def _or_typical(spreads: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A column that never varied gets 0.3 of the median column's spread."""
    varies = spreads > 1e-12 * np.abs(rows).max(axis=0)
    return np.where(varies, spreads, 0.3 * np.median(spreads[varies]) if varies.any() else 1.0)


def _local_residuals(rows: np.ndarray) -> np.ndarray:
    """What the nearest rows fail to predict: the spread within a cluster, without that between clusters."""
    geometry = Geometry(rows).distinct
    if geometry.count < 2:
        return geometry.rows
    sample, near = sampled_neighbours(geometry, 5)
    return geometry.rows[sample] - sum(geometry.rows[column] for column in near.T) / near.shape[1]


@step("plain")
@dataclass
class Plain(View):
    """Standardised numbers, with blanks filled, and a 0/1 column for each common level."""

    def fit(self, features: Features, rows: Rows) -> bool:
        return features.design is not None and features.design.shape[1] > 0

    def __call__(self, features: Features, rows: Rows) -> Rows:
        return features.design


@step("scaled", learnt="centre_ scale_")
@dataclass
class Scaled(View):
    """Each column over the geometric mean of its local spread and its range: neither clusters nor rare values rule."""

    source: str = "plain"

    def fit(self, features: Features, rows: Rows) -> bool:
        tamed = _tamed(rows)
        self.centre_ = tamed.mean(axis=0)
        deviation, span = _or_typical(tamed.std(axis=0), tamed), _or_typical(np.ptp(tamed, axis=0), tamed)
        squares = _local_residuals((tamed - self.centre_) / deviation) ** 2
        local = np.sqrt(squares.mean(axis=0) + 0.05 * squares.mean() + 1e-12)
        self.scale_ = np.sqrt(np.where(np.ptp(tamed, axis=0) > 0, local, np.median(local)) * deviation * span)
        return True

    def __call__(self, features: Features, rows: Rows) -> Rows:
        return (rows - self.centre_) / self.scale_


@step("logged", learnt="columns_ origin_ unit_")
@dataclass
class Logged(View):
    """Logarithms of the positive, skewed columns. They turn linear well below the least value, so any value has one."""

    source: str = "plain"

    def fit(self, features: Features, rows: Rows) -> bool:
        amounts = rows[:, : len(features.origin)] - features.origin
        centred = (amounts - amounts.mean(axis=0)) / _or_typical(np.ptp(amounts, axis=0), amounts)
        is_skewed = (centred**3).mean(axis=0) > (centred**2).mean(axis=0) ** 1.5
        self.columns_ = np.flatnonzero(is_skewed & (amounts.min(axis=0) > 1e-9 * amounts.max(axis=0)))
        self.origin_, self.unit_ = features.origin[self.columns_], amounts[:, self.columns_].min(axis=0) / 10
        return True

    def __call__(self, features: Features, rows: Rows) -> Rows:
        logged = rows.copy()
        logged[:, self.columns_] = np.arcsinh((rows[:, self.columns_] - self.origin_) / self.unit_)
        return logged


@step("compressed", learnt="centre_ scale_")
@dataclass
class Compressed(View):
    """In median deviations near the middle and on a log scale beyond, so that a long tail does not hide the core."""

    source: str = "logged"

    def fit(self, features: Features, rows: Rows) -> bool:
        self.centre_ = np.median(rows, axis=0)
        ordered = np.sort(np.abs(rows - self.centre_), axis=0)
        middle = ((ordered <= 1e-12 * ordered[-1]).sum(axis=0) + len(rows) - 1) // 2  # of the values off the centre
        self.scale_ = 2 * _or_typical(ordered[middle, np.arange(rows.shape[1])], rows)
        return True

    def __call__(self, features: Features, rows: Rows) -> Rows:
        return np.arcsinh((rows - self.centre_) / self.scale_)


@step("whitened", learnt="centre_ deviation_ axes_ shrinkage_")
@dataclass
class Whitened(View):
    """Whitened by the covariance, `locally` by that of residuals from the nearest rows. Broken relations stand out."""

    source: str = "compressed"
    locally: bool = True

    def fit(self, features: Features, rows: Rows) -> bool:
        count, columns = rows.shape
        if not 1 < columns <= MAX_RELATED_COLUMNS:
            return False
        self.centre_, self.deviation_ = rows.mean(axis=0), _or_typical(rows.std(axis=0), rows)
        spread = (rows - self.centre_) / self.deviation_
        spread = _local_residuals(spread) if self.locally else spread
        variances, self.axes_ = np.linalg.eigh(spread.T @ spread / len(spread))
        ridge = ((1e-3 if self.locally else 1e-4) + (columns / count) ** 1.5) * variances.mean() + 1e-12
        self.shrinkage_ = 1 - np.sqrt(ridge / (np.maximum(variances, 0) + ridge))
        return True

    def __call__(self, features: Features, rows: Rows) -> Rows:
        standard = (rows - self.centre_) / self.deviation_
        return standard - (standard @ self.axes_ * self.shrinkage_) @ self.axes_.T


@step("residuals", learnt="centre_ weights_")
@dataclass
class Residuals(View):
    """Each number less what a linear model of the other columns expects of it."""

    source: str = "plain"

    def fit(self, features: Features, rows: Rows) -> bool:
        if not (1 < rows.shape[1] <= MAX_RELATED_COLUMNS and len(features.origin)):
            return False
        self.centre_, deviation = rows.mean(axis=0), _or_typical(rows.std(axis=0), rows)
        self.weights_ = (inverse_correlation((rows - self.centre_) / deviation) / deviation[:, None])[
            :, : len(features.origin)
        ]
        return True

    def __call__(self, features: Features, rows: Rows) -> Rows:
        return ((rows - self.centre_) @ self.weights_).round(9)  # what is only rounding must not make a tail
