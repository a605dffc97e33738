"""The rank ensemble as a scikit-learn estimator, and the method that any choice of detectors stands for."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from occ.calibration.splits import copy_units, fold_numbers
from occ.detectors.base import OneClassMixin, check_rows, checked_rate, fixed_seed
from occ.ensemble.fusion import ReciprocalRanks, references
from occ.ensemble.members import Ensemble
from occ.ensemble.tuning import Candidate, Method, fit_tuned, tune
from occ.errors import OccError, unknown_name
from occ.features import Features
from occ.features.views import VIEWS
from occ.geometry.copies import row_groups
from occ.selection import CRITERIA, Effort, OneClassSearch
from occ.selection.estimator import as_prototype, split_by_label


def _candidate(detector: Any, criterion: str, seed: int) -> Candidate:
    space = trials = None
    if isinstance(detector, OneClassSearch):
        detector, criterion, space, trials = detector.detector, detector.criterion, detector.space, detector.trials
    if criterion not in CRITERIA:
        raise unknown_name("criterion", criterion, CRITERIA)
    if not isinstance(detector, str):
        return Candidate(str(detector), as_prototype(detector, seed), criterion, None, space, trials)
    view, _, name = detector.strip().rpartition("/")
    if view and view not in VIEWS:
        raise unknown_name("view", view, VIEWS)
    return Candidate(name, as_prototype(name, seed), criterion, view or None, space, trials)


def as_method(detector: Any, criterion: str | None, seed: int) -> Method:
    """From ids, an estimator, a search or an ensemble. Only ids are tuned by default, and by `sds`."""
    if isinstance(detector, Method):
        return detector
    if isinstance(detector, RankEnsemble):
        if isinstance(detector.detectors, str) or not len(detector.detectors):
            raise OccError(f"detectors must be a list such as ['gmm', 'lof'], not {detector.detectors!r}.")
        return Method(
            tuple(_candidate(each, detector.criterion, seed) for each in detector.detectors),
            detector.select,
            detector.effort,
        )
    given = (
        detector.split(",")
        if isinstance(detector, str)
        else detector
        if isinstance(detector, list | tuple)
        else [detector]
    )
    candidates = (_candidate(each, criterion or ("sds" if isinstance(each, str) else "fixed"), seed) for each in given)
    return Method(tuple(candidates), effort=detector.effort if isinstance(detector, OneClassSearch) else None)


class RankEnsemble(OneClassMixin, BaseEstimator):
    """Tunes each detector, keeps those that the criterion rates above average, and fuses their ranks.

    A row is ranked against held-out scores of the normal rows, never against its batch.

    Parameters
    ----------
    detectors : list
        Ids, estimators or searches. An id may name a view first, as in "scaled/lof".
    criterion : str
        As for `OneClassSearch`.
    select : bool
        False keeps every detector.
    rejection : float
        The share of new normal rows that `predict` flags.
    effort : Effort, optional
        The criteria's folds and sample counts.
    random_state : int or None
        The same seed and rows give the same ensemble.

    Attributes
    ----------
    members_ : list of Detector
        The fitted detectors that were kept.
    leaderboard_ : list of dict
        Each detector's settings and loss, and whether it was kept.

    Examples
    --------
    >>> import numpy as np
    >>> ensemble = RankEnsemble(["gmm", "lof"]).fit(np.random.default_rng(0).normal(size=(100, 2)))
    >>> ensemble.predict([[0.0, 0.0], [9.0, 9.0]]).tolist()
    [1, -1]
    """

    def __init__(
        self,
        detectors: Sequence[Any] = ("gmm", "svdd", "lof"),
        criterion: str = "sds",
        select: bool = True,
        rejection: float = 0.05,
        effort: Effort | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.detectors = detectors
        self.criterion = criterion
        self.select = select
        self.rejection = rejection
        self.effort = effort
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """X holds normal rows only, unless the criterion is `cv`, where `y` marks outliers with -1."""
        checked_rate(self.rejection)
        seed = fixed_seed(self.random_state)
        method = as_method(self, None, seed)
        inliers, outliers = split_by_label(check_rows(self, X, reset=True), y, self.criterion)
        features = Features.of_matrix(inliers).knowing(None if outliers is None else Features.of_matrix(outliers))
        tuned, views, _ = tune(method, features, seed)
        folds = fold_numbers(copy_units(row_groups(inliers), features.numbers), seed=seed)
        fitted, members = (
            fit_tuned(tuned, features, folds, len(features), seed),
            [each.member for each in tuned if each.selected],
        )
        self.ensemble_ = Ensemble(
            views, tuple(members), ReciprocalRanks(references(fitted.member_scores), len(features))
        )
        self.members_, self.training_scores_ = [member.detector for member in members], fitted.scores
        self.leaderboard_ = [{"detector": line["member"], **line} for line in fitted.leaderboard]
        return self

    def held_out_scores(self) -> np.ndarray:
        return self.training_scores_

    def outlier_score(self, X: Any) -> np.ndarray:
        """Higher is more outlying."""
        check_is_fitted(self, "members_")
        return self.ensemble_.scores(Features.of_matrix(check_rows(self, X, reset=False)))
