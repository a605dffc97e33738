"""One adapter for detectors from elsewhere: PyOD's, or any in the style of scikit-learn."""

import contextlib
import importlib
import inspect
import io
import pkgutil
import traceback
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import clone

from occ.detectors.base import Detector
from occ.errors import NotApplicable, OccError, unknown_name
from occ.geometry import Geometry, Queries, as_dense

PROBE_ROWS = 8


@cache
def pyod_class(name: str) -> type:
    import pyod.models

    modules = {module.name.replace("_", ""): module.name for module in pkgutil.iter_modules(pyod.models.__path__)}
    key = name.lower().replace("_", "")
    if key not in modules:
        raise unknown_name("PyOD detector", name, modules.values())
    try:
        module = importlib.import_module(f"pyod.models.{modules[key]}")
    except ImportError as error:
        raise OccError(f"pyod:{name} needs a package that is missing: {error}. Install it.") from error
    for label, value in vars(module).items():
        if label.lower().replace("_", "") == key and hasattr(value, "decision_function"):
            return value
    raise OccError(f"pyod.models.{modules[key]} has no detector named {name}. See PyOD's list of models.")


def imported_class(path: str) -> type:
    try:
        return pkgutil.resolve_name(path)
    except Exception as error:  # importing runs the user's code
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
        if frames or isinstance(error, SyntaxError):
            place = f" ({frames[0].filename}, line {frames[0].lineno})" if frames else ""
            raise OccError(f"Cannot import {path!r}: {type(error).__name__}: {error}{place}. Correct it.") from error
        advice = "Write it as module:Class, for a class in module.py beside the spec, or in an installed module."
        raise OccError(f"Cannot import {path!r}: {error}. {advice}") from error


def depends_on_batch(score: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, company: int = 30) -> bool:
    """Whether a few rows like the training `rows` score differently in ordinary and in outlying company."""
    rng, scale = np.random.default_rng(0), rows.std(axis=0)

    def near(count: int, shift: float) -> np.ndarray:
        return rows[rng.integers(len(rows), size=count)] + scale * rng.normal(shift, 0.3, (count, len(scale)))

    probe = np.r_[near(PROBE_ROWS // 2, 0.0), near(PROBE_ROWS // 2, 3.0)]
    first, second = (score(np.r_[probe, near(company, shift)])[:PROBE_ROWS] for shift in (0.0, 3.0))
    return not np.allclose(first, second, rtol=1e-4, atol=1e-5 * np.nanmax(np.abs(first)), equal_nan=True)


class External(Detector):
    """Wraps `estimator`, whose settings are reached as `estimator__NAME` or by their own names.

    Fitting probes whether a row's score depends on its batch. Such a method is refused, unless `allow_batch` is
    set, as studies do: then `scores_batch_` marks it. Training rows are scored as the estimator itself recorded
    them, where it did so.
    """

    def __init__(self, estimator: Any = None, rejection: float = 0.05, allow_batch: bool = False) -> None:
        self.estimator = estimator
        self.rejection = rejection
        self.allow_batch = allow_batch

    def set_params(self, **settings: Any) -> "External":
        inner = self.estimator.get_params(deep=False)
        routed = {f"estimator__{name}" if name in inner else name: value for name, value in settings.items()}
        return super().set_params(**routed)

    def with_settings(self, settings: dict[str, Any]) -> "External":
        return clone(self).set_params(**settings)

    def seeded(self, seed: int) -> "External":
        return self.with_settings({"random_state": seed}) if "random_state" in self.estimator.get_params() else self

    def _learn(self, geometry: Geometry) -> None:
        name, rows = type(self.estimator).__name__, geometry.dense
        self.estimator_ = clone(self.estimator)
        with contextlib.redirect_stdout(io.StringIO()):  # standard output is for results
            self.estimator_.fit(rows)
        if not any(hasattr(self.estimator_, method) for method in ("score_samples", "decision_function")):
            raise OccError(f"{name} cannot score new rows: it has no score_samples or decision_function.")
        company = max(30, getattr(self.estimator_, "n_neighbors", 0) or 0)
        self.scores_batch_ = depends_on_batch(self._raw, rows, company)
        if self.scores_batch_ and not self.allow_batch:
            raise NotApplicable(
                f"{name} scores a row against the rest of its batch, so it is not a one-class method. "
                "Only a study can run it. Use a built-in detector, or another of PyOD's."
            )

    def _raw(self, rows: np.ndarray) -> np.ndarray:
        if hasattr(self.estimator_, "decision_scores_"):
            return np.asarray(self.estimator_.decision_function(rows), dtype=float)
        method = getattr(self.estimator_, "score_samples", None) or self.estimator_.decision_function
        return -np.asarray(method(rows), dtype=float)

    def _outlier_scores(self, queries: Queries) -> np.ndarray:
        if queries.own is not None and hasattr(self.estimator_, "decision_scores_"):
            scores = np.asarray(self.estimator_.decision_scores_, dtype=float)
        elif queries.own is not None and hasattr(self.estimator_, "negative_outlier_factor_"):
            scores = -self.estimator_.negative_outlier_factor_
        elif self.scores_batch_:  # in blocks, the order of the rows would decide their scores
            scores = self._raw(as_dense(queries.rows))
        else:
            scores = np.concatenate([self._raw(as_dense(rows)) for _, rows in queries.dense_blocks()])
        if not np.isfinite(scores).all():
            name = type(self.estimator).__name__
            raise NotApplicable(f"{name} gave scores that are not finite. Repeated rows are a common cause.")
        return scores


def wrap(source: type, **settings: Any) -> External:
    known = inspect.signature(source).parameters
    rejection = {"rejection": settings.pop("rejection")} if "rejection" in settings else {}
    for name in settings.keys() - known.keys():
        raise unknown_name(f"{source.__name__} setting", name, [*known, "rejection"])
    defaults = {name: value for name, value in (("random_state", 0), ("novelty", True)) if name in known}
    try:
        return External(source(**defaults | settings), **rejection)
    except TypeError as error:
        raise OccError(f"Cannot make {source.__name__}: {error}.") from error
