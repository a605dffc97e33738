"""Measures of scores against labels, the first three as in Marques et al. 2023, section 5.4. Outliers are positive.

To give studies a new one, write its function and add it to MEASURES. Stored studies get it with no refit.
Each works along the last axis of the scores, so that one call measures all results that have the same labels.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Measured = Any  # a float for one row of scores, and an array for a stack of rows


def _has_one_class(is_outlier: np.ndarray) -> bool:
    return np.count_nonzero(is_outlier) in (0, len(is_outlier))


def _undefined(outlier_scores: np.ndarray) -> Measured:
    return np.full(outlier_scores.shape[:-1], np.nan)[()]


def _from_the_top(outlier_scores: np.ndarray, is_outlier: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With the highest score first: the outliers down to each place, and whether the place is the last of its tie."""
    order = np.argsort(-outlier_scores, axis=-1)
    ordered, is_last = np.take_along_axis(outlier_scores, order, -1), np.ones(order.shape, bool)
    is_last[..., :-1] = ordered[..., 1:] != ordered[..., :-1]
    return is_outlier[order].cumsum(axis=-1), is_last


def _at_last_tie(counts: np.ndarray, is_last: np.ndarray) -> np.ndarray:
    """Rising counts from 0, which move only where a tie ends."""
    held = np.zeros((*counts.shape[:-1], counts.shape[-1] + 1), counts.dtype)
    np.maximum.accumulate(counts * is_last, axis=-1, out=held[..., 1:])
    return held


def curves(outlier_scores: np.ndarray, is_outlier: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many outliers and how many normal rows are flagged, at each distinct score from the highest down."""
    hits, is_last = _from_the_top(outlier_scores, is_outlier)
    return hits[is_last], np.flatnonzero(is_last) + 1 - hits[is_last]


def roc_auc(outlier_scores: np.ndarray, is_outlier: np.ndarray) -> Measured:
    """Ties count one half. Undefined (NaN) where only one class is present."""
    if _has_one_class(is_outlier):
        return _undefined(outlier_scores)
    if outlier_scores.ndim == 1:  # searches call this often, and binary search is several times as fast
        inliers, outliers = np.sort(outlier_scores[~is_outlier]), outlier_scores[is_outlier]
        below = inliers.searchsorted(outliers, "left").sum() + inliers.searchsorted(outliers, "right").sum()
        return float(below / (2 * len(inliers) * len(outliers)))
    hits, is_last = _from_the_top(outlier_scores, is_outlier)
    hits, alarms = _at_last_tie(hits, is_last), _at_last_tie(np.arange(1, len(is_outlier) + 1) - hits, is_last)
    return np.vecdot(np.diff(alarms), hits[..., 1:] + hits[..., :-1]) / (2 * hits[..., -1] * alarms[..., -1])


def adjusted_precision(outlier_scores: np.ndarray, is_outlier: np.ndarray) -> Measured:
    """Precision among the top n, n being the number of outliers. A tie at the cut gets its expected share."""
    if _has_one_class(is_outlier):
        return _undefined(outlier_scores)
    n = int(is_outlier.sum())
    cut = np.partition(outlier_scores, -n)[..., -n, None]
    above, tied = outlier_scores > cut, outlier_scores == cut
    hits = (above & is_outlier).sum(-1) + (n - above.sum(-1)) * ((tied & is_outlier).sum(-1) / tied.sum(-1))
    chance = n / len(is_outlier)
    return (hits / n - chance) / (1 - chance)


def mcc(flagged: np.ndarray, is_outlier: np.ndarray) -> np.ndarray:
    """Matthews' correlation along the last axis of `flagged`; 0 where it is undefined."""
    flagged_share, outlier_share = flagged.mean(axis=-1), is_outlier.mean()
    covariance = (flagged & is_outlier).mean(axis=-1) - flagged_share * outlier_share
    scale = np.sqrt(flagged_share * (1 - flagged_share) * outlier_share * (1 - outlier_share))
    return np.where(scale > 0, covariance / np.where(scale > 0, scale, 1.0), 0.0)


def average_precision(outlier_scores: np.ndarray, is_outlier: np.ndarray) -> Measured:
    """The area under the curve of precision against recall, in steps. Rows that tie are flagged together."""
    if _has_one_class(is_outlier):
        return _undefined(outlier_scores)
    hits, is_last = _from_the_top(outlier_scores, is_outlier)
    precision = hits / np.arange(1, len(is_outlier) + 1)
    return (np.diff(_at_last_tie(hits, is_last)) * precision).sum(axis=-1) / hits[..., -1]


def recall_at_1pct(outlier_scores: np.ndarray, is_outlier: np.ndarray) -> Measured:
    """The share of outliers above the 99th percentile of the normal rows' scores."""
    if _has_one_class(is_outlier):
        return _undefined(outlier_scores)
    cut = np.quantile(outlier_scores[..., ~is_outlier], 0.99, axis=-1, keepdims=True)
    return (outlier_scores[..., is_outlier] > cut).mean(axis=-1)


@dataclass(frozen=True)
class Measure:
    """Higher is better, and 1 is best. `function` takes outlier scores, or with `needs_threshold` flags, and labels."""

    function: Callable[[np.ndarray, np.ndarray], Measured]
    title: str
    meaning: str
    floor: float = 0.0  # where a heat map's shades start
    needs_threshold: bool = False
    is_watched: bool = True  # by nightly checks


MEASURES = {
    "roc_auc": Measure(
        roc_auc,
        "ROC AUC",
        "The chance that an outlier scores as more unusual than a normal row. Guessing gives 0.5.",
        0.5,
    ),
    "average_precision": Measure(
        average_precision,
        "average precision",
        "The area under the curve of precision against recall. Guessing gives about the test rows' share of outliers.",
    ),
    "recall_at_1pct": Measure(
        recall_at_1pct,
        "recall at 1%",
        "The share of outliers that score above the 99th percentile of the normal test rows. Guessing gives 0.01.",
    ),
    # One row more or less moves these two so far, on a small split, that a nightly check would cry wolf.
    "adjusted_precision": Measure(
        adjusted_precision,
        "adjusted precision",
        "The share of outliers among the n most unusual rows, n being the number of outliers, "
        "rescaled so that guessing gives 0.",
        is_watched=False,
    ),
    "mcc": Measure(
        mcc,
        "MCC",
        "Matthews' correlation between the flagged rows and the true outliers. It judges a detector's own threshold.",
        needs_threshold=True,
        is_watched=False,
    ),
}
WATCHED = [name for name, measure in MEASURES.items() if measure.is_watched]


def measured(
    outlier_scores: np.ndarray, is_outlier: np.ndarray, threshold: float | np.ndarray | None = None
) -> dict[str, Measured]:
    """Every measure, but for those that need a threshold where there is none."""
    flagged = None if threshold is None else outlier_scores > np.expand_dims(threshold, -1)
    return {
        name: np.asarray(measure.function(given, is_outlier), float)[()]
        for name, measure in MEASURES.items()
        if (given := flagged if measure.needs_threshold else outlier_scores) is not None
    }
