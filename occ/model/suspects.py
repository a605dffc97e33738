"""Finds bad rows among the good: a few scores that stand apart from the tail of the rest."""

from typing import Any

import numpy as np

from occ.calibration.conformal import threshold_at
from occ.features import Features
from occ.features.profile import MAX_RELATED_COLUMNS, inverse_correlation
from occ.model.judging import Judging
from occ.model.pipeline import Judge, Settings

MAX_BAD_SHARE = 0.05
_GAP = 9.0


def beyond_gap(scores: np.ndarray) -> np.ndarray:
    """Marks the highest scores, up to 5% of them, if a gap parts them from the rest.

    In any tail as heavy as a power law's, the k-th gap between log scores, times k, is exponential with
    the same mean for every k. A gap nine times the mean of those below it arises once in thousands.
    """
    order = np.argsort(-scores, kind="stable")
    excess = (scores[order] - np.median(scores))[: len(scores) // 3]
    excess = excess[excess > 0]
    gaps = -np.diff(np.log(excess)) * np.arange(1, len(excess))
    marked = np.zeros(len(scores), dtype=bool)
    for count in range(min(int(MAX_BAD_SHARE * len(scores)), len(gaps) - 8), 0, -1):
        usual = gaps[count : count + max(30, 2 * count)].mean()
        if gaps[count - 1] > _GAP * usual > 0 and excess[count - 1] > 1.3 * excess[count]:
            marked[order[:count]] = True
            break
    return marked


def _beyond_bell(values: np.ndarray, rate: float) -> np.ndarray:
    """Marks values over 5.5 deviations out, in columns that are bell-shaped but for those values.

    Where other columns have such values too, wild values are the table's nature, and must count against the
    false-alarm rate. Rows are then marked only if they are few enough to stay in the calibration.
    """
    lower, middle, upper = np.quantile(values, [0.1, 0.5, 0.9], axis=0)
    deviations = np.abs(values - middle) / np.maximum((upper - lower) / 2.56, 1e-9)
    far = deviations > 5.5
    shoulder = ((deviations > 3.5) & ~far).sum(axis=0)
    bell = shoulder <= 2 + 0.003 * len(values) + far.sum(axis=0) / 3
    marked = (far & bell).any(axis=1)
    tidy = bell.sum() >= 0.75 * len(bell) and (far & ~bell).any(axis=1).sum() <= marked.sum() / 2
    return np.asarray(marked & (tidy or marked.mean() < rate / 2))


def screen(design: np.ndarray, rate: float) -> np.ndarray:
    """Marks rows that stand apart from a linear model of the central nine tenths.

    Bad rows that resemble each other hide from a flexible detector, which learns them as one more cluster.
    """
    lower, middle, upper = np.quantile(design, [0.1, 0.5, 0.9], axis=0)
    varies = upper > lower
    scaled = (design - middle)[:, varies] / (upper - lower)[varies]
    measured = np.array([len(np.unique(column)) > 10 for column in scaled.T], dtype=bool)
    marks = [_beyond_bell(scaled[:, measured], rate)]
    if 1 < varies.sum() <= min(MAX_RELATED_COLUMNS, len(design) / 5):
        distances = np.abs(scaled).max(axis=1)
        for _ in range(4):
            core = distances <= np.quantile(distances, 0.9)
            spread = scaled[core].std(axis=0)
            standardised = (scaled - scaled[core].mean(axis=0)) / np.where(spread > 1e-9, spread, np.inf)
            residuals = standardised @ inverse_correlation(standardised[core])
            distances = np.sqrt(np.maximum((residuals * standardised).sum(axis=1), 0))
        marks += [_beyond_bell(residuals[:, measured], rate), beyond_gap(distances)]
    marked = np.zeros(len(design), dtype=bool)
    for mark in marks:
        if (marked | mark).mean() <= MAX_BAD_SHARE:
            marked |= mark
    return marked


def without_own_kinds(suspect: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Clears rows whose whole level stands apart: a small product line is different, not bad."""
    cleared = suspect.copy()
    for column in codes.T:
        sizes = np.bincount(column)
        apart = (sizes >= 5) & (np.bincount(column, weights=suspect) > sizes / 2)
        cleared &= ~apart[column]
    return cleared


def find_suspects(features: Features, judging: Judging, rate: float) -> np.ndarray:
    """Each distinct row is tested once. One so common that new batches will hold it too is never a suspect."""
    _, first, groups, copies = np.unique(
        features.copy_groups(), return_index=True, return_inverse=True, return_counts=True
    )
    tested, apart = np.flatnonzero(copies < max(10, 0.02 * len(groups))), np.zeros(len(first), bool)
    if len(tested) >= 20 and len(judging.fitted.member_scores):
        apart[tested] = beyond_gap(np.nan_to_num(judging.fitted.member_scores[0, first[tested]]) ** 2)
        if features.numbers.shape[1]:
            apart[tested] |= screen(judging.judge.profile.with_design(features.take(first[tested])).design, rate)
    return without_own_kinds(apart[groups], features.codes)


def listed_suspects(
    features: Features, labels: list, is_suspect: np.ndarray, judging: Judging, final: Judge, settings: Settings
) -> tuple[tuple[dict[str, Any], ...], str]:
    """Every suspect, or else the few highest rows, and what the suspects do to the threshold."""
    top = np.lexsort((-judging.scores, ~is_suspect))[: is_suspect.sum() or min(5, len(features) // 10)]
    is_dropped = is_suspect.any() and not settings.keep_suspects
    reasons = final.reasons(features.take(top)) if len(top) else []
    rows = tuple(
        {"row": labels[at], "set_aside": bool(is_dropped), "reason": why} for at, why in zip(top, reasons, strict=True)
    )
    if not is_suspect.any():
        return rows, "None stands far apart from the rest."
    if is_dropped:
        return rows, f"These {len(top):,} stand far apart from the rest, and were dropped."
    calibration, rate = final.calibration, settings.false_alarm_rate
    without = calibration.outlier_scores(
        np.full((len(final.ensembles), 1), threshold_at(judging.scores[~is_suspect], rate))
    )[0]
    return rows, (
        f"These {len(top):,} stand far apart from the rest, and were kept. --no-keep-suspects would drop them: "
        "rows like "
        f"them would then be flagged, and the threshold would fall from {calibration.threshold(rate):.2f} to about "
        f"what scores {min(without, calibration.threshold(rate)):.2f} now."
    )
