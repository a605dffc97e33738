"""Optuna proposes settings; a memoised evaluator rates them; a fixed rule picks the winner."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from occ.detectors.base import Detector
from occ.errors import NotApplicable, unknown_name
from occ.geometry import Rows
from occ.selection import criteria
from occ.selection.fits import Fits
from occ.selection.problem import Problem
from occ.selection.space import Space, check_space, resolve_space

LABEL_FREE = {"sds": criteria.sds, "perturbation": criteria.perturbation, "uniform": criteria.uniform}
CRITERIA = (*LABEL_FREE, "cv", "fixed")


@dataclass(frozen=True)
class Choice:
    """`seconds` is what this criterion would take alone. `loss` is NaN where nothing was searched."""

    model: Detector
    params: dict[str, Any]
    loss: float
    trials: list[dict[str, Any]]
    seconds: float
    study: Any = None  # Optuna's


class Search:
    """One detector on one problem. Criteria asked of the same search share its fits; ask for `cv` first."""

    def __init__(
        self,
        problem: Problem,
        prototype: Detector,
        space: Mapping[str, Any] | None = None,
        trials: int | None = None,
        most_values: int | None = None,
    ) -> None:
        prototype.check_settings()
        if space or trials is not None:
            check_space(space or {}, prototype, trials)
        self.problem, self.prototype, self.trials = problem, prototype, trials
        self._given, self._most_values = space, most_values

    @cached_property
    def _resolved(self) -> tuple[Space, Fits]:
        space, rejections = resolve_space(self.prototype, self.problem.geometry, self._given, self._most_values)
        return space, Fits(self.problem, self.prototype, rejections)

    def choose(self, criterion: str, outliers: Rows | None = None) -> Choice:
        """`outliers` reach the criterion `cv` and no other."""
        if criterion not in CRITERIA:
            raise unknown_name("criterion", criterion, CRITERIA)
        if criterion == "fixed":
            return self._as_given()
        from occ.selection.proposals import Evaluate, explore  # scoring never needs Optuna

        started = time.perf_counter()
        space, fits = self._resolved
        earlier = fits.seconds["all"] + (criterion in ("perturbation", "uniform")) * fits.seconds["folds"]
        if criterion == "cv":
            evaluate: Evaluate = partial(criteria.cross_validation, fits, outliers=outliers)
        else:
            evaluate = partial(LABEL_FREE[criterion], fits)
        study, rated = explore(space, evaluate, self.trials, self.problem.seed)
        trials: list[dict[str, Any]] = [
            {
                "params": dict(point, rejection=rejection),
                **{name: values[column] for name, values in measures.items()},
            }
            for point, measures in rated.items()
            for column, rejection in enumerate(fits.rejections)
        ]
        row, column = _winner(trials, len(fits.rejections), self.prototype.central_ties)
        best = trials[row * len(fits.rejections) + column]
        model = fits.model(list(rated)[row], column)
        return Choice(model, best["params"], best["loss"], trials, earlier + time.perf_counter() - started, study)

    def _as_given(self) -> Choice:
        started = time.perf_counter()
        count, needed = self.prototype.basis(self.problem.geometry).count, self.prototype.rows_needed()
        if needed > count:
            raise NotApplicable(f"These settings need at least {needed} training rows; there are {count}.")
        model = Fits(self.problem, self.prototype, [self.prototype.rejection]).model((), 0)
        return Choice(model, {}, np.nan, [], time.perf_counter() - started)


def _winner(trials: list[dict[str, Any]], rejections: int, central: bool) -> tuple[int, int]:
    """The point and rejection of least loss. Among ties the first is the simplest; `cv` prefers a higher MCC."""
    losses = np.round([trial["loss"] for trial in trials], 12).reshape(-1, rejections)
    if not np.isfinite(losses.min()):
        raise NotApplicable("Every candidate scores all rows alike. Check that the columns vary.")
    is_best = losses == losses.min()
    rows = np.flatnonzero(is_best.any(axis=1)).tolist()
    row = rows[len(rows) // 2 if central else 0]
    columns = np.flatnonzero(is_best[row]).tolist()
    return row, max(columns, key=lambda column: trials[row * rejections + column].get("mcc", 0))
