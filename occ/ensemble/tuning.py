"""Tunes the detectors that were asked for, and keeps those that the criterion rates above average."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from occ.detectors.base import Detector
from occ.ensemble.fusion import ReciprocalRanks, above_average
from occ.ensemble.members import Fitted, Member, cross_fit, cross_fuse, fit_members, fit_views, in_row_order, view_rows
from occ.errors import NotApplicable
from occ.features import Features
from occ.features.views import View
from occ.selection import Choice, Effort, Problem, Search


@dataclass(frozen=True)
class Candidate:
    """Without a `view`, it gets the table's plain view and the texts' words, whichever there are."""

    name: str
    prototype: Detector
    criterion: str
    view: str | None = None
    space: Mapping[str, Any] | None = None
    trials: int | None = None


@dataclass(frozen=True)
class Method:
    candidates: tuple[Candidate, ...]
    select: bool = True
    effort: Effort | None = None
    grid_values: int | None = None


@dataclass(frozen=True)
class Tuned:
    member: Member
    part: str
    choice: Choice
    selected: bool = True


def tune(method: Method, features: Features, seed: int) -> tuple[list[Tuned], dict[str, View], list[str]]:
    """Every candidate that applies, the views, and why the others do not. Only `cv` is shown the known bad rows."""
    wanted = [(each, name) for each in method.candidates for name in ([each.view] if each.view else ["plain", "words"])]
    views, rows = fit_views([name for _, name in wanted], features)
    problems: dict[str, Problem] = {}
    tuned, refusals = [], []
    for candidate, name in (pair for pair in wanted if pair[1] in views):
        if name not in problems:
            problems[name] = Problem(rows(name)[views[name].covers(features)], seed, method.effort)
        bad = view_rows(views, features.known_bad)(name) if features.known_bad and candidate.criterion == "cv" else None
        search = Search(problems[name], candidate.prototype, candidate.space, candidate.trials, method.grid_values)
        try:
            choice = search.choose(candidate.criterion, bad)
        except NotApplicable as refusal:
            refusals.append(f"{candidate.name} was left out. {refusal}")
            continue
        label = candidate.name if name == "plain" else f"{name}/{candidate.name}"
        tuned.append(Tuned(Member(label, name, choice.model), views[name].part, choice))
    for problem in problems.values():
        problem.release()
    if not tuned:
        raise NotApplicable(" ".join(refusals) or "The views that were asked for have nothing to see in these columns.")
    for part in {each.part for each in tuned} if method.select else ():
        rated = [at for at, each in enumerate(tuned) if each.part == part and not np.isnan(each.choice.loss)]
        for at, kept in zip(
            rated, above_average(np.array([tuned[at].choice.loss for at in rated])) if rated else (), strict=True
        ):
            tuned[at] = replace(tuned[at], selected=bool(kept))
    return tuned, views, refusals


def fit_tuned(tuned: Sequence[Tuned], features: Features, folds: np.ndarray, most_rows: int, seed: int) -> Fitted:
    """An ensemble for each fold, since a network's or a mixture's scores change their scale from fit to fit."""
    members = [each.member for each in tuned if each.selected]
    fit, order = (
        partial(fit_members, members, most_rows=most_rows),
        np.random.default_rng(seed).permutation(len(features)),
    )
    ensembles, fold_scores = zip(*cross_fit(fit, features, folds, order), strict=True)
    held_out = in_row_order(fold_scores, folds)
    if np.isnan(held_out).all():
        raise NotApplicable("Too few distinct rows are left to learn from once some are held out. Give more rows.")
    scores, fusions = cross_fuse(partial(ReciprocalRanks, size=len(features)), held_out, folds)
    board = [
        {
            "part": each.part,
            "member": each.member.name,
            "weight": each.selected / len(members),
            "selected": each.selected,
            "params": each.choice.params,
            "loss": None if np.isnan(each.choice.loss) else each.choice.loss,
        }
        for each in tuned
    ]
    trials = [{"member": each.member.name, **trial} for each in tuned for trial in each.choice.trials]
    return Fitted(
        tuple(replace(e, fusion=f) for e, f in zip(ensembles, fusions, strict=True)),
        scores,
        held_out,
        tuple(board),
        tuple(trials),
    )
