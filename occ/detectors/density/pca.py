"""Outlier scores from principal components (Shyu et al. 2003; Park 2022, section 2.8)."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from occ.detectors.base import Detector, Grid
from occ.geometry import Geometry, Queries, as_dense
from occ.geometry.columns import Centred, Standardiser
from occ.steps import step

WHOLE_MATRIX_SIDE = 400
NO_VARIANCE = 1e-10  # as a share of the largest


def _whole_product(centred: Centred, by_rows: bool) -> np.ndarray:
    """Z Z' or Z' Z of the centred rows Z."""
    rows, offset = centred.rows, centred.offset
    if not by_rows:
        return as_dense(rows.T @ rows) - rows.shape[0] * np.outer(offset, offset)
    shifts = rows @ offset
    return as_dense(rows @ rows.T) - shifts - shifts[:, None] + offset @ offset


def _leading_axes(centred: Centred, wanted: int) -> tuple[np.ndarray, np.ndarray]:
    """Falling variances and their axes, from the Gram or the covariance matrix, whichever is smaller."""
    count, columns = centred.rows.shape
    by_rows, side = count < columns, min(count, columns)
    if side <= max(WHOLE_MATRIX_SIDE, 4 * wanted):
        values, vectors = np.linalg.eigh(_whole_product(centred, by_rows))
    else:
        inner, outer = (centred.times, centred.transposed_times)[:: -1 if by_rows else 1]
        product = LinearOperator((side, side), lambda vector: outer(inner(vector)), dtype=float)
        values, vectors = eigsh(product, wanted, tol=1e-9, rng=0)
    order = np.argsort(-values)[:wanted]
    order = order[values[order] > NO_VARIANCE * values.max()]
    values, vectors = values[order], vectors[:, order]
    return values / (count - 1), centred.transposed_times(vectors) / np.sqrt(values) if by_rows else vectors


@step("pca", learnt="training_rows=geometry_ standardiser_ variances_ axes_")
class PCA(Detector):
    """Equation 5 on standardised columns, each variance raised to at least that of the last leading component.

    The rest of a row thus counts by its squared length alone, and only `components` axes are needed. Table 2
    keeps every component, which gives all training rows one score when they are fewer than the columns.
    Training rows are scored by axes that they helped to find.
    """

    revision = 1
    whole_settings = {"components": 1}

    def __init__(self, components: int = 20, rejection: float = 0.05) -> None:
        self.components = components
        self.rejection = rejection

    def grid(self, geometry: Geometry) -> Grid:
        rank = min(geometry.count - 1, geometry.columns)
        return {"components": sorted({min(count, rank) for count in (1, 2, 5, 10, 20, 50)})}

    @classmethod
    def _learn_together(cls, models: Sequence[Self], geometry: Geometry) -> None:
        standardiser = Standardiser.of(geometry.rows)
        if len(standardiser.varying):
            variances, axes = _leading_axes(standardiser(geometry.rows), max(model.components for model in models))
        else:
            variances, axes = np.ones(1), np.zeros((geometry.columns, 1))
        for model in models:
            model.standardiser_ = standardiser
            model.variances_, model.axes_ = variances[: model.components], axes[:, : model.components]

    @classmethod
    def _scores_together(cls, models: Sequence[Self], queries: Queries) -> np.ndarray:
        widest = max(models, key=lambda model: model.components)
        centred = widest.standardiser_(queries.rows)
        lengths, along = centred.squared_lengths(), centred.times(widest.axes_) ** 2
        scores = np.empty((len(models), queries.count))
        for position, model in enumerate(models):
            kept = along[:, : len(model.variances_)]
            rest = np.maximum(lengths - kept.sum(axis=1), 0.0)
            scores[position] = kept @ (1 / model.variances_) + rest / model.variances_[-1]
        return scores
