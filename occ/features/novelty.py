"""Things that never happened in training: a new level, a constant that moved, a blank, a row with no values.

They outrank every score, but only where the training rows show that they are rare enough for the
false-alarm rate. The estimate is Good and Turing's: how many rows would have been new, had their unit come last.
"""

from dataclasses import dataclass

import numpy as np

from occ.features.arrays import Features
from occ.features.profile import Profile
from occ.steps import step


@step("novelty", learnt="closed constant complete ceiling")
@dataclass(frozen=True)
class Novelty:
    closed: np.ndarray  # for each category, whether a new level is an alarm
    constant: np.ndarray  # for each number, whether any other value than the one seen is
    complete: np.ndarray  # and whether a blank is
    ceiling: float = 0.0  # the highest held-out score
    tolerance: float = 1e-9

    def sizes(self, features: Features, profile: Profile) -> np.ndarray:
        """0 for a row with nothing new, and otherwise at least 1."""
        at = np.flatnonzero(self.constant)
        with np.errstate(over="ignore"):
            moves = np.nan_to_num(np.abs(features.numbers[:, at] - profile.low[at]) / profile.scale[at])
        moved = np.where(moves > self.tolerance, 1 + np.log1p(moves), 0).sum(axis=1)
        unseen = sum(profile.times_seen(features, at) == 0 for at in np.flatnonzero(self.closed).tolist())
        unfit = features.is_blank() if features.strays is None else features.is_blank() | (features.strays != "")
        return np.asarray(moved + unseen + np.isnan(features.numbers[:, self.complete]).sum(axis=1) + unfit)

    def raised(self, scores: np.ndarray, features: Features, profile: Profile) -> np.ndarray:
        sizes = self.sizes(features, profile)
        return np.where(sizes > 0, np.maximum(scores, self.ceiling) + sizes, scores)


def _in_one_unit(marks: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Rows marked in some column whose marks all fall in one unit."""
    first = units[marks.argmax(axis=0)]
    return np.asarray(marks[:, ~(marks & (units[:, None] != first)).any(axis=0)].any(axis=1))


def learn_novelty(
    features: Features, units: np.ndarray, profile: Profile, allowed: float
) -> tuple[Novelty, np.ndarray]:
    """The rules that `allowed` rows in all would have tripped, and those rows."""
    blank, is_constant = np.isnan(features.numbers), profile.low == profile.high
    usual = np.sort(features.numbers, axis=0)[(~blank).sum(axis=0) // 2, np.arange(blank.shape[1])]
    complete = ~blank.any(axis=0)
    candidates = [
        _in_one_unit((features.numbers != usual) & ~blank, units) & is_constant.any(),
        _in_one_unit(blank, units) & complete.any(),
    ]
    for codes, counts in zip(features.codes.T, profile.level_counts, strict=True):
        pairs = np.unique(np.c_[codes, units], axis=0)
        # A level that also occurs in rows outside the sample is no news.
        alone = (np.bincount(pairs[:, 0], minlength=len(counts)) == 1) & (
            np.bincount(codes, minlength=len(counts)) >= counts
        )
        candidates.append(alone[codes])
    tripped, adopted = np.zeros(len(features), bool), np.zeros(len(candidates), bool)
    for at in np.argsort([rows.sum() for rows in candidates], kind="stable"):
        if (tripped | candidates[at]).sum() <= allowed:
            tripped, adopted[at] = tripped | candidates[at], True
    return Novelty(adopted[2:], is_constant & adopted[0], complete & adopted[1]), tripped
