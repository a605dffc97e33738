"""Things that never happened in training: a new level, a constant that moved, a row with no values.

They outrank every score, but only where the training rows show that they are rare enough for the
false-alarm rate. The estimate is Good and Turing's: how many rows would have been new, had each come last.
"""

from dataclasses import dataclass

import numpy as np

from occ.model.profile import Profile
from occ.model.schema import Rows


@dataclass(frozen=True)
class Novelty:
    closed: np.ndarray
    """For each category, whether a new level is an alarm."""
    constant: np.ndarray
    """For each number, whether any other value than the one seen is an alarm."""

    def new_levels(self, rows: Rows, profile: Profile) -> np.ndarray:
        known = np.array([len(counts) for counts in profile.level_counts], dtype=np.int64)
        return (rows.codes >= known) & self.closed

    def sizes(self, rows: Rows, profile: Profile) -> np.ndarray:
        """0 for a row with nothing new, and otherwise at least 1."""
        at = np.flatnonzero(self.constant)
        with np.errstate(over="ignore"):
            moves = np.nan_to_num(np.abs(rows.numbers[:, at] - profile.low[at]) / profile.scale[at])
        moved = np.where(moves > 1e-9, 1 + np.log1p(moves), 0).sum(axis=1)
        return np.asarray(
            moved
            + self.new_levels(rows, profile).sum(axis=1)
            + (rows.is_blank() if rows.strays is None else rows.is_blank() | (rows.strays != ""))
        )


def _only_departures(numbers: np.ndarray) -> np.ndarray:
    """Rows without which some column would be constant."""
    alone = np.zeros(len(numbers), dtype=bool)
    for column in numbers.T:
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if len(values) == 2 and counts.min() == 1 < counts.max():
            alone |= column == values[counts.argmin()]
    return alone


def learn_novelty(
    distinct: Rows, copies: np.ndarray, common: np.ndarray, profile: Profile, allowed_share: float
) -> tuple[Novelty, np.ndarray]:
    """The rules that fit in `allowed_share` of rows, and the distinct rows that would have tripped them."""
    candidates = [_only_departures(distinct.numbers) & (profile.low == profile.high).any()]
    for codes, counts in zip(distinct.codes.T, profile.level_counts, strict=True):
        candidates.append(counts[codes] == copies)
    tripped = np.zeros(len(distinct), dtype=bool)
    adopted = np.zeros(len(candidates), dtype=bool)
    for at in np.argsort([copies[rows & ~common].sum() for rows in candidates], kind="stable"):
        together = tripped | (candidates[at] & ~common)
        if copies[together].sum() <= allowed_share * copies.sum():
            tripped, adopted[at] = together, True
    return Novelty(adopted[1:], (profile.low == profile.high) & adopted[0]), tripped
