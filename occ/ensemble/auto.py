"""`auto`: the ensemble that `occ fit` uses unless told otherwise. docs/auto.md says what each member adds."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from occ.calibration.splits import fold_numbers
from occ.detectors import make_detector
from occ.detectors.base import Detector, fixed_seed
from occ.ensemble.fusion import HarmonicTails, references
from occ.ensemble.members import (
    Ensemble,
    Fitted,
    Member,
    cross_fit,
    cross_fuse,
    fit_members,
    in_row_order,
    settle_ties,
    view_rows,
)
from occ.ensemble.rare_kinds import RareKinds, rare_reaches
from occ.features import Features
from occ.features.views.form import are_templates
from occ.geometry import Geometry, Queries, Rows, as_dense
from occ.geometry.distances import squared_lengths
from occ.geometry.space import MAX_DENSE_BYTES
from occ.metrics import roc_auc


class Entry(NamedTuple):
    view: str
    detector: str | None = None  # None where the view is a score already
    settings: dict[str, Any] = {}
    weight: float = 1.0

    @property
    def name(self) -> str:
        return f"{self.view}/{self.detector}" if self.detector else self.view


_NEAR = {"k": 24, "probes": 8}
_COSINE = {"metric": "euclidean", "k": 64, "width": 0.3, "noise": 0.3, "power": 1.0}  # for rows of length 1
# Members that watch for one plain kind of fault need little weight, since that fault lies far out in their tail.
_WATCH = 0.3
MEMBERS = [
    Entry("scaled", "local_process", _NEAR),
    Entry("scaled", "density_ratio", _NEAR | {"k": 10}),
    Entry("compressed", "local_process", _NEAR),
    Entry("whitened", "local_process", _NEAR),
    Entry("locally_whitened", "local_process", _NEAR | {"metric": "euclidean", "width": 1.0, "power": 0.25}),
    Entry("plain", "tails"),
    Entry("logged", "worst_column", weight=_WATCH),
    Entry("residuals", "worst_column", weight=_WATCH),
    Entry("products", "worst_column", weight=_WATCH),
    Entry("level_means", "worst_column", weight=_WATCH),
    Entry("level_pairs", weight=_WATCH),
    Entry("blanks", weight=_WATCH),
    Entry("changes", "worst_column", weight=_WATCH),
    Entry("window", "worst_column"),
    Entry("unrest", "worst_column", weight=_WATCH),
    Entry("vectors", "local_process", _COSINE),
    Entry("embeddings", "local_process", _COSINE, 0.15),
    Entry("topical_words", "local_process", _COSINE | {"width": 0.5}, 0.15),
    Entry("characters", "knn", {"k": 1}, 0.15),
    Entry("make_up", "knn", {"k": 10, "average": True}, _WATCH),
    Entry("fixed_places", weight=0.02),
    Entry("missing_words", weight=0.02),
    Entry("known_bad_trees"),
    Entry("known_bad_nearness"),
    Entry("known_bad_whitened"),
    Entry("known_bad_line"),
    Entry("known_bad_words"),
    Entry("known_bad_meaning"),
]
MAIN_VIEW = "scaled"  # its members learn from every row
COSTLY_VIEWS = ("whitened", "locally_whitened")
PSEUDO_OUTLIERS = 200  # of each kind
WEIGHT_SLOPE = 10.0  # a member's weight grows e-fold with each 0.1 of its estimate


def _pseudo_outliers(features: Features, rng: np.random.Generator) -> Features:
    """Rows halfway between two, rows pushed by the difference of two others, and rows of shuffled columns."""
    design, count = features.design, min(PSEUDO_OUTLIERS, 10 + 1_000_000 // features.design.shape[1])
    first, second, third = design[rng.integers(len(design), size=(3, count))]
    shuffled = np.take_along_axis(design, rng.integers(len(design), size=first.shape), axis=0)
    made = np.r_[(first + second) / 2, first + second - third, shuffled]
    return replace(features.take(np.zeros(len(made), int)), design=made)


def _priors(entries: list[Entry], features: Features) -> np.ndarray:
    """One view of text leads: characters for lines that a program wrote, and else meaning, or failing that words."""
    weights = {entry.name: entry.weight for entry in entries}
    if "characters/knn" in weights and are_templates(features.texts[features.has_terms()]):
        weights["characters/knn"] = 5.0
    elif lead := next((entry.name for entry in entries if entry.view in ("embeddings", "topical_words")), None):
        weights[lead] = 1.15
    return np.array(list(weights.values()))


def _weights(priors: np.ndarray, estimates: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Estimates share out the weight of the members that have one. Each part of the model then weighs the same."""
    weights, rated = priors.copy(), ~np.isnan(estimates)
    if rated.any():
        weights[rated] *= np.exp(WEIGHT_SLOPE * estimates[rated])
        weights[rated] *= priors[rated].sum() / weights[rated].sum()
    return (
        weights / np.array([weights[parts == part].sum() for part in parts]) / max(len(set(parts) - {"known bad"}), 1)
    )


