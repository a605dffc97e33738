"""Optuna proposes a batch of settings, they are evaluated together, and it is told their losses."""

from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from occ.selection.fits import Point
from occ.selection.space import Space

TPE_BATCH = 4

Rating = dict[str, list[float]]  # each measure at each rejection
Evaluate = Callable[[tuple[Point, ...]], Mapping[str, np.ndarray]]


class _GridSampler(optuna.samplers.BaseSampler):
    """Optuna's own fails under ask and tell, and copies the whole space with each trial, which slows a small search."""

    def __init__(self, lists: Mapping[str, list]) -> None:
        self.points = [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]

    def infer_relative_search_space(self, *_: Any, **__: Any) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(self, *_: Any, **__: Any) -> dict[str, Any]:
        return {}

    def sample_independent(self, study: Any, trial: Any, param_name: str, param_distribution: Any) -> Any:
        return self.points[trial.number % len(self.points)][param_name]


def _shown(value: Any) -> Any:
    """Optuna stores only plain values."""
    return value if value is None or isinstance(value, bool | int | float | str) else repr(value)


def _distribution(values: Any) -> BaseDistribution:
    if isinstance(values, Mapping):
        is_whole = isinstance(values["low"], int) and isinstance(values["high"], int)
        return (IntDistribution if is_whole else FloatDistribution)(**values)
    # TPE learns from the order of evenly spaced numbers, where categories would tell it nothing.
    if len(values) > 2 and {type(value) for value in values} in ({int}, {float}):
        low, high = min(values), max(values)
        if low < high and np.allclose(np.diff(sorted(values)), (high - low) / (len(values) - 1), rtol=1e-9, atol=0):
            if isinstance(low, float):
                return FloatDistribution(low, high)
            return IntDistribution(low, high, step=(high - low) // (len(values) - 1))
    return CategoricalDistribution(list(map(_shown, values)))


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def explore(
    space: Space, evaluate: Evaluate, budget: int | None, seed: int
) -> tuple[optuna.Study, dict[Point, Rating]]:
    """The whole grid as one batch or, with a `budget`, TPE's trials. Points come back simplest first."""
    distributions = {name: _distribution(values) for name, values in space.items()}
    lists = {name: list(map(_shown, values)) for name, values in space.items() if not isinstance(values, Mapping)}

    def placed(name: str, value: Any) -> tuple[float, Any]:
        """How far along its list or range a proposal lies, and the setting that it stands for."""
        if name in lists and (budget is None or isinstance(distributions[name], CategoricalDistribution)):
            place = next(at for at, shown in enumerate(lists[name]) if (shown, type(shown)) == (value, type(value)))
            return place, _hashable(space[name][place])
        return abs(value - lists[name][0]) if name in lists else value, value

    sampler: optuna.samplers.BaseSampler
    if budget is None or not space:
        grid = _GridSampler(lists)
        sampler, batches = grid, [len(grid.points)]
    else:
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=max(TPE_BATCH, budget // 3))
        batches = [min(TPE_BATCH, budget - done) for done in range(0, budget, TPE_BATCH)]
    verbosity, places, ratings = optuna.logging.get_verbosity(), {}, dict[Point, Rating]()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        study = optuna.create_study(sampler=sampler, study_name="occ")
        for size in batches:
            trials, points = [study.ask(distributions) for _ in range(size)], []
            for trial in trials:
                found = [placed(name, value) for name, value in trial.params.items()]
                points.append(tuple(zip(space, (setting for _, setting in found), strict=True)))
                places[points[-1]] = [place for place, _ in found]
            if new := sorted(set(points) - set(ratings), key=places.__getitem__):
                measures = {name: values.tolist() for name, values in evaluate(tuple(new)).items()}
                ratings |= {point: {name: rows[at] for name, rows in measures.items()} for at, point in enumerate(new)}
            for trial, point in zip(trials, points, strict=True):
                study.tell(trial, min(ratings[point]["loss"]))
    finally:
        optuna.logging.set_verbosity(verbosity)
    return study, {point: ratings[point] for point in sorted(ratings, key=places.__getitem__)}
