"""Embeddings: those of texts, and those that users bring as numbers."""

from dataclasses import dataclass

import numpy as np

from occ.features.arrays import Features
from occ.features.views.base import TextView, View
from occ.geometry import Rows
from occ.steps import step

_FEWEST_COLUMNS, _MOST_COLUMNS = 64, 10_000


@step("embeddings", learnt="covers_empty_")
@dataclass
class Embeddings(TextView):
    def fit(self, features: Features, rows: Rows) -> bool:
        return features.embeddings is not None and super().fit(features, rows)

    def __call__(self, features: Features, rows: Rows) -> Rows:
        return features.embeddings


@step("vectors", learnt="columns_")
@dataclass
class Vectors(View):
    """Many numbers that are in one unit, as embeddings are, by their direction. Scaling each would blur that."""

    part = "vectors"

    def fit(self, features: Features, rows: Rows) -> bool:
        listed = [at for at, name in enumerate(features.names[: features.numbers.shape[1]]) if name.endswith("]")]
        self.columns_ = np.array(listed or range(features.numbers.shape[1]), int)
        if not _FEWEST_COLUMNS <= len(self.columns_) <= _MOST_COLUMNS:
            return False
        vectors = np.nan_to_num(features.numbers[:, self.columns_])
        spreads, lengths = np.quantile(vectors.std(axis=0), [0.05, 0.95]), np.linalg.norm(vectors, axis=1)
        return bool(spreads[1] < 3 * spreads[0] and lengths.std() < 0.3 * lengths.mean() and (vectors < 0).mean() > 0.2)

    def __call__(self, features: Features, rows: Rows) -> Rows:
        vectors = np.nan_to_num(features.numbers[:, self.columns_]).clip(-1e100, 1e100)
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