def _with_rare_kinds(
    final: Ensemble, features: Features, folds: np.ndarray, held_out: np.ndarray, scores: np.ndarray
) -> tuple[Ensemble, np.ndarray]:
    """Also the members' held-out scores, less those of rows that the other folds' rare kinds hold."""
    rows, spoken = view_rows(final.views, features)(MAIN_VIEW), held_out.copy()
    reaches = rare_reaches(rows, scores)
    for fold in range(folds.max() + 1):
        if kinds := RareKinds.among(MAIN_VIEW, rows, np.where(folds == fold, np.nan, reaches)):
            held = np.flatnonzero(folds == fold)
            spoken[np.ix_(final.measuring(), held[kinds.hold(rows[held])])] = np.nan
    return replace(final, rare_kinds=RareKinds.among(MAIN_VIEW, rows, reaches)), spoken


def fit_auto(features: Features, folds: np.ndarray, most_rows: int, seed: int, without: Collection[str] = ()) -> Fitted:
    """The members learn from all the rows in the end, which the folds' scores stand in for. `without` names views."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(features))
    entries = [entry for entry in MEMBERS if entry.view not in without and entry.name not in without]
    members = [
        Member(entry.name, entry.view, make_detector(entry.detector, **entry.settings) if entry.detector else None)
        for entry in entries
    ]
    final = fit_members(members, features.take(order), most_rows, MAIN_VIEW)
    kept = [at for at, member in enumerate(final.members) if final.speaks(member)]
    final = replace(final, members=tuple(final.members[at] for at in kept))
    fit = partial(fit_members, [members[at] for at in kept], most_rows=most_rows, unlimited=MAIN_VIEW)
    held_out = in_row_order(list(map(itemgetter(1), cross_fit(fit, features, folds, order))), folds)
    settle_ties(final, features, folds, held_out)

    parts, estimates = np.array([final.views[member.view].part for member in final.members]), np.full(len(kept), np.nan)
    rated = [
        at for at, member in enumerate(final.members) if entries[kept[at]].weight != _WATCH and parts[at] == "table"
    ]
    if rated:
        made_up = replace(final, members=tuple(final.members[at] for at in rated)).member_scores(
            _pseudo_outliers(features, rng)
        )
        both = np.nan_to_num(np.c_[held_out[rated], made_up])
        estimates[rated] = [roc_auc(scores, np.arange(len(scores)) >= len(features)) for scores in both]
    weights = _weights(_priors([entries[at] for at in kept], features), estimates, parts)
    rule = partial(HarmonicTails, weights=weights, are_supervised=parts == "known bad")
    board = [
        {"part": part, "member": member.name, "weight": weight, "estimate": None if np.isnan(estimate) else estimate}
        for part, member, weight, estimate in zip(
            parts.tolist(), final.members, weights.tolist(), estimates.tolist(), strict=True
        )
    ]
    board.sort(key=lambda line: (line["part"], -line["weight"]))
    scores, spoken = cross_fuse(rule, held_out, folds)[0], held_out
    if MAIN_VIEW in final.views:
        final, spoken = _with_rare_kinds(final, features, folds, held_out, scores)
        scores = cross_fuse(rule, spoken, folds)[0] if final.rare_kinds else scores
    return Fitted((replace(final, fusion=rule(references(spoken))).released(),), scores, held_out, tuple(board))


def are_documents(rows: Rows) -> bool:
    entries = rows.shape[0] * rows.shape[1]
    if sparse.issparse(rows) and 8 * entries > MAX_DENSE_BYTES:
        return True
    lengths = squared_lengths(rows)
    return bool(np.allclose(lengths[lengths > 0], 1) and (rows != 0).sum() < entries / 2)


class Auto(Detector):
    """The ensemble as a bare detector of a matrix.

    It scales columns itself, and learns from at most `max_rows` distinct rows. Rows of length 1 that are mostly
    zeros are taken as documents, as are sparse rows too large to make dense. `leaderboard_` lists the members with
    their weights. `whiten=False` drops the two members that cost most on wide rows.
    """

    revision = 2
    collapses_copies = True
    leaves_rows_out = True
    row_limit = 4_000_000
    whole_settings = {"max_rows": 10}

    def __init__(
        self, max_rows: int = 12_000, whiten: bool = True, rejection: float = 0.05, random_state: int | None = 0
    ) -> None:
        self.max_rows = max_rows
        self.whiten = whiten
        self.rejection = rejection
        self.random_state = random_state

    def _features(self, rows: Rows) -> Features:
        return Features.of_matrix(rows if self.are_documents_ else as_dense(rows), self.are_documents_)

    def _learn(self, geometry: Geometry) -> None:
        seed, self.are_documents_ = fixed_seed(self.random_state), are_documents(geometry.rows)
        self.learnt_ = np.random.default_rng(seed).permutation(geometry.count)
        self.learnt_ = self.learnt_[(squared_lengths(geometry.rows) > 0)[self.learnt_] | (not self.are_documents_)][
            : self.max_rows
        ]
        features, folds = self._features(geometry.rows[self.learnt_]), fold_numbers(np.arange(len(self.learnt_)))
        fitted = fit_auto(features, folds, self.max_rows, seed, () if self.whiten else COSTLY_VIEWS)
        self.ensemble_, self.learnt_scores_, self.leaderboard_ = (
            fitted.ensembles[0],
            fitted.scores,
            list(fitted.leaderboard),
        )

    def _outlier_scores(self, queries: Queries) -> np.ndarray:
        scores, wanted = np.empty(queries.count), np.arange(queries.count)
        if queries.own is not None:
            scores[self.learnt_], wanted = self.learnt_scores_, np.delete(wanted, self.learnt_)
        scores[wanted] = self.ensemble_.scores(self._features(queries.rows[wanted]))
        return scores
