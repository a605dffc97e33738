"""Optuna proposes settings; a memoised evaluator rates them; a fixed rule picks the winner."""

import itertools
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import optuna

from occ.detectors.base import Detector
from occ.errors import NotApplicable, unknown_name
from occ.geometry import Rows
from occ.selection import criteria
from occ.selection.fits import Fits, Point
from occ.selection.problem import Problem
from occ.selection.space import Space, check_space, resolve_space

LABEL_FREE = {"sds": criteria.sds, "perturbation": criteria.perturbation, "uniform": criteria.uniform}
CRITERIA = (*LABEL_FREE, "cv", "fixed")

Evaluate = Callable[[tuple[Point, ...]], criteria.Measures]


@dataclass(frozen=True)
class Choice:
    """`seconds` is what this criterion would take alone. `loss` is NaN where nothing was searched."""

    model: Detector
    params: dict[str, Any]
    loss: float
    trials: list[dict[str, Any]]
    seconds: float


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
        started = time.perf_counter()
        space, fits = self._resolved
        earlier = fits.seconds["all"] + (criterion in ("perturbation", "uniform")) * fits.seconds["folds"]
        if criterion == "cv":
            evaluate: Evaluate = partial(criteria.cross_validation, fits, outliers=outliers)
        else:
            evaluate = partial(LABEL_FREE[criterion], fits)
        rated = _explore(space, evaluate, self.trials, self.problem.seed)
        trials = [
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
        return Choice(model, best["params"], best["loss"], trials, earlier + time.perf_counter() - started)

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


def _explore(space: Space, evaluate: Evaluate, budget: int | None, seed: int) -> dict[Point, dict[str, list]]:
    """Every point that Optuna asked for, simplest first, with its measures at each rejection."""
    lists = {name: values for name, values in space.items() if not isinstance(values, Mapping)}
    rated: dict[tuple, dict[str, list]] = {}  # by each list's position and each range's value

    def point_at(key: tuple) -> Point:
        pairs = zip(space, key, strict=True)
        return tuple((name, _hashable(lists[name][value]) if name in lists else value) for name, value in pairs)

    def rate(keys: list[tuple]) -> None:
        measures = {name: values.tolist() for name, values in evaluate(tuple(map(point_at, keys))).items()}
        rated.update({key: {name: rows[row] for name, rows in measures.items()} for row, key in enumerate(keys)})

    def suggest(trial: optuna.Trial, name: str) -> Any:
        if name in lists:
            return trial.suggest_int(name, 0, len(lists[name]) - 1)
        whole = isinstance(space[name]["low"], int) and isinstance(space[name]["high"], int)
        return (trial.suggest_int if whole else trial.suggest_float)(name, **space[name])

    def objective(trial: optuna.Trial) -> float:
        key = tuple(suggest(trial, name) for name in space)
        if key not in rated:
            rate([key])
        return min(rated[key]["loss"])

    positions = {name: range(len(values)) for name, values in lists.items()}
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        if budget is None or not space:
            rate(list(itertools.product(*positions.values())))  # a whole grid is cheaper together
            sampler, budget = optuna.samplers.GridSampler(positions, seed=seed), len(rated)
        else:
            sampler = optuna.samplers.TPESampler(seed=seed)
        optuna.create_study(sampler=sampler, study_name="occ").optimize(objective, n_trials=budget)
    finally:
        optuna.logging.set_verbosity(verbosity)
    return {point_at(key): rated[key] for key in sorted(rated)}


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value
