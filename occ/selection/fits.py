"""One detector's models on a problem, fitted once for all criteria."""

import time
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from occ.detectors.base import Detector, fit_together, rejection_thresholds, score_together
from occ.geometry import Geometry, Queries
from occ.selection.problem import Problem

Point = tuple[tuple[str, Any], ...]  # settings, but for `rejection`


@dataclass(frozen=True)
class Candidates:
    """A row for each point, and a column for each rejection. A row may share one model."""

    models: list[Detector]
    model_of: np.ndarray
    thresholds: np.ndarray

    def scores(self, queries: Queries, wanted: np.ndarray | None = None) -> np.ndarray:
        """Outlier scores, a row for each model. Models that no wanted candidate uses get NaN."""
        if wanted is None:
            return score_together(self.models, queries)
        used = np.unique(self.model_of[wanted])
        scores = np.full((len(self.models), queries.count), np.nan)
        scores[used] = score_together([self.models[position] for position in used], queries)
        return scores

    def flagged(self, scores: np.ndarray) -> np.ndarray:
        return scores.reshape(len(self.model_of), -1, scores.shape[1]) > self.thresholds[:, :, None]


class Fits:
    """`seconds` is the time spent so far on the models of all rows and on those of the folds."""

    def __init__(self, problem: Problem, prototype: Detector, rejections: Sequence[float]) -> None:
        self.problem, self.prototype, self.rejections = problem, prototype, list(rejections)
        self.seconds = {"all": 0.0, "folds": 0.0}
        self._candidates: dict[tuple[Point, ...], Candidates] = {}
        self._held_out: dict[tuple[Point, ...], np.ndarray] = {}

    def _fit(self, points: Sequence[Point], geometry: Geometry) -> Candidates:
        shaped = self.prototype.has_own_boundary
        rejections = self.rejections if shaped else self.rejections[:1]
        settings = [dict(point, rejection=rejection) for point in points for rejection in rejections]
        models = [self.prototype.with_settings(setting) for setting in settings]
        training_scores = fit_together(models, geometry)
        numbers = np.arange(len(models)).reshape(len(points), -1)
        if shaped:
            return Candidates(models, numbers, np.array([model.training_threshold_ for model in models])[numbers])
        thresholds = rejection_thresholds(training_scores, self.rejections)
        return Candidates(models, numbers.repeat(len(self.rejections), axis=1), thresholds)

    def on_all_rows(self, points: tuple[Point, ...]) -> Candidates:
        if points not in self._candidates:
            started = time.perf_counter()
            self._candidates[points] = self._fit(points, self.problem.geometry)
            self.seconds["all"] += time.perf_counter() - started
        return self._candidates[points]

    def on_folds(self, points: tuple[Point, ...]) -> Iterator[tuple[Candidates, Queries, np.ndarray]]:
        """Each fold's models, held-out rows and their scores. The models are too large to keep."""
        rejected = []
        for held_out in self.problem.folds:
            started = time.perf_counter()
            candidates = self._fit(points, held_out.geometry)
            scores = candidates.scores(held_out)
            rejected.append(candidates.flagged(scores).sum(axis=2))
            self.seconds["folds"] += time.perf_counter() - started
            yield candidates, held_out, scores
        self._held_out[points] = np.sum(rejected, axis=0) / self.problem.geometry.count

    def held_out_rejection(self, points: tuple[Point, ...]) -> np.ndarray:
        if points not in self._held_out:
            for _ in self.on_folds(points):
                pass
        return self._held_out[points]

    def model(self, point: Point, column: int) -> Detector:
        """The candidate as a fitted detector of its own."""
        points = next((points for points in self._candidates if point in points), (point,))
        candidates, row = self.on_all_rows(points), points.index(point)
        settings = {
            "rejection": self.rejections[column],
            "training_threshold_": float(candidates.thresholds[row, column]),
        }
        model = copy(candidates.models[candidates.model_of[row, column]])
        vars(model).update(settings)
        return model
