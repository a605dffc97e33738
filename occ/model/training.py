"""Fits a model: reads the rows, sets bad ones aside, fits scorers, and calibrates on rows they never saw."""

import numbers
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from occ.data.roles import FEATURE_ROLES, Column, assign_roles
from occ.data.tables import Table
from occ.errors import OccError
from occ.geometry.copies import row_groups
from occ.model.budget import FOLDS, Plan, make_plan
from occ.model.fitted import Model, Suspect, Training, alarms_allowed, view_scores
from occ.model.novelty import learn_novelty
from occ.model.profile import Profile, learn_profile
from occ.model.schema import Census, Data, Rows, Schema, survey
from occ.model.scorer import Scorer, fit_scorer
from occ.model.suspects import beyond_gap, screen, without_own_kinds
from occ.model.terms import term_weights
from occ.seeds import derive_seed

MIN_ROWS = 10
_LISTED_SUSPECTS = 10


@dataclass(frozen=True)
class Settings:
    false_alarm_rate: float = 0.01
    time_budget: float = 60.0
    keep_suspects: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        rate, seconds = self.false_alarm_rate, self.time_budget
        if not isinstance(rate, numbers.Real) or not 0 < rate <= 0.5:
            raise OccError(f"The false-alarm rate must be above 0 and at most 0.5, not {rate!r}. For 1%, use 0.01.")
        if not isinstance(seconds, numbers.Real) or not seconds > 0:
            raise OccError(f"The time budget must be a number of seconds above 0, not {seconds!r}.")


@dataclass(frozen=True)
class _Sample:
    """The distinct rows in random order. Copies travel together, so none is scored by a scorer that saw it."""

    rows: Rows
    positions: np.ndarray
    copies: np.ndarray

    @property
    def common(self) -> np.ndarray:
        """Rows so frequent that new batches will hold them too. Every scorer learns these."""
        return self.copies >= max(10, 0.02 * self.copies.sum())


@dataclass(frozen=True)
class _Fit:
    profile: Profile
    scorers: tuple[Scorer, ...]
    held_out: tuple[np.ndarray, ...]
    views: np.ndarray
    """Held-out scores for the table and the text. NaN for a row that no scorer left out."""

    @property
    def scores(self) -> np.ndarray:
        return np.asarray(self.views.max(axis=0))


def _distinct(rows: Rows, positions: np.ndarray) -> _Sample:
    groups = row_groups(rows.numbers, rows.codes, rows.counts)
    _, first, copies = np.unique(groups, return_index=True, return_counts=True)
    return _Sample(rows.take(first), positions[first], copies)


def _census_without(census: Census, rows: Rows, bad: np.ndarray) -> Census:
    """Narrows a range whose end was set by a bad row."""
    good = rows.numbers[~bad]
    low, high = np.nan_to_num(np.fmin.reduce(good)), np.nan_to_num(np.fmax.reduce(good))
    spoilt = ((rows.numbers[bad] < low) | (rows.numbers[bad] > high)).any(axis=0)
    return replace(census, low=np.where(spoilt, low, census.low), high=np.where(spoilt, high, census.high))


def _cross_fit(sample: _Sample, bad: np.ndarray, schema: Schema, census: Census, plan: Plan, seed: int) -> _Fit:
    rows, order = sample.rows, np.arange(len(sample.rows))
    profile = learn_profile(rows.take(order[~bad]), _census_without(census, rows, bad))
    if plan.cross_fitted or len(rows) < 2 * plan.detector_rows:
        held_out = [order % FOLDS == fold for fold in range(min(FOLDS, len(rows)))]
    else:
        held_out = [order >= plan.detector_rows]
    views, scorers = np.full((2, len(rows)), np.nan), []
    for fold, held in enumerate(held_out):
        learnt = np.flatnonzero(~bad & (~held | sample.common))
        part = rows.take(learnt[np.argsort(~sample.common[learnt], kind="stable")][: plan.detector_rows])
        scorer = fit_scorer(profile.design(part), part, not schema.is_matrix, plan, derive_seed(seed, fold))
        views[:, held] = view_scores((scorer,), profile, rows.take(order[held]))[0]
        scorers.append(scorer)
    return _Fit(profile, tuple(scorers), tuple(held_out), views)


