"""Computes one unit: tunes a detector on a split by each criterion, and scores the test rows."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from occ.data.dataset import Dataset
from occ.data.library import load_dataset
from occ.data.text import inverse_document_frequency, unit_rows
from occ.detectors.base import score_together
from occ.ensemble.members import fit_views, view_rows
from occ.errors import NotApplicable, OccError
from occ.features import Features
from occ.features.profile import learn_profile
from occ.features.schema import Schema
from occ.geometry import Queries, Rows
from occ.metrics import adjusted_precision, mcc, roc_auc
from occ.seeds import derive_seed
from occ.selection import Effort, Problem, Search
from occ.study.plan import build_detector, code_of
from occ.study.scenarios import split_of, tasks_of
from occ.study.spec import StudySpec

IDENTITY = ("scenario", "dataset", "task", "repeat", "detector")


@dataclass(frozen=True)
class ReadySplit:
    """A split made ready. Test rows and their labels stay outside `problem`, which is all a search sees."""

    problem: Problem
    tuning_outliers: Rows | None
    test: Queries | None
    is_outlier: np.ndarray


@lru_cache(maxsize=1)
def _dataset_and_rows(name: str, expected_hash: str, as_counts: bool) -> tuple[Dataset, Rows]:
    dataset = load_dataset(name)
    if dataset.digest != expected_hash:
        raise OccError(f"The dataset {name} has changed since the study was planned. Run the study again.")
    if dataset.is_text and not as_counts:  # weights come from the whole corpus, as in Park 2022; they use no label
        return dataset, unit_rows(dataset.rows, inverse_document_frequency(dataset.rows))
    return dataset, dataset.rows


def _in_view(rows: Rows, train: np.ndarray, view: str) -> Rows:
    """As the pipeline would see them, having learnt from the training rows alone."""
    if sparse.issparse(rows):
        features = Schema.of(rows, ()).read(rows)
    else:
        features = Features(rows, np.empty((len(rows), 0), np.int64))
        features = learn_profile(features, np.isin(np.arange(len(rows)), train), train).with_design(features)
    views = fit_views([view], features.take(train))[0]
    if view not in views:
        raise NotApplicable(f"The view {view!r} has nothing to see in this dataset.")
    return view_rows(views, features)(view)


def prepare_split(
    spec: StudySpec,
    unit: Mapping[str, Any],
    standardise: bool = False,
    view: str | None = None,
    as_counts: bool = False,
) -> ReadySplit:
    dataset, rows = _dataset_and_rows(unit["dataset"], unit["dataset_hash"], as_counts or view is not None)
    task = next(task for task in tasks_of(dataset, unit["scenario"]) if task.name == unit["task"])
    split = split_of(dataset, task, unit["repeat"], spec.seed)
    if len(split.train) < 2:
        raise NotApplicable(f"At least 2 training rows are needed; there are {len(split.train)}.")
    if standardise and not dataset.is_text:
        train = rows[split.train]
        rows = (rows - train.mean(axis=0)) / np.where(np.ptp(train, axis=0) > 0, train.std(axis=0), 1.0)
    rows = _in_view(rows, split.train, view) if view else rows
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

    def _ready(self, unit: Mapping[str, Any], *form: Any) -> ReadySplit:
        key = (*(unit[name] for name in IDENTITY[:-1]), *form)
        if self._last is not None and self._last[0] != key:
            self._last[1].problem.release()
            self._last = None
        if self._last is None:
            self._last = key, prepare_split(self.spec, unit, *form)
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
                ready = self._ready(unit, entry.standardise, entry.view, prototype.takes_counts)
                if search is None:
                    if "random_state" not in entry.settings:
                        prototype = prototype.seeded(ready.problem.seed)
                    search = Search(ready.problem, prototype, entry.space, entry.trials, self.spec.grid_values)
                rows.append(row | _tune_and_test(search, criterion, ready))
            except NotApplicable as reason:
                rows.append(row | {"status": "skipped", "reason": str(reason)})
        return rows


def _tune_and_test(search: Search, criterion: str, ready: ReadySplit) -> dict[str, Any]:
    budget = ready.problem.geometry.budget
    budget.start_job()
    choice = search.choose(criterion, ready.tuning_outliers if criterion == "cv" else None)
    started = time.perf_counter()
    scores = choice.model.training_scores_ if ready.test is None else score_together([choice.model], ready.test)[0]
    if not np.isfinite(scores).all():
        raise ArithmeticError("some scores are not finite")
    return {
        "status": "ok",
        "reason": "",
        "params": json.dumps(choice.params),
        "trials": json.dumps(choice.trials),
        "loss": choice.loss,
        "roc_auc": roc_auc(scores, ready.is_outlier),
        "adjusted_precision": adjusted_precision(scores, ready.is_outlier),
        "mcc": float(mcc(scores > choice.model.training_threshold_, ready.is_outlier)),
        "seconds": choice.seconds + time.perf_counter() - started + budget.reused_seconds,
        "threshold": choice.model.training_threshold_,
        "outlier_score": scores,
        "is_outlier": ready.is_outlier,
    }
