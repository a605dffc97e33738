"""Fits a model: reads the rows, finds how they belong together, and fits a judge for each situation."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from occ.data.roles import Column, assign_roles
from occ.data.tables import Table
from occ.ensemble.auto import COSTLY_VIEWS, fit_auto
from occ.ensemble.members import Fitted
from occ.ensemble.tuning import Method, fit_tuned, tune
from occ.errors import OccError
from occ.features import Features
from occ.features.arrangement import is_in_runs, learn_timeline
from occ.features.profile import learn_profile
from occ.features.schema import Data, Schema
from occ.features.timeline import History, Timeline
from occ.model import notes
from occ.model.budget import Plan, make_plan
from occ.model.groups import with_group
from occ.model.judging import TIE_SLACK, Dependence, Judging, fit_judge
from occ.model.pipeline import Model, Settings, Summary, without_group
from occ.model.suspects import find_suspects, listed_suspects
from occ.seeds import derive_seed

MIN_ROWS = 10
_FIRST_LOOK_CELLS = 2_000_000


@dataclass(frozen=True)
class Training:
    """A model, and the held-out outlier scores of the rows at `places`."""

    model: Model
    places: np.ndarray
    held_out: np.ndarray


def _check_enough(count: int, data: Data) -> None:
    if count < MIN_ROWS:
        source = data.source if isinstance(data, Table) else "The matrix"
        raise OccError(
            f"{source} has too few rows with values (n_samples={count}). Fitting needs at least {MIN_ROWS}, "
            "and 99 for a false-alarm rate of 1%."
        )


def _in_time_order(
    whole: Features, schema: Schema, group: int | None
) -> tuple[np.ndarray, Timeline | None, np.ndarray | None]:
    """The rows' order, and their timeline with its offsets, if that order tells anything."""
    order, learn = (
        np.arange(len(whole)),
        partial(learn_timeline, group=group, is_calendar=bool(schema.clock and schema.clock.is_calendar)),
    )
    timed = order if whole.times is None else np.argsort(whole.times, kind="stable")[: np.isfinite(whole.times).sum()]
    # A row that only repeats the last says how the file was written, and nothing of time.
    is_new = np.r_[True, (np.diff(np.nan_to_num(whole.numbers), axis=0) != 0).any(axis=1)]
    first_look = timed[is_new[timed]][-max(1000, _FIRST_LOOK_CELLS // (1 + whole.numbers.shape[1])) :]
    found = learn(whole.take(first_look))
    if found and len(first_look) < len(timed):
        found = learn(whole.take(timed))
    return (timed, *found) if found else (order, None, None)


def _fit_detectors(
    method: Method | None, plan: Plan, seed: int, remarks: list[str], features: Features, folds: np.ndarray
) -> Fitted:
    if method is None:
        return fit_auto(features, folds, plan.detector_rows, seed, () if plan.whiten else COSTLY_VIEWS)
    chosen = np.random.default_rng(seed).permutation(len(features))[: plan.detector_rows]
    tuned, _, refusals = tune(method, features.take(chosen), seed)
    remarks += refusals
    return fit_tuned(tuned, features, folds, plan.detector_rows, seed)


def train(
    data: Data,
    roles: Mapping[str, str],
    settings: Settings,
    method: Method | None = None,
    known_bad: tuple[Data, np.ndarray] | None = None,
) -> Training:
    """`method` None is `auto`. `known_bad` is a table, and the places of the bad rows in it."""
    total, rate, seed = (
        len(data) if isinstance(data, Table) else data.shape[0],
        settings.false_alarm_rate,
        settings.seed,
    )
    _check_enough(total, data)
    columns = (
        with_group(data, assign_roles(data, roles))
        if isinstance(data, Table)
        else (Column("x", "text", "a sparse matrix"),)
    )
    schema = Schema.of(data, columns, settings.embeddings)
    group = next((schema.level_names.index(column.name) for column in schema.of_role("group")), None)
    whole = schema.read(data)
    order, timeline, offsets = _in_time_order(whole, schema, group)
    whole = whole.take(order) if timeline else whole

    def contexts(features: Features, offsets: np.ndarray | None = None) -> dict[str, tuple[Features, np.ndarray]]:
        return (
            timeline.contexts(features, History(), offsets)
            if timeline
            else {"alone": (features, np.ones(len(features), bool))}
        )

    seen = contexts(whole, offsets)
    # Groups that follow one another in time never come back.
    recurs = group is not None and not (timeline and is_in_runs(whole.codes[:, group]))
    situations = [(context, knows) for context in seen for knows in ((True, False) if recurs else (False,))]
    width = (
        len(whole.names)
        + sum(min(len(levels), 30) for levels in schema.levels)
        + 20 * (whole.texts is not None or bool(schema.matrix))
    )
    length = sum(map(len, set(whole.texts))) / len(whole) if schema.encoder else 0
    has_text = whole.texts is not None or bool(schema.matrix)
    plan = make_plan(
        method, len(whole), width, rate, settings.time_budget / len(situations), length if has_text else None
    )
    sample = np.sort(np.random.default_rng(derive_seed(seed, "rows")).permutation(len(whole))[: plan.sampled_rows])
    with_terms = schema.with_terms(whole.take(sample))
    schema, is_filled = replace(schema, vocabulary=with_terms.terms), ~with_terms.is_blank()
    _check_enough(int(is_filled.sum()), data)
    seen_bad = known_bad and contexts(schema.with_terms(schema.read(known_bad[0])))
    remarks: list[str] = []

    def judging(situation: tuple[str, bool], is_good: np.ndarray) -> tuple[Judging, Features, np.ndarray] | None:
        """The judge, and the features and places in the sample of the rows that it learnt from."""
        (features, is_open), bad = seen[situation[0]], None
        if known_bad and seen_bad:
            bad, is_usable = seen_bad[situation[0]]
            bad = bad.take(known_bad[1][is_usable[known_bad[1]]])
        groups = None if group is None or situation[1] else features.codes[sample, group]
        if group is not None and not situation[1]:
            features, bad = without_group(features, group), bad and without_group(bad, group)
        if len(places := np.flatnonzero(is_good & is_open[sample])) < MIN_ROWS:
            return None
        is_counted = is_open.copy()
        is_counted[sample[~is_good]] = False
        shuffled = np.random.default_rng(derive_seed(seed, "profile")).permutation(sample[places])
        profile = learn_profile(features, is_counted, shuffled)
        texts = {name: getattr(with_terms.take(places), name) for name in ("terms", "counts", "embeddings")}
        own = replace(features.take(sample[places]), known_bad=bad or None, **texts)
        series = None
        if timeline and groups is None:
            series = 0 * places if timeline.series_by is None else whole.codes[sample[places], timeline.series_by]
        dependence = Dependence(None if groups is None else groups[places], series)
        fit = partial(_fit_detectors, method, plan, derive_seed(seed, "detectors"), remarks)
        return (
            fit_judge(situation, own, profile, dependence, fit, plan.folds, rate, derive_seed(seed, "folds")),
            own,
            places,
        )

    first, features, places = next(filter(None, (judging(situation, is_filled) for situation in situations)))
    situations = situations[situations.index((first.judge.context, first.judge.knows_group)) + 1 :]
    is_suspect, is_good = find_suspects(features, first, rate), is_filled.copy()
    rows = order[sample[places]]
    labels = data.take(rows).row_labels() if isinstance(data, Table) else rows.tolist()
    screened = first
    if is_suspect.any() and not settings.keep_suspects:
        is_good[places[is_suspect]] = False
        first, _, places = judging((first.judge.context, first.judge.knows_group), is_good) or (first, features, places)
    others = [found[0] for situation in situations if (found := judging(situation, is_good))]
    suspects, suspects_note = listed_suspects(features, labels, is_suspect, screened, first.judge, settings)

    profile = first.judge.profile
    if timeline or group is not None:
        profile = learn_profile(
            whole, np.ones(len(whole), bool), np.random.default_rng(seed).permutation(sample[is_good])
        )
    judges = tuple(each.judge for each in (first, *others))
    model = Model(settings, schema, profile, timeline, judges, group=group, rate_seen=first.rate_left)
    told = [*(data.notes if isinstance(data, Table) else ()), *remarks]
    told += notes.on_rows(total, len(whole), is_filled, known_bad and len(known_bad[1]), plan, method is None, settings)
    told += notes.on_arrangement(model, first.rate_seen)
    summary = Summary(
        total,
        min(plan.detector_rows, len(places)),
        first.fitted.leaderboard,
        first.fitted.trials,
        suspects,
        suspects_note,
        tuple(dict.fromkeys(told)),
    )
    held_out = first.judge.calibration.outlier_scores(
        np.tile(first.scores - TIE_SLACK, (len(first.judge.ensembles), 1))
    )
    return Training(replace(model, summary=summary), order[sample[places]], held_out)
