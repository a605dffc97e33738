"""The four criteria (Marques et al. 2023, sections 4.1 and 5.5). Each rates candidates by a `loss`.

Without labels the loss is the share of inliers rejected plus the share of pseudo-outliers accepted.
With them it is 1 minus the cross-validated ROC AUC.
"""

from collections.abc import Iterable

import numpy as np

from occ.errors import NotApplicable
from occ.geometry import Queries, Rows
from occ.metrics import mcc, roc_auc
from occ.selection.fits import Candidates, Fits, Point

# A candidate leaves the race once, by this many standard errors, it cannot win by more than the margin.
RACE_ERRORS = 3.0
RACE_MARGIN = 0.001

Measures = dict[str, np.ndarray]  # each with a row for a point and a column for a rejection


def _is_flat(*scores: np.ndarray) -> np.ndarray:
    """Models that score everything alike, as a collapsed network does. Their verdicts are rounding noise."""
    high = np.max([part.max(axis=1) for part in scores], axis=0)
    low = np.min([part.min(axis=1) for part in scores], axis=0)
    return ~(high - low > 1e-9 * np.maximum(np.abs(high), np.abs(low)))


def _error(candidates: Candidates, rejection: np.ndarray, outliers: Iterable[Queries], race: bool = False) -> Measures:
    accepted, seen = np.zeros(rejection.shape), np.zeros(rejection.shape)
    running, penalty = np.ones(rejection.shape, bool), None
    for block in outliers:
        scores = candidates.scores(block, None if running.all() else running)
        if penalty is None:
            flat = _is_flat(scores, np.array([model.training_scores_ for model in candidates.models]))
            penalty = np.where(flat[candidates.model_of], np.inf, 0.0)
        accepted += running * (block.count - candidates.flagged(scores).sum(axis=2))
        seen += running * block.count
        acceptance = accepted / seen
        loss = rejection + acceptance + penalty
        if race:
            doubt = RACE_ERRORS * np.sqrt((acceptance * (1 - acceptance) + 1 / seen) / seen)
            leader = np.unravel_index(loss.argmin(), loss.shape)
            running &= loss - np.minimum(doubt, acceptance) < loss[leader] + doubt[leader] - RACE_MARGIN
            if running.sum() == running[leader]:
                break
            running[leader] = True
    return {
        "loss": loss,
        "inlier_rejection": rejection,
        "outlier_acceptance": acceptance,
        "pseudo_outliers": seen,
    }


def sds(fits: Fits, points: tuple[Point, ...]) -> Measures:
    candidates = fits.on_all_rows(points)
    inliers, outliers = fits.problem.shifted
    return _error(candidates, candidates.flagged(candidates.scores(inliers)).mean(axis=2), [outliers])


def perturbation(fits: Fits, points: tuple[Point, ...]) -> Measures:
    return _error(fits.on_all_rows(points), fits.held_out_rejection(points), fits.problem.perturbed())


def uniform(fits: Fits, points: tuple[Point, ...]) -> Measures:
    return _error(fits.on_all_rows(points), fits.held_out_rejection(points), fits.problem.uniform(), race=True)


def cross_validation(fits: Fits, points: tuple[Point, ...], outliers: Rows | None) -> Measures:
    """Outliers never train a model. They are dealt to the folds, or go to all if they are too few."""
    if outliers is None or not outliers.shape[0]:
        raise NotApplicable("The criterion 'cv' needs labelled outliers. Without them, use 'sds'.")
    folds = len(fits.problem.folds)
    areas, flags, truths = [], [], []
    for fold, (candidates, held_out, inlier_scores) in enumerate(fits.on_folds(points)):
        dealt = outliers[fold::folds] if outliers.shape[0] >= folds else outliers
        scores = np.concatenate([inlier_scores, candidates.scores(Queries(held_out.geometry, dealt))], axis=1)
        truths.append(np.arange(scores.shape[1]) >= held_out.count)
        areas.append(np.where(_is_flat(scores), 0.5, [roc_auc(row, truths[-1]) for row in scores])[candidates.model_of])
        flags.append(candidates.flagged(scores))
    area = np.mean(areas, axis=0)
    return {
        "loss": 1 - area,
        "roc_auc": area,
        "mcc": mcc(np.concatenate(flags, axis=2), np.concatenate(truths)),
    }
