"""Computes one unit: tunes a detector on a split by each criterion, and scores the test rows."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from occ.data.dataset import Dataset
from occ.data.library import load_dataset
from occ.data.text import inverse_document_frequency, unit_rows
from occ.detectors.base import score_together
from occ.errors import NotApplicable, OccError
from occ.geometry import Queries, Rows
from occ.metrics import adjusted_precision, mcc, roc_auc
from occ.seeds import derive_seed
from occ.selection import Effort, Problem, Search
from occ.study.plan import build_detector, code_of
from occ.study.scenarios import split_of, tasks_of
from occ.study.spec import StudySpec

IDENTITY = ("scenario", "dataset", "task", "repeat", "detector")


@dataclass(frozen=True)
class Bench:
    """A split made ready. Test rows and their labels stay outside `problem`, which is all a search sees."""

    problem: Problem
    tuning_outliers: Rows | None
    test: Queries | None
    is_outlier: np.ndarray


@lru_cache(maxsize=1)
def _dataset_and_rows(name: str, expected_hash: str, sublinear: bool) -> tuple[Dataset, Rows]:
    dataset = load_dataset(name)
    if dataset.digest != expected_hash:
        raise OccError(f"The dataset {name} has changed since the study was planned. Run the study again.")
    if dataset.is_text:  # weights come from the whole corpus, as in Park 2022; they use no label
        return dataset, unit_rows(dataset.rows, inverse_document_frequency(dataset.rows), sublinear)
    return dataset, dataset.rows


def make_bench(spec: StudySpec, unit: Mapping[str, Any], standardise: bool = False, sublinear: bool = False) -> Bench:
    dataset, rows = _dataset_and_rows(unit["dataset"], unit["dataset_hash"], sublinear)
    task = next(task for task in tasks_of(dataset, unit["scenario"]) if task.name == unit["task"])
    split = split_of(dataset, task, unit["repeat"], spec.seed)
    if len(split.train) < 2:
        raise NotApplicable(f"At least 2 training rows are needed; there are {len(split.train)}.")
    if standardise and not dataset.is_text:
        train = rows[split.train]
        rows = (rows - train.mean(axis=0)) / np.where(np.ptp(train, axis=0) > 0, train.std(axis=0), 1.0)
    seed = derive_seed(spec.seed, *(unit[name] for name in IDENTITY[:-1]), "problem")
    problem = Problem(rows[split.train], seed, Effort(spec.folds, spec.perturbed_copies, spec.uniform_objects))
    outliers = None if split.tuning_outliers is None else rows[split.tuning_outliers]
    test = None if split.test is None else Queries(problem.geometry, rows[split.test])
    return Bench(problem, outliers, test, split.is_outlier)


class UnitComputer:
    """Keeps the last split's geometry and pseudo-outliers for the next detector."""

    def __init__(self, spec: StudySpec) -> None:
        self.spec = spec
        self._last: tuple[tuple, Bench] | None = None
        self._code = cache(lambda name: code_of(spec.detector(name)))

    def _bench(self, unit: Mapping[str, Any], standardise: bool, sublinear: bool) -> Bench:
        key = (*(unit[name] for name in IDENTITY[:-1]), standardise, sublinear)
        if self._last is not None and self._last[0] != key:
            self._last[1].problem.release()
            self._last = None
        if self._last is None:
            self._last = key, make_bench(self.spec, unit, standardise, sublinear)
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
                bench = self._bench(unit, entry.standardise, prototype.sublinear_counts)
                if search is None:
                    if "random_state" not in entry.settings:
                        prototype = prototype.seeded(bench.problem.seed)
                    search = Search(bench.problem, prototype, entry.space, entry.trials, self.spec.grid_values)
                rows.append(row | _tune_and_test(search, criterion, bench))
            except NotApplicable as reason:
                rows.append(row | {"status": "skipped", "reason": str(reason)})
        return rows


def _tune_and_test(search: Search, criterion: str, bench: Bench) -> dict[str, Any]:
    budget = bench.problem.geometry.budget
    budget.open_bill()
    choice = search.choose(criterion, bench.tuning_outliers if criterion == "cv" else None)
    started = time.perf_counter()
    scores = choice.model.training_scores_ if bench.test is None else score_together([choice.model], bench.test)[0]
    if not np.isfinite(scores).all():
        raise ArithmeticError("some scores are not finite")
    return {
        "status": "ok",
        "reason": "",
        "params": json.dumps(choice.params),
        "trials": json.dumps(choice.trials),
        "loss": choice.loss,
        "roc_auc": roc_auc(scores, bench.is_outlier),
        "adjusted_precision": adjusted_precision(scores, bench.is_outlier),
        "mcc": float(mcc(scores > choice.model.threshold_, bench.is_outlier)),
        "seconds": choice.seconds + time.perf_counter() - started + budget.reused_seconds,
        "threshold": choice.model.threshold_,
        "outlier_score": scores,
        "is_outlier": bench.is_outlier,
    }
