"""What every detector shares: input checks, one threshold rule and the scikit-learn interface."""

import numbers
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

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


def rejection_thresholds(training_scores: np.ndarray, rejections: Sequence[float]) -> np.ndarray:
    """The midpoint under the r = round(fN) highest scores, or the top score for r = 0, along the last axis.

    Only scores strictly above a threshold are outliers. The slack keeps rounding from deciding a tie.
    """
    ordered = np.sort(training_scores, axis=-1)
    count = ordered.shape[-1]
    kept = np.array([max(1, count - int(share * count + 0.5 + 1e-9)) for share in rejections])
    middle = (ordered[..., kept - 1] + ordered[..., np.minimum(kept, count - 1)]) / 2
    return middle + 1e-9 * np.abs(middle)


class OneClassMixin(OutlierMixin):
    """The scikit-learn methods, for a class that has `outlier_score` and `threshold_`."""

    threshold_: float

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
    its own row out wherever the method allows.
    """

    revision: ClassVar[int] = 1  # raise it when results change, so that studies compute them again
    collapses_copies: ClassVar[bool] = False  # learn from distinct rows only
    has_own_boundary: ClassVar[bool] = False  # `rejection` shapes the model, and `_learn` sets `threshold_`
    central_ties: ClassVar[bool] = False  # a search takes the middle of tied settings, not the simplest
    sublinear_counts: ClassVar[bool] = False  # studies weigh a term by 1 + ln(count), not as in Park 2022
    min_rows: ClassVar[int] = 2
    row_limit: ClassVar[int] = 1_000_000
    whole_settings: ClassVar[dict[str, int]] = {}  # each with its least value
    positive_settings: ClassVar[tuple[str, ...]] = ()

    rejection: float
    geometry_: Geometry
    training_scores_: np.ndarray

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
        if not isinstance(self.rejection, numbers.Real) or not 0 <= self.rejection < 1:
            raise OccError(f"{name}: rejection must be at least 0 and below 1, not {self.rejection!r}.")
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

    def outlier_score(self, X: Any) -> np.ndarray:
        """Higher is more outlying."""
        if not hasattr(self, "training_scores_"):
            check_is_fitted(self, "training_scores_")
        return score_together([self], Queries(self.geometry_, check_rows(self, X, reset=False)))[0]


def fit_together(models: Sequence[Detector], geometry: Geometry) -> np.ndarray:
    """Fits models of one class to the same rows, sharing what they can. Returns the scores behind thresholds."""
    first = models[0]
    for model in models:
        model.check_settings()
    basis = first.basis(geometry)
    for model in models:
        model.geometry_, model.n_features_in_ = basis, basis.columns
    first._learn_together(models, basis)
    scores = first._scores_together(models, basis.itself)
    if not first.has_own_boundary:
        rejections = sorted({model.rejection for model in models})
        for model, thresholds in zip(models, rejection_thresholds(scores, rejections), strict=True):
            model.threshold_ = float(thresholds[rejections.index(model.rejection)])
    for model, own in zip(models, scores, strict=True):
        model.training_scores_ = own if basis is geometry else own[geometry.copy_groups]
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
