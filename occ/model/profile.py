"""What normal rows look like column by column, and how the columns move together.

One linear model does two jobs: it fills blanks, and it tells what a value should have been given the rest.
"""

from dataclasses import dataclass, replace

import numpy as np

from occ.model.schema import Census, Rows

MAX_LEVELS = 30
MAX_RELATED_COLUMNS = 400
_REFERENCE_CELLS = 400_000
_FARTHEST = 1e15


@dataclass(frozen=True)
class Profile:
    """Arrays run over the design's columns: the numbers, then one 0/1 column for each common level."""

    low: np.ndarray
    high: np.ndarray
    level_counts: tuple[np.ndarray, ...]
    centre: np.ndarray
    scale: np.ndarray
    precision: np.ndarray
    """The inverse correlation matrix, or empty where columns are too many to relate."""
    reference: Rows
    """A random sample of the normal rows, without their texts."""

    @property
    def owners(self) -> np.ndarray:
        """For each design column, its index among the numbers followed by the categories."""
        widths = [1] * len(self.low) + [_level_columns(counts) for counts in self.level_counts]
        return np.repeat(np.arange(len(widths)), widths)

    def standardised(self, rows: Rows) -> np.ndarray:
        """In standard deviations from the mean, with NaN where blank."""
        with np.errstate(over="ignore"):
            distances = (_encoded(rows, self.level_counts) - self.centre) / self.scale
        return np.clip(distances, -_FARTHEST, _FARTHEST)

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

    def design(self, rows: Rows) -> np.ndarray:
        """The finite matrix that the detector sees. Columns of 0 and 1 stay so."""
        encoded, standardised = _encoded(rows, self.level_counts), self.standardised(rows)
        scaled = self.filled(standardised)
        binary = np.ones(len(self.centre), dtype=bool)
        binary[: len(self.low)] = (self.low == 0) & (self.high == 1)
        as_given = np.where(np.isnan(encoded), self.centre + self.scale * scaled, encoded)
        return np.where(binary, np.clip(as_given, -_FARTHEST, _FARTHEST), scaled)


def _common_levels(counts: np.ndarray) -> int:
    return int(np.clip((counts >= max(2, counts.sum() / 1000)).sum(), 1, MAX_LEVELS))


def _level_columns(counts: np.ndarray) -> int:
    """Rare levels share one last column."""
    return min(len(counts), _common_levels(counts) + 1)


def _encoded(rows: Rows, level_counts: tuple[np.ndarray, ...]) -> np.ndarray:
    flags = [
        np.minimum(codes, _common_levels(counts))[:, None] == np.arange(_level_columns(counts))
        for codes, counts in zip(rows.codes.T, level_counts, strict=True)
    ]
    return np.hstack([rows.numbers, *flags])


def inverse_correlation(standardised: np.ndarray) -> np.ndarray:
    """With a ridge that grows as rows get few for the columns."""
    count, width = standardised.shape
    ridge = 1e-6 + 0.02 * width / count + (width / count) ** 2
    return np.asarray(np.linalg.inv(standardised.T @ standardised / count + ridge * np.eye(width)))


def learn_profile(rows: Rows, census: Census) -> Profile:
    """`rows` must be in random order."""
    encoded = _encoded(rows, census.level_counts)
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
    sample = rows.take(np.arange(min(len(rows), 2000, max(200, _REFERENCE_CELLS // max(width, 1)))))
    reference = replace(sample, counts=sample.counts[:, :0], terms=())
    profile = Profile(census.low, census.high, census.level_counts, centre, scale, np.empty((0, 0)), reference)
    if 1 < width <= MAX_RELATED_COLUMNS:
        standardised = profile.standardised(rows)
        for _ in range(4 if np.isnan(encoded).any() else 1):
            profile = replace(profile, precision=inverse_correlation(profile.filled(standardised)))
    return profile
