"""Measures of scores against labels, the first three as in Marques et al. 2023, section 5.4. Outliers are positive.

To give studies a new one, write its function and add it to MEASURES. Stored studies get it with no refit.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


def roc_auc(outlier_scores: np.ndarray, is_outlier: np.ndarray) -> float:
    """Ties count one half. Undefined (NaN) where only one class is present."""
    inliers, outliers = np.sort(outlier_scores[~is_outlier]), outlier_scores[is_outlier]
    if not len(inliers) or not len(outliers):
        return np.nan
    below = inliers.searchsorted(outliers, "left").sum() + inliers.searchsorted(outliers, "right").sum()
    return float(below / (2 * len(inliers) * len(outliers)))


def adjusted_precision(outlier_scores: np.ndarray, is_outlier: np.ndarray) -> float:
    """Precision among the top n, n being the number of outliers. A tie at the cut gets its expected share."""
    n = int(is_outlier.sum())
    if n in (0, len(is_outlier)):
        return np.nan
    cut = np.partition(outlier_scores, -n)[-n]
    above = outlier_scores > cut
    hits = is_outlier[above].sum() + (n - above.sum()) * is_outlier[outlier_scores == cut].mean()
    chance = n / len(is_outlier)
    return float((hits / n - chance) / (1 - chance))


def mcc(flagged: np.ndarray, is_outlier: np.ndarray) -> np.ndarray:
    """Matthews' correlation along the last axis of `flagged`; 0 where it is undefined."""
    flagged_share, outlier_share = flagged.mean(axis=-1), is_outlier.mean()
    covariance = (flagged & is_outlier).mean(axis=-1) - flagged_share * outlier_share
    scale = np.sqrt(flagged_share * (1 - flagged_share) * outlier_share * (1 - outlier_share))
    return np.where(scale > 0, covariance / np.where(scale > 0, scale, 1.0), 0.0)


def curves(outlier_scores: np.ndarray, is_outlier: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many outliers and how many normal rows are flagged, at each distinct score from the highest down."""
    order = np.argsort(-outlier_scores, kind="stable")
    ends = np.flatnonzero(np.r_[np.diff(outlier_scores[order]) != 0, True])
    return np.cumsum(is_outlier[order])[ends], np.cumsum(~is_outlier[order])[ends]


def average_precision(outlier_scores: np.ndarray, is_outlier: np.ndarray) -> float:
    """The area under the curve of precision against recall, in steps. Rows that tie are flagged together."""
    if is_outlier.all() or not is_outlier.any():
        return np.nan
    hits, alarms = curves(outlier_scores, is_outlier)
    return float(np.diff(hits, prepend=0) @ (hits / (hits + alarms)) / hits[-1])


def recall_at_1pct(outlier_scores: np.ndarray, is_outlier: np.ndarray) -> float:
    """The share of outliers above the 99th percentile of the normal rows' scores."""
    if is_outlier.all() or not is_outlier.any():
        return np.nan
    return float((outlier_scores[is_outlier] > np.quantile(outlier_scores[~is_outlier], 0.99)).mean())


@dataclass(frozen=True)
class Measure:
    """Higher is better, and 1 is best. `function` takes outlier scores, or with `needs_threshold` flags, and labels."""

    function: Callable[[np.ndarray, np.ndarray], float | np.ndarray]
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


def measured(outlier_scores: np.ndarray, is_outlier: np.ndarray, threshold: float | None = None) -> dict[str, float]:
    """Every measure, but for those that need a threshold where there is none."""
    flagged = None if threshold is None else outlier_scores > threshold
    return {
        name: float(measure.function(given, is_outlier))
        for name, measure in MEASURES.items()
        if (given := flagged if measure.needs_threshold else outlier_scores) is not None
    }