def _stand_apart(sample: _Sample, values: np.ndarray, test: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    judged = np.flatnonzero(~np.isnan(values.reshape(len(values), -1)[:, 0]) & ~sample.common)
    apart = np.zeros(len(values), dtype=bool)
    if len(judged) >= 2 * MIN_ROWS:
        apart[judged] = test(values[judged])
    return without_own_kinds(apart, sample.rows.codes)


def _leaderboard(scorers: tuple[Scorer, ...]) -> tuple[dict[str, Any], ...]:
    """Each member's weight and estimate, averaged over the folds."""
    entries: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for scorer in scorers:
        for part, view in (("table", scorer.table), ("text", scorer.text)):
            for entry in view.detector.leaderboard_ if view else []:
                entries.setdefault((part, str(entry["member"])), []).append(entry)
    board: list[dict[str, Any]] = [
        {
            "part": part,
            "member": member,
            "weight": float(sum(entry["weight"] for entry in found)) / len(scorers),
            "estimate": float(np.mean([entry["estimate"] for entry in found])),
        }
        for (part, member), found in entries.items()
    ]
    return tuple(sorted(board, key=lambda entry: (entry["part"], -entry["weight"], -entry["estimate"])))


def _suspects(model: Model, data: Data, sample: _Sample, fit: _Fit, bad: np.ndarray) -> tuple[Suspect, ...]:
    scores = np.nan_to_num(fit.scores, nan=-np.inf)
    top = np.lexsort((-scores, ~bad))[: max(min(bad.sum(), _LISTED_SUSPECTS), min(5, len(scores) // 10))]
    top = top[np.isfinite(scores[top])]
    if not len(top):
        return ()
    positions = sample.positions[top]
    labels = data.take(positions).row_labels() if isinstance(data, Table) else positions.tolist()
    reasons = model.reasons(sample.rows.take(top), fit.views[1, top] > fit.views[0, top])
    return tuple(map(Suspect, labels, bad[top].tolist(), reasons))


def _check_enough(count: int, data: Data) -> None:
    if count < MIN_ROWS:
        source = data.source if isinstance(data, Table) else "The matrix"
        raise OccError(
            f"{source} has too few rows with values (n_samples={count}). Fitting needs at least {MIN_ROWS}, "
            "and 99 for a false-alarm rate of 1%."
        )


def _fit_without_bad_rows(
    sample: _Sample, schema: Schema, census: Census, plan: Plan, settings: Settings, deadline: float
) -> tuple[_Fit, np.ndarray, list[str]]:
    bad = np.zeros(len(sample.rows), dtype=bool)
    if not settings.keep_suspects and len(schema.names["number"]):
        design = learn_profile(sample.rows, census).design(sample.rows)
        bad = _stand_apart(sample, design, partial(screen, rate=settings.false_alarm_rate))
    started = time.monotonic()
    fit = _cross_fit(sample, bad, schema, census, plan, settings.seed)
    if settings.keep_suspects:
        return fit, bad, []
    # The detector's scores grow as the logarithm of a distance, and the gap test expects a distance.
    more = _stand_apart(sample, np.sinh(np.minimum(fit.scores, 300)), beyond_gap) & ~bad
    if more.any() and 2 * time.monotonic() - started > deadline:
        return fit, bad | more, ["The time budget left no room to fit again without the suspect rows."]
    return (_cross_fit(sample, bad | more, schema, census, plan, settings.seed) if more.any() else fit), bad | more, []


def train(data: Data, roles: Mapping[str, str], settings: Settings) -> Model:
    deadline, rate = time.monotonic() + settings.time_budget, float(settings.false_alarm_rate)
    total = len(data) if isinstance(data, Table) else data.shape[0]
    _check_enough(total, data)
    columns = assign_roles(data, roles) if isinstance(data, Table) else (Column("x", "text", "a sparse matrix"),)
    plan = make_plan(total, sum(c.role in FEATURE_ROLES for c in columns), rate, settings.time_budget)
    positions = np.random.default_rng(derive_seed(settings.seed, "rows")).permutation(total)[: plan.sampled_rows]
    schema, rows, census = survey(data, columns, positions)
    filled = np.flatnonzero(~rows.is_blank())
    _check_enough(len(filled), data)
    sample = _distinct(rows.take(filled), positions[filled])
    fit, bad, late = _fit_without_bad_rows(sample, schema, census, plan, settings, deadline)

    weights = sample.copies * ~np.isnan(fit.scores)
    allowed = alarms_allowed(rate, weights.sum())
    # Dropping a row that was good after all costs false alarms, so suspects stay unless they would use up
    # half of the alarms allowed and so raise the threshold.
    if weights[bad].sum() >= allowed / 2:
        weights[bad] = 0
    novelty, new = learn_novelty(
        sample.rows, sample.copies, sample.common | bad, fit.profile, allowed // 2 / weights.sum()
    )
    # The slack keeps rounding from deciding a tie.
    scores = fit.scores + 1e-7 * (1 + np.abs(fit.scores))
    ceiling = float(scores[weights > 0].max())
    scores = np.where(new, ceiling + 0.5, scores)
    calibration = tuple(np.sort(np.repeat(scores[held], weights[held])) for held in fit.held_out)
    idf = term_weights(sample.rows.counts)
    model = Model(schema, fit.profile, novelty, fit.scorers, idf, calibration, ceiling, rate, Training())

    notes = [*(data.notes if isinstance(data, Table) else ()), *late]
    if len(filled) < len(rows):
        notes.append(f"Left out {len(rows) - len(filled):,} rows that have no values or words.")
    if len(sample.rows) < len(filled):
        notes.append(f"{len(filled) - len(sample.rows):,} rows are copies of others, and were kept with them.")
    fitted = min(plan.detector_rows, int((~bad).sum()) * (FOLDS - 1) // FOLDS or 1)
    if fitted == plan.detector_rows or len(rows) < total:
        notes.append(
            f"To keep within {settings.time_budget:g} s, detectors were fitted to a random {fitted:,} rows; "
            f"{len(rows):,} of the {total:,} rows were used in all."
        )
    if not plan.whiten and fit.scorers[0].table:
        notes.append(f"To keep within {settings.time_budget:g} s, the two whitened members were dropped.")
    notes += [
        f"New levels of {name!r} are common in this file, so a new level alone will not be flagged."
        for name, closed in zip(schema.names["category"], novelty.closed, strict=True)
        if not closed
    ]
    suspects = _suspects(model, data, sample, fit, bad)
    training = Training(total, fitted, int(sample.copies[bad].sum()), _leaderboard(fit.scorers), suspects, tuple(notes))
    return replace(model, training=training)
