"""The scikit-learn face of the model: arrays, sparse matrices, DataFrames and lists of texts."""

import warnings
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted

from occ.data.tables import Table, as_table, table_from_columns
from occ.detectors.base import OneClassMixin, fixed_seed
from occ.errors import OccError
from occ.model.batch import Batch
from occ.model.fitted import Model
from occ.model.schema import Data, Rows
from occ.model.storage import load_model, save_model
from occ.model.training import Settings, train

if TYPE_CHECKING:
    import pandas as pd

# A sparse matrix this narrow is a table of measurements, whose sizes matter, and not a set of terms.
_MOST_DENSE_COLUMNS = 300


def _matrix(X: Any) -> np.ndarray | sparse.csr_array:
    matrix = check_array(X, accept_sparse="csr", dtype=np.float64, ensure_all_finite="allow-nan")
    if not sparse.issparse(matrix):
        return np.asarray(matrix)
    return np.asarray(matrix.toarray()) if matrix.shape[1] <= _MOST_DENSE_COLUMNS else _term_matrix(matrix)


def _term_matrix(X: Any) -> sparse.csr_array:
    matrix = sparse.csr_array(check_array(X, accept_sparse="csr"), dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def _array_table(array: np.ndarray, names: list[str]) -> Table:
    return table_from_columns(names, list(array.T), "The array", first_row=0)


class AutoOneClass(OneClassMixin, BaseEstimator):
    """Learns from normal rows alone, and flags new ones at a stated false-alarm rate.

    `roles` maps a column's name to number, category, text, id, time or ignore, where the inferred role is
    wrong. `time_budget` is in seconds. `keep_suspects` treats every training row as good.
    """

    model_: Model

    def __init__(
        self,
        false_alarm_rate: float = 0.01,
        roles: Mapping[str, str] | None = None,
        time_budget: float = 60.0,
        keep_suspects: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.roles = roles
        self.time_budget = time_budget
        self.keep_suspects = keep_suspects
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learns from normal rows. `y` is ignored."""
        settings = Settings(self.false_alarm_rate, self.time_budget, self.keep_suspects, fixed_seed(self.random_state))
        roles = dict(self.roles or {})
        data: Data | None = as_table(X)
        if data is None:
            matrix = _matrix(X)
            if isinstance(matrix, np.ndarray):
                names = [f"x{at}" for at in range(matrix.shape[1])]
                data, roles = _array_table(matrix, names), dict.fromkeys(names, "number") | roles
            else:
                data = matrix
        self._adopt(train(data, roles, settings), settings)
        if shortfall := self.model_.shortfall():
            warnings.warn(shortfall, stacklevel=2)
        return self

    def _adopt(self, model: Model, settings: Settings) -> Self:
        schema = model.schema
        self.model_, self._settings, self.threshold_ = model, settings, model.threshold
        self.n_features_in_ = len(schema.vocabulary if schema.is_matrix else schema.columns)
        self.roles_ = {column.name: column.role for column in schema.columns}
        self.false_alarm_rate_ = model.false_alarm_rate
        self.leaderboard_ = list(model.training.leaderboard)
        self.suspects_ = [asdict(suspect) for suspect in model.training.suspects]
        self.notes_ = list(model.training.notes)
        return self

    def _rows(self, X: Any) -> Rows:
        check_is_fitted(self, "model_")
        schema = self.model_.schema
        table = None if schema.is_matrix else as_table(X, list(self.roles_))
        if table is not None:
            return self.model_.read(table)
        matrix = _term_matrix(X) if schema.is_matrix else _matrix(X)
        # An array has no names: it holds either every column, or the features alone, in their first order.
        features = set(schema.features)
        names = [name for name in self.roles_ if matrix.shape[1] == len(self.roles_) or name in features]
        if matrix.shape[1] != (self.n_features_in_ if schema.is_matrix else len(names)):
            raise OccError(
                f"X has {matrix.shape[1]} features, but AutoOneClass is expecting {self.n_features_in_} "
                "features as input."
            )
        if schema.is_matrix:
            return self.model_.read(matrix)
        return self.model_.read(_array_table(matrix if isinstance(matrix, np.ndarray) else matrix.toarray(), names))

    def outlier_score(self, X: Any) -> np.ndarray:
        """Higher is more outlying."""
        rows = self._rows(X)
        return self.model_.outlier_scores(rows)

    def p_value(self, X: Any) -> np.ndarray:
        """The share of normal rows that look at least as unusual."""
        scores = self.outlier_score(X)
        return self.model_.p_values(scores)

    def explain(self, X: Any) -> "pd.DataFrame":
        """`outlier_score`, `p_value`, `is_outlier` and `reason` for each row, as `occ score` gives them."""
        import pandas as pd

        rows = self._rows(X)
        index = X.index if hasattr(X, "iloc") and len(X) == len(rows) else None
        return pd.DataFrame(vars(self.model_.judge(rows)), index=index)

    def summarise(self, X: Any) -> list[str]:
        """Sentences on the batch: alarms against chance, and columns that have shifted."""
        rows = self._rows(X)
        batch = Batch(self.model_)
        batch.add(rows, self.model_.judge(rows), list(range(len(rows))))
        return batch.summary()

    def save(self, path: str | Path) -> None:
        check_is_fitted(self, "model_")
        save_model(self.model_, self._settings, Path(path))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def load(path: str | Path) -> AutoOneClass:
    """A model saved by `occ fit` or `AutoOneClass.save`."""
    model, settings = load_model(Path(path))
    asked = {column.name: column.role for column in model.schema.columns if column.why == "as asked"}
    estimator = AutoOneClass(
        settings.false_alarm_rate, asked or None, settings.time_budget, settings.keep_suspects, settings.seed
    )
    return estimator._adopt(model, settings)
