"""What normal rows look like column by column, and how the columns move together.

One linear model does two jobs: it fills blanks, and it tells what a value should have been given the rest.
"""

from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

import numpy as np

from occ.features.arrays import Features
from occ.steps import step

MAX_LEVELS = 30
MAX_RELATED_COLUMNS = 400
_REFERENCE_CELLS = 400_000


@step("profile", learnt="low high level_counts common_levels centre scale precision reference")
@dataclass(frozen=True)
class Profile:
    """Arrays run over the design's columns: the numbers, then one 0/1 column for each common level."""

    low: np.ndarray
    high: np.ndarray
    level_counts: tuple[np.ndarray, ...]
    common_levels: np.ndarray
    """For each category, how many levels have a column of their own. The rest share one."""
    centre: np.ndarray
    scale: np.ndarray
    precision: np.ndarray
    """The inverse correlation matrix, or empty where columns are too many to relate."""
    reference: Features
    """A random sample of the normal rows, without their texts."""
    farthest: float = 1e15

    @property
    def owners(self) -> np.ndarray:
        """For each design column, its index among the numbers followed by the categories."""
        widths = [1] * len(self.low) + list(np.minimum(list(map(len, self.level_counts)), self.common_levels + 1))
        return np.repeat(np.arange(len(widths)), widths)

    def times_seen(self, features: Features, category: int) -> np.ndarray:
        counts = self.level_counts[category]
        return np.append(counts, 0)[np.minimum(features.codes[:, category], len(counts))]

    @cached_property
    def _few_values(self) -> dict[int, np.ndarray]:
        """The values of each column that has few, unless they are whole."""
        ordered = np.sort(self.reference.numbers, axis=0)
        few = np.flatnonzero(
            ((np.diff(ordered, axis=0) > 0).sum(axis=0) < 20) & (np.nan_to_num(ordered) % 1 != 0).any(axis=0)
        )
        return {at: np.unique(ordered[~np.isnan(ordered[:, at]), at]) for at in few.tolist()}

    def snapped(self, features: Features) -> Features:
        """A constant or a setting that comes back at another precision is the same value."""
        for at, known in self._few_values.items():
            column = features.numbers[:, at]
            for value in known:
                near = np.unique(column[abs(column - value) < 0.01 * abs(value)])
                same = [each for each in near if _is_same(each, value, len(known) == 1)]
                column[np.isin(column, np.setdiff1d(same, known))] = value
        return features

    def standardised(self, features: Features) -> np.ndarray:
        """In standard deviations from the mean, with NaN where blank."""
        return self._deviations(_encoded(features, self.level_counts, self.common_levels))

    def _deviations(self, encoded: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            distances = (encoded - self.centre) / self.scale
        return np.clip(distances, -self.farthest, self.farthest)

    def filled(self, standardised: np.ndarray) -> np.ndarray:
        """Puts in each blank its expected value given the row's other columns."""
        blank = np.isnan(standardised)
        result = np.where(blank, 0.0, standardised)
        if not self.precision.size:
            return result
        blanks = blank.sum(axis=1)
        for count in np.unique(blanks[blanks > 0]):
            alike = np.flatnonzero(blanks == count)
            for rows in np.array_split(alike, 1 + len(alike) * count**2 // 2_000_000):
                at = np.nonzero(blank[rows])[1].reshape(len(rows), count)
                pull = np.take_along_axis(result[rows] @ self.precision, at, axis=1)
                block = self.precision[at[:, :, None], at[:, None, :]]
                result[rows[:, None], at] = -np.linalg.solve(block, pull[:, :, None])[:, :, 0]
        return result

    def with_design(self, features: Features) -> Features:
        """Adds the finite matrix that views start from. Columns of 0 and 1 stay so."""
        encoded = _encoded(features, self.level_counts, self.common_levels)
        design = self.filled(self._deviations(encoded))
        binary = np.ones(len(self.centre), dtype=bool)
        binary[: len(self.low)] = (self.low == 0) & (self.high == 1)
        given = encoded[:, binary]
        given = np.where(np.isnan(given), self.centre[binary] + self.scale[binary] * design[:, binary], given)
        design[:, binary] = np.clip(given, -self.farthest, self.farthest)
        return replace(features, design=design, origin=np.where(binary, 0, -self.centre / self.scale)[: len(self.low)])


def _is_same(first: float, second: float, may_be_cut: bool) -> bool:
    """Equal as float32, or one is the other cut to three digits or more, of which one is a decimal."""
    short, long = sorted(
        (Decimal(repr(float(each))).normalize() for each in (first, second)), key=lambda d: len(str(d))
    )
    _, digits, power = short.as_tuple()
    is_cut = len(digits) >= 3 and int(power) < 0 and abs(short - long) <= Decimal(10) ** int(power) / 2
    return bool((may_be_cut and is_cut) or abs(first - second) <= 1e-7 * abs(second))


def _encoded(features: Features, level_counts: tuple[np.ndarray, ...], common_levels: np.ndarray) -> np.ndarray:
    flags = [
        np.minimum(codes, common)[:, None] == np.arange(min(len(counts), common + 1))
        for codes, counts, common in zip(features.codes.T, level_counts, common_levels, strict=True)
    ]
    return np.hstack([features.numbers, *flags])


def inverse_correlation(standardised: np.ndarray) -> np.ndarray:
    """With a ridge that grows as rows get few for the columns."""
    count, width = standardised.shape
    ridge = 1e-6 + 0.02 * width / count + (width / count) ** 2
    return np.asarray(np.linalg.inv(standardised.T @ standardised / count + ridge * np.eye(width)))


def learn_profile(whole: Features, is_counted: np.ndarray, sample: np.ndarray) -> Profile:
    """Ranges and levels come from all rows that count, and the rest from a random `sample` of them."""
    low, high = (
        np.nan_to_num(extreme.reduce(whole.numbers, where=is_counted[:, None], initial=np.nan))
        for extreme in (np.fmin, np.fmax)
    )
    counts, features = (
        tuple(map(np.bincount, whole.codes[is_counted].T)),
        Features(whole.numbers[sample], whole.codes[sample]),
    )
    common = np.array([np.clip((own >= max(2, own.sum() / 1000)).sum(), 1, MAX_LEVELS) for own in counts], np.int64)
    encoded = _encoded(features, counts, common)
    known = np.maximum((~np.isnan(encoded)).sum(axis=0), 1)
    # Dividing by the largest value first keeps squares finite.
    size = np.fmax.reduce(np.abs(encoded), axis=0, initial=1e-300)
    mean = np.nansum(encoded / size, axis=0) / known
    spread = np.sqrt(np.nansum((encoded / size - mean) ** 2, axis=0) / known)
    centre = mean * size
    scale = np.where(spread > 1e-12, spread * size, np.where(centre == 0, 1.0, np.abs(centre)))
    constant = np.flatnonzero(spread <= 1e-12)
    centre[constant] = np.nan_to_num(np.fmax.reduce(encoded[:, constant], axis=0))
    width = encoded.shape[1]
    reference = features.take(np.arange(min(len(features), 2000, max(200, _REFERENCE_CELLS // max(width, 1)))))
    profile = Profile(low, high, counts, common, centre, scale, np.empty((0, 0)), reference)
    if 1 < width <= MAX_RELATED_COLUMNS:
        standardised = profile.standardised(features)
        for _ in range(4 if np.isnan(encoded).any() else 1):
            profile = replace(profile, precision=inverse_correlation(profile.filled(standardised)))
    return profile
