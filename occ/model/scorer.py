"""The detectors fitted to one set of rows: one for numbers and categories, one for terms."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from occ.detectors import Auto
from occ.geometry.copies import row_groups
from occ.model.budget import Plan
from occ.model.schema import Rows
from occ.model.terms import document_vectors, term_weights

_FEWEST_FOR_SEARCH = 8
Matrix: TypeAlias = np.ndarray | sparse.csr_array


@dataclass(frozen=True)
class Nearest:
    """Distance to the nearest row, for when distinct rows are too few to tune anything on."""

    rows: Matrix

    @property
    def leaderboard_(self) -> list[dict[str, Any]]:
        return [{"member": "nearest row", "weight": 1.0, "estimate": np.nan}]

    def outlier_score(self, X: Matrix) -> np.ndarray:
        from sklearn.metrics.pairwise import euclidean_distances

        return np.asarray(euclidean_distances(X, self.rows).min(axis=1).round(6))


@dataclass(frozen=True)
class View:
    """A detector, with the usual level and spread of its scores so that two can be compared."""

    detector: Auto | Nearest
    usual: float = 0.0
    spread: float = 1.0


@dataclass(frozen=True)
class Scorer:
    table: View | None
    text: View | None
    weights: np.ndarray

    def scores(self, design: np.ndarray, rows: Rows) -> np.ndarray:
        """Two rows of outlier scores, for the table and for the text. One that does not apply is -inf."""
        scores = np.full((2, len(rows)), -np.inf)
        if self.table:
            scores[0] = self.table.detector.outlier_score(design)
        # Beside other columns an empty comment says nothing. Alone, it is an empty document.
        scored = np.flatnonzero(rows.has_terms() | (self.table is None))
        if self.text and len(scored):
            scores[1, scored] = self.text.detector.outlier_score(document_vectors(rows.counts[scored], self.weights))
            if self.table:
                relative = (scores[1] - self.text.usual) / self.text.spread
                scores[1] = self.table.usual + self.table.spread * relative
        return scores


def _fit_view(X: Matrix, plan: Plan, seed: int) -> View:
    # Rows that differ only in the other view are copies in this one.
    first = np.unique(row_groups(X), return_index=True)[1]
    X = X[np.sort(first)]
    if X.shape[0] < _FEWEST_FOR_SEARCH:
        return View(Nearest(X))
    detector = Auto(max_rows=plan.detector_rows, whiten=plan.whiten, random_state=seed).fit(X)
    usual, high = np.quantile(detector.training_scores_, [0.5, 0.95])
    return View(detector, float(usual), float(high - usual) or 1.0)


def fit_scorer(design: np.ndarray, rows: Rows, reweigh: bool, plan: Plan, seed: int) -> Scorer:
    """Term weights are learnt here too, so that held-out documents are as new to them as later ones."""
    counts = rows.counts[np.flatnonzero(rows.has_terms())]
    weights = term_weights(counts) if reweigh else np.ones(counts.shape[1] + 1)
    table = _fit_view(design, plan, seed) if design.shape[1] else None
    text = _fit_view(document_vectors(counts, weights), plan, seed) if counts.shape[0] else None
    return Scorer(table, text, weights)
