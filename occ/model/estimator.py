"""The scikit-learn face of the model: arrays, sparse matrices, data frames and lists of texts."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import estimator_html_repr
from sklearn.utils.validation import check_array, check_is_fitted

from occ.calibration.conformal import discovery_limit
from occ.data.tables import Table, as_table, table_from_columns
from occ.detectors.base import OneClassMixin, fixed_seed
from occ.ensemble.estimator import as_method
from occ.ensemble.tuning import Method
from occ.errors import OccError
from occ.features import Features
from occ.features.schema import Data
from occ.files import place
from occ.model.batch import Batch
from occ.model.batch_summary import BatchSummary
from occ.model.description import sections
from occ.model.evaluation import Evaluation, evaluate
from occ.model.labels import marked_bad
from occ.model.notebook import html_of
from occ.model.pipeline import Model, Settings, checked_share
from occ.model.storage import load_model, save_model
from occ.model.training import train

if TYPE_CHECKING:
    import pandas as pd

# A sparse matrix this narrow is a table of measurements, whose sizes matter, and not a set of terms.
_MOST_DENSE_COLUMNS = 300


def _matrix(X: Any, are_terms: bool = False) -> Any:
    matrix = check_array(X, accept_sparse="csr", dtype=np.float64, ensure_all_finite=are_terms or "allow-nan")
    if not are_terms and not (sparse.issparse(matrix) and matrix.shape[1] > _MOST_DENSE_COLUMNS):
        return matrix.toarray() if sparse.issparse(matrix) else matrix
    matrix = sparse.csr_array(check_array(matrix, accept_sparse="csr"), copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _array_table(array: np.ndarray, names: list[str]) -> Table:
    return table_from_columns(names, list(array.T), "The array", first_row=0)


def chosen_method(detector: Any, criterion: str | None, seed: int) -> tuple[Method | None, str]:
    """None for `auto`, and the name under which the choice is stored."""
    if isinstance(detector, str) and detector == "auto":
        if criterion not in (None, "fixed"):
            raise OccError(
                f"auto is not tuned, so {criterion!r} has nothing to choose. Name detectors too, such as gmm,lof."
            )
        return None, detector
    method = as_method(detector, criterion, seed)
    return method, ",".join("/".join(filter(None, (each.view, each.name))) for each in method.candidates)


class AutoOneClass(OneClassMixin, BaseEstimator):
    """Learns from normal rows, and flags new ones at a stated false-alarm rate, with reasons.

    `X` is a data frame, an array, a sparse matrix or a list of texts.

    Parameters
    ----------
    false_alarm_rate : float
        The share of normal rows that may be flagged. `set_params` changes it after fitting, with no refit.
    roles : dict, optional
        A column's name to number, category, text, group, time, id or ignore, where the inferred role is wrong.
    time_budget : float
        Seconds for fitting.
    keep_suspects : bool
        False drops the training rows that stand far apart.
    random_state : int or None
        The same seed and rows give the same model.
    detector : str or estimator
        "auto", ids with commas, an estimator, a `OneClassSearch` or a `RankEnsemble`.
    criterion : str, optional
        How ids are tuned, as for `OneClassSearch`. By default "sds".
    embeddings : str, optional
        For texts, a sentence encoder's name on the Hugging Face hub, its folder, or "none".

    Attributes
    ----------
    roles_ : dict
        Each column's role.
    leaderboard_ : list of dict
        The members, and how each was rated without labels.
    suspects_ : list of dict
        The most unusual training rows, with reasons.
    notes_ : list of str
        What fitting noticed about the rows.
    false_alarm_rate_ : float
        The rate asked for, or the lowest that the training rows can support.

    Examples
    --------
    >>> import numpy as np
    >>> model = AutoOneClass().fit(np.random.default_rng(0).normal(size=(200, 2)))
    >>> model.explain([[0.0, 9.0]]).reason[0]
    'x1 = 9 is above the training range -3.77 to 3.07'
    """

    def __init__(
        self,
        false_alarm_rate: float = 0.01,
        roles: Mapping[str, str] | None = None,
        time_budget: float = 60.0,
        keep_suspects: bool = True,
        random_state: int | None = 0,
        detector: Any = "auto",
        criterion: str | None = None,
        embeddings: str | None = None,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.roles = roles
        self.time_budget = time_budget
        self.keep_suspects = keep_suspects
        self.random_state = random_state
        self.detector = detector
        self.criterion = criterion
        self.embeddings = embeddings

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learns from normal rows. `y` may mark known bad ones with -1, and the others with +1."""
        seed, roles = fixed_seed(self.random_state), dict(self.roles or {})
        method, name = chosen_method(self.detector, self.criterion, seed)
        settings = Settings(
            self.false_alarm_rate,
            self.time_budget,
            self.keep_suspects,
            seed,
            name,
            self.criterion,
            self.embeddings and str(self.embeddings),
        )
        table = as_table(X)
        data: Data = _matrix(X) if table is None else table
        if isinstance(data, np.ndarray):
            names = [f"x{at}" for at in range(data.shape[1])]
            data, roles = _array_table(data, names), dict.fromkeys(names, "number") | roles
        count = len(data) if isinstance(data, Table) else data.shape[0]
        is_bad = np.zeros(count, bool) if y is None else marked_bad(y, count)
        good, known_bad = np.flatnonzero(~is_bad), (data, np.flatnonzero(is_bad)) if is_bad.any() else None
        training = train(
            (data.take(good) if isinstance(data, Table) else data[good]) if known_bad else data,
            roles,
            settings,
            method,
            known_bad,
        )
        self._adopt(training.model)._held_out = good[training.places], training.held_out
        if shortfall := self.model_.shortfall():
            warnings.warn(shortfall, stacklevel=2)
        return self

    def _adopt(self, model: Model) -> Self:
        schema, summary = model.schema, model.summary
        self._model, self._held_out = model, (np.empty(0, int), np.empty(0))
        self.roles_ = {column.name: column.role for column in schema.columns}
        self.n_features_in_ = len(schema.vocabulary if schema.matrix else schema.columns)
        if not schema.matrix:
            self.feature_names_in_ = np.array(list(self.roles_), object)
        self.leaderboard_, self.suspects_, self.notes_ = map(
            list, (summary.leaderboard, summary.suspects, summary.notes)
        )
        return self

    @property
    def model_(self) -> Model:
        check_is_fitted(self, "roles_")
        return self._model.at_rate(self.false_alarm_rate)

    @property
    def threshold_(self) -> float:
        return self.model_.threshold

    @property
    def false_alarm_rate_(self) -> float:
        return self.model_.false_alarm_rate

    def _data(self, X: Any) -> Data:
        model = self.model_
        if not model.schema.matrix and (table := as_table(X, list(self.roles_))) is not None:
            return table
        matrix = _matrix(X, are_terms=bool(model.schema.matrix))
        # An array has no names: it holds either every column, or the features alone, in their first order.
        names = [
            name
            for name, role in self.roles_.items()
            if matrix.shape[1] == len(self.roles_) or role not in ("id", "time", "ignore")
        ]
        if matrix.shape[1] != (self.n_features_in_ if model.schema.matrix else len(names)):
            raise OccError(
                f"X has {matrix.shape[1]} features, but AutoOneClass is expecting {self.n_features_in_} "
                "features as input."
            )
        if model.schema.matrix:
            return matrix
        return _array_table(matrix.toarray() if sparse.issparse(matrix) else matrix, names)

    def _features(self, X: Any) -> Features:
        return self.model_.read(self._data(X))

    def outlier_score(self, X: Any) -> np.ndarray:
        """Higher is more outlying."""
        return self.model_.assess(self._features(X)).outlier_score

    def training_scores(self, X: Any) -> np.ndarray:
        """Outlier scores of the very rows that `fit` was given, each judged as if it were new."""
        (places, held_out), features = self._held_out, self._features(X)
        scores = self.model_.assess(features).outlier_score if len(places) < len(features) else np.empty(len(places))
        scores[places] = held_out
        return scores

    def fit_predict(self, X: Any, y: Any = None) -> np.ndarray:
        return np.where(self.fit(X, y).training_scores(X) > self.threshold_, -1, 1)

    def p_value(self, X: Any) -> np.ndarray:
        """The share of normal rows that look at least as unusual."""
        return self.model_.assess(self._features(X)).p_value

    def explain(self, X: Any, false_discovery_rate: float | None = None) -> "pd.DataFrame":
        """`outlier_score`, `p_value`, `is_outlier` and `reason` for each row, as `occ score` gives them.

        With a `false_discovery_rate`, at most about that share of this batch's alarms are false.
        """
        import pandas as pd

        found, limit = self.model_.assess(self._features(X)), None
        if false_discovery_rate is not None:
            limit = discovery_limit(found.p_value, checked_share(false_discovery_rate, "false discovery rate"))
        index = X.index if hasattr(X, "iloc") and len(X) == len(found.p_value) else None
        return pd.DataFrame(vars(found.verdicts(limit)), index=index)

    def summarise(self, X: Any) -> BatchSummary:
        """The batch as a whole, in sentences and as data: alarms against chance and by cause, and shifted columns."""
        model, data = self.model_, self._data(X)
        features, batch = model.read(data), Batch(model)
        if not len(features):
            raise OccError("X has no rows, so there is nothing to summarise.")
        table = data if isinstance(data, Table) else Table({}, np.arange(len(features)), "The matrix")
        batch.add(table, features, model.assess(features).verdicts())
        return batch.summary()

    def evaluate(self, X: Any, y: Any) -> Evaluation:
        """Measures against labels, where `y` is -1 for a bad row and +1 for a good one."""
        found = self.model_.assess(self._features(X))
        return evaluate(self.model_, found.outlier_score, found.p_value, marked_bad(y, len(found.p_value)))

    def save(self, path: str | Path) -> None:
        """Writes a model file, which holds no pickle. `occ.load` and `occ score` read it."""
        save_model(self.model_, place(path))

    def _repr_html_(self) -> str:
        return html_of(sections(self.model_)) if hasattr(self, "roles_") else estimator_html_repr(self)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def load(path: str | Path) -> AutoOneClass:
    """A model file. `occ.load` also reaches MLflow's registry."""
    return estimator_of(load_model(place(path)))


def estimator_of(model: Model) -> AutoOneClass:
    asked = {column.name: column.role for column in model.schema.columns if column.why == "as asked"}
    settings = vars(model.settings).copy()
    return AutoOneClass(roles=asked or None, random_state=settings.pop("seed"), **settings)._adopt(model)
