"""Fits one judge: holds rows out as new ones will come, fits the detectors, and calibrates on what they never saw."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from occ.calibration.conformal import Conformal, alarms_allowed, threshold_at
from occ.calibration.splits import copy_units, fold_numbers, recurring
from occ.ensemble.members import Fitted
from occ.features import Features
from occ.features.novelty import learn_novelty
from occ.features.profile import Profile
from occ.features.timeline import predecessors
from occ.model.habits import learn_habits
from occ.model.pipeline import Judge

_STRETCHES = 20
TIE_SLACK = 1e-4  # a tie is never an alarm, and rounding must not decide it

FitDetectors = Callable[[Features, np.ndarray], Fitted]  # from features and their folds


@dataclass(frozen=True)
class Dependence:
    """What ties rows together, besides being copies: for each row its group, or else its series in time."""

    groups: np.ndarray | None = None
    series: np.ndarray | None = None

    def units(self, features: Features, copies: np.ndarray) -> np.ndarray:
        if self.groups is not None:
            return np.unique(self.groups, return_inverse=True)[1]
        if self.series is not None:
            return np.arange(len(copies)) * _STRETCHES // len(copies)
        return copy_units(copies, features.numbers)

    def clustering(self, scores: np.ndarray) -> float:
        """How many high scores come together, which is how many rows count as one (the extremal index's inverse)."""
        high = scores > np.quantile(scores, 0.95)
        if self.groups is not None:
            return max(high.sum() / max(len(np.unique(self.groups[high])), 1), 1)
        before = None if self.series is None else predecessors(self.series)
        return 1 if before is None else max(high.sum() / max((high & ~(high[before] & (before >= 0))).sum(), 1), 1)


@dataclass(frozen=True)
class Judging:
    judge: Judge
    fitted: Fitted
    scores: np.ndarray  # held out
    rate_seen: float | None  # on the last fold of rows in time order, with a threshold from the others
    rate_left: float  # on the last tenth, with one from the tenth before it, if that is still far too high


def _upper_values(scores: np.ndarray, count: int) -> np.ndarray:
    """`count` evenly spaced order statistics, the highest among them."""
    return np.sort(scores)[::-1][np.arange(count) * len(scores) // count][::-1]


def fit_judge(
    situation: tuple[str, bool],
    features: Features,
    profile: Profile,
    dependence: Dependence,
    fit: FitDetectors,
    fold_count: int,
    rate: float,
    seed: int,
) -> Judging:
    copies = features.copy_groups()
    units = dependence.units(features, copies)
    # The final model learns from more rows than a fold's, which errs on the quiet side, and the more so on few rows.
    folds = fold_numbers(units) if dependence.series is not None else fold_numbers(units, fold_count, seed)
    features = profile.with_design(features).knowing(features.known_bad and profile.with_design(features.known_bad))
    fitted = fit(features, folds)
    scores, is_pooled = fitted.scores.copy(), len(fitted.ensembles) == 1
    # A row that recurs will meet its own copy in the final model, and must tie with the score that it gets there.
    rows, examples, which = recurring(copies, folds, 2)
    if is_pooled:
        scores[rows] = fitted.ensembles[0].scores(features.take(examples))[which]

    novelty, is_new = learn_novelty(features, units, profile, alarms_allowed(rate, len(scores)) // 2)
    scores = scores + TIE_SLACK
    novelty = replace(novelty, ceiling=float(scores.max()))
    scores = np.where(is_new, novelty.ceiling + 0.5, scores)
    together, is_last, rate_seen = dependence.clustering(scores), folds == folds.max(), None
    rate_left = 0.0
    parts = [scores] if is_pooled else [scores[folds == fold] for fold in range(folds.max() + 1)]
    held_out = [_upper_values(part, int(np.ceil(len(part) / together))) for part in parts]
    if dependence.series is not None and not is_last.all():
        rate_seen = float((scores[is_last] > threshold_at(scores[~is_last], rate)).mean())
        # Where that is more than chance, the end of the file is the best guide to what comes next.
        if is_pooled and rate_seen > rate + 2 * np.sqrt(rate * together / is_last.sum()):
            held_out = [np.maximum(held_out[0], _upper_values(scores[is_last], len(held_out[0])))]
        before, end = np.array_split(scores[is_last], 2)
        seen = (
            (end > max(threshold_at(scores[: -len(end)], rate), threshold_at(before, rate))).mean() if len(end) else 0.0
        )
        rate_left = float(seen) * (seen > 3 * rate + 3 * together / max(len(end), 1))
    judge = Judge(*situation, profile, novelty, fitted.ensembles, Conformal(tuple(held_out)))
    habits = learn_habits(judge, features, scores, dependence.groups, dependence.series is not None)
    return Judging(replace(judge, habits=habits), fitted, scores, rate_seen, rate_left)
