"""The search as a scikit-learn estimator."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from occ.detectors import Detector, External, make_detector
from occ.detectors.base import OneClassMixin, check_rows, checked_rate, fixed_seed, score_together
from occ.errors import OccError
from occ.geometry import Queries, Rows
from occ.selection.problem import Effort, Problem
from occ.selection.search import Search


def as_prototype(detector: Any, random_state: int) -> Detector:
    """An unfitted detector from an id, one of ours, or any estimator in the style of scikit-learn."""
    if isinstance(detector, str):
        return make_detector(detector).seeded(random_state)
    return clone(detector) if isinstance(detector, Detector) else External(clone(detector))


def split_by_label(rows: Rows, y: Any, criterion: str) -> tuple[Rows, Rows | None]:
    """The normal rows, and under `cv` the outliers. Every other criterion ignores `y`."""
    if criterion != "cv":
        return rows, None
    labels = np.asarray(y)
    if labels.shape != rows.shape[:1] or set(labels.tolist()) != {1, -1}:
        raise OccError("The criterion 'cv' needs y: +1 for each normal row and -1 for each outlier, some of both.")
    return rows[labels == 1], rows[labels == -1]


class OneClassSearch(OneClassMixin, BaseEstimator):
    """Tunes a detector by Optuna, without labels unless the criterion is `cv`.

    Parameters
    ----------
    detector : an id, a detector, or any estimator in the style of scikit-learn
    criterion : "sds", "perturbation", "uniform", "cv" or "fixed"
    space : lists or ranges of settings, in place of the paper's grid
    trials : a budget for TPE; by default the whole grid is tried
    rejection : the share of new normal rows that `predict` flags. By default it is the detector's own, or the one
        chosen from `space`.

    Attributes
    ----------
    best_params_, best_estimator_, best_loss_
    trials_ : a table of every candidate
    study_ : the Optuna study. A trial's value is its least loss over the rejections.

    Examples
    --------
    >>> import numpy as np
    >>> search = OneClassSearch("lof").fit(np.random.default_rng(0).normal(size=(100, 2)))
    >>> search.predict([[0.0, 0.0], [9.0, 9.0]]).tolist(), len(search.study_.trials)
    ([1, -1], 25)
    """

    def __init__(
        self,
        detector: Any = "svdd",
        criterion: str = "sds",
        space: Mapping[str, Any] | None = None,
        trials: int | None = None,
        effort: Effort | None = None,
        random_state: int | None = 0,
        rejection: float | None = None,
    ) -> None:
        self.detector = detector
        self.criterion = criterion
        self.space = space
        self.trials = trials
        self.effort = effort
        self.random_state = random_state
        self.rejection = rejection

    def fit(self, X: Any, y: Any = None) -> Self:
        """X holds normal rows only, unless the criterion is `cv`, where `y` marks outliers with -1."""
        inliers, outliers = split_by_label(check_rows(self, X, reset=True), y, self.criterion)
        problem = Problem(inliers, fixed_seed(self.random_state), self.effort)
        prototype = as_prototype(self.detector, problem.seed)
        self.choice_ = Search(problem, prototype, self.space, self.trials).choose(self.criterion, outliers)
        problem.release()
        self.best_estimator_, self.best_params_ = self.choice_.model, self.choice_.params
        self.best_loss_, self.study_ = self.choice_.loss, self.choice_.study
        self.training_scores_ = self.choice_.model.training_scores_
        self._own_rate = (self.best_estimator_ if "rejection" in (self.space or {}) else prototype).rejection
        return self

    def _rate(self) -> float:
        return self._own_rate if self.rejection is None else checked_rate(self.rejection)

    def held_out_scores(self) -> np.ndarray:
        return self.best_estimator_.held_out_scores()

    @property
    def trials_(self) -> Any:
        import pandas as pd

        rows = [trial["params"] | {k: v for k, v in trial.items() if k != "params"} for trial in self.choice_.trials]
        return pd.DataFrame(rows)

    def outlier_score(self, X: Any) -> np.ndarray:
        """Higher is more outlying."""
        check_is_fitted(self, "best_estimator_")
        model = self.best_estimator_
        return score_together([model], Queries(model.geometry_, check_rows(self, X, reset=False)))[0]
