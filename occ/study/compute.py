"""Computes one unit: tunes a detector on a split by each criterion, and scores the test rows."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from occ.detectors.base import score_together
from occ.errors import NotApplicable, OccError
from occ.geometry import Queries, Rows
from occ.metrics import measured
from occ.seeds import derive_seed
from occ.selection import Effort, Problem, Search
from occ.study import inputs
from occ.study.hindsight import ReviewedSearch
from occ.study.plan import build_detector, code_of
from occ.study.scenarios import split_of, tasks_of
from occ.study.spec import DetectorSpec, StudySpec

IDENTITY = ("scenario", "dataset", "task", "repeat", "detector")


@dataclass(frozen=True)
class ReadySplit:
    """A split made ready. Test rows and their labels stay outside `problem`, which is all a search sees."""

    problem: Problem
    tuning_outliers: Rows | None
    test: Queries | None
    is_outlier: np.ndarray


def prepare_split(spec: StudySpec, unit: Mapping[str, Any], entry: DetectorSpec | None = None) -> ReadySplit:
    dataset = inputs.planned_dataset(unit["dataset"], unit["dataset_hash"])
    task = next(task for task in tasks_of(dataset, unit["scenario"]) if task.name == unit["task"])
    split = split_of(dataset, task, unit["repeat"], spec.seed, spec)
    if len(split.train) < 2:
        raise NotApplicable(f"At least 2 training rows are needed; there are {len(split.train)}.")
    if entry and entry.is_pipeline:
        rows = inputs.for_the_pipeline(dataset, entry.settings.get("embeddings"))
    elif entry and entry.view:
        rows = inputs.in_view(dataset, split.train, entry.view)
    else:
        rows = inputs.as_in_the_papers(dataset, split.train, bool(entry and entry.standardise))
    seed = derive_seed(spec.seed, *(unit[name] for name in IDENTITY[:-1]), "problem")
    problem = Problem(rows[split.train], seed, Effort(spec.folds, spec.perturbed_copies, spec.uniform_objects))
    outliers = None if split.tuning_outliers is None else rows[split.tuning_outliers]
    test = None if split.test is None else Queries(problem.geometry, rows[split.test])
    return ReadySplit(problem, outliers, test, split.is_outlier)


class UnitComputer:
    """Keeps the last split's geometry and pseudo-outliers for the next detector."""

    def __init__(self, spec: StudySpec) -> None:
        self.spec = spec
        self._last: tuple[tuple, ReadySplit] | None = None
        self._code = cache(lambda name: code_of(spec.detector(name)))

    def _ready(self, unit: Mapping[str, Any], entry: DetectorSpec) -> ReadySplit:
        key = (*(unit[name] for name in IDENTITY[:-1]), entry.standardise, entry.view, entry.is_pipeline and entry.name)
        if self._last is not None and self._last[0] != key:
            self._last[1].problem.release()
            self._last = None
        if self._last is None:
            self._last = key, prepare_split(self.spec, unit, entry)
        return self._last[1]

    def __call__(self, unit: Mapping[str, Any]) -> list[dict[str, Any]]:
        """A row for each criterion. What cannot apply is a skip; any other error is the caller's to record."""
        entry = self.spec.detector(unit["detector"])
        if unit.get("code") and unit["code"] != self._code(entry.name):
            raise OccError(f"The code of {entry.name} has changed since the study was planned. Run the study again.")
        prototype, search, rows = build_detector(entry), None, []
        for criterion in self.spec.criteria_of(entry):
            row = {name: unit[name] for name in IDENTITY} | {"criterion": criterion}
            try:
                ready = self._ready(unit, entry)
                if search is None:
                    if "random_state" not in entry.settings:
                        prototype = prototype.seeded(ready.problem.seed)
                    if entry.is_pipeline:
                        texts = inputs.planned_dataset(unit["dataset"], unit["dataset_hash"]).texts
                        prototype = prototype.with_settings({"texts": texts or None})
                    search = ReviewedSearch(ready.problem, prototype, entry.space, entry.trials, self.spec.grid_values)
                rows.append(row | _tune_and_test(search, criterion, ready))
            except NotApplicable as reason:
                rows.append(row | {"status": "skipped", "reason": str(reason)})
        for row in rows:
            if search and row["status"] == "ok" and row["criterion"] != "fixed":
                with suppress(NotApplicable):  # the choice stands, even if a setting that lost cannot be scored
                    areas = search.test_areas(row["criterion"], ready.test, ready.is_outlier)
                    row |= {"trial_roc_auc": areas, "regret": np.fmax.reduce([row["roc_auc"], *areas]) - row["roc_auc"]}
        return rows


def _tune_and_test(search: Search, criterion: str, ready: ReadySplit) -> dict[str, Any]:
    budget = ready.problem.geometry.budget
    budget.start_job()
    choice = search.choose(criterion, ready.tuning_outliers if criterion == "cv" else None)
    started = time.perf_counter()
    scores = choice.model.training_scores_ if ready.test is None else score_together([choice.model], ready.test)[0]
    seconds = choice.seconds + time.perf_counter() - started + budget.reused_seconds
    if not np.isfinite(scores).all():
        raise ArithmeticError("some scores are not finite")
    return {
        "status": "ok",
        "reason": "",
        "params": json.dumps(choice.params),
        "trials": json.dumps(choice.trials),
        "loss": choice.loss,
        **measured(scores, ready.is_outlier, choice.model.training_threshold_),
        "seconds": seconds,
        "scores_batch": getattr(choice.model, "scores_batch_", False),
        "threshold": choice.model.training_threshold_,
        "outlier_score": scores,
        "is_outlier": ready.is_outlier,
    }
