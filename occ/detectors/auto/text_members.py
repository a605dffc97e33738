"""The member for documents, where only a row's direction counts."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from occ.detectors.auto.local_models import local_scores, sampled_neighbours
from occ.geometry import Geometry, Queries, Rows
from occ.geometry.distances import squared_lengths
from occ.geometry.space import MAX_DENSE_BYTES

NEIGHBOURS = 64
TOPIC_NEIGHBOURS = 10


def are_documents(rows: Rows) -> bool:
    entries = rows.shape[0] * rows.shape[1]
    if sparse.issparse(rows) and 8 * entries > MAX_DENSE_BYTES:
        return True
    lengths = squared_lengths(rows)
    return bool(np.allclose(lengths[lengths > 0], 1) and (rows != 0).sum() < entries / 2)


def _directions(rows: Rows, empty_column: int) -> Rows:
    """Rows of length 1. An empty row points along a spare column, so it is far from every document."""
    rows = sparse.csr_array(rows)
    lengths = np.sqrt(squared_lengths(rows))
    spare = sparse.csr_array(np.outer(lengths == 0, np.arange(2) == empty_column), dtype=float)
    return sparse.hstack([sparse.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ rows, spare], format="csr")


def _topicality(rows: Rows) -> np.ndarray:
    """For each term, how much of its weight a document's neighbours share. Topic words score high."""
    if rows.shape[0] < 2:
        return np.ones(rows.shape[1])
    sample, near = sampled_neighbours(Geometry(rows), TOPIC_NEIGHBOURS)
    own = rows[sample]
    shared = sum((own * rows[column]).sum(axis=0) for column in near.T) / near.shape[1]
    return np.sqrt((shared + 0.003) / ((own * own).sum(axis=0) + 0.03))


@dataclass
class TextMembers:
    names: ClassVar = ("topical process",)
    growth: ClassVar = 1
    least_spread: ClassVar = 0.0

    rows: Rows
    topicality: np.ndarray

    @classmethod
    def fit(cls, rows: Rows) -> Self:
        return cls(rows, _topicality(_directions(rows, 0))[: rows.shape[1]])

    def _view(self, rows: Rows, empty_column: int) -> Rows:
        return _directions(sparse.csr_array(rows) @ sparse.diags_array(self.topicality), empty_column)

    @cached_property
    def geometry(self) -> Geometry:
        return Geometry(self._view(self.rows, 0))

    def scores(self, rows: Rows) -> np.ndarray:
        return local_scores(Queries(self.geometry, self._view(rows, 1)), NEIGHBOURS, width=1.0, noise=0.3)
