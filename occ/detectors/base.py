"""What every detector shares: input checks, thresholds and the scikit-learn interface."""

import numbers
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, OutlierMixin, clone
from sklearn.utils.validation import check_is_fitted, validate_data

from occ.calibration.conformal import threshold_at
from occ.calibration.splits import copy_units, fold_numbers
from occ.errors import NotApplicable, OccError
from occ.geometry import Geometry, Queries, Rows
from occ.geometry.space import WIDE

REJECTIONS = [0.0, 0.05, 0.1, 0.15]
# Eighth powers of distances must stay finite.
LARGEST_VALUE = 1e36

Grid = dict[str, list[Any]]


def check_rows(estimator: BaseEstimator, X: Any, reset: bool) -> Rows:
    """Finite float64 rows, dense or CSR. With `reset` they are a private copy, safe to keep."""
    plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype == np.float64 and X.size > 0
    if plain and not hasattr(estimator, "feature_names_in_") and reset:
        estimator.n_features_in_ = X.shape[1]
    # scikit-learn's check takes longer than a small fit, so it sees only what needs converting or refusing.
    if plain and not hasattr(estimator, "feature_names_in_") and X.shape[1] == estimator.n_features_in_:
        rows = np.array(X, order="C", copy=reset or None)
        if max(rows.max(), -rows.min()) <= LARGEST_VALUE:
            return rows
    rows = validate_data(estimator, X, reset=reset, accept_sparse="csr", dtype=np.float64, order="C", copy=True)
    if sparse.issparse(rows):
        rows = sparse.csr_array(rows)
        rows.sum_duplicates()
        rows.eliminate_zeros()
    if max(rows.max(), -rows.min()) > LARGEST_VALUE:
        raise OccError(f"A value is beyond {LARGEST_VALUE:g} in size. Rescale its column or correct it.")
    return rows


def checked_rate(rejection: Any) -> float:
    if not isinstance(rejection, numbers.Real) or not 0 <= float(rejection) < 1:
        raise OccError(f"rejection must be at least 0 and below 1, not {rejection!r}.")
    return float(rejection)


def rejection_thresholds(training_scores: np.ndarray, rejections: Sequence[float]) -> np.ndarray:
    """The paper's rule: the midpoint under the r = round(fN) highest scores, or the top score for r = 0.

    Only scores strictly above a threshold are outliers. The slack keeps rounding from deciding a tie.
    """
    ordered = np.sort(training_scores, axis=-1)
    count = ordered.shape[-1]
    kept = np.array([max(1, count - int(share * count + 0.5 + 1e-9)) for share in rejections])
    middle = (ordered[..., kept - 1] + ordered[..., np.minimum(kept, count - 1)]) / 2
    return middle + 1e-9 * np.abs(middle)


