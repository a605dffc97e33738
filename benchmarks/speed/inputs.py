"""The rows that both sides get."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from occ.data.library import load_dataset
from occ.data.text import inverse_document_frequency, unit_rows

SHAPES = {
    "small": (150, 10),
    "medium": (1500, 20),
    "table": (1500, 27),
    "large": (15_000, 20),
    "narrow": (15_000, 3),
    "wide": (300, 2000),
    "sparse": (1500, 8000),
}


@dataclass(frozen=True)
class Input:
    name: str
    train: Any
    outliers: Any  # labelled, for the criterion cv
    test: Any
    is_outlier: np.ndarray

    def capped(self, rows: int) -> Self:
        if rows >= self.train.shape[0]:
            return self
        kept = slice(0, max(rows // 2, 20))
        return replace(
            self,
            train=self.train[:rows],
            outliers=self.outliers[kept],
            test=self.test[kept],
            is_outlier=self.is_outlier[kept],
        )


def _from_classes(name: str, normal: Any, outlying: Any, count: int) -> Input:
    rng = np.random.default_rng(0)
    normal, outlying = (rows[rng.permutation(rows.shape[0])] for rows in (normal, outlying))
    tested = min(count // 4, outlying.shape[0] // 2)
    parts = [normal[count : count + tested], outlying[:tested]]
    test = sparse.vstack(parts, format="csr") if sparse.issparse(normal) else np.concatenate(parts)
    order = rng.permutation(test.shape[0])
    return Input(name, normal[:count], outlying[tested : 2 * tested], test[order], order >= parts[0].shape[0])


def generated(name: str) -> Input:
    """Three overlapping normal classes and a fourth, outlying one: correlated columns, or topics of terms."""
    count, columns = SHAPES[name]
    rng = np.random.default_rng(0)
    labels = np.r_[rng.integers(3, size=count * 5 // 4), np.full(count // 2, 3)]
    if name == "sparse":
        topics = rng.gamma(0.5, size=(4, columns)) ** 0.3 / np.arange(1, columns + 1)
        terms = np.concatenate([rng.choice(columns, 200, p=topics[label] / topics[label].sum()) for label in labels])
        places = np.arange(len(labels), dtype=np.int32).repeat(200), terms.astype(np.int32)
        counts = sparse.csr_array((np.ones(len(terms)), places), (len(labels), columns))
        rows = unit_rows(counts, inverse_document_frequency(counts))
    else:
        factors = rng.normal(size=(len(labels), 6)) + rng.normal(0, 1.5, (4, 6))[labels]
        rows = factors @ rng.normal(size=(6, columns)) + rng.normal(size=(len(labels), columns))
    return _from_classes(name, rows[labels < 3], rows[labels == 3], count)


def load_input(name: str) -> Input:
    """A generated shape, or a dataset with its first class as the normal one."""
    if name in SHAPES:
        return generated(name)
    dataset = load_dataset(name)
    rows = unit_rows(dataset.rows, inverse_document_frequency(dataset.rows)) if dataset.is_text else dataset.rows
    is_normal = dataset.labels == 0
    return _from_classes(name, rows[is_normal], rows[~is_normal], int(0.8 * is_normal.sum()))
