"""The same searches as a user of a peer would write them: refit at every setting.

The peer gets our folds and pseudo-outliers for nothing, and one fit serves all four rejection fractions.
"""

import itertools
from typing import Any

import numpy as np

from benchmarks.speed.peers import Peer, Scorer
from occ.detectors.base import REJECTIONS, Detector, rejection_thresholds
from occ.geometry.distances import stack_rows
from occ.metrics import roc_auc
from occ.selection import Problem


def prepared_points(problem: Problem, criterion: str) -> tuple[Any, Any]:
    """The pseudo-inliers, if the criterion has any, and the pseudo-outliers."""
    if criterion == "sds":
        return problem.shifted[0].rows, problem.shifted[1].rows
    if criterion == "cv":
        return None, None
    blocks = problem.perturbed() if criterion == "perturbation" else problem.uniform()
    return None, stack_rows([block.rows for block in blocks])


def candidates(prototype: Detector, problem: Problem) -> list[Detector]:
    grid = prototype.grid(problem.geometry) | ({"rejection": REJECTIONS} if prototype.has_own_boundary else {})
    return [
        prototype.with_settings(dict(zip(grid, values, strict=True))) for values in itertools.product(*grid.values())
    ]


def search_by_refitting(
    peer: Peer, models: list[Detector], problem: Problem, criterion: str, points: tuple[Any, Any], outliers: Any
) -> Scorer:
    def fitted(rows: Any, model: Detector) -> tuple[np.ndarray, Scorer]:
        training_scores, score = peer.fit(rows, model)
        return rejection_thresholds(training_scores, [0] if model.has_own_boundary else REJECTIONS)[:, None], score

    def loss(model: Detector) -> tuple[float, Scorer | None]:
        rates = []
        for fold, held_out in enumerate(problem.folds if criterion != "sds" else []):
            thresholds, score = fitted(held_out.geometry.rows, model)
            if criterion == "cv":
                scores = score(stack_rows([held_out.rows, outliers[fold :: len(problem.folds)]]))
                rates.append(1 - roc_auc(scores, np.arange(len(scores)) >= held_out.count))
            else:
                rates.append((score(held_out.rows) > thresholds).mean(axis=1))
        if criterion == "cv":
            return float(np.mean(rates)), None
        thresholds, score = fitted(problem.geometry.rows, model)
        if criterion == "sds":
            rates.append((score(points[0]) > thresholds).mean(axis=1))
        return float((np.mean(rates, axis=0) + (score(points[1]) <= thresholds).mean(axis=1)).min()), score

    model, (_, score) = min(((model, loss(model)) for model in models), key=lambda rated: round(rated[1][0], 12))
    return score or fitted(problem.geometry.rows, model)[1]