class OneClassMixin(OutlierMixin):
    """The scikit-learn methods, for a class that has `outlier_score`, `held_out_scores` and a rate to keep."""

    def held_out_scores(self) -> np.ndarray:
        """Each training row's outlier score, from a model that did not learn from it."""
        raise NotImplementedError

    def _rate(self) -> float:
        return self.rejection

    @property
    def threshold_(self) -> float:
        """The outlier score that the share asked for of new normal rows exceeds."""
        return threshold_at(self.held_out_scores(), self._rate())

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        """+1 or -1 for each training row, judged as if it were new."""
        scores = self.fit(X, y).held_out_scores()
        if y is not None and len(scores) < len(y):  # rows marked as outliers were not learnt from
            scores, held_out = self.outlier_score(X), scores
            scores[np.asarray(y) == 1] = held_out
        return np.where(scores > self.threshold_, -1, 1)

    def outlier_score(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    @property
    def offset_(self) -> float:
        return -self.threshold_

    def score_samples(self, X: Any) -> np.ndarray:
        """Higher is more normal."""
        return -self.outlier_score(X)

    def decision_function(self, X: Any) -> np.ndarray:
        """Negative for outliers."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """+1 for normal rows and -1 for outliers."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class Detector(OneClassMixin, BaseEstimator):
    """One method at one setting.

    A subclass gives `_learn` and `_outlier_scores`, or their `_together` forms where a whole grid is
    cheaper at once. After `fit`, `training_scores_` holds the training rows' outlier scores, each leaving
    its own row out wherever the method allows, and `training_threshold_` the paper's threshold on them.
    `threshold_`, which `predict` uses, comes from held-out scores.
    """

    revision: ClassVar[int] = 1  # raise it when results change, so that studies compute them again
    collapses_copies: ClassVar[bool] = False  # learn from distinct rows only
    has_own_boundary: ClassVar[bool] = False  # `rejection` shapes the model, and `_learn` sets its threshold
    leaves_rows_out: ClassVar[bool] = False  # training scores are as good as held out, so no folds are needed
    central_ties: ClassVar[bool] = False  # a search takes the middle of tied settings, not the simplest
    min_rows: ClassVar[int] = 2
    row_limit: ClassVar[int] = 1_000_000
    whole_settings: ClassVar[dict[str, int]] = {}  # each with its least value
    positive_settings: ClassVar[tuple[str, ...]] = ()

    rejection: float
    geometry_: Geometry
    training_scores_: np.ndarray
    training_threshold_: float
    _held_out: list[np.ndarray]

    def grid(self, geometry: Geometry) -> Grid:
        """The values to search, but for `rejection`, each list starting with the simplest."""
        return {}

    def with_settings(self, settings: dict[str, Any]) -> Self:
        """A copy of this unfitted detector. A search makes thousands, and `clone` is slow."""
        model = object.__new__(type(self))
        model.__dict__.update(self.__dict__, **settings)
        return model

    def seeded(self, seed: int) -> Self:
        return self.with_settings({"random_state": seed}) if hasattr(self, "random_state") else self

    def rows_needed(self) -> int:
        """The fewest rows on which the settings apply as given. A plain `fit` shrinks them to fit."""
        return self.min_rows

    def _learn(self, geometry: Geometry) -> None:
        pass

    def _outlier_scores(self, queries: Queries) -> np.ndarray:
        raise NotImplementedError

    @classmethod
    def _learn_together(cls, models: Sequence[Self], geometry: Geometry) -> None:
        for model in models:
            model._learn(geometry)

    @classmethod
    def _scores_together(cls, models: Sequence[Self], queries: Queries) -> np.ndarray:
        return np.array([model._outlier_scores(queries) for model in models])

    def check_settings(self) -> None:
        name = type(self).__name__
        checked_rate(self.rejection)
        for setting, least in self.whole_settings.items():
            value = getattr(self, setting)
            if not isinstance(value, int | np.integer) or value < least:
                raise OccError(f"{name}: {setting} must be a whole number from {least} up, not {value!r}.")
        for setting in self.positive_settings:
            value = getattr(self, setting)
            if value is not None and not (isinstance(value, numbers.Real) and 0 < float(value) < np.inf):
                raise OccError(f"{name}: {setting} must be a number above 0, not {value!r}.")

    def basis(self, geometry: Geometry) -> Geometry:
        """The rows that the method learns from, if there are neither too few nor too many."""
        name = type(self).__name__
        basis = geometry.distinct if self.collapses_copies else geometry
        if basis.count < self.min_rows:
            kind = "distinct rows" if self.collapses_copies else "rows"
            raise NotApplicable(f"{name} needs at least {self.min_rows} {kind}, but n_samples={basis.count}.")
        if basis.count > self.row_limit:
            raise NotApplicable(
                f"{name} takes at most {self.row_limit:,} rows, not {basis.count:,}. "
                "Pass a sample, or use iforest or auto."
            )
        return basis

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learns from normal rows. `y` is ignored."""
        rows = check_rows(self, X, reset=True)
        # Few but wide rows are dear to compare twice, and cheap to remember.
        geometry = Geometry(rows, shared=rows.shape[0] <= 2048 and rows.shape[1] > WIDE)
        fit_together([self], geometry)
        geometry.release()
        return self

    def held_out_scores(self) -> np.ndarray:
        """Each training row's score as if it were new. Unless the method leaves rows out, five fits give them."""
        if not self._held_out:
            scores = self.training_scores_
            if not self.leaves_rows_out and self.geometry_.count == len(scores):
                with suppress(NotApplicable):  # a fold leaves too few rows
                    scores = self._scores_by_folds()
            self._held_out.append(scores)
        return self._held_out[0]

    def _scores_by_folds(self) -> np.ndarray:
        """The size of a network's errors or a kernel sum changes from fit to fit, so made-up rows align the folds."""
        geometry, scores = self.geometry_, np.empty(self.geometry_.count)
        folds = fold_numbers(copy_units(geometry.copy_groups, None if geometry.is_sparse else geometry.rows), seed=0)
        first, second, third = (
            geometry.rows[at] for at in np.random.default_rng(0).integers(geometry.count, size=(3, 200))
        )
        probes = (first + second) * 2 / 3 - third / 3  # with the rows' own mean and covariance
        ours = np.abs(score_together([self], Queries(geometry, probes))[0])
        for fold in range(folds.max() + 1):
            model, rest = clone(self), Geometry(geometry.rows[folds != fold])
            learn_together([model], rest)
            held, theirs = (
                score_together([model], Queries(rest, rows))[0] for rows in (geometry.rows[folds == fold], probes)
            )
            scores[folds == fold] = (
                held * (np.quantile(ours, 0.9) + 1e-300) / (np.quantile(np.abs(theirs), 0.9) + 1e-300)
            )
            rest.release()
        return scores

    def outlier_score(self, X: Any) -> np.ndarray:
        """Higher is more outlying."""
        if not hasattr(self, "geometry_"):
            check_is_fitted(self, "geometry_")
        return score_together([self], Queries(self.geometry_, check_rows(self, X, reset=False)))[0]


def learn_together(models: Sequence[Detector], geometry: Geometry) -> Geometry:
    """Readies models of one class to score, sharing what they can. Returns the rows that they learnt from."""
    for model in models:
        model.check_settings()
    basis = models[0].basis(geometry)
    for model in models:
        model.geometry_, model.n_features_in_, model._held_out = basis, basis.columns, []
    models[0]._learn_together(models, basis)
    return basis


def fit_together(models: Sequence[Detector], geometry: Geometry) -> np.ndarray:
    """The same, with training scores and the paper's thresholds. Returns the scores behind those."""
    first, basis = models[0], learn_together(models, geometry)
    scores = first._scores_together(models, basis.itself)
    if not first.has_own_boundary:
        rejections = sorted({model.rejection for model in models})
        for model, thresholds in zip(models, rejection_thresholds(scores, rejections), strict=True):
            model.training_threshold_ = float(thresholds[rejections.index(model.rejection)])
    for model, own in zip(models, scores, strict=True):
        model.training_scores_ = own if basis.count == geometry.count else own[geometry.copy_groups]
    return scores


def score_together(models: Sequence[Detector], queries: Queries) -> np.ndarray:
    """Outlier scores, a row for each of the models, which were fitted to the same rows."""
    return models[0]._scores_together(models, queries.against(models[0].geometry_))


def fixed_seed(random_state: int | None) -> int:
    return int(np.random.default_rng().integers(1 << 31)) if random_state is None else int(random_state)


def positions_by(values: Sequence[Any]) -> dict[Any, list[int]]:
    """Where each distinct value stands: the models that can share a piece of work."""
    positions: dict[Any, list[int]] = {}
    for position, value in enumerate(values):
        positions.setdefault(value, []).append(position)
    return positions
